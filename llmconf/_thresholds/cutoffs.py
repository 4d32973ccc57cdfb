"""Work a policy out on held-out labels."""

import math
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from llmconf._thresholds.constraints import OTHER_FIELDS, constraints_by_group
from llmconf._thresholds.messages import describe_threshold
from llmconf._thresholds.policy import Per, Policy, Threshold
from llmconf._thresholds.risk_control import CutoffSearch, search_cutoff
from llmconf._thresholds.standing import FIRST_RISK
from llmconf.calibration._arrays import Floats, Mask, Strings
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._intervals import RISK, upper_error_bound
from llmconf.calibration._scores import Scores

# No bound is trusted once this many audits, and more than this share of all, have no answer.
_BLOCKING_AUDITS = 30
_BLOCKING_SHARE = 0.2


@dataclass(frozen=True)
class Backlog:
    """How many fields a threshold sent to a person, and how many of those have no answer yet."""

    audits: int = 0
    open_audits: int = 0
    reviews: int = 0
    open_reviews: int = 0
    overdue_audits: int = 0
    """The open audits that are not just waiting for their turn."""

    @property
    def blocks(self) -> bool:
        """Whether so many audits are unanswered that the rest are no longer a fair sample."""
        return self._are_too_many(self.open_audits)

    @property
    def is_overdue(self) -> bool:
        """Whether too many audits are unanswered, counting only those that are overdue."""
        return self._are_too_many(self.overdue_audits)

    def _are_too_many(self, audits: int) -> bool:
        return audits >= _BLOCKING_AUDITS and audits > _BLOCKING_SHARE * self.audits

    @property
    def audit_discount(self) -> float:
        """The factor on the weight of audits, where a larger share of them is answered than of the reviews.

        Without it, the labels would overstate the share of fields that score high.
        """
        if not self.reviews or self.open_audits == self.audits:
            return 1.0
        reviews_answered = 1 - self.open_reviews / self.reviews
        audits_answered = 1 - self.open_audits / self.audits
        return min(1.0, reviews_answered / audits_answered)

    def __str__(self) -> str:
        return f"{self.open_audits:,} of {self.audits:,} audited fields have no answer"


NO_BACKLOG = Backlog()


def derive_threshold(
    policy: Policy, heldout: HeldOut, risk: float = FIRST_RISK, *, repeated: bool = False
) -> Threshold:
    """Work out a largest error rate or two costs. A field that has no label in `heldout` stays in review.

    `risk` and `repeated` are as for `search_cutoff`.
    """
    heldout = heldout.as_routed()
    fields = labelled_fields(heldout)
    if policy.review_cost and policy.error_cost:
        # Accept where the expected cost of an error is no more than that of a review.
        cutoff = max(0.0, 1 - policy.review_cost / policy.error_cost)
        return _build_threshold(policy, heldout, dict.fromkeys(fields, cutoff), searches={})

    groups = constraints_by_group(policy, heldout)
    # Each group has a cutoff of its own, and so a chance of its own to be wrong. They share the risk.
    searches = {
        group: search_cutoff(constraints, risk / len(groups), repeated)
        for group, constraints in groups.items()
    }
    return _build_threshold(policy, heldout, _cutoffs_by_field(fields, searches), searches)


def labelled_fields(heldout: HeldOut) -> list[str]:
    return sorted(set(heldout.field[heldout.weight > 0].tolist()))


def discount_audits(heldout: HeldOut, discount: float) -> HeldOut:
    """Apply `Backlog.audit_discount`."""

    def factor(review_weight: Floats) -> Floats:
        # Only an audit has a weight above 1.
        return np.where(review_weight > 1, discount, 1.0)

    return replace(
        heldout,
        weight=heldout.weight * factor(heldout.review_weight),
        document_weight=heldout.document_weight * factor(heldout.document_weight),
    )


def _cutoffs_by_field(fields: list[str], searches: dict[str, CutoffSearch]) -> dict[str, float]:
    cutoffs = {}
    for name in fields:
        search = searches[name if name in searches else OTHER_FIELDS]
        if search.cutoff is not None:
            cutoffs[name] = search.cutoff
    return cutoffs


def _build_threshold(
    policy: Policy, heldout: HeldOut, cutoffs: dict[str, float], searches: dict[str, CutoffSearch]
) -> Threshold:
    """Add the held-out figures and the message to the cutoffs that were found."""
    needed = [search.labels_needed for search in searches.values() if search.labels_needed is not None]
    bounds = [search.bound for search in searches.values() if search.bound is not None]
    threshold = Threshold(
        policy, "", cutoffs, bound=max(bounds, default=None), labels_needed=max(needed, default=None)
    )
    threshold = with_held_out_figures(threshold, heldout)
    in_reach = all(search.in_reach for search in searches.values())
    return replace(threshold, message=describe_threshold(threshold, in_reach))


def with_held_out_figures(threshold: Threshold, heldout: HeldOut) -> Threshold:
    """Measure the coverage and the error rate of a threshold's cutoffs."""
    scores, passes = scores_per(heldout, threshold.policy.per), passing_units(heldout, threshold)
    accepted = scores[passes]
    if not accepted.weight.any():
        return threshold
    # A policy of costs needs no search, so its bound is computed here.
    bound = threshold.bound or upper_error_bound(accepted, RISK)
    return replace(threshold, coverage=scores.mean(passes), error=accepted.error_rate, bound=bound)


def passing_units(heldout: HeldOut, threshold: Threshold) -> Mask:
    """Say which entries of `scores_per` the threshold would accept."""
    if threshold.policy.per == "document":
        routed = heldout.as_routed(threshold.max_fields)
        return routed.document_scores().confidence >= shared_cutoff(threshold)
    return passing(heldout, threshold)


def shared_cutoff(threshold: Threshold) -> float:
    """Return the cutoff of `OTHER_FIELDS`, which under a whole-document policy is the document's."""
    own = threshold.policy.field_limits if threshold.policy.per == "field" else {}
    return min((cutoff for name, cutoff in threshold.cutoffs.items() if name not in own), default=math.inf)


def scores_per(heldout: HeldOut, per: Per = "field") -> Scores:
    """Return what a policy accepts one at a time: the labelled fields, or the documents labelled in full."""
    return heldout.field_scores() if per == "field" else heldout.document_scores()


def passing(heldout: HeldOut, threshold: Threshold) -> Mask:
    """Say which held-out fields the threshold would accept."""
    heldout = heldout.as_routed(threshold.max_fields)
    by_document = threshold.policy.per == "document"
    confidence = heldout.document_confidence[heldout.document] if by_document else heldout.confidence
    return confidence >= cutoffs_of(threshold, heldout.field)


def cutoffs_of(threshold: Threshold, fields: Strings) -> Floats:
    """Return the cutoff of each entry of `fields`."""
    return np.fromiter(map(threshold.cutoffs.get, fields.tolist(), repeat(math.inf)), np.float64, len(fields))
