"""Decide which samples may vote, and read the JSON that each holds."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from llmconf import limits
from llmconf._sample import Failure, Sample
from llmconf._schema import Node, Schema
from llmconf._schema.raw_values import enum_member
from llmconf._text.json_reply import find_json
from llmconf.errors import LimitError


@dataclass(slots=True)
class ParsedSample:
    sample: Sample
    text: str
    """The JSON alone, without a code fence."""
    raw: dict[str, Any]


class ParsedSamples(NamedTuple):
    voting: list[ParsedSample]
    samples: list[Sample]
    """Every sample, with the invalid ones marked as such."""
    problems: list[str]
    """What is wrong with each invalid sample."""


class _Content(NamedTuple):
    text: str
    raw: dict[str, Any]
    problem: str | None = None
    """Why a sample with this content is invalid."""


def parse_samples(schema: Schema, samples: Sequence[Sample], from_store: bool = False) -> ParsedSamples:
    """Read and validate the samples. Equal contents are read once.

    `from_store` is for samples from the store. They were validated when they were drawn, by a model's
    validators that may not be at hand now, so the right shape is enough.
    """
    contents: dict[str, _Content] = {}
    valid, marked, problems = [], [], []
    for sample in samples:
        if sample.failure:
            marked.append(sample)
            continue
        if sample.content not in contents:
            contents[sample.content] = _read(schema, sample.content, from_store)
        content = contents[sample.content]
        if content.problem:
            marked.append(replace(sample, failure=Failure.INVALID))
            problems.append(content.problem)
        else:
            marked.append(sample)
            valid.append(ParsedSample(sample, content.text, content.raw))
    # A cache's copies do not vote, unless there is nothing else.
    fresh = [parsed for parsed in valid if not parsed.sample.repeat]
    return ParsedSamples(fresh or valid[:1], marked, problems)


def any_usable(schema: Schema, samples: Sequence[Sample]) -> bool:
    """Return whether at least one sample may vote."""
    return any(parse_samples(schema, [sample]).voting for sample in samples)


def _finite_float(spelling: str) -> float:
    number = float(spelling)
    if not math.isfinite(number):
        raise ValueError("JSON has no such number")
    return number


_decode = json.JSONDecoder(parse_float=_finite_float, parse_constant=_finite_float).decode


def _read(schema: Schema, content: str, from_store: bool) -> _Content:
    start, end = find_json(content)
    text = content[start:end]
    try:
        raw = _decode(text)
    except (ValueError, RecursionError):
        return _Content(text, {}, "it is not complete JSON")
    if not isinstance(raw, dict):
        return _Content(text, {}, "it is not a JSON object")
    if problem := _size_problem(text, raw):
        return _Content(text, {}, problem)
    raw, problem = _validated(schema, raw, text)
    if problem and from_store and _has_shape(schema.root, raw):
        problem = None
    return _Content(text, raw, problem)


def _size_problem(text: str, raw: dict[str, Any]) -> str | None:
    """Too many rows raise `LimitError`, since another sample would have as many."""
    # Counting characters is much quicker than walking the data, and clears nearly every reply.
    if text.count("{") + text.count("[") <= limits.MAX_DEPTH and text.count(",") <= limits.MAX_ROWS:
        return None
    rows, depth = _rows_and_depth(raw)
    if rows > limits.MAX_ROWS:
        raise LimitError(f"a reply has {rows:,} rows, and the limit is {limits.MAX_ROWS:,}")
    if depth > limits.MAX_DEPTH:
        return f"it is nested more than {limits.MAX_DEPTH} levels deep"
    return None


def _rows_and_depth(raw: dict[str, Any]) -> tuple[int, int]:
    rows = depth = 0
    level: list[Any] = [raw]
    while level:
        depth += 1
        children: list[Any] = []
        for container in level:
            if type(container) is list:
                rows += len(container)
                children += container
            else:
                children += container.values()
        level = [child for child in children if type(child) in (dict, list)]
    return rows, depth


def _validated(schema: Schema, raw: dict[str, Any], text: str) -> tuple[dict[str, Any], str | None]:
    """Return the data as the schema spells it, and its problem if it has one."""
    problem = _schema_problem(schema, raw, text)
    may_misspell_enum = problem and any(node.enum for node in schema.fields.values())
    if schema.has_other_keys or may_misspell_enum:
        raw = _respelled(schema.root, raw)
        problem = _schema_problem(schema, raw, json.dumps(raw))
    return raw, problem


def _schema_problem(schema: Schema, raw: dict[str, Any], text: str) -> str | None:
    problem = schema.root.problem(raw)
    if schema.model is None:
        return problem
    try:
        schema.model.model_validate_json(text)
    except Exception as error:
        # Validators may raise anything, and pydantic's message would quote the value.
        return problem or f"it fails the validation of {schema.name} ({type(error).__name__})"
    # Where pydantic coerces a value, the sample is valid as long as its shape can be voted on.
    return problem if problem and not _has_shape(schema.root, raw) else None


def _has_shape(node: Node, value: Any) -> bool:
    """Return whether the value has lists and objects where the schema has them."""
    if value is None:
        return True
    if node.item is not None:
        return isinstance(value, list) and all(_has_shape(node.item, row) for row in value)
    if not node.children:
        return True
    if not isinstance(value, dict):
        return False
    return all(_has_shape(child, value.get(name)) for name, child in node.children.items())


def _respelled(node: Node, value: Any) -> Any:
    """Spell enum members as the schema does, and put each value under the key that the schema lists."""
    if node.item is not None and isinstance(value, list):
        return [_respelled(node.item, row) for row in value]
    if node.children and isinstance(value, dict):
        return _respelled_object(node, value)
    return enum_member(node, value)


def _respelled_object(node: Node, value: dict[str, Any]) -> dict[str, Any]:
    name_by_key = {}
    for name, child in node.children.items():
        key_used = next((key for key in (name, *child.aliases) if key in value), name)
        name_by_key[key_used] = name
    respelled = {}
    for key, member in value.items():
        if key in name_by_key:
            name = name_by_key[key]
            respelled[name] = _respelled(node.children[name], member)
        else:
            respelled[key] = member
    return respelled
