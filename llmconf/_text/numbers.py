"""Amounts as documents spell them: any grouping, either decimal mark, and the ways to write a minus.

No library reads a number without being told its locale, and one page can mix several.
"""

import re
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

_NUMBER = re.compile(r"[0-9]+(?:(?:[.,']|\xa0(?=[0-9]{3}(?![0-9])))[0-9]+)*")
_SPACED = re.compile(r"[1-9](?<![0-9.,:/][0-9])[0-9]{0,2}(?: [0-9]{3})+(?:[.,][0-9]+)?(?![0-9])")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,'\xa0])(?:[0-9]{2,3}\1)*[0-9]{3}")
_SYMBOL = "[$¢-¥฿₠-⃀￥]"
_CURRENCY = rf"(?:[A-Z]{{0,3}}{_SYMBOL}|(?:[A-Z][A-Za-z]{{1,2}}|zł|Kč|kr|lei|руб|грн|лв|[元円원])\.?)"
_MINUS_BEFORE = re.compile(rf"(.?)(?:-( ?){_CURRENCY}? ?|[△▲] ?)[\u200e\u200f]?\Z", re.DOTALL)
_MINUS_AFTER = re.compile(rf"(?: ?{_SYMBOL})?-(?![\w-])")
_OPEN = re.compile(rf"\( ?{_CURRENCY}? ?\Z")
_CLOSE = re.compile(rf" ?{_CURRENCY}? ?\)")
_CREDIT = re.compile(r" ?[CD]R\b", re.IGNORECASE)
_SIGN_HINT = re.compile(r"[-(△▲]|[CDcd][Rr]")
_DASHED_DATE = re.compile(r"[0-9]+-[0-9]+-[0-9]+")
_HEAD = re.compile(r"(?: [0-9]{3})+,[0-9]{2}(?![0-9.,])|(?: [0-9]{3}){2}(?![0-9.,])")
_TAIL = re.compile(r"(?<![0-9.,:/])[1-9][0-9]{0,2}(?: [0-9]{3})* \Z")

PARTIAL = 0.8
"""The grounding of digits that may belong to a longer number, a date or a time."""


class Amount(NamedTuple):
    start: int
    end: int
    quality: float
    """1 where the text says this number; less where it only comes close."""


@lru_cache(maxsize=65536)
def readings(spelled: str) -> tuple[float, ...]:
    """What a run of digits and marks may mean, unsigned. "1.234" has two readings, and "1.2.3" none."""
    if len(spelled) > 40:
        return ()
    if spelled.isdigit():
        return (int(spelled),)
    found: list[float] = []
    if _GROUPED.fullmatch(spelled):
        found.append(int(_digits(spelled)))
    mark = max(spelled.rfind("."), spelled.rfind(","))
    whole = spelled[:mark]
    decimal = mark > 0 and spelled[mark + 1 :].isdigit() and spelled[mark] not in whole
    if decimal and (whole.isdigit() or _GROUPED.fullmatch(whole)):
        found.append(float(f"{_digits(whole)}.{spelled[mark + 1 :]}"))
    return tuple(found)


def _digits(spelled: str) -> str:
    return spelled.replace(".", "").replace(",", "").replace("'", "").replace("\xa0", "").replace(" ", "")


@lru_cache(maxsize=65536)
def significant(spelled: str) -> str:
    """The digits that stay the same when a decimal mark is lost or misread."""
    return _digits(spelled).strip("0")


