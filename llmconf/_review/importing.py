"""Read a filled-in export back as outcomes, all or nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from typing import Any, NamedTuple

from llmconf._labels.answers import disagree, find_entry, labels_of, nest
from llmconf._labels.comparison import Label
from llmconf._labels.recording import record_answers
from llmconf._review.exporting import cell_of
from llmconf._schema import Node
from llmconf._schema.custom_equality import equal
from llmconf._schema.equality import fold
from llmconf._spreadsheets import Conventions, Row, cell_text, is_blank, read_cell, read_sheet
from llmconf.errors import InputError
from llmconf.store import Answer, Record
from llmconf.store._database import Database

_COLUMNS = {
    "id": ["extraction_id", "extraction"],
    "field": ["path"],
    "value": [],
    "verdict": ["correct", "ok", "confirmed"],
    "correction": ["corrected", "corrected_value", "correct_value", "truth"],
}
_VERDICTS = {"ok": "ok", "correct": "ok", "right": "ok", "confirm": "ok", "confirmed": "ok"}
_VERDICTS |= {
    "wrong": "wrong",
    "incorrect": "wrong",
    "corrected": "wrong",
    "empty": "empty",
    "remove": "remove",
}
_NEW_ROW = re.compile(r"(.+?)\[new ?(\d*)\]\.?(.*)", re.IGNORECASE)
_FAULTS_SHOWN = 20


@dataclass(frozen=True)
class ImportReport:
    answered: int
    """Rows with an answer."""
    blank: int
    """Rows without one. Their fields stay unlabelled."""
    extractions: int
    changed: int
    """Outcomes that are new or differ from the stored ones. 0 when a file is imported again."""


class _Line(NamedTuple):
    """An answered row, matched to its field."""

    row: Row
    verdict: str
    path: str
    node: Node
    new_row: tuple[str, str] | None
    """For a cell of an added row: the row's name, and the cell's path within it. `path` is then the list."""


class _Faults(list[tuple[int, str]]):
    @contextmanager
    def at(self, row: Row) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.append((row.number, f"{row.where}: {error}"))

    def refuse(self) -> None:
        if self:
            lines = [message for _, message in sorted(self)[:_FAULTS_SHOWN]]
            if len(self) > len(lines):
                lines.append(f"and {len(self) - len(lines):,} more")
            raise InputError("nothing was imported:\n  " + "\n  ".join(lines))


def import_outcomes(
    database: Database,
    path: str | PathLike[str],
    *,
    source: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    percent: str | None = None,
) -> ImportReport:
    """Record the `verdict` and `correction` columns of a CSV, XLSX or JSON Lines file.

    InputError names every row at fault, and then nothing is recorded.
    """
    Answer(source=source)
    conventions = Conventions(date_order, decimal, percent)
    table = read_sheet(path, columns=_COLUMNS, required=["id", "field"])
    if len(table) and not table.columns.keys() & {"verdict", "correction"}:
        raise InputError(f'{table.name}: no column is headed "verdict" or "correction"')
    answered = [row for row in table if not (is_blank(row["verdict"]) and is_blank(row["correction"]))]
    # Rows are taken by extraction, so one record at a time is in memory.
    record_of = lru_cache(1)(lambda name: database.get_labelled(name, contents=False).record)
    faults = _Faults()
    lines: dict[str, list[_Line]] = defaultdict(list)
    for row in sorted(answered, key=lambda row: cell_text(row["id"])):
        with faults.at(row):
            name = cell_text(row["id"])
            line = _line(record_of(name), row)
            lines[name].append(line)
    conventions = conventions.learn((x.row["correction"], x.node) for group in lines.values() for x in group)
    answers = [(name, _answer(record_of(name), lines[name], conventions, source, faults)) for name in lines]
    faults.refuse()
    changed = sum(map(len, record_answers(database, answers)))
    return ImportReport(len(answered), len(table) - len(answered), len(answers), changed)


def _verdict(row: Row) -> str:
    word, corrected = fold(cell_text(row["verdict"])).rstrip("."), not is_blank(row["correction"])
    if word and word not in _VERDICTS:
        with suppress(InputError):
            word = {True: "ok", False: "wrong"}.get(read_cell(word, "boolean"), word)
    verdict = _VERDICTS.get(word or "wrong")
    if verdict is None:
        raise InputError(
            "the verdict must be ok, wrong, empty or remove; a right value goes under correction"
        )
    if verdict == "wrong" and not corrected:
        raise InputError(
            'give the right value under correction, or the verdict "empty" or "remove". '
            "A missing row goes on lines of its own, with fields such as items[new].price"
        )
    if verdict in ("empty", "remove") and corrected:
        raise InputError(f'the verdict "{verdict}" takes no correction')
    return verdict


def _line(record: Record, row: Row) -> _Line:
    verdict, given = _verdict(row), cell_text(row["field"])
    if new := _NEW_ROW.fullmatch(given):
        if verdict != "wrong":
            raise InputError("a cell of a new row takes its value under correction, and no verdict")
        path = find_entry(record, new[1])[0]
        cell = record.schema.resolve(f"{path}[0].{new[3]}".removesuffix("."))
        inner = cell.removeprefix(f"{path}[0]")
        return _Line(row, verdict, path, record.schema.node_at(cell), (new[2], inner))
    path, node, value = find_entry(record, given)
    if verdict == "remove":
        if not (within := re.match(r".*\[\d+\]", path)):
            raise InputError(f'{path} is not in a row; use the verdict "empty" for a value that is not there')
        path = within[0]
    elif verdict == "ok" and not node.item and _edited(row["value"], node, value):
        raise InputError(
            f"the value of {path} is not the one that was exported. "
            "Put a right value under correction, or clear the value cell to confirm the exported one"
        )
    return _Line(row, verdict, path, node, None)


def _edited(cell: Any, node: Node, value: Any) -> bool:
    """People mend the value in place and write "ok", which would confirm the wrong value."""
    if is_blank(cell) or cell_text(cell).lstrip("'").strip() == cell_of(value).lstrip("'").strip():
        return False
    readings = []
    for order, mark in (("dmy", "comma"), ("mdy", "point"), ("ymd", "point")):
        with suppress(InputError):
            readings.append(read_cell(cell, node, Conventions(order, mark)))
    return not any(equal(node, reading, value) for reading in readings)


def _answer(
    record: Record, lines: list[_Line], conventions: Conventions, source: str | None, faults: _Faults
) -> Answer:
    corrected: dict[str, Any] = {}
    confirmed: set[str] = set()
    # By list and by the name of the new row.
    new_cells: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    said: dict[str, tuple[Label, Row]] = {}

    def agree(path: str, label: Label, row: Row) -> None:
        earlier, other = said.setdefault(path, (label, row))
        if disagree(earlier, label):
            raise InputError(f"its answer for {path} disagrees with {other.table.unit} {other.number}")

    for row, verdict, path, node, new_row in lines:
        with faults.at(row):
            value = _correction(row["correction"], node, conventions)
            if new_row:
                name, cell = new_row
                labels_of(record, Answer(added={path: [nest({cell: value})]}))
                agree(path, Label(False, None), row)
                agree(f"{path}[new{name}]{cell}", Label(False, value), row)
                new_cells[path, name][cell] = value
                continue
            plain = verdict == "ok" and value is None
            labels = labels_of(record, Answer(confirmed=[path]) if plain else Answer({path: value}))
            if verdict == "ok" and not all(label.correct for label in labels.values()):
                raise InputError('the verdict is "ok", but the correction is another value')
            for inner, label in labels.items():
                agree(inner, label, row)
            if plain:
                confirmed.add(path)
            else:
                corrected[path] = value
    added: dict[str, list[Any]] = defaultdict(list)
    for (path, _), cells in new_cells.items():
        with faults.at(said[path][1]):
            added[path].append(nest(cells))
    return Answer(corrected, confirmed - corrected.keys(), added, None, source)


def _correction(cell: Any, node: Node, conventions: Conventions) -> Any:
    value = read_cell(cell, node, conventions)
    # "n/a" and "-" read as nothing, but they may as well mean "I cannot tell".
    if value is None and not is_blank(cell):
        raise InputError('the correction is no value; use the verdict "empty", or leave the row blank')
    return value
