"""The log of how each class's routing has changed, and why."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from llmconf._thresholds.policy import Cause, Threshold
from llmconf.store import _tables
from llmconf.store._connection import ConnectionManager

NO_PIPELINE = ""
"""The pipeline of the row that says when a class's policy was set."""

_change, _extraction = _tables.routing_changes.c, _tables.extractions.c


class RoutingChange(NamedTuple):
    """The routing of one pipeline from the Unix time `at` on."""

    at: float
    pipeline: str
    cause: Cause
    automated: float
    """The share that was expected to need no review."""
    audit_rate: float
    """It is 1 where nothing is accepted."""
    cutoff: float | None
    """The lowest cutoff of any field."""
    reason: str


_COLUMNS = (_change.created_at, *_change[RoutingChange._fields[1:]])


def routing_changes(connections: ConnectionManager, doc_class: str) -> list[RoutingChange]:
    """List the changes to the routing of a class's pipelines, oldest first."""
    query = select(*_COLUMNS).where(_change.doc_class == doc_class, _change.pipeline != NO_PIPELINE)
    with connections.connect() as connection:
        return list(map(RoutingChange._make, connection.execute(query.order_by(_change.number))))


def policy_set_at(connections: ConnectionManager, doc_class: str) -> float | None:
    """Return when the class's promise last changed. The first release did not record it."""
    query = select(func.max(_change.created_at)).where(
        _change.doc_class == doc_class, _change.pipeline == NO_PIPELINE
    )
    with connections.connect() as connection:
        set_at: float | None = connection.scalar(query)
    return set_at


def note_new_policy(connection: Connection, doc_class: str) -> None:
    _insert(connection, doc_class, RoutingChange(time.time(), NO_PIPELINE, "policy", 0.0, 1.0, None, ""))


def note_threshold(
    connection: Connection, doc_class: str, pipeline: str, threshold: Threshold | None
) -> None:
    """Log a threshold that now routes a pipeline, unless it routes as the last one did."""
    if threshold is None:
        return
    change = RoutingChange(
        at=time.time(),
        pipeline=pipeline,
        cause=threshold.cause,
        automated=threshold.automated,
        audit_rate=threshold.audit_rate if threshold.cutoffs else 1.0,
        cutoff=min(threshold.cutoffs.values(), default=None),
        reason=threshold.reason,
    )
    query = select(*_COLUMNS).where(_change.doc_class == doc_class, _change.pipeline == pipeline)
    last = connection.execute(query.order_by(_change.number.desc()).limit(1)).first()
    if last is None or RoutingChange._make(last)._replace(at=change.at, cause=change.cause) != change:
        _insert(connection, doc_class, change)


def _insert(connection: Connection, doc_class: str, change: RoutingChange) -> None:
    columns = change._asdict()
    columns["created_at"] = columns.pop("at")
    connection.execute(_tables.routing_changes.insert().values(doc_class=doc_class, **columns))


def documents_since(connections: ConnectionManager, doc_class: str, start: float, most: int) -> int:
    """Count the extractions of a class from a Unix time on, as far as `most`."""
    newer = select(1).where(_extraction.doc_class == doc_class, _extraction.created_at >= start).limit(most)
    with connections.connect() as connection:
        return connection.execute(select(func.count()).select_from(newer.subquery())).scalar_one()


def first_calibrator(connections: ConnectionManager, doc_class: str, pipeline: str) -> int | None:
    """Return the first stored calibrator that scored a document of a pipeline. It may be another's."""
    query = select(_extraction.calibrator).where(
        _extraction.doc_class == doc_class,
        _extraction.pipeline == pipeline,
        _extraction.calibrator.is_not(None),
    )
    with connections.connect() as connection:
        version: int | None = connection.scalar(query.order_by(_extraction.created_at).limit(1))
    return version


def document_names(connections: ConnectionManager, doc_class: str) -> dict[str, tuple[str, str | None]]:
    """Return the document id and text digest of each extraction that has had an outcome, by its id."""
    query = select(*_extraction["id", "document_id", "text_digest"]).join(_tables.reviewed)
    with connections.connect() as connection:
        rows = connection.execute(query.where(_tables.reviewed.c.doc_class == doc_class))
        return {extraction_id: (document_id, text_digest) for extraction_id, document_id, text_digest in rows}
