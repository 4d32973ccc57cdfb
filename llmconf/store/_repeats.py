"""Decide which of a document's extractions is the current one. Only that one is reviewed and delivered.

Extractions with the same class, schema, document id, text and question share a `repeat_key`. A unique index
lets only one of them be current, and the others are marked `replaced`. Lock the class before changing which
one is current.
"""

import time
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select

from llmconf.errors import InputError
from llmconf.result import Extraction
from llmconf.store import _classes, _extractions, _feed, _tables
from llmconf.store._records import Labelled

_extraction, _claim = _tables.extractions.c, _tables.claims.c
_outcome = _tables.outcomes.c
_LAST_ANSWER = select(func.max(_outcome.recorded_at)).where(_outcome.extraction == _extraction.number)
_STATES = select(
    *_extraction["number", "doc_class", "document_id", "text_digest", "repeat_key", "replaced", "pending"],
    _tables.provisional.label("is_provisional"),
    _LAST_ANSWER.scalar_subquery().label("answered_at"),
)
_STATE = _STATES.where(_extraction.number == bindparam("number"))
_CURRENT = _STATES.where(_extraction.repeat_key == bindparam("repeat_key"), _tables.current)
_OF_DOCUMENT = _STATES.where(_extraction.document_id == bindparam("document_id")).order_by(
    _extraction.number.desc()
)
_IS_CLAIMED = select(
    select(1)
    .where(_claim.document_id == bindparam("document_id"), _claim.expires_at >= bindparam("now"))
    .exists()
)
_RESULT = select(_tables.contents.c.result).where(_tables.contents.c.extraction == bindparam("number"))
_UPDATE = _tables.extractions.update().where(_extraction.number == bindparam("row_number"))

_State = Row[*tuple[Any, ...]]

SET_ASIDE = {"replaced": True, "superseded": True, "pending": 0, "provisional_until": None}
"""The columns of an extraction that is in neither the queue, the feed nor the monitor."""


def make_way_for(
    connection: Connection, key: str, result: Extraction[Any], *, is_retry: bool = False
) -> bool:
    """Say whether a new result may replace the current extraction. If it may, set that extraction aside."""
    current = _current(connection, key)
    if current is None:
        return True
    if current.answered_at or _is_open(connection, current):
        return False
    # Data that the caller rejected was never delivered, so an audit of it would measure nothing.
    if not is_retry and _would_lose_an_audit(connection, current, result):
        return False
    _set_aside(connection, current.number)
    return True


def _is_open(connection: Connection, current: _State) -> bool:
    if current.is_provisional:
        # A claim names only the document, so the reviewer has another of its extractions open.
        return False
    return bool(connection.scalar(_IS_CLAIMED, {"document_id": current.document_id, "now": time.time()}))


def _would_lose_an_audit(connection: Connection, current: _State, result: Extraction[Any]) -> bool:
    """Say whether the new result accepts a field that waits for an audit in the current extraction.

    If extracting again could cancel an audit, the audits would no longer be a fair sample.
    """
    if not current.pending:
        return False
    earlier = connection.execute(_RESULT, {"number": current.number}).scalar_one()
    audited = (path for path, field in earlier["fields"].items() if field["audit"])
    return any(path not in result.fields or result.fields[path].decision != "review" for path in audited)


def current_in_place_of(connection: Connection, number: int) -> int:
    """Return the number of the same document's current extraction, or `number` itself if that was pruned."""
    state = _state(connection, number)
    current = _current(connection, state.repeat_key) if state.replaced else None
    return int(current.number) if current else number


def current_id(connection: Connection, extraction_id: str) -> str:
    number = current_in_place_of(connection, _extractions.locate(connection, extraction_id).number)
    return str(connection.scalar(select(_extraction.id).where(_extraction.number == number)))


def current_of_document(connection: Connection, document_id: str, doc_class: str | None) -> int | None:
    """Find the newest current extraction with a document id."""
    states = connection.execute(_OF_DOCUMENT, {"document_id": document_id}).all()
    states = [state for state in states if doc_class in (None, state.doc_class)]
    classes = sorted({state.doc_class for state in states})
    if len(classes) > 1:
        raise InputError(
            f"{document_id!r} was extracted as {' and as '.join(classes)}; pass doc_class to choose one"
        )
    newest = next((state for state in states if not state.replaced), states[0] if states else None)
    return newest and current_in_place_of(connection, newest.number)


def answered_in_place_of(connection: Connection, number: int) -> Labelled | None:
    """If an extraction is replaced by one that has answers, load that one."""
    state = _state(connection, number)
    current = _current(connection, state.repeat_key) if state.replaced else None
    if current is None or not current.answered_at:
        return None
    return _extractions.load(connection, [current.number], contents=False)[0]


