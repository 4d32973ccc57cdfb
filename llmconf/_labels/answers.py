"""Check a person's answer against an extraction, and turn it into labels."""

from itertools import chain
from typing import Any, NamedTuple

from llmconf._labels.comparison import (
    Label,
    PathLabels,
    compare_with_truth,
    disagree,
    label_invented_row,
    label_node,
)
from llmconf._labels.corrections import filled_fields
from llmconf._schema import Kind, Node
from llmconf._schema.alignment import is_empty
from llmconf._schema.nodes import entries
from llmconf._schema.paths import split_path, value_at
from llmconf._schema.raw_values import to_raw
from llmconf.errors import InputError
from llmconf.store import Answer, Record


class Target(NamedTuple):
    """The part of an extraction that an answer names: a single value, a list, a row or an object."""

    path: str
    """The path as results spell it."""
    node: Node
    value: Any
    """What was returned there."""


def find_target(record: Record, path: str) -> Target:
    """Look up a path that a person gave. Raise `InputError` if the extraction has nothing there."""
    path, node = record.schema.find(path)
    value = value_at(record.result.raw, path)
    first_entry, _, _ = next(entries(node, value, path))
    if first_entry not in record.result.fields:
        raise InputError(
            f"this extraction has no {path}; correct the list or object that should hold it, as a whole"
        )
    return Target(path, node, value)


def truth_as_raw(record: Record, truth: Any) -> Any:
    """Check the whole right document that a person gave, and return it as JSON."""
    schema = record.schema
    if hasattr(truth, "model_dump"):
        return schema.to_raw(truth)
    if not isinstance(truth, dict):
        raise InputError(f"truth must be a {schema.name} or a dict, not {type(truth).__name__}")
    raw = schema.to_raw(truth)
    for name, node in schema.root.children.items():
        if name not in raw and not node.nullable:
            # Read as null, it would be labelled wrong without anyone having said so.
            raise InputError(
                f"the truth leaves out {name}; give the whole document, or correct single fields"
            )
    return raw


def labels_of(record: Record, answer: Answer) -> dict[str, Label]:
    """Label the entries that an answer covers. Raise `InputError` if any part of it does not fit.

    The truth of a list in `answer.added` is the added rows alone.
    """
    if answer.truth is not None:
        truth = truth_as_raw(record, answer.truth)
        return compare_with_truth(record.schema, record.result.raw, truth, record.scoring.validated)
    _refuse_confirmed_and_corrected(record, answer)
    parts = [_confirm(find_target(record, path)) for path in answer.confirmed]
    parts += [_correct(record, find_target(record, path), value) for path, value in answer.corrected.items()]
    parts += [_add_rows(find_target(record, path), rows) for path, rows in answer.added.items()]
    labels: dict[str, Label] = {}
    for path, label in chain.from_iterable(parts):
        earlier = labels.setdefault(path, label)
        if disagree(earlier, label):
            raise InputError(f"{path} has two answers that disagree")
    return labels


def _refuse_confirmed_and_corrected(record: Record, answer: Answer) -> None:
    confirmed = {record.schema.resolve(path) for path in answer.confirmed}
    corrected = {record.schema.resolve(path) for path in [*answer.corrected, *answer.added]}
    if both := confirmed & corrected:
        raise InputError(f"{min(both)} is both confirmed and corrected")


def _confirm(target: Target) -> PathLabels:
    if target.node.item:
        # Confirming a list says that it lacks no row. It says nothing of the cells.
        yield target.path, Label(True, target.value)
        return
    for path, _, value in entries(target.node, target.value, target.path):
        yield path, Label(True, value)


def _correct(record: Record, target: Target, correction: Any) -> PathLabels:
    path, node, value = target
    truth = to_raw(node, correction)
    is_row = isinstance(split_path(path)[-1], int)
    if is_row and truth is None:
        return label_invented_row(node, value, path)
    if node.kind is Kind.OBJECT and truth and value:
        left_out = filled_fields(node, value) - truth.keys()
        if left_out:
            # Read as null, these would be labelled wrong without anyone having said so.
            raise InputError(
                f"the correction of {path} leaves out {min(left_out)}; "
                "give every field, or correct one by path"
            )
    return label_node(node, value, truth, path, value_at(record.scoring.validated, path))


def _add_rows(target: Target, rows: Any) -> PathLabels:
    item = target.node.item
    if item is None:
        raise InputError(f"{target.path} is not a list, so it takes no added rows")
    missing = to_raw(target.node, rows) or []
    if any(is_empty(item, row) for row in missing):
        raise InputError(f"a row added to {target.path} is empty")
    return iter([(target.path, Label(not missing, missing))])
