"""Held-out confidences with their labels, on which a threshold and a report rest."""

import dataclasses
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmconf.calibration._arrays import Floats, Ints, Mask, Strings
from llmconf.calibration._scores import FIRST_SIGNALS, Scores, with_every_signal

_PER_DOCUMENT = "document_"
"""The prefix of the arrays that have a row for each document, not for each entry."""

_STORED_PER_DOCUMENT = "whole_"
"""The same prefix, as stores and exports spell it."""

_BELOW_EVERY_CUTOFF = -1.0


@dataclass(frozen=True)
class HeldOut:
    """One entry for each labelled field or list, scored by a calibrator that saw nothing of its fold.

    The `document_*` arrays have a row for each document, and the others a row for each entry.
    """

    confidence: Floats
    before: Floats
    """The confidence of the same entries under the built-in prior."""
    correct: Floats
    weight: Floats
    """The inverse of the chance of review, which is 1 for gold labels, times `stands_for`."""
    document: Ints
    """Each entry's row in the `document_*` arrays."""
    field: Strings
    """The path without row numbers, such as "items[].price"."""
    signals: Floats
    """A column for each of `result.SIGNALS`, with NaN for null."""
    document_confidence: Floats
    document_correct: Floats
    """It is NaN where a document has an unlabelled field."""
    document_weight: Floats
    document_key: Ints = dataclasses.field(default_factory=lambda: np.zeros((0, 2), np.int64))
    """A checksum of each document and one of its labels, by which a later fit knows what is new."""
    before_correct: Floats = dataclasses.field(default_factory=lambda: np.zeros(0))
    """The labels that go with `before`, since the prior may choose other values. By default, `correct`."""
    document_group: Ints = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))
    """Near copies share a number, and are one unit in a bound. By default, each document has its own."""
    stands_for: Floats = dataclasses.field(default_factory=lambda: np.zeros(0))
    """How many of its document's entries each one represents, which `weight` includes. By default, 1."""
    outvoted: Mask = dataclasses.field(default_factory=lambda: np.zeros(0, bool))
    """The values that were chosen over ones with more votes, which are never accepted. By default, none."""
    document_outvoted: Mask = dataclasses.field(default_factory=lambda: np.zeros(0, bool))
    document_audit_rate: Floats = dataclasses.field(default_factory=lambda: np.zeros(0))
    """The audit rate when each document was routed, which is 1 if all of it was to be checked.

    It is NaN where that is not known, as it is by default.
    """
    document_length: Floats = dataclasses.field(default_factory=lambda: np.zeros(0))
    """The number of each document's fields, with or without a label.

    By default it is known only for a document that is labelled in full, and is NaN for the others.
    """

    def __post_init__(self) -> None:
        if len(self.document_audit_rate) != len(self.document_weight):
            object.__setattr__(self, "document_audit_rate", np.full(len(self.document_weight), np.nan))
        object.__setattr__(self, "signals", with_every_signal(self.signals))
        if len(self.outvoted) != len(self.correct):
            object.__setattr__(self, "outvoted", np.zeros(len(self.correct), bool))
        if len(self.document_outvoted) != len(self.document_weight):
            object.__setattr__(self, "document_outvoted", np.zeros(len(self.document_weight), bool))
        if len(self.document_group) != len(self.document_weight):
            object.__setattr__(self, "document_group", np.arange(len(self.document_weight)))
        if len(self.stands_for) != len(self.correct):
            object.__setattr__(self, "stands_for", np.ones(len(self.correct)))
        if len(self.before_correct) != len(self.correct):
            object.__setattr__(self, "before_correct", self.correct)
        if len(self.document_length) != len(self.document_weight):
            object.__setattr__(self, "document_length", self._lengths_from_labels())

    def _lengths_from_labels(self) -> Floats:
        return np.where(np.isnan(self.document_correct), np.nan, self.labels_by_document())

    def labels_by_document(self) -> Floats:
        """Count each document's labelled fields, with those that a long document's sample left out."""
        counts = np.bincount(self.document, self.stands_for, len(self.document_weight))
        return counts.round().astype(np.float64)

    def longer_than(self, max_fields: float | None) -> Mask:
        """Say which documents are known to have more fields than this. None stands for no maximum."""
        return self.document_length > (np.inf if max_fields is None else max_fields)

    @property
    def field_count(self) -> int:
        """The number of labelled fields, with those that a long document's sample left out."""
        return round(float(self.stands_for.sum()))

    @property
    def group_count(self) -> int:
        """The number of documents, where near copies count as one."""
        return len(np.unique(self.document_group))

    @property
    def review_weight(self) -> Floats:
        """The inverse of each entry's chance of review, whether or not its document was sampled."""
        return self.weight / self.stands_for

    def as_routed(self, max_fields: float | None = None) -> "HeldOut":
        """Put what is never accepted below every cutoff, as the routing of a call does."""
        too_long = self.longer_than(max_fields)
        refused_entry = self.outvoted | too_long[self.document]
        refused_document = self.document_outvoted | too_long
        return dataclasses.replace(
            self,
            confidence=np.where(refused_entry, _BELOW_EVERY_CUTOFF, self.confidence),
            document_confidence=np.where(refused_document, _BELOW_EVERY_CUTOFF, self.document_confidence),
        )

    def audit_rates(self) -> Floats:
        """Return each document's audit rate. An unknown one is guessed from its labels and the weights."""
        in_full = ~np.isnan(self.document_correct) & (self.document_weight == 1)
        guess = np.where(in_full, 1, 1 / self.review_weight.max(initial=1))
        return np.where(np.isnan(self.document_audit_rate), guess, self.document_audit_rate)

    def pooled(self) -> "HeldOut":
        """Scale each document's weights by its audit rate, so that an audit counts as much as a gold label.

        Documents checked in full and documents sampled by audit are samples of the same stream. By inverse
        chance, a few audits of weight 50 would outweigh thousands of other labels. The rate was fixed before
        the document came, so scaling by it favours no kind of document.
        """
        rates = self.audit_rates()
        return dataclasses.replace(
            self, weight=self.weight * rates[self.document], document_weight=self.document_weight * rates
        )

    def of_fields(self, names: list[str]) -> "HeldOut":
        """Give the labels of all other fields a weight of 0."""
        return dataclasses.replace(self, weight=self.weight * np.isin(self.field, names))

    def field_scores(self) -> Scores:
        """Return the labelled fields."""
        return Scores(self.confidence, self.correct, self.weight, self.document_group[self.document])

    def document_scores(self) -> Scores:
        """Return the documents that are labelled in full, as one entry each."""
        groups = self.document_group
        scores = Scores(self.document_confidence, self.document_correct, self.document_weight, groups)
        return scores[~np.isnan(scores.correct) & (scores.weight > 0)]

    def of_documents(self, kept: Mask) -> "HeldOut":
        """Keep the documents where `kept`, of shape (documents,), is true, and number them again."""
        kept_entries = kept[self.document]
        arrays = {
            name: array[kept if name.startswith(_PER_DOCUMENT) else kept_entries]
            for name, array in self._arrays().items()
        }
        new_number = np.cumsum(kept) - 1
        arrays["document"] = new_number[arrays["document"]]
        return HeldOut(**arrays)

    def __add__(self, other: "HeldOut") -> "HeldOut":
        """Join two sets that have no document in common, and no near copies of each other's."""
        arrays = {
            name: np.concatenate([array, getattr(other, name)]) for name, array in self._arrays().items()
        }
        arrays["document"][len(self.document) :] += len(self.document_weight)
        arrays["document_group"][len(self.document_group) :] += self.document_group.max(initial=-1) + 1
        return HeldOut(**arrays)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **self.stored_columns())
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, packed: bytes) -> "HeldOut":
        return cls.from_stored_columns(np.load(io.BytesIO(packed), allow_pickle=False))

    def stored_columns(self) -> dict[str, Any]:
        """Return the arrays under the names that stores and exports use. Defaults are left out."""
        arrays = self._arrays()
        if self.group_count == len(self.document_group):
            del arrays["document_group"]
        if (self.stands_for == 1).all():
            del arrays["stands_for"]
        if not self.document_outvoted.any():
            del arrays["outvoted"], arrays["document_outvoted"]
        if np.isnan(self.document_audit_rate).all():
            del arrays["document_audit_rate"]
        if np.array_equal(self.document_length, self._lengths_from_labels(), equal_nan=True):
            del arrays["document_length"]
        if np.isnan(self.signals[:, FIRST_SIGNALS:]).all():
            arrays["signals"] = self.signals[:, :FIRST_SIGNALS]
        return {name.replace(_PER_DOCUMENT, _STORED_PER_DOCUMENT): array for name, array in arrays.items()}

    @classmethod
    def from_stored_columns(cls, columns: Mapping[str, Any]) -> "HeldOut":
        arrays = {name.replace(_STORED_PER_DOCUMENT, _PER_DOCUMENT): array for name, array in columns.items()}
        return cls(**arrays)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {column.name: getattr(self, column.name) for column in dataclasses.fields(self)}
