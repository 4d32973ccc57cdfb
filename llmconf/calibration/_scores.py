"""Scores with their labels, checked once on entry to every statistic."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from llmconf.calibration._arrays import Ints as Ints
from llmconf.calibration._arrays import Mask as Mask
from llmconf.calibration._heldout import Floats
from llmconf.errors import InputError

CLIP = 1e-6
"""How close to 0 or 1 a probability may come before its logit is taken."""


@dataclass(frozen=True)
class Scores:
    confidence: Floats
    correct: Floats
    weight: Floats
    document: Ints
    """Entries of one document share a number. They are not assumed to be independent."""

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, which: Mask | Ints) -> "Scores":
        return Scores(self.confidence[which], self.correct[which], self.weight[which], self.document[which])

    def mean(self, values: Floats | Mask) -> float:
        return float(np.average(values, weights=self.weight))


def checked(
    confidence: ArrayLike,
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    document: ArrayLike | None = None,
) -> Scores:
    """Raise `InputError` on anything unusable, and leave out the entries of weight 0."""
    p = numbers("confidence", confidence)
    if not len(p):
        raise InputError("confidence is empty")
    y = numbers("correct", correct, len(p))
    w = np.ones(len(p)) if weight is None else numbers("weight", weight, len(p))
    require("confidence", p, (p >= 0) & (p <= 1), "between 0 and 1")
    require("correct", y, (y == 0) | (y == 1), "0 or 1")
    require("weight", w, np.isfinite(w) & (w >= 0), "finite and not negative")
    if not w.any():
        raise InputError("every weight is 0")
    names = np.arange(len(p)) if document is None else np.asarray(document)
    if names.shape != p.shape:
        raise InputError(f"document has {names.size} entries, but confidence has {len(p)}")
    scores = Scores(p, y, w, names if document is None else np.unique(names, return_inverse=True)[1])
    return scores if w.all() else scores[w > 0]


def numbers(name: str, given: ArrayLike, length: int | None = None) -> Floats:
    try:
        values = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers only") from None
    if values.ndim != 1:
        raise InputError(f"{name} must be a flat sequence, not one of shape {values.shape}")
    if length is not None and len(values) != length:
        raise InputError(f"{name} has {len(values)} entries, but confidence has {length}")
    return values


def require(name: str, values: Floats, fine: Mask, rule: str) -> None:
    if not fine.all():
        first = int(np.argmin(fine))
        raise InputError(f"{name} must be {rule}, but entry {first} is {values[first]:g}")


def logit(p: Floats) -> Floats:
    p = np.clip(p, CLIP, 1 - CLIP)
    return np.log(p) - np.log1p(-p)


def sigmoid(z: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -z))
