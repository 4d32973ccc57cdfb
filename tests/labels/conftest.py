from tests.store.conftest import db, location, postgres, tmp_db

__all__ = ["db", "location", "postgres", "tmp_db"]
