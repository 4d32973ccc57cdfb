"""After an upgrade, measure the signals again from the stored samples, and refit. No model is called."""

import warnings
from dataclasses import dataclass, replace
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
    """The number of extractions whose features were from another release."""
    fits: list[FitReport]

    def to_dict(self) -> dict[str, Any]:
        return {"rebuilt": self.rebuilt, "fits": [report.to_dict() for report in self.fits]}


def rebuild(database: Database, doc_class: str | None = None) -> RebuildReport:
    """Measure again each extraction whose features are from an older release, and then fit.

    An extraction keeps its id, values, decisions and outcomes, since people have acted on those.
    """
    scorer, rebuilt = Scorer(database), 0
    for name in database.classes(doc_class):
        for pipeline in database.pipelines(name):
            if pipeline.features > FEATURES_VERSION:
                raise InputError(f"{name!r} has extractions from a newer release; upgrade llmconf to rebuild")
            if pipeline.features != FEATURES_VERSION:
                for extraction_id in database.extraction_ids(name, pipeline.version):
                    database.update_record(_measure_again(database.get(extraction_id), scorer))
                    rebuilt += 1
    return RebuildReport(rebuilt, fit(database, doc_class))


def _measure_again(record: Record, scorer: Scorer) -> Record:
    result, pipeline = record.result, replace(record.pipeline, features=FEATURES_VERSION)
    job = stored_job(record)
    with warnings.catch_warnings(action="ignore", category=LlmconfWarning):
        try:
            rescored = scorer.score(job, SampleSet(pipeline, record.samples)).result.fields
        except NoUsableSample:
            rescored = {}
    for path, field in result.fields.items():
        if path in rescored and rescored[path].value == field.value:
            # The old history stays, because today's would include reviews that came after the extraction.
            field.signals = replace(rescored[path].signals, history=field.signals.history)
    result.calibration = replace(result.calibration, pipeline=pipeline.version)
    return replace(record, pipeline=pipeline)
