"""How good a set of confidences is. Every function takes weights, and needs numpy alone.

`confidence` is in 0..1 and `correct` is 0 or 1. `weight` is the inverse of the chance that the entry
was checked. Entries with equal confidence always stay together: in one bin, and on one side of a cutoff.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from llmconf.calibration._heldout import Floats
from llmconf.calibration._scores import Ints, Scores, checked
from llmconf.errors import InputError

Strategy = Literal["mass", "width"]
BINS = 10


@dataclass(frozen=True)
class RiskCoverage:
    """What accepting every entry at or above each distinct confidence would do, highest cutoff first."""

    cutoff: Floats
    coverage: Floats
    """The share of entries accepted."""
    risk: Floats
    """The share of the accepted entries that are wrong."""

    @property
    def area(self) -> float:
        return float(self.risk @ np.diff(self.coverage, prepend=0))


@dataclass(frozen=True)
class Metrics:
    """The four figures by which two sets of confidences are compared."""

    brier: float
    ece: float
    auroc: float | None
    """None where all labels are alike, so that there is nothing to rank."""
    aurc: float


def summarize(confidence: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> Metrics:
    """Brier score, ECE, AUROC and AURC together."""
    ranking = auroc(confidence, correct, weight)
    return Metrics(
        brier=brier(confidence, correct, weight),
        ece=ece(confidence, correct, weight),
        auroc=None if np.isnan(ranking) else ranking,
        aurc=aurc(confidence, correct, weight),
    )


def brier(confidence: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The mean squared difference between confidence and outcome."""
    scores = checked(confidence, correct, weight)
    return scores.mean((scores.confidence - scores.correct) ** 2)


def ece(
    confidence: ArrayLike,
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    bins: int = BINS,
    strategy: Strategy = "mass",
) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, over bins."""
    gap, mass = _gaps(checked(confidence, correct, weight), bins, strategy)
    return float(np.average(gap, weights=mass))


def mce(
    confidence: ArrayLike,
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    bins: int = BINS,
    strategy: Strategy = "mass",
) -> float:
    """Maximum calibration error: the largest gap of any bin."""
    return float(_gaps(checked(confidence, correct, weight), bins, strategy)[0].max())


def auroc(confidence: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The chance that a right entry outranks a wrong one, a tie counting half. NaN with one kind of label."""
    _, right, wrong = _tie_groups(checked(confidence, correct, weight))
    if not right.any() or not wrong.any():
        return float("nan")
    return float(wrong @ (np.cumsum(right) - right / 2) / (right.sum() * wrong.sum()))


def risk_coverage(confidence: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> RiskCoverage:
    cutoff, right, wrong = _tie_groups(checked(confidence, correct, weight))
    accepted = np.cumsum(right + wrong)
    return RiskCoverage(cutoff, accepted / accepted[-1], np.cumsum(wrong) / accepted)


def aurc(confidence: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The error rate of the accepted entries, averaged over all coverages."""
    return risk_coverage(confidence, correct, weight).area


def assign_bins(scores: Scores, bins: int = BINS, strategy: Strategy = "mass") -> tuple[Ints, Floats]:
    """Each entry's bin, and the edges of the bins. No bin is empty, so there may be fewer than asked for."""
    if not isinstance(bins, int | np.integer) or bins < 1:
        raise InputError(f"bins must be a whole number of at least 1, not {bins!r}")
    values, group = np.unique(scores.confidence, return_inverse=True)
    if strategy == "width":
        grid = np.arange(bins + 1) / bins
        used, index = np.unique(np.searchsorted(grid[1:-1], values), return_inverse=True)
        return index[group], np.concatenate([[0], grid[used[1:]], [1]])
    if strategy != "mass":
        raise InputError(f'strategy must be "mass" or "width", not {strategy!r}')
    # A tie group goes where its middle falls. Quantile edges would merge a big group with its neighbours.
    mass = np.bincount(group, scores.weight)
    slot = np.minimum((np.cumsum(mass) - mass / 2) / mass.sum() * bins, bins - 1).astype(np.int64)
    _, first, index = np.unique(slot, return_index=True, return_inverse=True)
    inner = (values[first[1:] - 1] + values[first[1:]]) / 2
    return index[group], np.concatenate([values[:1], inner, values[-1:]])


def _gaps(scores: Scores, bins: int, strategy: Strategy) -> tuple[Floats, Floats]:
    index, _ = assign_bins(scores, bins, strategy)
    mass = np.bincount(index, scores.weight).astype(np.float64)
    return np.abs(np.bincount(index, scores.weight * (scores.confidence - scores.correct))) / mass, mass


def _tie_groups(scores: Scores) -> tuple[Floats, Floats, Floats]:
    """Each distinct confidence, highest first, with the weight of its right and of its wrong entries."""
    negated, group = np.unique(-scores.confidence, return_inverse=True)
    right, wrong = (
        np.bincount(group, scores.weight * share).astype(np.float64)
        for share in (scores.correct, 1 - scores.correct)
    )
    return -negated, right, wrong
