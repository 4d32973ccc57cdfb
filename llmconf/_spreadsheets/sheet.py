"""Find the header of a file and hold its cells by column."""

import gzip
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from llmconf._spreadsheets.grids import SEPARATORS, Grid, csv_grids, json_records, sheet_grids
from llmconf.errors import InputError

HEADER_WITHIN = 100
"""Rows from the top."""

ABSENT: Any = type("Absent", (), {"__repr__": lambda _: "ABSENT"})()
"""The cell of a column that the file, or one line of JSON, does not have. A blank cell is ""."""


def is_blank(cell: Any) -> bool:
    return cell is None or cell is ABSENT or (isinstance(cell, str) and not cell.strip())


def name_key(name: object) -> str:
    """What is left of a name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


@dataclass
class Sheet:
    name: str
    unit: str = "row"
    columns: dict[str, list[Any]] = field(default_factory=dict, repr=False)
    """The columns found, by canonical name. CSV cells are text; the other formats keep their types."""
    numbers: list[int] = field(default_factory=list, repr=False)
    """Each row's number in the file. Blank rows are left out."""
    ignored: list[str] = field(default_factory=list)
    """Headings that nobody asked for."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator["Row"]:
        return (Row(self, position) for position in range(len(self)))


@dataclass(frozen=True, slots=True)
class Row:
    table: Sheet
    position: int

    def __getitem__(self, column: str) -> Any:
        cells = self.table.columns.get(column)
        return cells[self.position] if cells else ABSENT

    @property
    def number(self) -> int:
        return self.table.numbers[self.position]

    @property
    def where(self) -> str:
        return f"{self.table.name} {self.table.unit} {self.number}"


class _Wanted(NamedTuple):
    columns: dict[str, list[str]]
    required: Sequence[str]
    other: Callable[[str], str | None] | None

    def match(self, headings: Sequence[Any]) -> list[str | None]:
        """The canonical name of each heading. A name's earlier aliases win over its later ones."""
        keys = [name_key(heading) for heading in headings]
        taken: dict[str, str] = {}
        for name, aliases in self.columns.items():
            if key := next((alias for alias in aliases if alias in keys and alias not in taken), None):
                taken[key] = name
        return [
            taken.get(key) or (self.other(str(heading)) if self.other and key else None)
            for heading, key in zip(headings, keys, strict=True)
        ]


def read_sheet(
    path: str | PathLike[str],
    *,
    columns: Mapping[str, Iterable[str]],
    required: Iterable[str] = (),
    other: Callable[[str], str | None] | None = None,
) -> Sheet:
    """Read a CSV, XLSX or JSON Lines file, plain or gzipped.

    `columns` gives each canonical name its aliases, best first. Case, spacing and punctuation do not
    matter. `other` may name any heading that is left, or return None to have it ignored.
    """
    name = Path(path).name
    keys = {column: [name_key(alias) for alias in (column, *more)] for column, more in columns.items()}
    wanted = _Wanted(keys, list(required), other)
    data = Path(path).read_bytes()
    if data.startswith(b"PK\x03\x04"):
        return _from_workbook(sheet_grids(data, name), name, wanted)
    try:
        text = (gzip.decompress(data) if name.lower().endswith(".gz") else data).decode("utf-8-sig")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name} is cut short or not gzipped") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f'{name} line {line} is not UTF-8; save the file as "CSV UTF-8" or XLSX') from None
    if not text.strip():
        raise InputError(f"{name} is empty")
    if re.match(r"\s*(\[\s*)?\{", text) or re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name.lower()):
        return _from_json(text, name, wanted)
    header = _find_header(csv_grids(text, name), name, wanted)[0]
    return _from_grid(csv_grids(text, name)[header.grid], name, header)


class _Header(NamedTuple):
    grid: str
    number: int
    headings: list[Any]
    names: list[str | None]

    @property
    def known(self) -> set[str]:
        return {name for name in self.names if name}


