"""Measure and recalibrate any system's confidence, from a file of scores and outcomes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from llmconf._spreadsheets import Conventions, Row, Sheet, cell_text, is_blank, read_cell, read_sheet
from llmconf.calibration._binning import BINS, Strategy
from llmconf.calibration._breakdown import FieldFigures, by_field
from llmconf.calibration._heldout import Floats
from llmconf.calibration._scores import Mask, checked
from llmconf.calibration.reliability import Measures, measure
from llmconf.calibration.selection import MapChoice, choose_map
from llmconf.errors import InputError

COLUMNS = {
    "confidence": ["score", "conf", "probability", "prob"],
    "correct": ["is_correct", "right"],
    "field": ["field_name", "path"],
    "document": ["document_id", "doc_id", "doc"],
    "review_probability": ["review_prob", "p_review", "review_chance", "propensity"],
    "logit": ["logits"],
}


@dataclass(frozen=True)
class Assessment:
    before: Measures
    """The raw score, on all labelled rows."""
    after: Measures
    """The chosen map, with each row held out from its fit."""
    choice: MapChoice
    fields: list[FieldFigures]
    """Of the raw score. Empty without a field column."""
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": self.before.count,
            "method": self.choice.map.method,
            "message": self.choice.reason,
            "before": self.before.to_dict(),
            "after": self.after.to_dict(),
            "held_out_brier": self.choice.briers,
            "map": self.choice.map.to_json(),
            "fields": [asdict(figures) for figures in self.fields],
            "notes": self.notes,
        }


def assess(
    path: str | PathLike[str], *, bins: int = BINS, strategy: Strategy = "mass", decimal: str | None = None
) -> Assessment:
    table = read_sheet(path, columns=COLUMNS, required=["confidence", "correct"])
    reader = _Reader(table, Conventions(decimal=decimal, percent="fraction"))
    correct = reader.labels()
    labelled = ~np.isnan(correct)
    if not labelled.any():
        raise InputError(f'{table.name} has no row with a value for "correct"')

    def column(name: str, rule: str, fine: Callable[[Floats], Mask]) -> Floats | None:
        empty = all(map(is_blank, table.columns.get(name, [])))
        return None if empty else reader.numbers(name, labelled, rule, fine)

    confidence = reader.numbers("confidence", labelled, "between 0 and 1", lambda p: (p >= 0) & (p <= 1))
    chance = column("review_probability", "above 0 and at most 1", lambda p: (p > 1e-12) & (p <= 1))
    logits = column("logit", "a number", np.isfinite)
    documents, names = (reader.names(name, labelled) for name in ("document", "field"))
    scores = checked(confidence, correct[labelled], None if chance is None else 1 / chance, documents)

    choice = choose_map(confidence, scores.correct, scores.weight, document=scores.document, logits=logits)
    before, after = (
        measure(p, scores.correct, scores.weight, document=scores.document, bins=bins, strategy=strategy)
        for p in (confidence, choice.held_out)
    )
    notes = [str(before.flat_top)] if before.flat_top else []
    if skipped := int(np.sum(~labelled)):
        notes.append(f'Rows left out for having no value for "correct": {skipped:,}.')
    if table.ignored:
        notes.append(f"Columns not used: {', '.join(table.ignored)}.")
    return Assessment(before, after, choice, by_field(scores, np.array(names)) if names else [], notes)


class _Reader:
    """Whole columns of a table, with each fault reported by its row."""

    def __init__(self, table: Sheet, conventions: Conventions) -> None:
        self.table = table
        # A probability such as 0,5 settles the decimal mark for the logits too.
        telling = (cell for name in ("confidence", "logit") for cell in table.columns.get(name, [])[:5000])
        self.conventions = conventions.learn((cell, "number") for cell in telling)

    def labels(self) -> Floats:
        known: dict[str, Any] = {}
        cells = [str(cell) for cell in self.table.columns["correct"]]
        for position, cell in enumerate(cells):
            if cell not in known:
                known[cell] = self._cell("correct", position, "boolean", self.conventions)
        return np.array([known[cell] for cell in cells], dtype=np.float64)

    def numbers(self, column: str, rows: Mask, rule: str, fine: Callable[[Floats], Mask]) -> Floats:
        positions = np.flatnonzero(rows).tolist()
        cells = self.table.columns[column]
        conventions = self.conventions
        if column != "logit" and not conventions.decimal:
            # A probability has no thousands, so "1,000" is one whichever mark the file uses.
            commas = any("," in cells[i] for i in positions if isinstance(cells[i], str))
            conventions = replace(conventions, decimal="comma" if commas else "point")
        values = None
        if conventions.decimal != "comma":
            with suppress(TypeError, ValueError, OverflowError):
                values = np.array([float(cells[i]) for i in positions])
        if values is None:
            values = np.array([self._cell(column, i, "number", conventions) for i in positions], np.float64)
        if not (good := fine(values)).all():
            row = Row(self.table, positions[int(np.argmin(good))])
            raise InputError(
                f"{row.where}: {column} must be {rule}, not {cell_text(row[column])[:40] or 'blank'}"
            )
        return values

    def names(self, column: str, rows: Mask) -> list[str] | None:
        cells = self.table.columns.get(column)
        names = [cell_text(cells[i]) for i in np.flatnonzero(rows).tolist()] if cells else []
        if not any(names):
            return None
        if column == "document" and "" in names:
            row = Row(self.table, int(np.flatnonzero(rows)[names.index("")]))
            raise InputError(f"{row.where}: the document is blank; name one on every row, or on none")
        return names

    def _cell(self, column: str, position: int, kind: str, conventions: Conventions) -> Any:
        row = Row(self.table, position)
        return read_cell(row[column], kind, conventions, where=f"{row.where}, {column}")
