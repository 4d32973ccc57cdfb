"""Randomised trees over the features. Their vote is one more term of the Platt model.

They find what a sum of weights misses, such as evidence that adds nothing once a value is sure.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from llmconf.calibration._heldout import Floats

DEPTH = 12
_NULL = -3.0
"""Below every feature's range, so that one split sets the unmeasured apart."""

Nodes = NDArray[np.intp]


def inputs(table: Floats, fields: Sequence[str], named: Sequence[str]) -> Floats:
    """The features, then a flag for each named field."""
    flags = np.array([[field == name for name in named] for field in fields], float).reshape(len(table), -1)
    return np.concatenate([np.where(table == table, table, _NULL), flags], axis=1)


def as_term(probability: Floats) -> Floats:
    return np.log((probability + 0.005) / (1.005 - probability)) / 3


@dataclass(frozen=True, eq=False)
class Forest:
    """All trees in flat lists. A left child follows its parent. A leaf has feature -1 and leads to itself."""

    columns: Sequence[str]
    fields: Sequence[str]
    roots: Sequence[int]
    feature: Sequence[int]
    value: Sequence[float]
    """The threshold, or at a leaf the share of values that were right."""
    right: Sequence[int]
    """How far on the right child is."""

    def __post_init__(self) -> None:
        roots, feature, _, right, value = self._arrays
        inside = min(roots.min(), right.min()) >= 0 and max(roots.max(), right.max()) < len(value)
        if not (inside and feature.max() < len(self.columns) + len(self.fields) and self.feature[-1] < 0):
            raise ValueError("the trees do not hold together")

    @cached_property
    def _arrays(self) -> tuple[Nodes, Nodes, Floats, Nodes, Floats]:
        feature, value = np.array(self.feature, np.intp), np.array(self.value, float)
        right = np.arange(len(value)) + np.array(self.right, np.intp)
        return (
            np.array(self.roots, np.intp),
            np.maximum(feature, 0),
            np.where(feature < 0, -np.inf, value),
            right,
            value,
        )

    def votes(self, x: Floats) -> Floats:
        """For each row of `inputs`, each tree's answer."""
        roots, feature, threshold, right, value = self._arrays
        flat, starts = x.ravel(), np.repeat(np.arange(len(x)) * x.shape[1], len(roots))
        node = np.tile(roots, len(x))
        for _ in range(DEPTH):
            node = np.where(flat[starts + feature[node]] > threshold[node], right[node], node + 1)
        return value[node].reshape(len(x), -1)

    def term(self, columns: tuple[str, ...], table: Floats, fields: Sequence[str]) -> Floats:
        if columns != tuple(self.columns):
            # A borrowed calibrator may know other features than this pipeline has.
            padded = np.concatenate([table, np.full((len(table), 1), np.nan)], axis=1)
            table = padded[:, [columns.index(name) if name in columns else -1 for name in self.columns]]
        return as_term(self.votes(inputs(table, fields, self.fields)).mean(axis=1))

    def to_json(self) -> dict[str, Any]:
        return {name: list(getattr(self, name)) for name in self.__dataclass_fields__}
