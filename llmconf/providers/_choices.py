"""Turn one of a reply's completions into a sample."""

from typing import Any, NamedTuple

from llmconf._sample import Failure, Sample
from llmconf._schema import Schema
from llmconf.providers._evidence import read_evidence, unwrap
from llmconf.providers._json import Json
from llmconf.providers._logprobs import as_tokens, clip
from llmconf.providers.api import Choice


class DecodedChoice(NamedTuple):
    choice: Choice
    """Its text and logprobs are those of the data alone. A choice that failed keeps its whole text."""
    data: Json | None = None
    evidence: Any = None


def decode_choice(choice: Choice, schema: Schema, with_evidence: bool) -> DecodedChoice:
    """Separate a choice's data from its evidence. `with_evidence` says that the request asked for some."""
    if choice.failure:
        return DecodedChoice(Choice(choice.text, failure=choice.failure))
    unwrapped = unwrap(choice.text, schema, with_evidence)
    if unwrapped is None:
        return DecodedChoice(Choice(choice.text, failure=Failure.INVALID))
    logprobs = None
    if unwrapped.start is not None:
        end = unwrapped.start + len(unwrapped.content)
        logprobs = clip(choice.logprobs, choice.text, unwrapped.start, end)
    return DecodedChoice(Choice(unwrapped.content, logprobs), unwrapped.data, unwrapped.evidence)


def sample_of(decoded: DecodedChoice, schema: Schema) -> Sample:
    choice = decoded.choice
    quotes, self_reports = read_evidence(decoded.evidence, schema)
    return Sample(choice.text, as_tokens(choice.logprobs), quotes, self_reports, choice.failure)
