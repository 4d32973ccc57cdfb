"""What live labels say of a promise: the accuracy of accepted fields, and the calibration of all."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from llmconf.calibration._scores import Scores
from llmconf.calibration.bounds import accuracy_interval
from llmconf.calibration.metrics import ece
from llmconf.calibration.reliability import noise_floor

FEWEST_LABELS = 30
TOLERANCE = 0.02
"""No fit is perfect, and enough labels would show it. An ECE this far above noise calls for nothing."""


@dataclass(frozen=True)
class Accuracy:
    labels: int
    accuracy: float
    low: float
    high: float

    def __str__(self) -> str:
        interval = f"95% interval {self.low:.1%} to {self.high:.1%}"
        return f"{self.accuracy:.1%} right ({interval}, {self.labels:,} checked)"


@dataclass(frozen=True)
class CalibrationCheck:
    labels: int
    ece: float
    noise_floor: float
    limit: float
    """The ECE above which a refit is due."""
    gap: float
    """Mean confidence minus accuracy."""
    direction: Literal["overconfident", "underconfident", "mixed"] | None
    """None where the labels show no miscalibration."""

    def __str__(self) -> str:
        figures = (
            f"ECE {self.ece:.3f} against a noise floor of {self.noise_floor:.3f} ({self.labels:,} labels)"
        )
        if self.direction == "mixed":
            return f"{figures}; too high in places and too low in others"
        lean = f"{self.direction} by {abs(self.gap):.3f}" if self.direction else "no lean either way"
        return f"{figures}; {lean}"


def accuracy_of(scores: Scores) -> Accuracy | None:
    return (
        Accuracy(len(scores), scores.mean(scores.correct), *accuracy_interval(scores))
        if len(scores)
        else None
    )


def check_calibration(scores: Scores, ece_at_fit: float, risk: float) -> CalibrationCheck | None:
    if len(scores) < FEWEST_LABELS:
        return None
    given = scores.confidence, scores.correct, scores.weight
    error, floor = ece(*given), noise_floor(*given, document=scores.document, risk=risk)
    limit = floor.limit + max(TOLERANCE, ece_at_fit)
    gap = scores.mean(scores.confidence - scores.correct)
    by_document = np.bincount(scores.document, scores.weight * (scores.confidence - scores.correct - gap))
    # A few flawless audits show no spread at all, so the spread that the confidences predict is the least.
    predicted = scores.weight**2 @ (scores.confidence * (1 - scores.confidence))
    spread = np.sqrt(max(by_document @ by_document, predicted)) / scores.weight.sum()
    direction: Literal["overconfident", "underconfident", "mixed"] | None = "mixed" if error > limit else None
    if abs(gap) > NormalDist().inv_cdf(0.975) * spread:
        direction = "overconfident" if gap > 0 else "underconfident"
    return CalibrationCheck(len(scores), error, floor.mean, limit, gap, direction)
