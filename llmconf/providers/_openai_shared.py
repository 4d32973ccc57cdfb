"""What OpenAI's two APIs have in common."""

from functools import lru_cache
from typing import Any

from llmconf._schema import Schema, without_keywords
from llmconf.providers.api import Api, Json, Tokens, count, walk

_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


class OpenAIApi(Api):
    sdk = "openai"
    caches_unasked = True
    usage_names: tuple[str, str]
    """What `usage` calls input and output."""

    def format_for(self, schema: Schema) -> Json | None:
        return _strict(schema)

    def cached(self, params: Json, key: str) -> Json:
        # Caching is automatic. The key sends all the samples to the machine that holds the entry.
        return {"prompt_cache_key": key} | params

    def tokens(self, usage: Json) -> Tokens:
        sent, received = self.usage_names
        return Tokens(
            count(usage, sent),
            count(usage, received),
            count(usage, f"{sent}_details", "cached_tokens"),
            count(usage, f"{sent}_details", "cache_write_tokens"),
        )


@lru_cache(maxsize=256)
def response_format(kind: Any) -> Json:
    """The `json_schema` that `parse` sends for a class. The SDK would rebuild it for every call."""
    from openai.lib._parsing import type_to_response_format_param

    made: Any = type_to_response_format_param(kind)
    return dict(made["json_schema"])


@lru_cache(maxsize=256)
def _strict(schema: Schema) -> Json | None:
    """Strict mode makes every property required, so one that could be left out must be able to be null."""
    from openai.lib._pydantic import _ensure_strict_json_schema

    if any(node.kind == "any" and not node.types & {"string", "number"} for node in schema.root.walk()):
        return None
    made: Json = without_keywords(schema.json)
    parts = [part for part in walk(made) if isinstance(part, dict) and _is_schema(part)]
    for part in parts:
        if part.get("additionalProperties"):
            return None
        part.pop("default", None)
        if part.get("format") not in _FORMATS:
            part.pop("format", None)
    # A pydantic field with a default is asked for all the same, as `parse` does.
    for part in parts if schema.model is None else ():
        for name, child in part.get("properties", {}).items():
            if name not in part.get("required", ()):
                part["properties"][name] = {"anyOf": [child, {"type": "null"}]}
    try:
        return _ensure_strict_json_schema(made, path=(), root=made)
    except (TypeError, ValueError, RecursionError):
        return None


def _is_schema(part: Json) -> bool:
    """False for a map of properties, even one with a property called "type"."""
    return any(isinstance(part.get(key), str | list) for key in ("type", "$ref", "anyOf", "enum"))
