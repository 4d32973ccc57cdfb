"""Brings a store to this release's format."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from sqlalchemy import Connection, func, inspect, select

from llmconf.errors import StoreError
from llmconf.store import _tables

UPGRADES: dict[int, Callable[[Connection], None]] = {}
"""The step to each format from the one before, from 2 on. Append only: stores have run the old ones."""


def newest_format() -> int:
    return max(UPGRADES, default=1)


def stored_format(connection: Connection, name: str) -> int:
    """0 for a database without llmconf's tables. A newer format is refused."""
    if not inspect(connection).has_table(_tables.migrations.name):
        return 0
    found: int = connection.scalar(select(func.max(_tables.migrations.c.format))) or 0
    if found > newest_format():
        raise StoreError(
            f"the store at {name} has format {found}, from a newer release of llmconf; "
            f"this release reads up to format {newest_format()}. Upgrade llmconf"
        )
    return found


def migrate(alone: Callable[[], AbstractContextManager[Connection]], name: str) -> None:
    """Run each step and its record in one transaction of `alone`, which keeps other migrators out."""
    while True:
        with alone() as connection:
            found = stored_format(connection, name)
            if found == newest_format():
                return
            if found:
                reached = found + 1
                UPGRADES[reached](connection)
            else:
                reached = newest_format()
                _tables.metadata.create_all(connection)
            connection.execute(_tables.migrations.insert(), {"format": reached, "applied_at": time.time()})
