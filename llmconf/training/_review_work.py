"""How much review two sets of held-out scores of the same documents need, and how sure the difference is."""

from typing import NamedTuple

import numpy as np

from llmconf._thresholds.policy import Per
from llmconf.calibration._arrays import Floats
from llmconf.calibration._heldout import HeldOut

FEWEST_ERRORS = 10
"""With fewer wrong values, resampling the documents shows too narrow an interval."""

_RESAMPLES = 400
_INTERVAL = (2.5, 97.5)
"""In percentiles."""


class Basis(NamedTuple):
    """What the review has to achieve."""

    max_error: float
    """The largest share of what is accepted that may be wrong."""
    per: Per
    counts_reviewed: bool = False
    """Whether that share is of all that is delivered, as under a policy with `min_accuracy`."""


class ReviewWork:
    """The least review that keeps the limit on these labels, with documents counted any number of times."""

    def __init__(self, heldout: HeldOut, basis: Basis, group_count: int) -> None:
        """Its groups of near copies must be numbered below `group_count`."""
        routed = heldout.as_routed()
        scores = routed.field_scores() if basis.per == "field" else routed.document_scores()
        self.scores = scores[np.argsort(-scores.confidence, kind="stable")]
        self.weight_by_group = np.bincount(self.scores.document, self.scores.weight, group_count)
        self._basis = basis
        confidence = self.scores.confidence
        # A cutoff cannot part equal confidences, and what is never accepted has one below 0.
        self._can_end = np.append(confidence[1:] < confidence[:-1], True)[: len(confidence)] & (
            confidence >= 0
        )

    def accepted(self, times: Floats) -> float:
        """Return the weight that is accepted, if each group counts this many times."""
        weight = self.scores.weight * times[self.scores.document]
        accepted, errors = np.cumsum(weight), np.cumsum(weight * (1 - self.scores.correct))
        allowed = self._basis.max_error * (weight.sum() if self._basis.counts_reviewed else accepted)
        return float(accepted[self._can_end & (errors <= allowed)].max(initial=0))


class Comparison(NamedTuple):
    """Shares of the fields, or of the documents, that go to review."""

    before: float
    after: float
    lowest_change: float
    highest_change: float
    errors: int
    """How many were wrong, before or after, whichever is more."""


def compare_review(before: ReviewWork, after: ReviewWork) -> Comparison:
    """Resample the documents in pairs. One that is left with no sample goes to review whole."""
    group_count = len(before.weight_by_group)
    weight_after = np.where(after.weight_by_group > 0, after.weight_by_group, before.weight_by_group)

    def shares(times: Floats) -> tuple[float, float]:
        return (
            _share(before.accepted(times), float(times @ before.weight_by_group)),
            _share(after.accepted(times), float(times @ weight_after)),
        )

    # A fixed seed, so that the same labels give the same advice.
    generator = np.random.default_rng(0)
    draws = (generator.integers(group_count, size=group_count) for _ in range(_RESAMPLES))
    resampled = np.array([shares(np.bincount(drawn, minlength=group_count).astype(float)) for drawn in draws])
    lowest, highest = np.percentile(resampled[:, 1] - resampled[:, 0], _INTERVAL)
    errors = max(int((work.scores.correct == 0).sum()) for work in (before, after))
    return Comparison(*shares(np.ones(group_count)), float(lowest), float(highest), errors)


def _share(accepted: float, total: float) -> float:
    return max(1 - accepted / total, 0.0) if total else 1.0
