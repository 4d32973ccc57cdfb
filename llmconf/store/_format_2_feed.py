"""The part of the step to format 2 that decides which extractions are current, and fills the feed with them.

Format 1 did not keep the question that a caller asked. If two extractions may have had different questions,
both become current, so that no finished document is missing from the feed. The review queue stays as it was.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import Boolean, Connection, Row, bindparam, column, func, select, table

from llmconf.store import _format_1
from llmconf.store._codec import AnyText
from llmconf.store._records import repeat_key

_PAGE_SIZE = 500

_extractions = table(
    "llmconf_extractions",
    *map(
        column, ["number", "schema", "pipeline", "text_digest", "key", "pending", "created_at", "repeat_key"]
    ),
    column("doc_class", AnyText),
    column("document_id", AnyText),
    column("superseded", Boolean),
    column("replaced", Boolean),
)
_outcomes = _format_1.outcomes

_Extraction = Row[*tuple[Any, ...]]


def add_feed(connection: Connection) -> None:
    run = connection.exec_driver_sql
    run("ALTER TABLE llmconf_extractions ADD COLUMN repeat_key TEXT NOT NULL DEFAULT ''")
    run("ALTER TABLE llmconf_extractions ADD COLUMN replaced BOOLEAN NOT NULL DEFAULT FALSE")
    run("ALTER TABLE llmconf_extractions ADD COLUMN provisional_until DOUBLE PRECISION")
    run(
        "CREATE INDEX llmconf_provisional ON llmconf_extractions (provisional_until) "
        "WHERE provisional_until IS NOT NULL"
    )
    _set_repeat_keys(connection)
    run("CREATE UNIQUE INDEX llmconf_current ON llmconf_extractions (repeat_key) WHERE NOT replaced")
    if connection.dialect.name == "sqlite":
        position, number = "INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT", "INTEGER"
    else:
        position, number = "BIGSERIAL PRIMARY KEY", "BIGINT"
    run(
        f"CREATE TABLE llmconf_finished (position {position}, extraction {number} NOT NULL UNIQUE "
        "REFERENCES llmconf_extractions (number) ON DELETE CASCADE, "
        "doc_class TEXT NOT NULL, finished_at DOUBLE PRECISION NOT NULL)"
    )
    run("CREATE INDEX llmconf_finished_by_class ON llmconf_finished (doc_class, position)")
    run(
        "INSERT INTO llmconf_finished (extraction, doc_class, finished_at) SELECT number, doc_class, "
        "coalesce((SELECT max(recorded_at) FROM llmconf_outcomes WHERE extraction = number), created_at) "
        "FROM llmconf_extractions WHERE pending = 0 AND NOT replaced ORDER BY 3, 1"
    )


def _set_repeat_keys(connection: Connection) -> None:
    pipelines = {row.version: row.parts for row in connection.execute(select(_format_1.pipelines))}
    update = _extractions.update().where(_extractions.c.number == bindparam("row_number"))
    rows: list[dict[str, Any]] = []
    for extractions in _by_document(connection):
        rows += _columns_of_document(connection, extractions, pipelines)
        if len(rows) >= _PAGE_SIZE:
            connection.execute(update, rows)
            rows = []
    if rows:
        connection.execute(update, rows)


def _by_document(connection: Connection) -> Iterator[list[_Extraction]]:
    """Yield the extractions that share a class, a document id and a text, oldest first."""
    each = _extractions.c
    answers = select(func.count()).where(_outcomes.c.extraction == each.number).scalar_subquery()
    document = each["doc_class", "document_id", "text_digest"]
    query = select(*document, *each["number", "schema", "pipeline", "key", "pending", "superseded"])
    rows = connection.execute(
        query.add_columns(answers.label("answers")).order_by(*document, each.number)
    ).all()
    return (list(extractions) for _, extractions in groupby(rows, key=lambda row: row[:3]))


def _columns_of_document(
    connection: Connection, extractions: list[_Extraction], pipelines: dict[str, Any]
) -> list[dict[str, Any]]:
    def key_for(extraction: _Extraction, question: str | None) -> str:
        its_own = f"extraction {extraction.number}"
        parts = extraction.doc_class, extraction.schema, extraction.document_id, extraction.text_digest
        return repeat_key(*parts, its_own if question is None else question)

    current: dict[str, _Extraction] = {}
    columns = []
    # The oldest extraction with answers is the one that people reviewed. If none has any, the newest wins.
    for each in sorted(extractions, key=lambda row: (0, row.number) if row.answers else (1, -row.number)):
        key = key_for(each, _question(each, pipelines[each.pipeline]))
        original = _key_of_original(connection, each, key, current)
        if original is None:
            key = key_for(each, None) if key in current else key
            if not each.superseded:
                current[key] = each
        replaced = original is not None or each.superseded
        columns.append({"row_number": each.number, "repeat_key": original or key, "replaced": replaced})
    return columns


def _question(extraction: _Extraction, pipeline: dict[str, Any]) -> str | None:
    """Return what the caller asked, or None for a call through the wrapper, whose messages were not kept."""
    if pipeline["provider"] == "recorded":
        return "" if pipeline["prompt"] == "recorded" else str(pipeline["prompt"])
    return "" if extraction.key else None


def _key_of_original(
    connection: Connection, extraction: _Extraction, key: str, current: dict[str, _Extraction]
) -> str | None:
    """Return the `repeat_key` of the current extraction that replaces this one, or None if none does."""
    if extraction.superseded:
        return key if key in current else next(iter(current), None)
    if extraction.pending:
        return None
    if not extraction.answers:
        same = current.get(key)
        return key if same is not None and (same.answers or not same.pending) else None
    copied = (its_key for its_key, other in current.items() if _has_labels_of(connection, extraction, other))
    return next(copied, None)


def _has_labels_of(connection: Connection, extraction: _Extraction, other: _Extraction) -> bool:
    """Say whether a replay copied this extraction's labels from the other one.

    A replay keeps truths and weights. Paths inside lists are not compared, because the rows may have moved.
    """
    if extraction.pipeline == other.pipeline:
        return False
    labels = select(*_outcomes.c["path", "truth", "weight"]).where(
        _outcomes.c.extraction == bindparam("number")
    )
    own, others = (
        {
            path: label
            for path, *label in connection.execute(labels, {"number": each.number})
            if "[" not in path
        }
        for each in (extraction, other)
    )
    shared = own.keys() & others.keys()
    return bool(shared) and all(own[path] == others[path] for path in shared)
