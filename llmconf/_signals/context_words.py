"""Wording learned from labels: what leads up to a right value ("total", not "cash"), and what marks a
document in which a field is filled.

Words are kept as checksums, and only those that several documents share, so a calibrator holds no text.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from llmconf._signals.context import NAN, Features
from llmconf._signals.grounding.spans import words_before
from llmconf._text.index import Span, TextIndex, words_of

NAMES = ("cue", "cue_elsewhere", "cue_on_page", "likely_filled")

Words = frozenset[int]
Counts = NDArray[np.float64]

_UNMEASURED = (NAN,) * len(NAMES)
_FEWEST = 3
"""Documents that must share a word."""
_MOST_WORDS = 2500
_TABLES = ("pages", "labelled", "empties", "hits", "empty_pages")


class DocumentWords(NamedTuple):
    """What one labelled document teaches."""

    page: Words
    before: dict[str, Words]
    """By labelled field, the words before the right value."""
    empty: frozenset[str]
    """The fields whose right value is null."""


@lru_cache(maxsize=50_000)
def _code(word: str) -> int:
    return crc32(word.encode("utf-8", "surrogatepass"))


def page_words(page: TextIndex | None) -> Words:
    return frozenset(map(_code, set(words_of(page.text[:100_000])))) if page else frozenset()


def context(page: TextIndex, spans: Iterable[Span]) -> Words:
    """The words before any of a value's places."""
    return frozenset(_code(word) for start, _ in spans for word in words_before(page, start))


def _count(
    lessons: Sequence[DocumentWords], words: dict[int, int], fields: dict[str, int]
) -> tuple[Counts, ...]:
    pages = np.zeros(len(words))
    labelled, empties = np.zeros((2, len(fields)))
    hits, empty_pages = np.zeros((2, len(fields), len(words)))
    for lesson in lessons:
        known = np.array([words[word] for word in lesson.page if word in words], np.intp)
        pages[known] += 1
        for field, before in lesson.before.items():
            row = fields[field]
            labelled[row] += 1
            for word in before & words.keys():
                hits[row, words[word]] += 1
            if field in lesson.empty:
                empties[row] += 1
                empty_pages[row, known] += 1
    return pages, labelled, empties, hits, empty_pages


@dataclass(frozen=True, eq=False)
class ContextWords:
    """Counts of documents. The tables have a row per field and a column per word."""

    words: dict[int, int]
    fields: dict[str, int]
    documents: int
    pages: Counts
    """That have the word."""
    labelled: Counts
    """In which the field has a label."""
    empties: Counts
    """In which the field is empty."""
    hits: Counts
    """In which the word leads up to the field's right value."""
    empty_pages: Counts
    """That have the word, and in which the field is empty."""

    @classmethod
    def learn(cls, lessons: Sequence[DocumentWords]) -> "ContextWords":
        pages = Counter(word for lesson in lessons for word in lesson.page)
        common = sorted(
            (word for word in pages if pages[word] >= _FEWEST), key=lambda word: (-pages[word], word)
        )
        words = {word: i for i, word in enumerate(common[:_MOST_WORDS])}
        fields = {
            field: i for i, field in enumerate(sorted({f for lesson in lessons for f in lesson.before}))
        }
        return cls(words, fields, len(lessons), *_count(lessons, words, fields))

    def without(self, lessons: Sequence[DocumentWords]) -> "ContextWords":
        """What the other lessons taught."""
        theirs = _count(lessons, self.words, self.fields)
        rest = (getattr(self, name) - part for name, part in zip(_TABLES, theirs, strict=True))
        return ContextWords(self.words, self.fields, self.documents - len(lessons), *rest)

    def to_json(self) -> dict[str, Any]:
        tables = {name: getattr(self, name).astype(int).tolist() for name in _TABLES}
        return {"words": list(self.words), "fields": list(self.fields), "documents": self.documents} | tables

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> "ContextWords":
        if not given:
            return NO_CONTEXT_WORDS
        words, fields = ({name: i for i, name in enumerate(given[part])} for part in ("words", "fields"))
        tables = (np.array(given[name], float) for name in _TABLES)
        return cls(words, fields, given["documents"], *tables)

    def measure(self, fields: Sequence[str], contexts: Sequence[Words | None], page: Words) -> list[Features]:
        """A context is None for a value with no place."""
        known = [word for word in page if word in self.words]
        if not known or not self.fields:
            return [_UNMEASURED] * len(fields)
        strengths, filled = self._read(known)
        column = {word: i for i, word in enumerate(known)}
        by_field, strongest = strengths.tolist(), strengths.max(axis=1).tolist()
        rows: list[Features] = []
        for field, words in zip(fields, contexts, strict=True):
            if (row := self.fields.get(field)) is None:
                rows.append(_UNMEASURED)
                continue
            cue = (
                NAN
                if words is None
                else max([by_field[row][column[w]] for w in words if w in column], default=0)
            )
            rows.append((cue, strongest[row] - cue, strongest[row], filled[row]))
        return rows

    def _read(self, known: list[int]) -> tuple[Counts, list[float]]:
        """How often each of a page's words leads up to each field, and how likely each is to be filled."""
        at = np.array([self.words[word] for word in known])
        pages, hits, empty_pages = self.pages[at], self.hits[:, at], self.empty_pages[:, at]
        labelled, empties, documents = self.labelled[:, None], self.empties[:, None], self.documents
        shared = pages >= _FEWEST
        expected = pages * (labelled / documents)
        strengths = shared * hits / np.maximum(hits, expected + 2)
        telling = (empties >= _FEWEST) & (labelled - empties >= _FEWEST)
        if not telling.any():
            return strengths, [NAN] * len(self.fields)
        rate = np.where(telling, empties / np.maximum(labelled, 1), 0.5)
        z = (
            shared
            * (rate * expected - empty_pages)
            / np.sqrt(rate * (1 - rate) * (expected + 3) * (1.1 - pages / documents))
        )
        # Cubing lets the few words that tell outweigh the many that do not.
        squares = z * z
        leaning = (squares * z).sum(axis=1) / np.sqrt((squares * squares).sum(axis=1) + 1) / 10
        return strengths, np.where(telling[:, 0], leaning, NAN).tolist()


NO_CONTEXT_WORDS = ContextWords.learn([])
