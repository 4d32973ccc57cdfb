"""Time the review page's calls, export and import, on synthetic records.

python benchmarks/review.py [--documents 5000]
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from llmconf._review.exporting import export_outcomes
from llmconf._review.importing import import_outcomes
from llmconf._review.server import create_app
from llmconf._spreadsheets import Conventions
from llmconf.store._database import Database
from tests.store.records import RAW, record_outcome, saved

REPEATS = 9


def seconds(work: Callable[..., object], *args: object, **options: object) -> float:
    start = time.perf_counter()
    work(*args, **options)
    return time.perf_counter() - start


def time_page(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Database(f"{folder}/store.db") as database:
        items = [{"name": f"Item {i}", "price": i + 0.5} for i in range(rows)]
        extraction_id = saved(database, raw=RAW | {"items": items})
        # Nearly finished, which is when an action has the most to read and send.
        record_outcome(database, extraction_id, confirmed=[f"items[{i}]" for i in range(rows)])
        client = create_app(database, None, Conventions(), "token").test_client()

        def call(**body: object) -> None:
            reply = client.post("/api?token=token", json={"reviewer": "a", "id": extraction_id} | body)
            assert reply.status_code == 200, reply.json

        opening = [seconds(call, do="next") for _ in range(REPEATS)]
        typed = ({"verb": "type", "path": "total", "text": str(n)} for n in range(REPEATS))
        acting = [seconds(call, do="act", action=action) for action in typed]
    opened = 1000 * statistics.median(opening)
    acted = 1000 * statistics.median(acting)
    print(f"{rows:5,} rows: open {opened:6.1f} ms, answer {acted:6.1f} ms (server side, median of {REPEATS})")


def time_files(documents: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Database(f"{folder}/store.db") as database:
        for number in range(documents):
            saved(database, str(number))
        print(f"{database.queue_size().fields:,} waiting fields")
        for suffix in (".csv", ".xlsx", ".jsonl"):
            path = Path(folder, f"queue{suffix}")
            print(f"export {suffix:7}{seconds(export_outcomes, database, path):6.2f} s")
        lines = (json.loads(line) | {"verdict": "ok"} for line in path.read_text().splitlines())
        path.write_text("\n".join(map(json.dumps, lines)))
        print(f"import {suffix:7}{seconds(import_outcomes, database, path):6.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=300)
    options = parser.parse_args()
    for size in (2, 120, 2000):
        time_page(size)
    time_files(options.documents)
