"""A file's rows of cells, before anyone knows which row is the header."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from llmconf.errors import InputError, LimitError

Grid = Iterator[tuple[int, list[Any]]]
"""Each row's number, as a spreadsheet shows it, and its cells."""

MAX_WORKBOOK_BYTES = 1_000_000_000
"""Unpacked."""
SEPARATORS = ",;\t|"

_ONE_A_LINE = "expected one JSON object on each line"
# The ways that programs keep a spreadsheet from reading text as a number or a formula.
_GUARDED = re.compile(r"""="([^"]*)"|'(\d+|\s*[=+\-@].*)""", re.DOTALL)


def csv_grids(text: str, name: str) -> dict[str, Grid]:
    """The text split by each separator that it might use."""
    hint = re.match(r'"?sep=([^\r\n"\0])', text, re.IGNORECASE)
    return {separator: _csv_grid(text, separator, name) for separator in (hint[1] if hint else SEPARATORS)}


def _csv_grid(text: str, separator: str, name: str) -> Grid:
    # Strict mode refuses a title such as `"Q1" labels`, so a last row of NUL shows an open quote instead.
    lines = io.StringIO(text.replace("\0", "") + "\n\0", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if cells and cells[-1].endswith("\0"):
                if cells != ["\0"]:
                    raise InputError(f"{name} row {number}: a quote opens here and is never closed")
                return
            yield number, [_unguarded(cell.strip()) for cell in cells]
    except csv.Error as error:
        raise InputError(f"{name} row {number + 1}: {error}; is a quote left open?") from None


def _unguarded(cell: str) -> str:
    if cell.startswith(("=", "'")) and (match := _GUARDED.fullmatch(cell)):
        return match[match.lastindex or 0]
    return cell


def sheet_grids(data: bytes, name: str) -> dict[str, Grid]:
    """The visible sheets of a workbook, by title."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(part.file_size for part in archive.infolist())
        if size > MAX_WORKBOOK_BYTES:
            raise LimitError(f"{name} unpacks to over {MAX_WORKBOOK_BYTES:,} bytes; save it as CSV")
        with warnings.catch_warnings(action="ignore"):
            return {title: enumerate(rows, 1) for title, rows in _sheets(data).items()}
    except LimitError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part causes
        raise InputError(f"{name} is damaged or not an XLSX workbook ({type(error).__name__})") from error


def _sheets(data: bytes) -> dict[str, list[list[Any]]]:
    sheets: dict[str, list[list[Any]]] = {}
    formulas = set()
    for title, row, cells in _sheet_rows(data, results=False):
        sheets.setdefault(title, []).append([_value(cell) for cell in cells])
        formulas |= {(title, row, column) for column, cell in enumerate(cells) if cell.data_type == "f"}
    for title, row, cells in _sheet_rows(data, results=True) if formulas else ():
        for column, cell in enumerate(cells):
            if (title, row, column) in formulas:
                # A formula that was never calculated must not pass for a blank cell.
                missing = cell.value is None and cell.data_type == "n"
                sheets[title][row][column] = "#UNCALCULATED!" if missing else _value(cell)
    return sheets


def _sheet_rows(data: bytes, *, results: bool) -> Iterator[tuple[str, int, tuple[Any, ...]]]:
    import openpyxl

    book: Any = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results)
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # some programs declare too few rows
            for row, cells in enumerate(sheet.iter_rows()):
                yield sheet.title, row, cells


def _value(cell: Any) -> Any:
    value = cell.value
    if value is None or isinstance(value, str):
        return (value or "").strip()
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def json_records(text: str, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    # Not splitlines(): JSON allows U+2028 and the like inside a string.
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too large or too deep")
            raise InputError(f"{name} line {number}: not valid JSON ({cause}); {_ONE_A_LINE}") from None
        if not isinstance(record, dict):
            raise InputError(f"{name} line {number}: {_ONE_A_LINE}")
        yield number, record
