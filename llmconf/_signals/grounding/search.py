"""Find where a value is in the text, in whatever spelling, and score how well it matches there."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from itertools import islice, product
from typing import Any

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from llmconf import limits
from llmconf._schema import Node
from llmconf._schema.equality import date_key
from llmconf._text.amounts import PARTIAL, PRESENT, SAME_DIGITS
from llmconf._text.boundaries import stands_alone, with_punctuation
from llmconf._text.currencies import SYMBOL
from llmconf._text.index import Span, TextIndex
from llmconf._text.normalize import alnum_lower, ocr_shape
from llmconf._text.numbers import Sign, WrittenNumber, numeral_values, significant_digits, split_number

NEAR = 0.85
"""The most that a near match earns. Only a value that is present scores above it."""
_DAY_WITHOUT_TIME = 0.6
"""The grounding of a date and time whose date alone is printed."""
_WEAK = 0.4
"""The grounding of a match that chance could explain: a few letters of a word, or one wrong digit."""

_MIN_LIKENESS = 0.65
_MIN_TELLING_TEXT = 4
_MIN_TELLING_DIGITS = 3
"""Shorter texts and numbers have a near match in any document."""
_MAX_DATE_EDITS = 2
_MAX_DATE_TO_TIME = 60
"""A time that starts within this many characters of a date belongs to it."""

# These bound the work on a document that repeats itself.
_MAX_OCCURRENCES = 2 * limits.MAX_ROWS
_MAX_ENUM_MEMBERS = 30
_MAX_DATE_AND_TIME_SPANS = 50
_MAX_SIMILAR_NUMERALS = 8

# What may stand around an amount in a text field. "INV-204" and "05.10" are no amounts.
_BEFORE_AMOUNT = re.compile(r"[(-]?[^\w(-]{0,3}(?:[A-Z]{2,3} ?)?(?:(?<![A-Z])-)?")
_AMOUNT_NUMERAL = re.compile(r"(?!0[0-9])\.?[0-9][0-9.,'\xa0]*")
_AFTER_AMOUNT = re.compile(r"(?: ?[^\s)-]{1,3})?[)-]?")
_SYMBOL = re.compile(SYMBOL)
_UNIT = re.compile(rf"[^\W\d_]+|%|{SYMBOL}")
_UNIT_LENGTH = 6
_UNIT_REACH = 40
"""A table may put this much space between a currency and its amount."""
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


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


def find(index: TextIndex, node: Node, value: Any, key: Hashable) -> TextMatch | None:
    """Find a value by its type. Return None for one that no text spells, such as null or a boolean."""
    if key is None or isinstance(value, bool | dict | list):
        return None
    if isinstance(key, datetime):
        return _find_datetime(index, datetime.fromisoformat(str(value).strip().upper()))
    if isinstance(key, date):
        return _find_date(index, key)
    if isinstance(key, time):
        return _find_time(index, key)
    if isinstance(key, int | float | Decimal):
        return _find_number(index, key)
    if isinstance(value, str):
        return _find_string(index, node, value)
    return _find_number(index, value)


def _find_string(index: TextIndex, node: Node, value: str) -> TextMatch | None:
    """Find the value of a text field, which may still be an amount, an enum's label or a date."""
    number = split_number(value)
    if number and _is_amount(number):
        return _find_amount(index, number)
    match = _find_text(index, value)
    if match is None or match.score == PRESENT:
        return match
    if node.enum:
        # A label such as "credit_note" need not be printed. Its absence tells only if another member is.
        members = node.enum[:_MAX_ENUM_MEMBERS]
        return NOT_FOUND if any(_is_printed(index, member) for member in members) else None
    day = date_key(value) if _ISO_DATE.fullmatch(value) else None
    return _find_date(index, day) if isinstance(day, date) else match


def _is_printed(index: TextIndex, member: Any) -> bool:
    match = _find_text(index, member) if isinstance(member, str) else None
    return match is not None and match.score == PRESENT


def _is_amount(number: WrittenNumber) -> bool:
    before, numeral, after = number
    if not (_BEFORE_AMOUNT.fullmatch(before) and _AFTER_AMOUNT.fullmatch(after)):
        return False
    if not (_AMOUNT_NUMERAL.fullmatch(numeral) and numeral_values(numeral)):
        return False
    # Bare digits are more often a code, whose leading zeros matter.
    return not numeral.isdigit() or "-" in before or _SYMBOL.search(before + after) is not None


def _find_amount(index: TextIndex, amount: WrittenNumber) -> TextMatch:
    """Find an amount in any spelling. The value's currency or unit must be beside the number."""
    negative = amount.sign_marks().sign in (Sign.MINUS, Sign.MINUS_OR_PUNCTUATION)
    matches = [_find_number(index, -size if negative else size) for size in numeral_values(amount.numeral)]
    best = max(matches, key=lambda match: match.score)
    units = _units_in(amount.before, amount.after)
    if best.score < PRESENT or not units:
        return best
    spans = [span for span in best.spans if units <= _units_beside(index, span)]
    return TextMatch(PRESENT, spans) if spans else TextMatch(PARTIAL, best.spans)


