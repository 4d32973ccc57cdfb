"""A document's text, indexed for searching. Every offset that leaves here is into the original text."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from datetime import time
from functools import cached_property
from itertools import islice

import numpy as np
from rapidfuzz import fuzz

from llmconf._text.dates import DateMention, Day, find_dates
from llmconf._text.numbers import Amounts
from llmconf._text.occurrences import Occurrences

Span = tuple[int, int]

_ASCII_OTHERS = bytes(c for c in range(128) if not chr(c).isalnum())
_ASCII_KEPT = bytes(c < 128 and chr(c).isalnum() for c in range(256))
_MARKS = {"−": "-", "–": "-", "‐": "-", "‑": "-", "‒": "-", "﹣": "-", "٫": ".", "٬": ",", "’": "'", "ʼ": "'"}
_WORD = re.compile(r"[^\W\d_]{2,}")
_PAUSE = re.compile(r"，(?!\d{3}(?!\d))")
"""A Chinese comma ends a number, unless it groups thousands."""
_CLOCK = re.compile(
    r"(\d(?<![\d:]\d)\d?)(?=[:.h ap])(?:[:.h] ?(\d\d)(?::(\d\d))?)?(?: ?([ap])\.?m\b|(?![\d:]))",
    re.IGNORECASE,
)
_WHOLE_SEARCH = 3000
"""Up to this length, a near match is sought everywhere. Past it, only around pieces that match exactly."""


class _Squeezing(dict[int, str]):
    """Per character, so that offsets can be mapped back; decomposed, so that accents compare alike."""

    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code)).casefold())
        kept = (c for c in parts if unicodedata.category(c)[0] in "LNM")
        self[code] = "".join(str(unicodedata.decimal(c, c)) for c in kept)
        return self[code]


class _Plaining(dict[int, str]):
    """One character for one: the digits and marks of other scripts become ASCII."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        if 0xFF01 <= code <= 0xFF5E:
            char = chr(code - 0xFEE0)
        elif char in "\u2007\u2009\u202f":
            char = "\xa0"
        self[code] = _MARKS.get(char) or str(unicodedata.decimal(char, char))
        return self[code]


_SQUEEZING, _PLAINING = _Squeezing({ord("İ"): "i", ord("ı"): "i"}), _Plaining()


def alnum_lower(text: str) -> str:
    """Only the letters and digits, in lower case."""
    if text.isascii():
        return text.encode().translate(None, _ASCII_OTHERS).lower().decode()
    return text.translate(_SQUEEZING)


def ascii_digits(text: str) -> str:
    return text if text.isascii() else _PAUSE.sub(";", text).translate(_PLAINING)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


class TextIndex:
    def __init__(self, text: str) -> None:
        self.text = text
        self.plain = ascii_digits(text)
        self.squeezed = alnum_lower(text)
        self._occurrences = Occurrences(self.squeezed)
        self.line_starts = [0, *(found.end() for found in re.finditer("\n", text))]

    @cached_property
    def origin(self) -> memoryview:
        """For each character of `squeezed`, its offset in the text."""
        if self.text.isascii():
            return np.frombuffer(self.text.encode().translate(_ASCII_KEPT), np.uint8).nonzero()[0].data
        codes = np.frombuffer(self.text.encode("utf-32-le", "surrogatepass"), np.uint32)
        present = list(map(ord, set(self.text)))
        sizes = np.zeros(max(present) + 1, np.intp)
        sizes[present] = [len(_SQUEEZING[code]) for code in present]
        return np.repeat(np.arange(len(codes)), sizes[codes]).data

    @cached_property
    def amounts(self) -> Amounts:
        return Amounts(self.plain)

    @cached_property
    def dates(self) -> dict[Day, list[DateMention]]:
        days: dict[Day, list[DateMention]] = {}
        for mention in find_dates(self.plain):
            for day in mention.readings:
                days.setdefault(day, []).append(mention)
        return days

    @cached_property
    def usual_days(self) -> set[Day]:
        """The page's dates, each in its first reading."""
        return {mentions[0].readings[0] for mentions in self.dates.values()}

    @cached_property
    def times(self) -> dict[time, list[Span]]:
        """A time that is printed with seconds is also listed without them."""
        times: dict[time, list[Span]] = {}
        for found in _CLOCK.finditer(self.plain):
            hour, minute, second = (int(part or 0) for part in found.group(1, 2, 3))
            if found[4] and hour <= 12:
                hour = hour % 12 + 12 * (found[4] in "pP")
            if (found[2] or found[4]) and hour < 24 and minute < 60 and second < 60:
                for moment in {time(hour, minute, second), time(hour, minute)}:
                    times.setdefault(moment, []).append(found.span())
        return times

    def line_of(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset) - 1

    def span(self, start: int, end: int) -> Span:
        """From offsets into `squeezed`."""
        return self.origin[start], self.origin[end - 1] + 1

    def exact(self, needle: str) -> Iterator[Span]:
        """Where a squeezed text occurs."""
        for at in self._occurrences.of(needle):
            yield self.span(at, at + len(needle))

    def nearest(self, needle: str, least: float) -> tuple[float, Span, str] | None:
        """The passage most like a squeezed text: its likeness in 0..1, its span and its squeezed form."""
        hay = self.squeezed
        best, start, end = 0.0, 0, 0
        for low, high in self._windows(needle):
            found = fuzz.partial_ratio_alignment(
                needle[:64], hay[low:high], score_cutoff=max(best, 100 * least)
            )
            if found and found.score > best:
                best, start = found.score, low + found.dest_start
                end = low + found.dest_end if len(needle) <= 64 else min(len(hay), start + len(needle))
        if end <= start:
            return None
        # The aligner's window has the needle's length, which clips a passage with a word more.
        reach = min(12, len(needle) // 4 + 1)
        ends = range(max(start + 1, end - reach), min(len(hay), end + reach) + 1)
        end = max(ends, key=lambda e: fuzz.ratio(needle, hay[start:e]) - abs(e - end) * 1e-3)
        starts = range(max(0, start - reach), min(end, start + reach + 1))
        start = max(starts, key=lambda s: fuzz.ratio(needle, hay[s:end]) - abs(s - start) * 1e-3)
        likeness = fuzz.ratio(needle, hay[start:end]) / 100
        return (likeness, self.span(start, end), hay[start:end]) if likeness >= least else None

    def _windows(self, needle: str) -> list[Span]:
        hay, head = self.squeezed, needle[:64]
        if len(hay) <= _WHOLE_SEARCH:
            return [(0, len(hay))]
        size = max(3, min(8, len(head) // 3))
        windows = set()
        for offset in range(0, len(head) - size + 1, size):
            for at in islice(self._occurrences.of(head[offset : offset + size]), 12):
                windows.add((max(0, at - offset - 8), at - offset + len(head) + 8))
        return sorted(windows)
