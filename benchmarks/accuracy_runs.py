"""llmconf's predictions for one fold. The held-out documents' labels never reach its store."""

import random
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import llmconf
from benchmarks.accuracy_grading import Set, split
from benchmarks.corpus import Json
from llmconf._signals.feature_table import SIGNAL_COLUMNS, FeatureTable, column_names
from llmconf.calibration._model.calibrator import prior
from llmconf.training._fit import load_examples
from llmconf.training._train import train

FULL, AUTO, FEW, PRIOR = "llmconf", "llmconf, auto", "llmconf, 25 labelled", "llmconf, prior alone"
NO_HISTORY = "llmconf without history"
FIXED = {count: f"llmconf, {count} sample{'s' * (count > 1)}" for count in (1, 2, 3)}

Predictions = dict[str, list[Json]]
"""Result lines, by system."""


def _score(of: Set, line: Json, store: llmconf.Store | None, n_samples: Any) -> Json:
    options = {"store": store, "document_id": line["id"], "doc_class": of.name, "n_samples": n_samples}
    try:
        result = llmconf.score(of.schema, llmconf.Document.from_json(line), line["samples"], **options)
    except llmconf.NoUsableSample:
        drawn = len(line["samples"]) if n_samples == "auto" else n_samples
        return {"document_id": line["id"], "data": None, "samples_drawn": drawn}
    return result.to_dict()


@contextmanager
def _labelled(of: Set, lines: list[Json], n_samples: Any) -> Iterator[llmconf.Store]:
    with tempfile.TemporaryDirectory() as folder, llmconf.Store(Path(folder, "store.db")) as store:
        for line in lines:
            if extraction := _score(of, line, store, n_samples).get("id"):
                store.record_outcome(extraction, truth=line["truth"], source="gold")
        yield store


def _held_out(of: Set, lines: list[Json], store: llmconf.Store, n_samples: Any) -> list[Json]:
    results = [_score(of, line, store, n_samples) for line in lines]
    if any(result["data"] and result["calibration"]["status"] != "fitted" for result in results):
        raise RuntimeError(f"{of.name} was scored without its fit")
    return results


def fitted(of: Set, fold: int, system: str, n_samples: Any = 5, labels: int | None = None) -> Predictions:
    """As a user would: score, record the truth, fit, and score new documents."""
    known, unseen = split(of.lines, fold)
    known = random.Random(fold).sample(known, labels) if labels else known
    with _labelled(of, known, n_samples) as store:
        store.fit()
        return {system: _held_out(of, unseen, store, n_samples)}


def unfitted(of: Set, fold: int) -> Predictions:
    return {PRIOR: [_score(of, line, None, 5) for line in split(of.lines, fold)[1]]}


def without(signals: Sequence[str]) -> str:
    return f"llmconf without {' or '.join(signals) or 'nothing'}"


@contextmanager
def _hidden(signals: Sequence[str]) -> Iterator[None]:
    """These signals read as not measured, in a fit and in a score."""
    columns = [column_names(()).index(name) for signal in signals for name in SIGNAL_COLUMNS[signal]]
    whole = FeatureTable.table

    def table(*arguments: Any, **options: Any) -> Any:
        features = whole(*arguments, **options)
        features[:, columns] = np.nan
        return features

    with mock.patch.object(FeatureTable, "table", table):
        yield


def ablated(of: Set, fold: int, hidings: Sequence[Sequence[str]]) -> Predictions:
    """Refit with each group of signals hidden. It trains as `fit` does, less the contest with the prior."""
    known, unseen = split(of.lines, fold)
    found = {}
    with _labelled(of, known, 5) as store:
        pipeline = store._database.pipelines(of.name)[0]
        loaded = load_examples(store._database, of.name, pipeline)
        assert loaded is not None
        for signals in hidings:
            with _hidden(signals):
                model = train(loaded[0], loaded[1].history, prior()).to_json()
                store._database.activate(
                    of.name, pipeline, model=model, threshold=None, report={}, heldout=None
                )
                found[without(signals)] = _held_out(of, unseen, store, 5)
    return found


def hidings(of: Set) -> list[tuple[str, ...]]:
    """Nothing, then each signal that the set has, then both of those that come from past labels."""
    line = of.lines[0]
    given = {"token_probability": "logprobs", "self_report": "self_reports", "citation": "quotes"}
    lacking = {signal for signal, key in given.items() if not line["samples"][0].get(key)}
    lacking |= set() if line.get("words") else {"ocr"}
    return [(), *((signal,) for signal in SIGNAL_COLUMNS if signal not in lacking), ("history", "cues")]
