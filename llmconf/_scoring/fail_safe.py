"""Scoring and saving for a caller who must get the result even when the store is down.

The wrapper and `llmconf.score` use these. A run calls the steps directly, so that it stops spending.
"""

import logging
from collections.abc import Sequence
from typing import Any

from llmconf._pipeline import PipelineKey
from llmconf._sample import Sample
from llmconf._scoring.job import Job
from llmconf._scoring.results import send_to_review
from llmconf._scoring.scorer import SampleSet, Scorer
from llmconf.errors import InputError, StoreError
from llmconf.notes import Note, ReasonCode, WarningCode
from llmconf.result import Extraction

log = logging.getLogger("llmconf")


def samples_wanted(scorer: Scorer, job: Job, pipeline: PipelineKey | None, samples: Sequence[Sample]) -> int:
    try:
        return scorer.samples_wanted(job, pipeline, samples)
    except StoreError:
        return Scorer().samples_wanted(job, pipeline, samples)


def score_and_save(scorer: Scorer, job: Job, drawn: SampleSet) -> Extraction[Any]:
    """If the store fails, the result comes with a warning, and every field goes to review."""
    try:
        record = scorer.score(job, drawn)
    except StoreError as error:
        record = Scorer().score(job, drawn)
        text = f"the store could not be read, so the built-in prior was used: {error}"
        _report_failure(record.result, Note(WarningCode.STORE_UNREADABLE, text))
    if scorer.database is not None:
        try:
            scorer.database.save(record)
        except (StoreError, InputError) as error:
            text = f"the store failed, so this extraction was not recorded: {error}"
            _report_failure(record.result, Note(WarningCode.NOT_RECORDED, text))
    return record.result


def _report_failure(result: Extraction[Any], warning: Note) -> None:
    log.warning("%s", warning)
    send_to_review(result.fields, Note(ReasonCode.STORE_FAILED, "the store failed"))
    result.decision = "review"
    result.warnings.append(warning)
