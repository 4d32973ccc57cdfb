"""The latest reviews of a class, by document, so that each document can be left out of its own score."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from llmconf._schema import Schema
from llmconf._scoring.job import Job
from llmconf._signals.history import History, Review, review_of
from llmconf.store._records import LeafOutcome

WINDOW = 50_000
"""How many of the latest labelled fields of a class `history` and a fit use."""


class _Entry(NamedTuple):
    review: Review
    document_names: frozenset[str]
    """The id of the review's document, and the digest of its text."""


class RecentReviews:
    """Keeps a `History` of the last `WINDOW` outcomes."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.history = History()
        self.last_outcome = 0
        """The sequence number of the latest outcome that was read."""
        self._oldest_first: deque[_Entry] = deque()
        # The inner dicts serve as sets that keep their order.
        self._by_document: dict[str, dict[_Entry, None]] = {}

    def add(self, outcomes: Iterable[LeafOutcome]) -> None:
        for outcome in outcomes:
            self.last_outcome = outcome.seq
            self._add_outcome(outcome)
        while len(self._oldest_first) > WINDOW:
            self._drop_oldest()

    def of(self, job: Job) -> list[Review]:
        """Return the reviews of the job's own document."""
        entries: dict[_Entry, None] = {}
        for name in job.identifiers:
            entries.update(self._by_document.get(name, {}))
        return [entry.review for entry in entries]

    def _add_outcome(self, outcome: LeafOutcome) -> None:
        node = self.schema.fields.get(outcome.field)
        if node is None:
            return
        names = frozenset({outcome.document_id, outcome.text_digest or outcome.document_id})
        entry = _Entry(review_of(node, outcome.value, outcome.truth, outcome.correct), names)
        if entry in self._by_document.get(outcome.document_id, ()):
            # A document that is extracted again confirms nothing twice.
            return
        self.history.add([entry.review])
        self._oldest_first.append(entry)
        for name in names:
            self._by_document.setdefault(name, {})[entry] = None

    def _drop_oldest(self) -> None:
        entry = self._oldest_first.popleft()
        self.history.remove([entry.review])
        for name in entry.document_names:
            del self._by_document[name][entry]
            if not self._by_document[name]:
                del self._by_document[name]
