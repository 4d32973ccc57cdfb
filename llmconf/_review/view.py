"""What the page is told of a document. Values go as text, since JavaScript would round a long number."""

import re
from collections.abc import Iterator
from typing import Any

from llmconf._labels.answers import is_invented
from llmconf._review.queue import blind_reasons, excerpt, shown
from llmconf._schema import Node
from llmconf._schema.nodes import entries
from llmconf._schema.paths import child_path, value_at
from llmconf.store._records import Labelled

_HINTS = {
    "integer": "whole number",
    "boolean": "yes or no",
    "date": "date, as 2026-03-15",
    "datetime": "date and time, as 2026-03-15 14:30",
    "time": "time, as 14:30",
    "list": 'list in JSON, as ["a", "b"]',
    "any": "text",
}


def hint(node: Node) -> str:
    return " / ".join(map(shown, node.enum)) if node.enum else _HINTS.get(node.kind, node.kind)


def inputs(node: Node, path: str = "") -> Iterator[tuple[str, Node]]:
    """What to type for a new row or object, by relative path."""
    if node.kind != "object":
        yield path, node
    for name, child in node.children.items():
        yield from inputs(child, child_path(path, name))


def rows(known: Labelled) -> Iterator[tuple[str, str, Node, Any]]:
    """The list, path, node and value of each row, an outer one before those inside it."""
    for path, node, value in entries(known.record.schema.root, known.record.result.raw):
        if node.item:
            yield from ((path, f"{path}[{i}]", node.item, row) for i, row in enumerate(value or ()))


def _as_printed(value: Any, source: str) -> str:
    """27.8 as 27.80 where the document has two decimals, so that the two compare at a glance."""
    if isinstance(value, float) and re.search(r"[.,]\d0\D*$", source) and round(value, 1) == value:
        return f"{value:.2f}"
    return shown(value)


def document(known: Labelled) -> dict[str, Any]:
    """No score, signal or chance of review goes with it, and nothing that marks an audit."""
    result = known.record.result
    homes = {
        cell: {"list": path, "row": row}
        for path, row, node, value in rows(known)
        for cell, _, _ in entries(node, value, row)
    }
    described = []
    for path, node, value in entries(known.record.schema.root, result.raw):
        entry, asked = result.fields[path], result.fields[path].decision == "review"
        form = inputs(node.item or node) if node.kind in ("list", "object") else ()
        line = excerpt(result.text, entry.span)
        described.append(
            {
                "path": path,
                "kind": node.kind,
                "hint": hint(node),
                "value": "" if node.item else _as_printed(value, line[1]),
                "asked": asked,
                "span": entry.span,
                "line": line if line[1] and not node.item else None,
                "reasons": blind_reasons(entry) if asked else [],
                "alternatives": [[shown(o.value), o.votes] for o in entry.alternatives if not node.item],
                "form": [[name, hint(part)] for name, part in form],
                **homes.get(path, {}),
            }
        )
    return {
        "id": result.id,
        "documentId": result.document_id,
        "docClass": result.doc_class,
        "text": result.text,
        "entries": described,
    }


def progress(known: Labelled) -> dict[str, Any]:
    """The answers so far. A field's score is here once the field is answered."""
    record, pending = known.record, set(known.pending)
    answers = {}
    for path, outcome in known.outcomes.items():
        if path not in pending:
            item = record.schema.node_at(path).item if outcome.missing else None
            names = [name for name, _ in inputs(item)] if item else []
            answers[path] = {
                "correct": outcome.correct,
                "truth": shown(outcome.truth),
                "added": [[shown(value_at(row, name)) for name in names] for row in outcome.missing],
                "confidence": record.result.fields[path].confidence,
            }
    removed = [row for _, row, node, value in rows(known) if is_invented(node, value, row, known.outcomes)]
    return {"answers": answers, "removed": removed}
