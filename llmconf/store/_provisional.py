"""Provisional extractions, which stay out of the feed while their caller may still reject them.

Such an extraction gets its position only when it is published, so no cursor can pass it. Its caller publishes
it. If the caller has crashed, the first reader of the feed after `provisional_until` does.
"""

import logging
import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, bindparam, select

from llmconf.errors import StoreError
from llmconf.store import _feed, _tables
from llmconf.store._connection import ConnectionManager

log = logging.getLogger("llmconf")

LONGEST_SECONDS = 300
"""Long enough for a check that asks a model. After a crash, a document is late by this much."""

_IDS_IN_A_STATEMENT = 500

_extraction = _tables.extractions.c
_ANY_EXPIRED = select(_extraction.number).where(_extraction.provisional_until <= bindparam("now")).limit(1)


def publish(connection: Connection, extraction_ids: Sequence[str]) -> None:
    """Put those of these extractions that are still provisional in the feed."""
    for start in range(0, len(extraction_ids), _IDS_IN_A_STATEMENT):
        _publish_where(connection, _extraction.id.in_(extraction_ids[start : start + _IDS_IN_A_STATEMENT]))


def publish_expired(connections: ConnectionManager) -> None:
    """Put the extractions whose time has run out in the feed. This writes only if there are any."""
    now = time.time()
    with connections.connect() as connection:
        if connection.scalar(_ANY_EXPIRED, {"now": now}) is None:
            return
    try:
        with connections.write() as connection:
            _publish_where(connection, _extraction.provisional_until <= now)
    except StoreError as error:
        # A reader without write access must still get the rest of the feed.
        log.warning("documents of a capture that has not ended could not be added to the feed: %s", error)


def _publish_where(connection: Connection, condition: ColumnElement[bool]) -> None:
    # Whoever has locked a row is publishing or replacing it. To wait for them could deadlock.
    provisional = select(_extraction.number).where(_tables.provisional, condition)
    unlocked = provisional.with_for_update(key_share=True, skip_locked=True)
    update = (
        _tables.extractions.update().where(_extraction.number.in_(unlocked)).values(provisional_until=None)
    )
    published = connection.execute(update.returning(_extraction.number, _extraction.doc_class)).all()
    for number, doc_class in sorted(published):
        _feed.append(connection, number, doc_class)
