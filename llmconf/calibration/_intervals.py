"""Confidence limits on an error rate, when labels are weighted and the fields of a document fail together.

The document is the unit. Clopper and Pearson's upper limit can be read as: add one failure to the sample,
then take a quantile of the Bayesian bootstrap. Here the addition is a whole document, all of it wrong, and
the quantile comes from the beta distribution with the bootstrap's mean and variance. With one unweighted
label a document, or fields that always fail together, that is the exact binomial limit. In between it is
an approximation, which tests/synthetic/simulations.py measures.
"""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from llmconf.calibration._arrays import Floats, Ints
from llmconf.calibration._scores import Scores
from llmconf.errors import InputError

RISK = 0.05
"""The chance that a stated bound is wrong."""

Z_95 = NormalDist().inv_cdf(0.975)
"""How many standard errors a two-sided 95% interval reaches to each side."""


@dataclass(frozen=True)
class CutoffSums:
    """The sums over documents that a bound needs. Every array has the shape (cutoffs,).

    With `a` for the weight that a cutoff accepts in one document, and `e` for the wrong part of that,
    they are the sums of a, e, a², e² and a·e.
    """

    accepted: Floats
    wrong: Floats
    accepted_squared: Floats
    wrong_squared: Floats
    product: Floats

    @property
    def error(self) -> Floats:
        """The error rate of what each cutoff accepts, or NaN where it accepts nothing."""
        return self.wrong / np.where(self.accepted > 0, self.accepted, np.nan)

    def upper_bound(self, risk: float) -> Floats:
        """Return the upper limit on each cutoff's error rate."""
        # SciPy is slow to import, and scoring never needs it.
        from scipy.special import betaincinv

        with np.errstate(divide="ignore", invalid="ignore"):
            # The added document is as heavy as the one that a typical accepted field sits in.
            added = self.accepted_squared / self.accepted
            total = self.accepted + added
            rate = (self.wrong + added) / total
            # A document's residual is e - rate·a.
            squared_residuals = self.wrong_squared - 2 * rate * self.product + rate**2 * self.accepted_squared
            added_residual = added * (1 - rate)
            # This many independent labels would give the rate the same variance.
            size = rate * (1 - rate) * total**2 / (squared_residuals + added_residual**2)
            bound: Floats = betaincinv(rate * size, (1 - rate) * size, 1 - risk)
        # The beta distribution is undefined where nothing is accepted or all of it is wrong.
        return np.nan_to_num(bound, nan=1.0)


def sum_by_cutoff(scores: Scores, cutoffs: Floats) -> CutoffSums:
    """Sum the entries at or above each cutoff. `scores.correct` may hold probabilities.

    A falling cutoff accepts the entries one by one. Each adds a known step to every sum, so one running
    total serves all cutoffs.
    """
    scores = scores[np.lexsort((-scores.confidence, scores.document))]
    weight = scores.weight
    wrong = weight * (1 - scores.correct)
    document_start = np.searchsorted(scores.document, scores.document)
    earlier_weight = _earlier_in_document(weight, document_start)
    earlier_wrong = _earlier_in_document(wrong, document_start)

    falling = np.argsort(-scores.confidence)
    accepted_count = np.searchsorted(-scores.confidence[falling], -cutoffs, side="right")

    def total(steps: Floats) -> Floats:
        running: Floats = np.concatenate([[0], np.cumsum(steps[falling])])
        return running[accepted_count]

    # When a grows by w, a² grows by w·(2a + w). The other two steps follow in the same way.
    return CutoffSums(
        accepted=total(weight),
        wrong=total(wrong),
        accepted_squared=total(weight * (2 * earlier_weight + weight)),
        wrong_squared=total(wrong * (2 * earlier_wrong + wrong)),
        product=total(weight * earlier_wrong + wrong * (earlier_weight + weight)),
    )


def _earlier_in_document(values: Floats, document_start: Ints) -> Floats:
    """Return for each entry the sum of the values that come before it in its document."""
    earlier = np.cumsum(values) - values
    return earlier - earlier[document_start]


def upper_error_bound(scores: Scores, risk: float) -> float:
    """Return the upper limit on the error rate of all the entries, whatever their confidence."""
    unranked = replace(scores, confidence=np.ones(len(scores)))[scores.weight > 0]
    return float(sum_by_cutoff(unranked, np.zeros(1)).upper_bound(risk)[0])


def _upper_accuracy_bound(scores: Scores, risk: float) -> float:
    return upper_error_bound(replace(scores, correct=1 - scores.correct), risk)


def exceeds(scores: Scores, limit: float, risk: float) -> bool:
    """Say whether the labels show that the error rate is above `limit`."""
    if not len(scores):
        return False
    lowest_error_rate = 1 - _upper_accuracy_bound(scores, risk)
    return lowest_error_rate > limit


def accuracy_interval(scores: Scores, risk: float = RISK) -> tuple[float, float]:
    """Return a two-sided interval for the share of entries that are right."""
    return 1 - upper_error_bound(scores, risk / 2), _upper_accuracy_bound(scores, risk / 2)


def wilson_interval(rate: float, count: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for a rate that was seen in `count` independent labels."""
    if not (0 <= rate <= 1 and count > 0):
        raise InputError("a Wilson interval needs a rate in 0..1 and a count above 0")
    shrinkage = Z_95**2 / count
    centre = rate + shrinkage / 2
    half_width = math.sqrt(shrinkage * rate * (1 - rate) + shrinkage**2 / 4)
    low = (centre - half_width) / (1 + shrinkage)
    high = (centre + half_width) / (1 + shrinkage)
    # Rounding must not put an end outside 0..1, or on the wrong side of the rate.
    return max(0.0, min(low, rate)), min(1.0, max(high, rate))
