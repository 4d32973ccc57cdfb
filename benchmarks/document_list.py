"""Time the list of documents on a large store of synthetic documents, each with a full page of text.

python benchmarks/document_list.py [--documents 100000] [--store URL_OF_AN_EMPTY_DATABASE]
"""

import argparse
import random
import string
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from sqlalchemy import select
from werkzeug.test import Client

from llmconf.store import _search, _tables
from llmconf.store._database import Database
from llmconf.wsgi import create_app
from tests.store.records import RAW, saved

BATCH = 1_000
REQUESTS = {
    "the first page": "",
    "the last page": "page={last_page}",
    "waiting, of one class": "state=waiting&doc_class=Receipt",
    "search for one id": "q=doc-777",
    "search for a word that all have": "q=bakery",
    "search for three words": "q=larkham+27.80+doc-777",
    "search that finds nothing": "q=nowhere123",
}


def fill(database: Database, count: int) -> None:
    """Save one record, and copy its rows under other ids and with other words, which is much quicker."""
    draw = random.Random(0)
    vocabulary = ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(3, 9))) for _ in range(20_000)]
    saved(database, "doc-1")
    with database._connections.write() as connection:
        extraction = connection.execute(select(_tables.extractions)).one()._asdict()
        contents = (
            connection.exec_driver_sql("SELECT result, extras, samples FROM llmconf_contents").one()._asdict()
        )
        for start in range(2, count + 1, BATCH):
            numbers = range(start, min(start + BATCH, count + 1))
            names = [
                {"number": n, "id": str(n), "document_id": f"doc-{n}", "repeat_key": str(n), "pending": n % 2}
                for n in numbers
            ]
            words = [
                _search.extraction_columns(f"doc-{n}", RAW, " ".join(draw.choices(vocabulary, k=300)))
                | {"extraction": n}
                for n in numbers
            ]
            connection.execute(_tables.extractions.insert(), [extraction | name for name in names])
            connection.execute(_tables.contents.insert(), [contents | {"extraction": n} for n in numbers])
            connection.execute(_tables.search.insert(), words)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--store")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Database(options.store or f"{folder}/store.db") as database:
        if not database.classes():
            fill(database, options.documents)
        client = Client(create_app(database))
        client.post("/sign-in", json=database.reviewers.add("benchmark", replace=True))
        print(f"{options.documents:,} documents, best of three")
        for name, parameters in REQUESTS.items():
            address = "/documents?" + parameters.format(last_page=options.documents // 50)
            seconds = []
            for _ in range(3):
                start = time.perf_counter()
                assert client.get(address).status_code == 200
                seconds.append(time.perf_counter() - start)
            print(f"{name:34}{1000 * min(seconds):6.0f} ms")


if __name__ == "__main__":
    main()
