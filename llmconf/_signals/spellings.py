"""Counts of values, in which a text can also be found by a near spelling, in constant time."""

from collections.abc import Hashable
from itertools import islice
from typing import Any, NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

_MAX_COMPARED = 150
"""How many of the latest texts that start alike, and that end alike, are compared with a new one."""


class NearSpelling(NamedTuple):
    text: str
    edits: int


def change_count(counts: dict[Any, int], key: Hashable, change: int) -> int:
    """Add to a count and return it. A key whose count falls to 0 is dropped."""
    count = counts.get(key, 0) + change
    if count:
        counts[key] = count
    else:
        del counts[key]
    return count


class Spellings:
    """Texts are grouped by their first and by their last `affix_length` characters."""

    def __init__(self, affix_length: int) -> None:
        self.counts: dict[Hashable, int] = {}
        self._affix_length = affix_length
        # The inner dicts serve as sets that keep their order.
        self._groups: dict[str, dict[str, None]] = {}

    def change(self, key: Hashable, change: int) -> None:
        """Count a value once more (1) or once less (-1)."""
        count = change_count(self.counts, key, change)
        if not isinstance(key, str):
            return
        if count == change:
            self._add_to_groups(key)
        elif count == 0:
            self._remove_from_groups(key)

    def nearest(self, text: str, max_edits: int) -> NearSpelling | None:
        """Find the closest spelling to a text that is not itself counted."""
        others: list[str] = []
        for affix in self._affixes(text):
            others += islice(reversed(self._groups.get(affix, ())), _MAX_COMPARED)
        if not others:
            return None
        best = process.extractOne(text, others, scorer=Levenshtein.distance, score_cutoff=max_edits)
        return NearSpelling(best[0], int(best[1])) if best else None

    def _affixes(self, text: str) -> tuple[str, str]:
        return "<" + text[: self._affix_length], ">" + text[-self._affix_length :]

    def _add_to_groups(self, text: str) -> None:
        for affix in self._affixes(text):
            self._groups.setdefault(affix, {})[text] = None

    def _remove_from_groups(self, text: str) -> None:
        for affix in self._affixes(text):
            del self._groups[affix][text]
            if not self._groups[affix]:
                del self._groups[affix]
