"""Count the near copies that are found in the corpus, and the separate documents that are joined.

python -m benchmarks.near_copies CORPUS
"""

import gzip
import json
import random
import sys
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.corpus import Json, read_set, set_names
from llmconf._schema import compile_schema
from llmconf._schema.nodes import entries
from llmconf._signals.copies.fingerprint import Fingerprint, Value, fingerprint
from llmconf._signals.copies.index import group_copies
from tests.synthetic.copies import rescan, stamped


class Page(NamedTuple):
    original: str
    """Pages with the same original are near copies."""
    text: str
    truth: Json


def _pages(corpus: Path, name: str) -> list[Page]:
    lines = [line for line in read_set(corpus, name)[1] if line["text"].strip()]
    # The id of a question starts with that of its paper.
    is_questions = name.endswith("trials-binary")
    return [
        Page(line["id"].partition("-")[0] if is_questions else line["id"], line["text"], line["truth"])
        for line in lines
    ]


def _cases(corpus: Path) -> Iterator[tuple[str, str, list[Page]]]:
    """Yield a title, the set whose schema applies, and the pages."""
    hosted = [f"hosted/{name}" for name in set_names(corpus / "hosted")]
    for name in [*set_names(corpus), *hosted]:
        yield name, name, _pages(corpus, name)
    name = "receipts-small"
    receipts = _pages(corpus, name)
    yield "Tesseract and the transcription", name, receipts + _pages(corpus, "receipts-retyped")
    with gzip.open(corpus / "scans/readings.jsonl.gz", "rt", encoding="utf-8") as lines:
        readings = {reading["id"]: reading["text"] for reading in map(json.loads, lines)}
    reread = [page._replace(text=readings[page.original]) for page in receipts]
    yield "Tesseract and RapidOCR", name, receipts + reread
    draw = random.Random(0)
    for name in ("receipts-small", "bills", "agreements"):
        pages = _pages(corpus, name)
        for rate in (0.01, 0.03):
            rescans = [page._replace(text=rescan(page.text, rate, draw)) for page in pages]
            yield f"{name}, rescanned with {rate:.0%} noise", name, pages + rescans
        stamps = [page._replace(text=stamped(page.text, draw)) for page in pages + pages]
        yield f"{name}, with two stamps", name, stamps


def _fingerprints(schema: Json, pages: list[Page]) -> list[Fingerprint]:
    root = compile_schema(schema).root
    fingerprints = []
    for page in pages:
        values = [Value(node, node.key(value), True) for _, node, value in entries(root, page.truth)]
        fingerprints.append(fingerprint(page.text, None, values))
    return fingerprints


def _pairs(groups: Sequence[Hashable]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(groups).values())


def main() -> None:
    corpus = Path(sys.argv[1])
    print(
        "| Documents | Count | Pairs of copies | Found | Other pairs joined | ms each |\n" + "|---" * 6 + "|"
    )
    for title, name, pages in _cases(corpus):
        schema = json.loads((corpus / name / "schema.json").read_text(encoding="utf-8"))
        start = time.process_time()
        groups = group_copies(_fingerprints(schema, pages))
        each = 1000 * (time.process_time() - start) / len(pages)
        originals = [page.original for page in pages]
        found = _pairs(list(zip(groups, originals, strict=True)))
        wrong = _pairs(groups) - found
        print(f"| {title} | {len(pages)} | {_pairs(originals)} | {found} | {wrong} | {each:.2f} |")


if __name__ == "__main__":
    main()
