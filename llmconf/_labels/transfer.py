"""Judge a new extraction by the outcomes of an older one of the same document.

Each label keeps its weight. That is the inverse of the chance with which it came to exist, which the new
extraction's own routing has no part in.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from llmconf._labels.answers import apply_corrections, outcomes_of
from llmconf._labels.recording import amendment
from llmconf._schema import Node
from llmconf._schema.alignment import cells, pair_rows
from llmconf._schema.nodes import entries
from llmconf._schema.paths import child_path
from llmconf.errors import InputError
from llmconf.store import Record
from llmconf.store._database import Database
from llmconf.store._records import Amendment, Answer, Changes, Labelled, Outcome

_Known = Iterator[tuple[Answer, Outcome]]
"""What can be said of the new extraction, each with the outcome whose source and weight it takes."""


def transfer_labels(database: Database, old_id: str, new_id: str) -> None:
    old = database.get_labelled(old_id, contents=False)

    def amender(new: Labelled) -> Amendment:
        changes = _carried(old, new.record)
        whole = len(changes) == len(new.record.result.fields)
        same = old.record.schema.digest == new.record.schema.digest
        return amendment(new, changes, old.truth if whole and same else None)

    (changed,) = database.amend_outcomes([(new_id, amender)])
    if changed:
        # The carried weights already stand for the unlabelled fields. Reviewing those would count them twice.
        database.set_pending(new_id, 0)


def _carried(old: Labelled, new: Record) -> Changes:
    usable = {path: outcome for path, outcome in old.outcomes.items() if outcome.weight}
    changes: Changes = {}
    for answer, origin in _known(usable, old.record.schema.root, old.record.result.raw, new.result.raw):
        try:
            found = outcomes_of(Labelled(new, {}), answer)
        except InputError:
            # The new schema has no such field, or gives it another type.
            continue
        for path, outcome in found.items():
            changes[path] = outcome and replace(outcome, source=origin.source, weight=origin.weight)
    return changes


def _known(old: Mapping[str, Outcome], node: Node, was: Any, now: Any, at: str = "", to: str = "") -> _Known:
    """`was` lies at the path `at` in the old extraction, and `now` at `to` in the new one."""
    if node.children and isinstance(was, dict) and isinstance(now, dict):
        for name, child in node.children.items():
            paths = child_path(at, name), child_path(to, name)
            yield from _known(old, child, was.get(name), now.get(name), *paths)
        return
    inside = [old.get(path) for path, _, _ in entries(node, was, at)]
    if (first := inside[0]) and all(outcome and outcome.weight == first.weight for outcome in inside):
        yield Answer(corrected={to: apply_corrections(node, was, at, old)}), first
    elif node.item and isinstance(was, list) and isinstance(now, list):
        # Only some cells were checked, so a row is judged by its old self, and a new row not at all.
        partner = pair_rows(*([cells(node.item, row) for row in rows] for rows in (now, was)))
        for i, j in partner.items():
            yield from _known(old, node.item, was[j], now[i], f"{at}[{j}]", f"{to}[{i}]")
        if first and len(partner) == len(was) == len(now):
            yield Answer(confirmed=[to]) if first.correct else Answer(added={to: first.missing}), first
