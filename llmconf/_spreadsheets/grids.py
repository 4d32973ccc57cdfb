"""The rows of a CSV file or a workbook, before anyone knows which row is the header."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

from llmconf._spreadsheets.writing import guarded_text
from llmconf.errors import InputError, LimitError

Grid = Iterable[tuple[int, list[Any]]]
"""Each row's number, as a spreadsheet shows it, and its cells."""

MAX_WORKBOOK_BYTES = 1_000_000_000
"""The limit on a workbook's size once it is unpacked."""

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\r\n"\0])', re.IGNORECASE)
# Programs write ="007" or '007 to keep a spreadsheet from reading text as a number or a formula.
_ESCAPED_TEXT = re.compile(r"""="(?P<formula>[^"]*)"|'(?P<digits>\d+)""")
_ZERO_PADDED_FORMAT = re.compile("00+")
# Two of openpyxl's data types.
_FORMULA, _NUMBER = "f", "n"


def csv_grids(text: str, name: str) -> dict[str, Grid]:
    """Split the text by each separator that it might use. Each grid can be read once."""
    declared = _SEPARATOR_LINE.match(text)
    separators = declared[1] if declared else _SEPARATORS
    return {separator: _csv_grid(text, separator, name) for separator in separators}


def _csv_grid(text: str, separator: str, name: str) -> Grid:
    ran_out = False

    def lines() -> Iterator[str]:
        nonlocal ran_out
        yield from io.StringIO(text.replace("\0", ""), newline="")
        ran_out = True

    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines(), delimiter=separator, skipinitialspace=True), 1):
            # Only an open quote makes the reader ask for a line past the end before it gives a row.
            # Its strict mode would say so too, but also refuses a title such as `"Q1" labels`.
            if ran_out:
                raise InputError(f"{name} row {number}: a quote opens here and is never closed")
            yield number, [_unescaped(cell.strip()) for cell in cells]
    except csv.Error as error:
        raise InputError(f"{name} row {number + 1}: {error}; is a quote left open?") from None


def _unescaped(cell: str) -> str:
    if cell.startswith(("=", "'")) and (match := _ESCAPED_TEXT.fullmatch(cell)):
        return match["digits"] or match["formula"]
    if cell.startswith("'") and guarded_text(cell[1:]) == cell:
        return cell[1:]
    return cell


def workbook_grids(data: bytes, name: str) -> dict[str, Grid]:
    """Return the visible sheets of a workbook, by title."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(part.file_size for part in archive.infolist())
        if size > MAX_WORKBOOK_BYTES:
            raise LimitError(f"{name} unpacks to over {MAX_WORKBOOK_BYTES:,} bytes; save it as CSV")
        with warnings.catch_warnings(action="ignore"):
            return {title: list(enumerate(rows, 1)) for title, rows in _values_by_sheet(data).items()}
    except LimitError:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part causes
        raise InputError(f"{name} is damaged or not an XLSX workbook ({type(error).__name__})") from error


def _values_by_sheet(data: bytes) -> dict[str, list[list[Any]]]:
    """openpyxl gives either formulas or their results, so a workbook with formulas is read twice."""
    sheets: dict[str, list[list[Any]]] = {}
    formula_columns: dict[tuple[str, int], list[int]] = {}
    for title, row, cells in _workbook_rows(data, results=False):
        sheets.setdefault(title, []).append([_value(cell) for cell in cells])
        if columns := [column for column, cell in enumerate(cells) if cell.data_type == _FORMULA]:
            formula_columns[title, row] = columns
    if formula_columns:
        for title, row, cells in _workbook_rows(data, results=True):
            for column in formula_columns.get((title, row), ()):
                sheets[title][row][column] = _formula_result(cells[column])
    return sheets


def _workbook_rows(data: bytes, *, results: bool) -> Iterator[tuple[str, int, tuple[Any, ...]]]:
    import openpyxl  # Imported late, because it is slow to load and only workbooks need it.

    book: Any = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results)
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Some programs declare too few rows.
            for row, cells in enumerate(sheet.iter_rows()):
                yield sheet.title, row, cells


def _formula_result(cell: Any) -> Any:
    # A formula that was never calculated must not pass for a blank cell.
    if cell.value is None and cell.data_type == _NUMBER:
        return "#UNCALCULATED!"
    return _value(cell)


def _value(cell: Any) -> Any:
    value = cell.value
    if value is None or isinstance(value, str):
        return (value or "").strip()
    if type(value) is int and _ZERO_PADDED_FORMAT.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value
