"""The corpus: a folder per set, each with schema.json and labelled.jsonl.gz, and grade.py beside them.

The sets that hosted models wrote are in the folder `hosted`.
"""

import gzip
import json
from pathlib import Path
from typing import Any

import llmconf

Json = dict[str, Any]


def set_names(corpus: Path) -> list[str]:
    """Name the sets at the top of the corpus, which leaves out the hosted ones."""
    return sorted(path.parent.name for path in corpus.glob("*/labelled.jsonl.gz"))


def hosted_names(corpus: Path) -> list[str]:
    return set_names(corpus / "hosted")


def folder_of(corpus: Path, name: str) -> Path:
    return corpus / name if (corpus / name).is_dir() else corpus / "hosted" / name


def read_set(corpus: Path, name: str) -> tuple[Json, list[Json]]:
    folder = folder_of(corpus, name)
    schema = json.loads((folder / "schema.json").read_text(encoding="utf-8"))
    with gzip.open(folder / "labelled.jsonl.gz", "rt", encoding="utf-8") as lines:
        return schema, [json.loads(line) for line in lines]


def one_of_each_model(line: Json) -> list[Json]:
    """Return the first sample of every model that answered, starting with the set's own."""
    by_model: dict[str | None, Json] = {}
    for sample in line["samples"] + line.get("more_samples", []):
        by_model.setdefault(sample.get("model"), sample)
    return list(by_model.values())


def record_truth(store: llmconf.Store, extraction_id: str, schema: Json, line: Json) -> None:
    """Label an extraction. A key that the line's truth lacks has no label."""
    if line["truth"].keys() >= schema["properties"].keys():
        store.record_outcome(extraction_id, truth=line["truth"], source="gold")
    elif line["truth"]:
        store.record_outcome(extraction_id, corrected=line["truth"], source="gold")


def family(name: str) -> str:
    """Sets of one family, such as "receipts-small" and "receipts-retyped", share their documents."""
    return name.partition("-")[0]
