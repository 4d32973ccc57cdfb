"""A word that was found on a page, before it has a place in the text."""

from typing import NamedTuple

from llmconf._documents.spans import Box

BOX_DECIMALS = 4
"""A ten-thousandth of a page is finer than print."""


class PlacedWord(NamedTuple):
    """Apart from `box`, positions and lengths are in page widths, from the top left of the upright page."""

    text: str
    confidence: float | None
    box: Box
    x: float
    y: float
    """With `x`, a point half way up the word's line. Words that are known to share a line share the point."""
    angle: float
    """The direction of the line, in degrees clockwise from left-to-right."""
    size: float
    """The height of the type."""
    start: float
    end: float
    """With `start`, how far along the line the word lies from the point."""


class RowWord(NamedTuple):
    """A word's place once the page is turned so that its line is level."""

    left: float
    right: float
    middle: float
    size: float
    word: PlacedWord


Row = list[RowWord]
"""Words at the same height, from left to right."""
