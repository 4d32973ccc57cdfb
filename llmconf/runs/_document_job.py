"""The samples that one document needs from the model, and those that are already paid for."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol

from llmconf._client.capabilities import CapabilityCache
from llmconf._client.plan import Plan
from llmconf._client.sampler import Sampler
from llmconf._scoring.recorded import first_samples
from llmconf._scoring.scorer import SampleSet, Scorer
from llmconf.providers.reply import Reply, samples_of
from llmconf.runs._model_spec import ModelSpec
from llmconf.runs._resume import StoredWork
from llmconf.store._database import Database


def keep(
    database: Database, model: ModelSpec, key: str, document_id: str, reply: Reply, **notes: Any
) -> None:
    """Replies outlast their extraction, so that a run with more samples can build on them."""
    database.keep_reply(key, document_id, {"reply": reply.to_json(), "room": model.room} | notes)


@dataclass(frozen=True)
class DocumentJob:
    model: ModelSpec
    plan: Plan
    ledger: StoredWork
    position: int = 0
    """In the input. Of the orders that wait to send, the lowest goes first."""

    @property
    def text(self) -> str:
        document = self.plan.job.document
        return document.text if document else ""

    @cached_property
    def kept(self) -> list[Reply]:
        found = [
            (Reply.from_json(kept["reply"]), kept["room"] != self.model.room)
            for kept in self.ledger.database.replies(self.ledger.keys.samples)
        ]
        if self.ledger.finished:
            return [reply for reply, _ in found]
        # Under another limit on length, what was cut off is worth asking for again.
        return [
            reply
            for reply, other_room in found
            if not (other_room and all(sample.failure == "cut off" for sample in reply.samples))
        ]

    def paid(self, scorer: Scorer) -> list[Reply]:
        """As many of the kept samples as this run would have drawn."""
        if not self.kept:
            return []

        def form(reply: Reply) -> str:
            return self.plan.pipeline("", reply.ask.without).version

        last = self.kept[-1]
        usable = sorted((each for each in self.kept if form(each) == form(last)), key=lambda r: r.ask.index)
        pipeline = self.plan.pipeline(last.model, last.ask.without)
        left = len(first_samples(partial(scorer.samples_wanted, self.plan.job), pipeline, samples_of(usable)))
        paid = [each for each in self.kept if form(each) != form(last)]
        for reply in usable:
            if left >= len(reply.samples):
                paid.append(reply)
            elif left > 0:
                paid.append(replace(reply, samples=reply.samples[:left], ask=replace(reply.ask, n=left)))
            left -= len(reply.samples)
        return paid

    def draw(self, scorer: Scorer, lessons: CapabilityCache) -> Sampler:
        draw = Sampler(self.plan, partial(scorer.samples_wanted, self.plan.job), lessons, self.paid(scorer))
        tried_twice = len(draw.current) < len(draw.replies)
        hopeless = tried_twice and all(sample.failure for reply in draw.replies for sample in reply.samples)
        # A new calibrator might like another sample, but scoring again is to be free.
        if hopeless or (self.ledger.finished and draw.replies):
            draw.stop()
        return draw

    def all_at_once(self) -> "DocumentJob":
        """Without the request that goes ahead of the others to fill the prompt cache."""
        request = replace(self.plan.request, without=self.plan.request.without | {"cache"})
        return replace(self, plan=replace(self.plan, request=request))


class SampleSource(Protocol):
    model: ModelSpec

    def sample(self, order: DocumentJob, scorer: Scorer) -> SampleSet:
        """Get the missing samples."""