class Amounts:
    """Every number in a text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.spans: dict[str, list[tuple[int, int]]] = {}
        for pattern in (_NUMBER, _SPACED):
            for found in pattern.finditer(text):
                self.spans.setdefault(found[0], []).append(found.span())
        self.by_digits: dict[str, list[str]] = {}
        for spelled in list(self.spans):
            if spelled.count(",") > 1 and not readings(spelled.replace(" ", "\xa0")):
                self._split(spelled)
        for spelled in self.spans:
            self.by_digits.setdefault(significant(spelled), []).append(spelled)

    def _split(self, spelled: str) -> None:
        """Read "2,4.50,9.00" as the row of a CSV file that it is."""
        for start, _ in self.spans[spelled]:
            for part in spelled.split(","):
                self.spans.setdefault(part, []).append((start, start + len(part)))
                start += len(part) + 1

    def in_cents(self, most: int) -> set[int] | None:
        """The numbers printed with a decimal or grouping mark: the page's amounts. None if there are more."""
        marked = list(islice((spelled for spelled in self.spans if not spelled.isdigit()), most + 1))
        amounts = {round(value * 100) for spelled in marked for value in readings(spelled)[:1]} - {0}
        return amounts if len(marked) <= most else None

    def of_length(self, length: int) -> dict[str, str]:
        """The digits of each number printed with this many, by its spelling."""
        return self._lengths.get(length, {})

    @cached_property
    def _lengths(self) -> dict[int, dict[str, str]]:
        lengths: dict[int, dict[str, str]] = {}
        for spelled in self.spans:
            digits = _digits(spelled)
            lengths.setdefault(len(digits), {})[spelled] = digits
        return lengths

    def find(self, value: float, digits: str) -> list[Amount]:
        """The places with these significant digits, in order."""
        size, found = abs(value), []
        for spelled in self.by_digits.get(digits, ()):
            meant = size in readings(spelled.replace(" ", "\xa0"))
            for start, end in self.spans[spelled]:
                if spelled.isdigit() and self._after_point(start):
                    start -= 1
                    exact = size == float(f"0.{spelled}")
                    quality = 1.0 if exact else PARTIAL if meant else 0.5
                else:
                    quality = self._standing(start, end, spelled) if meant else 0.5
                if value and quality > 0.5 and (value < 0) not in self._negative(start, end, spelled):
                    quality = 0.6
                found.append(Amount(start, end, quality))
        return sorted(found)

    def _after_point(self, start: int) -> bool:
        before = self.text[max(0, start - 2) : start]
        return before.endswith(".") and (len(before) == 1 or before[0] in " \n\t$€£(-:")

    def _standing(self, start: int, end: int, spelled: str) -> float:
        before, after = self.text[max(0, start - 2) : start], self.text[end : end + 2]
        if before[:1].isdigit() and before[1:] in ("/", ":"):
            return PARTIAL
        if after[1:].isdigit() and after[0] in "/:":
            return PARTIAL
        if "-" in (before[1:], after[:1]):
            dates = _DASHED_DATE.finditer(self.text, max(0, start - 8), end + 8)
            if any(found.start() <= start < found.end() for found in dates):
                return PARTIAL
        if len(spelled) < 4 and spelled.isdigit() and _HEAD.match(self.text, end, end + 20):
            return PARTIAL
        # "5 370,00" is one amount, but "2 100.00" is more often a quantity and a price.
        grouped = before[:1].isdigit() and "." not in spelled and len(spelled.partition(",")[0]) == 3
        return PARTIAL if grouped and _TAIL.search(self.text, max(0, start - 16), start) else 1.0

    def _negative(self, start: int, end: int, spelled: str) -> tuple[bool, ...]:
        """The signs that the text allows."""
        text, low = self.text, max(0, start - 9)
        if not _SIGN_HINT.search(text, low, end + 3):
            return (False,)
        if minus := _MINUS_BEFORE.search(text, low, start):
            if minus[1].isdigit():
                return (False,)
            # A dash that stands apart or clings to a word may be mere punctuation, but CJK has no spaces.
            clings = minus[1] == "-" or (minus[1].isalpha() and minus[1] < "\u2e80")
            return (False, True) if minus[2] or clings else (True,)
        if _MINUS_AFTER.match(text, end):
            return (True,)
        if _OPEN.search(text, low, start) and _CLOSE.match(text, end):
            # "three (3) years" is no loss.
            return (False, True) if len(spelled) < 3 else (True,)
        return (False, True) if _CREDIT.match(text, end) else (False,)
