"""Grade predictions with the corpus's own grade.py, and resample their documents."""

import importlib.util
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from benchmarks.corpus import Json, family, folder_of, read_set

FOLDS = 5
RESAMPLES = 500

Figure = NDArray[np.float64]
"""A figure on the documents as they are, then on each resample. Arithmetic on figures keeps them paired."""


@dataclass(frozen=True)
class Set:
    corpus: Path
    name: str

    @property
    def folder(self) -> Path:
        return folder_of(self.corpus, self.name)

    @property
    def is_hosted(self) -> bool:
        return self.folder.parent != self.corpus

    @property
    def schema(self) -> Json:
        return _read(self.corpus, self.name)[0]

    @property
    def lines(self) -> list[Json]:
        return _read(self.corpus, self.name)[1]

    @property
    def grader(self) -> ModuleType:
        return _grader(self.corpus)

    def canonical(self, data: Any) -> Any:
        return self.grader.map_leaves(data or {}, self.grader.canonical)

    def judge(self, data: Any, line: Json) -> list[tuple[str, bool]]:
        """Each leaf of `data`, and whether it is right."""
        return list(self.grader.compare(self.canonical(data), self.canonical(line["truth"])))


_read = cache(read_set)


@cache
def _grader(corpus: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("grade", corpus / "grade.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    with mock.patch.object(sys, "dont_write_bytecode", True):
        spec.loader.exec_module(module)
    return module


def split(items: list[Any], fold: int) -> tuple[list[Any], list[Any]]:
    """Those to learn from, and those held out."""
    return [item for number, item in enumerate(items) if number % FOLDS != fold], items[fold::FOLDS]


class Graded:
    """One system's predictions, as result lines, for every labelled document of a set."""

    def __init__(self, of: Set, predictions: list[Json]) -> None:
        self.of = of
        by_id = {prediction["document_id"]: prediction for prediction in predictions}
        # In one order for every system and every set of a family, so that all get the same resamples.
        self.pairs = [(by_id[line["id"]], line) for line in sorted(of.lines, key=lambda line: line["id"])]
        truths = {line["id"]: of.canonical(line["truth"]) for line in of.lines}
        self.point: dict[str, float] = of.grader.grade(truths, predictions)

    @cached_property
    def leaves(self) -> list[NDArray[np.float64]]:
        """For each document, the confidence of each leaf and whether it is right."""
        return [
            np.array(
                [(got["fields"][path]["confidence"], ok) for path, ok in self.of.judge(got["data"], line)],
                float,
            ).reshape(-1, 2)
            for got, line in self.pairs
        ]

    @cached_property
    def wanted(self) -> NDArray[np.int64]:
        """For each document, the leaves that its labels have."""
        return np.array([len(self.of.judge(line["truth"], line)) for _, line in self.pairs])

    @cached_property
    def figures(self) -> dict[str, Figure]:
        count = len(self.pairs)
        draws = np.random.default_rng(list(family(self.of.name).encode())).integers(
            0, count, (RESAMPLES, count)
        )
        drawn = np.array([got.get("samples_drawn", np.nan) for got, _ in self.pairs])
        found = []
        for chosen in (np.arange(count), *draws):
            p, correct = np.concatenate([self.leaves[i] for i in chosen]).T
            extra = {"recall": correct.sum() / self.wanted[chosen].sum(), "samples": drawn[chosen].mean()}
            found.append(self.metrics(p, correct) | extra)
        return {name: np.array([each[name] for each in found]) for name in found[0]}

    def metrics(self, p: Any, correct: Any) -> dict[str, float]:
        # AUROC is most of grade.py's time, and no resampled table shows it.
        with mock.patch.object(self.of.grader, "roc_auc_score", lambda *_: np.nan):
            return self.of.grader.metrics(np.asarray(p, float), np.asarray(correct, float))

    def ece_by_chance(self, p: Any) -> float:
        """The mean ECE of these confidences, were each exactly the chance of being right."""
        random = np.random.default_rng(0)
        return float(np.mean([self.metrics(p, random.random(len(p)) < p)["ece"] for _ in range(100)]))
