"""Fit the built-in prior.

    python -m benchmarks.prior CORPUS llmconf/calibration/_model/prior.json

The prior has weights for the class and for each kind of value, and none for any field. It must serve a
pipeline that lacks any of the signals, so it learns from every document again with some of them hidden.
"""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import llmconf
from benchmarks.corpus import read_set, set_names
from llmconf._signals.context_words import NO_CONTEXT_WORDS, ContextWords
from llmconf._signals.feature_table import SIGNAL_COLUMNS
from llmconf._signals.history import History
from llmconf.calibration._model.calibrator import Calibrator
from llmconf.calibration._model.fitting import Spread, TrainingRows, fit_document, fit_weights
from llmconf.training._examples import Example
from llmconf.training._fit import load_examples
from llmconf.training._train import rows_of, score, tables_of

COMMON_SENSE = Calibrator(
    {
        "class": {
            "dissent": -2.5,
            "row_dissent": -1.0,
            "rows_left_out": -1.5,
            "present": 1.0,
            "absent": -1.5,
            "absent*token_whole": -0.5,
            "token_whole": 0.7,
            "self_mean": 1.0,
            "citation": 1.0,
            "citation?": -0.8,
            "ocr_lowest": -1.0,
            "region": 1.5,
            "region?": -1.3,
            "rule_broken": -2.0,
            "rules?": 0.2,
        }
    }
)
"""Where the fit starts. It decides the weights of signals that the corpus has little or nothing of."""

CAUTION = 1.0
"""Taken off the logit of a value that is not in the text. The corpus's models had met the sellers
before, so what they made up was right more often than it will be elsewhere."""

SPREADS = (Spread(0.2, 1.5), Spread(0.1, 0.5), Spread(0.05, 0.5))

FROM_TEXT = ("citation", "grounding", "layout", "ocr", "cues")
HIDDEN = (
    (0.3, ()),
    (0.15, ("cues",)),
    (0.2, ("cues", "history")),
    (0.1, ("token_probability", "self_report", "citation")),
    (0.1, ("token_probability", "self_report", "citation", "ocr", "cues", "history")),
    (0.1, ("ocr", "cues", "history")),
    (0.05, (*FROM_TEXT, "history")),
)
"""The share of the weight that each combination of missing signals gets."""

Loaded = tuple[list[Example], History]


def load(corpus: Path, name: str) -> Loaded:
    schema, documents = read_set(corpus, name)
    with tempfile.TemporaryDirectory() as folder, llmconf.Store(Path(folder, "store.db")) as store:
        for line in documents:
            document = llmconf.Document.from_json(line)
            result = llmconf.score(schema, document, line["samples"], store=store, doc_class=name)
            store.record_outcome(result.id, truth=line["truth"], source="gold")
        loaded = load_examples(store._database, name, store._database.pipelines(name)[0])
    assert loaded is not None
    return loaded[0], loaded[1].history


def _variants(name: str, examples: list[Example], history: History) -> Iterator[TrainingRows]:
    cues = ContextWords.learn([example.lesson for example in examples])
    rows = rows_of(examples, tables_of(examples, history, cues))
    for share, signals in HIDDEN:
        table = rows.table.copy()
        table[:, [rows.columns.index(column) for signal in signals for column in SIGNAL_COLUMNS[signal]]] = (
            np.nan
        )
        # Each set's fields get weights of their own, which take up what is peculiar to it and are dropped.
        fields = [f"{name}/{field}" for field in rows.fields]
        yield replace(rows, table=table, fields=fields, weight=rows.weight * share)


def _joined(parts: Iterable[TrainingRows]) -> TrainingRows:
    parts = list(parts)
    arrays = {
        n: np.concatenate([getattr(part, n) for part in parts])
        for n in ("table", "correct", "weight", "document")
    }
    lists = {n: [item for part in parts for item in getattr(part, n)] for n in ("kinds", "fields")}
    return TrainingRows(parts[0].columns, **arrays, **lists)


def fit_prior(sets: dict[str, Loaded]) -> Calibrator:
    rows = _joined(part for name, loaded in sets.items() for part in _variants(name, *loaded))
    weights = fit_weights(rows, COMMON_SENSE, SPREADS)
    weights["class"]["absent"] -= CAUTION
    prior = Calibrator(
        {group: part for group, part in weights.items() if group.startswith(("class", "kind:"))}
    )
    scored = [
        score(
            prior,
            example.columns,
            example.views[0],
            example.views[0].feature_table.table(History(), NO_CONTEXT_WORDS),
        )
        for examples, _ in sets.values()
        for example in examples
    ]
    whole = np.array([each.correct.all() for each in scored], float)
    document = fit_document([each.confidence for each in scored], whole, np.ones(len(whole)), prior)
    return replace(prior, document=document)


def save(prior: Calibrator, path: Path) -> None:
    path.write_text(json.dumps(prior.to_json(), indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    corpus, out = map(Path, sys.argv[1:])
    save(fit_prior({name: load(corpus, name) for name in set_names(corpus)}), out)
