"""The figures of one class's part of the report."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np

from llmconf._monitoring import window as windows
from llmconf._monitoring.checks import Accuracy, accuracy_of
from llmconf._monitoring.health import Health
from llmconf._monitoring.monitor import check_class
from llmconf._thresholds.cutoffs import passing, units
from llmconf._thresholds.policy import Threshold
from llmconf.calibration import metrics
from llmconf.calibration._breakdown import FieldFigures, by_field
from llmconf.calibration._heldout import Floats, HeldOut
from llmconf.calibration._scores import Scores
from llmconf.calibration.maps import composite
from llmconf.calibration.reliability import Measures, measure
from llmconf.calibration.selection import FEWEST_LABELS, FOLDS, cross_mapped
from llmconf.result import SIGNALS
from llmconf.store._database import Database
from llmconf.store._field_table import FieldTable
from llmconf.store._stored_calibrator import StoredCalibrator
from llmconf.training._policies import current_calibrator

PERIODS = 20
SMALLEST_PERIOD = 25
"""Extractions."""

BASELINE_LABELS = 30_000
"""The baseline's map has two parameters, and more labels would not move it."""


@dataclass(frozen=True)
class SignalFigures:
    name: str
    contribution: float | None
    """The rise in held-out Brier score when its values are shuffled."""
    measured: float | None = None
    auroc: float | None = None


@dataclass(frozen=True)
class Period:
    last: int
    """The number of its last extraction, counted from 1."""
    day: str
    calibrator: int
    confidence: float
    accepted: float
    accuracy: Accuracy | None
    signals: Floats


@dataclass(frozen=True)
class Fit:
    """Everything here is measured on documents held out of the fit."""

    stored: StoredCalibrator
    day: str
    documents: int
    before: Measures
    after: Measures
    baseline_brier: float | None
    threshold: Threshold | None
    trade_off: metrics.RiskCoverage | None
    fields: list[FieldFigures]
    signals: list[SignalFigures]


@dataclass(frozen=True)
class ClassReport:
    name: str
    documents: int
    labels: int
    fit: Fit | None
    unfitted: Measures | None
    """Without a fit: the confidences as they were given."""
    fields: list[FieldFigures]
    health: list[Health]
    periods: list[Period]


def describe(database: Database, doc_class: str, risk: float) -> ClassReport:
    table = database.field_table(doc_class)
    stored = current_calibrator(database, doc_class) or next(
        iter(database.active_calibrators(doc_class)), None
    )
    heldout = database.load_heldout(stored.version) if stored else None
    fit = _fit(stored, heldout) if stored and heldout else None
    given = windows.labelled(table)
    return ClassReport(
        name=doc_class,
        documents=len(np.unique(table.document)),
        labels=len(given),
        fit=fit,
        unfitted=_measured(given) if len(given) and not fit else None,
        fields=fit.fields if fit else by_field(given, table.field[table.weight > 0]),
        health=check_class(database, doc_class, table, risk),
        periods=_periods(table),
    )


def _fit(stored: StoredCalibrator, heldout: HeldOut) -> Fit:
    threshold = stored.threshold
    scores = units(heldout)
    routed = units(heldout, threshold.policy.per) if threshold else scores
    return Fit(
        stored=stored,
        day=_day(stored.created_at),
        documents=len(np.unique(heldout.document)),
        before=_measured(replace(scores, confidence=heldout.before, correct=heldout.before_correct)),
        after=_measured(scores),
        baseline_brier=_baseline_brier(heldout),
        threshold=threshold,
        trade_off=metrics.risk_coverage(routed.confidence, routed.correct, routed.weight)
        if len(routed)
        else None,
        fields=by_field(scores, heldout.field, passing(heldout, threshold) if threshold else None),
        signals=_signals(heldout, stored.report.contributions),
    )


def _measured(scores: Scores) -> Measures:
    return measure(scores.confidence, scores.correct, scores.weight, document=scores.document)


def _baseline_brier(heldout: HeldOut) -> float | None:
    """Of the plain mean of the signals, under a Platt map that is held out in the same way."""
    scores = Scores(composite(heldout.signals), heldout.correct, heldout.weight, heldout.document)
    if len(scores) < FEWEST_LABELS or len(np.unique(scores.document)) < FOLDS:
        return None
    scores = scores[scores.document % -(-len(scores) // BASELINE_LABELS) == 0]
    return metrics.brier(cross_mapped("platt", scores), scores.correct, scores.weight)


def _signals(heldout: HeldOut, contributions: dict[str, float]) -> list[SignalFigures]:
    found = [SignalFigures(name, rise) for name, rise in contributions.items() if name not in SIGNALS]
    for name, values in zip(SIGNALS, heldout.signals.T, strict=True):
        known = ~np.isnan(values)
        ranking = (
            metrics.auroc(values[known], heldout.correct[known], heldout.weight[known])
            if known.any()
            else np.nan
        )
        measured = float(np.average(known, weights=heldout.weight))
        found.append(
            SignalFigures(name, contributions.get(name), measured, None if np.isnan(ranking) else ranking)
        )
    return sorted(found, key=lambda signal: (signal.measured == 0, -(signal.contribution or 0)))


def _periods(table: FieldTable) -> list[Period]:
    """Equal runs of extractions, since a backfill may put years of documents into one hour."""
    extractions = int(table.extraction.max(initial=-1)) + 1
    count = min(PERIODS, extractions // SMALLEST_PERIOD)
    if count < 2:
        return []
    starts = np.searchsorted(table.extraction, np.linspace(0, extractions, count + 1))
    found = []
    for start, end in pairwise(starts):
        part = windows.subset(table, slice(start, end))
        measured = np.sum(~np.isnan(part.signals), axis=0)
        # Where only the low scores were reviewed, their accuracy is not the period's.
        fair = abs(part.weight.sum() / len(part) - 1) < 0.5 and (
            part.weight[part.accepted].any() or not part.accepted.any()
        )
        found.append(
            Period(
                last=int(part.extraction[-1]) + 1,
                day=_day(part.created_at[-1]),
                calibrator=int(part.calibrator[-1]),
                confidence=float(part.confidence.mean()),
                accepted=float(part.accepted.mean()),
                accuracy=accuracy_of(windows.labelled(part)) if fair else None,
                signals=np.nansum(part.signals, axis=0) / np.where(measured, measured, np.nan),
            )
        )
    return found


def _day(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()
