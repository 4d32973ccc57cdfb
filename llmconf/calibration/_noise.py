"""Estimate how much the accuracy of a bin varies by chance alone."""

import numpy as np

from llmconf.calibration._arrays import Floats, sum_by
from llmconf.calibration._scores import Scores

_SIMULATIONS = 4000

# These keep the arithmetic finite where every confidence of a bin is exactly 0 or 1.
_SMALLEST_RATE = 1e-12
_SMALLEST_VARIANCE = 1e-300
_LARGEST_COUNT = 1e12

_ROUNDING_ERROR = 1e-18
"""A sum of squared residuals below this means that each bin's labels are all alike."""


def design_effect(binned: list[Scores]) -> float:
    """Return how many times more the accuracy varies than it would if all fields were independent."""
    residual = np.concatenate([scores.weight * (scores.correct - scores.accuracy) for scores in binned])
    variance_if_independent = float(residual @ residual)
    if variance_if_independent <= _ROUNDING_ERROR:
        return 1.0
    by_document = sum_by(np.concatenate([scores.document for scores in binned]), residual)
    return max(1.0, float(by_document @ by_document) / variance_if_independent)


def simulate_ece(binned: list[Scores], design_effects: Floats) -> Floats:
    """Return the ECE of many simulated sets of labels, each drawn at the stated confidences.

    A bin is simulated as a binomial with the bin's variance. `design_effects` has the shape (bins,).
    """
    mass = np.array([scores.weight.sum() for scores in binned])
    rate = np.clip([scores.mean(scores.confidence) for scores in binned], _SMALLEST_RATE, 1 - _SMALLEST_RATE)
    variance = np.maximum([scores.predicted_variance for scores in binned], _SMALLEST_VARIANCE)
    count_if_independent = np.minimum(rate * (1 - rate) * mass**2 / variance, _LARGEST_COUNT)
    count = np.maximum(np.rint(count_if_independent / design_effects), 1).astype(np.int64)
    right = np.random.default_rng(0).binomial(count, rate, (_SIMULATIONS, len(binned)))
    ece: Floats = np.abs(right / count - rate) @ mass / mass.sum()
    return ece
