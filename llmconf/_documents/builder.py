"""What the readers of OCR formats share: lay words out as text, and read boxes and confidences."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from llmconf._documents.content import ParsedFile, check_length
from llmconf._documents.spans import Box, Region, Word
from llmconf.errors import InputError

PERCENT = 100
_NO_CONFIDENCE = -1
_BOX_DECIMALS = 5
_SEARCH_REACH = 64
"""How far from its expected offset a word is sought."""


class PageSize(NamedTuple):
    """A page's size, in the unit that the engine gives boxes in."""

    width: float
    height: float


WHOLE_PAGE = PageSize(1, 1)
"""The size to give with boxes that are fractions already."""


class TextBuilder:
    """Joins words with spaces, lines with a line break and pages with an empty line."""

    def __init__(self) -> None:
        self.words: list[Word] = []
        self.regions: list[Region] = []
        self._parts: list[str] = []
        self._length = 0
        self._separator = ""

    def add_word(self, text: str, confidence: float | None, page: int | None, box: Box | None) -> None:
        text = text.strip()
        if not text:
            return
        if self.words:
            self.write(self._separator if page == self.words[-1].page else "\n\n")
        self.words.append(Word(self._length, self._length + len(text), confidence, page, box))
        self.write(text)
        self._separator = " "

    def end_line(self) -> None:
        self._separator = "\n"

    def join_next_word(self) -> None:
        """Put no space between the latest word and the next."""
        self._separator = ""

    def write(self, text: str) -> None:
        """Add text that is not a word."""
        self._parts.append(text)
        self._length += len(text)
        check_length(self._length)

    def add_region(self, first_word: int, confidence: float | None) -> None:
        """Make a region of the words from `words[first_word]` to the latest."""
        if confidence is not None and first_word < len(self.words):
            self.regions.append(Region(self.words[first_word].start, self.words[-1].end, confidence))

    def finish(self) -> ParsedFile:
        return ParsedFile("".join(self._parts), self.words, self.regions)


def read_confidence(written: Any, out_of: int = 1) -> float | None:
    """Return an engine's confidence in 0..1, or None where it gave none."""
    if written is None or written == "":
        return None
    number = float(written)
    if number == _NO_CONFIDENCE:
        return None
    if not 0 <= number <= out_of:
        raise InputError(f"the confidence {number:g} is not in 0..{out_of}")
    return number / out_of


def sized_box(*measures: Any) -> Box | None:
    """Make a box from its left, top, width and height."""
    if None in measures:
        return None
    left, top, width, height = map(float, measures)
    return left, top, left + width, top + height


def polygon_box(points: Sequence[Any] | None) -> Box | None:
    """Make the box around a polygon, given as x, y, x, y and so on, or as objects that leave out a zero."""
    if not points:
        return None
    if isinstance(points[0], Mapping):
        points = [point.get(axis, 0) for point in points for axis in "xy"]
    xs, ys = list(map(float, points[::2])), list(map(float, points[1::2]))
    return min(xs), min(ys), max(xs), max(ys)


def read_page_size(width: Any, height: Any) -> PageSize | None:
    """Return None where the file gives no usable size."""
    size = PageSize(float(width or 0), float(height or 0))
    return size if all(0 < side < math.inf for side in size) else None


def page_fractions(box: Box | None, size: PageSize | None) -> Box | None:
    """Turn a box in the engine's unit into fractions of the page. Without a page size there is no box."""
    if box is None or size is None:
        return None
    left, right = sorted(_fraction(x, size.width) for x in (box[0], box[2]))
    top, bottom = sorted(_fraction(y, size.height) for y in (box[1], box[3]))
    return left, top, right, bottom


def _fraction(position: float, side: float) -> float:
    # Engines let a box reach a little past the edge of the page.
    return round(min(max(position / side, 0.0), 1.0), _BOX_DECIMALS)


def find_near(text: str, spelling: str, expected: int, earliest: int) -> int:
    """Return where a word starts, at or near its expected offset and not before `earliest`, or -1."""
    if expected >= earliest and text.startswith(spelling, expected):
        return expected
    low = max(earliest, expected - _SEARCH_REACH)
    return text.find(spelling, low, expected + len(spelling) + _SEARCH_REACH)


def member(parent: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """Look up a key in the snake_case that Python SDKs dump, or in the camelCase of the REST API."""
    first, *rest = name.split("_")
    camel_case = first + "".join(map(str.title, rest))
    value = parent.get(camel_case, parent.get(name))
    return default if value is None else value
