"""Read a sheet: a CSV, XLSX or JSON Lines file, as people save them.

    sheet = read_sheet(path, columns={"confidence": ["score"], "correct": []}, required=["confidence"])
    conventions = Conventions(decimal=option).learn((cell, "number") for cell in sheet.columns["confidence"])
    for row in sheet:
        read_cell(row["confidence"], "number", conventions, where=row.where)

`read_cell` takes a schema `Node` or the name of a kind. `cell_text` reads an id. The options that
the messages name are in `llmconf.cli._conventions`.
"""

from llmconf._spreadsheets.cells import cell_text, read_cell
from llmconf._spreadsheets.conventions import AmbiguousCell, Conventions
from llmconf._spreadsheets.reader import read_sheet
from llmconf._spreadsheets.sheet import ABSENT, Row, Sheet, is_blank
from llmconf._text.normalize import name_key

__all__ = [
    "ABSENT",
    "AmbiguousCell",
    "Conventions",
    "Row",
    "Sheet",
    "cell_text",
    "is_blank",
    "name_key",
    "read_cell",
    "read_sheet",
]
