"""Label the returned values by comparing them with the right ones."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from llmconf._schema import Kind, Node, Schema
from llmconf._schema.alignment import cells, is_empty, pair_rows
from llmconf._schema.custom_equality import equal
from llmconf._schema.nodes import entry_paths
from llmconf._schema.paths import child_path


class Label(NamedTuple):
    """Whether one value is right, with the right value. A list is right if it lacks no row."""

    correct: bool
    truth: Any
    """It is None for the cells of a row that should not be there."""


PathLabels = Iterator[tuple[str, Label]]


def compare_with_truth(schema: Schema, raw: Any, truth: Any, validated: Any = None) -> dict[str, Label]:
    """Label every entry of `raw`, by path.

    `validated` is `raw` after the model's validators. A value is right if the truth equals either form.
    """
    return dict(label_node(schema.root, raw, truth, "", validated))


def label_node(node: Node, returned: Any, truth: Any, path: str, validated: Any = None) -> PathLabels:
    """Label the entries of the value that was returned at a path."""
    if node.item is not None:
        yield from _label_list(node.item, returned or [], truth or [], path, validated)
    elif node.kind is not Kind.OBJECT:
        correct = equal(node, returned, truth) or (validated is not None and equal(node, validated, truth))
        yield path, Label(correct, truth)
    elif returned is None:
        yield path, Label(is_empty(node, truth), truth)
    else:
        yield from _label_object(node, returned, truth or {}, path, validated)


def label_invented_row(node: Node, row: Any, path: str) -> PathLabels:
    """Label every entry of a row that is not in the document."""
    for entry_path in entry_paths(node, row, path):
        yield entry_path, Label(False, None)


def disagree(first: Label, second: Label) -> bool:
    """Say whether two labels for one value cannot both hold."""
    if first.correct != second.correct:
        return True
    return not first.correct and first.truth != second.truth


def _label_object(
    node: Node, returned: dict[str, Any], truth: dict[str, Any], path: str, validated: Any
) -> PathLabels:
    if not isinstance(validated, dict):
        validated = {}
    for name, child in node.children.items():
        inner_path = child_path(path, name)
        yield from label_node(child, returned.get(name), truth.get(name), inner_path, validated.get(name))


def _label_list(item: Node, returned: list[Any], truth: list[Any], path: str, validated: Any) -> PathLabels:
    if not isinstance(validated, list) or len(validated) != len(returned):
        validated = [None] * len(returned)
    partners = _pair_with_truth(item, returned, truth, validated)
    yield path, Label(len(partners) == len(truth), truth)
    for index, row in enumerate(returned):
        row_path = f"{path}[{index}]"
        if index in partners:
            yield from label_node(item, row, truth[partners[index]], row_path, validated[index])
        else:
            yield from label_invented_row(item, row, row_path)


def _pair_with_truth(
    item: Node, returned: list[Any], truth: list[Any], validated: list[Any]
) -> dict[int, int]:
    """Pair the rows as they were returned, or as they were validated if that pairs more of them."""
    true_rows = [cells(item, row) for row in truth]
    partners = pair_rows([cells(item, row) for row in returned], true_rows)
    if len(partners) == len(returned) or all(row is None for row in validated):
        return partners
    validated_partners = pair_rows([cells(item, row) for row in validated], true_rows)
    return max(partners, validated_partners, key=len)
