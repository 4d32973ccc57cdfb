"""Forgetting a document, and pruning by age."""

from collections.abc import Callable, Sequence

from sqlalchemy import ColumnElement, Connection, Table, select

from llmconf.store import _classes, _files, _tables
from llmconf.store._connection import ConnectionManager

_PAGE_SIZE = 500
"""The extractions that are deleted in one transaction, so that other writers can work during a long prune."""

_TABLES_WITH_TEXT = [
    _tables.extractions,
    _tables.contents,
    _tables.outcomes,
    _tables.truths,
    _tables.reviewed,
    _tables.search,
    _tables.review_steps,
    _tables.replies,
    _tables.files,
]
_extraction = _tables.extractions.c

_Condition = Callable[[Table], ColumnElement[bool]]
"""Chooses the rows to delete, from the table of extractions or that of kept replies."""


def holds(connection: Connection, document_id: str) -> bool:
    return any(
        connection.scalar(select(select(1).where(table.c.document_id == document_id).exists()))
        for table in (_tables.extractions, _tables.replies)
    )


def forget(connections: ConnectionManager, document_ids: Sequence[str]) -> int:
    return _remove(connections, lambda table: table.c.document_id.in_(document_ids))


def prune(connections: ConnectionManager, before: float) -> int:
    return _remove(connections, lambda table: table.c.created_at < before)


def _remove(connections: ConnectionManager, condition: _Condition) -> int:
    removed = _delete_extractions(connections, condition(_tables.extractions))
    with connections.write() as connection:
        connection.execute(_tables.replies.delete().where(condition(_tables.replies)))
        has_extraction = select(1).where(_extraction.document_id == _tables.claims.c.document_id).exists()
        connection.execute(_tables.claims.delete().where(~has_extraction))
    with connections.connect() as connection:
        connections.backend.vacuum(connection, _TABLES_WITH_TEXT)
    return removed


def _delete_extractions(connections: ConnectionManager, where: ColumnElement[bool]) -> int:
    with connections.connect() as connection:
        rows = connection.execute(select(_extraction.number, _extraction.doc_class).where(where)).all()
    removed = 0
    for start in range(0, len(rows), _PAGE_SIZE):
        numbers, doc_classes = zip(*rows[start : start + _PAGE_SIZE], strict=True)
        with connections.write() as connection:
            connections.backend.exclude_others(connection)
            for doc_class in sorted(set(doc_classes)):
                _classes.advance(connection, doc_class, removals=1)
            # The foreign keys delete their contents, outcomes, truths and fingerprints with them.
            delete = _tables.extractions.delete().where(_extraction.number.in_(numbers))
            removed += connection.execute(delete).rowcount
            _files.delete_unused(connection)
    return removed
