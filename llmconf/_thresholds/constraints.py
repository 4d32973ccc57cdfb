"""Turn the limits of a policy into constraints on held-out labels."""

from dataclasses import replace

import numpy as np

from llmconf._thresholds.policy import Policy
from llmconf._thresholds.risk_control import RiskConstraint
from llmconf.calibration._arrays import Floats, Mask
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
    in_full = ~np.isnan(heldout.document_correct) & (heldout.document_weight == 1)
    fields = heldout.field_scores()
    if policy.per == "document":
        # A field is accepted with its document, so it is ranked by the document's confidence.
        fields = replace(fields, confidence=heldout.document_confidence[heldout.document])

    def on_fields(which: Mask, limit: float) -> RiskConstraint:
        review_weight = heldout.review_weight[which]
        return _constraint(fields[which], limit, in_full[heldout.document[which]], review_weight)

    named = {name: on_fields(heldout.field == name, limit) for name, limit in policy.field_limits.items()}
    if policy.per == "document":
        scores = heldout.document_scores()
        documents = _constraint(scores, policy.max_error, scores.weight == 1, scores.weight)
        return {OTHER_FIELDS: [documents, *named.values()]}

    groups = {name: [constraint] for name, constraint in named.items()}
    is_other = ~np.isin(heldout.field, list(named))
    if is_other.any() or not named:
        groups[OTHER_FIELDS] = [on_fields(is_other, policy.max_error)]
    return groups


def _constraint(scores: Scores, limit: float, checked_in_full: Mask, review_weight: Floats) -> RiskConstraint:
    """Build a constraint, with a second set of weights in which audits count less.

    Documents checked in full and documents sampled by audit are two samples of the same stream. By inverse
    chance, a few audits of weight 50 outweigh thousands of other labels, and a class would lose its threshold
    at the first refit. So the sampled documents are also offered scaled down, all by one factor.
    """
    rescaled_weight = scores.weight / np.where(checked_in_full, 1, review_weight.max(initial=1))
    labelled = scores.weight > 0
    return RiskConstraint(scores[labelled], limit, rescaled_weight[labelled])
