"""Where a value is in the text, in whatever spelling."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from itertools import accumulate, islice
from typing import Any
from unicodedata import category

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from llmconf import limits
from llmconf._schema import Node
from llmconf._schema.equality import date_key
from llmconf._text.index import Span, TextIndex, alnum_lower, ascii_digits
from llmconf._text.numbers import PARTIAL, readings, significant

NEAR = 0.85
"""The most that a near match earns. Only a value that is present scores above it."""

_AMOUNT = re.compile(
    r"(?P<before>[(-]?[^\w(-]{0,3}(?:[A-Z]{2,3} ?)?(?:(?<![A-Z])-)?)"
    r"(?P<number>(?!0[0-9])[0-9]+(?:[.,'\xa0][0-9]+)*)(?P<after>(?: ?[^\s\d)-]{1,3})?[)-]?)"
)
"""An amount in a text field. "INV-204" and "05.10" are none."""
_UNIT = re.compile(r"[^\W\d_]+|[%$¢-¥฿₠-⃀]")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u11ff\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff]")
_JOINED_BEFORE = re.compile(r"[0-9][.,]?\Z|(?<!\S)\.\Z")
_JOINED_AFTER = re.compile(r"[.,]?[0-9]")
_DIGIT_RUN = re.compile(r"[0-9]+")
_DECIMAL = re.compile(r"(?<![0-9.,])([0-9]+)[.,]([0-9]{1,2})(?![0-9]|[.,][0-9])")
_LOOKALIKES = str.maketrans(
    {c: group[0] for group in ("0odq", "1ilt", "5s", "2z", "6g", "8b", "ce", "uvy", "nmhw") for c in group}
)
_MOST = 2 * limits.MAX_ROWS


@dataclass(slots=True)
class TextMatch:
    score: float
    """The `grounding` signal."""
    spans: list[Span]
    """Every place that earns the score, in order."""
    edits: int = 0
    """Letters and digits that differ there."""
    misread: bool = False
    """Those differences are all of the kinds that OCR makes, such as O for 0 or a lost decimal mark."""


NOT_FOUND = TextMatch(0.0, [], 9)


def find(page: TextIndex, node: Node, value: Any, key: Hashable) -> TextMatch | None:
    """None for a value that no text spells, such as null or a boolean."""
    if key is None or isinstance(value, bool | dict | list):
        return None
    if isinstance(key, datetime):
        return _find_instant(page, str(value))
    if isinstance(key, date):
        return _find_date(page, key)
    if isinstance(key, time):
        return _find_time(page, key)
    if isinstance(key, int | float | Decimal):
        return _find_number(page, key)
    if not isinstance(value, str):
        return _find_number(page, value)
    if (amount := _AMOUNT.fullmatch(ascii_digits(value).strip())) and (found := _find_amount(page, amount)):
        return found
    found = _find_text(page, value)
    if found and found.score < 1 and node.enum:
        # A label such as "credit_note" need not be printed. Its absence tells only if another member is.
        others = (_find_text(page, member) for member in node.enum[:30] if isinstance(member, str))
        return NOT_FOUND if any(other and other.score == 1 for other in others) else None
    if found and found.score < 1 and _ISO_DATE.fullmatch(value) and isinstance(day := date_key(value), date):
        return _find_date(page, day)
    return found


def _find_amount(page: TextIndex, amount: re.Match[str]) -> TextMatch | None:
    """None if it is better sought as text. The value's currency or unit must be beside the number."""
    before, number, after = amount.groups()
    dotted = not number.isdigit()
    negative = "-" in before or (dotted and ("-" in after or ("(" in before and ")" in after)))
    priced = any(category(mark) == "Sc" for mark in before + after)
    if not (negative or dotted or priced) or not (meanings := readings(number)):
        return None
    findings = (_find_number(page, -meaning if negative else meaning) for meaning in meanings)
    found = max(findings, key=lambda finding: finding.score)
    if found.score < 1 or not (units := set(_UNIT.findall(f"{before} {after}".lower()))):
        return found
    spans = [(a, b) for a, b in found.spans if units <= set(_UNIT.findall(_around(page, a, b).lower()))]
    return TextMatch(1.0, spans) if spans else TextMatch(PARTIAL, found.spans)


def _around(page: TextIndex, start: int, end: int) -> str:
    before, after = page.plain[max(0, start - 40) : start], page.plain[end : end + 40]
    return f"{before.rstrip()[-6:]} {after.lstrip()[:6]}"


def shape(squeezed: str) -> str:
    """The same for two texts that OCR could take for each other."""
    return squeezed.replace("rn", "m").translate(_LOOKALIKES)


def _find_text(page: TextIndex, value: str) -> TextMatch | None:
    needle = alnum_lower(value)
    if not needle:
        at = page.text.find(value.strip())
        return TextMatch(1.0, [(at, at + len(value.strip()))]) if at >= 0 else None
    places = list(islice(page.exact(needle), _MOST))
    if whole := [span for span in places if _stands_alone(page, span, needle, value)]:
        return TextMatch(1.0, [_with_edges(page.text, span, value) for span in whole])
    if places:
        return TextMatch(PARTIAL if len(needle) > 3 else 0.4, places[:1])
    return _near(page, needle)


