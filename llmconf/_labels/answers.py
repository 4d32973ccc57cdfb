"""From what a person said of an extraction to outcomes. Nothing here touches the database."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from llmconf._labels.comparison import Label, compare_with_truth, label_node
from llmconf._schema import Node
from llmconf._schema.alignment import cells
from llmconf._schema.compiled import to_raw
from llmconf._schema.nodes import entries
from llmconf._schema.paths import child_path, split_path, value_at
from llmconf.errors import InputError
from llmconf.store._records import Answer, Changes, Labelled, Outcome, OutcomeSource, Record


def right_document(record: Record, truth: Any) -> Any:
    if not isinstance(truth, dict) and not hasattr(truth, "model_dump"):
        raise InputError(f"truth must be a {record.schema.name} or a dict, not {type(truth).__name__}")
    raw = record.schema.to_raw(truth)
    needed = (name for name, node in record.schema.root.children.items() if not node.nullable)
    if isinstance(truth, dict) and (missing := next((name for name in needed if name not in raw), None)):
        # Read as null, it would be labelled wrong without anyone having said so.
        raise InputError(f"the truth leaves out {missing}; give the whole document, or correct single fields")
    return raw


def outcomes_of(known: Labelled, answer: Answer) -> Changes:
    """What the answer says, entry by entry. InputError if any part of it does not fit the record."""
    record = known.record
    if answer.truth is not None:
        truth = right_document(record, answer.truth)
        labels = compare_with_truth(record.schema, record.result.raw, truth, record.scoring.validated)
    else:
        labels = labels_of(record, answer)
    made: dict[str, Outcome] = {}
    # Backwards, because a list's missing rows are found from the outcomes inside it.
    for path, node, value in reversed(list(entries(record.schema.root, record.result.raw))):
        if path not in labels or path not in record.result.fields:
            continue
        correct, truth = labels[path]
        made[path] = Outcome(
            path, correct, None if node.item else truth, *_origin(known, path, answer.source)
        )
        if node.item and not correct and truth:
            missing = truth if isinstance(truth, _Added) else _absent(node.item, value, truth, path, made)
            made[path] = replace(made[path], missing=list(missing))
    return dict(reversed(made.items()))


class _Added(list[Any]):
    """A list's missing rows alone, in the place of the whole right list."""


def _origin(known: Labelled, path: str, source: str | None) -> tuple[OutcomeSource, float]:
    routed, earlier = known.record.result.fields[path], known.outcomes.get(path)
    # Were a mended gold label to become feedback, the set would lose exactly its errors.
    if source == "gold" or (earlier and earlier.source == "gold"):
        return "gold", 1.0
    if source == "feedback" or routed.decision == "accept" or routed.review_probability <= 0:
        return "feedback", 0.0
    return "review", 1 / routed.review_probability


def labels_of(record: Record, answer: Answer) -> dict[str, Label]:
    """The entries that an answer in parts speaks of."""
    resolve = record.schema.resolve
    if both := {*map(resolve, answer.confirmed)} & {*map(resolve, [*answer.corrected, *answer.added])}:
        raise InputError(f"{min(both)} is both confirmed and corrected")
    said = [_confirmed(record, path) for path in answer.confirmed]
    said += [_corrected(record, path, value) for path, value in answer.corrected.items()]
    said += [_added(record, path, rows) for path, rows in answer.added.items()]
    labels: dict[str, Label] = {}
    for part in said:
        for path, new in part:
            if disagree(labels.setdefault(path, new), new):
                raise InputError(f"{path} has two answers that disagree")
    return labels


def disagree(one: Label, other: Label) -> bool:
    return one.correct != other.correct or (not one.correct and one.truth != other.truth)


def find_entry(record: Record, given: str) -> tuple[str, Node, Any]:
    """The canonical path, the node and the returned value of an entry, a row or an object."""
    path, node = record.schema.resolve(given), record.schema.node_at(given)
    value = value_at(record.result.raw, path)
    if next(entries(node, value, path))[0] not in record.result.fields:
        raise InputError(
            f"this extraction has no {path}; correct the list or object that should hold it, as a whole"
        )
    return path, node, value


