"""Train a calibrator on examples, and score examples that it has not seen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from llmconf._signals import features
from llmconf._signals.context_words import ContextWords
from llmconf._signals.history import History
from llmconf.calibration._heldout import Floats
from llmconf.calibration._model.calibrator import Calibrator
from llmconf.calibration._model.fitting import TrainingRows, effective, fit_document, fit_model
from llmconf.calibration._model.out_of_distribution import seen_flags
from llmconf.training._examples import Example, SampleSubset

FOLDS = 5
_PARTS = 10

_WHOLE_DOCUMENTS = 1500
"""Enough for the two weights of the whole document."""

_FEWER_WEIGHT = 0.3
"""A view with fewer samples repeats its document's labels, so it counts for less."""


class Scored(NamedTuple):
    """One document's labelled entries, at the values that a calibrator would return."""

    confidence: Floats
    correct: Floats
    weight: Floats
    kinds: list[str]
    fields: list[str]
    table: Floats
    whole: float


def tables_of(examples: Sequence[Example], history: History, cues: ContextWords) -> list[list[Floats]]:
    """For each example, the features of each view, measured without the labels of its part of the examples.

    Leaving out one document at a time would give its label away: a count is lower just where it was right.
    """
    tables: list[list[Floats]] = [[] for _ in examples]
    for first in range(_PARTS):
        part = examples[first::_PARTS]
        others = cues.without([example.lesson for example in part])
        with history.without([review for example in part for review in example.reviews]):
            tables[first::_PARTS] = [
                [view.feature_table.table(history, others) for view in e.views] for e in part
            ]
    return tables


def rows_of(examples: Sequence[Example], tables: Sequence[list[Floats]]) -> TrainingRows:
    views = [view for example in examples for view in example.views]
    share = np.concatenate(
        [np.full(len(v.weight), _FEWER_WEIGHT if i else 1.0) for e in examples for i, v in enumerate(e.views)]
    )
    weight = np.concatenate([view.weight for view in views])
    used = np.flatnonzero(weight)
    kinds = [kind for view in views for kind in view.feature_table.kinds]
    fields = [field for view in views for field in view.feature_table.fields]
    return TrainingRows(
        examples[0].columns,
        np.concatenate([table for each in tables for table in each])[used],
        [kinds[i] for i in used],
        [fields[i] for i in used],
        np.concatenate([view.correct for view in views])[used],
        effective(weight[used]) * share[used],
        np.repeat(np.arange(len(examples)), [sum(len(v.weight) for v in e.views) for e in examples])[used],
    )


def train(examples: Sequence[Example], history: History, base: Calibrator) -> Calibrator:
    cues = ContextWords.learn([example.lesson for example in examples])
    tables = tables_of(examples, history, cues)
    fitted = replace(fit_model(rows_of(examples, tables), base), cues=cues.to_json())
    pairs = [(e, each[0]) for e, each in zip(examples, tables, strict=True) if e.document_weight][
        :_WHOLE_DOCUMENTS
    ]
    scored = [score(fitted, example.columns, example.views[0], table) for example, table in pairs]
    correct = np.array([each.correct.all() for each in scored], float)
    weight = np.array([example.document_weight for example, _ in pairs])
    return replace(fitted, document=fit_document([each.confidence for each in scored], correct, weight, base))


def with_seen_flags(calibrator: Calibrator, examples: Sequence[Example]) -> Calibrator:
    """The calibrator, told which warning signs the examples' right values show."""
    views = [example.views[0] for example in examples]
    table = np.concatenate([view.feature_table.measured[view.correct > 0] for view in views])
    fields = [
        value.field
        for v in views
        for value, right in zip(v.feature_table.values, v.correct, strict=True)
        if right
    ]
    return replace(calibrator, seen_flags=seen_flags(features.NAMES, table, fields))


def score(calibrator: Calibrator, columns: tuple[str, ...], view: SampleSubset, table: Floats) -> Scored:
    feature_table, fields = view.feature_table, view.feature_table.fields
    p = calibrator.probabilities(columns, table, feature_table.kinds, fields, feature_table.slots)
    order = np.lexsort((-p, np.array(feature_table.slots)))
    chosen = order[np.unique(feature_table.slots, return_index=True)[1]]
    used = chosen[view.weight[chosen] > 0]
    whole = calibrator.document_confidence(p[chosen])
    kinds, names = [feature_table.kinds[i] for i in used], [fields[i] for i in used]
    return Scored(p[used], view.correct[used], view.weight[used], kinds, names, table[used], whole)


@contextmanager
def held_out(examples: Sequence[Example], history: History, fold: int) -> Iterator[list[Example]]:
    """Take every `FOLDS`th example out of the history, and give the others."""
    with history.without([review for example in examples[fold::FOLDS] for review in example.reviews]):
        yield [example for i, example in enumerate(examples) if i % FOLDS != fold]
