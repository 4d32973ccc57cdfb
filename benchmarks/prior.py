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
from typing import NamedTuple

import numpy as np

import llmconf
from benchmarks.corpus import read_set, set_names
from llmconf._signals.context_words import NO_CONTEXT_WORDS, ContextWords
from llmconf._signals.feature_table import SIGNAL_COLUMNS, column_names
from llmconf._signals.history import History
from llmconf.calibration._model.calibrator import Calibrator
from llmconf.calibration._model.fitting import Spread, fit_weights
from llmconf.calibration._model.training_rows import TrainingRows
from llmconf.training._examples import Example
from llmconf.training._fit import load_examples
from llmconf.training._train import (
    ScoredDocument,
    fit_document_confidence,
    score_subset,
    training_matrices,
    training_rows,
)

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
"""For the class, the kind and the field. They are tighter than a fit's, as the prior must suit any class."""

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


class LabelledSet(NamedTuple):
    examples: list[Example]
    history: History


def load(corpus: Path, name: str) -> LabelledSet:
    schema, documents = read_set(corpus, name)
    with tempfile.TemporaryDirectory() as folder, llmconf.Store(Path(folder, "store.db")) as store:
        for line in documents:
            document = llmconf.Document.from_json(line)
            result = llmconf.score(schema, document, line["samples"], store=store, doc_class=name)
            store.record_outcome(result.id, truth=line["truth"], source="gold")
        return labelled_set(store, name)


def labelled_set(store: llmconf.Store, doc_class: str) -> LabelledSet:
    """Read the examples of the class's latest pipeline, as a fit does."""
    loaded = load_examples(store._database, doc_class, store._database.pipelines(doc_class)[0])
    if loaded is None:
        raise RuntimeError(f"{doc_class} has no labels")
    examples, reviews, _ = loaded
    return LabelledSet(examples, reviews.history)


def columns_of(signals: Iterable[str]) -> list[int]:
    """Return the positions of these signals' features in the feature table."""
    columns = column_names(())
    return [columns.index(name) for signal in signals for name in SIGNAL_COLUMNS[signal]]


def _rows_with_signals_hidden(name: str, labelled: LabelledSet) -> Iterator[TrainingRows]:
    examples = labelled.examples
    words = ContextWords.learn([example.words for example in examples])
    rows = training_rows(examples, training_matrices(examples, labelled.history, words))
    # Each set's fields get weights of their own, which take up what is peculiar to it and are dropped.
    fields = [f"{name}/{field}" for field in rows.fields]
    for share, signals in HIDDEN:
        table = rows.table.copy()
        table[:, columns_of(signals)] = np.nan
        yield replace(rows, table=table, fields=fields, weight=rows.weight * share)


def _stacked(parts: list[TrainingRows]) -> TrainingRows:
    return TrainingRows(
        columns=parts[0].columns,
        table=np.concatenate([part.table for part in parts]),
        kinds=[kind for part in parts for kind in part.kinds],
        fields=[field for part in parts for field in part.fields],
        correct=np.concatenate([part.correct for part in parts]),
        weight=np.concatenate([part.weight for part in parts]),
        document=np.concatenate([part.document for part in parts]),
    )


def _score_without_labels(prior: Calibrator, example: Example) -> ScoredDocument:
    matrix = example.all_samples.table.matrix(History(), NO_CONTEXT_WORDS)
    return score_subset(prior, example.columns, example.all_samples, matrix, by_votes=True)


def fit_prior(sets: dict[str, LabelledSet]) -> Calibrator:
    parts: list[TrainingRows] = []
    examples: list[Example] = []
    for name, labelled in sets.items():
        parts += _rows_with_signals_hidden(name, labelled)
        examples += labelled.examples
    weights = fit_weights(_stacked(parts), COMMON_SENSE, SPREADS)
    weights["class"]["absent"] -= CAUTION
    shared_weights = {group: part for group, part in weights.items() if group.startswith(("class", "kind:"))}
    prior = Calibrator(shared_weights)
    scored = [_score_without_labels(prior, example) for example in examples]
    return replace(prior, document=fit_document_confidence(scored, np.ones(len(scored)), prior))


def save(prior: Calibrator, path: Path) -> None:
    path.write_text(json.dumps(prior.to_json(), indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    corpus, out = map(Path, sys.argv[1:])
    save(fit_prior({name: load(corpus, name) for name in set_names(corpus)}), out)
