"""Time the store's calls on synthetic records.

python benchmarks/store.py [--fields 1000000] [--store URL_OF_AN_EMPTY_DATABASE]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from llmconf.store._database import Database
from tests.store.records import RAW, make_record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=50_000)
    parser.add_argument("--store")
    options = parser.parse_args()
    raw = RAW | {"items": [{"name": f"Item {i}", "price": i + 0.5} for i in range(10)]}
    size = len(make_record(raw=raw).result.fields)
    count = options.fields // size
    spent = dict.fromkeys(["save", "revision", "record_outcome"], 0.0)

    def timed(name: str, *args: object, **keywords: object) -> None:
        start = time.perf_counter()
        getattr(database, name)(*args, **keywords)
        spent[name] += time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder, Database(options.store or f"{folder}/store.db") as database:
        database.classes()
        for number in range(count):
            record = make_record(str(number), raw=raw)
            timed("revision", "Receipt")
            timed("save", record)
            timed("record_outcome", record.result.id, truth=raw, source="gold")
        print(f"{count:,} records of {size} fields, all labelled")
        for name, seconds in spent.items():
            print(f"{name:16}{1000 * seconds / count:8.2f} ms a call")
        for name, work in {
            "field_table": lambda: database.field_table("Receipt"),
            "labelled": lambda: sum(1 for _ in database.labelled("Receipt")),
            "forget": lambda: database.forget("0"),
        }.items():
            start = time.perf_counter()
            work()
            print(f"{name:16}{time.perf_counter() - start:8.2f} s")
        if not options.store:
            print(f"{'file':16}{Path(database.name).stat().st_size / count:8.0f} bytes a record")


if __name__ == "__main__":
    main()
