"""How often each source was right in the labelled documents, by field.

A source's record in a field is shrunk toward its record in the class. That is shrunk toward the record of its
model under any prompt, and that toward the record of all sources.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from llmconf.calibration._arrays import Floats

SourceName = tuple[str, str]
"""A model and a prompt."""

Counts = dict[SourceName, dict[str, Floats]]
"""By source and then by field, four counts of labelled values: those that were right, all of them, and the
same two among the values on which the sources differed."""

_MOST_SOURCES = 32
"""Only the sources with most labels are kept, in case every document names a prompt of its own."""

_CLASS_SMOOTHING, _FIELD_SMOOTHING = 4.0, 12.0
"""How many labels the wider record counts for, in a source's record for the class and for one field."""

_DECIMALS = 2


class Record(NamedTuple):
    """The logit of the share of a source's values that were right."""

    overall: float
    in_disputes: float


@dataclass(frozen=True, eq=False)
class SourceRecords:
    """The records of a class's sources. It holds the names of models, prompts and fields, and no value."""

    counts: Counts
    _cache: dict[tuple[SourceName, str], Record] = field(default_factory=dict, repr=False, init=False)

    @classmethod
    def added_up(cls, parts: Iterable[Counts]) -> "SourceRecords":
        counts = add_counts(parts)
        by_labels = sorted(counts, key=lambda name: (-_total(counts[name].values())[1], name))
        return cls({name: counts[name] for name in by_labels[:_MOST_SOURCES]})

    def of(self, name: SourceName, field_name: str) -> Record:
        """Return a source's record. A model that was never seen gets that of the worst that was."""
        if name not in self.counts:
            return self._of_new_source(name, field_name)
        key = (name, field_name)
        if key not in self._cache:
            self._cache[key] = self._of_known_source(name, field_name)
        return self._cache[key]

    def best(self, field_name: str) -> float:
        """Return the highest overall record that any source has in a field."""
        return max(self.of(name, field_name).overall for name in self.counts)

    def _of_new_source(self, name: SourceName, field_name: str) -> Record:
        of_model = [self.of(known, field_name) for known in self.counts if known[0] == name[0]]
        if of_model:
            return Record(*np.mean(of_model, axis=0).tolist())
        return min(self.of(known, field_name) for known in self.counts)

    def _of_known_source(self, name: SourceName, field_name: str) -> Record:
        def in_class(names: Iterable[SourceName]) -> Floats:
            return _total(counts for each in names for counts in self.counts[each].values())

        shares = _shrunk(in_class(self.counts), np.full(2, 0.5), _CLASS_SMOOTHING)
        shares = _shrunk(
            in_class(each for each in self.counts if each[0] == name[0]), shares, _CLASS_SMOOTHING
        )
        shares = _shrunk(in_class([name]), shares, _CLASS_SMOOTHING)
        if field_name in self.counts[name]:
            shares = _shrunk(self.counts[name][field_name], shares, _FIELD_SMOOTHING)
        shares = np.clip(shares, 0.01, 0.99)
        return Record(*np.log(shares / (1 - shares)).tolist())

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {
                "model": model,
                "prompt": prompt,
                "fields": {name: counts.round(_DECIMALS).tolist() for name, counts in by_field.items()},
            }
            for (model, prompt), by_field in self.counts.items()
        ]

    @classmethod
    def from_json(cls, stored: Sequence[Mapping[str, Any]]) -> "SourceRecords":
        """Load what `to_json` returned. Damage raises `KeyError`, `TypeError` or `ValueError`."""
        counts: Counts = {}
        for source in stored:
            by_field = {name: _checked(numbers) for name, numbers in source["fields"].items()}
            counts[str(source["model"]), str(source["prompt"])] = by_field
        return cls(counts)


def add_counts(parts: Iterable[Counts]) -> Counts:
    total: Counts = {}
    for part in parts:
        for name, by_field in part.items():
            sums = total.setdefault(name, {})
            for field_name, counts in by_field.items():
                sums[field_name] = sums.get(field_name, 0.0) + counts
    return total


def _total(counts: Iterable[Floats]) -> Floats:
    return sum(counts, np.zeros(4))


def _shrunk(counts: Floats, wider_shares: Floats, smoothing: float) -> Floats:
    """Return the share of right values overall and in disputes, each shrunk toward a wider record's."""
    right, labelled = counts[0::2], counts[1::2]
    return (right + smoothing * wider_shares) / (labelled + smoothing)


def _checked(numbers: Sequence[float]) -> Floats:
    if len(numbers) != 4 or not all(0 <= number < math.inf for number in numbers):
        raise ValueError("a source's record must be four counts")
    return np.array(numbers, float)


NO_RECORDS = SourceRecords({})
