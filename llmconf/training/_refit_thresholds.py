"""The thresholds that a fit compares, and the one that it stores."""

from operator import attrgetter

from llmconf._pipeline import PipelineKey
from llmconf._thresholds.lifetime import for_other_calibrator, next_threshold
from llmconf._thresholds.policy import Threshold
from llmconf._thresholds.refits import ComparedThresholds, compare_calibrators
from llmconf.calibration._heldout import HeldOut
from llmconf.store._database import Database
from llmconf.store._stored_calibrator import StoredCalibrator
from llmconf.training._policies import threshold_in_use
from llmconf.training._threshold_inputs import PipelineRecord, load_record


class RefitThresholds:
    """Works out the thresholds of the calibrator in use and of a new one, for one fit.

    It reads the store only after the slow part of the fit, so that it sees the latest answers.
    """

    def __init__(self, database: Database, doc_class: str, pipeline: PipelineKey) -> None:
        self._database, self._doc_class, self._pipeline = database, doc_class, pipeline
        self._record: PipelineRecord | None = None
        self._compared: ComparedThresholds | None = None

    def judge(self, old: HeldOut, new: HeldOut) -> tuple[bool | None, str]:
        """Say whether the new calibrator saves more review work than the one in use, and give the figures."""
        policy = self._database.policy(self._doc_class)
        if policy is None:
            return None, ""
        record = self._load_record()
        self._compared = compare_calibrators(
            policy, record.inputs_for(old), record.inputs_for(new), self._in_use()
        )
        return self._compared.new_is_better, self._compared.finding

    def for_chosen(self, heldout: HeldOut, is_new: bool) -> tuple[HeldOut, Threshold | None]:
        """Return the chosen calibrator's held-out scores, with their audit rates, and its threshold."""
        policy = self._database.policy(self._doc_class)
        if policy is None:
            return heldout, None
        inputs = self._load_record().inputs_for(heldout)
        if self._compared:
            threshold = self._compared.new if is_new else self._compared.kept
        else:
            in_use = self._in_use()
            previous = for_other_calibrator(in_use) if in_use and is_new else in_use
            threshold = next_threshold(policy, inputs, previous)
        return inputs.heldout, threshold.caused_by("fit")

    def _load_record(self) -> PipelineRecord:
        self._record = self._record or load_record(self._database, self._doc_class, self._pipeline)
        return self._record

    def _in_use(self) -> Threshold | None:
        return threshold_in_use(self._database, self._doc_class, self._pipeline)


def refresh_threshold(database: Database, version: int, heldout: HeldOut) -> StoredCalibrator:
    """Work a threshold out again on the same labels, since audits may have become overdue in the meantime."""
    stored = database.calibrator(version)
    _, threshold = RefitThresholds(database, stored.doc_class, stored.pipeline).for_chosen(
        heldout, is_new=False
    )
    if threshold is None or (stored.threshold and _routes_alike(stored.threshold, threshold)):
        return stored
    database.renew(version, threshold=threshold, report=stored.report, heldout=heldout)
    return database.calibrator(version)


def _routes_alike(one: Threshold, other: Threshold) -> bool:
    routing = attrgetter("cutoffs", "audit_rate", "state", "max_fields")
    return bool(routing(one) == routing(other))
