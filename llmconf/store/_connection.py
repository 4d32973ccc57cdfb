"""Connections and transactions, opened on first use and shared by threads."""

import os
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Engine, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import SQLAlchemyError

from llmconf.errors import MissingStoreError, StoreError
from llmconf.store import _migrations
from llmconf.store._backends import WAIT_SECONDS, Postgres, Sqlite, anchored, backend_for


def put(connection: Connection, table: Table, row: dict[str, Any], *, replace: bool = False) -> None:
    """Insert a row. One with the same primary key is kept, or with `replace` overwritten."""
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table).values(row)
    if replace:
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=row))
    else:
        connection.execute(insert.on_conflict_do_nothing())


class ConnectionManager:
    def __init__(self, location: str | os.PathLike[str], create: bool, durable: bool = True) -> None:
        self.location = anchored(location)
        self.create, self.durable = create, durable
        self.registered: set[tuple[str, ...]] = set()
        """Classes, pipelines and schemas known to have their rows, which are never deleted."""
        self._engine: Engine | None = None
        self._adopt()

    def _adopt(self) -> None:
        self._process = os.getpid()
        self._opening = threading.Lock()
        self._writing = threading.Lock()

    @cached_property
    def backend(self) -> Sqlite | Postgres:
        return backend_for(self.location, self.durable)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Outside a transaction: for a single statement."""
        try:
            with self._ready().connect() as connection:
                yield connection
        except (SQLAlchemyError, OSError, zlib.error) as error:
            self.registered.clear()
            # Later lines, and the chained error, can quote the values of a row.
            cause = getattr(error, "strerror", None) or str(getattr(error, "orig", error)).partition("\n")[0]
            raise StoreError(f"cannot use the store at {self.backend.name}: {cause}") from None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Statements that all see the store as it was at one moment."""
        with self.connect() as connection:
            connection.exec_driver_sql(self.backend.begin_read)
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._turn(), self.connect() as connection, self._transaction(connection):
            yield connection

    def close(self) -> None:
        """Close idle connections. A later call opens the store again."""
        self._notice_fork()
        with self._opening:
            if self._engine:
                self._engine.dispose()
            self._engine = None
            self.registered.clear()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Threads queue here for SQLite, whose own waiting is to sleep and try again."""
        self._notice_fork()
        if not self.backend.one_writer:
            yield
            return
        if not self._writing.acquire(timeout=WAIT_SECONDS):
            raise StoreError(f"cannot use the store at {self.backend.name}: database is locked")
        try:
            yield
        finally:
            self._writing.release()

    @contextmanager
    def _transaction(self, connection: Connection) -> Iterator[None]:
        with connection.begin():
            connection.exec_driver_sql(self.backend.begin_write)
            yield

    def _notice_fork(self) -> None:
        if self._process != os.getpid():
            self._adopt()
            if self._engine:
                # The parent still uses these connections.
                self._engine.dispose(close=False)

    def _ready(self) -> Engine:
        self._notice_fork()
        if engine := self._engine:
            return engine
        # Opened outside the lock, so that threads do not wait in line for a server that is down.
        engine = self.backend.engine(self.create)
        try:
            self._migrate(engine)
            with self._opening:
                if self._engine is None:
                    self._engine = engine
                    weakref.finalize(self, _dispose, engine, os.getpid())
                return self._engine
        finally:
            if engine is not self._engine:
                engine.dispose()

    def _migrate(self, engine: Engine) -> None:
        @contextmanager
        def alone() -> Iterator[Connection]:
            with engine.connect() as connection, self._transaction(connection):
                self.backend.exclude_others(connection)
                yield connection

        with engine.connect() as connection:
            found = _migrations.stored_format(connection, self.backend.name)
            if not found and not self.create:
                raise MissingStoreError(f"no store at {self.backend.name}")
            self.backend.set_up(connection)
        if found < _migrations.newest_format():
            _migrations.migrate(alone, self.backend.name)


def _dispose(engine: Engine, process: int) -> None:
    engine.dispose(close=process == os.getpid())
