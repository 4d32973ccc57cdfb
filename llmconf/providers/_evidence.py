"""The envelope that carries quotes and self-reported scores, and how to take it off again."""

import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

from llmconf._schema import Schema
from llmconf.errors import InputError
from llmconf.providers.api import Json, objects, omit, string, walk

# Listed, because Anthropic takes no numeric bounds and small models write percentages.
_SCORES = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1]
_AT_ROOT = ("$defs", "definitions", "$schema", "$id")
_FENCE = re.compile(r"```[\w-]*\s*(\{.*\})\s*```", re.DOTALL)
_MEMBER = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_DECODER = json.JSONDecoder()


def _closed(properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def envelope(schema: Json) -> Json:
    """Data comes first, so that asking for evidence does not change the values."""
    schema = json.loads(json.dumps(schema))
    for part in walk(schema):
        ref = part.get("$ref") if isinstance(part, dict) else None
        if isinstance(ref, str) and ref.partition("/")[0] == "#" and not ref[2:].startswith(_AT_ROOT):
            part["$ref"] = f"#/properties/data{ref[1:]}"
    entry = {
        "field": {"type": "string"},
        "quote": {"type": "string"},
        "confidence": {"type": "number", "enum": _SCORES},
    }
    parts = {"data": omit(schema, *_AT_ROOT), "evidence": {"type": "array", "items": _closed(entry)}}
    return _closed(parts) | {key: schema[key] for key in _AT_ROOT if key in schema}


class Unwrapped(NamedTuple):
    content: str
    """The JSON of the data alone."""
    start: int | None
    """Where `content` is in the reply. None if it had to be written anew."""
    evidence: Any = None


def unwrap(text: str, schema: Schema, asked: bool) -> Unwrapped | None:
    """Find the data in a reply, whether or not it kept to the envelope. None if it holds no JSON object."""
    start, end = len(text) - len(text.lstrip()), len(text.rstrip())
    if not text.startswith("{", start):
        # With two blocks there is no telling which is the answer.
        fenced = _FENCE.search(text) if text.count("```") == 2 else None
        if not fenced:
            return None
        start, end = fenced.span(1)
    try:
        whole = json.loads(text[start:end])
        if asked and _is_envelope(whole, schema):
            start, end = _data_span(text, start)
            return Unwrapped(text[start:end], start, whole.get("evidence"))
    except (ValueError, RecursionError):
        return None
    if asked and "evidence" in whole and "evidence" not in schema.root.children:
        return Unwrapped(json.dumps(omit(whole, "evidence"), ensure_ascii=False), None, whole["evidence"])
    return Unwrapped(text[start:end], start)


def _is_envelope(whole: Json, schema: Schema) -> bool:
    root = schema.root
    if not isinstance(whole.get("data"), dict):
        return False
    if "data" not in root.children or root.problem(whole):
        return True
    # The caller's schema has a field called "data", and the reply would pass for plain data.
    inner = whole["data"]
    shaped = whole.keys() == {"data", "evidence"} and isinstance(whole["evidence"], list)
    return shaped and inner.keys() <= root.children.keys() and not root.problem(inner)


def _data_span(text: str, position: int) -> tuple[int, int]:
    span = (position, position)
    while member := _MEMBER.match(text, position):
        _, position = _DECODER.raw_decode(text, member.end())
        if json.loads(member[1]) == "data":
            span = (member.end(), position)
    return span


def without_opening(text: str) -> str:
    """A reply that was cut off, as it would have begun without the envelope."""
    member = _MEMBER.match(text)
    if not member or member[1] != '"data"':
        return text
    try:
        return text[member.end() : _DECODER.raw_decode(text, member.end())[1]]
    except (ValueError, RecursionError):
        return text[member.end() :]


def read_evidence(evidence: Any, schema: Schema) -> tuple[dict[str, str], dict[str, float]]:
    """Quotes and scores by field path. The first entry for a path counts, and a bad part is dropped."""
    quotes: dict[str, str] = {}
    scores: dict[str, float] = {}
    for entry in objects(evidence):
        path = _path(string(entry.get("field")), schema)
        quote, score = entry.get("quote"), entry.get("confidence")
        if path and isinstance(quote, str) and quote.strip():
            quotes.setdefault(path, quote)
        if path and isinstance(score, int | float) and not isinstance(score, bool) and 0 <= score <= 1:
            scores.setdefault(path, float(score))
    return quotes, scores


@lru_cache(maxsize=4096)
def _path(given: str, schema: Schema) -> str | None:
    tidied = re.sub(r"\.(\d+)\b", r"[\1]", given.strip().removeprefix("$.").removeprefix("data."))
    for spelling in (given, tidied.removesuffix("[]")):
        try:
            return schema.resolve(spelling)
        except (InputError, ValueError):
            continue
    return None
