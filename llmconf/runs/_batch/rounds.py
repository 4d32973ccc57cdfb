"""`--batch`: gather what every document lacks, send it, wait, and go round again until nothing is lacking."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Generator

from llmconf._client import capabilities
from llmconf._client.sampler import Sampler
from llmconf._scoring.scorer import SampleSet, Scorer
from llmconf.providers import _errors
from llmconf.providers.reply import SampleRequest
from llmconf.runs._batch.api import BatchResult, error_of
from llmconf.runs._batch.jobs import BatchJobs
from llmconf.runs._budget import Budget
from llmconf.runs._document_job import DocumentJob
from llmconf.runs._errors import CostLimit, RequestFailed
from llmconf.runs._runner import Entries, Runner, RunResult

_TRIES = 3
"""For a request that expired, or met a fault of the provider's."""
_ROUNDS = 12
"""For one sample, whatever went wrong."""


class Batches:
    def __init__(self, runner: Runner, budget: Budget, say: Callable[[str], None]) -> None:
        self.model, self._runner, self._budget = budget.model, runner, budget
        self._shipments = BatchJobs(runner.database, runner.task, budget, say)
        self._lessons = capabilities.CapabilityCache()
        self._failed: dict[str, list[tuple[SampleRequest, BatchResult]]] = defaultdict(list)
        self._held: list[float] = []
        self._limit: CostLimit | None = None

    def lines(self, entries: Callable[[], Entries]) -> Generator[RunResult, None, None]:
        """`entries` starts the input anew, since it is read once in each round."""
        try:
            self._collect()
            while self._send(entries()):
                self._collect()
        except Exception as error:
            if not _errors.is_provider_error(error):
                raise
            raise self.model.stopped(error) from None
        for entry in entries():
            yield self._runner.line(entry, self)

    def sample(self, order: DocumentJob, scorer: Scorer) -> SampleSet:
        order = order.all_at_once()
        draw = self._draw(order, scorer)
        if order.plan.job.options.n_samples == "auto" and draw.current and not self._limit:
            # The labels that this last pass records could tip a document into wanting one more.
            draw.stop()
        if draw.next_requests():
            raise self._limit or RequestFailed("the batches brought too few samples; run again for the rest")
        try:
            return draw.sample_set()
        except Exception as error:
            if not _errors.is_provider_error(error):
                raise
            raise RequestFailed(f"the request failed: {self.model.explain(error, order.text)}") from None

    def _collect(self) -> None:
        fatal = None
        for item, result in self._shipments.collect():
            self._failed[item.key].append((item.ask, result))
            if _errors.is_fatal(error := self._error(result)) or result.status == 404:
                fatal = error
        while self._held:
            self._budget.release(self._held.pop())
        if fatal:
            raise fatal

    def _send(self, entries: Entries) -> int:
        """Send what is lacking, as far as the limits allow. Gives the number of requests."""
        scorer, sent = self._runner.scorer, 0
        seen: set[str] = set()
        for order in self._runner.orders(entries, self.model):
            if (
                not isinstance(order, DocumentJob)
                or order.ledger.finished
                or order.ledger.keys.samples in seen
            ):
                continue
            order = order.all_at_once()
            tries = Counter(ask.index for ask, _ in self._failed.get(order.ledger.keys.samples, ()))
            asks = [ask for ask in self._draw(order, scorer).next_requests() if tries[ask.index] < _ROUNDS]
            most = self._shipments.queue_limit
            if not asks:
                continue
            if most and sent and sent + len(asks) > most:
                break
            try:
                held = self._budget.reserve(order.plan.request, asks := asks[:most])
            except CostLimit as limit:
                self._limit, held = limit, None
            if held is None:
                break
            self._held.append(held)
            seen.add(order.ledger.keys.samples)
            for ask in asks:
                self._shipments.add(order, ask)
            sent += len(asks)
        self._shipments.send()
        return sent

    def _draw(self, order: DocumentJob, scorer: Scorer) -> Sampler:
        """Told of the failures that sending the same request again will not mend."""
        failed = [
            (ask, self._error(result)) for ask, result in self._failed.get(order.ledger.keys.samples, ())
        ]
        answered = {reply.ask.index for reply in order.kept} if failed else set()
        for ask, error in failed:
            # A refusal that a later request got round holds for the samples still to come.
            if ask.index in answered and (
                lesson := capabilities.fallback_for(error, order.plan.request, ask, True)
            ):
                self._lessons.confirm(order.plan.request, [lesson])
        draw = order.draw(scorer, self._lessons)
        answered = {reply.ask.index for reply in draw.current}
        tries = Counter(ask.index for ask, error in failed if _errors.can_retry(error))
        for ask, error in failed:
            if ask.index not in answered and (tries[ask.index] >= _TRIES or not _errors.can_retry(error)):
                draw.failed(ask, error)
        return draw

    def _error(self, result: BatchResult) -> Exception:
        return error_of(sys.modules[self.model.sdk], result)
