"""A value that another reading offers for a path, and the way in which it was found."""

from enum import Enum, auto
from typing import Any, NamedTuple

from llmconf._text.index import Span


class Way(Enum):
    AT_PLACE = auto()
    """It is what the reading has at the place of a sample's value."""
    SOME_WORDS = auto()
    """It has some words of that passage, and keeps the sample's others."""
    WHOLE_LINES = auto()
    """It is that passage, taken to the ends of its lines."""
    OTHER_LINES = auto()
    """It has a line more or less than that passage."""
    MISSED_LINES = auto()
    """It is one or more lines that the text lacks."""
    NEARBY = auto()
    """It is in the value's row, follows the field's name, or is like the value."""


class Offer(NamedTuple):
    value: Any
    place: Span
    """Where the reading has it, or the passage that it was made from."""
    way: Way
