"""A sheet's cells, held by column."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


class _Absent:
    def __repr__(self) -> str:
        return "ABSENT"


ABSENT: Any = _Absent()
"""The cell of a column that the file, or one line of JSON, does not have. A blank cell is ""."""


def is_blank(cell: Any) -> bool:
    return cell is None or cell is ABSENT or (isinstance(cell, str) and not cell.strip())


@dataclass
class Sheet:
    name: str
    unit: str = "row"
    """What messages call a row: "line" for JSON Lines."""
    columns: dict[str, list[Any]] = field(default_factory=dict, repr=False)
    """The columns found, by canonical name. CSV cells are text; the other formats keep their types."""
    numbers: list[int] = field(default_factory=list, repr=False)
    """Each row's number in the file. Blank rows are left out."""
    ignored: list[str] = field(default_factory=list)
    """The headings that name no wanted column."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator["Row"]:
        return (Row(self, position) for position in range(len(self)))


@dataclass(frozen=True, slots=True)
class Row:
    sheet: Sheet
    position: int

    def __getitem__(self, column: str) -> Any:
        cells = self.sheet.columns.get(column)
        return cells[self.position] if cells else ABSENT

    @property
    def number(self) -> int:
        return self.sheet.numbers[self.position]

    @property
    def where(self) -> str:
        """The row as a message names it: "labels.csv row 7"."""
        return f"{self.sheet.name} {self.sheet.unit} {self.number}"
