"""What a run has spent, and what its next requests are likely to cost."""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace

from llmconf._schema import Node
from llmconf.providers._pricing import price
from llmconf.providers._request import Request
from llmconf.providers.api import Tokens
from llmconf.providers.reply import Reply, SampleRequest
from llmconf.runs._errors import CostLimit, RunStopped
from llmconf.runs._model_spec import ModelSpec

_ROWS = 5
"""In a list, as a guess until a reply has been seen."""
_PER_VALUE, _PER_ENTRY = 8, 27
"""Output tokens for a value besides its name, and for an entry of evidence."""
_SPARE = 1.25
"""A request is sent only if the limit has room for this many times the dearest so far."""


class Budget:
    """Threads may share one. Amounts are US dollars."""

    def __init__(
        self,
        model: ModelSpec,
        limit: float | None = None,
        rates: tuple[float, float] | None = None,
        batch: bool = False,
    ) -> None:
        """`rates` are for a million input and output tokens, in place of the price list."""
        self.model, self.limit, self._rates, self.batch = model, limit, rates, batch
        self.spent = 0.0
        self.requests = self.unpriced = self.seen = 0
        self._held, self._holds = 0.0, 0
        self._samples = self._output = self._input = self._guessed = 0
        self._longest = self._densest = 0.0
        self._lock = threading.Lock()

    def price(self, tokens: Tokens) -> float | None:
        if self._rates:
            full = (tokens.input * self._rates[0] + tokens.output * self._rates[1]) / 1e6
            return full / 2 if self.batch else full
        context = {"processing": "batch"} if self.batch else None
        return price(tokens, self.model.model, self.model.sdk, self.model.server, context)

    def expected(self, request: Request, guessed_input: int, samples: int) -> Tokens:
        """From the mean of the replies seen, or else from the length of the request and the schema."""
        ratio = self._input / self._guessed if self.seen else 1.0
        each = self._output / self._samples if self.seen else _guess(request)
        return Tokens(round(guessed_input * ratio), round(samples * each))

    def learn(self, reply: Reply, guessed_input: int) -> None:
        used = _used(reply, guessed_input)
        if used.output:
            with self._lock:
                self._samples += len(reply.samples)
                self._output += used.output
                self._input += used.input
                self._guessed += guessed_input
                self._longest = max(self._longest, used.output / len(reply.samples))
                self._densest = max(self._densest, used.input / guessed_input)
                self.seen += 1

    def charge(self, reply: Reply, guessed_input: int) -> Reply:
        """Count a new reply. Gives it with its cost, where only this budget knows the price."""
        usage = reply.usage
        cost = None if self._rates else usage.cost
        if cost is None:
            cost = self.price(_used(reply, guessed_input))
            reply = replace(reply, usage=replace(usage, cost=cost)) if usage.output_tokens else reply
        self.learn(reply, guessed_input)
        with self._lock:
            self.requests += 1
            self.spent += cost or 0.0
            self.unpriced += cost is None
        return reply

    def reserve(self, request: Request, asks: Sequence[SampleRequest]) -> float | None:
        """Set money aside for these requests. None: ask again once some that are in flight have ended."""
        if self.limit is None:
            return 0.0
        # A generous guess would keep a small limit from buying anything, so the first request finds out.
        guess = _guess(request) if self.requests else _tokens(request.schema.root, 1, _PER_VALUE)
        ratio, each = (self._densest, self._longest) if self.seen else (1.0, guess)
        sent, samples = len(asks) * request.input_tokens, sum(ask.n for ask in asks)
        cost = self.price(Tokens(round(sent * ratio), round(samples * each)))
        if cost is None:
            raise RunStopped(
                f"--max-cost needs a price, and the price list has none for {self.model.name}; "
                "give --price INPUT,OUTPUT in dollars per million tokens"
            )
        with self._lock:
            # The fewer replies have been seen, the less the dearest of them says of the next.
            doubt = _SPARE + 20 / self.requests if self.requests else math.inf
            in_flight = doubt * self._held if self._holds and self._held > 0 else 0.0
            if self.spent + in_flight + _SPARE * cost <= self.limit:
                self._held, self._holds = self._held + cost, self._holds + 1
                return cost
            if self._holds:
                return None
        raise CostLimit(
            f"stopped at {dollars(self.spent)}, since the next request might pass --max-cost "
            f"{self.limit:g}. The same command goes on from here."
        )

    def summary(self) -> str:
        requests = f"{self.requests:,} request{'s' * (self.requests != 1)}"
        return (
            f"{requests} at an unknown price" if self.unpriced else f"{requests}, {dollars(self.spent)} spent"
        )

    def release(self, held: float) -> None:
        if self.limit is not None:
            with self._lock:
                self._held, self._holds = self._held - held, self._holds - 1


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.4f}"


def _used(reply: Reply, guessed_input: int) -> Tokens:
    """A server that states no usage is charged by the length of what was sent and received."""
    written = sum(len(each.content) // 4 + _PER_ENTRY * len(each.self_reports) for each in reply.samples)
    return Tokens(reply.usage.input_tokens or guessed_input, reply.usage.output_tokens or written)


def _guess(request: Request) -> float:
    """The output tokens of one sample."""
    return _tokens(request.schema.root, _ROWS, _PER_VALUE + _PER_ENTRY * ("evidence" not in request.without))


def _tokens(node: Node, rows: int, per_value: int) -> float:
    if node.item:
        return rows * _tokens(node.item, rows, per_value)
    inside = sum(_tokens(child, rows, per_value) for child in node.children.values())
    return inside or per_value + len(node.field) / 4
