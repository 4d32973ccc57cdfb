"""Find a sheet's header, and the wanted column that each of its headings names."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from llmconf._spreadsheets.grids import Grid
from llmconf._spreadsheets.sheet import is_blank
from llmconf._text.normalize import name_key
from llmconf.errors import InputError

HEADER_WITHIN = 100
"""The header is among this many rows from the top."""


class Header(NamedTuple):
    number: int
    """Its row's number in the file."""
    headings: Sequence[Any]
    columns: list[str | None]
    """The canonical name of each heading, or None for one that is not wanted."""

    @property
    def matched(self) -> set[str]:
        return {column for column in self.columns if column}

    @property
    def ignored(self) -> list[str]:
        pairs = zip(self.headings, self.columns, strict=True)
        return [str(heading) for heading, column in pairs if heading and not column]

    def positions(self, where: str) -> dict[str, int]:
        """Return each wanted column's position in a row. Two headings for one column are an error."""
        positions: dict[str, int] = {}
        for position, column in enumerate(self.columns):
            if column in positions:
                first, second = self.headings[positions[column]], self.headings[position]
                raise InputError(f'{where}: "{first}" and "{second}" are the same column')
            if column:
                positions[column] = position
        return positions


class WantedColumns:
    """The columns that a caller asks for. `read_sheet` describes the arguments."""

    def __init__(
        self,
        aliases: Mapping[str, Iterable[str]],
        required: Iterable[str],
        other: Callable[[str], str | None] | None,
    ) -> None:
        self._keys = {column: [name_key(name) for name in (column, *aliases[column])] for column in aliases}
        self._required = list(required)
        self._other = other

    def header(self, number: int, headings: Sequence[Any]) -> Header:
        """Read a row as a header."""
        keys = [name_key(heading) for heading in headings]
        column_by_key = self._assign(keys)
        columns = []
        for heading, key in zip(headings, keys, strict=True):
            column = column_by_key.get(key)
            if column is None and key and self._other:
                column = self._other(str(heading))
            columns.append(column)
        return Header(number, headings, columns)

    def _assign(self, heading_keys: list[str]) -> dict[str, str]:
        """Give each column the heading that is its earliest alias, unless another column has taken it."""
        column_by_key: dict[str, str] = {}
        for column, alias_keys in self._keys.items():
            for key in alias_keys:
                if key in heading_keys and key not in column_by_key:
                    column_by_key[key] = column
                    break
        return column_by_key

    def missing(self, columns: Collection[str]) -> list[str]:
        return [column for column in self._required if column not in columns]

    def missing_error(self, file_name: str, columns: Collection[str]) -> InputError:
        names = " and ".join(f'"{column}"' for column in self.missing(columns) or self._keys)
        return InputError(f"{file_name}: no column is headed {names}")


def find_headers(grids: Mapping[str, Grid], file_name: str, wanted: WantedColumns) -> dict[str, Header]:
    """Return the header of each grid that has the required columns. The best comes first."""
    headers = {}
    for key, grid in grids.items():
        if header := _best_row(grid, wanted):
            headers[key] = header
    if not headers:
        raise InputError(f"{file_name} has no header in its first {HEADER_WITHIN} rows")
    ranked = sorted(headers, key=lambda key: (-len(headers[key].matched), -len(headers[key].headings)))
    complete = {}
    for key in ranked:
        if headers[key].matched and not wanted.missing(headers[key].matched):
            complete[key] = headers[key]
    if not complete:
        raise wanted.missing_error(file_name, headers[ranked[0]].matched)
    return complete


def _best_row(grid: Grid, wanted: WantedColumns) -> Header | None:
    """Return the first row with the most wanted headings, preferring one with all the required ones."""
    rows = []
    with suppress(InputError):  # The wrong separator can leave a quote open.
        for number, cells in islice(grid, HEADER_WITHIN):
            if not all(map(is_blank, cells)):
                rows.append(wanted.header(number, cells))
    return max(rows, key=lambda row: (not wanted.missing(row.matched), len(row.matched)), default=None)
