"""Out-of-fold scores with their labels: the evidence behind a threshold and a report."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, fields
from dataclasses import field as default
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmconf.calibration._arrays import Floats as Floats


@dataclass(frozen=True)
class HeldOut:
    """One entry per labelled field or list, scored by a model that saw nothing of its fold."""

    confidence: Floats
    before: Floats
    """The same entries under the built-in prior."""
    correct: Floats
    weight: Floats
    """The inverse of the chance of review; 1 for gold."""
    document: NDArray[np.int64]
    """Entries of one document share a number, which indexes the three `document_` arrays."""
    field: NDArray[np.str_]
    """The path without row numbers: "items[].price"."""
    signals: Floats
    """A column for each of `result.SIGNALS`, NaN where null."""
    document_confidence: Floats
    document_correct: Floats
    """NaN where a document has an unlabelled field."""
    document_weight: Floats
    document_key: NDArray[np.int64] = default(default_factory=lambda: np.zeros((0, 2), np.int64))
    """Checksums of each document and of its labels, by which a later fit knows what is new."""
    before_correct: Floats = default(default_factory=lambda: np.zeros(0))
    """The labels that go with `before`, since the prior may choose other values."""

    def __post_init__(self) -> None:
        if len(self.before_correct) != len(self.correct):
            object.__setattr__(self, "before_correct", self.correct)

    def of_documents(self, kept: NDArray[np.bool_]) -> "HeldOut":
        entries = kept[self.document]
        parts = {
            part.name: getattr(self, part.name)[kept if part.name.startswith("document_") else entries]
            for part in fields(self)
        }
        return HeldOut(**parts | {"document": (np.cumsum(kept) - 1)[parts["document"]]})

    def __add__(self, other: "HeldOut") -> "HeldOut":
        parts = {
            p.name: np.concatenate([getattr(self, p.name), getattr(other, p.name)]) for p in fields(self)
        }
        parts["document"][len(self.document) :] += len(self.document_weight)
        return HeldOut(**parts)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **self.stored_columns())
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, packed: bytes) -> "HeldOut":
        return cls.from_stored_columns(np.load(io.BytesIO(packed), allow_pickle=False))

    def stored_columns(self) -> dict[str, Any]:
        """The arrays under the names that stores and exports use."""
        return {part.name.replace("document_", "whole_"): getattr(self, part.name) for part in fields(self)}

    @classmethod
    def from_stored_columns(cls, columns: Mapping[str, Any]) -> "HeldOut":
        return cls(**{name.replace("whole_", "document_"): values for name, values in columns.items()})
