"""Every number of a document, indexed so that a value can be looked up in any spelling."""

import re
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from llmconf._text.numbers import (
    NUMERAL,
    SPACED_NUMERAL,
    Sign,
    digits_of,
    has_leading_mark,
    numeral_values,
    sign_at,
    significant_digits,
)

PRESENT = 1.0
"""The grounding of a value that the text states."""
PARTIAL = 0.8
"""The grounding of digits that may belong to a longer number, a date or a time."""
WRONG_SIGN = 0.6
"""The grounding of a number that is printed with the other sign."""
SAME_DIGITS = 0.5
"""The grounding of a number whose digits are printed with the decimal mark elsewhere, or with none."""

_DASHED_DATE = re.compile(r"[0-9]+-[0-9]+-[0-9]+")
_DATE_REACH = len("2024-03-")
_LATER_GROUPS = re.compile(r"(?: [0-9]{3})+,[0-9]{2}(?![0-9.,])|(?: [0-9]{3}){2}(?![0-9.,])")
_LATER_GROUPS_REACH = len(" 000 000 000 000,00 ")
_EARLIER_GROUPS = re.compile(r"(?<![0-9.,:/])[1-9][0-9]{0,2}(?: [0-9]{3})* \Z")
_EARLIER_GROUPS_REACH = len("000 000 000 000 ")
_GROUP_SIZE = 3


class AmountMatch(NamedTuple):
    start: int
    end: int
    score: float
    """`PRESENT` where the text states the number, and less where it only comes close."""


class Amounts:
    """The numerals of a text that has been through `ascii_digits`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.spans: dict[str, list[tuple[int, int]]] = {}
        """Where each numeral is printed."""
        for pattern in (NUMERAL, SPACED_NUMERAL):
            for match in pattern.finditer(text):
                self.spans.setdefault(match[0], []).append(match.span())
        for numeral in list(self.spans):
            if numeral.count(",") > 1 and not numeral_values(numeral):
                self._add_csv_cells(numeral)
        self._by_digits: dict[str, list[str]] = {}
        for numeral in self.spans:
            self._by_digits.setdefault(significant_digits(numeral), []).append(numeral)

    def _add_csv_cells(self, row: str) -> None:
        """Read "2,4.50,9.00" as the row of a CSV file that it is."""
        for start, _ in self.spans[row]:
            for cell in row.split(","):
                self.spans.setdefault(cell, []).append((start, start + len(cell)))
                start += len(cell) + 1

    def in_cents(self, most: int) -> set[int] | None:
        """Return the amounts of money, in hundredths, or None if there are more than `most`.

        A number counts as money if it is printed with a decimal or grouping mark.
        """
        marked = list(islice((numeral for numeral in self.spans if not numeral.isdigit()), most + 1))
        if len(marked) > most:
            return None
        cents = set()
        for numeral in marked:
            # "2 100.00" may be two numbers, and nobody writes money as "1.2E+3".
            if " " in numeral or "e" in numeral.lower():
                continue
            if values := numeral_values(numeral):
                cents.add(round(values[0] * 100))
        return cents - {0}

    def of_length(self, length: int) -> dict[str, str]:
        """Return the numerals that have this many digits, each with its digits."""
        return self._by_length.get(length, {})

    @cached_property
    def _by_length(self) -> dict[int, dict[str, str]]:
        by_length: dict[int, dict[str, str]] = {}
        for numeral in self.spans:
            digits = digits_of(numeral)
            by_length.setdefault(len(digits), {})[numeral] = digits
        return by_length

    def find(self, value: float, digits: str) -> list[AmountMatch]:
        """Score each numeral that has the value's significant digits, in the order of the text."""
        matches = []
        for numeral in self._by_digits.get(digits, ()):
            for start, end in self.spans[numeral]:
                matches.append(self._match(value, numeral, start, end))
        return sorted(matches)

    def _match(self, value: float, numeral: str, start: int, end: int) -> AmountMatch:
        score = PRESENT if abs(value) in numeral_values(numeral) else SAME_DIGITS
        if numeral.isdigit() and has_leading_mark(self.text, start):
            start -= 1
            score = PRESENT if abs(value) == float(f"0.{numeral}") else min(score, PARTIAL)
        elif score == PRESENT and self._may_be_a_fragment(numeral, start, end):
            score = PARTIAL
        if score > SAME_DIGITS and not self._allows_sign_of(value, start, end):
            score = WRONG_SIGN
        return AmountMatch(start, end, score)

    def _allows_sign_of(self, value: float, start: int, end: int) -> bool:
        sign = sign_at(self.text, start, end).sign
        if sign is Sign.NONE:
            return value >= 0
        return value <= 0 or sign is not Sign.MINUS

    def _may_be_a_fragment(self, numeral: str, start: int, end: int) -> bool:
        return self._in_a_date_or_time(start, end) or self._in_a_spaced_numeral(numeral, start, end)

    def _in_a_date_or_time(self, start: int, end: int) -> bool:
        before, after = self.text[max(0, start - 2) : start], self.text[end : end + 2]
        if before[:1].isdigit() and before[1:] in ("/", ":"):
            return True
        if after[1:].isdigit() and after[0] in "/:":
            return True
        if "-" not in (before[1:], after[:1]):
            return False
        dates = _DASHED_DATE.finditer(self.text, max(0, start - _DATE_REACH), end + _DATE_REACH)
        return any(date.start() <= start < date.end() for date in dates)

    def _in_a_spaced_numeral(self, numeral: str, start: int, end: int) -> bool:
        may_be_first_group = len(numeral) <= _GROUP_SIZE and numeral.isdigit()
        if may_be_first_group and _LATER_GROUPS.match(self.text, end, end + _LATER_GROUPS_REACH):
            return True
        # "5 370,00" is one amount, but "2 100.00" is more often a quantity and a price.
        if "." in numeral or len(numeral.partition(",")[0]) != _GROUP_SIZE:
            return False
        return _EARLIER_GROUPS.search(self.text, max(0, start - _EARLIER_GROUPS_REACH), start) is not None
