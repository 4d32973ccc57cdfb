"""The extractions that wait for review, and which reviewer holds which document."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from sqlalchemy import ColumnElement, Connection, func, select

from llmconf.store import _tables
from llmconf.store._connection import ConnectionManager, put
from llmconf.store._records import QueueSize

CLAIM_SECONDS = 150
"""A claim that is not renewed lapses. Browsers let a hidden tab renew only once a minute."""

_row, _claim = _tables.extractions.c, _tables.claims.c


def _waiting(doc_class: str | None) -> ColumnElement[bool]:
    return _tables.waiting if doc_class is None else _tables.waiting & (_row.doc_class == doc_class)


def numbers(connection: Connection, doc_class: str | None) -> list[int]:
    return list(connection.scalars(select(_row.number).where(_waiting(doc_class)).order_by(_row.number)))


def size(connection: Connection, doc_class: str | None) -> QueueSize:
    query = select(func.count(), func.coalesce(func.sum(_row.pending), 0)).where(_waiting(doc_class))
    return QueueSize(*connection.execute(query).one())


@contextmanager
def _claiming(link: ConnectionManager) -> Iterator[Connection]:
    with link.write() as connection:
        link.backend.exclude_others(connection)
        connection.execute(_tables.claims.delete().where(_claim.expires_at < time.time()))
        yield connection


def _take(connection: Connection, reviewer: str, where: ColumnElement[bool]) -> str | None:
    held = select(_claim.document_id).where(_claim.reviewer != reviewer)
    query = select(_row.id, _row.document_id).where(where, _row.document_id.not_in(held))
    found = connection.execute(query.order_by(_row.number).limit(1)).first()
    if found is None:
        return None
    row = {"reviewer": reviewer, "document_id": found.document_id, "expires_at": time.time() + CLAIM_SECONDS}
    put(connection, _tables.claims, row, replace=True)
    return str(found.id)


def claim_next(
    link: ConnectionManager, reviewer: str, doc_class: str | None, skipped: Collection[str] = ()
) -> str | None:
    """The id of the oldest waiting extraction whose document nobody else holds. A reviewer holds one."""
    with _claiming(link) as connection:
        connection.execute(_tables.claims.delete().where(_claim.reviewer == reviewer))
        return _take(connection, reviewer, _waiting(doc_class) & _row.id.not_in(list(skipped)))


def claim(link: ConnectionManager, reviewer: str, extraction_id: str) -> bool:
    """Take or renew the claim on an extraction's document. False if another has it, or it is gone."""
    with _claiming(link) as connection:
        return _take(connection, reviewer, _row.id == extraction_id) is not None


def release(link: ConnectionManager, reviewer: str) -> None:
    with link.write() as connection:
        connection.execute(_tables.claims.delete().where(_claim.reviewer == reviewer))
