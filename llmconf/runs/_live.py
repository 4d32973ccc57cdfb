"""Call the model now, for many documents at once, and keep each reply as it arrives."""

import threading
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

from llmconf._client import send_sync
from llmconf._client.capabilities import CapabilityCache
from llmconf._client.sampler import Sampler
from llmconf._client.transport import Sender
from llmconf._scoring import telemetry
from llmconf._scoring.scorer import SampleSet, SamplesWanted, Scorer
from llmconf.providers import _errors
from llmconf.providers._http import is_http
from llmconf.providers._rejections import rejections
from llmconf.providers._sdk_internals import without_retries
from llmconf.providers.reply import Reply, SampleRequest
from llmconf.runs._budget import Budget
from llmconf.runs._document_job import DocumentJob
from llmconf.runs._document_sources import DocumentSources, GivenUp
from llmconf.runs._errors import CostLimit, RequestFailed, RunStopped
from llmconf.runs._inputs import InputItem, file_size, needs_model
from llmconf.runs._kept_replies import KeptReply, save_reply
from llmconf.runs._limiter import RequestLimiter, Reservation
from llmconf.runs._model_spec import ModelSpec
from llmconf.runs._pool import in_order
from llmconf.runs._results import RunResult
from llmconf.runs._runner import Runner

_FAILURES_IN_AN_OUTAGE = 20
"""After this many documents in a row get no reply, the provider is taken to be down."""
_DOCUMENT_AT_FAULT = (400, 413, 422)
"""These statuses mean that one request is bad, so they do not count toward an outage."""
_REPLY_LOST = (None, 200, 504, 524)
"""The reply may have been lost: there was no status, the body was unusable, or a gateway timed out."""
_WORKERS_PER_SLOT = 2
"""The spare workers score and save while the others keep every slot filled."""


class LiveSource:
    """Gets a run's samples from calls that are made now."""

    def __init__(self, runner: Runner, budget: Budget, concurrency: int, given_up: GivenUp) -> None:
        self.model = budget.model
        self.budget = budget
        self.limiter = RequestLimiter(budget, concurrency)
        self.given_up = given_up
        self._runner = runner
        self._capabilities = CapabilityCache()
        self._failures_in_a_row: Counter[str] = Counter()
        self._clients: dict[str, Any] = {}
        """This and the count of failures are by the model's name."""
        self._checked: set[str] = set()
        self._starting = threading.Lock()

    def results(self, inputs: Iterable[InputItem]) -> Generator[RunResult, None, None]:
        """Give a result for each input, in order."""
        workers = _WORKERS_PER_SLOT * self.limiter.size
        # Recorded documents go one by one, so that each one's history is the same in every run.
        return in_order(
            self._process,
            enumerate(inputs),
            workers,
            serial=lambda item: not needs_model(item[1]),
            size=lambda item: file_size(item[1]),
            on_end=self._end,
        )

    def _end(self) -> None:
        """Leave the documents in progress nothing to do but keep their replies, which are paid for."""
        self._runner.ended.set()
        self.limiter.stop(RunStopped("the run has ended"))

    def sample(self, job: DocumentJob, scorer: Scorer) -> SampleSet:
        document = DocumentSources(job, scorer, self._sampler, self.given_up)
        try:
            for samplers in document.steps():
                self._take_step(job, samplers)
            return document.sample_set()
        except Exception as error:
            if not _errors.is_provider_error(error):
                raise
            if self._is_down(error, job):
                raise self.limiter.stop(job.model.run_stopped(error, job.text)) from None
            raise RequestFailed(f"the request failed: {job.model.explain(error, job.text)}") from None

    def _sampler(self, job: DocumentJob, wanted: SamplesWanted) -> Sampler:
        return job.sampler(wanted, self._capabilities)

    def _take_step(self, first: DocumentJob, samplers: Sequence[tuple[DocumentJob, Sampler]]) -> None:
        """Ask these models at the same time. A reply is kept when it comes, so each one is waited for."""
        asked = {job.position for job, _ in samplers}
        for job in (first, *first.others):
            if job.position not in asked:
                self.limiter.give_up_turn(job.position)
        threads = [send_sync.in_thread(partial(self._draw, *other)) for other in samplers[1:]]
        try:
            self._draw(*samplers[0])
        finally:
            wait(threads)
        for thread in threads:
            thread.result()

    def _draw(self, job: DocumentJob, sampler: Sampler) -> None:
        limiter = _DocumentLimiter(self, job)

        def on_reply(reply: Reply) -> Reply:
            reply = self._charge_and_save(job, reply)
            # A slot is freed only now, so that a killed run repeats no more requests than there are slots.
            limiter.release_slot()
            return reply

        try:
            sender = Sender(job.plan, self._client_without_retries(job.model), job.model.client.max_retries)
            send_sync.run(sampler, sender, limiter, on_reply)
        except _GaveUp:
            sampler.stop()
        finally:
            self.limiter.give_up_turn(job.position)
        if job.model.is_other and (error := sampler.error) and self._is_down(error, job):
            self.given_up.add(job.model, job.model.explain(error, job.text))

    def check_ready(self, model: ModelSpec) -> None:
        """Fail on a missing key or an unwritable store before the first request is paid for."""
        with self._starting:
            if model.name not in self._checked:
                self.budget.check_ready(model)
                self._runner.database.check_writable()
                self._checked.add(model.name)

    def _process(self, numbered: tuple[int, InputItem]) -> RunResult:
        position, item = numbered
        model_count = len(self.model.all_models)

        def give_up_turn() -> None:
            for index in range(model_count):
                self.limiter.give_up_turn(position * model_count + index)

        try:
            return self._runner.process(item, self, position, before_waiting=give_up_turn)
        except CostLimit:
            # The earlier documents go on, and the run ends when this one's result is due.
            raise
        except Exception as error:
            self.limiter.stop(error)
            raise
        finally:
            give_up_turn()

    def _client_without_retries(self, model: ModelSpec) -> Any:
        """The client is made on first use, so that a run of recorded documents loads no SDK."""
        with self._starting:
            if model.name not in self._clients:
                self._clients[model.name] = without_retries(model.client)
        return self._clients[model.name]

    def _charge_and_save(self, job: DocumentJob, reply: Reply) -> Reply:
        reply = self.budget.charge(job.model, reply, job.plan.request.input_tokens)
        telemetry.note_usage(reply.usage)
        kept = KeptReply(reply, job.model.length_limit)
        save_reply(
            self._runner.database, job.samples_key, job.plan.job.document_id, job.plan.job.doc_class, kept
        )
        self._failures_in_a_row[job.model.name] = 0
        return reply

    def _is_down(self, error: Exception, job: DocumentJob) -> bool:
        """Count a document that got no reply, and return whether the model should be treated as down."""
        name, status = job.model.name, _errors.status(error)
        if status not in _DOCUMENT_AT_FAULT and not _errors.is_too_large(error):
            self._failures_in_a_row[name] += 1
        is_outage = self._failures_in_a_row[name] >= _FAILURES_IN_AN_OUTAGE
        return is_outage or self.is_unknown_model(error, job.model)

    def is_unknown_model(self, error: Exception, model: ModelSpec) -> bool:
        return _errors.status(error) == HTTPStatus.NOT_FOUND and not self.budget.costs[model.name].requests


