"""From raw features to the terms of the logistic model: flags for nulls, bends and products."""

from functools import lru_cache

import numpy as np

from llmconf.calibration._heldout import Floats

_SUMMARIES = ("agreement", "token_probability", "self_report", "history")
"""Shown to people. The model reads finer features in their place, and only whether these were measured."""

_FLAGGED = (*_SUMMARIES, "citation", "grounding", "position", "ocr", "region", "rules", "confirmed", "cue")

_HINGES = {
    "token_whole": (0.0, 0.75),
    "token_lowest": (0.25,),
    "dissent": (0.3,),
    "self_mean": (0.55, 0.8),
    "grounding": (0.75,),
}

_PRODUCTS = (
    ("present", "dissent"),
    ("absent", "token_whole"),
    ("absent", "support"),
    *(
        ("token_whole", x)
        for x in ("present", "dissent", "samples", "cue", "length", "mentions", "adds_up", "unseen")
    ),
)


class DesignMatrix:
    def __init__(self, columns: tuple[str, ...]) -> None:
        at = {name: i for i, name in enumerate(columns)}
        own = [name for name in columns if name.startswith("user:")]
        plain = [name for name in columns if name not in _SUMMARIES]
        flagged = [*_FLAGGED, *own]
        bends = [(name, knot) for name, knots in _HINGES.items() for knot in knots]
        bends += [(name, knot) for name in own for knot in (0.5, 0.9, 0.99)]
        self.terms = (
            "bias",
            *plain,
            *(f"{name}?" for name in flagged),
            *(f"{name}>{knot:g}" for name, knot in bends),
            *(f"{a}*{b}" for a, b in _PRODUCTS),
        )
        self._plain = np.array([at[name] for name in plain])
        self._flagged = np.array([at[name] for name in flagged])
        self._bent = np.array([at[name] for name, _ in bends])
        self._knots = np.array([knot for _, knot in bends])
        # A bend near the top of a user's 0..1 score has a short range, which is stretched to 1.
        self._stretch = np.array([1 / (1 - knot) if name in own else 1.0 for name, knot in bends])
        self._left, self._right = (np.array([at[pair[side]] for pair in _PRODUCTS]) for side in (0, 1))

    def expand(self, table: Floats) -> Floats:
        """A null feature adds nothing, and its flag carries what it means to have been measured."""
        known = table == table
        x = np.where(known, table, 0.0)
        parts = (
            np.ones((len(x), 1)),
            x[:, self._plain],
            known[:, self._flagged],
            np.maximum(x[:, self._bent] - self._knots, 0.0) * self._stretch,
            x[:, self._left] * x[:, self._right],
        )
        return np.concatenate(parts, axis=1)


design_matrix_for = lru_cache(maxsize=64)(DesignMatrix)
