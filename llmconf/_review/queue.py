"""The review queue as questions, for the review page, an export, or a team's own tool."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from llmconf._schema.equality import as_text
from llmconf._schema.paths import value_at
from llmconf.result import FieldResult
from llmconf.store._database import Database
from llmconf.store._records import Labelled

_CONTEXT = 80
"""Characters of a long line that are shown on each side of the evidence."""

# The start of each reason that comes from the score or the routing, and so tells an audit from a doubt.
_NOT_EVIDENCE = ("no fault was found", "nothing is accepted")


@dataclass(frozen=True, repr=False)
class ReviewItem:
    """One field that waits for a person. It holds no score and does not say whether it is an audit."""

    id: str
    """The extraction's."""
    document_id: str
    doc_class: str
    field: str
    """The path to name in an outcome."""
    kind: str
    value: Any
    """For a list, its rows; the question is then whether any is missing."""
    alternatives: list[Any]
    reasons: list[str]
    span: tuple[int, int] | None
    evidence: str
    """The lines of the document that hold the span."""

    def __repr__(self) -> str:
        return f"Question(id={self.id!r}, field={self.field!r})"


def blind_reasons(result: FieldResult) -> list[str]:
    return [reason for reason in result.reasons if not reason.startswith(_NOT_EVIDENCE)]


def shown(value: Any) -> str:
    return "" if value is None else as_text(value)


def review_queue(database: Database, doc_class: str | None = None) -> Iterator[ReviewItem]:
    """Every unanswered field that was sent to review, the oldest document first."""
    database.classes(doc_class)
    return (_question(known, path) for known in database.awaiting_review(doc_class) for path in known.pending)


def _question(known: Labelled, path: str) -> ReviewItem:
    result, node = known.record.result, known.record.schema.node_at(path)
    entry = result.fields[path]
    return ReviewItem(
        result.id,
        result.document_id,
        result.doc_class,
        path,
        node.kind,
        value_at(result.raw, path),
        [] if node.item else [other.value for other in entry.alternatives],
        blind_reasons(entry),
        entry.span,
        "".join(excerpt(result.text, entry.span)).strip(),
    )


def excerpt(text: str | None, span: tuple[int, int] | None) -> tuple[str, str, str]:
    """The text of a span, between the start of its first line and the end of its last."""
    if not text or not span:
        return "", "", ""
    start, end = span
    before = text[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
    after = text[end : end + _CONTEXT].partition("\n")[0]
    return before, text[start:end], after
