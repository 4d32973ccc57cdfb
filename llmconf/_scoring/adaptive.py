"""n_samples="auto": draw again only while that could change a value or a decision."""

from collections.abc import Sequence

import numpy as np

from llmconf.calibration._heldout import Floats

MAX_AUTO_SAMPLES = 5

_HOPELESS = (0.15, 0.02, 0.01, 0.01)
"""By the samples in hand: below this confidence, the next sample may well bring a better value."""

_NEAR = 0.25
"""In logits: a confidence this close to its cutoff may cross it with a second sample."""


def unsettled(probabilities: Floats, slots: Sequence[int], held: int) -> bool:
    """Under a fit: some field has no likely value, or two that are hard to tell apart."""
    best = np.zeros(slots[-1] + 1)
    np.maximum.at(best, slots, probabilities)
    rest = np.bincount(slots, probabilities) - best
    contested = (rest > 0.6 * best) & (rest > 0.25)
    return held < MAX_AUTO_SAMPLES and bool(best.min() < _HOPELESS[held - 1] or contested.any())


def near_cutoff(confidences: Floats, cutoffs: Floats) -> bool:
    inside = (cutoffs > 0) & (cutoffs < 1)
    p, cutoff = confidences[inside], cutoffs[inside]
    return bool((np.abs(np.log(p * (1 - cutoff) / ((1 - p) * cutoff))) < _NEAR).any())
