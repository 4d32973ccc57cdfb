"""Find the rows that a document prints more often than they were returned."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property

from llmconf._signals.grounding.misplaced import is_number
from llmconf._signals.grounding.printed_rows import PrintedRows
from llmconf._text.index import Span
from llmconf._text.normalize import alnum_lower
from llmconf._text.patterns import lazy_pattern
from llmconf._voting.votes import FieldVotes, RowVotes

_DIGITS = lazy_pattern("[0-9]+")

_PAGE_BREAK = 12
"""A table may go on after this many lines of footer and header."""

_MAX_MENTIONS = 50
"""How many places of a row's rarest value are looked at."""

_MAX_LINE = 2000
"""Only this much of a line is compared."""

_MAX_BLOCK = 100
"""How many lines above a row are compared, to tell whether its whole table is printed again."""


def rows_printed_again(rows: PrintedRows) -> dict[FieldVotes, list[Span]]:
    """Return, for each list, the lines that repeat one of its rows and that no returned row stands for."""
    repeated = [(field, row) for field in rows.lists() for row in field.rows if _may_repeat(rows, row)]
    if not repeated:
        return {}
    finder = _RepeatFinder(rows)
    found: dict[FieldVotes, list[Span]] = {}
    for field, row in repeated:
        for line in finder.unreturned_repeats(field, row):
            found.setdefault(field, []).append(rows.index.line_span(line))
    return found


def _may_repeat(rows: PrintedRows, row: RowVotes) -> bool:
    """Tell whether a row was found, and none of its values is printed only once."""
    for cell in row.cells:
        match = rows.matches[cell.candidates[0].index]
        if match and match.score == 1 and len(match.spans) == 1:
            return False
    return row in rows.anchors


def _values(row: RowVotes) -> tuple[Hashable, ...]:
    return tuple(cell.candidates[0].key for cell in row.cells)


class _RepeatFinder:
    def __init__(self, rows: PrintedRows) -> None:
        self.rows = rows
        self.line_of = rows.index.line_of
        self.returned = Counter(map(_values, rows.anchors))
        self._lines_of_list: dict[FieldVotes, list[int]] = {}

    def unreturned_repeats(self, field: FieldVotes, row: RowVotes) -> Iterator[int]:
        """Yield the lines that print this row again. Equal rows are counted together, and only once."""
        returned = self.returned.pop(_values(row), None)
        if returned is None:
            return
        line = self.line_of(self.rows.anchors[row][0])
        printed = self._lines_that_print(row, line, more_than=returned)
        for other in printed:
            if other not in self.row_lines and self._is_in_table(field, row, line, other):
                yield other

    def _lines_of_cells(self, row: RowVotes) -> dict[FieldVotes, int]:
        places = {cell: self.rows.places[cell.candidates[0].index] for cell in row.cells}
        return {
            cell: self.line_of(place[0])
            for cell, place in places.items()
            if place and self.rows.mentions(cell.candidates[0])
        }

    def _lines_that_print(self, row: RowVotes, line: int, more_than: int) -> list[int]:
        """Return the lines with the row's values and wording, if there are more than so many.

        Their other numbers, such as a position or a balance, may differ.
        """
        cell_lines = self._lines_of_cells(row)
        on_line = [self.rows.mentions(cell.candidates[0]) for cell, at in cell_lines.items() if at == line]
        rarest = min(on_line, key=len, default=[])
        lines = sorted({self.line_of(start) for start, _ in rarest[: more_than + _MAX_MENTIONS]})
        if len(row.cells) == 1:
            # A list of names is often a set, so only a name that is printed on the very next line counts.
            lines = [other for other in lines if other - 1 in lines or other + 1 in lines]
        if len(lines) <= more_than:
            return []
        wording = self._wording(line)
        printed = [
            other
            for other in lines
            if all(self._is_near(cell, other, at - line) for cell, at in cell_lines.items())
            and self._wording(other) == wording
        ]
        return printed if len(printed) > more_than else []

    def _is_near(self, cell: FieldVotes, line: int, distance: int) -> bool:
        """Look both ways, since between two equal rows a cell may have been placed in the wrong one."""
        return any(self.rows.is_on_line(cell.candidates[0], at) for at in {line + distance, line - distance})

    def _is_in_table(self, field: FieldVotes, row: RowVotes, line: int, repeat: int) -> bool:
        """Tell a repeated row from a page's header, a summary or a second copy of the document."""
        if self._repeats_its_surroundings(line, repeat):
            return False
        lines = self._list_lines(field)
        following = bisect_left(lines, repeat)
        nearest = min(lines[max(0, following - 1) : following + 1], key=lambda other: abs(other - repeat))
        cell_lines = self._lines_of_cells(row).values()
        height = max(cell_lines) - min(cell_lines) + 1
        low, high = sorted((nearest, repeat))
        if high - low > _PAGE_BREAK + height:
            return False
        if sum(bool(self._letters(other)) for other in range(low, high)) <= height:
            return True
        # Names and lone numbers recur in any document, and its first line may head every page.
        has_number = any(is_number(cell.candidates[0]) for cell in row.cells)
        return has_number and len(cell_lines) > 1 and line > 0

    def _repeats_its_surroundings(self, line: int, repeat: int) -> bool:
        """Tell whether the lines above are repeated too, up to one that is no row."""
        for step in range(1, min(line, repeat, abs(repeat - line) - 1, _MAX_BLOCK) + 1):
            above = self._letters(line - step)
            if above != self._letters(repeat - step):
                return False
            if above and above not in self._letters_of_rows:
                return True
        return False

    @cached_property
    def row_lines(self) -> set[int]:
        """The lines that the returned rows of all lists stand for."""
        lines = {self.line_of(start) for start, _ in self.rows.anchors.values()}
        for row in self.rows.anchors:
            lines.update(self._lines_of_cells(row).values())
        return lines

    @cached_property
    def _letters_of_rows(self) -> set[str]:
        return set(map(self._letters, self.row_lines))

    def _list_lines(self, field: FieldVotes) -> list[int]:
        if field not in self._lines_of_list:
            anchors = filter(None, map(self.rows.anchors.get, field.rows))
            self._lines_of_list[field] = sorted(self.line_of(start) for start, _ in anchors)
        return self._lines_of_list[field]

    def _letters(self, line: int) -> str:
        start, end = self.rows.index.line_span(line)
        return alnum_lower(self.rows.index.text[start : min(end, start + _MAX_LINE)])

    def _wording(self, line: int) -> str:
        return _DIGITS.sub("", self._letters(line))
