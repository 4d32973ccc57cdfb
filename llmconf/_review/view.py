"""The JSON that the page is sent. Values go as text, since JavaScript would round a long number."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from llmconf._labels.corrections import is_invented
from llmconf._labels.missing_keys import joined_keys
from llmconf._review.queue import blind_reasons, display_text, excerpt, offered_alternatives
from llmconf._schema import Kind, Node
from llmconf._schema.nodes import CONTAINER_KINDS, entries, entry_paths
from llmconf._schema.paths import ANY_KEY, child_path, value_at
from llmconf.store._records import Labelled, Outcome, Record

KEY_INPUT = "[key]"
"""The name of the input for a new key of a dict. No relative path is spelled like this."""

_HINTS = {
    Kind.INTEGER: "whole number",
    Kind.BOOLEAN: "yes or no",
    Kind.DATE: "date, as 2026-03-15",
    Kind.DATETIME: "date and time, as 2026-03-15 14:30",
    Kind.TIME: "time, as 14:30",
    Kind.LIST: 'list in JSON, as ["a", "b"]',
    Kind.ANY: "text",
}
_SECOND_DECIMAL_IS_ZERO = re.compile(r"[.,]\d0\D*$")


class _ListRow(NamedTuple):
    list_path: str
    path: str
    node: Node
    value: Any
    key: str | None = None
    """The page shows a dict as a list with a row for each key."""


def document(record: Record) -> dict[str, Any]:
    """Describe a document and its entries, with no score, signal or chance of review to mark an audit."""
    result = record.result
    # An inner row comes after the row that holds it, so each entry ends up with its innermost row.
    row_of_entry = {}
    for row in _list_rows(record):
        for path in entry_paths(row.node, row.value, row.path):
            row_of_entry[path] = {"list": row.list_path, "row": row.path}
            if row.key is not None:
                row_of_entry[path]["key"] = row.key
    return {
        "id": result.id,
        "documentId": result.document_id,
        "docClass": result.doc_class,
        "text": result.text,
        "entries": [
            _describe_entry(record, path, node, value) | row_of_entry.get(path, {})
            for path, node, value in entries(record.schema.root, result.json_data)
        ],
    }


def progress(labelled: Labelled) -> dict[str, Any]:
    """Describe the answers so far. A field's score is sent only once the field is answered."""
    record, outcomes = labelled.record, labelled.outcomes
    pending = set(labelled.pending)
    answered = [outcome for path, outcome in outcomes.items() if path not in pending]
    removed = [row for row in _list_rows(record) if is_invented(row.node, row.value, row.path, outcomes)]
    return {
        "answers": {outcome.path: _describe_outcome(record, outcome) for outcome in answered},
        "removed": [row.path for row in removed],
    }


def form_inputs(node: Node, path: str = "") -> Iterator[tuple[str, Node]]:
    """Yield the relative path and node of each value to type for a new row or object."""
    if node.kind is not Kind.OBJECT:
        yield path, node
    for name, child in node.children.items():
        yield from form_inputs(child, child_path(path, name))


def _list_rows(record: Record) -> Iterator[_ListRow]:
    for path, node, rows in entries(record.schema.root, record.result.json_data):
        if node.item:
            for index, row in enumerate(rows or ()):
                yield _ListRow(path, f"{path}[{index}]", node.item, row)
        elif node.values:
            for key, value in (rows or {}).items():
                yield _ListRow(path, child_path(path, key), node.value_node(key), value, key)


def _describe_entry(record: Record, path: str, node: Node, value: Any) -> dict[str, Any]:
    result = record.result
    field = result.fields[path]
    in_review = field.decision == "review"
    description: dict[str, Any] = {
        "path": path,
        "kind": Kind.LIST if node.values else node.kind,
        "hint": _hint(node),
        "asked": in_review,
        "span": field.span,
        "reasons": blind_reasons(field) if in_review else [],
        "form": _describe_form(node),
    }
    if node.is_collection:
        return description | {
            "value": "",
            "line": None,
            "alternatives": [],
            "isDict": node.values is not None,
        }
    line = excerpt(result.text, field.span)
    return description | {
        "value": _as_printed(value, line.inside),
        "line": line if line.inside else None,
        "alternatives": [
            [display_text(other.value), other.votes] for other in offered_alternatives(record, path)
        ],
    }


def _describe_form(node: Node) -> list[list[str]]:
    if node.values:
        inputs = form_inputs(node.value_node(ANY_KEY))
        return [[KEY_INPUT, "text"], *([name, _hint(input_node)] for name, input_node in inputs)]
    if node.kind not in CONTAINER_KINDS:
        return []
    return [[name, _hint(input_node)] for name, input_node in form_inputs(node.item or node)]


def _describe_outcome(record: Record, outcome: Outcome) -> dict[str, Any]:
    return {
        "correct": outcome.correct,
        "truth": display_text(outcome.truth),
        "added": _describe_added_rows(record, outcome) if outcome.missing else [],
        "confidence": record.result.fields[outcome.path].confidence,
    }


def _describe_added_rows(record: Record, outcome: Outcome) -> list[list[str]]:
    node = record.schema.node_at(outcome.path)
    if node.values:
        names = [name for name, _ in form_inputs(node.value_node(ANY_KEY))]
        added = joined_keys(outcome.missing).items()
        return [[key, *(display_text(value_at(value, name)) for name in names)] for key, value in added]
    names = [name for name, _ in form_inputs(node.item or node)]
    return [[display_text(value_at(row, name)) for name in names] for row in outcome.missing]


def _hint(node: Node) -> str:
    """Say what a reviewer should type for a field."""
    if node.values:
        return 'JSON, as {"a": 1}'
    if node.enum:
        return " / ".join(map(display_text, node.enum))
    return _HINTS.get(node.kind, node.kind)


def _as_printed(value: Any, printed: str) -> str:
    """Show 27.8 as 27.80 where the document has two decimals, so that the two compare at a glance."""
    if isinstance(value, float) and round(value, 1) == value and _SECOND_DECIMAL_IS_ZERO.search(printed):
        return f"{value:.2f}"
    return display_text(value)
