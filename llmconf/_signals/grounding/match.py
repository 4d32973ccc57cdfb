"""The result of a search for a value, and what the searches for each kind of value share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

from rapidfuzz.distance import Levenshtein

from llmconf._text.index import Span, TextIndex
from llmconf._text.normalize import ocr_shape
from llmconf._text.patterns import lazy_pattern

T = TypeVar("T")

NEAR = 0.85
"""The most that a near match earns. Only a value that is present scores above it."""
WEAK = 0.4
"""The grounding of a match that chance could explain: a few letters of a word, or one wrong digit."""
CONTRADICTED = 0.2
"""The grounding of a value whose letters are printed, but with a mark that says otherwise."""

_MIN_LIKENESS = 0.65
MIN_TELLING_TEXT = 4
"""Shorter texts have a near match in any document."""

_BETWEEN_WORDS = lazy_pattern(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


@dataclass(slots=True)
class TextMatch:
    score: float
    """The `grounding` signal."""
    spans: list[Span]
    """Every span that earns the score, in order."""
    edits: int = 0
    """How many letters and digits differ there."""
    misread: bool = False
    """Those differences are all of the kinds that OCR makes, such as O for 0 or a lost decimal mark."""


NOT_FOUND = TextMatch(0.0, [], edits=9)
"""Its `edits` are the most that the features tell apart."""


def find_near(index: TextIndex, needle: str) -> TextMatch:
    near = index.nearest(needle, _MIN_LIKENESS) if len(needle) >= MIN_TELLING_TEXT else None
    if near is None:
        return NOT_FOUND
    edits = Levenshtein.distance(needle, near.passage)
    return TextMatch(
        NEAR * near.likeness, [near.span], edits, misread=ocr_shape(needle) == ocr_shape(near.passage)
    )


def per_document(read: Callable[[TextIndex], T]) -> Callable[[TextIndex], T]:
    """Keep a function's result for as long as the document's index lives. It must not hold that index."""
    results: WeakKeyDictionary[TextIndex, T] = WeakKeyDictionary()

    @wraps(read)
    def cached(index: TextIndex) -> T:
        try:
            return results[index]
        except KeyError:
            return results.setdefault(index, read(index))

    return cached


def split_words(text: str) -> tuple[str, ...]:
    """Split a label, or a field's name such as "isSmoker" or "net_income", into words in lower case."""
    return tuple(word.lower() for word in _BETWEEN_WORDS.split(text) if word)


name_words = lru_cache(maxsize=4096)(split_words)
"""The same for the names of a schema, which come again in every document."""
