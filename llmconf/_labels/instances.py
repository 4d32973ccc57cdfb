"""Build the user's model from an extraction and its answers, with each validator applied once.

Answers are in the form that comes out of the validators. So the model is validated from the values that
the samples wrote, and where a validator has changed an answer, that answer is put back afterwards.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from llmconf._labels.applied import apply_to
from llmconf._labels.judged import judged_values
from llmconf._labels.model_input import possible_inputs, without_rows_of_validators
from llmconf._schema import Node, Schema
from llmconf._schema.custom_equality import equal
from llmconf._schema.instances import (
    ROW_CONTAINERS,
    SECRET_MASK,
    is_instance,
    is_secret,
    members,
    unwrapped,
    with_json_keys,
)
from llmconf._schema.nodes import entries
from llmconf._schema.paths import split_path, value_at
from llmconf.store._records import Outcome, Record


def build_instance(record: Record, outcomes: Mapping[str, Outcome], model: Schema) -> Any:
    """Return an instance that holds the corrected data. Raise what the model's validation raises."""
    judged, root = judged_values(record), record.schema.root
    if apply_to(root, judged.values, outcomes).data == judged.values:
        return model.build(record.result.raw)
    corrected_fields = {record.schema.field_of(path) for path in outcomes if not outcomes[path].correct}
    computed_fields = set(map(record.schema.field_of, judged.trace.derived)) - corrected_fields
    outcomes = without_rows_of_validators(record, judged, outcomes)
    corrected = apply_to(root, judged.values, outcomes)
    errors = []
    for given in possible_inputs(record, judged, outcomes, corrected):
        try:
            instance = model.build(given)
        except Exception as error:
            errors.append(error)
        else:
            return _with_values_of(corrected.data, model, instance, given, computed_fields)
    raise errors[0]


def _with_values_of(data: Any, model: Schema, instance: Any, given: Any, computed_fields: set[str]) -> Any:
    """Put back each value of `data` that validation has changed."""
    if model.model is None:
        return data
    held, trace = model.trace(given, instance)
    differing = {}
    for path, node, value in entries(model.root, held):
        source = trace.sources.get(path, path) or (None if "[" in path else path)
        if source is None or node.is_collection or node.children:
            continue
        right = value_at(data, source)
        if right not in (None, SECRET_MASK) and not equal(node, value, right):
            differing[path] = node, right
    # Where the answers went through unchanged, what a validator computed from them is up to date.
    if all(node.field in computed_fields for node, _ in differing.values()):
        return instance
    for path, (_, right) in differing.items():
        instance = _with_value(model.root, instance, split_path(path), right)
    return instance


def _with_value(node: Node, holder: Any, steps: Sequence[str | int], value: Any) -> Any:
    """Return a copy of a part of an instance with one value replaced. No validator runs."""
    if unwrapped(holder) is not holder:
        return _with_attribute(holder, "root", _with_value(node, holder.root, steps, value))
    if not steps:
        return _in_type_of(holder, value)
    step, *rest = steps
    if isinstance(step, int) and node.item and isinstance(holder, ROW_CONTAINERS):
        rows = list(holder)
        rows[step] = _with_value(node.item, rows[step], rest, value)
        return type(holder)(rows)
    child = node.child_named(str(step))
    assert child is not None, "the path comes from this schema"
    if is_instance(holder):
        attribute = child.attribute or _attribute_holding(node, holder, str(step))
        return _with_attribute(holder, attribute, _with_value(child, getattr(holder, attribute), rest, value))
    keys = dict(zip(with_json_keys(holder), holder, strict=False))
    key = keys.get(str(step), step)
    return {**holder, key: _with_value(child, holder.get(key), rest, value)}


def _attribute_holding(node: Node, instance: Any, name: str) -> str:
    """The schema of a dataclass does not name the attribute behind an alias."""
    if hasattr(instance, name):
        return name
    held = (members(node, instance) or {}).get(name)
    return next(str(attribute) for attribute, value in vars(instance).items() if value is held)


def _with_attribute(instance: Any, attribute: str, value: Any) -> Any:
    changed = copy(instance)
    # This works on a frozen model too, and does not start the validators of assignments.
    object.__setattr__(changed, attribute, value)
    return changed


def _in_type_of(held: Any, value: Any) -> Any:
    """Convert a JSON value to the type that the model holds in its place, such as a date or a secret."""
    from pydantic import PydanticUserError, TypeAdapter

    if is_secret(held):
        return type(held)(_in_type_of(held.get_secret_value(), value))
    try:
        return TypeAdapter(type(held)).validate_python(value)
    except (PydanticUserError, ValueError):
        return value
