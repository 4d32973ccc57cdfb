"""Turn the limits of a policy into constraints on held-out labels."""

from dataclasses import replace

import numpy as np

from llmconf._thresholds.policy import Policy
from llmconf._thresholds.risk_control import RiskConstraint
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._scores import Scores

OTHER_FIELDS = ""
"""The name of the group of all fields that have no cutoff of their own."""


def constraints_by_group(policy: Policy, heldout: HeldOut) -> dict[str, list[RiskConstraint]]:
    """Return the constraints of each group of fields that shares one cutoff.

    A group is a field with a limit of its own, or `OTHER_FIELDS`. If each group keeps its limit, the overall
    limit holds too. A whole-document policy has a single group.
    """
    assert policy.max_error is not None, "a policy of costs has no limits"
    fields = heldout.field_scores()
    if policy.per == "document":
        # A field is accepted with its document, so it is ranked by the document's confidence.
        fields = replace(fields, confidence=heldout.document_confidence[heldout.document])
    named = {
        name: _constraint(heldout, fields[heldout.field == name], limit)
        for name, limit in policy.field_limits.items()
    }
    if policy.per == "document":
        documents = _constraint(heldout, heldout.document_scores(), policy.max_error)
        return {OTHER_FIELDS: [documents, *named.values()]}

    groups = {name: [constraint] for name, constraint in named.items()}
    is_other = ~np.isin(heldout.field, list(named))
    if is_other.any() or not named:
        groups[OTHER_FIELDS] = [_constraint(heldout, fields[is_other], policy.max_error)]
    return groups


def _constraint(heldout: HeldOut, scores: Scores, limit: float) -> RiskConstraint:
    """Build a constraint, with a second set of weights in which audits count less.

    Documents checked in full and documents sampled by audit are two samples of the same stream. By inverse
    chance, a few audits of weight 50 outweigh thousands of other labels, and a class would lose its threshold
    at the first refit. So the sampled documents are also offered scaled down, all by one factor.
    """
    scores = scores[scores.weight > 0]
    checked_in_full = ~np.isnan(heldout.document_correct) & (heldout.document_weight == 1)
    divisor = np.where(checked_in_full[scores.document], 1, scores.weight.max(initial=1))
    return RiskConstraint(scores, limit, rescaled_weight=scores.weight / divisor)