def _units_beside(index: TextIndex, span: Span) -> set[str]:
    start, end = span
    before = index.ascii_text[max(0, start - _UNIT_REACH) : start].rstrip()
    after = index.ascii_text[end : end + _UNIT_REACH].lstrip()
    return _units_in(before[-_UNIT_LENGTH:], after[:_UNIT_LENGTH])


def _units_in(before: str, after: str) -> set[str]:
    return set(_UNIT.findall(f"{before} {after}".lower()))


def _find_text(index: TextIndex, value: str) -> TextMatch | None:
    needle = alnum_lower(value)
    if not needle:
        symbols = value.strip()
        start = index.text.find(symbols)
        return TextMatch(PRESENT, [(start, start + len(symbols))]) if start >= 0 else None
    spans = list(islice(index.exact(needle), _MAX_OCCURRENCES))
    if not spans:
        return _find_near(index, needle)
    whole_spans = [span for span in spans if stands_alone(index, span, needle, value)]
    if whole_spans:
        return TextMatch(PRESENT, [with_punctuation(index.text, span, value) for span in whole_spans])
    return TextMatch(PARTIAL if len(needle) >= _MIN_TELLING_TEXT else _WEAK, spans[:1])


def _find_near(index: TextIndex, needle: str) -> TextMatch:
    near = index.nearest(needle, _MIN_LIKENESS) if len(needle) >= _MIN_TELLING_TEXT else None
    if near is None:
        return NOT_FOUND
    edits = Levenshtein.distance(needle, near.passage)
    return TextMatch(
        NEAR * near.likeness, [near.span], edits, misread=ocr_shape(needle) == ocr_shape(near.passage)
    )


def _find_number(index: TextIndex, value: float | Decimal) -> TextMatch:
    numeral = format(Decimal(str(value)), "f").lstrip("-")
    digits = significant_digits(numeral)
    matches = index.amounts.find(value if isinstance(value, int) else float(value), digits)
    if matches:
        best = max(match.score for match in matches)
        # That 50 and 0.05 share their one digit says nothing.
        if best > SAME_DIGITS or len(digits) > 1:
            spans = [(start, end) for start, end, score in matches if score == best]
            return TextMatch(best, spans, misread=best == SAME_DIGITS)
    return _find_misread_number(index, numeral)


def _find_misread_number(index: TextIndex, numeral: str) -> TextMatch:
    forms = [digits for digits in _digits_as_printed(numeral) if len(digits) >= _MIN_TELLING_DIGITS]
    for digits in forms:
        # OCR splits an amount ("15. 50") or runs it into its neighbour.
        if span := next(index.exact(digits), None):
            return TextMatch(SAME_DIGITS, [span], misread=True)
    for digits in forms:
        if similar := _one_digit_off(index, digits):
            return TextMatch(_WEAK, index.amounts.spans[similar][:1], edits=1)
    return NOT_FOUND


def _digits_as_printed(numeral: str) -> list[str]:
    """Return the digits with cents, and also without them for a whole amount."""
    integer, _, fraction = numeral.partition(".")
    with_cents = integer + fraction.ljust(2, "0")
    return [with_cents] if fraction.strip("0") else [with_cents, integer]


def _one_digit_off(index: TextIndex, digits: str) -> str | None:
    """Return a printed numeral that differs from these digits in one of them."""
    numerals = index.amounts.of_length(len(digits))
    closest = process.extract(
        digits, numerals, scorer=Levenshtein.distance, score_cutoff=1, limit=_MAX_SIMILAR_NUMERALS
    )
    for _, distance, numeral in closest:
        if distance == 1:
            return str(numeral)
    return None


def _find_date(index: TextIndex, day: date) -> TextMatch:
    if mentions := index.dates.get((day.year, day.month, day.day)):
        return TextMatch(PRESENT, [(mention.start, mention.end) for mention in mentions])
    formats = ("%d%m%Y", "%m%d%Y", "%Y%m%d", "%d%b%Y", f"%B{day.day}%Y")
    matches = [_find_near(index, day.strftime(spelling).lower()) for spelling in formats]
    best = max(matches, key=lambda match: match.score)
    return best if best.edits <= _MAX_DATE_EDITS else NOT_FOUND


def _find_time(index: TextIndex, moment: time) -> TextMatch:
    spans = index.times.get(time(moment.hour, moment.minute, moment.second))
    return TextMatch(PRESENT, spans) if spans else NOT_FOUND


def _find_datetime(index: TextIndex, moment: datetime) -> TextMatch:
    date_match = _find_date(index, moment.date())
    if date_match.score < PRESENT:
        return date_match
    time_spans = _find_time(index, moment.time()).spans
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
