"""What the readers share: lay words out as text, and read boxes and confidences."""

from collections.abc import Mapping, Sequence
from typing import Any

from llmconf._documents.document import Box, Document, Region, Word
from llmconf.errors import InputError, LimitError
from llmconf.limits import MAX_CHARACTERS


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise LimitError(f"the text is over {MAX_CHARACTERS:,} characters; split the document")


class Builder:
    """Joins words with spaces, lines with a line break and pages with an empty line."""

    def __init__(self) -> None:
        self.words: list[Word] = []
        self.regions: list[Region] = []
        self._parts: list[str] = []
        self._length = 0
        self._gap = ""

    def word(self, text: str, confidence: float | None, page: int, box: Box | None) -> None:
        if not (text := text.strip()):
            return
        if self.words:
            self.write(self._gap if page == self.words[-1].page else "\n\n")
        self.words.append(Word(self._length, self._length + len(text), confidence, page, box))
        self.write(text)
        self._gap = " "

    def end_line(self) -> None:
        self._gap = "\n"

    def write(self, text: str) -> None:
        self._parts.append(text)
        self._length += len(text)
        check_length(self._length)

    def score_since(self, first: int, confidence: float | None) -> None:
        """Make a region of the words from the one numbered `first` to the latest."""
        if confidence is not None and first < len(self.words):
            self.regions.append(Region(self.words[first].start, self.words[-1].end, confidence))

    def document(self) -> Document:
        return Document("".join(self._parts), self.words, self.regions)


def share(given: Any, out_of: int = 1) -> float | None:
    """An engine's confidence in 0..1. Engines write -1 for none."""
    if given is None or given == "" or (number := float(given)) == -1:
        return None
    if not 0 <= number <= out_of:
        raise InputError(f"the confidence {number:g} is not in 0..{out_of}")
    return number / out_of


def sized_box(*edges: Any) -> Box | None:
    """From the left, top, width and height."""
    if any(edge is None for edge in edges):
        return None
    left, top, width, height = map(float, edges)
    return left, top, left + width, top + height


def polygon_box(points: Sequence[Any] | None) -> Box | None:
    """From x, y, x, y and so on, or from objects that leave out a zero."""
    if not points:
        return None
    if isinstance(points[0], Mapping):
        points = [point.get(axis, 0) for point in points for axis in "xy"]
    xs, ys = list(map(float, points[::2])), list(map(float, points[1::2]))
    return min(xs), min(ys), max(xs), max(ys)


def member(parent: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """By its snake_case name, as Python SDKs dump it, or in the camelCase of the REST API."""
    first, *rest = name.split("_")
    found = parent.get(first + "".join(map(str.title, rest)), parent.get(name))
    return default if found is None else found
