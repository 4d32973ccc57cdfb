"""Saving a new record, in the place of an earlier extraction that it repeats."""

import time
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql, sqlite

from llmconf._pipeline import digest
from llmconf.store import _classes, _feed, _files, _provisional, _repeats, _replays, _search, _tables
from llmconf.store._codec import pack
from llmconf.store._connection import ConnectionManager, insert_if_absent
from llmconf.store._extractions import document_to_json
from llmconf.store._field_table import score_columns
from llmconf.store._records import Labelled, Record, repeat_key

_extraction = _tables.extractions.c
_INSERT = _tables.extractions.insert().returning(_extraction.number)
_INSERT_UNLESS_REPEAT = {
    name: insert(_tables.extractions)
    .on_conflict_do_nothing(index_elements=[_extraction.repeat_key], index_where=_tables.current)
    .returning(_extraction.number)
    for name, insert in (("sqlite", sqlite.insert), ("postgresql", postgresql.insert))
}
_INSERT_CONTENTS = _tables.contents.insert()


def save(connections: ConnectionManager, record: Record, *, keep_file: bool) -> None:
    result, document, schema = record.result, record.document, record.schema
    file = document.file if document and keep_file else None
    row = _row_of(record)
    contents = {
        "result": pack(result.to_dict()),
        "extras": pack(record.scoring.to_json()),
        "document": pack(document_to_json(document)) if document else None,
        "samples": pack([sample.to_json() for sample in record.samples]),
        "file": file.digest if file else None,
    }
    words = _search.extraction_columns(result.document_id, result.raw, document.text if document else "")
    registration = (result.doc_class, record.pipeline.version, schema.digest)
    with connections.write() as connection:
        if file:
            connections.backend.exclude_others(connection)
            _files.keep(connection, file)
        if registration not in connections.registered:
            _classes.register(connection, result.doc_class, record.pipeline)
            insert_if_absent(connection, _tables.schemas, {"digest": schema.digest, "json": schema.json})
        number, is_current = _insert(connection, record, row)
        connection.execute(_INSERT_CONTENTS, contents | {"extraction": number})
        _search.add(connection, number, words)
        if is_current and not row["pending"] and not record.is_provisional:
            _feed.append(connection, number, result.doc_class)
    connections.registered.add(registration)


def _row_of(record: Record) -> dict[str, Any]:
    result, document, schema = record.result, record.document, record.schema
    text_digest = digest(document.text) if document else None
    # Where no text was read, only the files tell two documents apart.
    content = (
        document.file.digest if document and document.file and not document.text.strip() else text_digest
    )
    return score_columns(result, schema) | {
        "id": result.id,
        "document_id": result.document_id,
        "doc_class": result.doc_class,
        "pipeline": record.pipeline.version,
        "schema": schema.digest,
        "calibrator": result.calibration.version,
        "key": record.key,
        "text_digest": text_digest,
        "created_at": record.created_at,
        "pending": len(Labelled(record, {}).pending),
        "provisional_until": time.time() + _provisional.LONGEST_SECONDS if record.is_provisional else None,
        "repeat_key": repeat_key(
            result.doc_class, schema.digest, result.document_id, content, record.question
        ),
    }


def _insert(connection: Connection, record: Record, row: dict[str, Any]) -> tuple[int, bool]:
    """Return the new row's number, and whether it is the current extraction of its document."""
    if original_key := _replays.key_of_original(connection, record, row):
        return _insert_replaced(connection, row | {"repeat_key": original_key}), False
    insert = _INSERT_UNLESS_REPEAT[connection.dialect.name]
    # Only a repeat takes a lock, so writers of different documents do not wait for each other.
    while (number := connection.scalar(insert, row)) is None:
        _classes.lock(connection, [row["doc_class"]])
        if not _repeats.make_way_for(connection, row["repeat_key"], record.result, is_retry=record.is_retry):
            return _insert_replaced(connection, row), False
    return number, True


def _insert_replaced(connection: Connection, row: dict[str, Any]) -> int:
    return int(connection.execute(_INSERT, row | _repeats.SET_ASIDE).scalar_one())
