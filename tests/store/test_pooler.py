"""A PostgreSQL store behind a real PgBouncer in transaction mode."""

import os
import shutil
import socket
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy
from tenacity import retry, stop_after_delay, wait_fixed

import llmconf
from tests.store.receipts import score_receipt

SETTINGS = """
[databases]
{name} = host={url.host} port={url.port} user={url.username} {password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 2
"""


def connect(url):
    engine = sqlalchemy.create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool
    )
    return engine.connect()


@retry(stop=stop_after_delay(10), wait=wait_fixed(0.05), reraise=True)
def wait_until_up(url):
    connect(url).close()


@pytest.fixture
def pooled(tmp_path):
    """The URL of an empty database, through a PgBouncer that shares two connections among its clients."""
    server = os.environ.get("LLMCONF_TEST_POSTGRES") or pytest.skip("needs LLMCONF_TEST_POSTGRES")
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(
        "needs PgBouncer"
    )
    url, name = sqlalchemy.make_url(server), f"test_{uuid.uuid4().hex}"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    password = f"password={url.password}" if url.password else ""
    settings = tmp_path / "pgbouncer.ini"
    settings.write_text(
        SETTINGS.format(name=name, url=url.set(port=url.port or 5432), password=password, port=port)
    )
    # PgBouncer refuses to run as root.
    as_user = ["--user", "nobody"] if os.geteuid() == 0 else []
    pooled_url = url.set(host="127.0.0.1", port=port, database=name)
    with connect(url) as direct:
        direct.exec_driver_sql(f"CREATE DATABASE {name}")
        with subprocess.Popen([program, "--quiet", *as_user, settings]) as pooler:
            try:
                wait_until_up(pooled_url)
                yield pooled_url
            finally:
                pooler.kill()
                direct.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


def test_every_extraction_and_outcome_is_recorded(pooled):
    def work(number):
        result, truth = score_receipt(store, number)
        assert result.warnings == []
        store.record_outcome(result.id, truth=truth, source="gold")

    with llmconf.Store(pooled.render_as_string(hide_password=False)) as store:
        with ThreadPoolExecutor(6) as threads:
            list(threads.map(work, range(60)))
        assert store.fit()[0].documents == 60
        assert store.forget("0007") == 1


def test_no_setting_is_left_for_the_poolers_other_clients(pooled):
    with llmconf.Store(pooled.render_as_string(hide_password=False)) as store:
        score_receipt(store, 1)
        with store._database._connections.write() as connection:
            assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "20s"
    with connect(pooled) as other:
        assert other.exec_driver_sql("SHOW lock_timeout").scalar() == "0"