def _near(page: TextIndex, needle: str) -> TextMatch:
    found = page.nearest(needle, 0.65) if len(needle) > 3 else None
    if not found:
        return NOT_FOUND
    likeness, span, there = found
    return TextMatch(
        NEAR * likeness, [span], Levenshtein.distance(needle, there), shape(needle) == shape(there)
    )


def _stands_alone(page: TextIndex, span: Span, needle: str, value: str) -> bool:
    """The match is not cut out of a longer word or number, and its digits make the same numbers."""
    text, (start, end) = page.plain, span
    there = text[start:end]
    # The match may end inside a character, as "e" does in "é".
    if not there.isascii() and alnum_lower(page.text[start:end]) != needle:
        return False
    if there[0].isdigit() and value[0] != "." and _JOINED_BEFORE.search(text, max(0, start - 2), start):
        return False
    if value.isdigit() and text[max(0, start - 2) : start].strip() == "-" and text[start - 1] == "-":
        return False
    if there[-1].isdigit() and _JOINED_AFTER.match(text, end):
        return False
    for inner, outer in ((there[0], text[start - 1 : start]), (there[-1], text[end : end + 1])):
        spelled = outer.isalpha() or (outer > "\u02ff" and category(outer)[0] == "M")
        if spelled and not inner.isdigit() and not _UNSPACED.search(inner + outer):
            return False
    if there == value or needle.isalpha():
        return True
    if value.isdigit() and ("." in there or "," in there or "\n" in there):
        # "6248" is in "6,248" and in "62 48", and a long reference may be punctuated in any way.
        return len(needle) > 8 or int(needle) in readings(there)
    return same_numbers(there, ascii_digits(value))


def same_numbers(a: str, b: str) -> bool:
    """For texts with the same digits: no decimal mark is lost, and no break has moved ("1/23", "12/3")."""
    ours, theirs = (set(accumulate(map(len, _DIGIT_RUN.findall(text)))) for text in (a, b))
    return (ours <= theirs or theirs <= ours) and not any(
        whole + fraction in _DIGIT_RUN.findall(other)
        for one, other in ((a, b), (b, a))
        for whole, fraction in _DECIMAL.findall(one)
    )


def _with_edges(text: str, span: Span, value: str) -> Span:
    """Take in the brackets or full stop that the value opens or ends with."""
    if value[0].isalnum() and value[-1].isalnum():
        return span
    start, end = span
    tail = value[len(value.rstrip(".)]}?!%\"'»”")) :]
    head = value[: len(value) - len(value.lstrip("([{#\"'«“"))]
    return start - len(head) * text.endswith(head, 0, start), end + len(tail) * text.startswith(tail, end)


def _find_number(page: TextIndex, value: float | Decimal) -> TextMatch:
    spelled = format(Decimal(str(value)), "f").lstrip("-")
    digits = significant(spelled)
    if places := page.amounts.find(value if isinstance(value, int) else float(value), digits):
        best = max(place.quality for place in places)
        spans = [(start, end) for start, end, quality in places if quality == best]
        if best > 0.5 or len(digits) > 1:
            return TextMatch(best, spans, misread=best == 0.5)
    whole, _, cents = spelled.partition(".")
    forms = dict.fromkeys([whole + cents.ljust(2, "0"), *([] if cents.strip("0") else [whole])])
    for form in forms:
        # OCR splits an amount ("15. 50") or runs it into its neighbour.
        if len(form) > 2 and (span := next(page.exact(form), None)):
            return TextMatch(0.5, [span], misread=True)
    for form in forms:
        if len(form) > 2 and (twin := _one_digit_off(page, form)):
            return TextMatch(0.4, page.amounts.spans[twin][:1], 1)
    return NOT_FOUND


def _one_digit_off(page: TextIndex, digits: str) -> str | None:
    """A number printed on the page that differs from these digits in one place."""
    rivals = page.amounts.of_length(len(digits))
    for _, distance, spelled in process.extract(
        digits, rivals, scorer=Levenshtein.distance, score_cutoff=1, limit=8
    ):
        if distance:
            return str(spelled)
    return None


def _find_date(page: TextIndex, day: date) -> TextMatch:
    if mentions := page.dates.get((day.year, day.month, day.day)):
        return TextMatch(1.0, [(mention.start, mention.end) for mention in mentions])
    forms = ("%d%m%Y", "%m%d%Y", "%Y%m%d", "%d%b%Y", f"%B{day.day}%Y")
    finding = max((_near(page, day.strftime(form).lower()) for form in forms), key=lambda near: near.score)
    return finding if finding.edits <= 2 else NOT_FOUND


def _find_time(page: TextIndex, moment: time) -> TextMatch:
    spans = page.times.get(time(moment.hour, moment.minute, moment.second))
    return TextMatch(1.0, spans) if spans else NOT_FOUND


def _find_instant(page: TextIndex, value: str) -> TextMatch:
    moment = datetime.fromisoformat(value.strip().upper())
    day = _find_date(page, moment.date())
    if day.score < 1:
        return day
    clocks = _find_time(page, moment.time()).spans
    joined = [(min(a, c), max(b, d)) for a, b in day.spans[:50] for c, d in clocks[:50] if abs(c - a) < 60]
    if joined:
        return TextMatch(1.0, joined)
    return day if clocks or moment.time() == time() else TextMatch(0.6, day.spans)
