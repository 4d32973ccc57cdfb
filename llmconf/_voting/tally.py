"""Line the samples up: one slot per field, holding every value that some sample gave for it."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from llmconf._schema import Node
from llmconf._schema.alignment import Cells, cells, pair_rows
from llmconf._schema.paths import child_path
from llmconf._voting.parsing import ParsedSample

ABSENT: Any = object()
"""A key that the sample left out."""

Vote = tuple[int, str, Any]
"""A reply's number, the path in that reply, and the value there."""

Same = Callable[[Node, Any, Any], bool]
"""Says whether the user's own function holds two values of a field equal."""


@dataclass(slots=True, eq=False)
class Candidate:
    slot: "FieldVotes"
    value: Any
    key: Hashable
    """None for null."""
    votes: list[Vote]
    absent: bool = False
    index: int = 0
    """Its row in the table of features."""


@dataclass(slots=True, eq=False)
class RowVotes:
    support: int
    """How many samples gave it."""
    slots: list["FieldVotes"] = field(default_factory=list)
    anchor: tuple[int, int] | None = None
    """Where in the text it is, once that is known."""


@dataclass(slots=True, eq=False)
class FieldVotes:
    node: Node
    path: str
    row: RowVotes | None
    candidates: list[Candidate] = field(default_factory=list)
    """Most votes first. A list or a null object has one."""
    rows: list[RowVotes] = field(default_factory=list)
    """For a list, the rows returned."""
    left_out: list[list[Vote]] = field(default_factory=list)
    """For a list, the rows that a minority gave. For a null object, the objects."""
    givers: list[Vote] = field(default_factory=list)
    """For a list, every sample that has it."""


@dataclass(slots=True)
class Tally:
    slots: list[FieldVotes]
    shape: Any
    """The data, with a `FieldVotes` in place of each leaf."""
    unscored: bool
    """The data has keys that the schema does not list."""

    def assemble(self, chosen: Callable[[FieldVotes], Candidate]) -> Any:
        def fill(shape: Any) -> Any:
            if type(shape) is FieldVotes:
                candidate = chosen(shape)
                return ABSENT if candidate.absent else candidate.value
            if type(shape) is dict:
                return {name: value for name, part in shape.items() if (value := fill(part)) is not ABSENT}
            return [fill(part) for part in shape] if type(shape) is list else shape

        return fill(self.shape)


def tally_votes(
    root: Node, replies: Sequence[ParsedSample], same: Same, fallback_sample: int | None = None
) -> Tally:
    """With a `fallback_sample`, the rows and objects returned are that reply's, and its values come first."""
    voter = _Voter(same, fallback_sample)
    shape = voter.visit(root, [(i, "", reply.raw) for i, reply in enumerate(replies)], "", None)
    return Tally(voter.slots, shape, voter.unscored)


