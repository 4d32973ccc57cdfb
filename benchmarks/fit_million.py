"""The time and memory of `llmconf fit` on a store with a million labelled fields.

python benchmarks/fit_million.py [--fields 1000000] [--per-document 10] [--keep DIR]

The documents are synthetic, each with OCR words and five samples with logprobs, and the class has a policy.
They are saved unscored, which is quicker and changes nothing: a fit measures its features from the samples.
Filling the store is not timed, and `--keep` saves it for reuse.
"""

import argparse
import json
import random
import re
import shutil
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

from commands import measure

from llmconf import Document, Extraction, FieldResult, Sample
from llmconf._labels.recording import record_answers
from llmconf._pipeline import PipelineKey
from llmconf._schema import Schema, compile_schema
from llmconf.store import Answer, Record
from llmconf.store._database import Database
from llmconf.testing import Answer as Reply
from llmconf.training._policies import set_threshold


def document(number: int, schema: Schema, rng: random.Random) -> tuple[Record, Answer]:
    names = list(schema.root.children)
    printed = {
        name: rng.randrange(10**5) / 100 if i % 2 else f"Party {rng.randrange(3000)} Trading"
        for i, name in enumerate(names)
    }
    text = "\n".join([f"Form {number}", *(f"{name}: {value}" for name, value in printed.items())])
    text += "".join(f"\nClause {rng.randrange(99)} applies to this order" for _ in range(10))
    words = [(*word.span(), round(rng.uniform(0.6, 1), 2)) for word in re.finditer(r"\S+", text)]
    doubt = {name: rng.betavariate(0.3, 2) for name in names}
    readings = [
        {
            name: value + (1 if i % 2 else " Ltd") if rng.random() < doubt[name] else value
            for i, (name, value) in enumerate(printed.items())
        }
        for _ in range(5)
    ]
    chances = {name: 1 - doubt[name] / 2 for name in names}
    replies = (Reply(reading, chances).pieces(evidence=False) for reading in readings)
    samples = [Sample("".join(token for token, _ in tokens), tokens) for tokens in replies]
    raw = {name: Counter(reading[name] for reading in readings).most_common(1)[0][0] for name in names}
    fields = {name: FieldResult(value, 0.5) for name, value in raw.items()}
    result = Extraction(f"e{number}", f"d{number}", "Form", raw, raw, 0.5, "review", fields)
    pipeline = PipelineKey("synthetic", "none", "1", schema.digest, "n=5")
    record = Record(result, pipeline, schema, Document(text, words), samples)
    # Some pages are misprinted, so that no signal tells right from wrong outright.
    truth = {name: value * 2 if rng.random() < 0.02 else value for name, value in printed.items()}
    return record, Answer(truth=truth, source="gold")


def fill(path: Path, fields: int, per_document: int) -> None:
    kinds = {f"field_{i}": {"type": "number" if i % 2 else "string"} for i in range(per_document)}
    schema, rng = compile_schema({"title": "Form", "type": "object", "properties": kinds}), random.Random(0)
    documents = (document(number, schema, rng) for number in range(fields // per_document))
    with Database(path, durable=False) as database:
        while some := list(islice(documents, 500)):
            for record, _ in some:
                database.save(record)
            record_answers(database, ((record.result.id, answer) for record, answer in some))
        set_threshold(database, "Form", max_error=0.02)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=1_000_000)
    parser.add_argument("--per-document", type=int, default=10)
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        filled = (options.keep or Path(folder)) / f"{options.fields}-by-{options.per_document}.db"
        if not filled.exists():
            filled.parent.mkdir(parents=True, exist_ok=True)
            fill(filled, options.fields, options.per_document)
        shutil.copy(filled, Path(folder, "llmconf.db"))
        ran = measure("fit", "--json", "--store", "llmconf.db", folder=folder)
    report = json.loads(ran.last_line)[0]
    print(f"{options.fields:,} labelled fields, of which the fit used the newest {report['fields']:,}")
    print(f"{ran.seconds:.1f} s ({ran.processor_seconds:.1f} s of CPU), {ran.megabytes:.0f} MB at the peak")
    print(report["message"])


if __name__ == "__main__":
    main()