def note_outcomes(connection: Connection, number: int, labelled: Labelled, *, has_new_answer: bool) -> None:
    """Bring the queue and the feed up to date with the outcomes that an extraction has now.

    An answer makes its extraction the current one. Labels that were only copied, as in a replay, do not.
    """
    state = _state(connection, number)
    if not state.replaced:
        if labelled.outcomes or not _go_back_to_answered(connection, state):
            _make_current(connection, state, len(labelled.pending))
        return
    earlier = labelled.replaced_by
    says_the_same = earlier is not None and earlier.truth is not None and earlier.truth == labelled.truth
    if not has_new_answer or says_the_same:
        _update(connection, number, superseded=not labelled.outcomes)
        return
    if current := _current(connection, state.repeat_key):
        # If the replaced extraction has another pipeline, the monitor still counts its answers there. Within
        # one pipeline they would count twice, because they are carried over to this extraction.
        still_counts = earlier is not None and earlier.record.pipeline != labelled.record.pipeline
        _set_aside(connection, current.number, superseded=not still_counts)
    _make_current(connection, state, len(labelled.pending))


def _go_back_to_answered(connection: Connection, state: _State) -> bool:
    """After an extraction's last answer is undone, make the repeat with the latest answer current instead.

    Return False if no repeat has an answer.
    """
    with_answers = [other for other in _repeats_of(connection, state) if other.answered_at]
    if not with_answers:
        return False
    # Copied labels have the times of their originals, which are in the older extraction.
    answered = max(with_answers, key=lambda other: (other.answered_at, -other.number))
    _set_aside(connection, state.number)
    (labelled,) = _extractions.load(connection, [answered.number], contents=False)
    _make_current(connection, answered, len(labelled.pending))
    return True


def supersede(connection: Connection, extraction_id: str) -> None:
    """Set an extraction aside, unless it stayed current when a newer repeat of it was saved."""
    state = _locked_state(connection, extraction_id)
    if not state.replaced and any(other.number > state.number for other in _repeats_of(connection, state)):
        return
    _set_aside(connection, state.number)
    if not state.replaced:
        join_document(connection, state.number)


def set_pending(connection: Connection, extraction_id: str, pending: int) -> None:
    """Set how many fields wait. An extraction with no outcome becomes current, as a new one would."""
    state = _locked_state(connection, extraction_id)
    if not state.replaced:
        if pending != state.pending:
            _make_current(connection, state, pending)
    elif not state.answered_at:
        (labelled,) = _extractions.load(connection, [state.number], contents=False)
        if make_way_for(connection, state.repeat_key, labelled.record.result):
            _make_current(connection, state, pending)


def join_document(connection: Connection, number: int) -> None:
    """Give a replaced extraction the `repeat_key` of the newest current one with its class, id and text."""
    state = _state(connection, number)
    if not state.replaced:
        return
    for other in connection.execute(_OF_DOCUMENT, {"document_id": state.document_id}).all():
        if not other.replaced and (other.doc_class, other.text_digest) == (
            state.doc_class,
            state.text_digest,
        ):
            _update(connection, number, repeat_key=other.repeat_key)
            return


def _repeats_of(connection: Connection, state: _State) -> list[_State]:
    """List the other extractions with the same `repeat_key`, newest first."""
    of_document = connection.execute(_OF_DOCUMENT, {"document_id": state.document_id}).all()
    return [
        other
        for other in of_document
        if other.repeat_key == state.repeat_key and other.number != state.number
    ]


def _state(connection: Connection, number: int) -> _State:
    return connection.execute(_STATE, {"number": number}).one()


def _locked_state(connection: Connection, extraction_id: str) -> _State:
    _classes.lock(connection, [_extractions.locate(connection, extraction_id).doc_class])
    # It may have been forgotten while this transaction waited for the lock.
    return _state(connection, _extractions.locate(connection, extraction_id).number)


def _current(connection: Connection, key: str) -> _State | None:
    return connection.execute(_CURRENT, {"repeat_key": key}).first()


def _set_aside(connection: Connection, number: int, *, superseded: bool = True) -> None:
    _update(connection, number, **SET_ASIDE | {"superseded": superseded})
    _feed.remove(connection, number)


def _make_current(connection: Connection, state: _State, pending: int) -> None:
    _update(
        connection, state.number, replaced=False, superseded=False, pending=pending, provisional_until=None
    )
    _feed.update(connection, state.number, state.doc_class, is_finished=not pending)


def _update(connection: Connection, number: int, **columns: Any) -> None:
    connection.execute(_UPDATE, columns | {"row_number": number})