def _confirmed(record: Record, given: str) -> Iterator[tuple[str, Label]]:
    path, node, value = find_entry(record, given)
    inside = [(path, node, value)] if node.item else entries(node, value, path)
    return ((inner, Label(True, returned)) for inner, _, returned in inside)


def _corrected(record: Record, given: str, right: Any) -> Iterator[tuple[str, Label]]:
    path, node, value = find_entry(record, given)
    truth = to_raw(node, right)
    if truth is None and isinstance(split_path(path)[-1], int):
        return ((cell, Label(False, None)) for cell, _, _ in entries(node, value, path))
    if node.kind == "object" and truth and value and (left_out := _filled(node, value) - truth.keys()):
        # Read as null, these would be labelled wrong without anyone having said so.
        raise InputError(
            f"the correction of {path} leaves out {min(left_out)}; give every field, or correct one by path"
        )
    return label_node(node, value, truth, path, value_at(record.scoring.validated, path))


def _filled(node: Node, value: dict[str, Any]) -> set[str]:
    return {name for name, child in node.children.items() if child.key(value.get(name)) is not None}


def _added(record: Record, given: str, rows: Any) -> Iterator[tuple[str, Label]]:
    path, node, _ = find_entry(record, given)
    if node.item is None:
        raise InputError(f"{path} is not a list, so it takes no added rows")
    missing = _Added(to_raw(node, rows) or ())
    if any(set(cells(node.item, row)) == {None} for row in missing):
        raise InputError(f"a row added to {path} is empty")
    return iter([(path, Label(not missing, missing))])


def nest(parts: Mapping[str, Any]) -> Any:
    """A row or object from its values by relative path, such as ".size.width". "" is the row itself."""
    whole: dict[Any, Any] = {}
    for path, value in parts.items():
        holder, steps = whole, ["", *split_path(path)]
        for step in steps[:-1]:
            holder = holder.setdefault(step, {})
            if not isinstance(holder, dict):
                raise InputError("a row is given both whole and cell by cell")
        holder[steps[-1]] = value
    return whole.get("")


def _absent(item: Node, got: Any, right: list[Any], path: str, outcomes: Mapping[str, Outcome]) -> list[Any]:
    """The rows of the right list that no returned row stands for."""
    present = Counter(cells(item, row) for row in _kept_rows(item, got, path, outcomes))
    absent = []
    for row in right:
        present[key := cells(item, row)] -= 1
        if present[key] < 0:
            absent.append(row)
    return absent


def is_invented(node: Node, value: Any, path: str, outcomes: Mapping[str, Outcome]) -> bool:
    """Every entry of the row is wrong, with nothing in its place."""
    found = (outcomes.get(cell) for cell, _, _ in entries(node, value, path))
    return all(o is not None and not o.correct and o.truth is None and not o.missing for o in found)


def _kept_rows(item: Node, got: Any, path: str, outcomes: Mapping[str, Outcome]) -> list[Any]:
    rows = ((row, f"{path}[{i}]") for i, row in enumerate(got or ()))
    return [
        apply_corrections(item, row, at, outcomes)
        for row, at in rows
        if not is_invented(item, row, at, outcomes)
    ]


def apply_corrections(node: Node, value: Any, path: str, outcomes: Mapping[str, Outcome]) -> Any:
    if node.kind == "object" and isinstance(value, dict):
        parts = {
            name: apply_corrections(child, value.get(name), child_path(path, name), outcomes)
            for name, child in node.children.items()
        }
        return None if node.nullable and not _filled(node, parts) and _filled(node, value) else parts
    if node.item is None:
        return outcomes[path].truth
    rows = [*_kept_rows(node.item, value, path, outcomes), *outcomes[path].missing]
    return rows if rows or value is not None else None


def whole_truth(record: Record, outcomes: Mapping[str, Outcome]) -> Any:
    """The right document, with missing rows at the end of their lists. None while an entry has no outcome."""
    root, raw = record.schema.root, record.result.raw
    if len(outcomes) < len(record.result.fields) or any(
        at not in outcomes for at, _, _ in entries(root, raw)
    ):
        return None
    return apply_corrections(root, raw, "", outcomes)
