"""The first of the three steps: sample, score, save.

A `Sampler` decides what to request next and what to do without. It sends nothing itself: its caller sends
what `next_requests` returns, reports each reply or error, and repeats until there are no more requests.
"""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, islice

from llmconf import limits
from llmconf._client import capabilities
from llmconf._client.capabilities import CapabilityCache, Fallback
from llmconf._client.plan import Plan
from llmconf._sample import Sample
from llmconf._scoring.scorer import SampleSet, SamplesWanted
from llmconf._voting.parsing import any_usable
from llmconf.errors import NoUsableSample
from llmconf.notes import Note, WarningCode
from llmconf.providers import _errors
from llmconf.providers._pricing import total
from llmconf.providers.api import TOOL_CALL, dig
from llmconf.providers.reply import Reply, SampleRequest, samples_of

_FORM = frozenset({"evidence", "schema"})
"""Samples that differ in these answered different prompts, and do not vote together."""
_CACHE_LIFE = 280.0
"""Seconds. Anthropic keeps an entry for five minutes."""


class Sampler:
    def __init__(
        self, plan: Plan, wanted: SamplesWanted, memory: CapabilityCache, paid: Sequence[Reply] = ()
    ) -> None:
        """`paid` are replies from an earlier attempt."""
        self.plan, self.request = plan, plan.request
        self.replies = list(paid)
        """Every reply that was paid for."""
        self._wanted, self._memory = wanted, memory
        self._lessons, self._proven = memory.recall(self.request) if not plan.once else ([], True)
        if paid:
            self._resume(paid[-1].ask.without & _FORM)
        self._errors: list[tuple[SampleRequest, Exception]] = []
        self._lost: dict[int, Exception] = {}
        """The samples whose request failed for good."""
        self._stopped = False
        self._primed_at: float | None = None
        params = self.request.params
        no_tools = "none" in (params.get("tool_choice"), dig(params, "tool_choice", "type"))
        # In a tool loop most turns are not the answer, so one request finds out first.
        self._probing = bool(params.get("tools")) and not self.request.target.tool and not no_tools

    def answered(self, reply: Reply) -> None:
        self.replies.append(reply)

    def failed(self, ask: SampleRequest, error: Exception) -> None:
        self._errors.append((ask, error))

    def stop(self) -> None:
        """Ask for nothing more, and make do with what has come."""
        self._stopped = True

    def next_requests(self) -> list[SampleRequest]:
        """The requests to send now, together. With `n_samples="auto"` this reads the store."""
        self._judge()
        if requests := self._asks():
            return requests
        if any_usable(self.plan.job.schema, self._samples()):
            if not self.plan.once:
                self._memory.confirm(self.request, self._lessons)
        elif self._spoilt():
            self._learn(capabilities.UNUSABLE_WITH_EVIDENCE)
            self._lost.clear()
            return self._asks()
        return []

    def sample_set(self) -> SampleSet:
        """What was drawn. If no request was answered, this raises the error of the plain call."""
        if not self.replies:
            raise self._blame()
        if not self.current:
            raise NoUsableSample("no reply could be used")
        samples = self._samples()
        pipeline = self.plan.pipeline(self._model(), self.without)
        usage = total(reply.usage for reply in self.replies)
        return SampleSet(pipeline, samples, usage, self._warnings(samples))

    @property
    def without(self) -> frozenset[str]:
        return self.request.without.union(*(lesson.without for lesson in self._lessons))

    @property
    def current(self) -> list[Reply]:
        """The replies to the request in its present form, in order."""
        form = self.without & _FORM
        fitting = [
            reply for reply in self.replies if (reply.ask.without | self.request.without) & _FORM == form
        ]
        return sorted(fitting, key=lambda reply: reply.ask.index)

    def _resume(self, form: frozenset[str]) -> None:
        """Carry on in the form that has been paid for."""
        self._lessons = [lesson for lesson in self._lessons if not lesson.without & _FORM]
        for lesson in (capabilities.UNUSABLE_WITH_EVIDENCE, capabilities.NO_SCHEMA):
            if lesson.without <= form - self.request.without:
                self._lessons.append(lesson._replace(scope="call"))

    def _learn(self, lesson: Fallback) -> None:
        if lesson is capabilities.HARD_SCHEMA and capabilities.HARD_EVIDENCE in self._lessons:
            # Evidence was not the trouble, and no limit applies to a schema in the prompt.
            self._lessons.remove(capabilities.HARD_EVIDENCE)
        if lesson not in self._lessons:
            self._lessons.append(lesson)
        self._probing |= lesson.scope in ("guess", "call")

    def _judge(self) -> None:
        for shown in capabilities.fallbacks_shown_by(self.replies, self.request):
            self._learn(shown)
        errors, self._errors = sorted(self._errors, key=lambda failed: failed[0].index), []
        has_replies = bool(self.current)
        usable = any(not sample.failure for reply in self.current for sample in reply.samples)
        self._probing &= not usable
        for ask, error in errors:
            lesson = (
                None if self.plan.once else capabilities.fallback_for(error, self.request, ask, self._proven)
            )
            # Once the request has been answered in this form, one failure is no reason to change it.
            if lesson and not (has_replies and lesson.without & _FORM) and not self._stopped:
                self._learn(lesson)
            else:
                self._lost.update(dict.fromkeys(range(ask.index, ask.index + ask.n), error))
                self._stopped |= _errors.is_fatal(error)

    def _blame(self) -> Exception:
        """The error that the plain call would have met: that of the first sample, unless another is fatal."""
        errors = [self._lost[index] for index in sorted(self._lost)]
        return next(filter(_errors.is_fatal, errors), errors[0])

    def _samples(self) -> list[Sample]:
        return samples_of(self.current, self.without) + [Sample("", failure="failed")] * len(self._lost)

    def _model(self) -> str:
        return "+".join(sorted({reply.model for reply in self.current or self.replies}))

    def _asks(self) -> list[SampleRequest]:
        current, without = self.current, self.without
        if self._stopped or (self._lost and not current) or (self._probing and current):
            return []
        pipeline = self.plan.pipeline(self._model(), without) if current else None
        wanted = self._wanted(pipeline, self._samples())
        taken = {
            reply.ask.index + i for reply in current for i in range(len(reply.samples))
        } | self._lost.keys()
        indexes = islice((index for index in count() if index not in taken), 1 if self._probing else wanted)
        greedy = bool(self.request.greedy)
        most = min((lesson.most for lesson in self._lessons), default=limits.MAX_SAMPLES)
        asks: list[SampleRequest] = []
        for index in indexes:
            if index and greedy and "variety" in without:
                break
            last = asks[-1] if asks and self.request.api.takes_n else None
            if last and last.n < most and last.index + last.n == index and (last.index or not greedy):
                asks[-1] = replace(last, n=last.n + 1)
            else:
                asks.append(SampleRequest(index, 1, without))
        return self._through_cache(asks, current)

    def _through_cache(self, asks: list[SampleRequest], current: list[Reply]) -> list[SampleRequest]:
        """An entry can be read only once its reply has begun, so a long input goes out alone first."""
        request = self.request
        if any(reply.ask.cache for reply in current):
            # Past its life, each request would pay to write the entry again.
            alive = self._primed_at is not None and time.monotonic() - self._primed_at < _CACHE_LIFE
            return [replace(ask, cache=alive) for ask in asks]
        if len(asks) < 2 or "cache" in self.without or (current and request.api.caches_unasked):
            return asks
        if request.input_tokens < request.api.cache_minimum(request.model):
            return asks
        self._primed_at = time.monotonic()
        return [replace(asks[0], cache=True)]

    def _spoilt(self) -> bool:
        """Evidence makes a reply longer and harder, so the plain call might have worked."""
        reasons = {"cut off", "invalid"} | ({TOOL_CALL} if self.request.target.tool else set())
        failed = {sample.failure for reply in self.current for sample in reply.samples}
        return bool(failed & reasons) and "evidence" not in self.without and not self._stopped

    def _warnings(self, samples: list[Sample]) -> list[Note]:
        applied = [x for x in self._lessons if x is not capabilities.NO_TEMPERATURE or self.request.greedy]
        said = [*self.plan.warnings, *(lesson.warning for lesson in applied)]
        whole = [sample for sample in samples if not sample.failure]
        if self.plan.once:
            said.append(
                f"a call with {self.plan.once} must not be repeated, so it ran once, without evidence"
            )
        if (
            self.request.has_logprobs
            and "logprobs" not in self.without
            and not any(s.logprobs for s in whole)
        ):
            said.append("the replies came without usable logprobs, so token_probability is null")
        if "evidence" not in self.without and not any(s.quotes or s.self_reports for s in whole):
            said.append("the replies came without evidence, so citation and self_report are null")
        if repeats := sum(sample.repeat for sample in samples):
            said.append(f"{repeats} of the samples look like a cache's copies, and do not count as agreement")
        if len({reply.model for reply in self.current}) > 1:
            said.append(f"the samples came from different models: {self._model()}")
        for name, lost in Counter(type(error).__name__ for error in self._lost.values()).items():
            said.append(f"{lost} of the samples could not be drawn: {name}")
        return [text if isinstance(text, Note) else Note(WarningCode.OTHER, text) for text in said]