def _from_workbook(sheets: dict[str, Grid], name: str, wanted: _Wanted) -> Sheet:
    rows = {title: list(grid) for title, grid in sheets.items()}
    best, *others = _find_header({title: iter(grid) for title, grid in rows.items()}, name, wanted)
    if rival := next((other for other in others if len(other.known) >= min(len(best.known), 2)), None):
        raise InputError(
            f'{name}: the sheets "{best.grid}" and "{rival.grid}" both have these columns; '
            "join them, or hide the one that should not be read"
        )
    return _from_grid(iter(rows[best.grid]), name, best)


def _find_header(grids: dict[str, Grid], name: str, wanted: _Wanted) -> list[_Header]:
    """In each grid, the first row with the most known headings. The best comes first."""
    found = []
    for title, grid in grids.items():
        candidates = []
        with suppress(InputError):  # the wrong separator can leave a quote open
            for number, cells in islice(grid, HEADER_WITHIN):
                if not all(map(is_blank, cells)):
                    candidates.append(_Header(title, number, cells, wanted.match(cells)))
        if candidates:
            found.append(max(candidates, key=lambda row: (row.known >= {*wanted.required}, len(row.known))))
    if not found:
        raise InputError(f"{name} has no header in its first {HEADER_WITHIN} rows")
    found.sort(key=lambda row: (-len(row.known), -len(row.headings)))
    complete = [row for row in found if row.known and row.known >= {*wanted.required}]
    if not complete:
        raise _missing(name, found[0].known, wanted)
    return complete


def _missing(name: str, known: Iterable[str], wanted: _Wanted) -> InputError:
    missing = [column for column in wanted.required if column not in known]
    names = " and ".join(f'"{column}"' for column in missing or wanted.columns)
    return InputError(f"{name}: no column is headed {names}")


def _from_grid(grid: Grid, name: str, header: _Header) -> Sheet:
    places = _places(header.headings, header.names, f"{name} row {header.number}")
    table = Sheet(name, columns={column: [] for column in places})
    table.ignored = [
        str(h) for h, known in zip(header.headings, header.names, strict=True) if h and not known
    ]
    width = len(header.headings)
    for number, cells in grid:
        if number <= header.number or cells == header.headings or cells.count("") == len(cells):
            continue
        # In a workbook it is a note in the margin. In CSV, every cell after a stray separator has moved.
        if len(cells) > width and header.grid in set(SEPARATORS) and any(cells[width:]):
            raise InputError(
                f"{name} row {number} has {len(cells)} cells but the header has {width}; "
                f"put quotes around a value that holds {header.grid!r}"
            )
        table.numbers.append(number)
        for column, place in places.items():
            table.columns[column].append(cells[place] if place < len(cells) else "")
    return table


def _places(headings: Sequence[Any], names: Sequence[str | None], where: str) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        if name and places.setdefault(name, place) != place:
            raise InputError(
                f'{where}: "{headings[places[name]]}" and "{headings[place]}" are the same column'
            )
    return places


def _from_json(text: str, name: str, wanted: _Wanted) -> Sheet:
    table = Sheet(name, "line")
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    for number, record in json_records(text, name):
        keys, values = tuple(record), list(record.values())
        if keys not in layouts:
            names = wanted.match(keys)
            layouts[keys] = _places(keys, names, f"{name} line {number}")
            table.ignored += [k for k, n in zip(keys, names, strict=True) if not n and k not in table.ignored]
            for column in layouts[keys]:
                if column not in table.columns:
                    table.columns[column] = [ABSENT] * len(table)
        if record:
            places = layouts[keys]
            table.numbers.append(number)
            for column, cells in table.columns.items():
                cells.append(values[places[column]] if column in places else ABSENT)
    if not table.columns.keys() >= {*wanted.required}:
        raise _missing(name, table.columns, wanted)
    return table
