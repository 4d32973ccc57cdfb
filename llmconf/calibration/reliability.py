"""The reliability curve, and how much of a calibration error is only noise.

`document` names the document of each entry. With it, fields that fail together widen the intervals.
"""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from llmconf.calibration import metrics
from llmconf.calibration._binning import BINS, Strategy, assign_bins
from llmconf.calibration._heldout import Floats
from llmconf.calibration._scores import Scores, checked
from llmconf.errors import InputError

TOP_SHARE = 0.3
"""The most confident part of the entries, in which `flat_top` looks for a ranking."""

_DRAWS = 4000


@dataclass(frozen=True)
class Bin:
    start: float
    end: float
    count: int
    confidence: float
    accuracy: float
    low: float
    high: float
    """With `low`, the 95% Wilson interval of the accuracy, on the bin's effective number of labels."""


@dataclass(frozen=True)
class Curve:
    bins: list[Bin]

    @property
    def edges(self) -> list[float]:
        return [self.bins[0].start, *(part.end for part in self.bins)]

    @property
    def worst(self) -> Bin:
        """The bin that sets the MCE. Its interval shows whether that is more than noise."""
        return max(self.bins, key=lambda part: abs(part.confidence - part.accuracy))


@dataclass(frozen=True)
class NoiseFloor:
    """The ECE that perfectly calibrated scores would show on this many labels."""

    mean: float
    limit: float
    """Noise alone seldom gives more."""


@dataclass(frozen=True)
class FlatTop:
    """From `start` up, a higher score does not mean fewer errors."""

    start: float
    share: float
    error: float
    auroc: float

    def __str__(self) -> str:
        return (
            f"Scores of {self.start:.3g} and above ({self.share:.0%} of all) carry no information: "
            f"{self.error:.1%} of them are wrong, and a higher cutoff would not lower that."
        )


@dataclass(frozen=True)
class Measures:
    count: int
    accuracy: float
    mean_confidence: float
    brier: float
    ece: float
    noise_floor: NoiseFloor
    ece_by_bins: dict[int, float]
    mce: float
    auroc: float | None
    """None with one kind of label."""
    aurc: float
    curve: Curve
    flat_top: FlatTop | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"curve": {"edges": self.curve.edges, **asdict(self.curve)}}


def wilson(rate: float, count: float, level: float = 0.95) -> tuple[float, float]:
    if not (0 <= rate <= 1 and count > 0 and 0 < level < 1):
        raise InputError("a Wilson interval needs a rate in 0..1, a count above 0 and a level inside 0..1")
    pull = NormalDist().inv_cdf((1 + level) / 2) ** 2 / count
    half = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    low, high = ((rate + pull / 2 + side) / (1 + pull) for side in (-half, half))
    return max(0.0, min(low, rate)), min(1.0, max(high, rate))


