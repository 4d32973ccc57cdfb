"""Confidences with their labels, which are checked once on entry to every statistic."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from llmconf.calibration._arrays import Floats, Ints, Mask, sum_by
from llmconf.errors import InputError
from llmconf.result import SIGNALS

_CLIP = 1e-6
"""How close to 0 or 1 a probability may come before its logit is taken."""

FIRST_SIGNALS = 8
"""How many signals the first release had."""


@dataclass(frozen=True)
class Scores:
    """Labelled confidences. Every array has the shape (entries,)."""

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
        """Return the weighted mean of one value for each entry."""
        return float(np.average(values, weights=self.weight))

    def standard_error(self, values: Floats) -> float:
        """Return the standard error of `mean(values)`, with the document as the independent unit."""
        residual = sum_by(self.document, self.weight * (values - self.mean(values)))
        return float(np.sqrt(residual @ residual) / self.weight.sum())

    @property
    def accuracy(self) -> float:
        return self.mean(self.correct)

    @property
    def may_be_accepted(self) -> Mask:
        """`HeldOut.as_routed` gives every other entry a confidence below 0."""
        return self.confidence >= 0

    @property
    def acceptable_weight(self) -> float:
        """The weight that would be accepted if every entry that may be accepted were confident."""
        return float(self.weight[self.may_be_accepted].sum())

    @property
    def error_rate(self) -> float:
        return self.mean(1 - self.correct)

    @property
    def effective_count(self) -> float:
        """Kish's effective size: how many labels of equal weight would say as much as these."""
        return float(self.weight.sum() ** 2 / (self.weight**2).sum())

    @property
    def predicted_variance(self) -> float:
        """The variance of the weighted count of right entries, were they independent and calibrated."""
        return float(self.weight**2 @ (self.confidence * (1 - self.confidence)))


def checked(
    confidence: ArrayLike,
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    document: ArrayLike | None = None,
) -> Scores:
    """Raise `InputError` on anything unusable, and leave out the entries of weight 0."""
    confidences = checked_confidence(confidence)
    count = len(confidences)
    labels = as_floats("correct", correct, count)
    require("correct", labels, (labels == 0) | (labels == 1), "0 or 1")
    weights = np.ones(count) if weight is None else checked_weights("weight", weight, count)
    if not weights.any():
        raise InputError("every weight is 0, so no entry is left to measure")
    scores = Scores(confidences, labels, weights, _document_numbers(document, count))
    return scores if weights.all() else scores[weights > 0]


def checked_confidence(confidence: ArrayLike) -> Floats:
    values = as_floats("confidence", confidence)
    if not len(values):
        raise InputError("confidence is empty")
    require("confidence", values, (values >= 0) & (values <= 1), "between 0 and 1")
    return values


def checked_weights(name: str, weights: ArrayLike, length: int | None = None) -> Floats:
    values = as_floats(name, weights, length)
    require(name, values, np.isfinite(values) & (values >= 0), "finite and not negative")
    return values


def _document_numbers(document: ArrayLike | None, count: int) -> Ints:
    """Number the documents from 0. Where none are named, each entry is a document of its own."""
    if document is None:
        return np.arange(count)
    names = np.asarray(document)
    if names.shape != (count,):
        raise InputError(f"document has {names.size} entries, but confidence has {count}")
    return np.unique(names, return_inverse=True)[1]


def as_floats(name: str, argument: ArrayLike, length: int | None = None) -> Floats:
    """Convert the argument called `name` to a flat array, or raise `InputError`."""
    try:
        values = np.asarray(argument, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers only") from None
    if values.ndim != 1:
        raise InputError(f"{name} must be a flat sequence, not one of shape {values.shape}")
    if length is not None and len(values) != length:
        raise InputError(f"{name} has {len(values)} entries, but confidence has {length}")
    return values


def require(name: str, values: Floats, valid: Mask, rule: str) -> None:
    """Raise `InputError` for the first value that is not valid."""
    if not valid.all():
        first = int(np.argmin(valid))
        raise InputError(f"{name} must be {rule}, but entry {first} is {values[first]:g}")


def with_every_signal(signals: Floats) -> Floats:
    """Add the later signals, as nulls, to a table that has only those of the first release."""
    if signals.ndim != 2 or signals.shape[1] != FIRST_SIGNALS:
        return signals
    return np.pad(signals, ((0, 0), (0, len(SIGNALS) - FIRST_SIGNALS)), constant_values=np.nan)


def logit(probability: Floats) -> Floats:
    clipped = np.clip(probability, _CLIP, 1 - _CLIP)
    return np.log(clipped) - np.log1p(-clipped)


def sigmoid(logits: Floats) -> Floats:
    """Return 1 / (1 + exp(-logits)), in a form that cannot overflow."""
    return np.exp(-np.logaddexp(0, -logits))
