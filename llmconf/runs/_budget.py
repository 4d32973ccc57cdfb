"""What a run has spent, and what its next requests are likely to cost."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from llmconf._schema import Node
from llmconf.providers._pricing import price
from llmconf.providers._request import Request
from llmconf.providers.api import Capability, Tokens
from llmconf.providers.reply import Reply, SampleRequest
from llmconf.runs._errors import CostLimit, RunStopped
from llmconf.runs._model_spec import ModelSpec
from llmconf.runs._results import dollars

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
"""A request is sent only if the limit leaves this many times the cost of the longest reply so far."""
_EARLY_MARGIN = 20
"""Divided by the number of replies and added to the margin, since a few replies say little of the next."""


class Rates(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float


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
    highest_input_ratio: float = 0.0
    """The most that one request's real input tokens were, as a multiple of the guess."""

    def add(self, used: Tokens, samples: int, guessed_input: int) -> None:
        self.replies += 1
        self.samples += samples
        self.output += used.output
        self.input += used.input
        self.guessed_input += guessed_input
        self.longest_sample = max(self.longest_sample, used.output / samples)
        self.highest_input_ratio = max(self.highest_input_ratio, used.input / guessed_input)


class Budget:
    """Counts a run's spending in US dollars, and keeps it under a limit. Threads may share one."""

    def __init__(
        self, model: ModelSpec, limit: float | None = None, rates: Rates | None = None, batch: bool = False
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
        self.observe(reply, guessed_input)
        with self._lock:
            self.requests += 1
            if cost is None:
                self.unpriced_requests += 1
            else:
                self.spent += cost
        return reply

    def reserve(self, request: Request, sample_requests: Sequence[SampleRequest]) -> float | None:
        """Set money aside for these requests, and return the amount, which goes back to `release`.

        Returns None if they have to wait until some of the requests in flight have ended.

        Raises:
            CostLimit: They might pass the limit even with nothing else in flight.
            RunStopped: There is a limit, and the model's price is unknown.
        """
        if self.limit is None:
            return 0.0
        cost = self.price(self._highest_likely_tokens(request, sample_requests))
        if cost is None:
            raise RunStopped(
                f"--max-cost needs a price, and the price list has none for {self.model.name}; "
                "give --price INPUT,OUTPUT in dollars per million tokens"
            )
        with self._lock:
            if self.spent + self._in_flight_with_margin() + _MARGIN * cost <= self.limit:
                self._reserved += cost
                self._reservations += 1
                return cost
            if self._reservations:
                return None
        raise CostLimit(
            f"stopped at {dollars(self.spent)}, since the next request might pass --max-cost "
            f"{self.limit:g}. The same command goes on from here."
        )

    def release(self, reserved: float) -> None:
        if self.limit is not None:
            with self._lock:
                self._reserved -= reserved
                self._reservations -= 1

    def _highest_likely_tokens(self, request: Request, sample_requests: Sequence[SampleRequest]) -> Tokens:
        input_ratio = 1.0
        if self._seen.replies:
            input_ratio = self._seen.highest_input_ratio
            sample_tokens = self._seen.longest_sample
        elif self.requests:
            sample_tokens = _typical_sample_tokens(request)
        else:
            # A generous guess would keep a small limit from buying anything, so the first request finds out.
            sample_tokens = _output_tokens(request.schema.root, 1, _TOKENS_PER_VALUE)
        guessed_input = len(sample_requests) * request.input_tokens
        samples = sum(sample_request.n for sample_request in sample_requests)
        return Tokens(round(guessed_input * input_ratio), round(samples * sample_tokens))

    def _in_flight_with_margin(self) -> float:
        if not self._reservations or self._reserved <= 0:
            return 0.0
        if not self.requests:
            return math.inf
        return (_MARGIN + _EARLY_MARGIN / self.requests) * self._reserved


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
