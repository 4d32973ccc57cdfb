"""Which row of one list is which row of another, judged by content."""

from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any

from rapidfuzz.distance import Indel

from llmconf._schema.nodes import Node

Cells = tuple[Hashable, ...]
"""A row's keys, column by column. A list inside the row is one column."""

SAME_ROW = 0.3
"""Rows less alike than this are different rows. One equal cell in three is enough."""

_NEAR = 0.8
"""What a near spelling can earn, so that it never outweighs an equal cell."""


class Bag(frozenset[Hashable]):
    """The rows of an inner list in no order, repeats numbered."""


def cells(node: Node, value: Any) -> Cells:
    if node.item is not None:
        seen: dict[Cells, int] = {}
        rows = [cells(node.item, row) for row in value] if isinstance(value, list) else []
        numbered = []
        for row in rows:
            seen[row] = seen.get(row, 0) + 1
            numbered.append((row, seen[row]))
        return (Bag(numbered) or None,)
    if node.kind != "object":
        return (node.key(value),)
    row_cells: list[Hashable] = []
    for name, child in node.children.items():
        inner = value.get(name) if isinstance(value, dict) else None
        if child.children or child.item:
            row_cells += cells(child, inner)
        else:
            row_cells.append(child.key(inner))
    return tuple(row_cells)


def likeness(a: Cells, b: Cells) -> float:
    """0..1, over the columns that either row fills."""
    total, filled = 0.0, 0
    for x, y in zip(a, b, strict=True):
        if x is None and y is None:
            continue
        filled += 1
        if x == y:
            total += 1
        elif isinstance(x, str) and isinstance(y, str):
            total += _NEAR * Indel.normalized_similarity(x, y, score_cutoff=0.5)
        elif isinstance(x, Bag) and isinstance(y, Bag):
            total += len(x & y) / len(x | y)
    return total / filled if filled else 1.0


def pair_rows(left: Sequence[Cells], right: Sequence[Cells]) -> dict[int, int]:
    """The partner in `right` of each row of `left` that has one."""
    if left == right:
        return {i: i for i in range(len(left))}
    waiting: dict[Cells, deque[int]] = {}
    for j, row in enumerate(right):
        waiting.setdefault(row, deque()).append(j)
    partner = {i: queue.popleft() for i, row in enumerate(left) if (queue := waiting.get(row))}
    rest_left = [i for i in range(len(left)) if i not in partner]
    rest_right = sorted(j for queue in waiting.values() for j in queue)
    if rest_left and rest_right:
        pairs = _assign([left[i] for i in rest_left], [right[j] for j in rest_right])
        partner.update((rest_left[i], rest_right[j]) for i, j in pairs)
    return partner


_BLOCK = 40


def _assign(left: list[Cells], right: list[Cells]) -> list[tuple[int, int]]:
    """The pairing with the most likeness in all. Among equals, rows keep their order."""
    edges: dict[tuple[int, int], float] = {}
    for i, nearby in enumerate(_rivals(left, right)):
        for j in nearby:
            if (score := likeness(left[i], right[j])) >= SAME_ROW:
                edges[i, j] = score - 1e-4 * abs(i / len(left) - j / len(right))
    best: dict[int, int] = {}
    for i, j in sorted(edges, key=edges.__getitem__):
        best[i] = j
    if len(set(best.values())) == len(best):
        return list(best.items())

    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # Each left row also gets a spare column of its own, so that it may stay unpaired.
    costs = {edge: 2 - score for edge, score in edges.items()}
    costs.update(((i, len(right) + i), 2.0) for i in range(len(left)))
    matrix = csr_array((list(costs.values()), tuple(zip(*costs, strict=True))))
    pairs = zip(*min_weight_full_bipartite_matching(matrix), strict=True)
    return [(int(i), int(j)) for i, j in pairs if j < len(right)]


def _rivals(left: list[Cells], right: list[Cells]) -> list[Sequence[int]]:
    """The rows to compare with each left row. In a long table: those near, or sharing a rare cell."""
    if len(right) <= _BLOCK:
        return [range(len(right))] * len(left)
    holders: dict[tuple[int, Hashable], list[int]] = {}
    for j, row in enumerate(right):
        for cell in enumerate(row):
            holders.setdefault(cell, []).append(j)
    rivals: list[Sequence[int]] = []
    for i, row in enumerate(left):
        middle = i * len(right) // len(left)
        found = set(range(max(0, middle - 4), min(len(right), middle + 5)))
        for cell in enumerate(row):
            if cell[1] is not None and len(sharing := holders.get(cell, ())) <= _BLOCK:
                found.update(sharing)
        rivals.append(sorted(found))
    return rivals
