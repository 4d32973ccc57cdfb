"""The grammar of clock times, which documents and typed cells share."""

import re
from collections.abc import Iterator
from datetime import time

from llmconf._text.normalize import ascii_digits

_CLOCK = (
    r"(?P<hour>\d(?<![\d:]\d)\d?)(?=[:.h ap])"
    r"(?:[:.h] ?(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>[.,]\d++(?![.,:]\d))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\b|(?![\d:]))"
)
_CLOCK_IN_TEXT = re.compile(_CLOCK, re.IGNORECASE)
_CLOCK_AND_ZONE = re.compile(rf"{_CLOCK}\.? ?(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?", re.IGNORECASE)


def find_times(text: str) -> Iterator[tuple[time, tuple[int, int]]]:
    """Yield each time, to the second, with its span. The text has been through `ascii_digits`."""
    for match in _CLOCK_IN_TEXT.finditer(text):
        moment = _time_of(match)
        if moment is not None:
            yield moment, match.span()


def read_time(text: str) -> time | None:
    """Read a text that is one time, with at most a time zone after it.

    >>> str(read_time("2:30 pm UTC"))
    '14:30:00+00:00'
    """
    match = _CLOCK_AND_ZONE.fullmatch(" ".join(ascii_digits(text).split()))
    moment = _time_of(match) if match else None
    if match is None or moment is None:
        return None
    fraction, zone = match["fraction"] or "", match["zone"] or ""
    try:
        return time.fromisoformat(f"{moment}{fraction}{'Z' if zone.isalpha() else zone}")
    except ValueError:
        return None


def _time_of(match: re.Match[str]) -> time | None:
    half = match["half"]
    if not match["minute"] and not half:
        return None
    hour, minute, second = (int(part or 0) for part in match.group("hour", "minute", "second"))
    if half and hour <= 12:
        hour %= 12
        if half.lower() == "p":
            hour += 12
    if hour < 24 and minute < 60 and second < 60:
        return time(hour, minute, second)
    return None
