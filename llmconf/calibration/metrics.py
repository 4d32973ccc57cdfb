"""Measure how good a set of confidences is, with numpy alone.

Entries with equal confidence always stay together: in one bin, and on one side of a cutoff. Every function
raises `InputError` on values that it cannot use.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from llmconf.calibration._arrays import Floats, sum_by
from llmconf.calibration._binning import BINS, Strategy, assign_bins
from llmconf.calibration._scores import Scores, checked


@dataclass(frozen=True)
class RiskCoverage:
    """What accepting every entry at or above each distinct confidence would do.

    Attributes:
        cutoff: The distinct confidences, highest first.
        coverage: The share of entries that each cutoff accepts.
        risk: The share of the accepted entries that are wrong.
    """

    cutoff: Floats
    coverage: Floats
    risk: Floats

    @property
    def area(self) -> float:
        """The area under the curve, which is the AURC."""
        return float(self.risk @ np.diff(self.coverage, prepend=0))


@dataclass(frozen=True)
class Metrics(Mapping[str, float | None]):
    """The four figures by which two sets of confidences are compared. It is also a mapping of their names.

    Attributes:
        brier: The Brier score. Lower is better.
        ece: The expected calibration error. Lower is better.
        auroc: The area under the ROC curve, or None where all labels are alike. Higher is better.
        aurc: The area under the risk-coverage curve. Lower is better.

    Example:
        >>> figures = Metrics(brier=0.1, ece=0.02, auroc=None, aurc=0.05)
        >>> figures.brier, figures["brier"]
        (0.1, 0.1)
    """

    brier: float
    ece: float
    auroc: float | None
    aurc: float

    def __getitem__(self, name: str) -> float | None:
        figure: float | None = vars(self)[name]
        return figure

    def __iter__(self) -> Iterator[str]:
        return (figure.name for figure in fields(self))

    def __len__(self) -> int:
        return len(fields(self))


def summarize(
    confidence: ArrayLike,
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    bins: int = BINS,
    strategy: Strategy = "mass",
) -> Metrics:
    """Compute the Brier score, ECE, AUROC and AURC together.

    Args:
        confidence: The stated probabilities, in 0..1, of shape (entries,).
        correct: 1 for each entry that is right and 0 for each that is wrong.
        weight: The inverse of the chance that each entry was checked. By default all count alike.
        bins: The most bins to use.
        strategy: "mass" for bins of equal weight, or "width" for bins of equal range.

    Returns:
        The four figures. An AUROC that is not defined is None, so that they can be written as JSON.

    Example:
        >>> summarize([0.5, 1.0], [1, 1])
        Metrics(brier=0.125, ece=0.25, auroc=None, aurc=0.0)
    """
    area_under_roc = auroc(confidence, correct, weight)
    return Metrics(
        brier=brier(confidence, correct, weight),
        ece=ece(confidence, correct, weight, bins=bins, strategy=strategy),
        auroc=None if math.isnan(area_under_roc) else area_under_roc,
        aurc=aurc(confidence, correct, weight),
    )


def brier(confidence: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> float:
    """Compute the Brier score.

    Args:
        confidence: The stated probabilities, in 0..1, of shape (entries,).
        correct: 1 for each entry that is right and 0 for each that is wrong.
        weight: The inverse of the chance that each entry was checked. By default all count alike.

    Returns:
        The mean squared difference between confidence and label, from 0 (best) to 1.

    Example:
        >>> brier([1.0, 0.5], [1, 0])
        0.125
    """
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
    """Compute the expected calibration error. Few labels inflate it: see `reliability.noise_floor`.

    Args:
        confidence: The stated probabilities, in 0..1, of shape (entries,).
        correct: 1 for each entry that is right and 0 for each that is wrong.
        weight: The inverse of the chance that each entry was checked. By default all count alike.
        bins: The most bins to use.
        strategy: "mass" for bins of equal weight, or "width" for bins of equal range.

    Returns:
        The gap between a bin's mean confidence and its accuracy, averaged over the bins by their weight.

    Example:
        >>> ece([1.0, 1.0, 0.5, 0.5], [1, 0, 1, 0])
        0.25
    """
    gap, mass = _gaps_by_bin(checked(confidence, correct, weight), bins, strategy)
    return float(np.average(gap, weights=mass))


def mce(
    confidence: ArrayLike,
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    bins: int = BINS,
    strategy: Strategy = "mass",
) -> float:
    """Compute the maximum calibration error.

    Args:
        confidence: The stated probabilities, in 0..1, of shape (entries,).
        correct: 1 for each entry that is right and 0 for each that is wrong.
        weight: The inverse of the chance that each entry was checked. By default all count alike.
        bins: The most bins to use.
        strategy: "mass" for bins of equal weight, or "width" for bins of equal range.

    Returns:
        The largest gap between a bin's mean confidence and its accuracy.

    Example:
        >>> mce([1.0, 1.0, 0.5, 0.5], [1, 0, 1, 0])
        0.5
    """
    gap, _ = _gaps_by_bin(checked(confidence, correct, weight), bins, strategy)
    return float(gap.max())


def auroc(confidence: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> float:
    """Compute the area under the ROC curve.

    Args:
        confidence: The stated probabilities, in 0..1, of shape (entries,).
        correct: 1 for each entry that is right and 0 for each that is wrong.
        weight: The inverse of the chance that each entry was checked. By default all count alike.

    Returns:
        The chance that a right entry has a higher confidence than a wrong one, a tie counting half.
        It is NaN where all labels are alike.

    Example:
        >>> auroc([0.9, 0.8, 0.7, 0.6], [1, 0, 1, 0])
        0.75
    """
    _, right, wrong = _tie_groups(checked(confidence, correct, weight))
    if not right.any() or not wrong.any():
        return math.nan
    right_above = np.cumsum(right) - right / 2
    return float(wrong @ right_above / (right.sum() * wrong.sum()))


def risk_coverage(confidence: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> RiskCoverage:
    """Compute the error rate of what is accepted, at every cutoff.

    Args:
        confidence: The stated probabilities, in 0..1, of shape (entries,).
        correct: 1 for each entry that is right and 0 for each that is wrong.
        weight: The inverse of the chance that each entry was checked. By default all count alike.

    Returns:
        A curve with one point for each distinct confidence.

    Example:
        >>> curve = risk_coverage([0.9, 0.6], [1, 0])
        >>> curve.coverage.tolist(), curve.risk.tolist()
        ([0.5, 1.0], [0.0, 0.5])
    """
    cutoff, right, wrong = _tie_groups(checked(confidence, correct, weight))
    accepted = np.cumsum(right + wrong)
    return RiskCoverage(cutoff, coverage=accepted / accepted[-1], risk=np.cumsum(wrong) / accepted)


def aurc(confidence: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> float:
    """Compute the area under the risk-coverage curve.

    Args:
        confidence: The stated probabilities, in 0..1, of shape (entries,).
        correct: 1 for each entry that is right and 0 for each that is wrong.
        weight: The inverse of the chance that each entry was checked. By default all count alike.

    Returns:
        The error rate of the accepted entries, averaged over all coverages.

    Example:
        >>> aurc([0.9, 0.6], [1, 0])
        0.25
    """
    return risk_coverage(confidence, correct, weight).area


def _gaps_by_bin(scores: Scores, bins: int, strategy: Strategy) -> tuple[Floats, Floats]:
    """Return each bin's gap between mean confidence and accuracy, and its weight."""
    bin_of_entry, _ = assign_bins(scores, bins, strategy)
    mass = sum_by(bin_of_entry, scores.weight)
    overconfidence = sum_by(bin_of_entry, scores.weight * (scores.confidence - scores.correct))
    return np.abs(overconfidence) / mass, mass


class _TieGroups(NamedTuple):
    """Each distinct confidence, highest first, with the weight of its right and of its wrong entries."""

    confidence: Floats
    right: Floats
    wrong: Floats


def _tie_groups(scores: Scores) -> _TieGroups:
    negated, group = np.unique(-scores.confidence, return_inverse=True)
    return _TieGroups(
        confidence=-negated,
        right=sum_by(group, scores.weight * scores.correct),
        wrong=sum_by(group, scores.weight * (1 - scores.correct)),
    )
