"""`--dry-run`: what a run would ask for, and about what that would cost."""

from dataclasses import dataclass, field
from typing import Any

from llmconf._client.capabilities import CapabilityCache
from llmconf._documents.sources import InputDocument, InputProblem
from llmconf._scoring import adaptive
from llmconf.providers.api import Tokens
from llmconf.runs._budget import Budget, dollars
from llmconf.runs._document_job import DocumentJob
from llmconf.runs._runner import NO_MODEL, Entries, Runner


@dataclass
class Estimate:
    documents: int = 0
    to_draw: int = 0
    """Documents that need the model."""
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars. None where the price is unknown."""
    most: float | None = None
    """With `--samples auto`, `cost` is for one more sample each, and this for as many as it may draw."""
    replies_seen: int = 0
    """Stored replies that the token counts rest on. With none they are a guess from the schema."""
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        head = f"{self.documents:,} documents, of which {self.to_draw:,} need the model"
        if not self.requests:
            return f"{head}. Estimated cost: $0.00"
        cost = "unknown; give --price INPUT,OUTPUT" if self.cost is None else dollars(self.cost)
        cost += f" to {dollars(self.most)}" if self.most else ""
        basis = (
            f"Token counts follow {self.replies_seen:,} stored replies."
            if self.replies_seen
            else "Reply length is a guess from the schema. Run a few documents first for a closer figure."
        )
        tokens = f"about {self.input_tokens:,} input and {self.output_tokens:,} output tokens"
        return f"{head}: {self.requests:,} requests, {tokens}.\nEstimated cost: {cost}\n{basis}"


def estimate(runner: Runner, entries: Entries, budget: Budget | None) -> Estimate:
    """Nothing is sent or written."""
    found, scorer, lessons = Estimate(), runner.scorer, CapabilityCache()
    guessed = samples = 0
    request: Any = None
    for each in runner.orders(entries, budget.model if budget else None):
        found.documents += 1
        if isinstance(each, InputProblem):
            found.problems.append(str(each))
        elif isinstance(each, InputDocument) and each.samples is None:
            found.problems.append(f"{each.where}: {NO_MODEL}")
        elif isinstance(each, DocumentJob) and budget:
            order = each.all_at_once()
            request = order.plan.request
            for reply in order.kept:
                budget.learn(reply, request.input_tokens)
            asks = [] if order.ledger.finished else order.draw(scorer, lessons).next_requests()
            found.to_draw += bool(asks)
            found.requests += len(asks)
            guessed += len(asks) * request.input_tokens
            samples += sum(ask.n for ask in asks)
    if budget and found.requests:
        total = budget.expected(request, guessed, samples)
        found.input_tokens, found.output_tokens, found.replies_seen = total.input, total.output, budget.seen
        # The price of the mean request, since some lists charge more for a long one.
        mean = Tokens(max(total.input // found.requests, 1), max(total.output // found.requests, 1))
        each_cost = budget.price(mean)
        found.cost = None if each_cost is None else each_cost * found.requests
        if found.cost and runner.task.options.n_samples == "auto":
            found.most = found.cost * adaptive.MAX_AUTO_SAMPLES
    return found
