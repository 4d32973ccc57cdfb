"""The store keeps each original file once, and erases it with the last document that has it."""

import pickle
import random
from datetime import timedelta
from pathlib import Path

from llmconf import Document
from llmconf._documents.original import OriginalFile
from llmconf.store._database import Database
from tests.store.records import saved

SCAN = OriginalFile(b"%PDF-" + random.Random(0).randbytes(50_000), "application/pdf")
DOCUMENT = Document("Total 27.80", file=SCAN)


def files_in(database):
    with database._connections.connect() as connection:
        return connection.exec_driver_sql("SELECT count(*) FROM llmconf_files").scalar()


def test_a_file_comes_back_with_its_document(db):
    assert db.get(saved(db, document=DOCUMENT)).document.file == SCAN
    assert db.get(saved(db)).document.file is None


def test_a_shared_file_is_kept_once_until_its_last_document_is_forgotten(db):
    saved(db, document_id="a", document=DOCUMENT)
    other = saved(db, document_id="b", document=DOCUMENT)
    assert files_in(db) == 1
    db.forget("a")
    assert db.get(other).document.file == SCAN
    db.forget("b")
    assert files_in(db) == 0


def test_pruning_leaves_no_byte_of_a_file_on_disk(tmp_db):
    def on_disk():
        return any(
            SCAN.content[20_000:20_040] in path.read_bytes() for path in Path(tmp_db.name).parent.iterdir()
        )

    saved(tmp_db, document=DOCUMENT)
    assert on_disk()
    tmp_db.prune(timedelta(0))
    assert not on_disk()


def test_keeping_files_can_be_turned_off(location):
    with pickle.loads(pickle.dumps(Database(location, keep_files=False))) as database:
        document = database.get(saved(database, document=DOCUMENT)).document
        assert (document.text, document.file, files_in(database)) == ("Total 27.80", None, 0)
