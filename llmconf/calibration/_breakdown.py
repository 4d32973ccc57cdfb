"""Compute the main figures for each field by itself."""

from dataclasses import dataclass

import numpy as np

from llmconf.calibration._arrays import Mask, Strings, positions_by_name
from llmconf.calibration._scores import Scores
from llmconf.calibration.metrics import summarize


@dataclass(frozen=True)
class FieldFigures:
    field: str
    labels: int
    accuracy: float
    mean_confidence: float
    brier: float
    ece: float
    auroc: float | None
    accepted: float
    """The share of its entries that reach the threshold."""
    accepted_error: float | None
    """The share of those that are wrong, or None where there are none."""


def by_field(scores: Scores, names: Strings, accepted: Mask | None = None) -> list[FieldFigures]:
    """Return the fields in order of first appearance. `names` and `accepted` have the shape (entries,)."""
    if accepted is None:
        accepted = np.zeros(len(scores), np.bool_)
    return [
        _field_figures(name, scores[positions], accepted[positions])
        for name, positions in positions_by_name(names).items()
    ]


def _field_figures(name: str, scores: Scores, accepted: Mask) -> FieldFigures:
    summary = summarize(scores.confidence, scores.correct, scores.weight)
    return FieldFigures(
        field=name,
        labels=len(scores),
        accuracy=scores.accuracy,
        mean_confidence=scores.mean(scores.confidence),
        brier=summary.brier,
        ece=summary.ece,
        auroc=summary.auroc,
        accepted=scores.mean(accepted),
        accepted_error=scores[accepted].error_rate if accepted.any() else None,
    )
