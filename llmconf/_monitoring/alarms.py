"""Turn what the monitor measured into alarms, each with the action that ends it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from llmconf._monitoring import window as windows
from llmconf._monitoring.drift import Shift
from llmconf._monitoring.health import Alarm, Health
from llmconf._pipeline import PipelineKey
from llmconf._thresholds.cutoffs import Backlog, cutoffs_of
from llmconf._thresholds.messages import percent
from llmconf._thresholds.policy import Policy, Threshold
from llmconf.calibration._intervals import exceeds
from llmconf.calibration._scores import Scores
from llmconf.store._field_table import FieldTable

# How the two tests of a limit share their chance of a false alarm. The second only gives a lower bound on
# the errors, so it seldom comes close to a false alarm.
_ACCURACY_SHARE = 0.9
_FEEDBACK_SHARE = 0.1

_MOST_SHIFTS_NAMED = 3
_REFIT = "then run `llmconf fit`"
# Any other answer for an accepted field is feedback, which no fit uses.
_IN_FULL = 'in full (with source="gold", or under --audit-rate 1)'


class _Limit(NamedTuple):
    subject: str
    """What it applies to, in words: "fields", "documents" or "values of total"."""
    scores: Scores
    max_error: float


def limit_alarms(table: FieldTable, threshold: Threshold, risk: float) -> list[Alarm]:
    """Test whether the accepted entries are wrong more often than the policy allows."""
    policy = threshold.policy
    if policy.max_error is None or not threshold.qualifies:
        return []
    is_accepted = table.accepted
    if policy.per == "field":
        # What an earlier, looser policy accepted says nothing against this one.
        is_accepted = is_accepted & (table.confidence >= cutoffs_of(threshold, table.field))
    accepted = windows.subset(table, is_accepted)
    if broken := _broken_limits(accepted, policy, policy.max_error, _ACCURACY_SHARE * risk):
        return [_limit_alarm("accuracy", "", limit) for limit in broken]

    # Counting every unchecked field as right gives a lower bound that needs no known chance of review.
    best_case = replace(
        accepted, correct=np.nan_to_num(accepted.correct, nan=1.0), weight=np.ones(len(accepted))
    )
    broken = _broken_limits(best_case, policy, policy.max_error, _FEEDBACK_SHARE * risk)
    return [_limit_alarm("feedback", "At least ", limit) for limit in broken]


def _broken_limits(accepted: FieldTable, policy: Policy, max_error: float, risk: float) -> list[_Limit]:
    overall = windows.whole_documents(accepted) if policy.per == "document" else windows.labelled(accepted)
    limits = [_Limit(f"{policy.per}s", overall, max_error)]
    for field, field_limit in policy.field_limits.items():
        scores = windows.labelled(accepted, accepted.field == field)
        limits.append(_Limit(f"values of {field}", scores, field_limit))
    return [limit for limit in limits if exceeds(limit.scores, limit.max_error, risk / len(limits))]


def _limit_alarm(check: str, prefix: str, limit: _Limit) -> Alarm:
    error_rate = limit.scores.mean(1 - limit.scores.correct)
    return Alarm(
        check,
        f"{prefix}{error_rate:.1%} of accepted {limit.subject} are wrong, "
        f"and the limit is {percent(limit.max_error)}.",
        f"Tighten the threshold for now. Label recent documents {_IN_FULL}, {_REFIT}.",
    )


def maintenance_alarms(health: Health, threshold: Threshold | None, max_age_days: float) -> list[Alarm]:
    """Raise the alarms for miscalibration, shifted signals, unanswered audits and an old fit."""
    alarms = []
    calibration = health.calibration
    if calibration and calibration.ece > calibration.limit:
        alarms.append(Alarm("calibration", f"The confidences are off: {calibration}.", "Run `llmconf fit`."))
    if health.shifts:
        alarms.append(_shift_alarm(health.shifts))
    if threshold:
        alarms += _audit_alarms(health.backlog, threshold)
    if health.age_days is not None and health.age_days > max_age_days:
        finding = f"The fit is {health.age_days:.0f} days old, and the limit is {max_age_days:g}."
        alarms.append(Alarm("age", finding, "Run `llmconf fit` on recent labels."))
    return alarms


def _shift_alarm(shifts: list[Shift]) -> Alarm:
    documents = shifts[0].documents
    named = [str(shift) for shift in shifts if shift.documents == documents][:_MOST_SHIFTS_NAMED]
    return Alarm(
        "shift",
        f"The signals have shifted. In the last {documents:,} documents, {'; '.join(named)}.",
        "Check the documents and their OCR. If the change stays, "
        f"label about {windows.RECENT_REFERENCE_DOCUMENTS} {_IN_FULL}, {_REFIT}.",
    )


def _audit_alarms(backlog: Backlog, threshold: Threshold) -> list[Alarm]:
    if threshold.policy.max_error is not None and backlog.blocks:
        action = "Answer them with `llmconf review` or `llmconf outcomes`."
        return [Alarm("audits", f"No bound can be trusted: {backlog}.", action)]
    if threshold.blocked:
        finding = "The threshold was blocked by unanswered audits, which have now been answered."
        return [Alarm("audits", finding, "Run `llmconf threshold` again.")]
    return []


def pipeline_alarm(latest: PipelineKey, fitted: PipelineKey) -> Alarm:
    """Say that the pipeline in use has no fit, and how it differs from one that has."""
    changed = " and ".join(latest.changes_from(fitted))
    return Alarm(
        "pipeline",
        f"The {changed} changed, and the new pipeline has no fit, so it accepts nothing.",
        f"Review some of its documents, {_REFIT}. Or run `llmconf replay` on the labelled ones.",
    )
