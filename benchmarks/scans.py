"""The corpus's second reading of the receipts, which RapidOCR made from their scans."""

import gzip
import json
from pathlib import Path

from benchmarks.corpus import Json


def with_readings(corpus: Path, lines: list[Json]) -> list[Json]:
    """Return the lines of a set, each with its second reading if the corpus has one."""
    with gzip.open(corpus / "scans" / "readings.jsonl.gz", "rt", encoding="utf-8") as file:
        by_id = {each["id"]: {"text": each["text"], "words": each["words"]} for each in map(json.loads, file)}
    return [line | {"readings": [by_id[line["id"]]]} if line["id"] in by_id else line for line in lines]
