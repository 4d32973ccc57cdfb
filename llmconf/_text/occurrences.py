"""Substring search whose cost does not grow with the text, for long tables in long documents."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

_GRAM = 3
_LONG = 50_000
_SCANS = 300
"""A text longer than `_LONG` is indexed after this many searches, which cost about as much as the index."""


def _grams(text: str) -> NDArray[np.uint32]:
    """A hash of the `_GRAM` characters at each offset."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    return (codes[:-2] * np.uint32(1621) + codes[1:-1]) * np.uint32(1621) + codes[2:]


class Occurrences:
    def __init__(self, text: str) -> None:
        self.text = text
        self._searches = 0

    @cached_property
    def _index(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.int32]]:
        grams = _grams(self.text)
        order = grams.argsort(kind="stable").astype(np.int32)
        return grams, grams[order], order

    def of(self, needle: str) -> Iterator[int]:
        """Every offset of the needle, in order."""
        self._searches += 1
        if len(self.text) > _LONG and self._searches > _SCANS and len(needle) >= _GRAM:
            yield from (at for at in self._likely(needle) if at >= 0 and self.text.startswith(needle, at))
            return
        at = -1
        while (at := self.text.find(needle, at + 1)) >= 0:
            yield at

    def _likely(self, needle: str) -> Iterator[int]:
        """The offsets at which the needle's two rarest grams both fit."""
        grams, ordered, order = self._index
        own = _grams(needle[:64])
        low, high = ordered.searchsorted(own), ordered.searchsorted(own, "right")
        rarest = (high - low).argsort()[:2].tolist()
        first, second = rarest[0], rarest[-1]
        for start in range(low[first], high[first], 2000):
            starts = order[start : min(start + 2000, high[first])] - first
            yield from starts[grams.take(starts + second, mode="clip") == own[second]].tolist()