def reliability_curve(
    confidence: ArrayLike,
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    document: ArrayLike | None = None,
    bins: int = BINS,
    strategy: Strategy = "mass",
) -> Curve:
    parts, edges = _binned(checked(confidence, correct, weight, document), bins, strategy)
    found = []
    for part, start, end in zip(parts, edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        accuracy = min(part.mean(part.correct), 1.0)
        size = float(part.weight.sum() ** 2 / (part.weight**2).sum()) / _design_effect([part])
        found.append(
            Bin(start, end, len(part), part.mean(part.confidence), accuracy, *wilson(accuracy, size))
        )
    return Curve(found)


def noise_floor(
    confidence: ArrayLike,
    correct: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    *,
    document: ArrayLike | None = None,
    bins: int = BINS,
    strategy: Strategy = "mass",
    risk: float = 0.05,
) -> NoiseFloor:
    """By seeded simulation. The labels only show how far the fields of a document fail together."""
    if correct is None and document is not None:
        raise InputError("`document` needs `correct`, to measure the correlation")
    labels = np.ones(np.size(confidence)) if correct is None else correct
    parts, _ = _binned(checked(confidence, labels, weight, document), bins, strategy)
    mass = np.array([part.weight.sum() for part in parts])
    rate = np.clip([part.mean(part.confidence) for part in parts], 1e-12, 1 - 1e-12)
    variance = np.array([part.weight**2 @ (part.confidence * (1 - part.confidence)) for part in parts])
    independent = np.minimum(rate * (1 - rate) * mass**2 / np.maximum(variance, 1e-300), 1e12)
    within = np.array([_design_effect([part]) for part in parts])

    def simulated(design_effect: Floats) -> Floats:
        size = np.maximum(np.rint(independent / design_effect), 1).astype(np.int64)
        drawn = np.random.default_rng(0).binomial(size, rate, (_DRAWS, len(parts)))
        errors: Floats = np.abs(drawn / size - rate) @ mass / mass.sum()
        return errors

    # A bad document moves several bins at once. That leaves the mean alone, but lengthens the tail.
    tail = simulated(np.maximum(within, _design_effect(parts)))
    return NoiseFloor(float(simulated(within).mean()), float(np.quantile(tail, 1 - risk)))


def ece_by_bins(
    confidence: ArrayLike,
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    counts: Iterable[int] = (5, 10, 15, 20, 30),
    strategy: Strategy = "mass",
) -> dict[int, float]:
    """An ECE that climbs with the number of bins is mostly noise."""
    return {bins: metrics.ece(confidence, correct, weight, bins=bins, strategy=strategy) for bins in counts}


def flat_top(confidence: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> FlatTop | None:
    """None where the most confident entries are still ranked, or hold too few errors to tell."""
    scores = checked(confidence, correct, weight)
    start = float(np.quantile(scores.confidence, 1 - TOP_SHARE, weights=scores.weight, method="inverted_cdf"))
    is_top = scores.confidence >= start
    top = scores[is_top]
    wrong = int(np.sum(top.correct == 0))
    if wrong < 10:
        return None
    ranking = metrics.auroc(top.confidence, top.correct, top.weight) if wrong < len(top) else 0.5
    standard_error = math.sqrt(1 / (12 * wrong))
    if ranking >= 0.5 + max(0.05, standard_error):
        return None
    return FlatTop(start, scores.mean(is_top), top.mean(1 - top.correct), ranking)


def measure(
    confidence: ArrayLike,
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    document: ArrayLike | None = None,
    bins: int = BINS,
    strategy: Strategy = "mass",
) -> Measures:
    """Every figure of this module and of `metrics`."""
    scores = checked(confidence, correct, weight, document)
    # Each figure sorts the scores, which costs little once they are in order.
    scores = scores[np.argsort(scores.confidence)]
    given = scores.confidence, scores.correct, scores.weight
    curve = reliability_curve(*given, document=scores.document, bins=bins, strategy=strategy)
    ranking = metrics.auroc(*given)
    return Measures(
        count=len(scores),
        accuracy=scores.mean(scores.correct),
        mean_confidence=scores.mean(scores.confidence),
        brier=metrics.brier(*given),
        ece=metrics.ece(*given, bins=bins, strategy=strategy),
        noise_floor=noise_floor(*given, document=scores.document, bins=bins, strategy=strategy),
        ece_by_bins=ece_by_bins(*given, strategy=strategy),
        mce=abs(curve.worst.confidence - curve.worst.accuracy),
        auroc=None if math.isnan(ranking) else ranking,
        aurc=metrics.aurc(*given),
        curve=curve,
        flat_top=flat_top(*given),
    )


def _binned(scores: Scores, bins: int, strategy: Strategy) -> tuple[list[Scores], Floats]:
    index, edges = assign_bins(scores, bins, strategy)
    return [scores[index == number] for number in range(len(edges) - 1)], edges


def _design_effect(parts: list[Scores]) -> float:
    """How many times more the accuracy varies than it would if the fields were independent."""
    residual = np.concatenate([part.weight * (part.correct - part.mean(part.correct)) for part in parts])
    by_document = np.bincount(np.concatenate([part.document for part in parts]), residual)
    alone = float(residual @ residual)
    return max(1.0, float(by_document @ by_document) / alone) if alone > 1e-18 else 1.0
