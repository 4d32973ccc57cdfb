"""A document's text, indexed for searching.

Searches see the visible text, without markup, and every offset that leaves here is into that text.
`TextIndex.visible` maps a span back to the text that the user gave.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from datetime import time
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process

from llmconf._text.amounts import Amounts
from llmconf._text.dates import DateMention, Day, find_dates
from llmconf._text.markup.edits import CELL_BREAK
from llmconf._text.markup.visible import VisibleText
from llmconf._text.normalize import alnum_lower, ascii_digits, non_ascii, ocr_shape
from llmconf._text.occurrences import Occurrences, code_points
from llmconf._text.times import find_times
from llmconf._text.word_edges import word_around

Span = tuple[int, int]

_IS_ASCII_ALNUM = bytes(code < 128 and chr(code).isalnum() for code in range(256))
_MARKUP_CHARACTERS = frozenset("<>&*_[\\$|")

_SHORT_TEXT = 3000
"""Up to this length, a near match is sought everywhere. Past it, only around pieces that match exactly."""
_NEEDLE_HEAD = 64
"""Only this much of a needle is aligned, because rapidfuzz is much slower on a longer one."""
_SHORTEST_PIECE, _LONGEST_PIECE = 3, 8
_OCCURRENCES_PER_PIECE = 12
_WINDOW_MARGIN = 8
"""Room for the characters that OCR added to a passage."""
_MAX_EDGE_SHIFT = 12
"""About one long word."""
_STEPS = sorted(range(-_MAX_EDGE_SHIFT, _MAX_EDGE_SHIFT + 1), key=abs)
"""The shortest come first, so that a tie goes to the aligner's own edge."""


class NearMatch(NamedTuple):
    likeness: float
    """In 0..1."""
    span: Span
    passage: str
    """As `alnum_lower` gives it."""