class _Voter:
    def __init__(self, same: Same, fallback_sample: int | None) -> None:
        self.same, self.fallback_sample = same, fallback_sample
        self.slots: list[FieldVotes] = []
        self.unscored = False

    def slot(self, node: Node, path: str, row: RowVotes | None) -> FieldVotes:
        slot = FieldVotes(node, path, row)
        self.slots.append(slot)
        if row:
            row.slots.append(slot)
        return slot

    def wins(self, holders: Sequence[Vote], among: Sequence[Vote]) -> bool:
        """A tie goes to the earliest sample, which ran with the caller's own settings."""
        if self.fallback_sample is not None:
            return any(given[0] == self.fallback_sample for given in holders)
        if 2 * len(holders) == len(among):
            return any(given[0] == among[0][0] for given in holders)
        return 2 * len(holders) > len(among)

    def visit(self, node: Node, givers: list[Vote], path: str, row: RowVotes | None) -> Any:
        if node.item is not None:
            return self.visit_list(node, node.item, givers, path, row)
        if node.kind == "object":
            return self.visit_object(node, givers, path, row)
        slot = self.slot(node, path, row)
        value = givers[0][2]
        # To Python, 1 equals true.
        unanimous = node.kind not in ("any", "enum") and [g[2] for g in givers].count(value) == len(givers)
        groups = (
            {None if value is ABSENT else node.key(value): givers} if unanimous else self.group(node, givers)
        )
        for key, votes in groups.items():
            value = value if unanimous else _spelling(node, votes, self.fallback_sample)
            slot.candidates.append(
                Candidate(slot, None if value is ABSENT else value, key, votes, value is ABSENT)
            )
        if len(groups) > 1:
            slot.candidates.sort(
                key=lambda c: (all(g[0] != self.fallback_sample for g in c.votes), -len(c.votes))
            )
        return slot

    def group(self, node: Node, givers: list[Vote]) -> dict[Hashable, list[Vote]]:
        groups: dict[Hashable, list[Vote]] = {}
        custom = bool(node.match and node.match.startswith("call:"))
        for given in givers:
            key = None if given[2] is ABSENT else node.key(given[2])
            if custom and key is not None and key not in groups:
                equal = (k for k, g in groups.items() if k is not None and self.same(node, g[0][2], given[2]))
                key = next(equal, key)
            groups.setdefault(key, []).append(given)
        return groups

    def visit_object(self, node: Node, givers: list[Vote], path: str, row: RowVotes | None) -> Any:
        present = [given for given in givers if type(given[2]) is dict]
        if len(present) < len(givers):
            # An object of nothing but nulls says the same as null.
            filled = [g for g in present if any(cell is not None for cell in cells(node, g[2]))]
            if not self.wins(present if self.fallback_sample is not None else filled, givers):
                slot = self.slot(node, path, row)
                nulls = [given for given in givers if given not in filled]
                absent = all(given[2] is not None for given in nulls)
                slot.candidates.append(Candidate(slot, None, None, nulls, absent))
                slot.left_out = [filled] if filled else []
                return slot
        shape: dict[str, Any] = {}
        for name, child in node.children.items():
            own = child_path(path, name)
            inner = [
                (i, own if p == path else child_path(p, name), v.get(name, ABSENT)) for i, p, v in present
            ]
            shape[name] = self.visit(child, inner, own, row)
        if node.others and (others := {k: v for k, v in present[0][2].items() if k not in shape}):
            shape, self.unscored = shape | others, True
        return shape

    def visit_list(self, node: Node, item: Node, givers: list[Vote], path: str, row: RowVotes | None) -> Any:
        slot = self.slot(node, path, row)
        clusters, orders = _cluster(item, givers)
        kept = {c for c, holders in enumerate(clusters) if self.wins(holders, givers)}
        slot.givers = givers
        slot.left_out = [holders for c, holders in enumerate(clusters) if c not in kept]
        agreeing = [given for given, order in zip(givers, orders, strict=True) if set(order) == kept]
        slot.candidates.append(Candidate(slot, len(kept), len(kept), agreeing))
        if self.fallback_sample is not None:
            orders = [
                order for given, order in zip(givers, orders, strict=True) if given[0] == self.fallback_sample
            ]
        shape = []
        for i, c in enumerate(_usual_order(orders, kept)):
            slot.rows.append(RowVotes(len(clusters[c])))
            shape.append(self.visit(item, clusters[c], f"{path}[{i}]", slot.rows[-1]))
        if shape:
            return shape
        empty = [given for given in givers if given[2] is ABSENT or not given[2]]
        spelled = _spelling(node, empty, self.fallback_sample) if empty else []
        return [] if spelled == [] else spelled


def _spelling(node: Node, votes: list[Vote], fallback_sample: int | None) -> Any:
    """Among equal values, the commonest way to write it; for a date, one that is in ISO form."""
    first = votes[0][2]
    if all(given[2] is first or given[2] == first for given in votes):
        return first
    counts = Counter(repr(given[2]) for given in votes)
    iso = str(node.key(first)) if node.kind == "date" else None
    return max(
        votes, key=lambda given: (given[0] == fallback_sample, given[2] == iso, counts[repr(given[2])])
    )[2]


def _cluster(item: Node, givers: list[Vote]) -> tuple[list[list[Vote]], list[list[int]]]:
    """The distinct rows with who gave each, and every sample's rows as numbers into those."""
    lists = [value if type(value) is list else [] for _, _, value in givers]
    spelled: dict[str, Cells] = {}

    def cells_of(row: Any) -> Cells:
        # Most rows are spelled alike in every sample.
        return spelled.get(text := repr(row)) or spelled.setdefault(text, cells(item, row))

    keyed = [list(map(cells_of, rows)) for rows in lists]
    # Start from the most typical sample, so that an odd one does not set the pattern.
    counts = Counter(row for rows in keyed for row in set(rows))
    typical = [sum(2 * counts[row] - len(givers) for row in rows) for rows in keyed]
    known: list[Cells] = []
    orders: list[list[int]] = [[] for _ in givers]
    for g in sorted(range(len(givers)), key=lambda g: -typical[g]):
        partner = pair_rows(keyed[g], known)
        for i, row in enumerate(keyed[g]):
            if i not in partner:
                partner[i] = len(known)
                known.append(row)
            orders[g].append(partner[i])
    clusters: list[list[Vote]] = [[] for _ in known]
    for (reply, path, _), rows, order in zip(givers, lists, orders, strict=True):
        for i, c in enumerate(order):
            clusters[c].append((reply, f"{path}[{i}]", rows[i]))
    return clusters, orders


def _usual_order(orders: list[list[int]], kept: set[int]) -> list[int]:
    """The order that most samples share. A row it lacks goes after the row that it follows elsewhere."""
    orders = [[-1, *(c for c in order if c in kept)] for order in orders]
    steps = Counter(step for order in orders for step in pairwise(order))
    orders.sort(key=lambda order: -sum(steps[step] for step in pairwise(order)))
    following: dict[int, int | None] = {-1: None}
    for order in orders:
        for before, c in pairwise(order):
            if c not in following:
                following[c], following[before] = following[before], c
    result, current = [], following[-1]
    while current is not None:
        result.append(current)
        current = following[current]
    return result
