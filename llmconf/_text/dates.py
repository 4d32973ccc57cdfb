"""Dates as documents spell them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from llmconf._text.months import month_numbers

Day = tuple[int, int, int]
"""Year, month, day."""

_WORD = r"(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]|(?<=[ก-๎])\.){3,14}"
_ORDINAL = r"(?:st|nd|rd|th|er|\.?[º°]|\s?th)?"
_BREAK = r"(?:\r?\n\s*+|[\s,./»”\"-])"
"""A line break counts as one, however far the next line is indented."""
_GAP = _BREAK + "{0,4}"
# Every pattern opens on a digit, which lets the regex engine skip prose quickly.
_DAY = r"(\d(?<!\d\d)\d?+)(?!\d)"
_NUMERIC = re.compile(r"(\d(?<!\d\d)\d{0,3}) ?([-/.]) ?(\d\d?) ?\2\s?(\d{4}|\d\d?)(?!\d)")
_COMPACT = re.compile(r"\d(?<!\d\d)\d{7}(?!\d)")
_MARKS = re.compile(r"[年년áÁ]|\.(?<=\d{4}\.) ")
_MARKED = re.compile(
    r"(\d{4})\s?(?:[年년]|\. )\s?(\d\d?)\s?[月월.]\s?(\d\d?)(?!\d)[日일]?"
    r"|(\d\d?)\s(?i:tháng)\s(\d\d?),?\s(?i:năm\s)?(\d{4})"
)
_ERAS = {"昭和": 1925, "平成": 1988, "令和": 2018, "民國": 1911, "民国": 1911}
_IN_ERA = re.compile(rf"({'|'.join(_ERAS)}) ?(\d{{1,3}}|元) ?年 ?(\d\d?) ?月 ?(\d\d?) ?日?")
_DAY_FIRST = re.compile(
    rf"{_DAY}(?![.,:/]\d){_ORDINAL}{_GAP}(?:(?:day\s+)?(?:of|de)\s+|d['’]|ב)?({_WORD}){_GAP}"
    r"(?:(?:del?|of)\s+|['’])?(\d{4}|\d\d(?![:.,]\d))(?!\d)",
    re.IGNORECASE,
)
_DAY_YEAR = re.compile(
    rf"{_DAY}{_ORDINAL}(?![.,]\d\d(?!\d)){_BREAK}{{1,4}}(\d{{4}}|['’]?\d\d(?![:.,]\d))(?!\d)", re.I
)
_WORD_BEFORE = re.compile(rf"({_WORD}){_GAP}(?:the)?\Z")
_YEAR_FIRST = re.compile(
    rf"(\d(?<!\d\d)\d{{3}})(?: m\.)?{_BREAK}{{1,3}}({_WORD}){_BREAK}{{1,3}}(\d\d?)(?![\d:])"
)


class DateMention(NamedTuple):
    start: int
    end: int
    readings: tuple[Day, ...]
    """03/04/2026 has two. Day before month comes first."""


def _years(digits: str) -> tuple[int, ...]:
    year = int(digits.lstrip("'’"))
    if len(digits) == 4:
        # Thai documents count from 543 BCE.
        return (year - 543,) if 2450 < year < 2700 else (year,)
    return (2000 + year, 1900 + year) if len(digits) > 1 else ()


def _numeric(first: str, second: str, third: str) -> list[Day]:
    a, b, c = int(first), int(second), int(third)
    if len(first) > 2:
        return [(year, b, c) for year in _years(first) if len(first) == 4]
    readings = [(year, month, day) for year in _years(third) for month, day in ((b, a), (a, b))]
    return [*readings, (2000 + a, b, c)] if len(first) == len(third) == 2 else readings


def _named(year: str, word: str, day: str) -> list[Day]:
    if not 0 < int(day) < 32 or (len(year) == 4 and not 1000 < int(year) < 2700):
        return []
    return [(each, month, int(day)) for month in month_numbers(word) for each in _years(year)]


def _candidates(text: str) -> Iterator[tuple[int, int, list[Day]]]:
    for found in _NUMERIC.finditer(text):
        yield *found.span(), _numeric(found[1], found[3], found[4])
    for found in _COMPACT.finditer(text):
        d = found[0]
        readings = _numeric(d[:4], d[4:6], d[6:]) + _numeric(d[:2], d[2:4], d[4:])
        yield *found.span(), [day for day in readings if 1900 < day[0] < 2100]
    if _MARKS.search(text):
        for found in _MARKED.finditer(text):
            year, month, day = map(int, found.group(1, 2, 3) if found[1] else found.group(6, 5, 4))
            yield *found.span(), [(year, month, day)]
        for found in _IN_ERA.finditer(text):
            yield (
                *found.span(),
                [(_ERAS[found[1]] + int(found[2].replace("元", "1")), int(found[3]), int(found[4]))],
            )
    for found in _DAY_FIRST.finditer(text):
        yield *found.span(), _named(found[3], found[2], found[1])
    for found in _DAY_YEAR.finditer(text):
        low = max(0, found.start() - 80)
        end = low + len(text[low : found.start()].rstrip())
        beside = found.start() - end < 5 or "\n" in text[end : found.start()]
        if beside and (word := _WORD_BEFORE.search(text, max(0, end - 19), end)):
            yield word.start(), found.end(), _named(found[2], word[1], found[1])
    for found in _YEAR_FIRST.finditer(text):
        yield *found.span(), _named(found[1], found[2], found[3])


def find_dates(text: str) -> list[DateMention]:
    """Every date in the text, in order."""
    mentions = []
    for start, end, readings in _candidates(text):
        possible = tuple(dict.fromkeys(day for day in readings if 0 < day[1] < 13 and 0 < day[2] < 32))
        if possible:
            mentions.append(DateMention(start, end, possible))
    return sorted(mentions)
