"""Every scored field of a class as numpy columns, without unpacking a single document."""

import json
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, case, select

from llmconf._schema.paths import field_of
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


@dataclass(frozen=True)
class FieldTable:
    """One entry per scored field or list, oldest first."""

    extraction: NDArray[np.int64]
    document: NDArray[np.int64]
    """Entries with one `document_id` share a number. Both are counted from 0 within this table."""
    created_at: NDArray[np.float64]
    pipeline: NDArray[np.str_]
    calibrator: NDArray[np.int64]
    """-1 for the built-in prior."""
    field: NDArray[np.str_]
    confidence: NDArray[np.float64]
    accepted: NDArray[np.bool_]
    """At or above the threshold, audited or not."""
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

    def __len__(self) -> int:
        return len(self.confidence)


def score_columns(result: Extraction[Any]) -> dict[str, Any]:
    """The `fields` and `scores` of an extraction's row."""
    names: dict[str, int] = {}
    scores = [
        (
            names.setdefault(field_of(path), len(names)),
            entry.confidence,
            entry.review_probability,
            entry.decision == "accept" or entry.audit,
            entry.audit,
            [getattr(entry.signals, name) for name in SIGNALS],
        )
        for path, entry in result.fields.items()
    ]
    return {"fields": json.dumps(list(names)), "scores": np.array(scores, _SCORE).tobytes()}


def _extractions(connection: Connection, doc_class: str) -> list[Any]:
    row = _tables.extractions.c
    wanted = "number", "document_id", "created_at", "pipeline", "calibrator", "fields", "scores"
    # An extraction that was set aside has another that stands for its document.
    query = select(*row[wanted]).where(row.doc_class == doc_class, row.pending >= 0)
    return list(connection.execute(query.order_by(row.created_at, row.number)))


def _labels(connection: Connection, doc_class: str, first: int) -> NDArray[np.float64]:
    """A row per outcome: extraction number, position, correct, index in `_SOURCES`, weight."""
    row = _tables.outcomes.c
    source = case({name: index for index, name in enumerate(_SOURCES)}, value=row.source)
    query = select(row.extraction, row.position, row.correct, source, row.weight)
    found = connection.execute(query.where(row.doc_class == doc_class, row.extraction >= first))
    return np.fromiter(chain.from_iterable(found), np.float64).reshape(-1, 5)


def read(connection: Connection, doc_class: str) -> FieldTable:
    rows = _extractions(connection, doc_class)
    numbers, ids, times, pipelines, versions, fields, packed = zip(*rows, strict=True) if rows else [()] * 7
    scores = np.frombuffer(b"".join(packed), _SCORE)
    sizes = np.array([len(part) // _SCORE.itemsize for part in packed], np.int64)
    owner = np.repeat(np.arange(len(rows)), sizes)

    names: list[str] = []

    @cache
    def offset(listed: str) -> int:
        start = len(names)
        names.extend(json.loads(listed))
        return start

    name_index = np.array([offset(listed) for listed in fields], np.int64)[owner] + scores["field"]
    documents: dict[str, int] = {}

    labels = _labels(connection, doc_class, min(numbers, default=2**31 - 1))
    known = np.array(numbers, np.float64)
    labels = labels[np.isin(labels[:, 0], known)]
    order = np.argsort(known)
    labelled = order[np.searchsorted(known, labels[:, 0], sorter=order)]
    columns = np.tile([[np.nan], [0.0], [0.0]], len(scores))
    columns[:, (np.cumsum(sizes) - sizes)[labelled] + labels[:, 1].astype(np.int64)] = labels[:, 2:].T

    return FieldTable(
        extraction=owner,
        document=np.array([documents.setdefault(name, len(documents)) for name in ids], np.int64)[owner],
        created_at=np.array(times, np.float64)[owner],
        pipeline=np.array(pipelines, np.str_)[owner],
        calibrator=np.array([-1 if version is None else version for version in versions], np.int64)[owner],
        field=np.array(names, np.str_)[name_index],
        correct=columns[0],
        source=np.array(_SOURCES)[columns[1].astype(np.int64)],
        weight=columns[2],
        **{name: scores[name].copy() for name in (_SCORE.names or ()) if name != "field"},
    )
