"""Keep the store from delivering data that a framework rejected after llmconf had saved it."""

import logging
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pydantic import ValidationError

from llmconf._client.retried_calls import REMEMBERED_CALLS
from llmconf._pipeline import digest
from llmconf._scoring.job import Job
from llmconf._scoring.results import send_to_review
from llmconf.errors import InputError, StoreError
from llmconf.notes import Note, ReasonCode

if TYPE_CHECKING:
    from llmconf.store._database import Database

log = logging.getLogger("llmconf")

_REASON = Note(ReasonCode.VALIDATION_FAILED, "your code or framework rejected this data after it was scored")


class Saved(NamedTuple):
    """An extraction in the store that has accepted fields, and that the caller may still reject."""

    database: "Database"
    extraction_id: str
    question: str
    """The store keeps only a digest of this, and a replacement needs the same one."""
    is_retry: bool
    schema_digest: str
    document_id: str

    def is_kept_before(self, job: Job) -> bool:
        """Say whether a caller who goes on to this job has finished with the data.

        A call with another schema or on the same document may be part of a check, which can still fail.
        """
        return job.schema.digest == self.schema_digest and job.document_id != self.document_id

    def is_rejected_by(self, error: BaseException | None) -> bool:
        """Say whether a capture that ends with this error has rejected the data."""
        # A framework that raises after a retry has given up, whatever its own error is.
        gave_up = self.is_retry and isinstance(error, Exception)
        return gave_up or _comes_from_a_check(error)

    def send_to_review(self) -> None:
        """Replace the extraction with a copy in which every field waits for review."""
        try:
            record = self.database.get(self.extraction_id)
            send_to_review(record.result.fields, _REASON)
            result = replace(record.result, id=secrets.token_hex(16), decision="review")
            self.database.save(replace(record, result=result, question=self.question, is_retry=True))
        except StoreError as error:
            log.warning("the rejected extraction %s was not sent to review: %s", self.extraction_id, error)
        except InputError:
            pass  # Its document has been forgotten since.


def publish(provisional: Iterable[Saved]) -> None:
    """Let provisional extractions into the feed. One that was rejected has been replaced, and stays out."""
    ids_by_database: defaultdict[Database, list[str]] = defaultdict(list)
    for saved in provisional:
        ids_by_database[saved.database].append(saved.extraction_id)
    for database, ids in ids_by_database.items():
        try:
            database.publish(ids)
        except StoreError as error:
            log.warning("the store failed, so a capture's documents will reach the feed late: %s", error)


class LatestTries:
    """The latest saved try at each recent extraction, so that a retry can find the try that was rejected."""

    def __init__(self) -> None:
        self._saved: dict[str, Saved] = {}
        self._lock = threading.Lock()

    def remember(self, job: Job, saved: Saved) -> None:
        with self._lock:
            self._saved[_key(job)] = saved
            if len(self._saved) > REMEMBERED_CALLS:
                del self._saved[next(iter(self._saved))]

    def take(self, job: Job) -> Saved | None:
        with self._lock:
            return self._saved.pop(_key(job), None)


def _key(job: Job) -> str:
    text = job.document.text if job.document else None
    return digest([job.doc_class, job.schema.digest, job.document_id, text, job.question])


def _comes_from_a_check(error: BaseException | None) -> bool:
    """Frameworks raise errors of their own, with that of the failed check as the cause."""
    seen = set()
    while error is not None and id(error) not in seen:
        # pydantic-ai's output validators raise ModelRetry, and llmconf imports no framework.
        is_model_retry = any(kind.__name__ == "ModelRetry" for kind in type(error).__mro__)
        if isinstance(error, ValidationError) or is_model_retry:
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False
