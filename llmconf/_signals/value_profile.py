"""What the history of a class remembers of a value, and compares with the values before it."""

import math
import re
from collections.abc import Hashable
from datetime import date
from typing import Any, NamedTuple

from llmconf._schema import Node
from llmconf._schema.equality import cents

_WORD = re.compile(r"[^\W\d_]+|\d+")

_MAX_CHARACTERS = 400
"""How much of a long text is split into words."""

_ROUND_CENTS = (100_000, 10_000, 1000, 100, 10, 5)
"""The steps that an amount can be a round multiple of, from the largest."""

_MONTHS_PER_QUARTER = 3


class Traits(NamedTuple):
    """Three coarse properties, which values of one field tend to share even when the values differ."""

    size: Hashable
    """A text's length or an amount's magnitude, in broad steps. For a date, its year."""
    start: Hashable
    """A text's first word, an amount's sign, or a date's quarter."""
    end: Hashable
    """A text's last word, how round an amount is, or whether a date is the first of its month."""


class ValueProfile(NamedTuple):
    field: str
    key: Hashable
    """It is None for null and for a list, which have no history."""
    words: tuple[str, ...] = ()
    traits: Traits | None = None


def profile_of(node: Node, value: Any, key: Hashable) -> ValueProfile:
    if node.is_collection:
        return ValueProfile(node.field, None)
    if isinstance(key, str) and isinstance(value, str):
        words = tuple(_WORD.findall(value[:_MAX_CHARACTERS].casefold())) or ("",)
        size = round(2 * math.log2(len(key)))
        return ValueProfile(node.field, key, words, Traits(size, _pattern(words[0]), _pattern(words[-1])))
    if isinstance(key, date):
        quarter = (key.year, (key.month - 1) // _MONTHS_PER_QUARTER)
        return ValueProfile(node.field, key, (), Traits(key.year, quarter, key.day == 1))
    amount = cents(key)
    if amount is None:
        return ValueProfile(node.field, key)
    size, negative = round(2 * math.log10(amount + 1)), str(key)[0] == "-"
    return ValueProfile(node.field, key, (), Traits(size, negative, _roundness(amount)))


def _pattern(word: str) -> str | int:
    """Runs of digits are alike if they are equally long."""
    return len(word) if word.isdigit() else word


def _roundness(amount: int) -> int:
    for step in _ROUND_CENTS:
        if amount % step == 0:
            return step
    return 1
