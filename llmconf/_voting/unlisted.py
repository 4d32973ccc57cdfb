"""Vote on what a pydantic model reads although its JSON Schema does not describe it.

That is a key behind an `AliasPath`, an extra key, or whatever a before-validator takes in. The tally counts
none of these, yet the data must be validated with them.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from llmconf._schema import Node
from llmconf._schema.alignment import cells, pair_rows
from llmconf._schema.dict_keys import pair_keys
from llmconf._schema.equality import any_key
from llmconf._schema.paths import child_path

_LEFT_OUT: Any = object()


@dataclass(frozen=True, slots=True)
class UnlistedVotes:
    """What the samples gave under one key that the tally does not count."""

    parent: str
    """The path of the object that has the key."""
    values: list[Any]
    """Each sample's value, which is None where it left the key out."""
    winner: Any

    @property
    def agreement(self) -> float:
        return [any_key(value) for value in self.values].count(any_key(self.winner)) / len(self.values)


def with_unlisted(root: Node, voted: Any, samples: Sequence[Any]) -> tuple[Any, list[UnlistedVotes]]:
    """Add the commonest value of each such key to the voted JSON. Return it, and the votes for those keys."""
    votes: list[UnlistedVotes] = []
    return _completed(root, voted, list(samples), "", votes), votes


def _completed(node: Node, voted: Any, versions: list[Any], path: str, votes: list[UnlistedVotes]) -> Any:
    if node.item is not None and isinstance(voted, list):
        rows = zip(voted, _versions_of_rows(node.item, voted, versions), strict=True)
        return [
            _completed(node.item, row, row_versions, f"{path}[{position}]", votes)
            for position, (row, row_versions) in enumerate(rows)
        ]
    objects = [version for version in versions if isinstance(version, dict)]
    if node.values is not None and isinstance(voted, dict):
        return _completed_dict(node, voted, objects, path, votes)
    if not node.children or not isinstance(voted, dict) or not objects:
        return voted
    completed = {}
    for key in dict.fromkeys(key for version in [*objects, voted] for key in version):
        given = [version.get(key, _LEFT_OUT) for version in objects]
        child = node.children.get(key) or node.other_node(key)
        if child is None or 2 * sum(not _has_shape(child, value) for value in given) >= len(given):
            value = _commonest(given)
            votes.append(UnlistedVotes(path, [version.get(key) for version in objects], _or_null(value)))
        else:
            value = _completed(child, voted.get(key, _LEFT_OUT), given, child_path(path, key), votes)
        if value is not _LEFT_OUT:
            completed[key] = value
    return completed


def _completed_dict(
    node: Node, voted: dict[str, Any], dicts: list[dict[str, Any]], path: str, votes: list[UnlistedVotes]
) -> dict[str, Any]:
    spellings = [(version, pair_keys(voted, version)) for version in dicts]
    completed = {}
    for key, value in voted.items():
        given = [version[spelled[key]] for version, spelled in spellings if key in spelled]
        completed[key] = _completed(node.value_node(key), value, given, child_path(path, key), votes)
    return completed


def _versions_of_rows(item: Node, voted: list[Any], versions: list[Any]) -> list[list[Any]]:
    """Return, for each voted row, what each sample that has the row wrote for it."""
    by_row: list[list[Any]] = [[] for _ in voted]
    if not item.children and not item.is_collection:
        return by_row
    voted_cells = [cells(item, row) for row in voted]
    for rows in versions:
        if isinstance(rows, list):
            for position, partner in pair_rows(voted_cells, [cells(item, row) for row in rows]).items():
                by_row[position].append(rows[partner])
    return by_row


def _has_shape(node: Node, value: Any) -> bool:
    """Say whether a value is a list or an object where the schema has one, so that the tally can count it."""
    if value is None or value is _LEFT_OUT:
        return True
    if node.item is not None:
        return isinstance(value, list) and all(_has_shape(node.item, row) for row in value)
    if node.values is not None:
        return isinstance(value, dict) and all(_has_shape(node.value_node(key), value[key]) for key in value)
    return not node.children or isinstance(value, dict)


def _commonest(values: list[Any]) -> Any:
    """On a tie the earliest wins, as in the tally."""
    keys: list[Hashable] = [any_key(_or_null(value)) for value in values]
    return values[keys.index(Counter(keys).most_common(1)[0][0])]


def _or_null(value: Any) -> Any:
    return None if value is _LEFT_OUT else value
