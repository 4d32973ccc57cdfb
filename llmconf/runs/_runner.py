"""Each document of a run, from its entry to its line of output."""

import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeGuard
from weakref import WeakValueDictionary

from llmconf._documents.sources import InputDocument, InputProblem
from llmconf._labels.recording import record_answer
from llmconf._pipeline import digest
from llmconf._sample import Sample
from llmconf._scoring.job import recorded_pipeline
from llmconf._scoring.recorded import first_samples
from llmconf._scoring.scorer import SampleSet, Scorer
from llmconf.errors import InputError, NoUsableSample
from llmconf.notes import Note, WarningCode
from llmconf.result import Extraction
from llmconf.runs._errors import RequestFailed, RunStopped
from llmconf.runs._pool import in_order
from llmconf.runs._resume import StoredWork, TruthRecorder
from llmconf.runs._task import Task
from llmconf.store import Answer
from llmconf.store._database import Database

if TYPE_CHECKING:
    from llmconf._labels.gold import GoldLabels
    from llmconf.runs._document_job import DocumentJob, SampleSource
    from llmconf.runs._live import Live
    from llmconf.runs._model_spec import ModelSpec

NO_MODEL = "the document has no recorded samples; name a model with --model openai:NAME or anthropic:NAME"
_GRACE = 5.0
"""Seconds that a stopped run waits for the replies in flight, which are paid for."""

Entries = Iterable[InputDocument | InputProblem]


@dataclass(frozen=True)
class RunResult:
    document_id: str | None
    result: Extraction[Any] | None = None
    problem: str | None = None
    """Names the place in the input. With a result, it is the truth that could not be recorded."""
    stored: bool = False
    """An earlier run made this result."""

    def to_dict(self) -> dict[str, Any]:
        if self.result is None:
            return {"document_id": self.document_id, "data": None, "error": self.problem}
        warnings = list(self.result.warnings)
        if self.problem:
            warnings.append(Note(WarningCode.TRUTH_NOT_RECORDED, self.problem))
        return replace(self.result, warnings=warnings).to_dict()


class Runner:
    """Threads may share one."""

    def __init__(self, database: Database, task: Task, truth: "GoldLabels | None" = None) -> None:
        self.database, self.task, self.truth = database, task, truth
        self.scorer = Scorer(database)
        # Against a file this work waits on nothing, so threads that overlap only fight for the interpreter.
        self._turn = threading.Lock() if database.one_writer else nullcontext()
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._locking = threading.Lock()

    def recorded(self, entries: Entries) -> Generator[RunResult, None, None]:
        """With no model to ask."""
        for number, entry in enumerate(entries):
            if not number and isinstance(entry, InputDocument) and entry.samples is None:
                raise InputError(f"{entry.where}: {NO_MODEL}")
            yield self.line(entry, None)

    def live(self, entries: Entries, live: "Live") -> Generator[RunResult, None, None]:
        def work(numbered: tuple[int, InputDocument | InputProblem]) -> RunResult:
            position, entry = numbered
            try:
                return self.line(entry, live, position)
            except Exception as error:
                live.places.stop(error)
                raise

        # Spare workers score and store while the others keep every place in flight filled.
        workers = 2 * live.concurrency
        try:
            # Recorded documents go in order, so that each one's history is the same in every run.
            yield from in_order(work, enumerate(entries), workers, lambda each: not _needs_model(each[1]))
        finally:
            live.places.stop(RunStopped("the run has ended"))
            live.places.drain(_GRACE)

    def orders(
        self, entries: Entries, model: "ModelSpec | None"
    ) -> "Iterator[DocumentJob | InputDocument | InputProblem]":
        """An order for each entry that may need the model. Nothing is scored or written."""
        for entry in entries:
            self._meet(entry.id)
            try:
                yield self._order(entry, model) if model and _needs_model(entry) else entry
            except InputError as error:
                yield InputProblem(entry.where, entry.id, str(error))

    def line(
        self, entry: InputDocument | InputProblem, buyer: "SampleSource | None", position: int = 0
    ) -> RunResult:
        """Raises only what must stop the run."""
        if isinstance(entry, InputProblem):
            self._meet(entry.id)
            return RunResult(entry.id, problem=str(entry))
        text = entry.document.text
        name = entry.id or digest(text if text.strip() else _contents(entry.samples or []))
        label = self._label(entry, name)
        # A document that comes twice waits for its first copy, and is not paid for again.
        with self._lock(name):
            try:
                ledger, result, stored = self._result(entry, name, buyer, position)
            except (InputError, NoUsableSample, RequestFailed) as error:
                return RunResult(name, problem=f"{entry.where}: {error}")
            try:
                ledger.settle(result, label)
            except InputError as error:
                return RunResult(name, result, f"{entry.where}: the truth was not recorded: {error}", stored)
        return RunResult(name, result, stored=stored)

    def _result(
        self, entry: InputDocument, name: str, buyer: "SampleSource | None", position: int
    ) -> tuple[StoredWork, Extraction[Any], bool]:
        if buyer and _needs_model(entry):
            with self._turn:
                order = self._order(entry, buyer.model, position)
                stored = order.ledger.current
            if stored:
                return order.ledger, stored, True
            return order.ledger, self._score_and_save(order.ledger, buyer.sample(order, self.scorer)), False
        if entry.samples is None:
            raise InputError(NO_MODEL)
        job, version = self.task.job(entry.document, name), self.task.options.prompt_version
        ledger = StoredWork(self.database, job, self.task.keys(job, [_contents(entry.samples), version]))
        if stored := ledger.current:
            return ledger, stored, True
        pipeline = recorded_pipeline(job)
        samples = first_samples(partial(self.scorer.samples_wanted, job), pipeline, entry.samples)
        return ledger, self._score_and_save(ledger, SampleSet(pipeline, samples)), False

    def _score_and_save(self, ledger: StoredWork, drawn: SampleSet) -> Extraction[Any]:
        """A failure of the store stops the run, which would otherwise spend money that leaves no record."""
        with self._turn:
            record = self.scorer.score(ledger.job, drawn)
            self.database.save(replace(record, key=ledger.key))
        return record.result

    def _order(self, entry: InputDocument, model: "ModelSpec", position: int = 0) -> "DocumentJob":
        from llmconf.runs._document_job import DocumentJob

        plan = model.plan(self.task, entry.document, entry.id)
        keys = self.task.keys(plan.job, model.source(plan))
        return DocumentJob(model, plan, StoredWork(self.database, plan.job, keys), position)

    def _lock(self, name: str) -> threading.Lock:
        with self._locking:
            return self._locks.setdefault(name, threading.Lock())

    def _meet(self, document_id: str | None) -> bool:
        """Whether the file of right answers has any for this document."""
        labels = self.truth.lookup(document_id) if self.truth and document_id else None
        return bool(labels and labels.data)

    def _label(self, entry: InputDocument, document_id: str) -> TruthRecorder | None:
        if (truth := self.truth) and self._meet(document_id):
            return lambda result: truth.record(self.database, result)
        if entry.truth is None:
            return None
        return lambda result: record_answer(
            self.database, result.id, Answer(truth=entry.truth, source="gold")
        )


def _needs_model(entry: InputDocument | InputProblem) -> TypeGuard[InputDocument]:
    return isinstance(entry, InputDocument) and not entry.samples


def _contents(samples: list[Sample]) -> list[dict[str, Any]]:
    """Without their sources, so that a line of input keeps its key when they are added to it."""
    return [replace(sample, model=None, prompt=None).to_json() for sample in samples]
