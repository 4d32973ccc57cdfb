"""What the value is like in itself. Long values and long lists have more ways to be wrong."""

import math
import re
from typing import NamedTuple

from llmconf._signals.context import SignalContext
from llmconf._voting.votes import Candidate

_ODD = re.compile(r"[^\w\s.,()/&'-]|[a-z][A-Z]|[A-Za-z]\d[A-Za-z]|\d[A-Za-z]\d")
"""Marks of a misread: a rare symbol, a capital inside a word, a digit among letters or the reverse."""

_MAX_CHARACTERS, _MAX_ROWS = 200, 20
"""Texts and lists that are longer than this count as equally long."""

_LENGTH_SCALE = 3
"""Brings `length` to about 0..2, the range of the other features."""


class Features(NamedTuple):
    """The counts are on a logarithmic scale. They are 0 for values of other kinds."""

    length: float = 0.0
    """The characters of a text."""
    odd_characters: float = 0.0
    in_row: float = 0.0
    rows: float = 0.0
    """The rows of a list."""


_PLAIN_VALUE, _PLAIN_CELL = Features(), Features(in_row=True)


def measure(context: SignalContext) -> list[Features]:
    return list(map(_features, context.candidates))


def _features(candidate: Candidate) -> Features:
    field = candidate.field
    in_row = field.row is not None
    if field.rows:
        return Features(in_row=in_row, rows=math.log1p(min(len(field.rows), _MAX_ROWS)))
    if isinstance(candidate.key, str) and isinstance(candidate.value, str):
        text = candidate.value[:_MAX_CHARACTERS]
        return Features(
            length=math.log1p(len(text)) / _LENGTH_SCALE,
            odd_characters=math.log1p(len(_ODD.findall(text))),
            in_row=in_row,
        )
    return _PLAIN_CELL if in_row else _PLAIN_VALUE
