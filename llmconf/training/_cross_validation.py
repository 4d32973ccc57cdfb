"""Cross-validate a new fit beside the calibrator that it would replace."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from llmconf._signals.history import History
from llmconf._thresholds.policy import Threshold
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._model.calibrator import Calibrator, prior
from llmconf.store._stored_calibrator import ScoreColumns
from llmconf.training._contributions import ScoredFold, signal_contributions
from llmconf.training._examples import Example, count_groups
from llmconf.training._fewer_samples import CountScores, can_compare_counts, score_counts, to_columns
from llmconf.training._fold_scoring import FoldScorer, Scores, WithWords, signals_of
from llmconf.training._overruling import Overrulings, grounds_shown_safe, with_acceptable
from llmconf.training._scored import ScoredDocument
from llmconf.training._train import reviews_of, split_by_group, train

FOLDS = 5

_FOLDS_OF_MANY, _MANY_DOCUMENTS = 4, 800
"""From this many documents on, a fold fewer hardly changes the held-out scores, and saves one training."""

Contributions = dict[str, float]


class Evaluation:
    """A calibrator's held-out scores, and how much each signal contributes to them."""

    def __init__(
        self,
        heldout: HeldOut,
        contributions: Contributions | Callable[[], Contributions],
        overrulings: Overrulings | None = None,
        by_sample_count: dict[str, ScoreColumns] | None = None,
    ) -> None:
        """`contributions` may be a function, so that they are computed only for the chosen calibrator."""
        self.heldout = heldout
        self._contributions = contributions
        self.overrulings = overrulings
        self.by_sample_count = by_sample_count or {}

    def safe_grounds(self) -> list[str]:
        """Name the grounds on which these held-out choices overruled the samples safely."""
        return grounds_shown_safe(self.heldout, self.overrulings) if self.overrulings else []

    def accepting(self, grounds: Sequence[str]) -> "Evaluation":
        """Return the evaluation of a calibrator that accepts outvoted values on these grounds."""
        if self.overrulings is None:
            return self
        heldout = with_acceptable(self.heldout, self.overrulings, grounds)
        return Evaluation(heldout, self._contributions, by_sample_count=self.by_sample_count)

    @cached_property
    def contributions(self) -> Contributions:
        return self._contributions() if callable(self._contributions) else self._contributions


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
        examples: The labelled documents. Near copies are in the same fold.
        history: The reviews of the class. Each fold's own are left out while it is scored.
        base: The calibrator that the new fit is shrunk toward.
        incumbent: The calibrator that stays if the new fit is no better.
        adaptive: Score each document on the samples that "auto" would have drawn under the new fit.
        threshold: The cutoffs near which "auto" draws a second sample.
    """
    by_position: dict[int, Scores] = {}
    new_folds, incumbent_folds = [], []
    by_count: list[CountScores] = []
    compares_counts = not adaptive and can_compare_counts(examples)
    others = WithWords.of(incumbent), WithWords.of(prior())
    fold_count = _FOLDS_OF_MANY if count_groups(examples) >= _MANY_DOCUMENTS else FOLDS
    for positions in split_by_group(examples, fold_count):
        fold = [examples[position] for position in positions]
        groups = {example.group for example in fold}
        with history.without(reviews_of(fold)):
            new = train([example for example in examples if example.group not in groups], history, base)
            scorer = FoldScorer(fold[0].columns, history, WithWords.of(new), *others, adaptive, threshold)
            by_position |= scorer.score({position: examples[position] for position in positions})
            recent = [position for position in positions if examples[position].measurement]
            under_new = [by_position[position].new for position in recent]
            if compares_counts:
                by_count += score_counts([examples[at] for at in recent], under_new, scorer.under_new)
        new_folds.append(ScoredFold(new, under_new))
        incumbent_folds.append(ScoredFold(incumbent, [by_position[at].incumbent for at in recent]))
    held_out = [examples[position] for position in sorted(by_position)]
    all_scores = [by_position[position] for position in sorted(by_position)]
    evaluation = partial(_evaluation, held_out, all_scores, to_columns(by_count))
    return (
        evaluation([scores.new for scores in all_scores], new_folds),
        evaluation([scores.incumbent for scores in all_scores], incumbent_folds),
    )


def _evaluation(
    examples: Sequence[Example],
    scores: list[Scores],
    by_sample_count: dict[str, ScoreColumns],
    scored: list[ScoredDocument],
    folds: list[ScoredFold],
) -> Evaluation:
    with_documents = [fold for fold in folds if fold.documents]
    contributions = partial(signal_contributions, examples[0].columns, with_documents)
    overrulings = Overrulings(
        np.array([grounds for document in scored for grounds in document.grounds], str),
        [document.document_grounds for document in scored],
    )
    return Evaluation(_heldout(examples, scores, scored), contributions, overrulings, by_sample_count)


def _heldout(examples: Sequence[Example], scores: list[Scores], scored: list[ScoredDocument]) -> HeldOut:
    under_prior = [of_document.prior for of_document in scores]
    signals = [
        signals_of(example, document) if example.measurement else document.matrix
        for example, document in zip(examples, scored, strict=True)
    ]
    # A list whose rows are aligned otherwise today has lost its labels, and leaves its document incomplete.
    is_complete = [document.weight.all() for document in scored]
    document_weight = np.where(is_complete, [example.document_weight for example in examples], 0.0)
    all_correct = [document.correct.all() for document in scored]
    return HeldOut(
        confidence=np.concatenate([document.confidence for document in scored]),
        before=np.concatenate([document.confidence for document in under_prior]),
        correct=np.concatenate([document.correct for document in scored]),
        weight=np.concatenate([document.weight for document in scored]),
        document=np.repeat(np.arange(len(scored)), [len(document.fields) for document in scored]),
        field=np.concatenate([np.array(document.fields, str) for document in scored]),
        signals=np.concatenate(signals),
        document_confidence=np.array([document.document_confidence for document in scored]),
        document_correct=np.where(document_weight > 0, all_correct, np.nan),
        document_weight=document_weight,
        document_key=np.array([example.key for example in examples], np.int64),
        before_correct=np.concatenate([document.correct for document in under_prior]),
        outvoted=np.concatenate([document.outvoted for document in scored]),
        document_outvoted=np.array([bool(document.document_grounds) for document in scored]),
        document_group=np.array([example.group for example in examples], np.int64),
        stands_for=np.concatenate([of_document.stands_for for of_document in scores]),
        document_length=np.array([document.document_length for document in scored], np.float64),
    )
