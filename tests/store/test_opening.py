import pickle
import socket
import sqlite3
import stat
import traceback
from contextlib import closing

import pytest
import sqlalchemy

from llmconf import Store
from llmconf.errors import StoreError
from llmconf.store import _migrations, _tables
from llmconf.store._backends import _is_locked
from llmconf.store._database import Database, open_database
from tests.store.records import saved


def test_files_are_for_their_owner_only(tmp_path):
    with Database(tmp_path / "a b?#%20.db") as database:
        saved(database)
        modes = {path.suffix: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == {".db": 0o600, ".db-wal": 0o600, ".db-shm": 0o600}


def test_a_link_to_a_new_file_makes_it_private_too(tmp_path):
    (tmp_path / "link.db").symlink_to(tmp_path / "real.db")
    saved(Database(tmp_path / "link.db"))
    assert stat.S_IMODE((tmp_path / "real.db").stat().st_mode) == 0o600


def test_a_broken_store_fails_on_use_and_recovers(tmp_path):
    database = open_database(tmp_path / "later" / "store.db")
    with pytest.raises(StoreError, match="No such file"):
        saved(database)
    (tmp_path / "later").mkdir()
    assert database.get(saved(database))


def test_a_file_of_another_kind_is_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("my notes " * 50)
    with pytest.raises(StoreError, match="not a database"):
        saved(Database(path))
    assert path.read_text() == "my notes " * 50


def test_a_relative_path_survives_a_change_of_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    database = Database("sqlite:///store.db")
    monkeypatch.chdir(tmp_path.parent)
    saved(database)
    assert (tmp_path / "store.db").exists()


def test_reading_creates_nothing(location):
    with pytest.raises(StoreError, match="no store at"):
        open_database(location, create=False).classes()
    saved(Database(location))
    assert open_database(location, create=False).classes() == ["Receipt"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
        "postgres://me@127.0.0.1:{port}/db?password=hunter2",
        "postgresql://me:x@hunter2@127.0.0.1:{port}/db",
        "postgresql://me:hunter2/db",
        "mysql://me:hunter2@127.0.0.1:{port}/db",
    ],
)
def test_no_error_holds_the_password(url):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError) as caught:
            Database(url.format(port=not_listening.getsockname()[1])).classes()
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_newer_format_is_refused(db, location):
    with db._connections.write() as connection:
        connection.execute(_tables.migrations.insert(), {"format": 99, "applied_at": 0})
    with pytest.raises(StoreError, match="format 99, from a newer release"):
        Database(location).classes()


def test_a_failed_migration_leaves_no_part_of_itself(db, location, monkeypatch):
    name, newest = saved(db), _migrations.newest_format()

    def step(connection):
        connection.exec_driver_sql("CREATE TABLE llmconf_later (n INTEGER)")

    def broken(connection):
        step(connection)
        connection.exec_driver_sql("no such statement")

    monkeypatch.setitem(_migrations.UPGRADES, newest + 1, broken)
    with pytest.raises(StoreError):
        Database(location).get(name)
    monkeypatch.setitem(_migrations.UPGRADES, newest + 1, step)
    assert Database(location).get(name) and Database(location).get(name)


def test_a_dropped_connection_is_replaced(postgres):
    database = Database(postgres)
    name = saved(database)
    with database._connections.connect() as connection:
        server_process = connection.scalar(sqlalchemy.func.pg_backend_pid())
    with Database(postgres)._connections.connect() as other:
        assert other.scalar(sqlalchemy.func.pg_terminate_backend(server_process, 5000))
    assert database.get(name)


def test_a_pickled_store_still_creates_nothing(tmp_path):
    copy = pickle.loads(pickle.dumps(Store(tmp_path / "typo.db", create=False)))
    with pytest.raises(StoreError, match="no store at"):
        copy.queue_size()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("durable", "synchronous"), [(True, 2), (False, 1)])
def test_a_pickled_store_keeps_its_durability(tmp_path, durable, synchronous):
    copy = pickle.loads(pickle.dumps(Store(tmp_path / "store.db", durable=durable)))
    with copy, copy._database._connections.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == synchronous


@pytest.mark.parametrize(("statement", "locked"), [("BEGIN IMMEDIATE", True), ("SELECT locked", False)])
def test_a_lock_is_known_by_its_error_code(tmp_path, statement, locked):
    path = tmp_path / "store.db"
    engine = sqlalchemy.create_engine(f"sqlite:///{path}?timeout=0", poolclass=sqlalchemy.NullPool)
    with closing(sqlite3.connect(path)) as writer, engine.connect() as connection:
        writer.execute("BEGIN IMMEDIATE")
        with pytest.raises(sqlalchemy.exc.OperationalError, match="locked") as caught:
            connection.exec_driver_sql(statement)
    assert _is_locked(caught.value) == locked
