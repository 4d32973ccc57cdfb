"""Count the dissent of samples that cannot vote because one of their values does not fit the schema.

If four samples read 2.5 for a whole number and one gives 2, the 2 is the only candidate, but it is disputed.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from llmconf._sample import Sample
from llmconf._schema import Node, Schema
from llmconf._schema.alignment import cells, is_empty, pair_rows
from llmconf._schema.dict_keys import pair_keys
from llmconf._schema.list_order import order_matters
from llmconf._schema.nodes import entry_paths
from llmconf._schema.paths import child_path
from llmconf._voting.parsing import read_dropped
from llmconf._voting.sources import count_unanswered
from llmconf._voting.tally import Tally
from llmconf._voting.values import CustomEquality
from llmconf._voting.votes import ABSENT, UNUSABLE, FieldVotes, first_candidate

_Versions = Iterator[tuple[str, Any]]
"""What a dropped sample has at each path of the voted data. For a list or dict, it is the number of rows."""


def count_dropped(schema: Schema, tally: Tally, drawn: Sequence[Sample], same: CustomEquality) -> None:
    """Fill in `dropped_keys` for the tally's fields, and the tally's `unanswered`."""
    if len(drawn) == len(tally.samples):
        return
    tally.unanswered = count_unanswered(tally.sources, drawn)
    dropped = read_dropped(schema, drawn)
    if not dropped:
        return
    voted = tally.assemble(first_candidate)
    fields = {field.path: field for field in tally.fields}
    for raw in dropped:
        for path, value in _versions(schema.root, voted, raw, ""):
            if field := fields.get(path):
                field.dropped_keys += (_key(field, value, same),)


def _key(field: FieldVotes, value: Any, same: CustomEquality) -> Hashable:
    node = field.node
    if value is UNUSABLE or node.is_collection:
        return value  # type: ignore[no-any-return]
    key = None if value is ABSENT else node.key(value)
    if any(key == candidate.key for candidate in field.candidates):
        return key
    if value is ABSENT or node.problem(value):
        return UNUSABLE
    if key is not None and (node.match or "").startswith("call:"):
        given = [candidate for candidate in field.candidates if candidate.key is not None]
        return next((candidate.key for candidate in given if same(node, candidate.value, value)), key)
    return key


def _versions(node: Node, voted: Any, given: Any, path: str) -> _Versions:
    if not (node.children or node.is_collection):
        yield path, given
    elif node.item is not None and (given is None or given is ABSENT or isinstance(given, list)):
        yield from _row_versions(node, node.item, _as(list, voted), _as(list, given), path)
    elif node.values is not None and (given is None or given is ABSENT or isinstance(given, dict)):
        yield from _key_versions(node, _as(dict, voted), _as(dict, given), path)
    elif node.children and isinstance(voted, dict) and isinstance(given, dict):
        for name, child in node.children_for(voted).items():
            yield from _versions(child, voted.get(name), given.get(name, ABSENT), child_path(path, name))
    elif node.children and voted is None and _says_nothing(node, given):
        yield path, None
    else:
        yield from _all_unusable(node, voted, path)


def _row_versions(node: Node, item: Node, voted: list[Any], given: list[Any], path: str) -> _Versions:
    partners = {position: position for position in range(len(voted))}
    if len(voted) != len(given) or not order_matters(node, voted):
        partners = pair_rows([cells(item, row) for row in voted], [cells(item, row) for row in given])
    yield path, len(voted) if len(partners) == len(given) else UNUSABLE
    for position, row in enumerate(voted):
        if position in partners:
            yield from _versions(item, row, given[partners[position]], f"{path}[{position}]")
        else:
            yield from _all_unusable(item, row, f"{path}[{position}]")


def _key_versions(node: Node, voted: dict[str, Any], given: dict[str, Any], path: str) -> _Versions:
    partners = pair_keys(voted, given)
    yield path, len(voted) if len(partners) == len(given) else UNUSABLE
    for key, value in voted.items():
        version = given[partners[key]] if key in partners else ABSENT
        yield from _versions(node.value_node(key), value, version, child_path(path, key))


def _as(container: type, value: Any) -> Any:
    return value if isinstance(value, container) else container()


def _says_nothing(node: Node, given: Any) -> bool:
    return given is None or given is ABSENT or (isinstance(given, dict) and is_empty(node, given))


def _all_unusable(node: Node, voted: Any, path: str) -> _Versions:
    return ((inner_path, UNUSABLE) for inner_path in entry_paths(node, voted, path))