class TextIndex:
    """A text in the forms that searches need. A "needle" is a text that has been through `alnum_lower`."""

    def __init__(self, source: str) -> None:
        self.visible = VisibleText(source)
        self.text = text = self.visible.text
        self.ascii_text = ascii_digits(text)
        """The text with ASCII digits and marks. Its offsets are those of the text."""
        self.alnum_text = alnum_lower(text)
        """Only the letters and digits, in lower case."""
        self.line_starts = self.visible.line_starts()
        self._occurrences = Occurrences(self.alnum_text)

    @cached_property
    def amounts(self) -> Amounts:
        return Amounts(self.ascii_text)

    @cached_property
    def dates(self) -> dict[Day, list[DateMention]]:
        """The mentions of each day. An ambiguous mention is under each day that it may be."""
        mentions: dict[Day, list[DateMention]] = {}
        for mention in find_dates(self.ascii_text):
            for day in mention.days:
                mentions.setdefault(day, []).append(mention)
        return mentions

    @cached_property
    def usual_days(self) -> set[Day]:
        """The text's dates, each taken with the day before the month where that is possible."""
        return {mentions[0].days[0] for mentions in self.dates.values()}

    @cached_property
    def times(self) -> dict[time, list[Span]]:
        """The spans of each time. One that is printed with seconds is also listed without them."""
        spans: dict[time, list[Span]] = {}
        for moment, span in find_times(self.ascii_text):
            for key in {moment, moment.replace(second=0)}:
                spans.setdefault(key, []).append(span)
        return spans

    def line_of(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset) - 1

    def line_span(self, line: int) -> Span:
        """Return the span of a line, without its line end. A table's row is one line."""
        is_last = line + 1 == len(self.line_starts)
        return self.line_starts[line], len(self.text) if is_last else self.line_starts[line + 1] - 1

    def has_cells(self, line: int) -> bool:
        """Tell whether a line is the row of a table whose cells are marked."""
        return self.text.find(CELL_BREAK, *self.line_span(line)) >= 0

    def without_markup(self, copied: str) -> str:
        """Return what a value or a quote shows, since a model may copy the document's markup with it."""
        if not self.visible.has_markup or not _MARKUP_CHARACTERS.intersection(copied):
            return copied
        shown = VisibleText(copied).text
        # A copy that starts or ends inside the markup can be read only in its place.
        if alnum_lower(shown) not in self.alnum_text and (start := self.visible.source.find(copied)) >= 0:
            shown = self.visible.shown_by((start, start + len(copied)))
        return shown.strip() or copied

    def exact(self, needle: str) -> Iterator[Span]:
        """Yield each span at which the needle occurs."""
        offsets, last = self._original_offsets, len(needle) - 1
        for start in self._occurrences.of(needle):
            yield offsets[start], offsets[start + last] + 1

    def nearest(self, needle: str, least: float) -> NearMatch | None:
        """Return the whole words that are most like the needle, if their likeness is at least `least`."""
        start, end = self._align(needle, least)
        if end <= start:
            return None
        start, end = self._adjust_edges(needle, start, end)
        # Words that OCR ran together may be cut, if OCR also explains all that differs in them.
        if ocr_shape(needle) != ocr_shape(self.alnum_text[start:end]):
            start, end = self._whole_words(needle, start, end)
        passage = self.alnum_text[start:end]
        likeness = fuzz.ratio(needle, passage) / 100
        return NearMatch(likeness, self.span_of_range(start, end), passage) if likeness >= least else None

    def _align(self, needle: str, least: float) -> Span:
        """Return the best alignment as offsets into `alnum_text`. It is empty if there is none."""
        head = needle[:_NEEDLE_HEAD]
        best_score, start, end = 0.0, 0, 0
        for low, high in self._windows(head):
            cutoff = max(best_score, 100 * least)
            alignment = fuzz.partial_ratio_alignment(head, self.alnum_text[low:high], score_cutoff=cutoff)
            if alignment and alignment.score > best_score:
                best_score, start, end = alignment.score, low + alignment.dest_start, low + alignment.dest_end
        if best_score and len(needle) > _NEEDLE_HEAD:
            end = min(len(self.alnum_text), start + len(needle))
        return start, end

    def _windows(self, head: str) -> list[Span]:
        """Return the parts of `alnum_text` that are worth aligning."""
        if len(self.alnum_text) <= _SHORT_TEXT:
            return [(0, len(self.alnum_text))]
        # With three pieces or more, two misread characters still leave one piece whole.
        size = max(_SHORTEST_PIECE, min(_LONGEST_PIECE, len(head) // 3))
        windows = set()
        for offset in range(0, len(head) - size + 1, size):
            piece_starts = self._occurrences.of(head[offset : offset + size])
            for piece_start in islice(piece_starts, _OCCURRENCES_PER_PIECE):
                start = piece_start - offset
                windows.add((max(0, start - _WINDOW_MARGIN), start + len(head) + _WINDOW_MARGIN))
        return sorted(windows)

    def _adjust_edges(self, needle: str, start: int, end: int) -> Span:
        """Move each edge to where it fits best. An alignment cuts off a passage with an extra word."""
        text = self.alnum_text
        shift = min(_MAX_EDGE_SHIFT, len(needle) // 4 + 1)
        ends = [end + step for step in _STEPS[: 2 * shift + 1] if start < end + step <= len(text)]
        end = ends[_most_alike(needle, [text[start:edge] for edge in ends])]
        starts = [start + step for step in _STEPS[: 2 * shift + 1] if 0 <= start + step < end]
        return starts[_most_alike(needle, [text[edge:end] for edge in starts])], end

    def _whole_words(self, needle: str, start: int, end: int) -> Span:
        """Take in or leave out each word that an edge cuts, whichever fits the needle better."""
        text_start, text_end = self.span_of_range(start, end)
        starts, ends = self._edges_of_word(text_start), self._edges_of_word(text_end)
        if not (starts or ends):
            return start, end
        choices = [(low, high) for low in starts or [start] for high in ends or [end] if low < high]
        return choices[_most_alike(needle, [self.alnum_text[low:high] for low, high in choices])]

    def _edges_of_word(self, cut: int) -> list[int]:
        """Return the edges, as offsets into `alnum_text`, of the word that a cut in the text splits."""
        return [bisect_left(self._original_offsets, edge) for edge in word_around(self.text, cut) or ()]

    def alnum_range(self, span: Span) -> Span:
        """Turn a span of the text into offsets into `alnum_text`."""
        return bisect_left(self._original_offsets, span[0]), bisect_left(self._original_offsets, span[1])

    def span_of_range(self, start: int, end: int) -> Span:
        """Turn offsets into `alnum_text`, which must enclose something, into a span of the text."""
        return self._original_offsets[start], self._original_offsets[end - 1] + 1

    @cached_property
    def _original_offsets(self) -> memoryview:
        """For each character of `alnum_text`, its offset in the text."""
        is_ascii_alnum = self.text.encode("ascii", "replace").translate(_IS_ASCII_ALNUM)
        offsets = np.frombuffer(is_ascii_alnum, np.bool_).nonzero()[0]
        if len(offsets) == len(self.alnum_text):
            return offsets.data
        # One character may become none, or several: "ß" becomes "ss".
        alphabet = list(set(non_ascii(self.text)))
        sizes = np.zeros(max(len(_IS_ASCII_ALNUM), ord(max(alphabet)) + 1), np.intp)
        sizes[: len(_IS_ASCII_ALNUM)] = np.frombuffer(_IS_ASCII_ALNUM, np.uint8)
        sizes[list(map(ord, alphabet))] = [len(alnum_lower(char)) for char in alphabet]
        return np.repeat(np.arange(len(self.text)), sizes[code_points(self.text)]).data


def _most_alike(needle: str, passages: list[str]) -> int:
    """Return the position of the first passage that is most like the needle."""
    best = process.extractOne(needle, passages, scorer=fuzz.ratio)
    assert best is not None, "there is at least one passage"
    return best[2]
