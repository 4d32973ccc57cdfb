"""Rewrite parts of a text, and remember where each character of the result came from."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CELL_BREAK = "\t"
"""Separates the cells of a row. No number is grouped by it, so two cells never read as one number."""

SOFT_BREAK = "\v"
"""Stands for a `<br>` until it is known whether that is in a table, where it does not end the row."""


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str = ""


class Rewritten:
    """A text after some edits. All that no edit names is kept, so broken markup cannot lose any text."""

    def __init__(self, source: str, edits: Iterable[Edit]) -> None:
        pieces = []
        self._edits: list[Edit] = []
        position = 0
        for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
            # An edit inside another one, such as bold marks in an image's caption, has nothing left to do.
            if edit.start >= position:
                pieces += [source[position : edit.start], edit.replacement]
                self._edits.append(edit)
                position = edit.end
        self.text = "".join(pieces) + source[position:]

    def source_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the part of the source that gave these characters."""
        return self._source_of(start)[0], self._source_of(max(start, end - 1))[1]

    def offset_of(self, source_offset: int) -> int:
        """Return where a character of the source is now, or where it would be if it had been kept."""
        number = int(self._source_starts.searchsorted(source_offset, "right")) - 1
        if number < 0:
            return source_offset
        edit, start = self._edits[number], int(self._starts[number])
        if source_offset < edit.end:
            return start
        return start + len(edit.replacement) + source_offset - edit.end

    def _source_of(self, offset: int) -> tuple[int, int]:
        number = int(self._starts.searchsorted(offset, "right")) - 1
        if number >= 0:
            edit = self._edits[number]
            past_edit = offset - int(self._starts[number]) - len(edit.replacement)
            if past_edit < 0:
                return edit.start, edit.end
            offset = edit.end + past_edit
        return offset, offset + 1

    @cached_property
    def _source_starts(self) -> NDArray[np.intp]:
        return np.array([edit.start for edit in self._edits], np.intp)

    @cached_property
    def _starts(self) -> NDArray[np.intp]:
        """Where each edit's replacement starts in the new text."""
        growth = np.array([len(new) - (end - start) for start, end, new in self._edits], np.intp)
        starts: NDArray[np.intp] = self._source_starts + growth.cumsum() - growth
        return starts
