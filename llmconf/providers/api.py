"""What each provider's file supplies. Requests and replies are plain JSON, never changed in place."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from llmconf._schema import Schema

Json = dict[str, Any]
Place = tuple[str | int, ...]

TOOL_CALL = "called a tool"
"""The failure of a reply that took another turn in a tool loop instead of answering."""


class Capability(StrEnum):
    """What llmconf uses where a server offers it, and can do without. Kept replies hold these values."""

    LOGPROBS = "logprobs"
    EVIDENCE = "evidence"
    """Quotes and self-reported scores."""
    SCHEMA = "schema"
    """The server enforces the schema. Without that, the prompt asks for it."""
    TEMPERATURE = "variety"
    """A higher temperature for the samples after the first, where the caller's is near 0."""
    PROMPT_CACHE = "cache"
    PROXY_CACHE = "proxy cache"
    """A LiteLLM proxy's cache of replies. To do without it, a request tells the proxy to skip it."""
    UNIQUE_IDS = "ids"
    """Each reply has an id of its own, so a repeated id shows a cached reply."""
    TOKEN_COUNTS = "usage"
    """The server counts tokens, so a count of zero shows a cached reply."""


@dataclass(frozen=True)
class Target:
    """Where a request asks for structured output."""

    place: Place
    """The keys that lead to the JSON Schema."""
    name: str | None = None
    tool: bool = False
    """The answer is the arguments of the forced tool `name`."""


class Choice(NamedTuple):
    text: str
    logprobs: Sequence[Json] | None = None
    """As they came: `token`, `logprob` and perhaps `bytes`."""
    failure: str | None = None


class Tokens(NamedTuple):
    input: int = 0
    """Cached ones included."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour."""


class Api(ABC):
    name: str
    sdk: str
    """The module of the official SDK."""
    resource: tuple[str, ...]
    """The attributes that lead from a client to `create` and `parse`."""
    prompt_keys: tuple[str, ...]
    """The parameters that hold the prompt, the conversation last."""
    type_keyword: str
    """The parameter of `parse` that takes the caller's class."""
    length_key: str
    """The parameter that limits a reply's length."""
    echoed: tuple[str, ...] = ()
    """The parameters that a reply repeats."""
    takes_n = False
    caches_unasked = False
    """Any long request leaves its input in the prompt cache."""
    logprobs_request: Mapping[str, Any] = {}
    """The parameters that ask for logprobs. Empty where the API has none."""

    @abstractmethod
    def to_create_params(self, params: Json) -> Json:
        """The parameters of `create` that send what `parse` would. Raises what `parse` raises for misuse."""

    @abstractmethod
    def format_for(self, schema: Schema) -> Json | None:
        """The schema as `extract` has it enforced, or None if the API cannot express it."""

    @abstractmethod
    def extraction(self, text: str, name: str, schema: Json) -> Json:
        """The parameters of `extract`, without the instructions."""

    @abstractmethod
    def target(self, params: Json) -> Target | None:
        """None for a call that asks for no structured output."""

    @abstractmethod
    def unrepeatable(self, params: Json) -> str | None:
        """What makes it unsafe to send this request twice."""

    @abstractmethod
    def add_system_prompt(self, params: Json, text: str) -> Json:
        """Add to the system prompt."""

    @abstractmethod
    def without_output_format(self, params: Json, target: Target) -> Json:
        """Drop the output format, or stop forcing the tool."""

    @abstractmethod
    def cached(self, params: Json, key: str) -> Json:
        """Let later requests read this one's input from the prompt cache."""

    def cache_minimum(self, model: str) -> int:
        """The fewest input tokens that the provider caches."""
        return 1024

    def for_extra_sample(self, params: Json) -> Json:
        """A request for a sample after the first, which the caller will never refer to."""
        return params | {"store": False} if params.get("store") else params

    @abstractmethod
    def choices(self, body: Json, target: Target) -> list[Choice]:
        """Empty if the body is not a reply."""

    @abstractmethod
    def tokens(self, usage: Json) -> Tokens: ...

    @abstractmethod
    def with_content(self, body: Json, position: int, target: Target, choice: Choice) -> Json:
        """The reply with only the choice at `position`, holding this text and these logprobs instead."""

    @abstractmethod
    def response(self, body: Json, parse: Json | None, value: Any = None) -> Any:
        """The SDK's object for a reply.

        `parse` holds the caller's parameters if they called `parse`. Then `value` is the parsed answer;
        without it the SDK parses the text, and raises as it does for a plain call.
        """


def dig(value: Any, *place: str | int) -> Any:
    """None where the keys lead nowhere. Replies are not validated, so any level can be missing."""
    for key in place:
        try:
            value = value[key]
        except (LookupError, TypeError):
            return None
    return value


def put(value: Any, place: Place, new: Any) -> Any:
    """A copy with `new` at the place."""
    if not place:
        return new
    copy: Any = list(value) if isinstance(place[0], int) else dict(value)
    copy[place[0]] = put(dig(value, place[0]), place[1:], new)
    return copy


def omit(params: Mapping[str, Any], *keys: str) -> Json:
    return {key: value for key, value in params.items() if key not in keys}


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def walk(value: Any) -> list[Any]:
    """The value and all that it holds, level by level."""
    found = [value]
    for part in found:
        if isinstance(part, (dict, list, tuple)):
            found += part.values() if isinstance(part, dict) else part
    return found


def count(usage: Json, *place: str) -> int:
    value = dig(usage, *place)
    return value if type(value) is int and value > 0 else 0


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def extended(content: Any, text: str) -> Any:
    """A prompt, given as a string or as blocks, with a paragraph added."""
    if content and not isinstance(content, str):
        return [*content, {"type": "text", "text": text}]
    return f"{content}\n\n{text}" if content else text


def forced_tool(names: Sequence[str | None], chosen: str | None, required: bool) -> int | None:
    """The position of the one tool that the model must call."""
    if chosen is not None:
        return names.index(chosen) if chosen in names else None
    return 0 if required and len(names) == 1 and names[0] else None
