"""The store's interface. Each method is one transaction over the modules beside this one."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta, tzinfo
from functools import partial
from typing import Any, Self

from sqlalchemy import false

from llmconf._documents.original import OriginalFile
from llmconf._pipeline import PipelineKey
from llmconf._signals.copies.fingerprint import Fingerprint
from llmconf._thresholds.policy import Policy, Threshold
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._model.calibrator import Calibrator
from llmconf.errors import InputError
from llmconf.store import (
    _calibrators,
    _checkpoints,
    _classes,
    _extractions,
    _field_table,
    _files,
    _outcomes,
    _provisional,
    _queue,
    _removal,
    _repeats,
    _reruns,
    _reviewed,
    _saving,
    _spend,
    _tables,
)
from llmconf.store._claims import Claims
from llmconf.store._codec import pack
from llmconf.store._connection import ConnectionManager
from llmconf.store._document_list import DocumentList
from llmconf.store._field_table import FieldTable
from llmconf.store._finished import Finished
from llmconf.store._records import (
    Amender,
    Changes,
    Labelled,
    LabelledDocument,
    PriorExtraction,
    QueueSize,
    Record,
    Revision,
)
from llmconf.store._review_steps import Decide, Taken, take_step
from llmconf.store._reviewers import Reviewers
from llmconf.store._spend_values import Charge, Spend
from llmconf.store._stored_calibrator import FitSummary, StoredCalibrator

_PAGE_SIZE = 200
"""The records that a stream reads at a time. No transaction stays open while its caller works."""
_PAGE_SIZE_WITH_CONTENTS = 25
"""Samples with logprobs are many small objects, which are quickest to handle a few documents at a time."""


def check_class_name(doc_class: object) -> None:
    """Catch a pydantic class that was passed in place of its name."""
    if not isinstance(doc_class, str | None):
        example = getattr(doc_class, "__name__", "Invoice")
        raise InputError(f'doc_class must be the name of the class as a string, such as "{example}"')


class Database:
    """A SQLite file or a PostgreSQL URL, opened on first use. Threads and processes may share it.

    With `create=False`, a location that holds no store raises `StoreError` and stays untouched.
    With `durable=False`, SQLite waits for the disk at checkpoints only. A killed process loses nothing,
    but a power cut can lose the last commits.
    """

    def __init__(
        self,
        location: str | os.PathLike[str],
        *,
        create: bool = True,
        durable: bool = True,
        keep_files: bool = True,
    ) -> None:
        if not isinstance(location, str | os.PathLike):
            raise InputError(f"the store must be a path or a PostgreSQL URL, not {type(location).__name__}")
        self._connections = ConnectionManager(location, create, durable)
        self._keep_files = keep_files

    @property
    def name(self) -> str:
        """The path, or the URL without its password."""
        return self._connections.backend.name

    @property
    def one_writer(self) -> bool:
        """Whether writers take turns, as they do in SQLite."""
        return self._connections.backend.one_writer

    @property
    def connections(self) -> ConnectionManager:
        """For the modules beside this one that make their own transactions."""
        return self._connections

    def check_writable(self) -> None:
        """Raise `StoreError` now if a write would fail later."""
        with self._connections.write() as connection:
            connection.execute(_tables.replies.delete().where(false()))

    def __reduce__(self) -> tuple[Any, ...]:
        connections = self._connections
        reopen = partial(
            type(self), create=connections.create, durable=connections.durable, keep_files=self._keep_files
        )
        return reopen, (connections.location,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connections.close()

    # Extractions

    def save(self, record: Record) -> None:
        """Save a new record, and return once it is on disk."""
        _saving.save(self._connections, record, keep_file=self._keep_files)

    def publish(self, extraction_ids: Sequence[str]) -> None:
        """Put provisional extractions in the feed, unless they have been replaced since they were saved."""
        with self._connections.write() as connection:
            _provisional.publish(connection, extraction_ids)

    def get(self, extraction_id: str) -> Record:
        """Load a record with its document's original file. Other records come without it, as it is large."""
        with self._connections.read() as connection:
            number = _extractions.locate(connection, extraction_id).number
            record = _extractions.load(connection, [number])[0].record
            file = _files.of_extraction(connection, number)
        if file and record.document:
            return replace(record, document=replace(record.document, file=file))
        return record

    def get_labelled(self, extraction_id: str, *, contents: bool = True) -> Labelled:
        """Load a record with its outcomes. `contents=False` leaves out the document and the samples."""
        with self._connections.read() as connection:
            number = _extractions.locate(connection, extraction_id).number
            return _extractions.load(connection, [number], contents=contents)[0]

    def original_file(self, extraction_id: str) -> OriginalFile | None:
        with self._connections.connect() as connection:
            return _files.of_extraction(connection, _extractions.locate(connection, extraction_id).number)

    def class_of(self, extraction_id: str) -> str:
        with self._connections.connect() as connection:
            return _extractions.locate(connection, extraction_id).doc_class

    def classes(self, only: str | None = None) -> list[str]:
        """List every class, or `only` that one. Raises `InputError` if the store has no such class."""
        check_class_name(only)
        with self._connections.connect() as connection:
            names = _classes.names(connection)
        if only is not None and only not in names:
            raise InputError(f"the store has no class {only!r}; it has {', '.join(names) or 'none'}")
        return names if only is None else [only]

    def pipelines(self, doc_class: str) -> list[PipelineKey]:
        """List the class's pipelines, the most recently used first."""
        with self._connections.connect() as connection:
            return _classes.pipelines(connection, doc_class)

    def revision(self, doc_class: str) -> Revision:
        with self._connections.connect() as connection:
            return _classes.revision(connection, doc_class)

    def field_table(self, doc_class: str) -> FieldTable:
        with self._connections.read() as connection:
            return _field_table.read(connection, doc_class)

    @property
    def finished(self) -> Finished:
        return Finished(self._connections)

    # Documents that are extracted more than once

    def current_id(self, extraction_id: str) -> str:
        """Return the id of the current extraction of this one's document. Usually that is the same id."""
        with self._connections.connect() as connection:
            return _repeats.current_id(connection, extraction_id)

    def prior_extractions(
        self, doc_class: str, document_id: str, text_digest: str | None
    ) -> list[PriorExtraction]:
        """List the extractions with this document id and this text, newest first."""
        with self._connections.connect() as connection:
            return _reruns.prior_extractions(connection, doc_class, document_id, text_digest)

    def labelled_documents(self, doc_class: str) -> list[LabelledDocument]:
        """List each document that a fit can learn from, oldest first, by its newest labelled extraction."""
        with self._connections.connect() as connection:
            return _reruns.labelled_documents(connection, doc_class)

    def extraction_ids(self, doc_class: str, pipeline_version: str) -> list[str]:
        with self._connections.connect() as connection:
            return _reruns.extraction_ids(connection, doc_class, pipeline_version)

    def supersede(self, extraction_id: str) -> None:
        """Take an extraction out of the queue and the monitor, because another one replaces it."""
        with self._connections.write() as connection:
            _repeats.supersede(connection, extraction_id)

    def set_pending(self, extraction_id: str, pending: int) -> None:
        """Set how many fields of an extraction wait for review.

        A replaced extraction that has no outcomes becomes current again, under the rules for a new one.
        """
        with self._connections.write() as connection:
            _repeats.set_pending(connection, extraction_id, pending)

    def update_record(self, record: Record) -> None:
        """Change an extraction's document id, pipeline, signals or other readings, but not its values."""
        with self._connections.write() as connection:
            _reruns.update_record(connection, record)

    # Outcomes

    def amend_outcomes(self, amenders: Iterable[tuple[str, Amender]]) -> list[Changes]:
        """Apply each function to its extraction, in one transaction. Return the changes that undo each."""
        with self._connections.write() as connection:
            return _outcomes.amend(connection, amenders)

    def labelled(
        self, doc_class: str, pipeline_version: str | None = None, *, contents: bool = True
    ) -> Iterator[Labelled]:
        """Stream the records that have an outcome, newest first. `contents` is as for `get_labelled`."""
        with self._connections.connect() as connection:
            numbers = _extractions.with_outcomes(connection, doc_class, pipeline_version)
        return self._stream(numbers, contents)

    def labelled_names(self, doc_class: str, pipeline_version: str) -> list[tuple[str, str | None]]:
        """List the document id and text digest of each extraction that a fit can use, newest first."""
        with self._connections.connect() as connection:
            return _reruns.labelled_names(connection, doc_class, pipeline_version)

    def _stream(self, numbers: list[int], contents: bool) -> Iterator[Labelled]:
        size = _PAGE_SIZE_WITH_CONTENTS if contents else _PAGE_SIZE
        for start in range(0, len(numbers), size):
            with self._connections.read() as connection:
                page = _extractions.load(connection, numbers[start : start + size], contents=contents)
            yield from page

    @contextmanager
    def review_reader(self, doc_class: str) -> Iterator[_reviewed.ReviewReader]:
        """Open a consistent view of a class's outcomes, from which a worker updates its `history` signal."""
        with self._connections.read() as connection:
            yield _reviewed.ReviewReader(connection, doc_class)

    def fingerprints(self, extraction_ids: Sequence[str]) -> dict[str, Fingerprint]:
        """Load, by id, the fingerprints of those extractions that have had an outcome."""
        with self._connections.connect() as connection:
            return _reviewed.fingerprints(connection, extraction_ids)

    def awaiting_review(self, doc_class: str | None = None) -> Iterator[Labelled]:
        """Stream the records that have a field which waits for review, oldest first."""
        with self._connections.connect() as connection:
            numbers = _queue.numbers(connection, doc_class)
        return self._stream(numbers, contents=True)

    def queue_size(self, doc_class: str | None = None) -> QueueSize:
        with self._connections.connect() as connection:
            return _queue.size(connection, doc_class)

    def take_step(self, extraction_id: str, step_id: str, decide: Decide) -> Taken:
        """Change an extraction's outcomes from the review page, in a way that can be undone."""
        return take_step(self._connections, extraction_id, step_id, decide)

    @property
    def claims(self) -> Claims:
        return Claims(self._connections)

    @property
    def reviewers(self) -> Reviewers:
        return Reviewers(self._connections)

    @property
    def document_list(self) -> DocumentList:
        return DocumentList(self._connections)

    # Calibrators and policies

    def activate(
        self,
        doc_class: str,
        pipeline: PipelineKey,
        *,
        model: Calibrator,
        threshold: Threshold | None,
        report: FitSummary,
        heldout: HeldOut | None,
    ) -> StoredCalibrator:
        """Add a version, and make its model and threshold active together for the pipeline."""
        columns = _calibrators.fit_columns(threshold, report, heldout)
        with self._connections.write() as connection:
            return _calibrators.activate(connection, doc_class, pipeline, model, columns)

    def reactivate(self, version: int, threshold: Threshold | None = None) -> StoredCalibrator:
        """Roll back to a version, with the threshold that it has unless another is given."""
        with self._connections.write() as connection:
            return _calibrators.reactivate(connection, version, threshold)

    def renew(
        self, version: int, *, threshold: Threshold | None, report: FitSummary, heldout: HeldOut
    ) -> None:
        """Replace a calibrator's held-out scores, report and threshold. Keep its weights and version."""
        columns = _calibrators.fit_columns(threshold, report, heldout)
        with self._connections.write() as connection:
            _calibrators.renew(connection, version, columns)

    def active_calibrators(self, doc_class: str) -> list[StoredCalibrator]:
        """List the active calibrator of each pipeline, the most recently activated first."""
        with self._connections.connect() as connection:
            return _calibrators.active(connection, doc_class)

    def calibrators(self, doc_class: str | None = None) -> list[StoredCalibrator]:
        """List every version, oldest first."""
        with self._connections.connect() as connection:
            return _calibrators.all_versions(connection, doc_class)

    def calibrator(self, version: int) -> StoredCalibrator:
        with self._connections.connect() as connection:
            return _calibrators.get(connection, version)

    def load_heldout(self, version: int) -> HeldOut | None:
        with self._connections.connect() as connection:
            return _calibrators.load_heldout(connection, version)

    def policy(self, doc_class: str) -> Policy | None:
        with self._connections.connect() as connection:
            return _calibrators.policy(connection, doc_class)

    def set_policy(self, doc_class: str, policy: Policy | None, thresholds: Mapping[int, Threshold]) -> None:
        """Set a policy with its thresholds by version. The class's other versions are left with none."""
        with self._connections.write() as connection:
            _calibrators.set_policy(connection, doc_class, policy, thresholds)

    # Removal

    def holds(self, document_id: str) -> bool:
        """Whether there is anything of a document to forget."""
        with self._connections.connect() as connection:
            return _removal.holds(connection, document_id)

    def forget(self, document_id: str, *others: str) -> int:
        """Erase documents' text, samples, results and outcomes. Returns the number of their extractions.

        Each call rewrites a SQLite file, so name many documents in one call.
        """
        if not all(isinstance(name, str) for name in (document_id, *others)):
            raise InputError("a document id must be a string, such as result.document_id")
        return _removal.forget(self._connections, [document_id, *others])

    def prune(self, older_than: timedelta) -> int:
        """Erase extractions past an age, with their outcomes, as `forget` does. Returns their number."""
        if not isinstance(older_than, timedelta) or older_than < timedelta(0):
            raise InputError("older_than must be a timedelta of zero or more")
        return _removal.prune(self._connections, time.time() - older_than.total_seconds())

    # Spend

    def add_spend(self, charges: Sequence[Charge]) -> None:
        with self._connections.write() as connection:
            _spend.add(connection, charges)

    def spend(
        self,
        doc_class: str | None,
        *,
        since: date | None,
        until: date | None,
        timezone: str | tzinfo,
        by_model: bool,
    ) -> list[Spend]:
        # A class whose every extraction failed has spend and nothing else.
        if not isinstance(doc_class, str) or not _spend.has_class(self._connections, doc_class):
            self.classes(doc_class)
        return _spend.totals(
            self._connections, doc_class, since=since, until=until, timezone=timezone, by_model=by_model
        )

    # What runs have paid for

    def keep_reply(
        self, key: str, document_id: str, payload: dict[str, Any], charge: Charge | None = None
    ) -> None:
        """Keep a reply. Its charge is added in the same transaction, so that it is counted exactly once."""
        packed = pack(payload)
        with self._connections.write() as connection:
            _checkpoints.keep_reply(connection, key, document_id, packed)
            if charge:
                _spend.add(connection, [charge])

    def replies(self, key: str) -> list[dict[str, Any]]:
        with self._connections.connect() as connection:
            return _checkpoints.replies(connection, key)

    def keep_batch(self, batch_id: str, payload: dict[str, Any]) -> None:
        with self._connections.write() as connection:
            _checkpoints.keep_batch(connection, batch_id, payload)

    def batches(self) -> dict[str, dict[str, Any]]:
        with self._connections.connect() as connection:
            return _checkpoints.batches(connection)

    def drop_batch(self, batch_id: str) -> None:
        with self._connections.write() as connection:
            _checkpoints.drop_batch(connection, batch_id)


class DatabaseHandle:
    """The base of `llmconf.Store`, which lets the layers below it reach its database."""

    _database: Database


StoreLocation = str | os.PathLike[str] | Database | DatabaseHandle
"""What a `store` argument may be."""


def open_database(store: StoreLocation, *, create: bool = True) -> Database:
    """Get the database of a `store` argument.

    Commands that only read pass `create=False`, so that a mistyped path is an error.
    """
    if isinstance(store, DatabaseHandle):
        return store._database
    return store if isinstance(store, Database) else Database(store, create=create)
