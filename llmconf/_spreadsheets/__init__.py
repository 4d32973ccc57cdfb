"""The one reader of CSV, XLSX and JSON Lines files, as people save them.

    table = read_sheet(path, columns={"confidence": ["score"], "correct": []}, required=["confidence"])
    conventions = Conventions(decimal=option).learn((cell, "number") for cell in table.columns["confidence"])
    for row in table:
        read_cell(row["confidence"], "number", conventions, where=row.where)

`read_cell` takes a schema `Node` or the name of a kind. `cell_text` reads an id. The options that
the messages name are in `llmconf.cli._conventions`.
"""

from llmconf._spreadsheets.cells import AmbiguousCell, Conventions, cell_text, read_cell
from llmconf._spreadsheets.sheet import ABSENT, Row, Sheet, is_blank, name_key, read_sheet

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
