"""Write rows to CSV or a workbook, in cells that a spreadsheet neither runs nor changes."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

Cell = str | int | float | bool | None

# These are Excel's limits.
MAX_SHEET_ROWS = 1_048_576
MAX_CELL_CHARACTERS = 32_767

ROUNDED_FROM = 1e11
"""A spreadsheet shows a number of twelve or more digits, and saves it to CSV, as 1.23457E+11."""

CUT_MARK = " [cut]"

_NARROWEST_COLUMN, _WIDEST_COLUMN = 14, 40

# A spreadsheet would run this as a formula, strip it of its zeros, or round it.
# In East Asian settings, the full-width signs start a formula too.
_CHANGED_BY_SPREADSHEETS = re.compile(
    r"\s*[=+\-@＝＋－＠]|\s*(0\d+([.,]\d+)?|\d{12,}([.,]\d+)?|\d+([.,]\d+)?[Ee][+-]?\d+)\s*$"
)
_NOT_IN_CSV = re.compile("[\x00\ud800-\udfff]")
# XML can hold none of these. A workbook spells them as _x0001_, so a text like that is escaped too.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Written(NamedTuple):
    rows: int
    cut_cells: int = 0
    """How many texts were longer than a workbook's cell."""


def guarded_text(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would change when it opens a CSV file."""
    return f"'{text}" if _CHANGED_BY_SPREADSHEETS.match(text) else text


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Written:
    # The quotes keep a cell whole where a spreadsheet splits on ";".
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(map(_csv_cell, header))
    count = 0
    for row in rows:
        writer.writerow(map(_csv_cell, row))
        count += 1
    return Written(count)


def _csv_cell(cell: Cell) -> Cell:
    if isinstance(cell, str):
        text = _NOT_IN_CSV.sub("\ufffd", cell)
        # An apostrophe of the text's own is doubled, so that a program can always take the first one off.
        return f"'{text}" if text.startswith("'") else guarded_text(text)
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return f"'{cell}" if _is_long_whole_number(cell) else cell


def _is_long_whole_number(cell: Cell) -> bool:
    return type(cell) is int and abs(cell) >= ROUNDED_FROM


def write_xlsx(path: Path, title: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Written:
    """Rows past Excel's limit go on further sheets, each with the header."""
    workbook = _Workbook(title, header)
    count = 0
    try:
        for row in rows:
            if count and count % (MAX_SHEET_ROWS - 1) == 0:
                workbook.add_sheet()
            workbook.add_row(row)
            count += 1
    except BaseException:
        # A sheet that is left open prints a traceback of its own when the program ends.
        for sheet in workbook.book:
            sheet.close()
        raise
    workbook.book.save(path)
    return Written(count, workbook.cut_cells)


class _Workbook:
    def __init__(self, title: str, header: Sequence[str]) -> None:
        # Imported here, since openpyxl is slow to load and only workbooks need it.
        from openpyxl import Workbook

        self.book = Workbook(write_only=True)
        self.cut_cells = 0
        self._title, self._header = title, header
        self.add_sheet()

    def add_sheet(self) -> None:
        from openpyxl.utils import get_column_letter

        number = len(self.book.sheetnames) + 1
        self._sheet = self.book.create_sheet(self._title if number == 1 else f"{self._title} {number}")
        self._sheet.freeze_panes = "A2"
        for column, heading in enumerate(self._header, 1):
            width = min(max(len(heading) + 2, _NARROWEST_COLUMN), _WIDEST_COLUMN)
            self._sheet.column_dimensions[get_column_letter(column)].width = width
        self.add_row(self._header)

    def add_row(self, row: Sequence[Cell]) -> None:
        self._sheet.append([self._cell(value) for value in row])

    def _cell(self, value: Cell) -> Any:
        if not isinstance(value, str) and not _is_long_whole_number(value):
            return value
        text = self._fitting(_NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value)))
        if not text.startswith("#") and not _CHANGED_BY_SPREADSHEETS.match(text):
            return text
        from openpyxl.cell import WriteOnlyCell

        # Otherwise "=1+1" is written as a formula and "#N/A" as an error, and editing "007" makes it 7.
        cell = WriteOnlyCell(self._sheet, text)
        cell.data_type, cell.number_format = "s", "@"
        return cell

    def _fitting(self, text: str) -> str:
        """Excel counts in UTF-16, in which a character such as an emoji takes two units."""
        if 2 * len(text) <= MAX_CELL_CHARACTERS:
            return text
        units = text.encode("utf-16-le")
        if len(units) <= 2 * MAX_CELL_CHARACTERS:
            return text
        self.cut_cells += 1
        return units[: 2 * (MAX_CELL_CHARACTERS - len(CUT_MARK))].decode("utf-16-le", "ignore") + CUT_MARK
