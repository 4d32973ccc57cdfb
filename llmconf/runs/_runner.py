"""Take each document of a run from its input to its result: sample, score, save and record the truth."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from llmconf._documents.sources import InputDocument, InputProblem
from llmconf._labels.recording import record_answer
from llmconf._scoring import telemetry
from llmconf._scoring.job import recorded_pipeline
from llmconf._scoring.recorded import recorded_to_use
from llmconf._scoring.scorer import InvalidData, SampleSet, Scorer
from llmconf.errors import InputError, NoUsableSample
from llmconf.notes import WarningCode, codes_of
from llmconf.result import Extraction
from llmconf.runs._errors import RequestFailed, RunStopped
from llmconf.runs._inputs import InputItem, document_id_of, needs_model, sample_contents
from llmconf.runs._named_locks import NamedLocks
from llmconf.runs._reading import CORES
from llmconf.runs._results import RunResult
from llmconf.runs._resume import StoredWork, TruthRecorder
from llmconf.runs._task import Task
from llmconf.store import Answer
from llmconf.store._database import Database

if TYPE_CHECKING:
    from llmconf._client.plan import Plan
    from llmconf._labels.gold import GoldLabels
    from llmconf.runs._document_job import DocumentJob, SampleSource
    from llmconf.runs._model_spec import ModelSpec

NO_MODEL = "the document has no recorded samples; name a model with --model openai:NAME or anthropic:NAME"


class _Scored(NamedTuple):
    stored: StoredWork
    result: Extraction[Any]
    from_store: bool


class Runner:
    """Processes the documents of one run. Threads may share one."""

    def __init__(self, database: Database, task: Task, gold_labels: "GoldLabels | None" = None) -> None:
        self.database = database
        self.task = task
        self.scorer = Scorer(database)
        self.ended = threading.Event()
        """Set once no more results are wanted."""
        self._gold_labels = gold_labels
        # With SQLite this work waits on nothing, so threads that overlap only compete for the interpreter.
        self._one_at_a_time = threading.Lock() if database.one_writer else nullcontext()
        # Preparing pages to send decodes them, which takes much memory.
        self._planning = threading.Semaphore(CORES)
        self._document_locks = NamedLocks()

    def recorded_results(self, inputs: Iterable[InputItem]) -> Generator[RunResult, None, None]:
        """Give a result for each input of a run that has no model."""
        for position, item in enumerate(inputs):
            if position == 0 and isinstance(item, InputDocument) and item.samples is None:
                raise InputError(f"{item.where}: {NO_MODEL}")
            yield self.process(item, None)

    def jobs(
        self, inputs: Iterable[InputItem], model: "ModelSpec | None"
    ) -> "Iterator[DocumentJob | InputItem]":
        """Give a job for each input that may need the model, and the others unchanged. Nothing is written."""
        for item in inputs:
            self._match_gold_labels(item.id)
            try:
                if model and needs_model(item):
                    yield self._document_job(self._plans(item, model), model)
                else:
                    yield item
            except InputError as error:
                yield InputProblem(item.where, item.id, str(error))

    def process(
        self,
        item: InputItem,
        source: "SampleSource | None",
        position: int = 0,
        before_waiting: Callable[[], None] = lambda: None,
    ) -> RunResult:
        """Return the result for one input. This raises only what must stop the run.

        `before_waiting` is called if another copy of the document is in progress.
        """
        if isinstance(item, InputProblem):
            self._match_gold_labels(item.id)
            return RunResult(item.id, problem=str(item))
        document_id = document_id_of(item)
        record_truth = self._truth_recorder(item, document_id)
        # A document that comes twice waits for its first copy, and is not paid for again.
        with self._document_locks.holding(document_id, before_waiting):
            try:
                if source and needs_model(item):
                    scored = self._score_with_model(item, source, position)
                else:
                    scored = self._score_recorded(item, document_id)
            except (InputError, NoUsableSample, RequestFailed) as error:
                return RunResult(document_id, problem=f"{item.where}: {error}")
            problem = None
            try:
                scored.stored.supersede_with(scored.result, record_truth)
            except InputError as error:
                problem = f"{item.where}: the truth was not recorded: {error}"
        if WarningCode.DATA_INVALID in codes_of(scored.result.warnings):
            return self._invalid_result(item, scored)
        return RunResult(document_id, scored.result, problem, scored.from_store)

    def _invalid_result(self, item: InputDocument, scored: _Scored) -> RunResult:
        """The caller gets no data that their model rejects. The store has it, for a person to correct."""
        problem = (
            f"{item.where}: every sample fails the validation of {self.task.schema.name}; "
            f"it is saved for review as extraction {scored.result.id}"
        )
        return RunResult(scored.result.document_id, problem=problem, stored=scored.from_store)

    def _score_with_model(self, item: InputDocument, source: "SampleSource", position: int) -> _Scored:
        plans = self._plans(item, source.model)
        with self._one_at_a_time:
            job = self._document_job(plans, source.model, position)
            result = job.stored.up_to_date
        if result:
            return _Scored(job.stored, result, from_store=True)
        with job.span():
            return self._score_and_save(job.stored, source.sample(job, self.scorer))

    def _score_recorded(self, item: InputDocument, document_id: str) -> _Scored:
        if item.samples is None:
            raise InputError(NO_MODEL)
        job = self.task.job(item.document, document_id)
        sample_origin = [sample_contents(item.samples), self.task.options.prompt_version]
        stored = StoredWork(self.database, job, self.task.keys(job, sample_origin))
        if result := stored.up_to_date:
            return _Scored(stored, result, from_store=True)
        pipeline = recorded_pipeline(job)
        samples = recorded_to_use(partial(self.scorer.samples_wanted, job), job, pipeline, item.samples)
        with telemetry.extraction_span(job.doc_class):
            return self._score_and_save(stored, SampleSet(pipeline, samples))

    def _score_and_save(self, stored: StoredWork, samples: SampleSet) -> _Scored:
        """A failure of the store stops the run, which would otherwise spend money that leaves no record."""
        with self._one_at_a_time:
            if self.ended.is_set():
                # The program may exit in a moment, and must not be inside a compiled library then.
                raise RunStopped("the run has ended")
            try:
                record = self.scorer.score(stored.job, samples)
            except InvalidData as invalid:
                record = invalid.record
                telemetry.note_error(invalid)
            if record.document and record.document.file and not self.task.keep_files:
                record = replace(record, document=replace(record.document, file=None))
            self.database.save(replace(record, key=stored.record_key))
        telemetry.note_record(record)
        return _Scored(stored, record.result, from_store=False)

    def _plans(self, item: InputDocument, model: "ModelSpec") -> "list[Plan]":
        return [self._plan(item, each) for each in model.all_models]

    def _plan(self, item: InputDocument, model: "ModelSpec") -> "Plan":
        with self._planning if model.sends_pages else self._one_at_a_time:
            return model.plan(self.task, item.document, item.id)

    def _document_job(self, plans: "list[Plan]", model: "ModelSpec", position: int = 0) -> "DocumentJob":
        # A run without a model starts sooner if it does not load the client's code.
        from llmconf.runs._document_job import DocumentJob

        models, job = model.all_models, plans[0].job
        origins = [each.sample_origin(plan) for each, plan in zip(models, plans, strict=True)]
        keys = self.task.keys(job, origins[0], origins[1:])
        stored = StoredWork(self.database, job, keys)
        first, *others = (
            DocumentJob(models[index], plans[index], stored, samples_key, position * len(models) + index)
            for index, samples_key in enumerate([keys.samples, *keys.other_samples])
        )
        return replace(first, others=tuple(others)) if others else first

    def _match_gold_labels(self, document_id: str | None) -> bool:
        """Note that the input has this document, and return whether the truth file has labels for it."""
        if not self._gold_labels or not document_id:
            return False
        labels = self._gold_labels.lookup(document_id)
        return bool(labels and labels.data)

    def _truth_recorder(self, item: InputDocument, document_id: str) -> TruthRecorder | None:
        if self._gold_labels and self._match_gold_labels(document_id):
            return partial(self._gold_labels.record, self.database)
        if item.truth is None:
            return None
        return lambda result: record_answer(self.database, result.id, Answer(truth=item.truth, source="gold"))
