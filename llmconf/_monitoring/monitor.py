"""Say whether a class's promise still holds on its newest documents, and what to do if it does not."""

import time
from dataclasses import replace

import numpy as np

from llmconf._monitoring import window as windows
from llmconf._monitoring.checks import accuracy_of, check_calibration
from llmconf._monitoring.drift import FEWEST_DOCUMENTS, find_shifts
from llmconf._monitoring.health import Alarm, Health, MonitorReport
from llmconf._thresholds.cutoffs import cutoffs_of
from llmconf._thresholds.messages import percent
from llmconf._thresholds.policy import Threshold
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._scores import Scores
from llmconf.calibration.bounds import RISK, exceeds
from llmconf.calibration.metrics import ece
from llmconf.errors import InputError
from llmconf.store._database import Database
from llmconf.store._field_table import FieldTable
from llmconf.store._stored_calibrator import StoredCalibrator
from llmconf.training._policies import backlog, under_threshold, unused_labels

WINDOW = 2000
"""Documents. With a 2% audit, fewer would hold too few checked fields to say much."""

MAX_AGE_DAYS = 90.0
_REFIT = "then run `llmconf fit`"
# Any other answer for an accepted field is feedback, which no fit uses.
_IN_FULL = 'in full (with source="gold", or under --audit-rate 1)'


def monitor(
    database: Database,
    doc_class: str | None = None,
    *,
    window: int = WINDOW,
    max_age_days: float = MAX_AGE_DAYS,
) -> MonitorReport:
    """Check the last `window` documents of each class. All checks share one 5% chance of a false alarm."""
    if not (
        isinstance(window, int | float)
        and isinstance(max_age_days, int | float)
        and window >= 1
        and max_age_days >= 0
    ):
        raise InputError("the window must be at least 1 document, and the largest age at least 0 days")
    names = chosen_classes(database, doc_class)
    found = [
        check_class(database, name, database.field_table(name), RISK / len(names), window, max_age_days)
        for name in names
    ]
    return MonitorReport([health for healths in found for health in healths])


def chosen_classes(database: Database, doc_class: str | None) -> list[str]:
    if not (names := database.classes(doc_class)):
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
    """A `Health` for the latest pipeline, then for each other fitted one that is still in use."""
    active = database.active_calibrators(doc_class)
    if not active:
        recent = windows.subset(table, windows.newest(table, np.ones(len(table), np.bool_), window))
        note = "There is no fit, so everything goes to review and there is no promise to check."
        if labelled := len(np.unique(table.document[table.weight > 0])):
            note += f" Labelled documents: {labelled:,}. Run `llmconf fit`."
        return [replace(_traffic(doc_class, recent), notes=[note])]
    latest = database.pipelines(doc_class)[0]
    in_use = {
        latest.version,
        *table.pipeline[table.extraction > int(table.extraction.max(initial=0)) - window],
    }
    watched = sorted((c for c in active if c.pipeline.version in in_use), key=lambda c: c.pipeline != latest)
    found = []
    for stored in watched:
        health = check_calibrator(
            table, stored, database.load_heldout(stored.version), risk / len(watched), window, max_age_days
        )
        short_of_labels = stored.threshold and stored.threshold.labels_needed
        if short_of_labels and (hint := unused_labels(database, stored)):
            health = replace(health, notes=[*health.notes, hint])
        found.append(replace(health, latest=stored.pipeline == latest))
    if not any(stored.pipeline == latest for stored in active):
        changed = " and ".join(latest.changes_from(active[0].pipeline))
        alarm = Alarm(
            "pipeline",
            f"The {changed} changed, and the new pipeline has no fit, so it accepts nothing.",
            f"Review some of its documents, {_REFIT}. Or run `llmconf replay` on the labelled ones.",
        )
        recent = windows.subset(table, windows.newest(table, table.pipeline == latest.version, window))
        found.insert(0, replace(_traffic(doc_class, recent), alarms=[alarm]))
    return found


