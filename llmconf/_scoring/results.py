"""Turn the chosen candidates into the field results that the caller sees."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llmconf._schema.paths import is_inside
from llmconf._scoring.cache import ActiveCalibrator
from llmconf._scoring.candidates import ScoredCandidates
from llmconf._scoring.origins import Origins, origin_of
from llmconf._scoring.reading_reasons import reading_reasons
from llmconf._scoring.reasons import ReasonFeatures, reasons_for
from llmconf._signals import overruling, sources
from llmconf._signals.feature_table import FeatureTable
from llmconf._thresholds.policy import FieldRouting, Threshold, route
from llmconf._voting.votes import Candidate
from llmconf.calibration._arrays import Floats
from llmconf.calibration._model.out_of_distribution import NEVER_EMPTY, unseen_flags
from llmconf.notes import Note, ReasonCode
from llmconf.result import SIGNALS, FieldResult, Signals

UNSEEN_PROMPT = (
    "every field goes to review, because llmconf cannot tell your prompt from the document, and so would not"
    " notice a change of prompt. Pass document= or prompt_version= in the call"
)

_UNSEEN_CASES = {
    "absent": "the value is not in the text",
    "near": "the value differs from the text",
    "empty": "the field is empty",
    "rule_broken": "the value fails a check",
    "no_text": "the call has no document text",
    "no_logprobs": "the call has no logprobs",
    "no_reading": "the document has no second reading",
    "disputed": "a second reading differs",
    "unusual_reading": "the readings of the document differ widely",
    "other_numbers": "the value comes from a reading in which several numbers differ from the text",
    "never_mended": "the value comes from a second reading, which has never corrected this field",
    "model": "the value comes only from a model that is new to the calibrator",
}

_TIGHTENED = Note(ReasonCode.PROMISE_AT_RISK, "sent to review: recent audits found too many errors")

_CONFIDENCE_DIGITS, _SIGNAL_DIGITS = 6, 4

_LOWEST_CONFIDENCE = 1e-6
"""Rounding must not make a confidence 0."""

_BELOW_EVERY_CUTOFF = -1.0


class RoutedFields(NamedTuple):
    fields: dict[str, FieldResult]
    document_confidence: float
    """The probability that the whole document is right."""


def field_results(
    scored: ScoredCandidates, active: ActiveCalibrator, document_id: str, may_accept: bool
) -> RoutedFields:
    """Describe each chosen value, and decide whether to accept it."""
    chosen = list(scored.chosen.values())
    rows = [candidate.index for candidate in chosen]
    matrix, names = scored.matrix.take(rows, axis=0), [scored.table.fields[row] for row in rows]
    confidences = np.maximum(scored.probabilities.take(rows).round(_CONFIDENCE_DIGITS), _LOWEST_CONFIDENCE)
    document_confidence = round(active.calibrator.document_confidence(confidences), _CONFIDENCE_DIGITS)
    threshold = active.threshold if may_accept else None
    unseen = _unseen_cases(scored, active, rows, matrix, names) if threshold else {}

    routed_by = confidences.tolist()
    outvoted = _never_accepted(scored.table, active, rows)
    for position in [*unseen, *outvoted, *_dicts_with_unseen_keys(chosen, threshold)]:
        routed_by[position] = _BELOW_EVERY_CUTOFF
    document_routed_by = _BELOW_EVERY_CUTOFF if unseen or outvoted else document_confidence
    routes = route(threshold, names, routed_by, document_routed_by, document_id)

    parts = zip(
        chosen,
        confidences.tolist(),
        routes,
        _signals(scored.columns, matrix),
        _reason_features(scored.columns, matrix),
        strict=True,
    )
    origins = Origins(scored)
    results = [_field_result(scored, active, origins, *part) for part in parts]
    for position, flag in unseen.items():
        text = f"sent to review: {_UNSEEN_CASES[flag]}, and training had too few such cases"
        results[position].reasons.append(Note(ReasonCode.UNSEEN_IN_TRAINING, text))
    if threshold and threshold.cutoffs and len(results) > threshold.max_fields:
        text = (
            f"sent to review: the document has {len(results):,} fields, and the threshold "
            f"accepts only from documents with up to {threshold.max_fields:,}"
        )
        for result in results:
            result.reasons.append(Note(ReasonCode.UNSEEN_IN_TRAINING, text))
    if threshold and threshold.state == "tightened":
        for result in results:
            if result.audit:
                result.reasons.append(_TIGHTENED)
    paths = [field.path for field in scored.chosen]
    return RoutedFields(dict(zip(paths, results, strict=True)), document_confidence)


def _unseen_cases(
    scored: ScoredCandidates, active: ActiveCalibrator, rows: list[int], matrix: Floats, names: list[str]
) -> dict[int, str]:
    """Find the chosen values of a kind that training had too few of. Each is keyed by its position."""
    table, seen = scored.table, active.calibrator.seen_flags
    unseen = unseen_flags(seen, scored.columns, matrix, names)
    for position, row in enumerate(rows):
        if table.kinds[row] == "null" and names[position] in seen.get(NEVER_EMPTY, ()):
            unseen[position] = "empty"
    if table.of_readings is not None or overruling.SEEN_READINGS in seen:
        unseen = _with_readings(unseen, table, active, rows)
    voters = [table.voters[row] for row in rows]
    from_new_models = sources.from_unseen_models(seen.get(sources.SEEN_MODELS, ()), table.sources, voters)
    return unseen | dict.fromkeys(from_new_models, "model")


def _with_readings(
    unseen: dict[int, str], table: FeatureTable, active: ActiveCalibrator, rows: list[int]
) -> dict[int, str]:
    if table.of_readings is None:
        is_unusual = overruling.lacks_usual_reading(active.calibrator, table.kind_of_readings)
        return dict.fromkeys(range(len(rows)), "no_reading") if is_unusual else unseen
    if table.has_unusual_reading(active.calibrator):
        return dict.fromkeys(range(len(rows)), "unusual_reading")
    if overruling.SEEN_READINGS not in active.calibrator.seen_flags:
        disputed = np.flatnonzero(table.of_readings[rows, 0] < 1).tolist()
        return unseen | dict.fromkeys(disputed, "disputed")
    unseen = unseen | dict.fromkeys(_may_be_of_another_document(table, rows), "other_numbers")
    unseen |= dict.fromkeys(_in_fields_never_mended(table, active, rows), "never_mended")
    # A value from another reading is expected to differ from the text.
    return {
        position: case
        for position, case in unseen.items()
        if case not in ("absent", "near") or rows[position] not in table.grounds
    }


def _may_be_of_another_document(table: FeatureTable, rows: list[int]) -> list[int]:
    """Find the values that are no mere misread, from a reading that differs in several other numbers too."""
    if not (table.disagreement and table.disagreement.numbers):
        return []
    wholly_new = (overruling.CONFLICTING_READING, overruling.ADDING_READING)
    return [position for position, row in enumerate(rows) if table.grounds.get(row) in wholly_new]


def _in_fields_never_mended(table: FeatureTable, active: ActiveCalibrator, rows: list[int]) -> list[int]:
    """Find the mends in fields whose labels had no right mend. Misread totals say nothing about dates."""
    mended, mends = active.calibrator.seen_flags.get(overruling.LEARNT_MENDS, ()), set(table.mends)
    return [
        position
        for position, row in enumerate(rows)
        if row in mends and row in table.grounds and table.fields[row] not in mended
    ]


def _never_accepted(table: FeatureTable, active: ActiveCalibrator, rows: list[int]) -> list[int]:
    """Return the positions of the outvoted values, except those whose grounds the fit found to be safe."""
    outvoted = [position for position, row in enumerate(rows) if table.outvoted[row]]
    safe = overruling.safe_grounds(active.calibrator) if outvoted else ()
    return [
        position for position in outvoted if table.grounds_of(rows[position], active.calibrator) not in safe
    ]


def _dicts_with_unseen_keys(chosen: list[Candidate], threshold: Threshold | None) -> list[int]:
    """A threshold with no cutoff for a dict's keys knew that dict only as one value, or only when empty."""
    if threshold is None:
        return []
    return [
        position
        for position, candidate in enumerate(chosen)
        if candidate.field.node.values
        and (candidate.value or candidate.field.left_out)
        and not any(is_inside(field, candidate.field.node.field) for field in threshold.cutoffs)
    ]


