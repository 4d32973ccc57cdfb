"""The same figures for each field by itself."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llmconf.calibration import metrics
from llmconf.calibration._scores import Ints, Mask, Scores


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


def groups(names: NDArray[np.str_]) -> Iterator[tuple[str, Ints]]:
    """Each name, in order of first appearance, with its positions."""
    # Far quicker than sorting a million strings.
    numbers: dict[str, int] = {}
    index = np.array([numbers.setdefault(name, len(numbers)) for name in names.tolist()], np.int64)
    ends = np.cumsum(np.bincount(index))
    return zip(numbers, np.split(np.argsort(index, kind="stable"), ends)[:-1], strict=True)


def by_field(scores: Scores, names: NDArray[np.str_], accepted: Mask | None = None) -> list[FieldFigures]:
    found = []
    for name, positions in groups(names):
        part = scores[positions]
        given = part.confidence, part.correct, part.weight
        passes = np.zeros(len(part), np.bool_) if accepted is None else accepted[positions]
        kept, ranking = part[passes], metrics.auroc(*given)
        found.append(
            FieldFigures(
                field=name,
                labels=len(part),
                accuracy=part.mean(part.correct),
                mean_confidence=part.mean(part.confidence),
                brier=metrics.brier(*given),
                ece=metrics.ece(*given),
                auroc=None if math.isnan(ranking) else ranking,
                accepted=part.mean(passes),
                accepted_error=kept.mean(1 - kept.correct) if len(kept) else None,
            )
        )
    return found
