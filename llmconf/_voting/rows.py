"""Match up the rows that the samples gave for one list, and put them in order."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from llmconf._schema import Node
from llmconf._schema.alignment import Cells, cells, pair_rows
from llmconf._voting.votes import Vote

_START = -1
"""A row number that stands before the first row of every list."""


class MatchedRows(NamedTuple):
    """The distinct rows of a list. A row's number is its position in `votes`."""

    votes: list[list[Vote]]
    """For each distinct row, the samples that gave it."""
    orders: list[list[int]]
    """For each sample's list, the numbers of its rows."""


def match_rows(item: Node, list_votes: Sequence[Vote]) -> MatchedRows:
    """Work out which rows of the samples' lists are versions of the same row."""
    lists = [vote.value if type(vote.value) is list else [] for vote in list_votes]
    orders, row_count = _number_rows(_cells_of(item, lists))
    votes: list[list[Vote]] = [[] for _ in range(row_count)]
    for vote, rows, order in zip(list_votes, lists, orders, strict=True):
        for position, number in enumerate(order):
            votes[number].append(Vote(vote.sample, f"{vote.path}[{position}]", rows[position]))
    return MatchedRows(votes, orders)


def _cells_of(item: Node, lists: list[list[Any]]) -> list[list[Cells]]:
    # Most rows are spelled alike in every sample, so each spelling is read once.
    by_spelling: dict[str, Cells] = {}

    def cells_of_row(row: Any) -> Cells:
        spelling = repr(row)
        if spelling not in by_spelling:
            by_spelling[spelling] = cells(item, row)
        return by_spelling[spelling]

    return [list(map(cells_of_row, rows)) for rows in lists]


def _number_rows(lists: list[list[Cells]]) -> tuple[list[list[int]], int]:
    """Return the numbers of each list's rows, and how many distinct rows there are."""
    distinct: list[Cells] = []
    orders: list[list[int]] = [[] for _ in lists]
    for sample in _most_typical_first(lists):
        numbers = pair_rows(lists[sample], distinct)
        for position, row in enumerate(lists[sample]):
            if position not in numbers:
                numbers[position] = len(distinct)
                distinct.append(row)
            orders[sample].append(numbers[position])
    return orders, len(distinct)


def _most_typical_first(lists: list[list[Cells]]) -> list[int]:
    """Order the lists so that an odd one does not set the pattern that the others are matched to."""
    counts = Counter(row for rows in lists for row in set(rows))
    typicality = [sum(2 * counts[row] - len(lists) for row in rows) for rows in lists]
    return sorted(range(len(lists)), key=lambda sample: -typicality[sample])


def usual_order(orders: list[list[int]], kept: set[int]) -> list[int]:
    """Put the kept rows in the order that most samples share.

    A row which that order lacks goes after the row that it follows in another sample.
    """
    steps_by_sample = [list(pairwise([_START, *filter(kept.__contains__, order)])) for order in orders]
    counts = Counter(step for steps in steps_by_sample for step in steps)
    steps_by_sample.sort(key=lambda steps: -sum(counts[step] for step in steps))
    next_row: dict[int, int | None] = {_START: None}
    for steps in steps_by_sample:
        for previous, row in steps:
            if row not in next_row:
                next_row[row] = next_row[previous]
                next_row[previous] = row
    ordered = []
    current = next_row[_START]
    while current is not None:
        ordered.append(current)
        current = next_row[current]
    return ordered
