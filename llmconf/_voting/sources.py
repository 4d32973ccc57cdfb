"""Tell the samples apart by their source: the model and the prompt that wrote them."""

from collections.abc import Sequence
from typing import NamedTuple

from llmconf._sample import Sample
from llmconf._voting.parsing import ParsedSample
from llmconf._voting.votes import SampleBits, Vote


class Source(NamedTuple):
    """One model with one prompt. A name that is not known is empty."""

    model: str
    prompt: str
    samples: SampleBits

    def share(self, voters: SampleBits) -> float:
        """Return the share of this source's samples that are among the voters."""
        return (voters & self.samples).bit_count() / self.samples.bit_count()

    def votes_among(self, votes: Sequence[Vote]) -> list[Vote]:
        return [vote for vote in votes if self.samples >> vote.sample & 1]


def sources_of(samples: Sequence[ParsedSample]) -> list[Source]:
    """List the sources of the samples that vote, starting with that of the first sample."""
    bits: dict[tuple[str, str], SampleBits] = {}
    for number, parsed in enumerate(samples):
        names = (parsed.sample.model or "", parsed.sample.prompt or "")
        bits[names] = bits.get(names, 0) | 1 << number
    return [Source(model, prompt, samples) for (model, prompt), samples in bits.items()]


def count_unanswered(sources: Sequence[Source], drawn: Sequence[Sample]) -> int:
    """Count the samples of the models that gave no usable answer at all."""
    answered = {source.model for source in sources}
    return sum(1 for sample in drawn if sample.model and sample.model not in answered)