def _field_result(
    scored: ScoredCandidates,
    active: ActiveCalibrator,
    origins: Origins,
    candidate: Candidate,
    confidence: float,
    routing: FieldRouting,
    signals: Signals,
    features: ReasonFeatures,
) -> FieldResult:
    row = candidate.index
    of_readings = reading_reasons(scored.context, scored.comparison, candidate) if scored.comparison else ()
    has_safe_grounds = scored.table.outvoted[row] and not _never_accepted(scored.table, active, [row])
    return FieldResult(
        value=candidate.value,
        confidence=confidence,
        decision=routing.decision,
        audit=routing.audit,
        span=scored.context.source_span(scored.context.spans[row]),
        alternatives=origins.alternatives(candidate),
        reasons=reasons_for(scored.context, candidate, features, confidence, has_safe_grounds, of_readings),
        signals=signals,
        review_probability=routing.chance,
        group=active.group(scored.table.kinds[row], scored.table.fields[row]),
        origin=origin_of(candidate),
        sources=origins.sources(candidate),
    )


@lru_cache(maxsize=64)
def _positions(columns: tuple[str, ...], names: tuple[str, ...]) -> NDArray[np.intp]:
    return np.array([columns.index(name) for name in names])


def _signals(columns: tuple[str, ...], matrix: Floats) -> list[Signals]:
    summaries = matrix.take(_positions(columns, SIGNALS), axis=1).round(_SIGNAL_DIGITS)
    with_none = summaries.astype(object)
    with_none[np.isnan(summaries)] = None
    return [Signals(*row) for row in with_none.tolist()]


def _reason_features(columns: tuple[str, ...], matrix: Floats) -> list[ReasonFeatures]:
    rows = matrix.take(_positions(columns, ReasonFeatures._fields), axis=1).tolist()
    return list(map(ReasonFeatures._make, rows))


def send_to_review(fields: dict[str, FieldResult], reason: Note) -> None:
    """Overrule the routing of every field."""
    for result in fields.values():
        result.decision = "review"
        result.audit = False
        result.review_probability = 1.0
        result.reasons.append(reason)
