"""Extract under Ray Data, with every worker writing to one PostgreSQL store.

    python examples/ray_data.py DOCS OUT --schema schema.json --model openai:NAME --store postgresql://...

DOCS is a folder or a file, as for `llmconf run`. OUT gets the same result lines, in any order.
The workers read the PDFs and images, so every node must see them at the same path.
Ray schedules the work, and does it again when a worker dies. The store has every reply, so that costs only
the requests that were in flight.
Set RAY_ADDRESS to use a running cluster. Its nodes need llmconf, and the provider's key in their environment.
"""

import argparse
import json
import pickle
import sys
from pathlib import Path

import ray

from llmconf import Store
from llmconf.runs import list_documents, run, skipped_files


class Extract:
    """Each worker has one of these, with its own connections to the store."""

    def __init__(self, schema: dict, options: argparse.Namespace) -> None:
        self.schema = schema
        self.options = options
        self.store = Store(options.store)

    def __call__(self, batch: dict) -> dict:
        documents = [pickle.loads(entry) for entry in batch["entry"]]
        options = self.options
        results = list(
            run(documents, self.schema, self.store, model=options.model, concurrency=options.concurrency)
        )
        return {
            "line": [json.dumps(result.to_dict()) for result in results],
            "failed": [bool(result.problem) for result in results],
        }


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

    for skipped in skipped_files(options.docs):
        print(f"skipped {skipped}", file=sys.stderr)
    # The entries travel as bytes, so that Arrow does not make one table of truths that differ in shape.
    rows = [{"entry": pickle.dumps(entry)} for entry in list_documents(options.docs)]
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
