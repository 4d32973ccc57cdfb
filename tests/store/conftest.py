import os
import uuid

import pytest
import sqlalchemy

from llmconf.store._database import Database


@pytest.fixture
def postgres():
    """The URL of an empty schema on the server that LLMCONF_TEST_POSTGRES names."""
    server = os.environ.get("LLMCONF_TEST_POSTGRES") or pytest.skip("needs LLMCONF_TEST_POSTGRES")
    url, name = sqlalchemy.make_url(server), f"test_{uuid.uuid4().hex}"
    engine = sqlalchemy.create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {name}")
        yield url.update_query_dict({"options": f"-csearch_path={name}"}).render_as_string(
            hide_password=False
        )
        connection.exec_driver_sql(f"DROP SCHEMA {name} CASCADE")
    engine.dispose()


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    return request.getfixturevalue("postgres") if request.param == "postgres" else str(tmp_path / "store.db")


@pytest.fixture
def db(location):
    with Database(location) as database:
        yield database


@pytest.fixture
def tmp_db(tmp_path):
    """SQLite alone, for behaviour that no database changes."""
    with Database(tmp_path / "llmconf.db") as database:
        yield database
