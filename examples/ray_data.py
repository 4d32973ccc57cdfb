"""Extract under Ray Data, with every worker writing to one PostgreSQL store.

    python examples/ray_data.py DOCS OUT --schema schema.json --model openai:NAME --store postgresql://...

DOCS is as for `llmconf run`, and OUT gets the same result lines, in any order. Ray schedules the work, and
does it again when a worker dies. The store has every reply, so that costs only what was in flight.
Set RAY_ADDRESS to use a running cluster. Its nodes need llmconf, and the provider's key in their environment.
"""

import argparse
import json
import pickle
import sys
from pathlib import Path

import ray

from llmconf import Store
from llmconf._documents.sources import read_documents
from llmconf._schema import compile_schema
from llmconf._scoring.options import Options
from llmconf.runs._budget import Budget
from llmconf.runs._driver import Driver
from llmconf.runs._model_spec import ModelSpec
from llmconf.runs._runner import Runner
from llmconf.runs._task import Task


class Extract:
    """One on each worker, with its own connections to the provider and the store."""

    def __init__(self, schema: dict, options: argparse.Namespace) -> None:
        compiled = compile_schema(schema)
        self.runner = Runner(Store(options.store)._database, Task(compiled, Options()))
        self.driver = Driver(Budget(ModelSpec(options.model)), options.concurrency)

    def __call__(self, batch: dict) -> dict:
        lines = list(self.driver.lines(self.runner, lambda: map(pickle.loads, batch["entry"]), print))
        return {
            "line": [json.dumps(line.to_dict()) for line in lines],
            "failed": [bool(line.problem) for line in lines],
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

    # Pickled, so that Arrow does not make one table of truths that differ in shape.
    entries = [{"entry": pickle.dumps(entry)} for entry in read_documents(options.docs)]
    results = ray.data.from_items(entries).map_batches(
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
