"""The Platt model of a class: plain JSON, applied with numpy alone."""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from llmconf.calibration._heldout import Floats
from llmconf.calibration._model.design_matrix import design_matrix_for
from llmconf.calibration._model.forest import Forest
from llmconf.calibration._scores import sigmoid
from llmconf.errors import StoreError

FORMAT = 1
_SUREST = 12.0
"""The largest logit. No amount of evidence gives a probability of 0 or 1."""

Weights = dict[str, float]


def probability(logits: Floats) -> Floats:
    return sigmoid(np.minimum(np.maximum(logits, -_SUREST), _SUREST))


def groups_of(kind: str, field: str) -> tuple[str, str, str]:
    """The sets of weights that add up for a value, from the widest to the narrowest."""
    return "class", f"kind:{kind}", f"{'null' if kind == 'null' else 'field'}:{field}"


def document_terms(confidences: Floats) -> list[float]:
    """The document's model reads the chance that all fields are right, were they independent."""
    joint = float(np.log(confidences).sum())
    return [1.0, joint - math.log(-math.expm1(joint))]


@dataclass(frozen=True, eq=False)
class Calibrator:
    weights: dict[str, Weights]
    """By group, then by term."""
    document: Sequence[float] = (0.0, 1.0)
    """The weights of `document_terms`."""
    cues: dict[str, Any] = field(default_factory=dict)
    """Counts of the words that lead up to right values, as checksums."""
    forest: Forest | None = None
    seen_flags: dict[str, list[str]] = field(default_factory=dict)
    """By warning sign, the fields in which right values often show it."""
    _summed: dict[tuple[int, str, str], Floats] = field(default_factory=dict, repr=False, init=False)

    def vector(self, terms: tuple[str, ...], kind: str, name: str) -> Floats:
        parts = [self.weights[group] for group in groups_of(kind, name) if group in self.weights]
        return np.array([sum(part.get(term, 0.0) for part in parts) for term in terms], dtype=float)

    def logits(
        self, columns: tuple[str, ...], table: Floats, kinds: Sequence[str], fields: Sequence[str]
    ) -> Floats:
        if self.forest:
            table = np.column_stack([table, self.forest.term(columns, table, fields)])
            columns = (*columns, "forest")
        basis = design_matrix_for(columns)
        layout, vectors = hash(basis.terms), []
        for kind, name in zip(kinds, fields, strict=True):
            if (vector := self._summed.get((layout, kind, name))) is None:
                vector = self._summed[layout, kind, name] = self.vector(basis.terms, kind, name)
            vectors.append(vector)
        return np.einsum("ij,ij->i", basis.expand(table), np.array(vectors))  # type: ignore[no-any-return]

    def probabilities(
        self,
        columns: tuple[str, ...],
        table: Floats,
        kinds: Sequence[str],
        fields: Sequence[str],
        slots: Sequence[int],
    ) -> Floats:
        """For each candidate value. Those that share a slot exclude each other, so they sum to 1 at most."""
        alone = probability(self.logits(columns, table, kinds, fields))
        return alone / np.maximum(np.bincount(slots, alone), 1.0)[slots]

    def document_confidence(self, confidences: Floats) -> float:
        """The probability that every entry is right. It cannot be above that of the weakest."""
        logit = np.dot(self.document, document_terms(confidences))
        return min(float(probability(logit)), float(confidences.min()))

    def group(self, kind: str, name: str) -> str:
        """The narrowest set of weights that a value has."""
        _, by_kind, by_field = groups_of(kind, name)
        return "field" if by_field in self.weights else "kind" if by_kind in self.weights else "class"

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "weights": self.weights,
            "document": list(self.document),
            "familiar": self.seen_flags,
            "cues": self.cues,
            "forest": self.forest and self.forest.to_json(),
        }

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> "Calibrator":
        try:
            if given["format"] > FORMAT:
                raise StoreError(
                    f"this calibrator has format {given['format']}, from a newer release; upgrade llmconf"
                )
            weights = {g: {t: float(w) for t, w in part.items()} for g, part in given["weights"].items()}
            document = [float(weight) for weight in given["document"]]
            numbers = [*document, *(weight for part in weights.values() for weight in part.values())]
            if len(document) == 2 and all(map(math.isfinite, numbers)):
                return cls(
                    weights,
                    document,
                    dict(given["cues"]),
                    given["forest"] and Forest(**given["forest"]),
                    dict(given["familiar"]),
                )
        except (KeyError, TypeError, ValueError, AttributeError):
            pass
        raise StoreError("this calibrator is damaged: it lacks a part, or a weight is not a number")


def prior() -> Calibrator:
    """The built-in prior, or the file that LLMCONF_PRIOR names."""
    return _load(os.environ.get("LLMCONF_PRIOR"))


@lru_cache(maxsize=8)
def _load(name: str | None) -> Calibrator:
    path = Path(name) if name else Path(__file__).with_name("prior.json")
    return Calibrator.from_json(json.loads(path.read_text(encoding="utf-8")))
