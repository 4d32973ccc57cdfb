"""The one definition of "equal": two values of a field are equal when their keys are."""

import json
import re
import unicodedata
from collections.abc import Callable, Hashable
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Any

from llmconf._text.dates import find_dates

Key = Callable[[Any], Hashable]
"""Gives None for null, absent and blank."""

_NOT_ALNUM = re.compile(r"[\W_]+")
# Soft hyphens, zero-width spaces and direction marks print as nothing.
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


def fold(text: str) -> str:
    """The same text whatever its Unicode form or case."""
    if text.isascii():
        return text.lower()
    # Turkish İ folds to an i with a second dot.
    folded = unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")
    return unicodedata.normalize("NFKC", folded).translate(_INVISIBLE)


def letters_and_digits(folded: str) -> str:
    if folded.isascii():
        return _NOT_ALNUM.sub("", folded)
    # Vowel signs in Hindi or Thai are marks, and words differ by them.
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LNM")


def any_key(value: Any) -> Hashable:
    """For a value of no declared type, and for whatever does not fit its type."""
    if isinstance(value, str):
        return " ".join(fold(value).split()) or None
    if isinstance(value, bool):
        return ("boolean", value)
    if isinstance(value, list):
        return ("list", *map(any_key, value)) if value else None
    if isinstance(value, dict):
        return (
            frozenset((k, key) for k, child in value.items() if (key := any_key(child)) is not None) or None
        )
    return value  # type: ignore[no-any-return]


def exact_key(value: Any) -> Hashable:
    return (value if value.strip() else None) if isinstance(value, str) else any_key(value)


def alnum_key(value: Any) -> Hashable:
    return (letters_and_digits(fold(value)) or None) if isinstance(value, str) else any_key(value)


def number_key(value: Any) -> Hashable:
    if type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    try:
        number = Decimal(value) if isinstance(value, str) else None
    except InvalidOperation:
        number = None
    if number is None or not number.is_finite() or abs(number.adjusted()) > 300:
        return any_key(value)
    # A float where that loses nothing, so that "41.20" meets 41.2.
    return float(number) if Decimal(repr(float(number))) == number else number


def boolean_key(value: Any) -> Hashable:
    """Pydantic also takes 1 and "true"."""
    key = any_key(value)
    return ("boolean", key in (1, "true")) if key in (0, 1, "true", "false") else key


def cents(key: Hashable) -> int | None:
    """The size of an amount in hundredths. None for any other key."""
    if isinstance(key, int | float | Decimal) and -1e15 < key < 1e15:
        return abs(round(float(key) * 100))
    return None


def date_key(value: Any) -> Hashable:
    if not isinstance(value, str):
        return any_key(value)
    text = value.strip()
    try:
        return date.fromisoformat(text.removesuffix("Z").removesuffix("T00:00:00"))
    except ValueError:
        for start, end, readings in find_dates(text):
            if len(readings) == 1 and end - start >= len(text.rstrip(".")):
                try:
                    return date(*readings[0])
                except ValueError:
                    break
    return any_key(value)


def _iso_key(parse: Callable[[str], Hashable], value: Any) -> Hashable:
    try:
        return parse(value.strip().upper())
    except (ValueError, AttributeError):
        return any_key(value)


_BY_KIND: dict[str, Key] = {
    "number": number_key,
    "integer": number_key,
    "boolean": boolean_key,
    "date": date_key,
    "datetime": partial(_iso_key, datetime.fromisoformat),
    "time": partial(_iso_key, time.fromisoformat),
    "enum": exact_key,
}
MATCHES: dict[str, Key] = {"exact": exact_key, "alnum": alnum_key}


def key_for(kind: str, match: str | None) -> Key:
    # Dropping the punctuation of an amount would make 12.00 equal to 1200.
    if match == "exact" or (match == "alnum" and kind not in ("number", "integer")):
        return MATCHES[match]
    return _BY_KIND.get(kind, any_key)


def as_text(value: Any) -> str:
    """A value as it is shown to a person."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
