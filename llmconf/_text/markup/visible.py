"""The text that a person would see on the page, with the way back to the text that the user gave."""

import re
from collections.abc import Iterable

from llmconf._text.markup.edits import CELL_BREAK, SOFT_BREAK, Edit, Rewritten
from llmconf._text.markup.inline import inline_edits
from llmconf._text.markup.tables import pipe_edits, split_amount_edits
from llmconf._text.normalize import UNREAD_MARKS, non_ascii
from llmconf._text.patterns import lazy_pattern

_MAY_BE_UNREAD = lazy_pattern(rf"[{UNREAD_MARKS}\u200c\u200d]")
# Before a letter, a zero-width joiner or non-joiner is part of the spelling of Persian and Indian words.
_UNREAD = lazy_pattern(rf"[{UNREAD_MARKS}]+|[\u200c\u200d](?![^\W\d])")
_LINE_END = lazy_pattern("\n")


class VisibleText:
    """A text without its markup and invisible marks. Each row of a table is one line, with tabs in it.

    >>> visible = VisibleText("<tr><td>R&amp;D</td><td><b>1,2</b>40</td></tr>")
    >>> visible.text.split(), visible.source_span((1, 4))
    (['R&D', '1,240'], (8, 15))
    """

    def __init__(self, source: str) -> None:
        self.source = self.text = source
        self._steps: list[Rewritten] = []
        self._rewrite(pipe_edits(source))
        self._rewrite(inline_edits(self.text, has_table=bool(self._steps)))
        self.has_markup = bool(self._steps)
        if not self.text.isascii() and _MAY_BE_UNREAD.search(non_ascii(self.text)):
            self._rewrite(Edit(*marks.span()) for marks in _UNREAD.finditer(self.text))
        if CELL_BREAK in self.text:
            self._rewrite(split_amount_edits(self.text))
        self.differs = bool(self._steps)
        self._lines = self.text
        if self.has_markup and SOFT_BREAK in self.text:
            self._lines = "\n".join(map(_with_breaks_outside_cells, self.text.split("\n")))
            self.text = self.text.replace(SOFT_BREAK, "\n")

    def line_starts(self) -> list[int]:
        """Return where each line starts. A line break inside a cell does not end the line of its row."""
        return [0, *map(re.Match.end, _LINE_END.finditer(self._lines))]

    def source_span(self, span: tuple[int, int]) -> tuple[int, int]:
        """Return the part of the source that shows this part of the visible text."""
        for step in reversed(self._steps):
            span = step.source_span(*span)
        return span

    def shown_by(self, source_span: tuple[int, int]) -> str:
        """Return what a part of the source shows, even if it starts or ends inside a tag."""
        return self.text[slice(*self.visible_span(source_span))]

    def visible_span(self, source_span: tuple[int, int]) -> tuple[int, int]:
        start, end = source_span
        for step in self._steps:
            start, end = step.offset_of(start), step.offset_of(end)
        return start, end

    def _rewrite(self, edits: Iterable[Edit]) -> None:
        if listed := list(edits):
            self._steps.append(Rewritten(self.text, listed))
            self.text = self._steps[-1].text


def _with_breaks_outside_cells(line: str) -> str:
    return line if CELL_BREAK in line else line.replace(SOFT_BREAK, "\n")
