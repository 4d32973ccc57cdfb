"""The three steps of an extraction on one client, sync or async: sample, score and save."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from llmconf._client import send_async
from llmconf._client.accounting import Account
from llmconf._client.attachment_reader import AttachmentReader
from llmconf._client.capabilities import CapabilityCache
from llmconf._client.capture import OpenCaptures
from llmconf._client.drawing import Drawing, OnReply
from llmconf._client.other_models import OtherModel
from llmconf._client.plan import Plan, Settings
from llmconf._client.rejection import LatestTries, Saved, publish
from llmconf._client.response import Response, scored_response, unscored_response
from llmconf._client.retried_calls import RecentCalls
from llmconf._client.sampler import Sampler
from llmconf._client.sources import Sources
from llmconf._client.transport import Senders
from llmconf._pipeline import PipelineKey
from llmconf._sample import Sample
from llmconf._scoring import fail_safe, telemetry
from llmconf._scoring.job import Job
from llmconf._scoring.scorer import Scorer
from llmconf.errors import NoUsableSample
from llmconf.providers.api import Api
from llmconf.providers.reply import Reply
from llmconf.result import Extraction
from llmconf.store import Record

T = TypeVar("T")


@dataclass(frozen=True)
class Shared:
    """What a wrapper has in common with its copies."""

    settings: Settings
    apis: dict[str, Api]
    scorer: Scorer
    slots: threading.Semaphore
    async_slots: send_async.LoopSemaphores
    others: Sequence[OtherModel] = ()
    capabilities: CapabilityCache = field(default_factory=CapabilityCache)
    recent_calls: RecentCalls = field(default_factory=RecentCalls)
    latest_tries: LatestTries = field(default_factory=LatestTries)


class Steps:
    """Carries out plans with one of the SDK's clients."""

    def __init__(self, client: Any, shared: Shared, is_async: bool) -> None:
        self.client, self.shared, self.is_async = client, shared, is_async
        self._senders = Senders(client)

    def extract(self, plan: Plan, paid: Sequence[Reply], on_reply: OnReply) -> Extraction[Any]:
        return self._take_steps(self._drawing(plan, paid, on_reply), self._score_and_save).result

    async def extract_async(self, plan: Plan, paid: Sequence[Reply], on_reply: OnReply) -> Extraction[Any]:
        record = await self._take_steps_async(self._drawing(plan, paid, on_reply), self._score_and_save)
        return record.result

    def respond(self, plan: Plan, captures: OpenCaptures) -> Response:
        """Take the three steps, and put the outcome in the SDK's own type."""
        if write := self._write_for_earlier_call(plan, captures):
            write()
        return self._take_steps(self._drawing(plan, (), None), partial(self._response, plan.job, captures))

    async def respond_async(self, plan: Plan, captures: OpenCaptures) -> Response:
        if write := self._write_for_earlier_call(plan, captures):
            await send_async.off_loop(write)
        finish = partial(self._response, plan.job, captures)
        return await self._take_steps_async(self._drawing(plan, (), None), finish)

    def _write_for_earlier_call(self, plan: Plan, captures: OpenCaptures) -> Callable[[], None] | None:
        """Return what to tell the store if this call shows that an earlier answer was rejected, or kept.

        The call takes a while and may fail, so the store must be told before it starts.
        """
        if plan.is_retry:
            rejected = self.shared.latest_tries.take(plan.job)
            return rejected.send_to_review if rejected else None
        kept = captures.take_kept(plan.job)
        return partial(publish, [kept]) if kept else None

    def _take_steps(self, drawing: Drawing, finish: Callable[[Drawing, Account], T]) -> T:
        """Sample, and then let `finish` score and save."""
        account = Account(drawing, self.shared.scorer.database)
        with account.kept():
            drawing.run(self.shared.slots)
            return finish(drawing, account)

    async def _take_steps_async(self, drawing: Drawing, finish: Callable[[Drawing, Account], T]) -> T:
        account = Account(drawing, self.shared.scorer.database)
        async with account.kept_async():
            await drawing.run_async(self.shared.async_slots.here())
            return await send_async.off_loop(partial(finish, drawing, account))

    def _drawing(self, plan: Plan, paid: Sequence[Reply], on_reply: OnReply) -> Drawing:
        """Start to read the plan's attachments, and return the sampling step that will wait for them."""
        shared = self.shared
        if plan.other_models != shared.settings.other_models:
            # The plan is another wrapper's, and the pipeline must name the models that are really asked.
            plan = replace(plan, other_models=shared.settings.other_models)

        def wanted(pipeline: PipelineKey | None, samples: Sequence[Sample], of_other_model: bool) -> int:
            # The sampler's plan gains its document once the attachments are read.
            return fail_safe.samples_wanted(shared.scorer, first.plan.job, pipeline, samples, of_other_model)

        sender = self._senders.for_plan(plan)
        reader = AttachmentReader(plan, sender.remaining)
        sources = Sources(plan, wanted)
        paid_to_first = [reply for reply in paid if reply.other_model is None]
        first: Sampler = Sampler(
            plan, sources.wanted_of_first, shared.capabilities, paid_to_first, reader.finished_plan
        )
        return Drawing(sources, first, sender, shared.others, paid, on_reply)

    def _score_and_save(self, drawn: Drawing, account: Account, in_capture: bool = False) -> Record:
        scorer = self.shared.scorer
        # This comes first, since it waits for the attachments and gives the plan its document.
        sample_set = drawn.sources.sample_set(drawn.first)
        plan = drawn.first.plan
        record = fail_safe.score(scorer, plan.job, sample_set)
        if plan.is_retry:
            record = replace(record, is_retry=True)
        if in_capture and _decisions(record) == {"accept"}:
            record = replace(record, is_provisional=True)
        if not fail_safe.save(scorer.database, record):
            account.skip_store()
        return record

    def _response(self, planned: Job, captures: OpenCaptures, drawn: Drawing, account: Account) -> Response:
        """`planned` is the job before any attachment was read, which is how a retry will know it."""
        try:
            record = self._score_and_save(drawn, account, in_capture=bool(captures))
        except NoUsableSample as error:
            response = unscored_response(drawn.first, error)
            # A reply with no error and no warning is an ordinary turn of a tool loop.
            if response.error or response.warning:
                telemetry.note_error(error)
            return response
        response = scored_response(drawn.first, record.result, drawn.sources.other_replies)
        database = self.shared.scorer.database
        if database is None or "accept" not in _decisions(record):
            return response
        saved = Saved(
            database,
            record.result.id,
            record.question,
            record.is_retry,
            planned.schema.digest,
            planned.document_id,
        )
        self.shared.latest_tries.remember(planned, saved)
        if record.is_provisional:
            captures.add_provisional(saved)
        return response._replace(saved=saved)


def _decisions(record: Record) -> set[str]:
    return {field.decision for field in record.result.fields.values()}
