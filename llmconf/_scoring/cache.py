"""What a worker knows of a class, kept in step with the store by one small read per extraction."""

import threading
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from llmconf._pipeline import PipelineKey
from llmconf._schema import Schema
from llmconf._scoring.job import Job
from llmconf._signals.context_words import NO_CONTEXT_WORDS, ContextWords
from llmconf._signals.feature_table import FeatureTable
from llmconf._signals.history import History, Review, review_of
from llmconf._thresholds.policy import Threshold
from llmconf.calibration._heldout import Floats
from llmconf.calibration._model.calibrator import Calibrator, prior
from llmconf.notes import Note, WarningCode
from llmconf.result import Calibration

if TYPE_CHECKING:
    from llmconf.store._database import Database
    from llmconf.store._records import LeafOutcome
    from llmconf.store._stored_calibrator import StoredCalibrator

K = TypeVar("K")
V = TypeVar("V")

_Entry = tuple[Review, frozenset[str]]
"""A review, with the names of its document."""

WINDOW = 50_000
"""The latest labelled fields of a class that `history` and a fit use."""


@dataclass(frozen=True)
class ActiveCalibrator:
    """The calibrator for a pipeline, and on what terms."""

    calibrator: Calibrator
    calibration: Calibration
    cues: ContextWords = NO_CONTEXT_WORDS
    threshold: Threshold | None = None
    warning: Note | None = None


def built_in_prior(pipeline: PipelineKey, warning: Note | None = None) -> ActiveCalibrator:
    return ActiveCalibrator(prior(), Calibration("prior", None, pipeline.version), warning=warning)


def _stored_model(
    stored: "StoredCalibrator", pipeline: PipelineKey, own: bool, warning: Note | None = None
) -> ActiveCalibrator:
    calibrator = stored.model
    calibration = Calibration(
        "fitted" if own else "borrowed", stored.version, pipeline.version, stored.doc_class
    )
    threshold = stored.threshold if own else None
    return ActiveCalibrator(
        calibrator, calibration, ContextWords.from_json(calibrator.cues), threshold, warning
    )


def _choose(database: "Database", job: Job, pipeline: PipelineKey) -> ActiveCalibrator:
    def nearest(doc_class: str) -> "StoredCalibrator | None":
        active = database.active_calibrators(doc_class)
        return min(active, key=lambda stored: len(pipeline.changes_from(stored.pipeline)), default=None)

    if stored := nearest(job.doc_class):
        if not (changed := pipeline.changes_from(stored.pipeline)):
            return _stored_model(stored, pipeline, True)
        warning = Note(
            WarningCode.PIPELINE_CHANGED,
            f"the {' and '.join(changed)} changed since {job.doc_class!r} was fitted, so its calibrator is "
            "borrowed and nothing is accepted until `llmconf fit` has labels from this pipeline",
        )
        return _stored_model(stored, pipeline, False, warning)
    if job.options.borrow_from is None:
        return built_in_prior(pipeline)
    if stored := nearest(job.options.borrow_from):
        return _stored_model(stored, pipeline, False)
    return built_in_prior(
        pipeline,
        Note(
            WarningCode.NOTHING_TO_BORROW,
            f"{job.options.borrow_from!r} has no fit to borrow, so the built-in prior was used",
        ),
    )


class RecentReviews:
    """A class's latest reviews, by document, so that each can be left out of its own score."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.history = History()
        self.seq = 0
        self._order: deque[_Entry] = deque()
        self._by_name: dict[str, dict[_Entry, None]] = {}

    def add(self, verdicts: "list[LeafOutcome]") -> None:
        for verdict in verdicts:
            self.seq = verdict.seq
            if node := self.schema.fields.get(verdict.field):
                names = frozenset({verdict.document_id, verdict.text_digest or verdict.document_id})
                entry = (review_of(node, verdict.value, verdict.truth, verdict.correct), names)
                # A document that is extracted again confirms nothing twice.
                if entry not in self._by_name.get(verdict.document_id, ()):
                    self.history.add(entry[:1])
                    self._order.append(entry)
                    for name in names:
                        self._by_name.setdefault(name, {})[entry] = None
        while len(self._order) > WINDOW:
            entry = self._order.popleft()
            self.history.add(entry[:1], -1)
            for name in entry[1]:
                del self._by_name[name][entry]
                if not self._by_name[name]:
                    del self._by_name[name]

    def of(self, job: Job) -> list[Review]:
        entries = {entry: None for name in job.names for entry in self._by_name.get(name, ())}
        return [review for review, _ in entries]


class ClassCache:
    """Of one class in one store. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._models: dict[tuple[str, str | None], tuple[tuple[int, int], ActiveCalibrator]] = {}
        self._reviews: dict[str, RecentReviews] = {}
        self._removals = 0

    def refresh(
        self, database: "Database", job: Job, pipeline: PipelineKey
    ) -> tuple[ActiveCalibrator, RecentReviews]:
        revision = database.revision(job.doc_class)
        stamp = (
            revision.calibrators,
            database.revision(job.options.borrow_from).calibrators if job.options.borrow_from else 0,
        )
        with self._lock:
            name = (pipeline.version, job.options.borrow_from)
            if name not in self._models or self._models[name][0] != stamp:
                self._models = _recent(self._models) | {name: (stamp, _choose(database, job, pipeline))}
            if revision.removals != self._removals:
                self._reviews, self._removals = {}, revision.removals
            if job.schema.digest not in self._reviews:
                self._reviews = _recent(self._reviews, 3) | {job.schema.digest: RecentReviews(job.schema)}
            reviews = self._reviews[job.schema.digest]
            if reviews.seq < revision.outcomes:
                reviews.add(database.leaf_outcomes(job.doc_class, reviews.seq, WINDOW))
                reviews.seq = max(reviews.seq, revision.outcomes)
            return self._models[name][1], reviews

    def table(
        self, job: Job, feature_table: FeatureTable, model: ActiveCalibrator, reviews: RecentReviews
    ) -> Floats:
        with self._lock, reviews.history.without(reviews.of(job)):
            return feature_table.table(reviews.history, model.cues)


def _recent(cache: dict[K, V], most: int = 31) -> dict[K, V]:
    return dict(list(cache.items())[-most:])