class _GaveUp(Exception):
    """The run gave up on another model while this document waited to ask it."""


class _DocumentLimiter:
    """The `send_sync.Limiter` of one document, which takes its slots and money from the run's limiter."""

    def __init__(self, source: LiveSource, job: DocumentJob) -> None:
        self.stopped = source.limiter.stopped
        self._source = source
        self._limiter = source.limiter
        self._job = job
        self._reservation: Reservation | None = None
        self._largest_n = 1
        self._fatal_error: BaseException | None = None

    @contextmanager
    def admit(self, requests: Sequence[SampleRequest]) -> Iterator[Sequence[SampleRequest]]:
        requests = requests[: self._limiter.size]
        try:
            self._source.check_ready(self._job.model)
            self._reservation = self._limiter.acquire(self._job, requests)
            if self._source.given_up.reason(self._job.model):
                raise _GaveUp
            admitted = requests[: self._reservation.money.requests]
            self._largest_n = max(request.n for request in admitted)
            yield admitted
        except (CostLimit, _GaveUp):
            raise
        except BaseException as error:
            self._limiter.stop(error)
            raise
        finally:
            if self._reservation:
                self._limiter.release(self._reservation)
                self._reservation = None
        # The round's other replies are kept by now. The document must not be scored with only those.
        if self._fatal_error:
            raise self._fatal_error

    def admit_more(self, requests: Sequence[SampleRequest]) -> bool:
        if self._reservation is None or self._source.given_up.reason(self._job.model):
            return False
        if not self._limiter.extend(self._reservation, self._job, requests):
            return False
        self._largest_n = max(self._largest_n, *(request.n for request in requests))
        return True

    @contextmanager
    def attempt(self) -> Iterator[bool]:
        try:
            yield not self.stopped.is_set()
        except Exception as error:
            model = self._job.model
            # Stop while this request still has its slot, or the next document would take it and go out.
            is_fatal = _errors.is_fatal(error) or (
                self._source.is_unknown_model(error, model) and not rejections(error)
            )
            if is_fatal and model.is_other:
                self._source.given_up.add(model, model.explain(error, self._job.text))
            elif is_fatal:
                self._fatal_error = self._limiter.stop(model.run_stopped(error, self._job.text))
            elif _may_be_charged_for(error):
                self._charge_lost_reply()
            raise

    def _charge_lost_reply(self) -> None:
        try:
            self._source.budget.charge_lost_reply(self._job, self._largest_n)
        except CostLimit as limit:
            self._fatal_error = self._limiter.stop(limit)

    def release_slot(self) -> None:
        if self._reservation:
            self._limiter.release_slot(self._reservation)


def _may_be_charged_for(error: Exception) -> bool:
    """Whether the provider may have answered the request, and the reply was lost or damaged on its way."""
    if is_http(error.__cause__, "ConnectError", "ConnectTimeout"):
        return False
    return _errors.is_provider_error(error) and _errors.status(error) in _REPLY_LOST
