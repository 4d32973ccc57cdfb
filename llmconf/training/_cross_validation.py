"""Cross-validate a new fit beside the calibrator that it would replace."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from llmconf._scoring.adaptive import fit_wants_another
from llmconf._signals.context_words import ContextWords
from llmconf._signals.history import History
from llmconf._thresholds.policy import Threshold
from llmconf.calibration._arrays import Floats
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._model.calibrator import Calibrator, prior
from llmconf.result import SIGNALS
from llmconf.training._contributions import ScoredFold, signal_contributions
from llmconf.training._examples import Example, SampleSubset
from llmconf.training._train import ScoredDocument, reviews_of, score_subset, train

FOLDS = 5

_MIN_LABELS_KEPT = 0.5
"""A partly labelled document is scored on fewer samples only if this share of its labels carries over."""

Contributions = dict[str, float]


class Evaluation:
    """A calibrator's held-out scores, and how much each signal contributes to them."""

    def __init__(self, heldout: HeldOut, contributions: Contributions | Callable[[], Contributions]) -> None:
        """A function is called only if the contributions are read. Those of a fit's loser never are."""
        self.heldout = heldout
        self._contributions = contributions

    @cached_property
    def contributions(self) -> Contributions:
        return self._contributions() if callable(self._contributions) else self._contributions


class _Contender(NamedTuple):
    """A calibrator, with its context words read from JSON once."""

    calibrator: Calibrator
    words: ContextWords

    @classmethod
    def of(cls, calibrator: Calibrator) -> "_Contender":
        return cls(calibrator, ContextWords.from_json(calibrator.context_words))


class _Scores(NamedTuple):
    """One held-out document under each of the three calibrators."""

    new: ScoredDocument
    incumbent: ScoredDocument
    prior: ScoredDocument


def cross_validate(
    examples: Sequence[Example],
    history: History,
    base: Calibrator,
    incumbent: Calibrator,
    adaptive: bool = False,
    threshold: Threshold | None = None,
) -> tuple[Evaluation, Evaluation]:
    """Evaluate a new fit and then the incumbent, on the same documents with the same history.

    Args:
        examples: The labelled documents. Every `FOLDS`th one is in the same fold.
        history: The reviews of the class. Each fold's own are left out while it is scored.
        base: The calibrator that the new fit is shrunk toward.
        incumbent: The calibrator that stays if the new fit is no better.
        adaptive: Score each document on the samples that "auto" would have drawn under the new fit.
        threshold: The cutoffs near which "auto" draws a second sample.
    """
    incumbent_contender, prior_contender = _Contender.of(incumbent), _Contender.of(prior())
    by_position: dict[int, _Scores] = {}
    fitted = []
    for fold in range(FOLDS):
        others = [example for position, example in enumerate(examples) if position % FOLDS != fold]
        with history.without(reviews_of(examples[fold::FOLDS])):
            new = _Contender.of(train(others, history, base))
            for position in range(fold, len(examples), FOLDS):
                example = examples[position]
                subset = _auto_subset(example, history, new, threshold) if adaptive else example.all_samples
                by_position[position] = _score(
                    example.columns, subset, history, new, incumbent_contender, prior_contender
                )
        fitted.append(new.calibrator)
    scores = [by_position[position] for position in range(len(examples))]
    under_prior = [score.prior for score in scores]
    return (
        _evaluation(examples, [score.new for score in scores], under_prior, fitted),
        _evaluation(examples, [score.incumbent for score in scores], under_prior, [incumbent] * FOLDS),
    )


def _score(
    columns: tuple[str, ...],
    subset: SampleSubset,
    history: History,
    new: _Contender,
    incumbent: _Contender,
    built_in: _Contender,
) -> _Scores:
    matrix = subset.table.matrix(history, new.words)

    def matrix_for(contender: _Contender) -> Floats:
        return subset.table.with_context_words(matrix, contender.words)

    return _Scores(
        new=score_subset(new.calibrator, columns, subset, matrix),
        # An incumbent with the prior's weights is published as a fit if it wins, so it chooses as one.
        incumbent=score_subset(incumbent.calibrator, columns, subset, matrix_for(incumbent)),
        prior=score_subset(built_in.calibrator, columns, subset, matrix_for(built_in), by_votes=True),
    )


def _auto_subset(
    example: Example, history: History, contender: _Contender, threshold: Threshold | None
) -> SampleSubset:
    """Find the samples at which "auto" would have stopped."""
    for subset in example.first_samples:
        matrix = subset.table.matrix(history, contender.words)
        probabilities = subset.table.probabilities(contender.calibrator, example.columns, matrix)
        if not fit_wants_another(subset.table, probabilities, contender.calibrator, threshold):
            return subset if _labels_carry_over(example, subset) else example.all_samples
    return example.all_samples


def _labels_carry_over(example: Example, subset: SampleSubset) -> bool:
    """The labels of a list's rows cannot always be followed into the rows that fewer samples give."""
    if subset.weight.all():
        return True
    if example.document_weight:
        return False
    labelled_share = (example.all_samples.weight > 0).mean()
    return bool((subset.weight > 0).mean() >= _MIN_LABELS_KEPT * labelled_share)


def _evaluation(
    examples: Sequence[Example],
    scored: list[ScoredDocument],
    under_prior: list[ScoredDocument],
    by_fold: list[Calibrator],
) -> Evaluation:
    folds = [ScoredFold(calibrator, scored[fold::FOLDS]) for fold, calibrator in enumerate(by_fold)]
    contributions = partial(signal_contributions, examples[0].columns, folds)
    return Evaluation(_heldout(examples, scored, under_prior), contributions)


def _heldout(
    examples: Sequence[Example], scored: list[ScoredDocument], under_prior: list[ScoredDocument]
) -> HeldOut:
    signal_columns = [examples[0].columns.index(name) for name in SIGNALS]
    document_weight = np.array([example.document_weight for example in examples])
    all_correct = [document.correct.all() for document in scored]
    return HeldOut(
        confidence=np.concatenate([document.confidence for document in scored]),
        before=np.concatenate([document.confidence for document in under_prior]),
        correct=np.concatenate([document.correct for document in scored]),
        weight=np.concatenate([document.weight for document in scored]),
        document=np.repeat(np.arange(len(scored)), [len(document.fields) for document in scored]),
        field=np.concatenate([np.array(document.fields, str) for document in scored]),
        signals=np.concatenate([document.matrix[:, signal_columns] for document in scored]),
        document_confidence=np.array([document.document_confidence for document in scored]),
        document_correct=np.where(document_weight > 0, all_correct, np.nan),
        document_weight=document_weight,
        document_key=np.array([example.key for example in examples], np.int64),
        before_correct=np.concatenate([document.correct for document in under_prior]),
    )