def _traffic(doc_class: str, recent: FieldTable) -> Health:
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
    max_age: float = MAX_AGE_DAYS,
) -> Health:
    # The SLA figure runs on through a refit. The alarms judge only what the version in use has scored.
    live = (table.calibrator == stored.version) | under_threshold(table, stored.pipeline)
    scored = live & windows.unseen(table, stored)
    recent = windows.subset(table, windows.newest(table, scored, window))
    own = windows.subset(recent, recent.calibrator == stored.version)
    threshold = stored.threshold

    shifts = None
    checked_at = windows.checked_at(table, stored, heldout)
    readings = windows.readings(own, own.created_at > checked_at)
    if readings.documents >= FEWEST_DOCUMENTS and (
        references := windows.references(table, stored, heldout, checked_at)
    ):
        shifts = find_shifts(references, readings, 0.3 * risk)
    at_fit = ece(heldout.confidence, heldout.correct, heldout.weight) if heldout else 0.0
    per_document = threshold and threshold.policy.per == "document"
    health = replace(
        _traffic(stored.doc_class, recent),
        calibrator=stored.version,
        age_days=max(0.0, time.time() - checked_at) / 86400,
        accepted_documents=accuracy_of(windows.whole_documents(recent)) if per_document else None,
        calibration=check_calibration(windows.labelled(own), at_fit, 0.2 * risk),
        shifts=shifts,
        backlog=backlog(table, stored.pipeline),
    )
    alarms = _broken_limits(own, threshold, 0.5 * risk) if threshold else []
    return replace(health, alarms=alarms + _upkeep(health, threshold, max_age), notes=_notes(threshold))


def _broken_limits(own: FieldTable, threshold: Threshold, risk: float) -> list[Alarm]:
    policy = threshold.policy
    if policy.max_error is None or not threshold.qualifies:
        return []
    promised = own.accepted
    if policy.per == "field":
        # What an earlier, looser policy accepted is no evidence against this one.
        promised = promised & (own.confidence >= cutoffs_of(threshold, own.field))
    own = windows.subset(own, promised)
    # Counting every unchecked field as right gives a floor that needs no known chance of review.
    floor = replace(own, correct=np.nan_to_num(own.correct, nan=1.0), weight=np.ones(len(own)))
    alarms = []
    for check, table, share in (("accuracy", own, 0.9), ("feedback", floor, 0.1)):
        overall = windows.whole_documents(table) if policy.per == "document" else windows.labelled(table)
        claims: list[tuple[str, Scores, float]] = [(f"{policy.per}s", overall, policy.max_error)]
        for name, limit in policy.field_limits.items():
            claims.append((f"values of {name}", windows.labelled(table, table.field == name), limit))
        alarms += [
            Alarm(
                check,
                f"{'At least ' if check == 'feedback' else ''}{scores.mean(1 - scores.correct):.1%} of "
                f"accepted {what} are wrong, and the limit is {percent(limit)}.",
                f"Tighten the threshold for now. Label recent documents {_IN_FULL}, {_REFIT}.",
            )
            for what, scores, limit in claims
            if exceeds(scores, limit, share * risk / len(claims))
        ]
        if alarms:
            break
    return alarms


def _upkeep(health: Health, threshold: Threshold | None, max_age: float) -> list[Alarm]:
    alarms = []
    if (calibration := health.calibration) and calibration.ece > calibration.limit:
        alarms.append(Alarm("calibration", f"The confidences are off: {calibration}.", "Run `llmconf fit`."))
    if health.shifts:
        span = health.shifts[0].documents
        moves = [str(shift) for shift in health.shifts if shift.documents == span][:3]
        finding = f"The signals have shifted. In the last {span:,} documents, {'; '.join(moves)}."
        action = (
            f"Check the documents and their OCR. If the change stays, label about 100 {_IN_FULL}, {_REFIT}."
        )
        alarms.append(Alarm("shift", finding, action))
    if threshold and threshold.policy.max_error is not None and health.backlog.blocks:
        action = "Answer them with `llmconf review` or `llmconf outcomes`."
        alarms.append(Alarm("audits", f"No bound can be trusted: {health.backlog}.", action))
    elif threshold and threshold.blocked:
        finding = "The threshold was blocked by unanswered audits, which have now been answered."
        alarms.append(Alarm("audits", finding, "Run `llmconf threshold` again."))
    if health.age_days is not None and health.age_days > max_age:
        finding = f"The fit is {health.age_days:.0f} days old, and the limit is {max_age:g}."
        alarms.append(Alarm("age", finding, "Run `llmconf fit` on recent labels."))
    return alarms


def _notes(threshold: Threshold | None) -> list[str]:
    if threshold is None:
        return ["No threshold is set, so everything goes to review."]
    return [] if threshold.qualifies and threshold.labels_needed is None else [threshold.message]
