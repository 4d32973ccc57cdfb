"""One reviewer's work: the open document, what was skipped, and what can be undone."""

import threading
from collections import deque
from functools import partial
from typing import Any, NamedTuple

from llmconf._labels.recording import record_changes, restore_outcomes
from llmconf._review import view
from llmconf._review.actions import Action, changes_for
from llmconf._spreadsheets import Conventions
from llmconf.errors import InputError
from llmconf.store._database import Database
from llmconf.store._records import Changes, Labelled

PageUpdate = dict[str, Any]
"""The JSON that answers one of the page's requests."""

_MAX_UNDO_STEPS = 200
"""This bounds a session's memory, and is still several documents' worth of actions."""


class DocumentLost(InputError):
    """The reviewer's claim lapsed and another reviewer took the document, or it was forgotten."""


class _UndoStep(NamedTuple):
    extraction_id: str
    path: str
    changes: Changes


class ReviewSession:
    """The state of one browser tab. Hold `lock` while calling its methods."""

    def __init__(
        self, database: Database, doc_class: str | None, conventions: Conventions, reviewer: str
    ) -> None:
        self.database = database
        self.doc_class = doc_class
        self.conventions = conventions
        self.reviewer = reviewer
        self.lock = threading.Lock()
        self._undo_steps: deque[_UndoStep] = deque(maxlen=_MAX_UNDO_STEPS)
        self._skipped: set[str] = set()
        self._open_id: str | None = None

    def resume(self) -> PageUpdate:
        """Open the same document again after a page load, or the next one if it is no longer free."""
        if self._open_id and self.database.claim(self.reviewer, self._open_id):
            return self._open(self._open_id)
        return self.open_next()

    def open_next(self) -> PageUpdate:
        """Claim and open the oldest waiting document that is free and was not skipped."""
        if self._open_id is None:
            # The reviewer has reached the end of the queue, so the skipped documents are offered again.
            self._skipped.clear()
        self._open_id = self.database.claim_next(self.reviewer, self.doc_class, self._skipped)
        if self._open_id is None:
            return {"document": None, "left": self._queue_size(), "skipped": len(self._skipped)}
        return self._open(self._open_id)

    def skip(self, extraction_id: str) -> PageUpdate:
        self._skipped.add(extraction_id)
        return self.open_next()

    def renew_claim(self, extraction_id: str) -> PageUpdate:
        self._claim(extraction_id)
        return {"left": self._queue_size()}

    def leave(self) -> PageUpdate:
        self.database.release_claim(self.reviewer)
        return {}

    def act(self, extraction_id: str, action: Action) -> PageUpdate:
        """Save an action at once, and return the document's answers so far."""
        self._claim(extraction_id)
        recorded = record_changes(
            self.database, extraction_id, partial(changes_for, action, self.conventions)
        )
        if recorded.undo:
            self._undo_steps.append(_UndoStep(extraction_id, action.path, recorded.undo))
        return self._progress(recorded.labelled)

    def undo(self) -> PageUpdate:
        """Take back the last action, going back to its document if need be."""
        if not self._undo_steps:
            raise InputError("there is nothing to undo")
        step = self._undo_steps[-1]
        if not self.database.claim(self.reviewer, step.extraction_id):
            raise InputError("that cannot be undone now: another reviewer has the document, or it is gone")
        restored = restore_outcomes(self.database, step.extraction_id, step.changes)
        self._undo_steps.pop()
        if step.extraction_id == self._open_id:
            update = self._progress(restored.labelled)
        else:
            update = self._open(step.extraction_id)
        return update | {"focus": step.path}

    def _claim(self, extraction_id: str) -> None:
        if not self.database.claim(self.reviewer, extraction_id):
            raise DocumentLost(
                "another reviewer now has this document, or it is gone. Your answers so far are saved"
            )
        self._open_id = extraction_id

    def _open(self, extraction_id: str) -> PageUpdate:
        self._open_id = extraction_id
        labelled = self.database.get_labelled(extraction_id)
        return self._progress(labelled) | {"document": view.document(labelled.record)}

    def _progress(self, labelled: Labelled) -> PageUpdate:
        return view.progress(labelled) | {"left": self._queue_size()}

    def _queue_size(self) -> dict[str, int]:
        return self.database.queue_size(self.doc_class)._asdict()
