"""What a run has spent, and how it stays within a limit.

A request goes out only if the limit covers its likely cost together with the most that all the requests in
flight can cost. So only the last request to go out can take a run past its limit.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from llmconf._schema import Node
from llmconf.providers._pricing import price
from llmconf.providers._request import Request
from llmconf.providers.api import Capability, Tokens
from llmconf.providers.reply import Reply, SampleRequest
from llmconf.runs._document_job import DocumentJob
from llmconf.runs._errors import CostLimit, RunStopped
from llmconf.runs._model_spec import ModelSpec
from llmconf.runs._results import dollars
from llmconf.runs._token_bounds import most_sample_tokens

_GUESSED_ROWS = 5
"""The number of rows that a list is taken to have until a reply has been seen."""
_TOKENS_PER_VALUE = 8
"""The output tokens for one value, besides its name."""
_TOKENS_PER_EVIDENCE = 27
"""The output tokens for one value's quote and self-reported score."""
_CHARACTERS_PER_TOKEN = 4
_BATCH_DISCOUNT = 0.5
"""Both providers charge half for a request in a batch."""
_MARGIN = 1.25
"""A document's last request could pass the limit, so it needs this many times its likely cost."""


class Rates(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float


class Allowance(NamedTuple):
    """How many of a document's requests may go out, counted from the first, and the most they can cost."""

    requests: int
    dollars: float


@dataclass
class _TokenStatistics:
    """The token counts of the replies seen so far."""

    replies: int = 0
    samples: int = 0
    output: int = 0
    input: int = 0
    guessed_input: int = 0
    """What `input` was guessed to be from the length of the requests."""
    longest_sample: float = 0.0
    latest_sample: float = 0.0

    def add(self, used: Tokens, samples: int, guessed_input: int) -> None:
        self.replies += 1
        self.samples += samples
        self.output += used.output
        self.input += used.input
        self.guessed_input += guessed_input
        self.latest_sample = used.output / samples
        self.longest_sample = max(self.longest_sample, self.latest_sample)


class Budget:
    """Counts a run's spending in US dollars, and keeps it under a limit. Threads may share one."""

    def __init__(
        self,
        model: ModelSpec,
        limit: float | None = None,
        rates: Rates | None = None,
        batch: bool = False,
        on_message: Callable[[str], None] = lambda message: None,
    ) -> None:
        """`rates` take the place of the price list. With `batch`, requests cost what they do in a batch."""
        self.model = model
        self.limit = limit
        self.batch = batch
        self.spent = 0.0
        self.requests = 0
        """The number of requests that were answered, and so paid for."""
        self.unpriced_requests = 0
        self._rates = rates
        self._on_message = on_message
        self._has_explained_waiting = False
        self._lost = 0.0
        """The likely cost of the replies that never arrived, which the provider may have charged for."""
        self._price_ratio = 1.0
        """The most that a reply has cost, as a multiple of the list's price for its tokens."""
        self._reserved = 0.0
        self._reservations = 0
        self._seen = _TokenStatistics()
        self._lock = threading.Lock()

    @property
    def replies_seen(self) -> int:
        return self._seen.replies

    def unused_copy(self) -> "Budget":
        """Return a budget with the same prices and limit that has seen no reply."""
        return Budget(self.model, self.limit, self._rates, self.batch)

    def price(self, tokens: Tokens) -> float | None:
        """Return the cost of one request, or None if the model's price is unknown."""
        if self._rates:
            cost = (tokens.input * self._rates.input + tokens.output * self._rates.output) / 1e6
            return cost * _BATCH_DISCOUNT if self.batch else cost
        context = {"processing": "batch"} if self.batch else None
        return price(tokens, self.model.model, self.model.sdk, self.model.server, context)

    def expected_tokens(self, request: Request, guessed_input: int, samples: int) -> Tokens:
        """Go by the mean of the replies seen, or else by the length of the request and the schema."""
        seen = self._seen
        if not seen.replies:
            return Tokens(guessed_input, round(samples * _typical_sample_tokens(request)))
        input_ratio = seen.input / seen.guessed_input
        sample_tokens = seen.output / seen.samples
        return Tokens(round(guessed_input * input_ratio), round(samples * sample_tokens))

    def observe(self, reply: Reply, guessed_input: int) -> None:
        """Learn how long replies are from this one, without charging for it."""
        used = _tokens_used(reply, guessed_input)
        if used.output:
            with self._lock:
                self._seen.add(used, len(reply.samples), guessed_input)

    def charge(self, reply: Reply, guessed_input: int) -> Reply:
        """Count a new reply. Returns it with its cost filled in, where only this budget knows the price."""
        cost = None if self._rates else reply.usage.cost
        if cost is None:
            cost = self.price(_tokens_used(reply, guessed_input))
            if reply.usage.output_tokens:
                reply = replace(reply, usage=replace(reply.usage, cost=cost))
        elif self.limit is not None and (listed := self.price(_tokens_used(reply, guessed_input))):
            # A gateway or a service tier may charge more than the list says.
            with self._lock:
                self._price_ratio = max(self._price_ratio, cost / listed)
        self.observe(reply, guessed_input)
        with self._lock:
            self.requests += 1
            if cost is None:
                self.unpriced_requests += 1
            else:
                self.spent += cost
        return reply

    def charge_lost_reply(self, request: Request, samples: int) -> None:
        """Count against the limit a request whose reply never arrived. Raise `CostLimit` if no retry fits."""
        if self.limit is None:
            return
        cost = self._likely_cost(request, samples)
        with self._lock:
            self._lost += cost
            if self.spent + self._lost + _MARGIN * cost > self.limit:
                raise self._limit_reached()

    def reserve(self, job: DocumentJob, sample_requests: Sequence[SampleRequest]) -> Allowance | None:
        """Set money aside for as many of these requests as fit. The allowance goes back to `release`.

        Returns None if they all have to wait until some of the requests in flight have ended.

        Raises:
            CostLimit: They are likely to pass the limit even with nothing else in flight.
            RunStopped: There is a limit, and the model's price is unknown.
        """
        if self.limit is None:
            return Allowance(len(sample_requests), 0.0)
        likely = [self._likely_cost(job.plan.request, request.n) for request in sample_requests]
        likely[-1] *= _MARGIN
        highest = [self._highest_cost(job, request.n) for request in sample_requests]
        with self._lock:
            if self._reservations and not self.requests:
                # The first reply shows whether the server keeps to the listed price and the length limit.
                return None
            allowance = _allowance(self.limit - self.spent - self._lost - self._reserved, likely, highest)
            if allowance.requests:
                self._reserved += allowance.dollars
                self._reservations += 1
            elif not self._reservations:
                raise self._limit_reached()
        if allowance.requests < len(sample_requests):
            self._explain_waiting(job.plan.request)
        return allowance if allowance.requests else None

    def release(self, allowance: Allowance) -> None:
        if self.limit is not None:
            with self._lock:
                self._reservations -= 1
                # Rounding errors must not add up.
                self._reserved = self._reserved - allowance.dollars if self._reservations else 0.0

    def _likely_cost(self, request: Request, samples: int) -> float:
        if self.requests:
            expected = self.expected_tokens(request, request.input_tokens, samples)
            # Where long documents follow short ones, the mean lags behind.
            output = max(expected.output, round(samples * self._seen.latest_sample))
            return self._cost(Tokens(expected.input, output))
        # A generous guess would keep a small limit from buying anything, so the first request finds out.
        shortest_sample = _output_tokens(request.schema.root, 1, _TOKENS_PER_VALUE)
        return self._cost(Tokens(request.input_tokens, round(samples * shortest_sample)))

    def _highest_cost(self, job: DocumentJob, samples: int) -> float:
        sample_tokens = most_sample_tokens(job.plan.request, self._seen.longest_sample)
        return self._cost(Tokens(job.most_input_tokens, samples * sample_tokens))

    def _cost(self, tokens: Tokens) -> float:
        cost = self.price(tokens)
        if cost is None:
            raise RunStopped(
                f"--max-cost needs a price, and the price list has none for {self.model.name}; "
                "give --price INPUT,OUTPUT in dollars per million tokens"
            )
        return cost * self._price_ratio

    def _limit_reached(self) -> CostLimit:
        lost = f", and about {dollars(self._lost)} for replies that never arrived" if self._lost else ""
        return CostLimit(
            f"stopped at {dollars(self.spent)}{lost}, since the next request might pass --max-cost "
            f"{self.limit:g}. The same command goes on from here."
        )

    def _explain_waiting(self, request: Request) -> None:
        """Say once how to speed up a run whose limit holds requests back."""
        if self._has_explained_waiting or self.model.length_limit:
            return
        self._has_explained_waiting = True
        tokens = most_sample_tokens(request, self._seen.longest_sample)
        self._on_message(
            f"to keep within --max-cost, fewer requests go out at once, since each sample could be "
            f"{tokens:,} tokens long. With a lower --max-tokens, more go out together."
        )


def _allowance(available: float, likely: list[float], highest: list[float]) -> Allowance:
    """Admit a request if the highest cost of those before it leaves the likely cost of it and the rest."""
    reserved = 0.0
    for number, highest_cost in enumerate(highest):
        if reserved + sum(likely[number:]) > available:
            return Allowance(number, reserved)
        reserved += highest_cost
    return Allowance(len(highest), reserved)


def _tokens_used(reply: Reply, guessed_input: int) -> Tokens:
    """A server that states no usage is charged by the length of what was sent and received."""
    guessed_output = sum(
        len(sample.content) // _CHARACTERS_PER_TOKEN + _TOKENS_PER_EVIDENCE * len(sample.self_reports)
        for sample in reply.samples
    )
    return Tokens(reply.usage.input_tokens or guessed_input, reply.usage.output_tokens or guessed_output)


def _typical_sample_tokens(request: Request) -> float:
    """Guess the output tokens of one sample from the schema."""
    per_value = _TOKENS_PER_VALUE
    if Capability.EVIDENCE not in request.without:
        per_value += _TOKENS_PER_EVIDENCE
    return _output_tokens(request.schema.root, _GUESSED_ROWS, per_value)


def _output_tokens(node: Node, rows: int, per_value: int) -> float:
    if node.item:
        return rows * _output_tokens(node.item, rows, per_value)
    if node.children:
        return sum(_output_tokens(child, rows, per_value) for child in node.children.values())
    return per_value + len(node.field) / _CHARACTERS_PER_TOKEN
