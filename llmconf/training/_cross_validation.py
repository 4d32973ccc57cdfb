"""Cross-validate a fit beside the models that it would replace."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from llmconf._scoring.adaptive import unsettled
from llmconf._signals.context_words import NO_CONTEXT_WORDS, ContextWords
from llmconf._signals.feature_table import SIGNAL_COLUMNS
from llmconf._signals.history import History
from llmconf.calibration import metrics
from llmconf.calibration._heldout import Floats, HeldOut
from llmconf.calibration._model.calibrator import Calibrator, prior
from llmconf.calibration._scores import sigmoid
from llmconf.result import SIGNALS
from llmconf.training._examples import Example, SampleSubset
from llmconf.training._train import FOLDS, Scored, held_out, score, train


class Evaluation(NamedTuple):
    heldout: HeldOut
    contributions: dict[str, float]
    """By signal, the rise in the Brier score when its features are shuffled within each field."""


def cross_validate(
    examples: Sequence[Example], history: History, base: Calibrator, rival: Calibrator, adaptive: bool = False
) -> tuple[Evaluation, Evaluation]:
    """Out-of-fold scores of a new fit, and the rival's scores of the same documents with the same history.

    If `adaptive`, a document is scored on the samples that "auto" would have drawn, as it will be in use.
    """
    found: dict[int, list[Scored]] = {}
    models = []
    for fold in range(FOLDS):
        with held_out(examples, history, fold) as rest:
            models.append(train(rest, history, base))
            cues = {model: ContextWords.from_json(model.cues) for model in (models[-1], prior(), rival)}
            for i in range(fold, len(examples), FOLDS):
                example = examples[i]
                view = _stop(example, history, models[-1], cues[models[-1]]) if adaptive else example.views[0]
                table = view.feature_table.table(history, NO_CONTEXT_WORDS)
                scores = {
                    model: score(model, example.columns, view, view.feature_table.under(table, words))
                    for model, words in cues.items()
                }
                found[i] = [scores[model] for model in (models[-1], rival, prior())]
    new, old, before = ([found[i][side] for i in range(len(examples))] for side in range(3))
    columns = examples[0].columns
    return (
        Evaluation(_heldout(examples, new, before), _contributions(columns, new, models)),
        Evaluation(_heldout(examples, old, before), _contributions(columns, old, [rival] * FOLDS)),
    )


def _stop(example: Example, history: History, model: Calibrator, cues: ContextWords) -> SampleSubset:
    for held, view in enumerate(example.views[1:], 1):
        feature_table = view.feature_table
        table = feature_table.table(history, cues)
        p = model.probabilities(
            example.columns, table, feature_table.kinds, feature_table.fields, feature_table.slots
        )
        if not unsettled(p, feature_table.slots, held):
            # Rows that were labelled in part cannot be followed into fewer samples.
            followed = (view.weight > 0).mean() >= (example.views[0].weight > 0).mean() / 2
            return (
                view if view.weight.all() or (followed and not example.document_weight) else example.views[0]
            )
    return example.views[0]


def _heldout(examples: Sequence[Example], scored: list[Scored], before: list[Scored]) -> HeldOut:
    summaries = [examples[0].columns.index(name) for name in SIGNALS]
    document_weight = np.array([example.document_weight for example in examples])
    return HeldOut(
        confidence=np.concatenate([each.confidence for each in scored]),
        before=np.concatenate([each.confidence for each in before]),
        correct=np.concatenate([each.correct for each in scored]),
        weight=np.concatenate([each.weight for each in scored]),
        document=np.repeat(np.arange(len(scored)), [len(each.fields) for each in scored]),
        field=np.array([field for each in scored for field in each.fields]),
        signals=np.concatenate([each.table[:, summaries] for each in scored]),
        document_confidence=np.array([each.whole for each in scored]),
        document_correct=np.where(document_weight > 0, [each.correct.all() for each in scored], np.nan),
        document_weight=document_weight,
        document_key=np.array([example.key for example in examples], np.int64),
        before_correct=np.concatenate([each.correct for each in before]),
    )


def _contributions(
    columns: tuple[str, ...], scored: list[Scored], by_fold: list[Calibrator]
) -> dict[str, float]:
    groups = SIGNAL_COLUMNS | {name: (name,) for name in columns if name.startswith("user:")}
    rises: dict[str, float] = {}
    random = np.random.default_rng(0)
    for fold, calibrator in enumerate(by_fold):
        part = scored[fold::FOLDS][:500]
        table, correct, weight = (
            np.concatenate([getattr(s, n) for s in part]) for n in ("table", "correct", "weight")
        )
        kinds, fields = [k for each in part for k in each.kinds], [f for each in part for f in each.fields]
        donor = np.empty(len(table), np.intp)
        group = np.char.add(kinds, fields)
        donor[np.argsort(group)] = np.lexsort((random.random(len(table)), group))
        usual = metrics.brier(sigmoid(calibrator.logits(columns, table, kinds, fields)), correct, weight)
        for signal, names in groups.items():
            at = [columns.index(name) for name in names]
            if np.isnan(table[:, at]).all():
                continue
            shuffled: Floats = table.copy()
            shuffled[:, at] = table[donor][:, at]
            p = sigmoid(calibrator.logits(columns, shuffled, kinds, fields))
            rises[signal] = rises.get(signal, 0.0) + (metrics.brier(p, correct, weight) - usual) / FOLDS
    return {signal: round(rise, 6) for signal, rise in rises.items()}
