"""Work a policy out on held-out labels."""

import math
from dataclasses import dataclass, replace

import numpy as np

from llmconf._thresholds.constraints import OTHER_FIELDS, constraints_by_group
from llmconf._thresholds.messages import describe_shortfalls, describe_threshold
from llmconf._thresholds.policy import Per, Policy, Threshold
from llmconf._thresholds.risk_control import CutoffSearch, search_cutoff
from llmconf.calibration._arrays import Floats, Ints, Mask, Strings
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._intervals import RISK, exceeds, upper_error_bound
from llmconf.calibration._scores import Scores

# No bound is trusted once this many audits, and more than this share of all, have no answer.
_BLOCKING_AUDITS = 30
_BLOCKING_SHARE = 0.2

_RECENT_COUNTS = (3200, 1600, 800, 400, 200, 100, 50, 25)
"""A threshold is checked again on this many of the newest labelled documents."""


@dataclass(frozen=True)
class Backlog:
    """How many fields a threshold sent to a person, and how many of those have no answer yet."""

    audits: int = 0
    open_audits: int = 0
    reviews: int = 0
    open_reviews: int = 0

    @property
    def blocks(self) -> bool:
        """Whether so many audits are unanswered that the rest are no longer a fair sample."""
        return self.open_audits >= _BLOCKING_AUDITS and self.open_audits > _BLOCKING_SHARE * self.audits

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


def derive_threshold(policy: Policy, heldout: HeldOut, backlog: Backlog = NO_BACKLOG) -> Threshold:
    """Find a cutoff for each field that has labels in `heldout`. Any other field stays in review."""
    if policy.max_error is not None and backlog.blocks:
        message = f"No threshold qualifies: {backlog}. Answer them, then set the threshold again."
        return Threshold(policy, message, blocked=True)
    heldout = _discount_audits(heldout.as_routed(), backlog.audit_discount)
    labelled_fields = np.unique(heldout.field[heldout.weight > 0]).tolist()
    if policy.review_cost and policy.error_cost:
        # Accept where the expected cost of an error is no more than that of a review.
        cutoff = max(0.0, 1 - policy.review_cost / policy.error_cost)
        return _build_threshold(policy, heldout, dict.fromkeys(labelled_fields, cutoff), searches={})

    groups = constraints_by_group(policy, heldout)
    # Each group has a cutoff of its own, and so a chance of its own to be wrong. They share the risk.
    searches = {
        group: search_cutoff(constraints, RISK / len(groups)) for group, constraints in groups.items()
    }
    return _build_threshold(policy, heldout, _cutoffs_by_field(labelled_fields, searches), searches)


def _discount_audits(heldout: HeldOut, discount: float) -> HeldOut:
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
    shortfalls = describe_shortfalls(policy, searches)
    needed = [search.labels_needed for search in searches.values() if search.labels_needed is not None]
    threshold = Threshold(policy, "", cutoffs, labels_needed=max(needed, default=None))
    if not threshold.qualifies:
        return replace(threshold, message=" ".join([*shortfalls, "Everything goes to review."]))
    threshold = _with_held_out_figures(threshold, heldout, searches)
    return replace(threshold, message=" ".join([describe_threshold(threshold), *shortfalls]))


def _with_held_out_figures(
    threshold: Threshold, heldout: HeldOut, searches: dict[str, CutoffSearch]
) -> Threshold:
    scores = scores_per(heldout, threshold.policy.per)
    if threshold.policy.per == "document":
        passes = scores.confidence >= _shared_cutoff(threshold)
    else:
        passes = passing(heldout, threshold)
    accepted = scores[passes]
    if not accepted.weight.any():
        return threshold
    bounds = [search.bound for search in searches.values() if search.bound is not None]
    # A policy of costs needs no search, so its bound is computed here.
    bound = max(bounds) if bounds else upper_error_bound(accepted, RISK)
    return replace(threshold, coverage=scores.mean(passes), error=accepted.error_rate, bound=bound)


def derive_recent_threshold(
    policy: Policy, heldout: HeldOut, age: Ints, backlog: Backlog = NO_BACKLOG
) -> Threshold:
    """Do as `derive_threshold`, but drop older labels where the newer ones show that the limit is broken.

    `age` ranks each document, from 0 for the newest. Without this, a refit after an alarm would pool the
    new errors with a good past, and promise the limit again.
    """
    threshold = derive_threshold(policy, heldout, backlog)
    counts = [count for count in _RECENT_COUNTS if (age < count).any() and (age >= count).any()]
    for count in counts:
        recent = heldout.of_documents(age < count)
        if _breaks_a_limit(threshold, recent, RISK / len(counts)):
            threshold = derive_threshold(policy, recent, backlog)
            explanation = (
                f"Only the newest {len(recent.document_weight):,} labelled documents count, "
                "because they are wrong more often than the older ones."
            )
            threshold = replace(threshold, message=f"{threshold.message} {explanation}")
    return threshold


def _breaks_a_limit(threshold: Threshold, heldout: HeldOut, risk: float) -> bool:
    """Say whether the labels show, under either set of weights, that too many errors are accepted."""
    if threshold.policy.max_error is None or not threshold.qualifies:
        return False
    groups = constraints_by_group(threshold.policy, heldout.as_routed())
    risk_of_each = risk / sum(map(len, groups.values()))
    for group, constraints in groups.items():
        cutoff = _shared_cutoff(threshold) if group == OTHER_FIELDS else threshold.cutoff(group)
        for constraint in constraints:
            for scores in (constraint.scores, constraint.rescaled().scores):
                if exceeds(scores[scores.confidence >= cutoff], constraint.limit, risk_of_each):
                    return True
    return False


def _shared_cutoff(threshold: Threshold) -> float:
    """Return the cutoff of `OTHER_FIELDS`, which under a whole-document policy is the document's."""
    own = threshold.policy.field_limits if threshold.policy.per == "field" else {}
    return min((cutoff for name, cutoff in threshold.cutoffs.items() if name not in own), default=math.inf)


def scores_per(heldout: HeldOut, per: Per = "field") -> Scores:
    """Return what a policy accepts one at a time: the labelled fields, or the documents labelled in full."""
    return heldout.field_scores() if per == "field" else heldout.document_scores()


def passing(heldout: HeldOut, threshold: Threshold) -> Mask:
    """Say which held-out fields the threshold would accept."""
    heldout = heldout.as_routed()
    by_document = threshold.policy.per == "document"
    confidence = heldout.document_confidence[heldout.document] if by_document else heldout.confidence
    return confidence >= cutoffs_of(threshold, heldout.field)


def cutoffs_of(threshold: Threshold, fields: Strings) -> Floats:
    """Return the cutoff of each entry of `fields`."""
    return np.array([threshold.cutoff(name) for name in fields.tolist()], np.float64)
