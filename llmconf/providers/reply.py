"""One paid reply, the same for every provider."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from llmconf._sample import Sample
from llmconf._schema import Schema
from llmconf.providers._evidence import read_evidence, unwrap
from llmconf.providers._logprobs import as_tokens, clip
from llmconf.providers.api import Choice, Json
from llmconf.result import Usage

CACHE_STATUS = (
    "x-openrouter-cache-status",
    "helicone-cache",
    "cf-aig-cache-status",
    "x-portkey-cache-status",
    "x-cache",
)
LITELLM_HIT = "x-litellm-cache-key"
_USAGE = [part.name for part in fields(Usage)]


@dataclass(frozen=True)
class SampleRequest:
    """What one request asks for."""

    index: int = 0
    """The number of its first sample. Sample 0 has the caller's own settings."""
    n: int = 1
    without: frozenset[str] = frozenset()
    """What to do without: "logprobs", "evidence", "schema", "variety", "cache" or "proxy cache".

    With "ids" or "usage", that part of the reply is known to say nothing about a response cache.
    """
    cache: bool = False
    """Other requests share this input, so it is worth keeping in the prompt cache."""


@dataclass(frozen=True)
class Reply:
    samples: list[Sample]
    model: str
    """As the reply names it."""
    usage: Usage
    ask: SampleRequest = SampleRequest()
    id: str | None = None
    cached: bool = False
    """A header says that it came from a response cache."""
    free: bool = False
    """It states that it used no tokens, as a cache's copy does."""
    body: Json = field(default_factory=dict, repr=False)
    """As it came. This and the headers are left out of `to_json`."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def wording(self) -> int:
        """Equal for a reply and its copies."""
        first = self.samples[0]
        return hash((first.content, *first.quotes.items(), *first.self_reports.items()))

    def to_json(self) -> Json:
        return {
            "samples": [sample.to_json() for sample in self.samples],
            "model": self.model,
            "usage": {name: getattr(self.usage, name) for name in _USAGE},
            "ask": vars(self.ask) | {"without": sorted(self.ask.without)},
            "id": self.id,
            "cached": self.cached,
            "free": self.free,
        }

    @classmethod
    def from_json(cls, given: Json) -> "Reply":
        parts: dict[str, Any] = {
            "samples": [Sample.from_json(sample) for sample in given["samples"]],
            "usage": Usage(**given["usage"]),
            "ask": SampleRequest(**given["ask"] | {"without": frozenset(given["ask"]["without"])}),
        }
        return cls(**given | parts)


def data_of(choice: Choice, schema: Schema, evidence: bool) -> tuple[Choice, Any]:
    """The choice cut down to its data, and the evidence that came with it."""
    found = None if choice.failure else unwrap(choice.text, schema, evidence)
    if found is None:
        return Choice(choice.text, None, choice.failure or "invalid"), None
    if found.start is None:
        return Choice(found.content), found.evidence
    kept = clip(choice.logprobs, choice.text, found.start, found.start + len(found.content))
    return Choice(found.content, kept), found.evidence


def sample_of(choice: Choice, schema: Schema, evidence: bool) -> Sample:
    data, entries = data_of(choice, schema, evidence)
    return Sample(data.text, as_tokens(data.logprobs), *read_evidence(entries, schema), data.failure)


def from_cache(headers: Mapping[str, str]) -> bool:
    return LITELLM_HIT in headers or any("hit" in headers.get(name, "").lower() for name in CACHE_STATUS)


def samples_of(replies: Sequence[Reply], without: frozenset[str] = frozenset()) -> list[Sample]:
    """All the samples in order, with those marked as repeats that may be a cache's copy of another."""
    without = without.union(*(reply.ask.without for reply in replies))
    ids: dict[int, set[str | None]] = {}
    """Those that each wording has come under."""
    marked: dict[int, list[Sample]] = {}
    # Of a reply and its copies, the one that was really drawn counts.
    for i, reply in sorted(enumerate(replies), key=lambda pair: (pair[1].cached, pair[1].free)):
        earlier = ids.setdefault(reply.wording, set())
        same_id = reply.id is not None and reply.id in earlier and "ids" not in without
        copy = same_id or (bool(earlier) and reply.free and "usage" not in without)
        marked[i] = [
            replace(sample, repeat=True) if copy or (reply.cached and (marked or position)) else sample
            for position, sample in enumerate(reply.samples)
        ]
        earlier.add(reply.id)
    return [sample for i in sorted(marked, key=lambda i: replies[i].ask.index) for sample in marked[i]]
