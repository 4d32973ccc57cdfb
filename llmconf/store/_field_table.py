"""Every scored field of a class as numpy columns, without unpacking a single document."""

import dataclasses
import json
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, case, select

from llmconf._schema import Schema
from llmconf.result import SIGNALS, Extraction
from llmconf.store import _tables
from llmconf.store._records import OutcomeSource

# Part of the store's format. `field` indexes the extraction's list of field names.
_SCORE = np.dtype(
    [
        ("field", "<u4"),
        ("confidence", "<f8"),
        ("review_probability", "<f8"),
        ("accepted", "?"),
        ("audit", "?"),
        ("signals", "<f8", len(SIGNALS)),
    ]
)
_SOURCES = ("", *get_args(OutcomeSource))
# `source` indexes `_SOURCES`.
_OUTCOME = np.dtype(
    [("extraction", "i8"), ("position", "i8"), ("correct", "f8"), ("source", "i8"), ("weight", "f8")]
)

PRIOR_VERSION = -1
"""Stands for the built-in prior in `FieldTable.calibrator`."""


@dataclass(frozen=True)
class FieldTable:
    """One entry for each scored field or list, oldest first. Superseded extractions are left out."""

    extraction: NDArray[np.int64]
    document: NDArray[np.int64]
    """Entries with one `document_id` share a number. Both are counted from 0 within this table."""
    reading: NDArray[np.int64]
    """Entries with one `document_id` and one text share a number."""
    created_at: NDArray[np.float64]
    pipeline: NDArray[np.str_]
    calibrator: NDArray[np.int64]
    field: NDArray[np.str_]
    confidence: NDArray[np.float64]
    accepted: NDArray[np.bool_]
    """Whether the confidence reached its cutoff. This is true of audited fields too."""
    audit: NDArray[np.bool_]
    review_probability: NDArray[np.float64]
    signals: NDArray[np.float64]
    """A column for each of `result.SIGNALS`, NaN where null."""
    correct: NDArray[np.float64]
    """NaN where unlabelled."""
    source: NDArray[np.str_]
    """Empty where unlabelled."""
    weight: NDArray[np.float64]
    """0 where unlabelled."""
    extraction_id: NDArray[np.object_] = dataclasses.field(default_factory=lambda: np.zeros(0, object))
    """The id by which the store loads the entry's extraction. It is None in a table that no store gave."""

    def __post_init__(self) -> None:
        if len(self.extraction_id) != len(self):
            object.__setattr__(self, "extraction_id", np.full(len(self), None))

    def __len__(self) -> int:
        return len(self.confidence)


def score_columns(result: Extraction[Any], schema: Schema) -> dict[str, Any]:
    """Make the `fields` and `scores` columns of an extraction's row."""
    names: dict[str, int] = {}
    scores = [
        (
            names.setdefault(schema.field_of(path), len(names)),
            entry.confidence,
            entry.review_probability,
            entry.decision == "accept" or entry.audit,
            entry.audit,
            [getattr(entry.signals, name) for name in SIGNALS],
        )
        for path, entry in result.fields.items()
    ]
    return {"fields": json.dumps(list(names)), "scores": np.array(scores, _SCORE).tobytes()}


def read(connection: Connection, doc_class: str) -> FieldTable:
    rows = _read_extractions(connection, doc_class)
    scores = np.frombuffer(b"".join(row.scores for row in rows), _SCORE)
    sizes = np.array([len(row.scores) // _SCORE.itemsize for row in rows], np.int64)
    # For each entry, the index of its extraction in `rows`.
    extraction = np.repeat(np.arange(len(rows)), sizes)
    numbers = np.array([row.number for row in rows], np.int64)
    correct, source, weight = _outcome_columns(connection, doc_class, numbers, sizes)
    versions = [PRIOR_VERSION if row.calibrator is None else row.calibrator for row in rows]
    return FieldTable(
        extraction=extraction,
        document=_numbered(row.document_id for row in rows)[extraction],
        reading=_numbered((row.document_id, row.text_digest) for row in rows)[extraction],
        created_at=np.array([row.created_at for row in rows], np.float64)[extraction],
        pipeline=np.array([row.pipeline for row in rows], np.str_)[extraction],
        calibrator=np.array(versions, np.int64)[extraction],
        field=_field_names([row.fields for row in rows], extraction, scores["field"]),
        confidence=scores["confidence"].copy(),
        accepted=scores["accepted"].copy(),
        audit=scores["audit"].copy(),
        review_probability=scores["review_probability"].copy(),
        signals=scores["signals"].copy(),
        correct=correct,
        source=source,
        weight=weight,
        extraction_id=np.array([row.id for row in rows], object)[extraction],
    )


class _ExtractionRow(NamedTuple):
    """The columns that the table is made from. It is much quicker to read than SQLAlchemy's `Row`."""

    number: int
    id: str
    document_id: str
    text_digest: str | None
    created_at: float
    pipeline: str
    calibrator: int | None
    fields: str
    scores: bytes


def _read_extractions(connection: Connection, doc_class: str) -> list[_ExtractionRow]:
    extraction = _tables.extractions.c
    query = (
        select(*extraction[_ExtractionRow._fields])
        .where(extraction.doc_class == doc_class, ~extraction.superseded)
        .order_by(extraction.created_at, extraction.number)
    )
    return list(map(_ExtractionRow._make, connection.execute(query)))


def _numbered(values: Iterable[Hashable]) -> NDArray[np.int64]:
    """Give equal values the same number, counting from 0 in the order of their first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int64)


def _field_names(
    name_lists: list[str], extraction: NDArray[np.int64], index: NDArray[np.uint32]
) -> NDArray[np.str_]:
    """Look up each entry's index in its extraction's JSON list of names. Each distinct list is read once."""
    names: list[str] = []
    start_of: dict[str, int] = {}
    for name_list in dict.fromkeys(name_lists):
        start_of[name_list] = len(names)
        names += json.loads(name_list)
    starts = np.array([start_of[name_list] for name_list in name_lists], np.int64)
    return np.array(names, np.str_).take(starts[extraction] + index)


def _outcome_columns(
    connection: Connection, doc_class: str, numbers: NDArray[np.int64], sizes: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.str_], NDArray[np.float64]]:
    """The `correct`, `source` and `weight` of each entry of the extractions with these numbers and sizes."""
    outcomes = _read_outcomes(connection, doc_class)
    # The outcomes of superseded extractions have no entry.
    outcomes = outcomes[np.isin(outcomes["extraction"], numbers)]
    by_number = np.argsort(numbers)
    extraction = by_number[np.searchsorted(numbers, outcomes["extraction"], sorter=by_number)]
    first_entry = np.cumsum(sizes) - sizes
    entry = first_entry[extraction] + outcomes["position"]

    count = int(sizes.sum())
    correct, source, weight = np.full(count, np.nan), np.zeros(count, np.int64), np.zeros(count)
    correct[entry] = outcomes["correct"]
    source[entry] = outcomes["source"]
    weight[entry] = outcomes["weight"]
    return correct, np.array(_SOURCES)[source], weight


def _read_outcomes(connection: Connection, doc_class: str) -> NDArray[np.void]:
    outcome = _tables.outcomes.c
    source_index = case({name: index for index, name in enumerate(_SOURCES)}, value=outcome.source)
    query = select(outcome.extraction, outcome.position, outcome.correct, source_index, outcome.weight)
    rows = connection.execute(query.where(outcome.doc_class == doc_class))
    return np.fromiter(map(tuple, rows), _OUTCOME)
