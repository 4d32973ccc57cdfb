"""Write the review queue to a file that a person fills in."""

import csv
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from llmconf._review.queue import ReviewItem, review_queue, shown
from llmconf.errors import InputError, LimitError
from llmconf.store._database import Database

_WIDTHS = {
    "id": 10,
    "document_id": 16,
    "doc_class": 12,
    "field": 24,
    "value": 30,
    "verdict": 10,
    "correction": 24,
    "alternatives": 24,
    "evidence": 50,
    "reasons": 50,
}
_SHEET_ROWS, _SHEET_CELL = 1_048_576, 32_767

# XML can hold none of these, and UTF-8 no surrogate.
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# What a spreadsheet would run as a formula, strip of its zeros, or round.
_AT_RISK = re.compile(r"\s*[=+\-@]|(0\d+|\d{12,})$")


def export_outcomes(
    database: Database, path: str | PathLike[str], *, doc_class: str | None = None, overwrite: bool = False
) -> int:
    """Write a row per waiting field to a .csv, .xlsx or .jsonl file. Gives the number of rows."""
    target = Path(path)
    write = _WRITERS.get(target.suffix.lower())
    if write is None:
        raise InputError(f"{target.name}: the file name must end in .csv, .xlsx or .jsonl")
    if target.exists() and not overwrite:
        raise InputError(f"{target} exists and may hold answers; choose another name, or pass --overwrite")
    if not target.parent.is_dir():
        raise InputError(f"there is no folder {target.parent}")
    questions, count = review_queue(database, doc_class), 0

    def counted() -> Iterator[ReviewItem]:
        nonlocal count
        for question in questions:
            count += 1
            yield question

    # Written aside, so that a failure leaves no half of a file. It holds document text, so it is private.
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        draft.touch(0o600)
        write(draft, counted())
        draft.replace(target)
    return count


def cell_of(value: Any) -> str:
    """A value as a sheet shows it."""
    return _UNWRITABLE.sub("\ufffd", shown(value))[:_SHEET_CELL]


def _record(question: ReviewItem) -> dict[str, Any]:
    return {column: getattr(question, column, None) for column in _WIDTHS}


def _cells(question: ReviewItem) -> dict[str, str]:
    record = _record(question)
    record["alternatives"] = " | ".join(shown(other) or "(empty)" for other in question.alternatives)
    record["reasons"] = "; ".join(question.reasons)
    if question.kind == "list":
        rows = question.value or []
        record["value"] = f"{len(rows)} row{'s' * (len(rows) != 1)}, none missing"
        parts = (row.values() if isinstance(row, dict) else [row] for row in rows)
        record["evidence"] = "\n".join(" | ".join(map(shown, row)) for row in parts)
    return {column: cell_of(value) for column, value in record.items()}


def _write_jsonl(path: Path, questions: Iterable[ReviewItem]) -> None:
    with path.open("w", encoding="utf-8") as file:
        for question in questions:
            print(json.dumps(_record(question) | {"kind": question.kind, "span": question.span}), file=file)


def _write_csv(path: Path, questions: Iterable[ReviewItem]) -> None:
    # Excel needs the byte-order mark to read UTF-8. The quotes keep a cell whole where it splits on ";".
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(_WIDTHS)
        for question in questions:
            cells = _cells(question)
            guarded = {column: "'" * bool(_AT_RISK.match(text)) + text for column, text in cells.items()}
            if type(question.value) in (int, float) and abs(question.value) < 1e11:
                guarded["value"] = cells["value"]
            writer.writerow(guarded.values())


def _write_xlsx(path: Path, questions: Iterable[ReviewItem]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Review")
    letters = {column: get_column_letter(place) for place, column in enumerate(_WIDTHS, 1)}
    for column, width in _WIDTHS.items():
        sheet.column_dimensions[letters[column]].width = width
    sheet.freeze_panes = "A2"
    verdicts = DataValidation(type="list", formula1='"ok,wrong,empty,remove"', allow_blank=True)
    verdicts.add("{0}2:{0}{1}".format(letters["verdict"], _SHEET_ROWS))
    sheet.data_validations.append(verdicts)

    def as_text(text: str) -> Any:
        # Blank cells too, so that what is typed into them keeps its zeros and is not made a date.
        cell = WriteOnlyCell(sheet, text or None)
        cell.data_type, cell.number_format = "s", "@"
        return cell

    sheet.append(list(_WIDTHS))
    for number, question in enumerate(questions, 2):
        if number > _SHEET_ROWS:
            raise LimitError(f"a sheet holds {_SHEET_ROWS:,} rows; export one class, or to .csv or .jsonl")
        sheet.append([as_text(text) for text in _cells(question).values()])
    book.save(path)


_WRITERS: dict[str, Callable[[Path, Iterable[ReviewItem]], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".jsonl": _write_jsonl,
}
