"""What past reviews of a class say of a value: confirmed, corrected, or close to a confirmed one."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from llmconf._schema import Node
from llmconf._schema.equality import cents
from llmconf._signals.context import NAN, Features

NAMES = (
    "history",
    "confirmed",
    "confirmations",
    "corrected",
    "unseen",
    "near_miss",
    "near_miss_edits",
    "near_miss_weight",
    "near_miss_digits",
    "part_of_confirmed",
    "rival_confirmed",
    "known_words",
    "new_words",
    "misspelt_words",
    "corrected_words",
    "usual_size",
    "usual_start",
    "usual_end",
)

_UNMEASURED = (NAN,) * len(NAMES)
_WORD = re.compile(r"[^\W\d_]+|\d+")
_NOT_DIGIT = re.compile(r"\D+")
_BLOCK = 150
"""How many of the latest values or words that start or end alike are compared with a new one."""


class Value(NamedTuple):
    """What history compares of a value."""

    field: str
    key: Hashable
    words: tuple[str, ...] = ()
    traits: tuple[Hashable, ...] = ()
    """Its size, how it starts and how it ends."""


class Review(NamedTuple):
    right: Value
    wrong: Value | None
    """What was returned, if that was corrected."""


def describe(node: Node, value: Any, key: Hashable) -> Value:
    if isinstance(key, str) and isinstance(value, str):
        words = tuple(_WORD.findall(value[:400].casefold())) or ("",)
        first, last = (len(word) if word.isdigit() else word for word in (words[0], words[-1]))
        return Value(node.field, key, words, (round(2 * math.log2(len(key))), first, last))
    if isinstance(key, date):
        return Value(node.field, key, (), (key.year, (key.year, (key.month - 1) // 3), key.day == 1))
    if not node.item and (amount := cents(key)) is not None:
        roundness = next((step for step in (100_000, 10_000, 1000, 100, 10, 5) if amount % step == 0), 1)
        return Value(node.field, key, (), (round(2 * math.log10(amount + 1)), str(key)[0] == "-", roundness))
    return Value(node.field, None if node.item else key)


def review_of(node: Node, returned: Any, truth: Any, correct: bool) -> Review:
    given = describe(node, returned, node.key(returned))
    return Review(given, None) if correct else Review(describe(node, truth, node.key(truth)), given)


class _Spellings:
    """Texts with their counts, found again by a near spelling in constant time."""

    def __init__(self, edge: int) -> None:
        self.edge = edge
        self.counts: dict[Hashable, int] = {}
        self.blocks: dict[str, dict[str, None]] = {}

    def _blocks_of(self, text: str) -> tuple[str, str]:
        return "<" + text[: self.edge], ">" + text[-self.edge :]

    def add(self, key: Hashable, step: int) -> None:
        before = self.counts.get(key, 0)
        _count(self.counts, key, step)
        if isinstance(key, str) and (before == 0 or before + step == 0):
            for name in self._blocks_of(key):
                block = self.blocks.setdefault(name, {})
                if step > 0:
                    block[key] = None
                elif block.pop(key) is None and not block:
                    del self.blocks[name]

    def nearest(self, text: str, most_edits: int) -> tuple[str, int] | None:
        """For a text that is not among them."""
        near: list[str] = []
        for name in self._blocks_of(text):
            near += islice(reversed(self.blocks.get(name, ())), _BLOCK)
        found = near and process.extractOne(text, near, scorer=Levenshtein.distance, score_cutoff=most_edits)
        return (found[0], int(found[1])) if found else None


def _count(counts: dict[Any, int], key: Hashable, step: int) -> None:
    if total := counts.get(key, 0) + step:
        counts[key] = total
    else:
        del counts[key]


class _Field:
    def __init__(self) -> None:
        self.size = 0
        self.right, self.words = _Spellings(4), _Spellings(2)
        self.wrong: dict[Hashable, int] = {}
        self.wrong_words: dict[str, int] = {}
        self.traits: dict[tuple[int, Hashable], int] = {}

    def add(self, review: Review, step: int) -> None:
        right, wrong = review
        if right.key is not None:
            self.size += step
            self.right.add(right.key, step)
            for word in set(right.words):
                self.words.add(word, step)
            for trait in enumerate(right.traits):
                _count(self.traits, trait, step)
        if wrong and wrong.key is not None:
            _count(self.wrong, wrong.key, step)
            for word in set(wrong.words).difference(right.words):
                _count(self.wrong_words, word, step)

    def measure(self, value: Value, rival: bool) -> Features:
        right, wrong = self.right.counts.get(value.key, 0), self.wrong.get(value.key, 0)
        # A value never seen is suspect only in a field whose values tend to come back.
        recurrence = (self.size - len(self.right.counts)) / (self.size + 5)
        near = (0.0,) * 5 if right else self._near(value.key)
        usual = [
            math.log((self.traits.get(trait, 0) + 1) / (self.size / 10 + 1)) / 2
            for trait in enumerate(value.traits)
        ]
        return (
            right / (right + wrong) if right or wrong else 0.25 if near[0] > 0.75 else NAN,
            right > 0,
            math.log(min(right, 10) or 1),
            wrong / (wrong + right + 0.5),
            0.0 if right else recurrence,
            *near,
            rival and not right,
            *(self._words(value.words, right > 0) if value.words else (0.0,) * 4),
            *(usual or (0.0,) * 3),
        )

    def _near(self, key: Hashable) -> Features:
        if (
            not isinstance(key, str)
            or not 3 < len(key) < 500
            or not (found := self.right.nearest(key, len(key) // 2))
        ):
            return (0.0,) * 5
        other, edits = found
        close = max(0.0, 1 - 2.5 * edits / max(len(key), len(other)))
        weight = math.log(min(self.right.counts[other], 10))
        digits = _NOT_DIGIT.sub("", key) != _NOT_DIGIT.sub("", other)
        return close, 1 / edits, close * weight, close * digits, key in other or other in key

    def _words(self, words: tuple[str, ...], confirmed: bool) -> Features:
        counts = self.words.counts
        new = [word for word in words if word not in counts]
        misspelt = sum(
            len(w) > 3 and not w.isdigit() and self.words.nearest(w, 1) is not None for w in new[:8]
        )
        blamed = max(
            (n / (n + counts.get(w, 0) + 1) for w in words if (n := self.wrong_words.get(w))), default=0
        )
        trust = self.size / (self.size + 30)
        known = 0.0 if confirmed else 1 - len(new) / len(words)
        return known, trust * math.log1p(len(new)), math.log1p(misspelt), blamed


class History:
    """The reviews of one class. Not safe for threads."""

    def __init__(self) -> None:
        self._fields: dict[str, _Field] = {}
        self._out: set[int] = set()

    def add(self, reviews: Iterable[Review], step: int = 1) -> None:
        for review in reviews:
            if review.right.field not in self._fields:
                self._fields[review.right.field] = _Field()
            self._fields[review.right.field].add(review, step)

    @contextmanager
    def without(self, reviews: Sequence[Review]) -> Iterator[None]:
        """A document must never be scored by its own labels."""
        # Two documents share a review when it has the id of one and the text of the other.
        fresh = {id(review): review for review in reviews if id(review) not in self._out}
        self._out.update(fresh)
        self.add(fresh.values(), -1)
        try:
            yield
        finally:
            self.add(fresh.values())
            self._out.difference_update(fresh)

    def measure(self, values: Sequence[Value], slots: Sequence[int]) -> list[Features]:
        """`slots` gives the same number to values that compete for one field."""
        if not self._fields:
            return [_UNMEASURED] * len(values)
        fields = [self._fields.get(value.field) for value in values]
        confirmed = Counter(
            slot
            for value, field, slot in zip(values, fields, slots, strict=True)
            if field and value.key in field.right.counts
        )
        return [
            field.measure(value, slot in confirmed)
            if field and field.size and value.key is not None
            else _UNMEASURED
            for value, field, slot in zip(values, fields, slots, strict=True)
        ]
