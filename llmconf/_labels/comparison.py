"""Which returned values were right, given the right document."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from llmconf._schema.alignment import cells, pair_rows
from llmconf._schema.compiled import Schema
from llmconf._schema.custom_equality import equal
from llmconf._schema.nodes import Node, entries
from llmconf._schema.paths import child_path


class Label(NamedTuple):
    correct: bool
    truth: Any
    """None in a row that should not be there."""


def compare_with_truth(schema: Schema, raw: Any, truth: Any, validated: Any = None) -> dict[str, Label]:
    """`validated` is `raw` after the model's validators; a truth equal to either is right."""
    return dict(label_node(schema.root, raw, truth, "", validated))


def label_node(
    node: Node, got: Any, want: Any, path: str, validated: Any = None
) -> Iterator[tuple[str, Label]]:
    if node.item is not None:
        yield from _label_list(node.item, got or [], want or [], path, validated)
    elif node.kind != "object":
        right = equal(node, got, want) or (validated is not None and equal(node, validated, want))
        yield path, Label(right, want)
    elif got is None:
        yield path, Label(all(cell is None for cell in cells(node, want)), want)
    else:
        for name, child in node.children.items():
            inner = validated.get(name) if isinstance(validated, dict) else None
            yield from label_node(child, got.get(name), (want or {}).get(name), child_path(path, name), inner)


def _label_list(
    item: Node, got: list[Any], want: list[Any], path: str, validated: Any
) -> Iterator[tuple[str, Label]]:
    if not isinstance(validated, list) or len(validated) != len(got):
        validated = [None] * len(got)
    wanted = [cells(item, row) for row in want]
    partner = pair_rows([cells(item, row) for row in got], wanted)
    if len(partner) < len(got) and any(row is not None for row in validated):
        partner = max(partner, pair_rows([cells(item, row) for row in validated], wanted), key=len)
    yield path, Label(len(partner) == len(want), want)
    for i, row in enumerate(got):
        if i in partner:
            yield from label_node(item, row, want[partner[i]], f"{path}[{i}]", validated[i])
        else:
            yield from ((cell, Label(False, None)) for cell, _, _ in entries(item, row, f"{path}[{i}]"))
