"""A run in batches: gather the requests that the documents need, send them, wait, and repeat until done."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator
from http import HTTPStatus
from itertools import takewhile
from typing import NamedTuple

from llmconf._client.capabilities import CapabilityCache, fallback_for
from llmconf._client.sampler import Sampler
from llmconf._scoring.scorer import SampleSet, Scorer
from llmconf.providers import _errors
from llmconf.providers.reply import SampleRequest
from llmconf.runs._batch.api import BatchResult, error_of
from llmconf.runs._batch.jobs import BatchJobs, FailedRequest
from llmconf.runs._batch.probe import Probe
from llmconf.runs._budget import Allowance, Budget
from llmconf.runs._document_job import DocumentJob
from llmconf.runs._errors import CostLimit, RequestFailed
from llmconf.runs._inputs import InputItem
from llmconf.runs._results import RunResult
from llmconf.runs._runner import Runner

_RETRYABLE_ATTEMPTS = 3
"""How often a request is sent if it expires, or meets a fault of the provider's."""
_MAX_ATTEMPTS = 12
"""How often one sample is requested, whatever went wrong."""

ReadInputs = Callable[[int], Iterator[InputItem]]
"""Reads a run's inputs, from this position on."""


class _Failure(NamedTuple):
    sample_request: SampleRequest
    error: Exception


class BatchSource:
    """Gets a run's samples through the provider's batch API."""

    def __init__(self, runner: Runner, budget: Budget, on_message: Callable[[str], None]) -> None:
        self.model = budget.model
        self._runner = runner
        self._budget = budget
        self._batches = BatchJobs(runner.database, runner.task, budget, on_message)
        self._capabilities = CapabilityCache()
        self._probe = Probe(self._capabilities)
        self._settled = 0
        """This many inputs, counted from the first, need no more requests. A round starts after them."""
        self._failed: dict[str, list[FailedRequest]] = defaultdict(list)
        """The requests that have failed in this run, by their document's samples key."""
        self._reserved: list[Allowance] = []
        self._cost_limit: CostLimit | None = None

    def results(self, read_inputs: ReadInputs) -> Generator[RunResult, None, None]:
        """Give a result for each input, in order. The inputs are read in each round, and once more."""
        try:
            self._collect()
            self._probe.learn_from_store(self._jobs_that_may_have_replies(read_inputs(0)))
            while self._send_round(read_inputs(self._settled)):
                self._collect()
        except Exception as error:
            if not _errors.is_provider_error(error):
                raise
            raise self.model.run_stopped(error) from None
        for item in read_inputs(0):
            yield self._runner.process(item, self)

    def sample(self, job: DocumentJob, scorer: Scorer) -> SampleSet:
        """Return the samples that the batches brought. Nothing is sent here."""
        job = job.without_prompt_cache()
        sampler = self._sampler(job, scorer)
        if job.plan.job.options.n_samples == "auto" and sampler.current and not self._cost_limit:
            # The labels that this last pass records could tip a document into wanting one more sample.
            sampler.stop()
        if sampler.next_requests():
            if self._cost_limit:
                raise self._cost_limit
            raise RequestFailed("the batches brought too few samples; run again for the rest")
        try:
            return sampler.sample_set()
        except Exception as error:
            if not _errors.is_provider_error(error):
                raise
            raise RequestFailed(f"the request failed: {self.model.explain(error, job.text)}") from None

    def _jobs_that_may_have_replies(self, inputs: Iterator[InputItem]) -> Iterator[DocumentJob]:
        items = self._runner.jobs(inputs, self.model)
        jobs = (item.without_prompt_cache() for item in items if isinstance(item, DocumentJob))
        if self._runner.task.doc_class in self._runner.database.classes():
            return jobs
        # No run has got as far as a result, and a stopped one has replies for its first documents.
        return takewhile(lambda job: job.kept_replies, jobs)

    def _collect(self) -> None:
        fatal_error = None
        for failed in self._batches.collect():
            self._failed[failed.request.samples_key].append(failed)
            error = self._error_of(failed.result)
            if _errors.is_fatal(error) or failed.result.status == HTTPStatus.NOT_FOUND:
                fatal_error = error
        while self._reserved:
            self._budget.release(self._reserved.pop())
        if fatal_error:
            raise fatal_error

    def _send_round(self, inputs: Iterator[InputItem]) -> int:
        """Send the missing requests, as far as the limits allow, and return their number."""
        queue_limit = self._batches.queue_limit
        sent = 0
        for job, requests in self._missing_requests(inputs):
            if queue_limit and sent and sent + len(requests) > queue_limit:
                break
            admitted = self._reserve(job, requests[:queue_limit])
            for sample_request in admitted:
                self._batches.add(job, sample_request)
            sent += len(admitted)
            if len(admitted) < len(requests) or not self._probe.is_done:
                break
        self._batches.send()
        return sent

    def _missing_requests(
        self, inputs: Iterator[InputItem]
    ) -> Iterator[tuple[DocumentJob, list[SampleRequest]]]:
        """Give each document that lacks samples, with its requests. One that comes twice is given once."""
        seen: set[str] = set()
        for item in self._runner.jobs(inputs, self.model):
            if isinstance(item, DocumentJob) and not item.stored.finished and item.samples_key not in seen:
                job = item.without_prompt_cache()
                if requests := self._requests_of(job):
                    seen.add(job.samples_key)
                    yield job, requests
            if not seen:
                self._settled += 1

    def _requests_of(self, job: DocumentJob) -> list[SampleRequest]:
        attempts = Counter(failure.sample_request.index for failure in self._failures(job))
        wanted = self._sampler(job, self._runner.scorer).next_requests()
        requests = [request for request in wanted if attempts[request.index] < _MAX_ATTEMPTS]
        self._probe.observe(job, requests)
        return requests

    def _reserve(self, job: DocumentJob, requests: list[SampleRequest]) -> list[SampleRequest]:
        """Set money aside for the requests, and return those that fit in this round."""
        try:
            allowance = self._budget.reserve(job, requests)
        except CostLimit as limit:
            self._cost_limit = limit
            return []
        if allowance is None:
            return []
        self._reserved.append(allowance)
        return requests[: allowance.requests]

    def _sampler(self, job: DocumentJob, scorer: Scorer) -> Sampler:
        """Make a sampler that knows of the failures that sending the same request again will not fix."""
        failures = self._failures(job)
        if failures:
            self._confirm_fallbacks(job, failures)
        sampler = job.sampler(scorer, self._capabilities)
        answered = {reply.sample_request.index for reply in sampler.current}
        retries = Counter(request.index for request, error in failures if _errors.can_retry(error))
        for request, error in failures:
            may_retry = _errors.can_retry(error) and retries[request.index] < _RETRYABLE_ATTEMPTS
            if request.index not in answered and not may_retry:
                sampler.failed(request, error)
        return sampler

    def _confirm_fallbacks(self, job: DocumentJob, failures: list[_Failure]) -> None:
        """A fallback that got a refused request its reply is used for the samples still to come."""
        answered = {reply.sample_request.index for reply in job.kept_replies}
        for request, error in failures:
            if request.index in answered and (
                fallback := fallback_for(error, job.plan.request, request, True)
            ):
                self._capabilities.confirm(job.plan.request, [fallback])

    def _failures(self, job: DocumentJob) -> list[_Failure]:
        failed_requests = self._failed.get(job.samples_key, [])
        return [
            _Failure(request.sample_request, self._error_of(result)) for request, result in failed_requests
        ]

    def _error_of(self, result: BatchResult) -> Exception:
        return error_of(sys.modules[self.model.sdk], result)
