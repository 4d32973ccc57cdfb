"""Turn the limits of a policy into constraints on held-out labels."""

from dataclasses import replace

import numpy as np

from llmconf._thresholds.long_documents import lengths_in_fields
from llmconf._thresholds.policy import Policy
from llmconf._thresholds.risk_control import RiskConstraint
from llmconf.calibration._arrays import Mask
from llmconf.calibration._heldout import HeldOut

OTHER_FIELDS = ""
"""The name of the group of all fields that have no cutoff of their own."""


def constraints_by_group(policy: Policy, heldout: HeldOut) -> dict[str, list[RiskConstraint]]:
    """Return the constraints of each group of fields that shares one cutoff.

    A group is a field with a limit of its own, or `OTHER_FIELDS`. If each group keeps its limit, the overall
    limit holds too. A whole-document policy has a single group.
    """
    assert policy.max_error is not None, "a policy of costs has no limits"
    pooled = heldout.pooled()
    fields = heldout.field_scores()
    if policy.per == "document":
        # A field is accepted with its document, so it is ranked by the document's confidence.
        fields = replace(fields, confidence=heldout.document_confidence[heldout.document])

    def on_fields(which: Mask, limit: float) -> RiskConstraint:
        labelled = which & (fields.weight > 0)
        return RiskConstraint(
            fields[labelled], limit, pooled.weight[labelled], lengths_in_fields(heldout, which)
        )

    named = {name: on_fields(heldout.field == name, limit) for name, limit in policy.field_limits.items()}
    if policy.per == "document":
        documents = RiskConstraint(
            heldout.document_scores(), policy.max_error, pooled.document_scores().weight
        )
        return {OTHER_FIELDS: [documents, *named.values()]}

    groups = {name: [constraint] for name, constraint in named.items()}
    is_other = ~np.isin(heldout.field, list(named))
    if is_other.any() or not named:
        groups[OTHER_FIELDS] = [on_fields(is_other, policy.max_error)]
    return groups
