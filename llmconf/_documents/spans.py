"""The parts of a document's text: its words, regions and pages. Offsets count code points."""

import math
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple, TypeVar

from llmconf.errors import InputError

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the upright page's width and height.

A caller's own words, and those in a store that an earlier version wrote, may be in any unit, such as pixels.
"""


class Word(NamedTuple):
    """A word at `text[start:end]`, with what the OCR engine said of it."""

    start: int
    end: int
    confidence: float | None
    """In 0..1, or None where the engine gave none."""
    page: int | None = None
    """Pages count from 1."""
    box: Box | None = None

    def to_json(self) -> list[Any]:
        """Return the start, end and confidence, then the page and the box where they are known."""
        if self.box:
            return [self.start, self.end, self.confidence, self.page, list(self.box)]
        if self.page is not None:
            return [self.start, self.end, self.confidence, self.page]
        return [self.start, self.end, self.confidence]


class Region(NamedTuple):
    """A line, cell or block at `text[start:end]`, which the engine scored as a whole."""

    start: int
    end: int
    confidence: float


class Page(NamedTuple):
    """A page, whose words are within `text[start:end]`."""

    number: int
    start: int
    end: int


S = TypeVar("S", Word, Region)
_new_tuple = tuple.__new__


def pages_of(words: Iterable[Word]) -> tuple[Page, ...]:
    """Return each page that has a word, in order of number. The words are in order of `start`."""
    starts: dict[int, int] = {}
    ends: dict[int, int] = {}
    for word in words:
        if word.page is not None:
            starts.setdefault(word.page, word.start)
            ends[word.page] = max(word.end, ends.get(word.page, 0))
    return tuple(Page(number, starts[number], ends[number]) for number in sorted(starts))


def checked_words(words: Any, text_length: int) -> tuple[Word, ...]:
    """Check a caller's words, which may be plain lists or dicts, and put them in order."""
    return _plain_words(words, text_length) or _checked_spans(words, _checked_word, "words", text_length)


def _plain_words(words: Any, text_length: int) -> tuple[Word, ...]:
    """Read the usual form, a list of valid triples, in half the time. Any other form gives no words."""
    try:
        plain = [
            _new_tuple(Word, (start, end, confidence, None, None))
            for start, end, confidence in (words if type(words) is list else ())
            if type(start) is type(end) is int and 0 <= start <= end <= text_length
            if type(confidence) is float and 0.0 <= confidence <= 1.0
        ]
    except (TypeError, ValueError):
        return ()
    return tuple(sorted(plain, key=itemgetter(0))) if plain and len(plain) == len(words) else ()


def checked_regions(regions: Any, text_length: int) -> tuple[Region, ...]:
    """Check a caller's regions, which may be plain lists or dicts, and put them in order."""
    return _checked_spans(regions, _checked_region, "regions", text_length)


def check_is_list(value: Any, name: str) -> None:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise InputError(f'a document\'s "{name}" must be a list')


def _checked_spans(items: Any, check: Callable[..., S], name: str, text_length: int) -> tuple[S, ...]:
    check_is_list(items, name)
    spans = []
    for number, parts in enumerate(items):
        try:
            span = check(**parts) if isinstance(parts, dict) else check(*parts)
            if not 0 <= span.start <= span.end <= text_length:
                raise InputError(f"spans {span.start} to {span.end} in a text of {text_length} characters")
        except InputError as error:
            raise InputError(f"{name}[{number}] {error}") from None
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"{name}[{number}] must be [start, end, confidence], with whole offsets"
            ) from None
        spans.append(span)
    return tuple(sorted(spans, key=attrgetter("start")))


def _checked_word(start: Any, end: Any, confidence: Any = None, page: Any = None, box: Any = None) -> Word:
    if page is not None and not (type(page) is int and page >= 1):
        page = _checked_page(page)
    if box is not None:
        box = _checked_box(box)
    # A document has many words, and nearly all of them need no conversion.
    is_plain = confidence is None or (type(confidence) is float and 0 <= confidence <= 1)
    if is_plain and type(start) is type(end) is int:
        return Word(start, end, confidence, page, box)
    if confidence is not None:
        confidence = _checked_confidence(confidence)
    return Word(_whole_number(start), _whole_number(end), confidence, page, box)


def _checked_region(start: Any, end: Any, confidence: Any) -> Region:
    return Region(_whole_number(start), _whole_number(end), _checked_confidence(confidence))


def _checked_page(page: Any) -> int:
    number = _whole_number(page)
    if number < 1:
        raise InputError(f"is on page {number}; pages count from 1")
    return number


def _checked_box(box: Any) -> tuple[float, ...]:
    edges = tuple(map(float, box))
    if len(edges) != 4 or not all(map(math.isfinite, edges)):
        raise InputError("must have a box of four numbers: left, top, right and bottom")
    return edges


def _checked_confidence(confidence: Any) -> float:
    if not 0 <= confidence <= 1:
        raise InputError(f"has the confidence {confidence}, which is not in 0..1")
    return float(confidence)


def _whole_number(number: Any) -> int:
    whole = int(number)
    if whole != number:
        raise ValueError("not a whole number")
    return whole
