"""One reviewer's work: the document in hand, what was skipped, and what can be undone."""

import threading
from collections import deque
from typing import Any, NamedTuple

from llmconf._labels.recording import record_answers, restore_outcomes
from llmconf._review import view
from llmconf._review.actions import Action, to_answer
from llmconf._spreadsheets import Conventions
from llmconf.errors import InputError
from llmconf.store import Answer
from llmconf.store._database import Database
from llmconf.store._records import Changes

PageUpdate = dict[str, Any]


class DocumentLost(InputError):
    """The claim lapsed and another reviewer took the document, or it was forgotten."""


class _Step(NamedTuple):
    extraction_id: str
    path: str
    undo: Changes


class ReviewSession:
    def __init__(
        self, database: Database, doc_class: str | None, conventions: Conventions, reviewer: str
    ) -> None:
        self.database, self.doc_class = database, doc_class
        self.conventions, self.reviewer = conventions, reviewer
        self.busy = threading.Lock()
        self._steps: deque[_Step] = deque(maxlen=200)
        self._skipped: set[str] = set()
        self._in_hand: str | None = None

    def resume(self) -> PageUpdate:
        """After a page load: the same document again, if it is still free."""
        if self._in_hand and self.database.claim(self.reviewer, self._in_hand):
            return self._reply(self._in_hand, whole=True)
        return self.next()

    def next(self) -> PageUpdate:
        if self._in_hand is None:
            self._skipped.clear()
        self._in_hand = self.database.claim_next(self.reviewer, self.doc_class, self._skipped)
        if self._in_hand is None:
            return {"document": None, "left": self._left(), "skipped": len(self._skipped)}
        return self._reply(self._in_hand, whole=True)

    def skip(self, extraction_id: str) -> PageUpdate:
        self._skipped.add(extraction_id)
        return self.next()

    def hold(self, extraction_id: str) -> PageUpdate:
        self._claim(extraction_id)
        return {"left": self._left()}

    def leave(self) -> PageUpdate:
        self.database.release_claim(self.reviewer)
        return {}

    def act(self, extraction_id: str, action: Action) -> PageUpdate:
        self._claim(extraction_id)
        meant = to_answer(self.database.get_labelled(extraction_id, contents=False), action, self.conventions)
        if isinstance(meant, Answer):
            (undo,) = record_answers(self.database, [(extraction_id, meant)])
        else:
            undo = restore_outcomes(self.database, extraction_id, meant)
        if undo:
            self._steps.append(_Step(extraction_id, action.path, undo))
        return self._reply(extraction_id, whole=False)

    def undo(self) -> PageUpdate:
        """Take back the last action, going back to its document if need be."""
        if not self._steps:
            raise InputError("there is nothing to undo")
        step = self._steps[-1]
        if not self.database.claim(self.reviewer, step.extraction_id):
            raise InputError("that cannot be undone now: another reviewer has the document, or it is gone")
        restore_outcomes(self.database, step.extraction_id, step.undo)
        self._steps.pop()
        moved, self._in_hand = step.extraction_id != self._in_hand, step.extraction_id
        return self._reply(step.extraction_id, whole=moved) | {"focus": step.path}

    def _claim(self, extraction_id: str) -> None:
        if not self.database.claim(self.reviewer, extraction_id):
            raise DocumentLost(
                "another reviewer now has this document, or it is gone. Your answers so far are saved"
            )
        self._in_hand = extraction_id

    def _left(self) -> dict[str, int]:
        return self.database.queue_size(self.doc_class)._asdict()

    def _reply(self, extraction_id: str, *, whole: bool) -> PageUpdate:
        known = self.database.get_labelled(extraction_id, contents=whole)
        reply = view.progress(known) | {"left": self._left()}
        return reply | {"document": view.document(known)} if whole else reply
