"""What the store already holds of a document, and how a new result takes its place there.

A document that is scored again gets a new extraction, and the old one keeps its id and its values. Within a
pipeline the outcomes stay with the extraction that first had them, whose score no calibrator trained on them
has touched. So a fit counts the document once, and the monitor never takes a rerun for fresh evidence.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from llmconf._labels.transfer import transfer_labels
from llmconf._pipeline import digest
from llmconf._scoring.job import Job
from llmconf.notes import WarningCode, codes_of
from llmconf.result import Extraction
from llmconf.runs._task import Keys
from llmconf.store._database import Database
from llmconf.store._records import PriorExtraction

TruthRecorder = Callable[[Extraction[Any]], object]
"""Records the document's truth on an extraction."""


class StoredWork:
    """Of one document, as the store was when its turn came."""

    def __init__(self, database: Database, job: Job, keys: Keys) -> None:
        self.database, self.job, self.keys = database, job, keys
        classes = filter(None, (job.doc_class, job.options.borrow_from))
        self.key = keys.full(*(database.revision(name).calibrators for name in classes))
        text = digest(job.document.text) if job.document else None
        self._all = database.prior_extractions(job.doc_class, job.document_id, text)
        self._own = [each for each in self._all if keys.same_samples(each.key)]
        self._last = next((each for each in self._own if keys.same_pipeline(each.key)), None)

    @cached_property
    def finished(self) -> Extraction[Any] | None:
        """The newest result, unless it had to do without a sample whose request failed."""
        if self._last is None:
            return None
        result = self._result(self._last.id)
        lacking = result.samples_valid < result.samples_drawn and any(
            sample.failure == "failed" for sample in self.database.get(result.id).samples
        )
        return None if lacking else result

    @property
    def current(self) -> Extraction[Any] | None:
        """The finished result, if it was made under today's calibrator, policy and code."""
        result = self.finished if self._last and self._last.key == self.key else None
        if result is None or WarningCode.STORE_UNREADABLE in codes_of(result.warnings):
            return None
        return result

    def settle(self, result: Extraction[Any], label: TruthRecorder | None) -> None:
        """Doing so twice changes nothing, so a killed run can do it again."""
        holder = keep_labels_on_one(self.database, result, self._own)
        for each in self._own:
            if each.id != result.id and not each.labelled and not each.superseded:
                self.database.supersede(each.id)
        if label:
            # A mended truth is mended for every model that has read this text.
            gold = [each.id for each in self._all if each.gold and each.schema == self.job.schema.digest]
            for name in dict.fromkeys([holder, *gold]):
                label(result if name == result.id else self._result(name))

    def _result(self, extraction_id: str) -> Extraction[Any]:
        return self.database.get_labelled(extraction_id, contents=False).record.result


def keep_labels_on_one(database: Database, result: Extraction[Any], others: Sequence[PriorExtraction]) -> str:
    """See that one extraction in the result's pipeline has the outcomes of the others, and give its id."""
    labelled = [each for each in others if each.labelled]
    holder = next((each.id for each in labelled if each.pipeline == result.calibration.pipeline), result.id)
    aside = any(each.id == result.id and each.superseded for each in others)
    if holder != result.id:
        if not aside and all(each.id != result.id for each in labelled):
            database.supersede(result.id)
        return holder
    if aside:
        database.set_pending(result.id, sum(field.decision == "review" for field in result.fields.values()))
    if labelled and all(each.id != result.id for each in labelled):
        transfer_labels(database, labelled[0].id, result.id)
    return holder
