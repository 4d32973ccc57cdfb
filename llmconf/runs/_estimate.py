"""Work out what a run would request, and about what that would cost, without sending or writing anything."""

from collections.abc import Iterable

from llmconf._client.capabilities import CapabilityCache
from llmconf._documents.sources import Entry, InputDocument, InputProblem
from llmconf._scoring import adaptive
from llmconf.providers._request import Request
from llmconf.providers.api import Tokens
from llmconf.runs._budget import Budget
from llmconf.runs._document_job import DocumentJob
from llmconf.runs._inputs import InputItem
from llmconf.runs._reading import EstimateReader
from llmconf.runs._results import Estimate
from llmconf.runs._runner import NO_MODEL, Runner


def estimate(runner: Runner, inputs: Iterable[Entry], budget: Budget | None) -> Estimate:
    """`budget` is None for a run without a model."""
    result = Estimate()
    capabilities = CapabilityCache()
    guessed_input = samples = 0
    request: Request | None = None
    reader = EstimateReader(runner.database)
    for item in runner.jobs(map(reader.load, inputs), budget.model if budget else None):
        result.documents += 1
        if isinstance(item, DocumentJob) and budget:
            job = item.without_prompt_cache()
            request = job.plan.request
            for reply in job.kept_replies:
                budget.observe(reply, request.input_tokens)
            missing = [] if job.stored.finished else job.sampler(runner.scorer, capabilities).next_requests()
            result.to_draw += 1 if missing else 0
            result.requests += len(missing)
            guessed_input += len(missing) * request.input_tokens
            samples += sum(sample_request.n for sample_request in missing)
        elif problem := _problem_with(item):
            result.problems.append(problem)
    result.files_read, result.files_guessed = reader.files_read, reader.files_guessed
    if budget and request and result.requests:
        _add_cost(result, budget, budget.expected_tokens(request, guessed_input, samples))
    if result.cost and runner.task.options.n_samples == "auto":
        result.most = result.cost * adaptive.MAX_AUTO_SAMPLES
    return result


def _problem_with(item: DocumentJob | InputItem) -> str | None:
    if isinstance(item, InputProblem):
        return str(item)
    if isinstance(item, InputDocument) and item.samples is None:
        return f"{item.where}: {NO_MODEL}"
    return None


def _add_cost(result: Estimate, budget: Budget, total: Tokens) -> None:
    result.input_tokens = total.input
    result.output_tokens = total.output
    result.replies_seen = budget.replies_seen
    # The mean request is priced, and not the total, since some models charge more for a long request.
    mean = Tokens(max(total.input // result.requests, 1), max(total.output // result.requests, 1))
    mean_cost = budget.price(mean)
    result.cost = None if mean_cost is None else mean_cost * result.requests
