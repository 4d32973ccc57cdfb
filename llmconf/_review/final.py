"""The finished document: an extraction with its answers applied, and who gave them."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, TypeVar

from llmconf._labels.applied import apply_answers, right_value
from llmconf._labels.broken_rules import BrokenRule, UserChecks, broken_rules
from llmconf._labels.instances import build_instance
from llmconf._labels.judged import judged_values
from llmconf._labels.missing_keys import joined_keys
from llmconf._labels.repair import with_shapes_of_truth
from llmconf._schema import Node, compile_schema
from llmconf._schema.nodes import entries
from llmconf._schema.paths import is_inside
from llmconf.errors import InputError
from llmconf.store._database import Database, check_class_name
from llmconf.store._feed import FeedItem
from llmconf.store._records import Outcome
from llmconf.store._tables import LARGEST_NUMBER

T = TypeVar("T")
Action = Literal["confirmed", "corrected", "emptied", "removed", "added"]


@dataclass(frozen=True)
class FieldAnswer:
    """The latest answer for one field.

    Attributes:
        path: The field's path in the extraction. Row numbers are those of the extraction, even if an earlier
            row was removed.
        action: "confirmed", "corrected" or "emptied" for a single value, "removed" for a row's cell or a
            dict's key that is not in the document, or "added" for a list or dict that lacked rows or keys.
        before: The value that was extracted. It is None for a list or a dict.
        after: The right value. For a list or a dict, it is the rows or keys that were added.
        reviewer: The name of the person who answered, if it was given.
        answered_at: When they answered, in UTC.
        source: "review", "feedback" or "gold".
    """

    path: str
    action: Action
    before: Any = field(repr=False)
    after: Any = field(repr=False)
    reviewer: str | None
    answered_at: datetime
    source: str

    def to_dict(self) -> dict[str, Any]:
        """Return the answer as plain JSON."""
        return vars(self) | {"answered_at": self.answered_at.isoformat(timespec="seconds")}


class Final:
    """A document's data with all the answers so far applied. `Store.final` and `Store.finished` give it.

    Attributes:
        id: The id of the document's current extraction.
        document_id: The id of the document.
        doc_class: Its class.
        data: Plain JSON in the form of the extraction's `json_data`, with the answers applied.
        complete: Whether no field waits for review.
        waiting: The paths of the fields that still wait for review.
        cursor: Its place in the feed, to pass as `after`. It is None while the document is not in the feed,
            as inside the `capture` that made it.
        finished_at: When it was completed or last corrected, in UTC, or None.

    Example:
        >>> import llmconf
        >>> schema = {"title": "Receipt", "properties": {"total": {"type": "number"}}}
        >>> with llmconf.Store(":memory:") as store:
        ...     result = llmconf.score(schema, "Total 27.80", ['{"total": 21.8}'], store=store)
        ...     store.record_outcome(result.id, corrected={"total": 27.8}, reviewer="Ann")
        ...     final = store.final(result.id)
        >>> final.data, final.complete, final.answers[0].before, final.reviewers
        ({'total': 27.8}, True, 21.8, ['Ann'])
    """

    def __init__(self, item: FeedItem, database: Database, checks: UserChecks | None = None) -> None:
        self._labelled, result = with_shapes_of_truth(item.labelled), item.labelled.record.result
        self._applied = apply_answers(self._labelled.record, self._labelled.outcomes)
        self.id, self.document_id, self.doc_class = result.id, result.document_id, result.doc_class
        self.data: Any = deepcopy(self._applied.data)
        # A document in the feed never waits, even if a replay copied labels for only some of its fields.
        self.waiting: list[str] = [] if item.position else item.labelled.pending
        self.complete: bool = not self.waiting
        self.cursor: int | None = item.position
        self.finished_at = None if item.finished_at is None else _time_of(item.finished_at)
        self._database, self._checks = database, checks

    def __repr__(self) -> str:
        # The data stays out of logs.
        return f"Final(id={self.id!r}, document_id={self.document_id!r}, complete={self.complete})"

    @cached_property
    def answers(self) -> list[FieldAnswer]:
        """The answer of each field that has one, in the order of the fields."""
        record, outcomes = self._labelled.record, self._labelled.outcomes
        if not outcomes:
            return []
        return [
            self._answer(outcomes[path], node, value)
            for path, node, value in entries(record.schema.root, judged_values(record).values)
            if path in outcomes
        ]

    @cached_property
    def broken_rules(self) -> list[BrokenRule]:
        """The rules that the corrections break, each with a `message` and its `paths`."""
        return broken_rules(self._labelled, self._checks, database=self._database)

    @property
    def reviewers(self) -> list[str]:
        """The names of the people who answered, without repeats."""
        return list(
            dict.fromkeys(each.reviewer for each in self._labelled.outcomes.values() if each.reviewer)
        )

    def as_model(self, model: type[T]) -> T:
        """Validate the data into your pydantic model or dataclass, without applying a validator twice.

        Raises:
            InputError: `model` is not a class.
            pydantic.ValidationError: The model does not accept the corrected data.
        """
        if not isinstance(model, type):
            raise InputError(
                "as_model takes a pydantic model class or a dataclass; for plain JSON, use `data`"
            )
        instance: T = build_instance(self._labelled.record, self._labelled.outcomes, compile_schema(model))
        return instance

    def to_dict(self) -> dict[str, Any]:
        """Return the line that `llmconf results` writes as JSON Lines."""
        return {
            "id": self.id,
            "document_id": self.document_id,
            "doc_class": self.doc_class,
            "data": self.data,
            "complete": self.complete,
            "waiting": self.waiting,
            "cursor": self.cursor,
            "finished_at": self.finished_at and self.finished_at.isoformat(timespec="seconds"),
            "answers": [answer.to_dict() for answer in self.answers],
            "broken_rules": [
                {"message": rule.message, "paths": list(rule.paths)} for rule in self.broken_rules
            ],
        }

    def _answer(self, outcome: Outcome, node: Node, before: Any) -> FieldAnswer:
        path = outcome.path
        action: Action
        if any(path == removed or is_inside(path, removed) for removed in self._applied.removed):
            action, before, after = "removed", None if node.is_collection else before, None
        elif node.is_collection:
            action, before, after = "added" if outcome.missing else "confirmed", None, _added(node, outcome)
        else:
            after = right_value(node, before, outcome)
            action = "confirmed" if after == before else "emptied" if after is None else "corrected"
        when = _time_of(outcome.recorded_at or 0)
        return FieldAnswer(path, action, before, after, outcome.reviewer, when, outcome.source)


def _added(node: Node, outcome: Outcome) -> Any:
    if not outcome.missing:
        return None
    return joined_keys(outcome.missing) if node.values else list(outcome.missing)


def _time_of(unix_time: float) -> datetime:
    return datetime.fromtimestamp(unix_time, UTC)


def final_document(
    database: Database,
    extraction_id: str | None,
    document_id: str | None,
    doc_class: str | None,
    checks: UserChecks,
) -> Final:
    if (extraction_id is None) == (document_id is None):
        raise InputError("give either the id of an extraction or a document_id")
    # As in `score`, a document id may be a number.
    name = extraction_id if document_id is None else str(document_id)
    assert name is not None
    check_class_name(doc_class)
    return Final(
        database.finished.find(name, doc_class, is_document_id=document_id is not None), database, checks
    )


def finished_documents(
    database: Database, after: int | str | None, doc_class: str | None, checks: UserChecks
) -> Iterator[Final]:
    # A class may have no document yet when its consumer starts, so an unknown name is no error.
    check_class_name(doc_class)
    stream = database.finished.stream(doc_class, read_cursor(after))
    return (Final(item, database, checks) for item in stream)


def read_cursor(cursor: object) -> int:
    """Return a cursor as a number. A file or a command line gives it as text, and None is the start."""
    if cursor is None:
        return 0
    text = str(cursor).strip() if isinstance(cursor, str | Integral) else ""
    if not (text.isascii() and text.isdigit() and len(text) < len(str(LARGEST_NUMBER))):
        raise InputError("a cursor must be a whole number, taken from a finished document's `cursor`")
    return int(text)
