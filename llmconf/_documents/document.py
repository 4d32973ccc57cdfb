"""A document's text, with what the OCR engine said of each word."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from os import PathLike
from typing import Any, NamedTuple, TypeVar

from llmconf.errors import InputError

Box = tuple[float, float, float, float]


class Word(NamedTuple):
    start: int
    end: int
    """Code-point offsets into the text."""
    confidence: float | None
    """0..1, or None where the engine gave none."""
    page: int | None = None
    """Counted from 1."""
    box: Box | None = None
    """Left, top, right and bottom, in the engine's own unit."""


class Region(NamedTuple):
    """A line, cell or block that the engine scored as a whole."""

    start: int
    end: int
    confidence: float


@dataclass(frozen=True)
class Document:
    """Words and regions may be given as plain lists. Those that do not fit the text raise `InputError`."""

    text: str = field(repr=False)
    words: Sequence[Word] = field(default=(), repr=False)
    """In order of `start`."""
    regions: Sequence[Region] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError('a document\'s "text" must be a string')
        object.__setattr__(self, "words", _spans(self.words, _word, "words", len(self.text)))
        object.__setattr__(self, "regions", _spans(self.regions, _region, "regions", len(self.text)))

    @staticmethod
    def from_file(path: str | PathLike[str]) -> "Document":
        """Read plain text, or the output of an OCR engine. The format is told from the content."""
        from llmconf._documents.files import read_file

        return read_file(path)

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "Document":
        if not isinstance(given, Mapping) or "text" not in given:
            raise InputError('a document must be an object with a "text"')
        return cls(given["text"], given.get("words") or (), given.get("regions") or ())

    def to_json(self) -> dict[str, Any]:
        """Words are [start, end, confidence], then the page and the box where they are known."""
        words = [
            [*word[:4], list(word.box)] if word.box else list(word[: 3 if word.page is None else 4])
            for word in self.words
        ]
        parts = {"words": words, "regions": [list(region) for region in self.regions]}
        return {"text": self.text} | {key: part for key, part in parts.items() if part}


S = TypeVar("S", Word, Region)


def _spans(given: Any, make: Callable[..., S], name: str, length: int) -> tuple[S, ...]:
    if isinstance(given, str | Mapping) or not hasattr(given, "__iter__"):
        raise InputError(f'a document\'s "{name}" must be a list')
    spans = []
    for number, parts in enumerate(given):
        try:
            span = make(**parts) if isinstance(parts, dict) else make(*parts)
            if not 0 <= span.start <= span.end <= length:
                raise InputError(f"spans {span.start} to {span.end} in a text of {length} characters")
        except InputError as error:
            raise InputError(f"{name}[{number}] {error}") from None
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"{name}[{number}] must be [start, end, confidence], with whole offsets"
            ) from None
        spans.append(span)
    return tuple(sorted(spans, key=itemgetter(0)))


def _word(start: Any, end: Any, confidence: Any = None, page: Any = None, box: Any = None) -> Word:
    if page is not None and (page := _whole(page)) < 1:
        raise InputError(f"is on page {page}; pages count from 1")
    if box is not None and (len(box := tuple(map(float, box))) != 4 or not all(map(math.isfinite, box))):
        raise InputError("must have a box of four numbers: left, top, right and bottom")
    if not (type(start) is type(end) is int and type(confidence) is float and 0 <= confidence <= 1):
        start, end, confidence = (
            _whole(start),
            _whole(end),
            None if confidence is None else _score(confidence),
        )
    return Word(start, end, confidence, page, box)


def _region(start: Any, end: Any, confidence: Any) -> Region:
    return Region(_whole(start), _whole(end), _score(confidence))


def _whole(number: Any) -> int:
    if (whole := int(number)) != number:
        raise ValueError
    return whole


def _score(confidence: Any) -> float:
    if not 0 <= confidence <= 1:
        raise InputError(f"has the confidence {confidence}, which is not in 0..1")
    return float(confidence)
