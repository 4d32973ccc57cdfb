"""What the value is like in itself. Long values and long lists have more ways to be wrong."""

import math
import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from llmconf._signals.context import SignalContext
from llmconf._signals.field_names import field_name
from llmconf._voting.votes import Candidate

_ODD = re.compile(r"[^\w\s.,()/&'-]|[a-z][A-Z]|[A-Za-z]\d[A-Za-z]|\d[A-Za-z]\d")
"""Marks of a misread: a rare symbol, a capital inside a word, a digit among letters or the reverse."""

_PLACEHOLDER = re.compile(r"[\[<{_]|(?:n/?a|none|null|unknown|not \w+)$", re.IGNORECASE)

_SHORT_TEXT, _LONG_NUMBER = 24, 100_000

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
    placeholder: float = 0.0
    """A text that looks like a blank on a form, such as "[Name]" or "N/A"."""
    repeats_name: float = 0.0
    """A short text with a word of its field's name, such as "Company Name"."""
    short_number: float = 0.0
    """The inverse of a number's digits. A long text has any short number somewhere."""
    empty_column: float = 0.0
    """For null in a list, the share of the rows that are empty here too."""


_PLAIN_VALUE, _PLAIN_CELL = Features(), Features(in_row=True)


def measure(context: SignalContext) -> list[Features]:
    features = list(map(_features, context.candidates))
    if empty_cells := [c for c in context.candidates if c.key is None and c.field.row]:
        cells = Counter([field.node.field for field in context.tally.fields])
        empty = Counter([cell.field.node.field for cell in empty_cells if cell is cell.field.candidates[0]])
        for cell in empty_cells:
            column = cell.field.node.field
            others = empty[column] - (cell is cell.field.candidates[0])
            features[cell.index] = Features(in_row=True, empty_column=others / cells[column])
    return features


def _features(candidate: Candidate) -> Features:
    field = candidate.field
    in_row = field.row is not None
    if field.rows:
        return Features(in_row=in_row, rows=math.log1p(min(len(field.rows), _MAX_ROWS)))
    if isinstance(candidate.key, str) and isinstance(candidate.value, str):
        text = candidate.value[:_MAX_CHARACTERS]
        name = field_name(field.node.name) if len(text) <= _SHORT_TEXT else None
        return Features(
            length=math.log1p(len(text)) / _LENGTH_SCALE,
            odd_characters=math.log1p(len(_ODD.findall(text))),
            in_row=in_row,
            placeholder=_PLACEHOLDER.match(text) is not None,
            repeats_name=name is not None and name.pattern.search(text) is not None,
        )
    if type(candidate.value) in (int, float) and abs(candidate.value) < _LONG_NUMBER:
        return _of_number(len(f"{abs(candidate.value):g}".replace(".", "")), in_row)
    return _PLAIN_CELL if in_row else _PLAIN_VALUE


@cache
def _of_number(digits: int, in_row: bool) -> Features:
    return Features(in_row=in_row, short_number=1 / digits)
