"""The values that a typed number can have, under each decimal mark."""

import re
import unicodedata
from decimal import Decimal

MARKS = {"point": ".", "comma": ","}

_SIGNS = str.maketrans("−–‒’٫٬", "---'.'")
_PARTS = re.compile(
    r"([^\d.,]*(?:(?<=[^\W\d_])\.[^\d.,]*)?)([.,]?\d(?:[\d.,' ]*\d)?)([eE][+-]?\d{1,3})?(\D*)"
)
# Currencies that are written in letters other than their ISO code.
_LETTERED = {"kr", "rp", "rm", "rs", "fr", "sfr", "zł", "kč", "ft", "lei", "tl", "r", "руб", "円", "元", "원"}


def _digits(mark: str) -> re.Pattern[str]:
    group = "[" + ".,' ".replace(mark, "") + "]"
    western = rf"[1-9]\d{{0,2}}({group})\d{{3}}(?:\1\d{{3}})*"
    indian = rf"[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return re.compile(rf"(?:\d*|{western}|{indian})(?:[{mark}]\d+)?")


_DIGITS = {name: _digits(mark) for name, mark in MARKS.items()}


def number_readings(text: str) -> dict[str, Decimal]:
    """By decimal mark: "1,5" has one reading, "1,500" two that differ, and "about 2" none."""
    parts = _PARTS.fullmatch(unicodedata.normalize("NFKC", text).translate(_SIGNS))
    if not parts or len(text) > 100:
        return {}
    before, digits, exponent, after = parts.groups("")
    sign = _sign(before, re.sub(r"^[.,](--?|(?=\s*$))", "", after))  # 12,- is a whole amount
    if sign is None:
        return {}
    return {
        name: Decimal(sign + re.sub(rf"[^\d{mark}]", "", digits).replace(mark, ".") + exponent)
        for name, mark in MARKS.items()
        if _DIGITS[name].fullmatch(digits)
    }


def _sign(before: str, after: str) -> str | None:
    """What the marks around the digits come to. None where they may change the value, as in "12k"."""
    if not before and not after:
        return ""
    marks = []
    for side in (before, after):
        if (word := re.sub(r"[-+()%\s]", "", side)) and not _is_currency(word):
            return None
        marks.append(re.sub(r"[^-+()]", "", side))
    signs = {("", ""): "", ("+", ""): "", ("-", ""): "-", ("", "-"): "-", ("(", ")"): "-"}
    return signs.get((marks[0], marks[1]))


def _is_currency(word: str) -> bool:
    if unicodedata.category(word[-1]) == "Sc":
        return bool(re.fullmatch(r"[A-Z]{0,3}[^¢]", word))
    from babel.core import get_global

    return word.rstrip(".").casefold() in _LETTERED or word.upper() in get_global("all_currencies")
