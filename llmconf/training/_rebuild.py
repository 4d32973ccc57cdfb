"""After an upgrade, measure the signals again from the stored samples, and refit. No model is called."""

import warnings
from dataclasses import asdict, dataclass, replace
from typing import Any

from llmconf._pipeline import FEATURES_VERSION
from llmconf._scoring.job import stored_job
from llmconf._scoring.scorer import SampleSet, Scorer
from llmconf.errors import InputError, LlmconfWarning, NoUsableSample
from llmconf.store import Record
from llmconf.store._database import Database
from llmconf.training._fit import FitReport, fit


@dataclass(frozen=True)
class RebuildReport:
    rebuilt: int
    """Extractions whose features were from another release."""
    fits: list[FitReport]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def rebuild(database: Database, doc_class: str | None = None) -> RebuildReport:
    """An extraction keeps its id, values, decisions and outcomes, since people have acted on those."""
    scorer, rebuilt = Scorer(database), 0
    for name in [doc_class] if doc_class else database.classes():
        for pipeline in database.pipelines(name):
            if pipeline.features > FEATURES_VERSION:
                raise InputError(f"{name!r} has extractions from a newer release; upgrade llmconf to rebuild")
            if pipeline.features != FEATURES_VERSION:
                for extraction_id in database.extraction_ids(name, pipeline.version):
                    database.update_record(_measured(database.get(extraction_id), scorer))
                    rebuilt += 1
    return RebuildReport(rebuilt, fit(database, doc_class))


def _measured(record: Record, scorer: Scorer) -> Record:
    result, pipeline = record.result, replace(record.pipeline, features=FEATURES_VERSION)
    job = stored_job(record)
    with warnings.catch_warnings(action="ignore", category=LlmconfWarning):
        try:
            fresh = scorer.score(job, SampleSet(pipeline, record.samples)).result.fields
        except NoUsableSample:
            fresh = {}
    for path, old in result.fields.items():
        if path in fresh and fresh[path].value == old.value:
            # History is of its time: today's would hold reviews that came later.
            old.signals = replace(fresh[path].signals, history=old.signals.history)
    result.calibration = replace(result.calibration, pipeline=pipeline.version)
    return replace(record, pipeline=pipeline)
