"""Call the model now, and keep each reply as it arrives."""

import threading
from contextlib import closing
from typing import Any

from llmconf._client import send_sync
from llmconf._client.capabilities import CapabilityCache
from llmconf._client.sampler import Sampler
from llmconf._client.transport import Sender
from llmconf._scoring.scorer import SampleSet, Scorer
from llmconf.providers import _errors
from llmconf.providers.reply import Reply, SampleRequest
from llmconf.runs._budget import Budget
from llmconf.runs._document_job import DocumentJob, keep
from llmconf.runs._errors import RequestFailed
from llmconf.runs._limiter import RequestLimiter

_OUTAGE = 20
"""Documents in a row that get no answer, after which the provider is taken to be down."""
_OF_THE_DOCUMENT = (400, 413, 422)


class Live:
    def __init__(self, budget: Budget, concurrency: int) -> None:
        self.model, self.budget, self.concurrency = budget.model, budget, concurrency
        self.places = RequestLimiter(budget, concurrency)
        self._lessons = CapabilityCache()
        self._failures = 0
        self._client: Any = None
        self._starting = threading.Lock()

    def sample(self, order: DocumentJob, scorer: Scorer) -> SampleSet:
        draw = order.draw(scorer, self._lessons)
        try:
            while asks := draw.next_requests():
                self._send(order, draw, asks[: self.concurrency])
            return draw.sample_set()
        except Exception as error:
            if not _errors.is_provider_error(error):
                raise
            raise self._failure(error, order) from None

    def _start(self, order: DocumentJob) -> Any:
        """The client, without its own retries. A missing key or an unwritable store fails here, unpaid."""
        with self._starting:
            if self._client is None:
                self.model.require_key()
                order.ledger.database.check_writable()
                self._client = self.model.client.with_options(max_retries=0)
        return self._client

    def _send(self, order: DocumentJob, draw: Sampler, asks: list[SampleRequest]) -> None:
        places, held, left = self.places, None, len(asks)
        try:
            sender = Sender(order.plan, self._start(order), self.model.client.max_retries)
            held = places.take(order.position, order.plan.request, asks)
            if self.budget.limit is not None and not self.budget.requests:
                # One request shows what they cost before more go out.
                asks = asks[:1]
            with closing(send_sync.send_together(asks, sender, places.halted)) as arrivals:
                for ask, outcome in arrivals:
                    self._note(order, draw, ask, outcome)
                    # A place is held until its reply is stored, so a killed run repeats no more than these.
                    if left > 1:
                        left -= 1
                        places.release(1)
        except Exception as error:
            places.stop(error)
            raise
        finally:
            if held is not None:
                places.release(left, held)

    def _note(
        self, order: DocumentJob, draw: Sampler, ask: SampleRequest, outcome: send_sync.SendResult
    ) -> None:
        plan, ledger = order.plan, order.ledger
        if isinstance(outcome, Reply):
            reply = self.budget.charge(outcome, plan.request.input_tokens)
            keep(ledger.database, self.model, ledger.keys.samples, plan.job.document_id, reply)
            draw.answered(reply)
            self._failures = 0
        elif outcome and _errors.is_fatal(outcome):
            # The sample stays missing, so asking for it again raises this, once the other replies are kept.
            self.places.stop(self.model.stopped(outcome, order.text))
        elif outcome:
            draw.failed(ask, outcome)

    def _failure(self, error: Exception, order: DocumentJob) -> BaseException:
        status = _errors.status(error)
        self._failures += status not in _OF_THE_DOCUMENT
        unknown_model = status == 404 and not self.budget.requests
        if unknown_model or self._failures >= _OUTAGE:
            return self.places.stop(self.model.stopped(error, order.text))
        return RequestFailed(f"the request failed: {self.model.explain(error, order.text)}")
