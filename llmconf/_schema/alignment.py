"""Decide which row of one list is which row of another, by their content."""

from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any

from rapidfuzz.distance import Indel

from llmconf._schema.nodes import Node

Cells = tuple[Hashable, ...]
"""A row's keys, column by column. A list inside the row is one column."""

_PairScores = dict[tuple[int, int], float]
"""How well two rows fit, by their positions in the left and the right list."""

MIN_LIKENESS = 0.3
"""Rows less alike than this are different rows. One equal cell in three is enough."""

_NEAR_SPELLING_WEIGHT = 0.8
"""The most that a near spelling can earn, so that it never outweighs an equal cell."""

_MIN_SPELLING_SIMILARITY = 0.5
"""Texts that share less than half of their characters earn nothing."""

_DISTANCE_PENALTY = 1e-4
"""The cost of pairing the first row with the last. It is small, so that it only breaks ties."""

_MAX_ROWS_COMPARED = 40
"""Up to this many rows, all pairs are compared. A cell that more rows share is too common to go by."""

_NEARBY_ROWS = 4
"""In a longer list, a row is compared with this many rows on each side of its own position."""

_UNPAIRED_COST = 2.0
"""It is above any score, so that every cost is positive: a sparse matrix reads zero as no pair at all."""


class _InnerList(frozenset[Hashable]):
    """The key of a list inside a row: its rows in no order, with repeats numbered."""


def cells(node: Node, value: Any) -> Cells:
    """Flatten a row into the keys of its columns."""
    if node.item is not None:
        return (_inner_list_key(node.item, value),)
    if not node.children:
        return (node.key(value),)
    keys: list[Hashable] = []
    for name, child in node.children.items():
        child_value = value.get(name) if isinstance(value, dict) else None
        if child.children or child.item:
            keys += cells(child, child_value)
        else:
            keys.append(child.key(child_value))
    return tuple(keys)


def is_empty(node: Node, value: Any) -> bool:
    """Say whether every cell of a row or object is null or blank."""
    return all(key is None for key in cells(node, value))


def _inner_list_key(item: Node, rows: Any) -> _InnerList | None:
    if not rows or not isinstance(rows, list):
        return None
    repeats: dict[Cells, int] = {}
    numbered = []
    for row in rows:
        keys = cells(item, row)
        repeats[keys] = repeats.get(keys, 0) + 1
        numbered.append((keys, repeats[keys]))
    return _InnerList(numbered)


def likeness(left: Cells, right: Cells) -> float:
    """Return how alike two rows are, from 0 to 1, over the columns that either of them fills."""
    total, filled = 0.0, 0
    for first, second in zip(left, right, strict=True):
        if first is None and second is None:
            continue
        filled += 1
        if first == second:
            total += 1
        elif isinstance(first, str) and isinstance(second, str):
            similarity = Indel.normalized_similarity(first, second, score_cutoff=_MIN_SPELLING_SIMILARITY)
            total += _NEAR_SPELLING_WEIGHT * similarity
        elif isinstance(first, _InnerList) and isinstance(second, _InnerList):
            total += len(first & second) / len(first | second)
    return total / filled if filled else 1.0


def pair_rows(left: Sequence[Cells], right: Sequence[Cells]) -> dict[int, int]:
    """Return the position in `right` of each row of `left` that has a partner. Equal rows pair first."""
    if left == right:
        return {i: i for i in range(len(left))}
    unpaired: dict[Cells, deque[int]] = {}
    for j, row in enumerate(right):
        unpaired.setdefault(row, deque()).append(j)
    partners = {}
    for i, row in enumerate(left):
        if equal_rows := unpaired.get(row):
            partners[i] = equal_rows.popleft()
    rest_left = [i for i in range(len(left)) if i not in partners]
    rest_right = sorted(j for positions in unpaired.values() for j in positions)
    if rest_left and rest_right:
        for i, j in _pair_by_likeness([left[i] for i in rest_left], [right[j] for j in rest_right]):
            partners[rest_left[i]] = rest_right[j]
    return partners


def _pair_by_likeness(left: list[Cells], right: list[Cells]) -> list[tuple[int, int]]:
    """Return the pairing with the most likeness in all. Among equals, rows keep their order."""
    scores = _pair_scores(left, right)
    best_partner: dict[int, int] = {}
    for i, j in sorted(scores, key=scores.__getitem__):
        best_partner[i] = j
    if len(set(best_partner.values())) == len(best_partner):
        # No two rows want the same partner, so each can have its best.
        return list(best_partner.items())
    return _solve_assignment(scores, len(left), len(right))


def _pair_scores(left: list[Cells], right: list[Cells]) -> _PairScores:
    scores = {}
    for i, positions in enumerate(_rows_to_compare(left, right)):
        for j in positions:
            score = likeness(left[i], right[j])
            if score >= MIN_LIKENESS:
                scores[i, j] = score - _DISTANCE_PENALTY * abs(i / len(left) - j / len(right))
    return scores


def _solve_assignment(scores: _PairScores, left_count: int, right_count: int) -> list[tuple[int, int]]:
    # Imported here, since scipy is slow to load and few documents need it.
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    costs = {pair: _UNPAIRED_COST - score for pair, score in scores.items()}
    # Each left row also gets a spare column of its own, so that it may stay unpaired.
    for i in range(left_count):
        costs[i, right_count + i] = _UNPAIRED_COST
    rows, columns = zip(*costs, strict=True)
    matrix = csr_array((list(costs.values()), (rows, columns)))
    pairs = zip(*min_weight_full_bipartite_matching(matrix), strict=True)
    return [(int(i), int(j)) for i, j in pairs if j < right_count]


def _rows_to_compare(left: list[Cells], right: list[Cells]) -> list[Sequence[int]]:
    """Choose the right rows to compare with each left row: in a long list, those near or with a rare cell."""
    if len(right) <= _MAX_ROWS_COMPARED:
        return [range(len(right))] * len(left)
    rows_with_cell = _rows_by_rare_cell(right)
    chosen: list[Sequence[int]] = []
    for i, row in enumerate(left):
        middle = i * len(right) // len(left)
        positions = set(range(max(0, middle - _NEARBY_ROWS), min(len(right), middle + _NEARBY_ROWS + 1)))
        for column, key in enumerate(row):
            positions.update(rows_with_cell.get((column, key), ()))
        chosen.append(sorted(positions))
    return chosen


def _rows_by_rare_cell(rows: list[Cells]) -> dict[tuple[int, Hashable], list[int]]:
    rows_with_cell: dict[tuple[int, Hashable], list[int]] = {}
    for position, row in enumerate(rows):
        for column, key in enumerate(row):
            if key is not None:
                rows_with_cell.setdefault((column, key), []).append(position)
    return {cell: sharing for cell, sharing in rows_with_cell.items() if len(sharing) <= _MAX_ROWS_COMPARED}
