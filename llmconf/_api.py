"""`llmconf.Store`: the public face of the database, and of the work that is done on it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

from llmconf._labels.recording import record_answers
from llmconf._monitoring.health import MonitorReport
from llmconf._monitoring.monitor import MAX_AGE_DAYS, WINDOW, monitor
from llmconf._review.exporting import export_outcomes
from llmconf._review.importing import ImportReport, import_outcomes
from llmconf._review.queue import ReviewItem, review_queue
from llmconf._thresholds.policy import AUDIT_RATE, Per, Threshold
from llmconf.store._database import Database, DatabaseHandle
from llmconf.store._records import Answer, QueueSize, Record
from llmconf.training._policies import set_threshold

if TYPE_CHECKING:
    from llmconf.training._fit import FitReport


class Store(DatabaseHandle):
    """A SQLite file or a PostgreSQL URL, opened on first use. Threads and processes may share it."""

    def __init__(
        self, location: str | os.PathLike[str], *, create: bool = True, durable: bool = True
    ) -> None:
        self._database = Database(location, create=create, durable=durable)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def get(self, extraction_id: str) -> Record:
        return self._database.get(extraction_id)

    def record_outcome(
        self,
        extraction_id: str,
        *,
        corrected: Mapping[str, Any] | None = None,
        confirmed: Iterable[str] = (),
        added: Mapping[str, Sequence[Any]] | None = None,
        truth: Any = None,
        source: str | None = None,
    ) -> None:
        """Record what a person found. Fields not named stay unlabelled; a repeat replaces the earlier answer.

        `corrected` gives right values by path, and None for a row that should not be there. `confirmed`
        names right values, and lists that lack no row. `added` gives the rows that a list lacks. `truth`
        is the whole right document, in place of those three.

        An outcome's source follows from its field's routing. Pass `source="gold"` for a set of documents
        that was labelled in full, whatever their scores.
        """
        answer = Answer(corrected or {}, () if confirmed is None else confirmed, added or {}, truth, source)
        self.record_outcomes([(extraction_id, answer)])

    def record_outcomes(self, answers: Iterable[tuple[str, Answer]]) -> None:
        record_answers(self._database, answers)

    def review_queue(self, doc_class: str | None = None) -> Iterator[ReviewItem]:
        return review_queue(self._database, doc_class)

    def queue_size(self, doc_class: str | None = None) -> QueueSize:
        return self._database.queue_size(doc_class)

    def export_outcomes(
        self, path: str | os.PathLike[str], *, doc_class: str | None = None, overwrite: bool = False
    ) -> int:
        return export_outcomes(self._database, path, doc_class=doc_class, overwrite=overwrite)

    def import_outcomes(
        self,
        path: str | os.PathLike[str],
        *,
        source: str | None = None,
        date_order: str | None = None,
        decimal: str | None = None,
        percent: str | None = None,
    ) -> ImportReport:
        return import_outcomes(
            self._database, path, source=source, date_order=date_order, decimal=decimal, percent=percent
        )

    def fit(self, doc_class: str | None = None) -> "list[FitReport]":
        """Fit each pipeline that has outcomes, and activate the fits that do better on held-out documents."""
        # Only a fit pays for loading scikit-learn.
        from llmconf.training._fit import fit

        return fit(self._database, doc_class)

    def set_threshold(
        self,
        doc_class: str,
        *,
        max_error: float | None = None,
        per: Per = "field",
        field_limits: Mapping[str, float] | None = None,
        review_cost: float | None = None,
        error_cost: float | None = None,
        audit_rate: float = AUDIT_RATE,
        seed: int = 0,
    ) -> Threshold:
        return set_threshold(
            self._database,
            doc_class,
            max_error=max_error,
            per=per,
            field_limits=field_limits,
            review_cost=review_cost,
            error_cost=error_cost,
            audit_rate=audit_rate,
            seed=seed,
        )

    def monitor(
        self, doc_class: str | None = None, *, window: int = WINDOW, max_age_days: float = MAX_AGE_DAYS
    ) -> MonitorReport:
        return monitor(self._database, doc_class, window=window, max_age_days=max_age_days)

    def forget(self, document_id: str, *others: str) -> int:
        return self._database.forget(document_id, *others)

    def prune(self, older_than: timedelta) -> int:
        return self._database.prune(older_than)
