"""Confidence limits on an error rate, when labels are weighted and the fields of a document fail together.

The document is the unit. Clopper and Pearson's upper limit can be read as: add one failure to the sample,
then take a quantile of the Bayesian bootstrap. Here the addition is a whole document, all of it wrong, and
the quantile comes from the beta distribution with the bootstrap's mean and variance. With one unweighted
label a document, or fields that always fail together, that is the exact binomial limit. In between it is
an approximation, which benchmarks/simulations.py measures.
"""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from llmconf.calibration._heldout import Floats
from llmconf.calibration._scores import Scores, checked
from llmconf.errors import InputError

RISK = 0.05
"""The chance that a stated bound is wrong."""


@dataclass(frozen=True)
class CutoffSums:
    """Sums over documents of their accepted weight and its wrong part. There is an entry for each cutoff."""

    accepted: Floats
    wrong: Floats
    accepted_squared: Floats
    wrong_squared: Floats
    product: Floats

    @property
    def error(self) -> Floats:
        return self.wrong / np.where(self.accepted > 0, self.accepted, np.nan)

    def times(self, factor: float) -> "CutoffSums":
        """What `factor` times as many documents of the same kind would give."""
        return CutoffSums(*(getattr(self, part.name) * factor for part in fields(self)))

    def upper(self, risk: float = RISK) -> Floats:
        from scipy.special import betaincinv

        with np.errstate(divide="ignore", invalid="ignore"):
            # The added document is as heavy as the one that a typical accepted field sits in.
            added = self.accepted_squared / self.accepted
            total = self.accepted + added
            rate = (self.wrong + added) / total
            spread = self.wrong_squared - 2 * rate * self.product + rate**2 * self.accepted_squared
            size = rate * (1 - rate) * total**2 / (spread + (added * (1 - rate)) ** 2)
            limit: Floats = betaincinv(rate * size, (1 - rate) * size, 1 - risk)
        # Undefined where nothing is accepted or all of it is wrong.
        return np.nan_to_num(limit, nan=1.0)


def sum_by_cutoff(scores: Scores, cutoffs: Floats) -> CutoffSums:
    """Tally the entries at or above each cutoff. `scores.correct` may hold probabilities."""
    scores = scores[np.lexsort((-scores.confidence, scores.document))]
    first = np.searchsorted(scores.document, scores.document)
    weight, wrong = scores.weight, scores.weight * (1 - scores.correct)
    # What each entry's document already holds when a falling cutoff reaches the entry.
    held, held_wrong = ((running := np.cumsum(part) - part) - running[first] for part in (weight, wrong))
    steps = (
        weight,
        wrong,
        weight * (2 * held + weight),
        wrong * (2 * held_wrong + wrong),
        weight * held_wrong + wrong * (held + weight),
    )
    falling = np.argsort(-scores.confidence)
    reached = np.searchsorted(-scores.confidence[falling], -cutoffs, side="right")
    return CutoffSums(*(np.concatenate([[0], np.cumsum(step[falling])])[reached] for step in steps))


def error_bound(
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    document: ArrayLike | None = None,
    *,
    risk: float = RISK,
) -> float:
    """A rate that the true error rate exceeds with a chance of at most `risk`."""
    if not 0 < risk < 1:
        raise InputError(f"risk must be above 0 and below 1, not {risk!r}")
    scores = checked(np.ones(np.size(correct)), correct, weight, document)
    return float(sum_by_cutoff(scores, np.zeros(1)).upper(risk)[0])


def exceeds(scores: Scores, limit: float, risk: float) -> bool:
    """Whether the labels show that more than `limit` are wrong."""
    # The upper limit on being right, with the labels swapped, is the lower limit on being wrong.
    return (
        bool(len(scores))
        and 1 - error_bound(1 - scores.correct, scores.weight, scores.document, risk=risk) > limit
    )


def accuracy_interval(scores: Scores, risk: float = RISK) -> tuple[float, float]:
    """A two-sided interval for the share of entries that are right."""
    low, high = (
        error_bound(labels, scores.weight, scores.document, risk=risk / 2)
        for labels in (scores.correct, 1 - scores.correct)
    )
    return 1 - low, high
