"""Saving records and loading them with their outcomes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import BindParameter, ColumnElement, Connection, bindparam, null, select

from llmconf._documents import Document, Region, Word
from llmconf._pipeline import PipelineKey, digest
from llmconf._sample import Sample
from llmconf._schema import Schema, compile_schema
from llmconf.errors import InputError
from llmconf.result import Extraction
from llmconf.store import _classes, _tables
from llmconf.store._codec import pack
from llmconf.store._connection import ConnectionManager, put
from llmconf.store._field_table import score_columns
from llmconf.store._records import Labelled, Outcome, Record, ScoringState

_row, _content, _outcome = _tables.extractions.c, _tables.contents.c, _tables.outcomes.c
_INSERT = _tables.extractions.insert().returning(_row.number)
_INSERT_CONTENTS = _tables.contents.insert()


def save(link: ConnectionManager, record: Record) -> None:
    result, document, schema = record.result, record.document, record.schema
    row = score_columns(result) | {
        "id": result.id,
        "document_id": result.document_id,
        "doc_class": result.doc_class,
        "pipeline": record.pipeline.version,
        "schema": schema.digest,
        "calibrator": result.calibration.version,
        "key": record.key,
        "text_digest": document and digest(document.text),
        "created_at": record.created_at,
        "pending": len(Labelled(record, {}).pending),
    }
    content = {
        "result": pack(result.to_dict()),
        "extras": pack(record.scoring.to_json()),
        "document": pack(document and [document.text, document.words, document.regions]),
        "samples": pack([sample.to_json() for sample in record.samples]),
    }
    origin = (result.doc_class, record.pipeline.version, schema.digest)
    with link.write() as connection:
        if origin not in link.registered:
            _classes.register(connection, result.doc_class, record.pipeline)
            put(connection, _tables.schemas, {"digest": schema.digest, "json": schema.json})
        number = connection.scalar(_INSERT, row)
        connection.execute(_INSERT_CONTENTS, content | {"extraction": number})
    link.registered.add(origin)


def _document(packed: list[Any] | None) -> Document | None:
    if packed is None:
        return None
    text, words, regions = packed
    return Document(
        text,
        tuple(Word(start, end, score, page, box and tuple(box)) for start, end, score, page, box in words),
        tuple(Region(*region) for region in regions),
    )


_CHOSEN: BindParameter[Any] = bindparam("numbers", expanding=True)
_HEAD = (
    select(*_row["number", "doc_class", "pipeline", "schema", "key", "created_at"])
    .add_columns(_content.result, _content.extras, _tables.truths.c.truth)
    .select_from(_tables.extractions.join(_tables.contents).outerjoin(_tables.truths))
    .where(_row.number.in_(_CHOSEN))
)
_RECORDS = {
    True: _HEAD.add_columns(_content.document, _content.samples),
    False: _HEAD.add_columns(null().label("document"), null().label("samples")),
}
_OUTCOMES = (
    select(*_outcome["extraction", "path", "correct", "truth", "source", "weight", "missing"])
    .where(_outcome.extraction.in_(_CHOSEN))
    .order_by(_outcome.extraction, _outcome.position)
)
_SCHEMA = select(_tables.schemas.c.json).where(_tables.schemas.c.digest == bindparam("digest"))
_PIPELINE = select(_tables.pipelines.c.parts).where(_tables.pipelines.c.version == bindparam("version"))


def load(connection: Connection, numbers: Sequence[int], *, contents: bool = True) -> list[Labelled]:
    """In the order given, without any that are gone. Without `contents`, no document and no samples."""

    @cache
    def schema(name: str) -> Schema:
        return compile_schema(connection.execute(_SCHEMA, {"digest": name}).scalar_one())

    @cache
    def pipeline(version: str) -> PipelineKey:
        return PipelineKey(**connection.execute(_PIPELINE, {"version": version}).all()[0].parts)

    outcomes: dict[int, dict[str, Outcome]] = defaultdict(dict)
    for number, path, correct, truth, source, weight, missing in connection.execute(
        _OUTCOMES, {"numbers": numbers}
    ):
        outcomes[number][path] = Outcome(path, correct, truth, source, weight, missing or ())
    found = {}
    for row in connection.execute(_RECORDS[contents], {"numbers": numbers}).all():
        document = _document(row.document)
        record = Record(
            Extraction.from_dict(row.result, document.text if document else None),
            pipeline(row.pipeline),
            schema(row.schema),
            document,
            [Sample.from_json(sample) for sample in row.samples or ()],
            ScoringState.from_json(row.extras),
            row.key,
            row.created_at,
        )
        found[row.number] = Labelled(record, outcomes[row.number], row.truth)
    return [found[number] for number in numbers if number in found]


def unknown(extraction_id: object) -> InputError:
    return InputError(f"the store has no extraction with id {extraction_id!r}")


_LOCATE = select(_row.number, _row.doc_class).where(_row.id == bindparam("id"))


def locate(connection: Connection, extraction_id: str) -> tuple[int, str]:
    """An extraction's row number and class."""
    if not isinstance(extraction_id, str):
        raise InputError(f"an extraction id is text, such as result.id; got {type(extraction_id).__name__}")
    row = connection.execute(_LOCATE, {"id": extraction_id}).first()
    if row is None:
        if connection.scalar(select(_row.number).where(_row.document_id == extraction_id).limit(1)):
            raise InputError(f"{extraction_id!r} is a document_id; give the extraction's id, result.id")
        raise unknown(extraction_id)
    return row.number, row.doc_class


def newest_first(connection: Connection, *where: ColumnElement[bool]) -> list[int]:
    query = select(_row.number).where(*where).order_by(_row.created_at.desc(), _row.number.desc())
    return list(connection.scalars(query))


def labelled_names(
    connection: Connection, doc_class: str, pipeline_version: str
) -> list[tuple[str, str | None]]:
    counts = select(1).where(_outcome.extraction == _row.number, _outcome.weight > 0).exists()
    query = select(_row.document_id, _row.text_digest).order_by(_row.created_at.desc(), _row.number.desc())
    where = (_row.doc_class == doc_class, _row.pipeline == pipeline_version, counts)
    return [(name, text) for name, text in connection.execute(query.where(*where))]


def with_outcomes(connection: Connection, doc_class: str, pipeline_version: str | None) -> list[int]:
    where = [_row.doc_class == doc_class, select(1).where(_outcome.extraction == _row.number).exists()]
    if pipeline_version is not None:
        where.append(_row.pipeline == pipeline_version)
    return newest_first(connection, *where)
