"""Compare a text value with a passage word by word, and take some or all of the passage's words."""

import re
import string
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from llmconf._text.index import Span, TextIndex
from llmconf._text.normalize import alnum_lower

LONGEST_TEXT = 600
"""A longer value is not mended, and only its start is compared: edit distance takes quadratic time."""

# Thai, Lao, Chinese, Japanese and Korean have no spaces to go by, so each character is a word.
_UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s!-/:-@\[-`{{-~{_UNSPACED}]+")
_LONGEST_WORD = 20


class Words(NamedTuple):
    """A text as its letters and digits, with where each word is in both forms."""

    text: str
    letters: str
    spans: list[Span]
    edges: dict[int, int]
    """For each offset into `letters` at which a word starts, that word's number. The end counts as one."""

    @classmethod
    def of(cls, text: str) -> "Words":
        words = [(letters, word.span()) for word in _WORD.finditer(text) if (letters := alnum_lower(word[0]))]
        offsets = accumulate((len(letters) for letters, _ in words), initial=0)
        edges = {offset: number for number, offset in enumerate(offsets)}
        return cls(text, "".join(letters for letters, _ in words), [span for _, span in words], edges)


class Difference(NamedTuple):
    """Some whole words of a value, and those that a passage has instead, as offsets into their letters."""

    own: Span
    other: Span


def differences(value: Words, passage: Words) -> list[Difference]:
    cuts = [(0, 0)]
    for start, other_start, size in Levenshtein.editops(value.letters, passage.letters).as_matching_blocks():
        for edge in range(start, start + size + 1) if size else ():
            if edge in value.edges and edge - start + other_start in passage.edges:
                cuts.append((edge, edge - start + other_start))
    cuts.append((len(value.letters), len(passage.letters)))
    return [
        Difference((start, end), (other_start, other_end))
        for (start, other_start), (end, other_end) in pairwise(cuts)
        if value.letters[start:end] != passage.letters[other_start:other_end]
    ]


def with_words_of(value: Words, passage: Words, taken: Sequence[Difference]) -> str:
    """Put the passage's words in at these differences. The value keeps its own punctuation and case."""
    text = value.text
    for own, other in reversed(taken):
        first, last = value.edges[own[0]], value.edges[own[1]]
        words = _in_case_of(value.text, words_between(passage, *other))
        if first < last and words:
            text = text[: value.spans[first][0]] + words + text[value.spans[last - 1][1] :]
        elif first < last:
            start, end = _with_separator(value, first, last)
            text = text[:start] + text[end:]
        elif first < len(value.spans):
            start = value.spans[first][0]
            text = text[:start] + words + _separator_before(passage, other[1]) + text[start:]
        else:
            end = value.spans[-1][1] if value.spans else 0
            text = text[:end] + _separator_before(passage, other[0]) + words + text[end:]
    return text


def words_between(passage: Words, start: int, end: int) -> str:
    spans = passage.spans[passage.edges[start] : passage.edges[end]]
    return on_one_line(passage.text[spans[0][0] : spans[-1][1]]) if spans else ""


def _separator_before(passage: Words, edge: int) -> str:
    number = passage.edges[edge]
    if not 0 < number < len(passage.spans):
        return " "
    return re.sub(r"\s+", " ", passage.text[passage.spans[number - 1][1] : passage.spans[number][0]])


def _with_separator(value: Words, first: int, last: int) -> Span:
    if last < len(value.spans):
        return value.spans[first][0], value.spans[last][0]
    return value.spans[first - 1][1] if first else 0, value.spans[last - 1][1]


def _in_case_of(value: str, words: str) -> str:
    if value.isupper():
        return words.upper()
    if value.islower():
        return words.lower()
    return string.capwords(words) if value.istitle() and words.isupper() else words


def on_one_line(passage: str) -> str:
    return " ".join(passage.split())


def shared_letters(letters: str, other: str) -> int:
    """Return a bit for each of `letters` that lines up with an equal one of `other`."""
    bits = 0
    for start, _, size in Levenshtein.editops(letters, other).as_matching_blocks():
        bits |= ((1 << size) - 1) << start
    return bits


def word_at(index: TextIndex, offset: int) -> Span | None:
    """Return the span of the word that has the character at `offset`."""
    for word in _WORD.finditer(index.text, max(0, offset - _LONGEST_WORD), offset + _LONGEST_WORD):
        if word.start() <= offset < word.end():
            return word.span()
    return None
