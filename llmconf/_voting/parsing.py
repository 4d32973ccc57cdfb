"""Which samples may vote, and the JSON that each holds."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from llmconf import limits
from llmconf._sample import Sample
from llmconf._schema import Node, Schema
from llmconf._schema.compiled import enum_member
from llmconf.errors import LimitError

_FENCE = re.compile(r"```[a-zA-Z]*\s*(\{.*\})\s*```", re.DOTALL)


@dataclass(slots=True)
class ParsedSample:
    sample: Sample
    text: str
    """The JSON alone, without a code fence."""
    raw: dict[str, Any]


def _finite(spelled: str) -> float:
    if not math.isfinite(number := float(spelled)):
        raise ValueError("JSON has no such number")
    return number


_decode = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode


def parse_samples(
    schema: Schema, samples: Sequence[Sample], judged: bool = False
) -> tuple[list[ParsedSample], list[Sample], list[str]]:
    """The replies that vote, every sample with its failure filled in, and why each invalid one is.

    Samples from the store were `judged` already, by a model's validators that may not be at hand.
    """
    seen: dict[str, tuple[str, dict[str, Any]] | str] = {}
    replies, marked, problems = [], [], []
    for sample in samples:
        if not sample.failure:
            if sample.content not in seen:
                seen[sample.content] = _read(schema, sample.content, judged)
            read = seen[sample.content]
            if isinstance(read, str):
                sample = replace(sample, failure="invalid")
                problems.append(read)
            else:
                replies.append(ParsedSample(sample, *read))
        marked.append(sample)
    return [reply for reply in replies if not reply.sample.repeat] or replies[:1], marked, problems


def any_usable(schema: Schema, samples: Sequence[Sample]) -> bool:
    """Whether at least one sample may vote."""
    return any(parse_samples(schema, [sample])[0] for sample in samples)


def _read(schema: Schema, content: str, judged: bool) -> tuple[str, dict[str, Any]] | str:
    text = content.strip().removeprefix("\ufeff")
    if not text.startswith("{") and "```" in text and (fenced := _FENCE.search(text, text.index("```"))):
        text = fenced[1]
    try:
        raw = _decode(text)
    except (ValueError, RecursionError):
        return "it is not complete JSON"
    if not isinstance(raw, dict):
        return "it is not a JSON object"
    if text.count("{") + text.count("[") > limits.MAX_DEPTH or text.count(",") > limits.MAX_ROWS:
        rows, depth = _size(raw)
        if rows > limits.MAX_ROWS:
            raise LimitError(f"a reply has {rows:,} rows, and the limit is {limits.MAX_ROWS:,}")
        if depth > limits.MAX_DEPTH:
            return f"it is nested more than {limits.MAX_DEPTH} levels deep"
    problem = _problem(schema, raw, text)
    if schema.has_other_keys or (problem and any(node.enum for node in schema.fields.values())):
        raw = _mend(schema.root, raw)
        problem = _problem(schema, raw, json.dumps(raw))
    return problem if problem and not (judged and _has_shape(schema.root, raw)) else (text, raw)


def _problem(schema: Schema, raw: dict[str, Any], text: str) -> str | None:
    problem = schema.root.problem(raw)
    if schema.model is None:
        return problem
    try:
        schema.model.model_validate_json(text)
    except Exception as error:
        # Validators may raise anything, and pydantic's message would quote the value.
        return problem or f"it fails the validation of {schema.name} ({type(error).__name__})"
    # The model's word is final where it coerces a value, as long as the shape can be voted on.
    return problem if problem and not _has_shape(schema.root, raw) else None


def _has_shape(node: Node, value: Any) -> bool:
    if value is None:
        return True
    if node.item is not None:
        return isinstance(value, list) and all(_has_shape(node.item, row) for row in value)
    if node.kind == "object":
        return isinstance(value, dict) and all(_has_shape(c, value.get(k)) for k, c in node.children.items())
    return True


def _size(raw: Any) -> tuple[int, int]:
    rows, depth, level = 0, 0, [raw]
    while level:
        rows += sum(len(part) for part in level if type(part) is list)
        depth += 1
        level = [
            inner
            for part in level
            for inner in (part.values() if type(part) is dict else part)
            if type(inner) in (dict, list)
        ]
    return rows, depth


def _mend(node: Node, value: Any) -> Any:
    """Spell enum members as the schema does, and put each value under the key that the schema lists."""
    if node.item is not None and isinstance(value, list):
        return [_mend(node.item, row) for row in value]
    if node.children and isinstance(value, dict):
        names = {
            next((key for key in (name, *child.aliases) if key in value), name): name
            for name, child in node.children.items()
        }
        return {
            names.get(k, k): _mend(node.children[names[k]], v) if k in names else v for k, v in value.items()
        }
    return enum_member(node, value)
