"""The values that a typed date can have, under each order of day, month and year."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, time

from llmconf._text.months import month_numbers

ORDERS = ("dmy", "mdy", "ymd")
CENTURY_PIVOT = 50
"""As in spreadsheets, 49 is 2049 and 50 is 1950."""

_CLOCK = re.compile(
    r"(?<![\d:])(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:([ap])\.?m\.?)?\s*(z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_FILLERS = {"st", "nd", "rd", "th", "er", "of", "the", "de", "del", "at", "t", "г", "r", *"年月日년월일"}
_WEEKDAY = re.compile(r"^(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\b", re.IGNORECASE)


def read_time(text: str) -> time | None:
    clock = _CLOCK.fullmatch(re.sub(r"(?i)^(\d\d?)(?=\s*[ap])", r"\1:00", text))
    if not clock:
        return None
    hour, rest, half, zone = int(clock[1]), clock[2], clock[3], clock[4] or ""
    if half:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + 12 * (half.lower() == "p")
    try:
        return time.fromisoformat(f"{hour:02}{rest}{'Z' if zone.isalpha() else zone}")
    except ValueError:
        return None


def date_readings(text: str) -> dict[str, datetime]:
    """By order. A spelling that says nothing of the order, such as "3 April 2026", is under all three."""
    text = unicodedata.normalize("NFKC", text)
    if len(text) > 100:
        return {}
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-\d\d|(19|20)\d{6}($|T)", text):
            return dict.fromkeys(ORDERS, datetime.fromisoformat(text))
    moment: time | None = time()
    if clock := _CLOCK.search(text):
        text, moment = text[: clock.start()], read_time(clock[0])
    if moment is None:
        return {}
    return {order: datetime.combine(day, moment) for order, day in _days(text).items()}


def _days(text: str) -> dict[str, date]:
    numbers = re.findall(r"\d+", text)
    words = [word.strip(" .,-/'") for word in re.split(r"[\d\s.,/-]+", _WEEKDAY.sub("", text))]
    words = [word for word in words if word and word.casefold() not in _FILLERS]
    if len(words) == 1 and len(numbers) == 2 and len(months := month_numbers(words[0])) == 1:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        found = _date(year, str(min(months)), day)
        return dict.fromkeys(ORDERS, found) if found else {}
    if words or len(numbers) != 3:
        return {}
    if len(numbers[0]) == 4:
        found = _date(*numbers)
        return dict.fromkeys(ORDERS, found) if found else {}
    readings = {order: _date(*(numbers[order.index(part)] for part in "ymd")) for order in ORDERS}
    return {order: found for order, found in readings.items() if found}


def _date(year: str, month: str, day: str) -> date | None:
    if len(year) not in (2, 4) or max(len(month), len(day)) > 2:
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < CENTURY_PIVOT else 1900
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None
