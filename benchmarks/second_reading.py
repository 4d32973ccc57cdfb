"""What a second reading of the receipts' scans adds, in five folds, graded by the corpus's grade.py.

    python -m benchmarks.second_reading CORPUS [--priors FOLDER] [--only better worse]

The samples were drawn on Tesseract's text. The second reading is RapidOCR's, which is the better engine on
these scans and may have been trained on them. So two more rows give a pipeline a worse second engine.
"""

import argparse
import math
import random
import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks import accuracy_runs
from benchmarks.accuracy_grading import FOLDS, Graded, Set
from benchmarks.accuracy_prior import unseen_prior
from benchmarks.corpus import Json, read_set
from benchmarks.scans import with_readings

OCR_SETS = ("receipts-small", "receipts-frontier")
GARBLED_SHARE = 0.1
FIGURES = {"accuracy": 3, "brier": 3, "aurc": 4, "ece": 3, "review_at_5pct": 3}
"""What the tables show, with the number of decimals."""

Readings = Callable[[Path, list[Json]], list[Json]]
"""Gives the lines of a set their second readings."""


def garbled(corpus: Path, lines: list[Json]) -> list[Json]:
    """RapidOCR's reading with a tenth of its letters and digits replaced, and its confidences unchanged."""
    draw = random.Random(0)

    def spoiled(char: str) -> str:
        others = string.digits if char.isdigit() else string.ascii_uppercase
        return draw.choice(others) if char.isalnum() and draw.random() < GARBLED_SHARE else char

    return [
        line
        | {"readings": [each | {"text": "".join(map(spoiled, each["text"]))} for each in line["readings"]]}
        for line in with_readings(corpus, lines)
    ]


def by_tesseract(corpus: Path, lines: list[Json]) -> list[Json]:
    """Tesseract's text, for the set whose samples were drawn on a clean transcription."""
    read = {line["id"]: line for line in read_set(corpus, OCR_SETS[0])[1]}
    return [
        line | {"readings": [{key: read[line["id"]].get(key) for key in ("text", "words")}]} for line in lines
    ]


@dataclass(frozen=True)
class ReadTwice(Set):
    readings: Readings = with_readings

    @cached_property
    def lines(self) -> list[Json]:
        return self.readings(self.corpus, super().lines)


class Row(NamedTuple):
    name: str
    dataset: Set
    samples: int | None = accuracy_runs.ALL_SAMPLES
    """It is None for the prior alone."""
    labels: int | None = None


def graded(row: Row) -> tuple[dict[str, float], list[Json]]:
    predictions: list[Json] = []
    for fold in range(FOLDS):
        if row.samples is None:
            predictions += accuracy_runs.unfitted(row.dataset, fold)[accuracy_runs.PRIOR]
        else:
            predictions += accuracy_runs.fitted(row.dataset, fold, row.name, row.samples, row.labels)[
                row.name
            ]
    return Graded(row.dataset, predictions).point, predictions


def mends(dataset: Set, predictions: list[Json]) -> str:
    """Count the returned values that no sample gave, and those of them that are right."""
    lines = {line["id"]: line for line in dataset.lines}
    verdicts = [
        is_right
        for result in predictions
        for path, is_right in dataset.judge(result["data"], lines[result["document_id"]])
        if result["fields"][path]["origin"] != "samples"
    ]
    return f"{sum(verdicts)} of {len(verdicts)}" if verdicts else ""


def rows(corpus: Path, part: str) -> Iterator[Row]:
    for name in OCR_SETS:
        once, twice = Set(corpus, name), ReadTwice(corpus, name)
        if part == "better":
            yield Row("one reading", once)
            yield Row("two readings", twice)
            yield Row("two readings, 1 sample", twice, samples=1)
        elif part == "few":
            yield Row("one reading, no fit", once, samples=None)
            yield Row("two readings, no fit", twice, samples=None)
            yield Row("one reading, 25 labelled", once, labels=25)
            yield Row("two readings, 25 labelled", twice, labels=25)
        else:
            yield Row("a garbled second reading", ReadTwice(corpus, name, garbled))
    if part == "worse":
        yield Row("one reading", Set(corpus, "receipts-retyped"))
        yield Row("Tesseract as the second reading", ReadTwice(corpus, "receipts-retyped", by_tesseract))


def main() -> None:
    parts = ["better", "few", "worse"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--priors", type=Path, help="a folder in which to keep the prior that has seen no receipt"
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    print("| Set | System | " + " | ".join(FIGURES) + " | mends that are right |")
    print("|---" * (len(FIGURES) + 3) + "|")
    aurc = {}
    with unseen_prior(arguments.corpus, OCR_SETS[0], arguments.priors):
        for row in (row for part in arguments.only for row in rows(arguments.corpus, part)):
            figures, predictions = graded(row)
            aurc[row.dataset.name, row.name] = figures["aurc"]
            cells = [f"{figures[name]:.{decimals}f}" for name, decimals in FIGURES.items()]
            cells = [f"`{row.dataset.name}`", row.name, *cells, mends(row.dataset, predictions)]
            print(f"| {' | '.join(cells)} |", flush=True)
    if "better" in arguments.only:
        ratios = [aurc[name, "two readings, 1 sample"] / aurc[name, "one reading"] for name in OCR_SETS]
        mean = math.prod(ratios) ** (1 / len(ratios))
        print(f"\nOne sample and two readings have {mean:.2f} of the AURC of five samples and one reading.")


if __name__ == "__main__":
    main()
