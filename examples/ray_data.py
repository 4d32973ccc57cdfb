"""Extract under Ray Data, with every worker writing to one PostgreSQL store.

    python examples/ray_data.py DOCS OUT --schema schema.json --model openai:NAME --store postgresql://...

DOCS is JSON Lines as for `llmconf run`, plain or in a .gz file. OUT gets the same result lines, in any order.
Ray schedules the work, and does it again when a worker dies. The store has every reply, so that costs only
the requests that were in flight.
Set RAY_ADDRESS to use a running cluster. Its nodes need llmconf, and the provider's key in their environment.
"""

import argparse
import gzip
import json
import sys
from pathlib import Path

import ray

from llmconf import Store
from llmconf.runs import run


class Extract:
    """Each worker has one of these, with its own connections to the store."""

    def __init__(self, schema: dict, options: argparse.Namespace) -> None:
        self.schema = schema
        self.options = options
        self.store = Store(options.store)

    def __call__(self, batch: dict) -> dict:
        documents = [json.loads(line) for line in batch["line"]]
        options = self.options
        results = list(
            run(documents, self.schema, self.store, model=options.model, concurrency=options.concurrency)
        )
        return {
            "line": [json.dumps(result.to_dict()) for result in results],
            "failed": [bool(result.problem) for result in results],
        }


def read_lines(path: str) -> list[str]:
    """Read JSON Lines, and stop at a damaged line before anything is paid for."""
    open_file = gzip.open if path.endswith(".gz") else open
    with open_file(path, "rt", encoding="utf-8-sig") as file:
        lines = list(file)
    for number, line in enumerate(lines, 1):
        try:
            json.loads(line.strip() or "{}")
        except ValueError:
            sys.exit(f"{path} line {number} is not valid JSON")
    return [line for line in lines if line.strip()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("docs", "out"):
        parser.add_argument(name)
    for name in ("--schema", "--model", "--store"):
        parser.add_argument(name, required=True)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--concurrency", type=int, default=32, help="requests in flight on each worker")
    options = parser.parse_args()
    schema = json.loads(Path(options.schema).read_text(encoding="utf-8-sig"))

    # The documents travel as text, so that Arrow does not make one table of truths that differ in shape.
    rows = [{"line": line} for line in read_lines(options.docs)]
    results = ray.data.from_items(rows).map_batches(
        Extract,
        fn_constructor_args=(schema, options),
        compute=ray.data.ActorPoolStrategy(size=options.workers),
        batch_size=8 * options.concurrency,
        num_cpus=0.5,
    )
    failed = 0
    with Path(options.out).open("w") as out:
        for row in results.iter_rows():
            print(row["line"], file=out)
            failed += row["failed"]
    sys.exit(f"{failed} documents failed; {options.out} says why" if failed else 0)


if __name__ == "__main__":
    main()
