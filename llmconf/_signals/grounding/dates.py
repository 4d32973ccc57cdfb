"""Find a date, a month or a time, whether its field is typed as one or is plain text."""

import re
from datetime import date, datetime, time
from itertools import product

from llmconf._signals.grounding.match import NEAR, NOT_FOUND, TextMatch, find_near, per_document
from llmconf._text.amounts import PARTIAL, PRESENT
from llmconf._text.dates import find_dates, read_date
from llmconf._text.index import TextIndex
from llmconf._text.month_spellings import find_months
from llmconf._text.normalize import ascii_digits
from llmconf._text.partial_dates import PartialDates
from llmconf._text.patterns import lazy_pattern
from llmconf._text.times import read_time

_DAY_WITHOUT_TIME = 0.6
"""The grounding of a date and time whose date alone is printed."""
_MAX_DATE_EDITS = 2
_MAX_DATE_TO_TIME = 60
"""A time that starts within this many characters of a date belongs to it."""
_MAX_DATE_AND_TIME_SPANS = 50
_MAX_LENGTH = 40
"""A longer text is more than a date."""
_CLOCK_MARK = lazy_pattern(r"[:時时点시]|\dh\d|[ap]\.? ?m", re.IGNORECASE)


@per_document
def _partial_dates(index: TextIndex) -> PartialDates:
    mentions = {mention for mentions in index.dates.values() for mention in mentions}
    return PartialDates(index.ascii_text, list(mentions))


def find_respelled_date(index: TextIndex, value: str) -> TextMatch | None:
    """Find a text that is one date, month or time. Return None unless it is present in some spelling."""
    if len(value) > _MAX_LENGTH or value.isdigit():
        return None
    text = ascii_digits(value).strip()
    if find_dates(text):
        moments = dict.fromkeys(moment for moments in read_date(text).values() for moment in moments)
        matches = [find_datetime(index, moment) for moment in moments]
    elif _CLOCK_MARK.search(text) and (clock := read_time(text)) is not None:
        matches = [find_time(index, clock)]
    else:
        months = [month for month in find_months(text) if month.span == (0, len(text))]
        places = [_partial_dates(index).places_of_month(year, month) for year, month, _ in months]
        matches = [TextMatch(PRESENT, spans) for spans in places if spans]
    return next((match for match in matches if match.score == PRESENT), None)


def find_date(index: TextIndex, day: date) -> TextMatch:
    if mentions := index.dates.get((day.year, day.month, day.day)):
        return TextMatch(PRESENT, [(mention.start, mention.end) for mention in mentions])
    partial = _partial_dates(index)
    if spans := partial.places_of_day(day):
        return TextMatch(PRESENT, spans)
    if not partial.has_a_year and (spans := partial.places_in_any_year(day)):
        return TextMatch(PARTIAL, spans)
    # The first of the month is what a model writes when the document gives no day.
    if day.day == 1 and (spans := partial.places_of_month_alone(day.year, day.month)):
        return TextMatch(NEAR, spans)
    formats = ("%d%m%Y", "%m%d%Y", "%Y%m%d", "%d%b%Y", f"%B{day.day}%Y")
    needles = dict.fromkeys(day.strftime(spelling).lower() for spelling in formats)
    matches = [find_near(index, needle) for needle in needles]
    best = max(matches, key=lambda match: match.score)
    return best if best.edits <= _MAX_DATE_EDITS else NOT_FOUND


def find_time(index: TextIndex, moment: time) -> TextMatch:
    spans = index.times.get(time(moment.hour, moment.minute, moment.second))
    return TextMatch(PRESENT, spans) if spans else NOT_FOUND


def find_datetime(index: TextIndex, moment: datetime) -> TextMatch:
    date_match = find_date(index, moment.date())
    if date_match.score < PRESENT:
        return date_match
    time_spans = find_time(index, moment.time()).spans
    pairs = product(date_match.spans[:_MAX_DATE_AND_TIME_SPANS], time_spans[:_MAX_DATE_AND_TIME_SPANS])
    joined = [
        (min(date_start, time_start), max(date_end, time_end))
        for (date_start, date_end), (time_start, time_end) in pairs
        if abs(time_start - date_start) < _MAX_DATE_TO_TIME
    ]
    if joined:
        return TextMatch(PRESENT, joined)
    # Midnight is what a model writes when the document gives no time.
    if time_spans or moment.time() == time():
        return date_match
    return TextMatch(_DAY_WITHOUT_TIME, date_match.spans)
