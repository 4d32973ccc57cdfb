"""Which model to ask next for one extraction, and how their samples are put together.

Like a `Sampler`, this sends nothing itself. The wrapper, live runs and batches all follow its steps.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from llmconf._client.plan import Plan
from llmconf._client.sampler import Sampler
from llmconf._pipeline import PipelineKey
from llmconf._sample import Failure, Sample, Spent
from llmconf._scoring.adaptive import SamplesWantedOfModel
from llmconf._scoring.recorded import first_samples
from llmconf._scoring.scorer import SampleSet
from llmconf._voting.parsing import any_usable
from llmconf.notes import Note, WarningCode
from llmconf.providers._pricing import total_usage
from llmconf.providers.reply import Reply

_UNUSABLE: dict[str | None, str] = {
    Failure.CUT_OFF: "its reply was cut off",
    Failure.REFUSED: "it refused",
    Failure.FILTERED: "its reply was filtered",
    Failure.TOOL_CALL: "it called a tool",
    Failure.FAILED: "its reply ended in an error",
}


class Step(NamedTuple):
    """The models to ask at the same time."""

    asks_first: bool
    others: Sequence[int] = ()
    """Their positions among the other models."""


class OtherResult(NamedTuple):
    """What came of asking another model."""

    replies: Sequence[Reply] = ()
    """All that were paid for."""
    sample: Sample | None = None
    problem: str | None = None
    """Why there is no sample."""

    @classmethod
    def of(cls, sampler: Sampler) -> "OtherResult":
        """Read a sampler that has finished. If it got no reply, this raises the error of its request."""
        drawn = sampler.sample_set()
        sample = drawn.samples[0]
        if not any_usable(sampler.plan.job.schema, [sample]):
            problem = _UNUSABLE.get(sample.failure, "its reply does not fit the schema")
            return cls(sampler.replies, problem=problem)
        usage = total_usage([reply.usage for reply in sampler.replies])
        spent = Spent(usage.input_tokens, usage.output_tokens, usage.cost)
        return cls(sampler.replies, replace(sample, spent=spent))


class Sources:
    """The first model and the others of one extraction.

    The first model's sampler must take `wanted_of_first` as its `wanted`.
    """

    def __init__(self, plan: Plan, wanted: SamplesWantedOfModel) -> None:
        self._plan, self._wanted = plan, wanted
        self._is_auto = plan.job.options.n_samples == "auto"
        self._others_are_next = bool(plan.other_models)
        self._results: dict[int, OtherResult] = {}

    def steps(self, first: Sampler) -> Iterator[Step]:
        """Yield the steps. Finish each, and `add` the results of its other models, before taking the next.

        With `n_samples="auto"`, taking a step may block.
        """
        others = range(len(self._plan.other_models))
        if not others or not (self._is_auto or first.request.may_call_tools):
            yield Step(asks_first=True, others=others)
            return
        yield Step(asks_first=True)
        if not first.has_usable_sample:
            return
        if not self._is_auto:
            yield Step(asks_first=False, others=others)
            return
        alone = first.sample_set()
        for position in others:
            so_far = self._until_usable(alone.samples) + self._other_samples()
            if not self._wanted(alone.pipeline, so_far, True):
                return
            yield Step(asks_first=False, others=[position])
        self._others_are_next = False
        yield Step(asks_first=True)

    def wanted_of_first(self, pipeline: PipelineKey | None, samples: Sequence[Sample]) -> int:
        """Say how many more samples the first model should give now."""
        if not self._is_auto or not self._plan.other_models:
            return self._wanted(pipeline, samples, False)
        if self._others_are_next and any_usable(self._plan.job.schema, samples):
            return 0
        return self._wanted(pipeline, self._with_others(samples), False)

    def add(self, position: int, result: OtherResult) -> None:
        self._results[position] = result

    @property
    def other_replies(self) -> list[Reply]:
        return [reply for result in self._results.values() for reply in result.replies]

    def sample_set(self, first: Sampler, had_kept_replies: bool = False) -> SampleSet:
        """Return all that was drawn. Another model never stands in for a first one that gave nothing."""
        alone = first.sample_set()
        if not self._plan.other_models or not first.has_usable_sample:
            return alone
        samples = self._with_others(alone.samples)
        if self._is_auto and had_kept_replies:
            # An earlier run may have paid for more than the rule asks for today.
            samples = first_samples(self._wanted, alone.pipeline, samples)
        # The first model's prompt is known only once its attachments have been read.
        samples = [replace(one, prompt=alone.pipeline.prompt) for one in samples]
        usage = total_usage([reply.usage for reply in (*first.replies, *self.other_replies)])
        return SampleSet(alone.pipeline, samples, usage, [*alone.warnings, *self._warnings()])

    def _with_others(self, of_first: Sequence[Sample]) -> list[Sample]:
        """Under "auto" the samples keep the order of their drawing, which held-out evaluation replays."""
        count = len(self._until_usable(of_first)) if self._is_auto else len(of_first)
        return [*of_first[:count], *self._other_samples(), *of_first[count:]]

    def _until_usable(self, samples: Sequence[Sample]) -> list[Sample]:
        for count, sample in enumerate(samples, 1):
            if any_usable(self._plan.job.schema, [sample]):
                return list(samples[:count])
        return list(samples)

    def _other_samples(self) -> list[Sample]:
        return [result.sample for _, result in sorted(self._results.items()) if result.sample]

    def _warnings(self) -> Iterator[Note]:
        for position, result in sorted(self._results.items()):
            if result.problem:
                text = f"there is no sample from {self._plan.other_models[position]}: {result.problem}"
                yield Note(WarningCode.OTHER_MODEL_FAILED, text)
