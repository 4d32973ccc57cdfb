"""Label a new extraction from the outcomes of an older one of the same document.

Each label keeps its old weight. A weight is the inverse of the chance that the label came to exist, and
the new extraction's routing had no part in that.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from llmconf._labels.corrections import Outcomes, apply_corrections
from llmconf._labels.outcomes import outcomes_of
from llmconf._schema import Node
from llmconf._schema.alignment import cells, pair_rows
from llmconf._schema.dict_keys import pair_keys
from llmconf._schema.nodes import entry_paths
from llmconf._schema.paths import child_path
from llmconf.errors import InputError
from llmconf.store._records import Answer, Labelled, Outcome, Record

_Answers = Iterator[tuple[Answer, Outcome]]
"""Answers for the new extraction, each with the old outcome whose source and weight it takes."""


class _Part(NamedTuple):
    """A value of an extraction, with its path there."""

    path: str
    value: Any

    def child(self, name: str) -> "_Part":
        return _Part(child_path(self.path, name), self.value.get(name))

    def row(self, index: int) -> "_Part":
        return _Part(f"{self.path}[{index}]", self.value[index])


def carried_outcomes(old: Record, old_outcomes: Outcomes, new: Record) -> dict[str, Outcome]:
    """Return what the old outcomes say about the new extraction's values."""
    old_data, new_data = _Part("", old.result.json_data), _Part("", new.result.json_data)
    changes = {}
    for answer, origin in _answers(old_outcomes, old.schema.root, old_data, new_data):
        try:
            outcomes = outcomes_of(Labelled(new, {}), answer)
        except InputError:
            # The new schema has no such field, or gives it another type.
            continue
        for path, outcome in outcomes.items():
            changes[path] = replace(
                outcome,
                source=origin.source,
                weight=origin.weight,
                reviewer=origin.reviewer,
                recorded_at=origin.recorded_at,
            )
    if old.schema.by_key:
        # The first release never asked about the keys that an object does not list.
        return {path: changes[path] for path in changes if not new.schema.is_unlisted(path)}
    return changes


def _answers(outcomes: Outcomes, node: Node, old: _Part, new: _Part) -> _Answers:
    """Yield what the old outcomes say about a part of the new extraction."""
    if node.children and isinstance(old.value, dict) and isinstance(new.value, dict):
        for name, child in (node.children | node.other_nodes(old.value)).items():
            yield from _answers(outcomes, child, old.child(name), new.child(name))
    elif origin := _shared_origin(outcomes, entry_paths(node, old.value, old.path)):
        truth = apply_corrections(node, old.value, old.path, outcomes)
        yield Answer(corrected={new.path: truth}), origin
    elif node.item and isinstance(old.value, list) and isinstance(new.value, list):
        yield from _answers_by_row(outcomes, node.item, old, new)
    elif node.values and isinstance(old.value, dict) and isinstance(new.value, dict):
        yield from _answers_by_key(outcomes, node, old, new)


def _shared_origin(outcomes: Outcomes, paths: list[str]) -> Outcome | None:
    """Return the first path's outcome, if every path has one and they all have the same weight."""
    if not all(path in outcomes for path in paths):
        return None
    weights = {outcomes[path].weight for path in paths}
    return outcomes[paths[0]] if len(weights) == 1 else None


def _answers_by_row(outcomes: Outcomes, item: Node, old: _Part, new: _Part) -> _Answers:
    """Label each row of a partly checked list from its old partner. A row without one gets no label."""
    partners = pair_rows([cells(item, row) for row in new.value], [cells(item, row) for row in old.value])
    for new_index, old_index in partners.items():
        yield from _answers(outcomes, item, old.row(old_index), new.row(new_index))
    yield from _answer_on_missing(outcomes, old, new, len(partners))


def _answers_by_key(outcomes: Outcomes, node: Node, old: _Part, new: _Part) -> _Answers:
    partners = pair_keys(new.value, old.value)
    for new_key, old_key in partners.items():
        yield from _answers(outcomes, node.value_node(old_key), old.child(old_key), new.child(new_key))
    yield from _answer_on_missing(outcomes, old, new, len(partners))


def _answer_on_missing(outcomes: Outcomes, old: _Part, new: _Part, pair_count: int) -> _Answers:
    """What a list or dict lacked carries over only to one with the same rows or keys."""
    list_outcome = outcomes.get(old.path)
    same_rows = pair_count == len(old.value) == len(new.value)
    if list_outcome is None or not same_rows:
        return
    if list_outcome.correct:
        yield Answer(confirmed=[new.path]), list_outcome
    else:
        yield Answer(added={new.path: list_outcome.missing}), list_outcome
