"""How a file writes its dates and numbers, and what to do with a cell that could be two values."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from llmconf._schema import Kind, Node
from llmconf._text.dates import DATE_ORDERS, read_date
from llmconf._text.numbers import DECIMAL_MARKS, read_number
from llmconf.errors import InputError

T = TypeVar("T")
ConventionName = Literal["date_order", "decimal", "percent"]

_CHOICES: dict[ConventionName, tuple[str, ...]] = {
    "date_order": DATE_ORDERS,
    "decimal": tuple(DECIMAL_MARKS),
    "percent": ("points", "fraction"),
}
_SYNONYMS = {".": "point", "dot": "point", ",": "comma"}
_MAX_QUOTED = 40


class AmbiguousCell(InputError):
    """A cell could be two values. `reason` gives them, and `advice` says how to settle it."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(reason + advice)
        self.reason, self.advice = reason, advice


@dataclass(frozen=True)
class Conventions:
    """How a file spells things. None is unknown, and a cell that depends on it is refused."""

    date_order: str | None = None
    """One of "dmy", "mdy" and "ymd"."""
    decimal: str | None = None
    """Either "point" or "comma", or the mark itself."""
    percent: str | None = None
    """With "points", 15% is 15; with "fraction", 0.15."""

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            option = getattr(self, name)
            if option is None:
                continue
            choice = _SYNONYMS.get(option, option.lower())
            if choice not in choices:
                raise InputError(f'{_flag(name)} must be {" or ".join(choices)}, not "{option}"')
            object.__setattr__(self, name, choice)

    def learn(self, cells: Iterable[tuple[Any, Node | Kind]]) -> "Conventions":
        """Fill in each unknown convention for which only one choice fits all of a file's cells."""
        if self.date_order and self.decimal:
            return self
        orders, marks = set(DATE_ORDERS), set(DECIMAL_MARKS)
        for cell, node in cells:
            # A cell that cannot be read at all rules nothing out.
            for text, kind in _texts_in(cell, node):
                if kind in (Kind.NUMBER, Kind.INTEGER) and not self.decimal:
                    marks &= set(read_number(text) or DECIMAL_MARKS)
                elif kind in (Kind.DATE, Kind.DATETIME) and not self.date_order:
                    orders &= set(read_date(text) or DATE_ORDERS)
        return replace(
            self, date_order=self.date_order or _only(orders), decimal=self.decimal or _only(marks)
        )

    def choose(self, name: ConventionName, values: Mapping[str, Sequence[T]], text: str, what: str) -> T:
        """Return the one value that a cell has under this convention.

        Args:
            name: The convention that the cell depends on.
            values: What the cell may be under each of that convention's choices.
            text: The cell, for messages.
            what: What it should be, such as "a date".
        """
        if not values:
            raise InputError(f"{quoted(text)} is not {what}")
        if choice := getattr(self, name):
            if choice not in values:
                raise InputError(f"{quoted(text)} is not {what} with {_flag(name)} {choice}")
            values = {choice: values[choice]}
        distinct = list(dict.fromkeys(value for group in values.values() for value in group))
        if len(distinct) > 1:
            reason = f"{quoted(text)} could be {' or '.join(map(str, distinct))}"
            raise AmbiguousCell(reason, _advice(name, values))
        return distinct[0]


def _advice(name: ConventionName, values: Mapping[str, Sequence[Any]]) -> str:
    if any(len(set(group)) > 1 for group in values.values()):
        return "; write the one that you mean"  # No option settles "5.00 CR".
    return "; say which with " + " or ".join(f"{_flag(name)} {choice}" for choice in values)


def _texts_in(cell: Any, node: Node | Kind) -> Iterator[tuple[str, str]]:
    """Yield the text in a cell, or anywhere inside it, with the kind that it should be."""
    if isinstance(cell, str):
        yield cell.strip(), kind_of(node)
    elif isinstance(node, str):
        return
    elif isinstance(cell, list) and node.item:
        for item in cell:
            yield from _texts_in(item, node.item)
    elif isinstance(cell, dict):
        for name in cell.keys() & node.children.keys():
            yield from _texts_in(cell[name], node.children[name])


def _only(choices: set[str]) -> str | None:
    return next(iter(choices)) if len(choices) == 1 else None


def _flag(name: ConventionName) -> str:
    return "--" + name.replace("_", "-")


def kind_of(node: Node | Kind) -> Kind:
    return node if isinstance(node, str) else node.kind


def quoted(text: str) -> str:
    """Quote a cell for a message, cut short if it is long."""
    shown = text if len(text) <= _MAX_QUOTED else text[: _MAX_QUOTED - 1] + "…"
    return json.dumps(shown, ensure_ascii=False)
