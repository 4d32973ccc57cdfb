"""Compare two pipelines on the same labelled documents."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from llmconf._pipeline import PipelineKey
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration.metrics import summarize
from llmconf.store._database import Database
from llmconf.store._records import Outcome, PriorExtraction
from llmconf.training._choice import document_keys
from llmconf.training._policies import active_calibrator


@dataclass(frozen=True)
class PipelineFigures:
    """How one of the two pipelines did."""

    pipeline: PipelineKey
    accuracy: float | None
    """The weighted share of labelled fields that are right."""
    by_field: dict[str, float]
    """The same share for each field."""
    brier: float | None = None
    """This and the next two are held out, on the documents that both fits were checked on."""
    ece: float | None = None
    auroc: float | None = None


@dataclass(frozen=True)
class Comparison:
    documents: int
    changed: list[str]
    """The parts of the pipeline that differ."""
    old: PipelineFigures
    new: PipelineFigures
    fixed: int
    """The number of fields outside lists that went from wrong to right."""
    broken: int
    """The number of fields outside lists that went from right to wrong."""


class _Pair(NamedTuple):
    """The ids of a document's labelled extractions under the two pipelines."""

    old_id: str
    new_id: str


class _Outcomes(NamedTuple):
    """The outcomes of one extraction that a fit can use. Both parts are by path."""

    outcomes: dict[str, Outcome]
    fields: dict[str, str]


class _Accuracy:
    """Adds up the weight of one pipeline's outcomes, by field."""

    def __init__(self) -> None:
        self._right: defaultdict[str, float] = defaultdict(float)
        self._total: defaultdict[str, float] = defaultdict(float)

    def add(self, usable: _Outcomes, fields: set[str]) -> None:
        for path, outcome in usable.outcomes.items():
            field = usable.fields[path]
            if field in fields:
                self._total[field] += outcome.weight
                if outcome.correct:
                    self._right[field] += outcome.weight

    def figures(self, pipeline: PipelineKey) -> PipelineFigures:
        by_field = {field: self._right[field] / total for field, total in self._total.items()}
        overall = sum(self._right.values()) / sum(self._total.values()) if self._total else None
        return PipelineFigures(pipeline, overall, by_field)


def compare(
    database: Database, doc_class: str, version: str, histories: Iterable[list[PriorExtraction]]
) -> Comparison | None:
    """Compare the pipeline `version` with the other one that most of the documents went through last.

    `histories` has the extractions of each document, newest first. Returns None if there is no other one.
    """
    pairs_by_pipeline = _pairs_by_old_pipeline(histories, version)
    if not pairs_by_pipeline:
        return None
    old_version, pairs = max(pairs_by_pipeline.items(), key=lambda item: len(item[1]))

    old_accuracy, new_accuracy = _Accuracy(), _Accuracy()
    changes: Counter[str] = Counter()
    for pair in pairs:
        before, after = _usable_outcomes(database, pair.old_id), _usable_outcomes(database, pair.new_id)
        shared_fields = set(before.fields.values()) & set(after.fields.values())
        old_accuracy.add(before, shared_fields)
        new_accuracy.add(after, shared_fields)
        changes.update(
            fixed=_count_fixed(before.outcomes, after.outcomes),
            broken=_count_fixed(after.outcomes, before.outcomes),
        )

    pipelines = {pipeline.version: pipeline for pipeline in database.pipelines(doc_class)}
    old, new = old_accuracy.figures(pipelines[old_version]), new_accuracy.figures(pipelines[version])
    old, new = _with_heldout_metrics(database, doc_class, old, new)
    changed = new.pipeline.changes_from(old.pipeline)
    return Comparison(len(pairs), changed, old, new, changes["fixed"], changes["broken"])


def _pairs_by_old_pipeline(
    histories: Iterable[list[PriorExtraction]], version: str
) -> dict[str, list[_Pair]]:
    pairs = defaultdict(list)
    for history in histories:
        labelled = [extraction for extraction in history if extraction.labelled]
        new = [extraction for extraction in labelled if extraction.pipeline == version]
        old = [extraction for extraction in labelled if extraction.pipeline != version]
        if new and old:
            pairs[old[0].pipeline].append(_Pair(old[0].id, new[0].id))
    return pairs


def _usable_outcomes(database: Database, extraction_id: str) -> _Outcomes:
    labelled = database.get_labelled(extraction_id, contents=False)
    outcomes = {path: outcome for path, outcome in labelled.outcomes.items() if outcome.weight}
    return _Outcomes(outcomes, {path: labelled.record.schema.field_of(path) for path in outcomes})


def _count_fixed(before: dict[str, Outcome], after: dict[str, Outcome]) -> int:
    # The same path within a list need not be the same row in both.
    paths = [path for path in before.keys() & after.keys() if "[" not in path]
    return sum(after[path].correct and not before[path].correct for path in paths)


def _with_heldout_metrics(
    database: Database, doc_class: str, old: PipelineFigures, new: PipelineFigures
) -> tuple[PipelineFigures, PipelineFigures]:
    """Add the metrics of both fits, if there are two and they have documents in common.

    The stored confidences will not do, since a borrowed calibrator was trained on these very documents.
    """
    old_scores = _heldout(database, doc_class, old.pipeline)
    new_scores = _heldout(database, doc_class, new.pipeline)
    if old_scores is None or new_scores is None:
        return old, new
    common = np.intersect1d(document_keys(old_scores), document_keys(new_scores))
    if not len(common):
        return old, new

    def with_metrics(figures: PipelineFigures, scores: HeldOut) -> PipelineFigures:
        scores = scores.of_documents(np.isin(document_keys(scores), common))
        metrics = summarize(scores.confidence, scores.correct, scores.weight)
        return replace(figures, brier=metrics.brier, ece=metrics.ece, auroc=metrics.auroc)

    return with_metrics(old, old_scores), with_metrics(new, new_scores)


def _heldout(database: Database, doc_class: str, pipeline: PipelineKey) -> HeldOut | None:
    stored = active_calibrator(database, doc_class, pipeline)
    return database.load_heldout(stored.version) if stored else None
