"""Say whether a class's threshold still holds on its newest documents, and what to do if it does not."""

import time
from dataclasses import replace

import numpy as np

from llmconf._monitoring import window as windows
from llmconf._monitoring.alarms import limit_alarms, maintenance_alarms, pipeline_alarm
from llmconf._monitoring.checks import accuracy_of, check_calibration
from llmconf._monitoring.drift import FEWEST_DOCUMENTS, find_shifts
from llmconf._monitoring.health import Health, MonitorReport
from llmconf._pipeline import PipelineKey
from llmconf._thresholds.policy import Threshold
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._intervals import RISK
from llmconf.calibration.metrics import ece
from llmconf.errors import InputError
from llmconf.store._database import Database
from llmconf.store._field_table import FieldTable
from llmconf.store._stored_calibrator import StoredCalibrator
from llmconf.training._policies import backlog, under_threshold, unused_labels_hint

WINDOW = 2000
"""The number of documents to look at. With a 2% audit, fewer would hold too few checked fields."""

MAX_AGE_DAYS = 90.0
_SECONDS_PER_DAY = 24 * 60 * 60

# How the three statistical checks of a calibrator share its chance of a false alarm. The limits get the
# most, since they are what the policy asks for.
_LIMITS_SHARE = 0.5
_SHIFT_SHARE = 0.3
_CALIBRATION_SHARE = 0.2


def monitor(
    database: Database,
    doc_class: str | None = None,
    *,
    window: int = WINDOW,
    max_age_days: float = MAX_AGE_DAYS,
) -> MonitorReport:
    """Check the last `window` documents of each class. All checks share one 5% chance of a false alarm."""
    if not (_is_at_least(window, 1) and _is_at_least(max_age_days, 0)):
        raise InputError("the window must be at least 1 document, and the largest age at least 0 days")
    names = chosen_classes(database, doc_class)
    risk = RISK / len(names)
    healths = []
    for name in names:
        healths += check_class(database, name, database.field_table(name), risk, window, max_age_days)
    return MonitorReport(healths)


def _is_at_least(number: object, least: int) -> bool:
    return isinstance(number, int | float) and number >= least


def chosen_classes(database: Database, doc_class: str | None) -> list[str]:
    names = database.classes(doc_class)
    if not names:
        raise InputError("the store has no documents yet")
    return names


def check_class(
    database: Database,
    doc_class: str,
    table: FieldTable,
    risk: float = RISK,
    window: int = WINDOW,
    max_age_days: float = MAX_AGE_DAYS,
) -> list[Health]:
    """Check the latest pipeline of a class, and then each other fitted one that is still in use."""
    active = database.active_calibrators(doc_class)
    if not active:
        return [_health_without_fit(doc_class, table, window)]
    latest = database.pipelines(doc_class)[0]
    healths = []
    if all(stored.pipeline != latest for stored in active):
        recent = windows.newest(table, table.pipeline == latest.version, window)
        alarm = pipeline_alarm(latest, active[0].pipeline)
        healths.append(replace(_count_window(doc_class, recent), alarms=[alarm]))
    in_use = _calibrators_in_use(active, latest, table, window)
    for stored in in_use:
        heldout = database.load_heldout(stored.version)
        health = check_calibrator(table, stored, heldout, risk / len(in_use), window, max_age_days)
        if hint := unused_labels_hint(database, stored):
            health = replace(health, notes=[*health.notes, hint])
        healths.append(replace(health, latest=stored.pipeline == latest))
    return healths


def _calibrators_in_use(
    active: list[StoredCalibrator], latest: PipelineKey, table: FieldTable, window: int
) -> list[StoredCalibrator]:
    """Keep the latest pipeline's calibrator first, and those of the others in the newest extractions."""
    is_recent = table.extraction > int(table.extraction.max(initial=0)) - window
    versions = {latest.version, *table.pipeline[is_recent]}
    in_use = [stored for stored in active if stored.pipeline.version in versions]
    return sorted(in_use, key=lambda stored: stored.pipeline != latest)


def _health_without_fit(doc_class: str, table: FieldTable, window: int) -> Health:
    recent = windows.newest(table, np.ones(len(table), np.bool_), window)
    note = "There is no fit, so everything goes to review and there is no promise to check."
    if labelled := len(np.unique(table.document[table.weight > 0])):
        note += f" Labelled documents: {labelled:,}. Run `llmconf fit`."
    return replace(_count_window(doc_class, recent), notes=[note])


def _count_window(doc_class: str, recent: FieldTable) -> Health:
    """Fill in the figures that need no calibrator."""
    return Health(
        doc_class,
        documents=len(np.unique(recent.document)),
        fields=len(recent),
        accepted_share=float(recent.accepted.mean()) if len(recent) else None,
        accepted=accuracy_of(windows.labelled(recent, recent.accepted)),
        reported_errors=int(np.sum(recent.accepted & (recent.source == "feedback") & (recent.correct == 0))),
    )


def check_calibrator(
    table: FieldTable,
    stored: StoredCalibrator,
    heldout: HeldOut | None,
    risk: float = RISK,
    window: int = WINDOW,
    max_age_days: float = MAX_AGE_DAYS,
) -> Health:
    """Check one calibrator on the newest documents of its pipeline."""
    # The accuracy of accepted fields runs on through a refit. The alarms judge only the version in use.
    is_live = (table.calibrator == stored.version) | under_threshold(table, stored.pipeline)
    recent = windows.newest(table, is_live & windows.without_training_reruns(table, stored), window)
    this_version = windows.subset(recent, recent.calibrator == stored.version)

    threshold = stored.threshold
    per_document = threshold is not None and threshold.policy.per == "document"
    checked_at = windows.checked_at(table, stored, heldout)
    ece_at_fit = 0.0 if heldout is None else ece(heldout.confidence, heldout.correct, heldout.weight)
    health = replace(
        _count_window(stored.doc_class, recent),
        calibrator=stored.version,
        age_days=max(0.0, time.time() - checked_at) / _SECONDS_PER_DAY,
        accepted_documents=accuracy_of(windows.whole_documents(recent)) if per_document else None,
        calibration=check_calibration(windows.labelled(this_version), ece_at_fit, _CALIBRATION_SHARE * risk),
        backlog=backlog(table, stored.pipeline),
        notes=_notes(threshold),
    )

    since_fit = windows.signal_window(windows.subset(this_version, this_version.created_at > checked_at))
    if since_fit.documents >= FEWEST_DOCUMENTS:
        references = windows.references(table, stored, heldout, checked_at)
        if references:
            health = replace(health, shifts=find_shifts(references, since_fit, _SHIFT_SHARE * risk))

    alarms = limit_alarms(this_version, threshold, _LIMITS_SHARE * risk) if threshold else []
    return replace(health, alarms=alarms + maintenance_alarms(health, threshold, max_age_days))


def _notes(threshold: Threshold | None) -> list[str]:
    if threshold is None:
        return ["No threshold is set, so everything goes to review."]
    if threshold.qualifies and threshold.labels_needed is None:
        return []
    return [threshold.message]
