"""Reading finished extractions: one by its id or its document's, or many in the order of the feed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import select

from llmconf._schema import Schema, compile_schema
from llmconf.errors import InputError
from llmconf.store import _extractions, _feed, _provisional, _repeats, _tables
from llmconf.store._connection import ConnectionManager
from llmconf.store._feed import FeedItem
from llmconf.store._records import Labelled


class Snapshot(NamedTuple):
    """A part of the feed as it was at one moment."""

    items: Iterator[FeedItem]
    schemas: list[Schema]
    """The schemas of the whole feed, so that one export has the same columns as the next."""


class Finished:
    def __init__(self, connections: ConnectionManager) -> None:
        self._connections = connections

    def find(self, name: str, doc_class: str | None = None, *, is_document_id: bool = False) -> FeedItem:
        """Load a document's current extraction, by the document's id or that of any of its extractions."""
        if not isinstance(name, str):
            raise InputError(f"an id must be a string, such as result.id, not {type(name).__name__}")
        extraction = _tables.extractions.c
        with self._connections.read() as connection:
            by_id = select(extraction.number).where(extraction.id == name)
            if not is_document_id and (number := connection.scalar(by_id)):
                return _feed.item_of(connection, _repeats.current_in_place_of(connection, number))
            if number := _repeats.current_of_document(connection, name, doc_class):
                return _feed.item_of(connection, number)
        kind = "document" if is_document_id else "extraction or document"
        of_class = "" if doc_class is None else f" in the class {doc_class!r}"
        raise InputError(f"the store has no {kind} with id {name!r}{of_class}")

    def stream(self, doc_class: str | None, after: int) -> Iterator[FeedItem]:
        """Return the items after a position, up to the last that is there now."""
        return _feed.stream(self._connections, doc_class, after, self._last_position(after))

    @contextmanager
    def snapshot(self, doc_class: str | None, after: int) -> Iterator[Snapshot]:
        """Like `stream`, but in one transaction, so that a document corrected meanwhile is not missed."""
        until = self._last_position(after)
        with self._connections.read() as connection:
            digests = _feed.schema_digests(connection, doc_class)
            schemas = [compile_schema(_extractions.schema_json(connection, digest)) for digest in digests]
            yield Snapshot(_feed.snapshot(connection, doc_class, after, until), schemas)

    def newest(self, doc_class: str, count: int) -> list[Labelled]:
        with self._connections.read() as connection:
            return _feed.newest(connection, doc_class, count)

    def _last_position(self, after: int) -> int:
        _provisional.publish_expired(self._connections)
        with self._connections.connect() as connection:
            return _feed.settled_position(connection, after)
