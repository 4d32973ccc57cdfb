"""Forgetting a document, and pruning by age."""

from collections.abc import Callable, Sequence

from sqlalchemy import ColumnElement, Connection, Table, select

from llmconf.store import _classes, _tables
from llmconf.store._connection import ConnectionManager

_STEP = 500
"""Extractions deleted in one transaction, so that writers get their turn during a long prune."""


def _remove(link: ConnectionManager, doomed: Callable[[Table], ColumnElement[bool]]) -> int:
    row = _tables.extractions.c
    with link.connect() as connection:
        found = connection.execute(select(row.number, row.doc_class).where(doomed(_tables.extractions))).all()
    removed = 0
    for start in range(0, len(found), _STEP):
        numbers, doc_classes = zip(*found[start : start + _STEP], strict=True)
        with link.write() as connection:
            for doc_class in sorted(set(doc_classes)):
                _classes.advance(connection, doc_class, removals=1)
            # Contents, outcomes and truths go with them.
            removed += connection.execute(
                _tables.extractions.delete().where(row.number.in_(numbers))
            ).rowcount
    with link.write() as connection:
        connection.execute(_tables.replies.delete().where(doomed(_tables.replies)))
        held = select(1).where(row.document_id == _tables.claims.c.document_id).exists()
        connection.execute(_tables.claims.delete().where(~held))
    with link.connect() as connection:
        changed = [_tables.extractions, _tables.contents, _tables.outcomes, _tables.truths, _tables.replies]
        link.backend.scrub(connection, changed)
    return removed


def holds(connection: Connection, document_id: str) -> bool:
    return any(
        connection.scalar(select(select(1).where(table.c.document_id == document_id).exists()))
        for table in (_tables.extractions, _tables.replies)
    )


def forget(link: ConnectionManager, document_ids: Sequence[str]) -> int:
    return _remove(link, lambda table: table.c.document_id.in_(document_ids))


def prune(link: ConnectionManager, before: float) -> int:
    return _remove(link, lambda table: table.c.created_at < before)
