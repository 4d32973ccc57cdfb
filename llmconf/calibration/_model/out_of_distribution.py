"""Warning signs that a fit has no experience of. A value with one goes to review whatever its score.

A model that has only seen values that are in the text cannot say how often the others are right.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from llmconf.calibration._heldout import Floats

FLAGS = ("absent", "near", "rule_broken", "no_text", "no_logprobs")
_EVERY_FIELD = ""
_FEWEST = 10
_SHARE = 0.03
"""A sign is familiar in a field once this many of its right values, and this share of them, had it."""


def _signs(columns: tuple[str, ...], table: Floats) -> NDArray[np.bool_]:
    names = ("grounding", "rule_broken", "document_absent", "document_tokens")
    grounding, broken, text, tokens = (table[:, columns.index(name)] for name in names)
    return np.array(
        [grounding < 0.5, (grounding >= 0.5) & (grounding < 1), broken > 0, text != text, tokens != tokens]
    )


def seen_flags(columns: tuple[str, ...], table: Floats, fields: Sequence[str]) -> dict[str, list[str]]:
    """By sign, the fields where it is familiar. `table` holds the right values alone."""
    totals = Counter(fields)
    familiar = {}
    for sign, shown in zip(FLAGS, _signs(columns, table), strict=True):
        counts = Counter(fields[i] for i in shown.nonzero()[0].tolist())
        familiar[sign] = [field for field, n in counts.items() if n >= max(_FEWEST, _SHARE * totals[field])]
        if sign.startswith("no_") and 2 * shown.sum() > len(fields):
            familiar[sign] = [_EVERY_FIELD]
    return familiar


def unseen_flags(
    familiar: Mapping[str, Sequence[str]], columns: tuple[str, ...], table: Floats, fields: Sequence[str]
) -> dict[int, str]:
    """By row, a sign that it shows and the fit does not know."""
    found: dict[int, str] = {}
    for sign, shown in zip(FLAGS, _signs(columns, table), strict=True):
        known = familiar.get(sign, ())
        if _EVERY_FIELD not in known:
            found |= {i: sign for i in shown.nonzero()[0].tolist() if fields[i] not in known}
    return found
