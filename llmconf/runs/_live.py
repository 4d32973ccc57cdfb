"""Call the model now, for many documents at once, and keep each reply as it arrives."""

import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

import httpx2

from llmconf._client import send_sync
from llmconf._client.capabilities import CapabilityCache
from llmconf._client.transport import Sender
from llmconf._scoring.scorer import SampleSet, Scorer
from llmconf.providers import _errors
from llmconf.providers.reply import Reply, SampleRequest
from llmconf.runs._budget import Budget
from llmconf.runs._document_job import DocumentJob
from llmconf.runs._errors import CostLimit, RequestFailed, RunStopped
from llmconf.runs._inputs import InputItem, file_size, needs_model
from llmconf.runs._kept_replies import KeptReply, save_reply
from llmconf.runs._limiter import RequestLimiter, Reservation
from llmconf.runs._pool import in_order
from llmconf.runs._results import RunResult
from llmconf.runs._runner import Runner

_FAILURES_IN_AN_OUTAGE = 20
"""After this many documents in a row get no reply, the provider is taken to be down."""
_DOCUMENT_AT_FAULT = (400, 413, 422)
"""The statuses that blame one request, and so are no sign of an outage."""
_REPLY_LOST = (None, 200, 504, 524)
"""No status at all, a body that is no reply, and the statuses of a gateway that stopped waiting."""
_WORKERS_PER_SLOT = 2
"""The spare workers score and save while the others keep every slot filled."""
_SHUTDOWN_SECONDS = 5.0
"""How long a stopped run waits for the replies in flight, which are paid for."""


class LiveSource:
    """Gets a run's samples from calls that are made now."""

    def __init__(self, runner: Runner, budget: Budget, concurrency: int) -> None:
        self.model = budget.model
        self.budget = budget
        self.limiter = RequestLimiter(budget, concurrency)
        self._runner = runner
        self._capabilities = CapabilityCache()
        self._failures_in_a_row = 0
        self._client: Any = None
        self._checked = False
        self._starting = threading.Lock()

    def results(self, inputs: Iterable[InputItem]) -> Generator[RunResult, None, None]:
        """Give a result for each input, in order."""
        workers = _WORKERS_PER_SLOT * self.limiter.size
        try:
            # Recorded documents go one by one, so that each one's history is the same in every run.
            yield from in_order(
                self._process,
                enumerate(inputs),
                workers,
                serial=lambda item: not needs_model(item[1]),
                size=lambda item: file_size(item[1]),
            )
        finally:
            self.limiter.stop(RunStopped("the run has ended"))
            self.limiter.wait_until_idle(_SHUTDOWN_SECONDS)

    def sample(self, job: DocumentJob, scorer: Scorer) -> SampleSet:
        sampler = job.sampler(scorer, self._capabilities)
        sender = Sender(job.plan, self._client_without_retries(), self.model.client.max_retries)
        limiter = _DocumentLimiter(self, job)

        def on_reply(reply: Reply) -> Reply:
            reply = self._charge_and_save(job, reply)
            # A slot is freed only now, so that a killed run repeats no more requests than there are slots.
            limiter.release_slot()
            return reply

        try:
            send_sync.run(sampler, sender, limiter, on_reply)
            return sampler.sample_set()
        except Exception as error:
            if not _errors.is_provider_error(error):
                raise
            raise self._failure(error, job) from None
        finally:
            self.limiter.give_up_turn(job.position)

    def check_ready(self) -> None:
        """Fail on a missing key or an unwritable store before the first request is paid for."""
        with self._starting:
            if not self._checked:
                self.model.require_key()
                self._runner.database.check_writable()
                self._checked = True

    def _process(self, numbered: tuple[int, InputItem]) -> RunResult:
        position, item = numbered
        give_up_turn = partial(self.limiter.give_up_turn, position)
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

    def _client_without_retries(self) -> Any:
        """The client is made on first use, so that a run of recorded documents loads no SDK."""
        with self._starting:
            if self._client is None:
                self._client = self.model.client.with_options(max_retries=0)
        return self._client

    def _charge_and_save(self, job: DocumentJob, reply: Reply) -> Reply:
        reply = self.budget.charge(reply, job.plan.request.input_tokens)
        kept = KeptReply(reply, self.model.length_limit)
        save_reply(self._runner.database, job.samples_key, job.plan.job.document_id, kept)
        self._failures_in_a_row = 0
        return reply

    def _failure(self, error: Exception, job: DocumentJob) -> BaseException:
        """Return the error for a document that got no reply, and stop the run if no other will get one."""
        status = _errors.status(error)
        if status not in _DOCUMENT_AT_FAULT and not _errors.is_too_large(error):
            self._failures_in_a_row += 1
        unknown_model = status == HTTPStatus.NOT_FOUND and not self.budget.requests
        if unknown_model or self._failures_in_a_row >= _FAILURES_IN_AN_OUTAGE:
            return self.limiter.stop(self.model.run_stopped(error, job.text))
        return RequestFailed(f"the request failed: {self.model.explain(error, job.text)}")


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
            self._source.check_ready()
            self._reservation = self._limiter.acquire(self._job, requests)
            admitted = requests[: self._reservation.allowance.requests]
            self._largest_n = max(request.n for request in admitted)
            yield admitted
        except CostLimit:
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

    @contextmanager
    def attempt(self) -> Iterator[bool]:
        try:
            yield not self.stopped.is_set()
        except Exception as error:
            if _errors.is_fatal(error):
                self._fatal_error = self._limiter.stop(self._source.model.run_stopped(error, self._job.text))
            elif _may_be_charged_for(error):
                self._charge_lost_reply()
            raise

    def _charge_lost_reply(self) -> None:
        try:
            self._source.budget.charge_lost_reply(self._job.plan.request, self._largest_n)
        except CostLimit as limit:
            self._fatal_error = self._limiter.stop(limit)

    def release_slot(self) -> None:
        if self._reservation:
            self._limiter.release_slot(self._reservation)


def _may_be_charged_for(error: Exception) -> bool:
    """Whether the provider may have answered the request, and the reply was lost or damaged on its way."""
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
        return False
    return _errors.is_provider_error(error) and _errors.status(error) in _REPLY_LOST
