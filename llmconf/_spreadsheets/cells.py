"""Read a cell as a value of a field's type, without guessing."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from llmconf._schema import Node
from llmconf._schema.compiled import to_raw
from llmconf._spreadsheets.sheet import is_blank, name_key
from llmconf._text.cell_dates import ORDERS, date_readings, read_time
from llmconf._text.cell_numbers import MARKS, number_readings
from llmconf.errors import InputError

_CHOICES = {"date_order": ORDERS, "decimal": tuple(MARKS), "percent": ("points", "fraction")}
_NOTHING = {"null", "none", "n/a", "na", "-", "–", "—"}
_TRUE = {"true", "t", "yes", "y", "1", "1.0", "1,0", "✓", "wahr", "ja", "vrai", "oui", "verdadero", "sí"}
_FALSE = {"false", "f", "no", "n", "0", "0.0", "0,0", "✗", "falsch", "nein", "faux", "non", "falso"}
_SHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|REF|VALUE|NUM|NULL|SPILL|CALC|UNCALCULATED)!|####+)")
# A spreadsheet saves 123456789012 to CSV as 1.23457E+11.
_ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+(1[1-9]|[2-9]\d)")


class AmbiguousCell(InputError):
    """A cell has two readings. `reason` gives them, without the advice on options."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(reason + advice)
        self.reason, self.advice = reason, advice


@dataclass(frozen=True)
class Conventions:
    """How a file spells things. None is unknown: a cell that depends on it is refused."""

    date_order: str | None = None
    """One of "dmy", "mdy" and "ymd"."""
    decimal: str | None = None
    """Either "point" or "comma", or the mark itself."""
    percent: str | None = None
    """With "points", 15% is 15; with "fraction", 0.15."""

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) is not None:
                choice = {".": "point", "dot": "point", ",": "comma"}.get(given, given.lower())
                if choice not in choices:
                    raise InputError(f'{_option(name)} must be {" or ".join(choices)}, not "{given}"')
                object.__setattr__(self, name, choice)

    def learn(self, cells: Iterable[tuple[Any, Node | str]]) -> "Conventions":
        """Fill in each unknown convention that alone fits all of a file's cells."""
        fitting = {name: set(_CHOICES[name]) for name in ("date_order", "decimal") if not getattr(self, name)}
        for cell, node in cells if fitting else ():
            for text, kind in _texts(cell, node):
                if kind in ("number", "integer") and "decimal" in fitting:
                    fitting["decimal"] &= set(number_readings(text) or MARKS)
                elif kind in ("date", "datetime") and "date_order" in fitting:
                    fitting["date_order"] &= set(date_readings(text) or ORDERS)
        return replace(self, **{name: left.pop() for name, left in fitting.items() if len(left) == 1})


UNKNOWN = Conventions()


def read_cell(cell: Any, node: Node | str, conventions: Conventions = UNKNOWN, *, where: str = "") -> Any:
    """The cell as JSON of the node's type, or of a kind such as "number". None if it is blank.

    Raises InputError, which starts with `where`, if the cell is no such value or could be two.
    """
    try:
        value = _read(cell, node, conventions)
        return value if isinstance(node, str) else to_raw(node, value)
    except AmbiguousCell as error:
        raise AmbiguousCell(f"{where}: {error.reason}" if where else error.reason, error.advice) from None
    except InputError as error:
        raise InputError(f"{where}: {error}" if where else str(error)) from None


def cell_text(cell: Any) -> str:
    """The cell as a person would type it: 17 for 17.0, and "" if it is blank."""
    if is_blank(cell):
        return ""
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return json.dumps(cell) if isinstance(cell, bool | list | dict) else str(cell).strip()


def _read(cell: Any, node: Node | str, conventions: Conventions) -> Any:
    kind = node if isinstance(node, str) else node.kind
    if is_blank(cell):
        return None
    if isinstance(cell, list | dict) or (kind in ("list", "object") and _opens_json(cell)):
        return _nested(_parsed(cell), node, conventions)
    if kind in ("number", "integer") and type(cell) in (int, float):
        return _typed(_finite(Decimal(repr(cell)), kind, repr(cell)), node)
    text = cell_text(cell)
    if text[0] == "#" and _SHEET_ERROR.fullmatch(text):
        raise InputError(f"{text} is a spreadsheet's error, not a value; recalculate or mend the cell")
    if kind in ("text", "integer") and _ROUNDED.fullmatch(text):
        raise InputError(f"{text} was rounded by a spreadsheet; format the column as text and enter it again")
    if kind == "any":
        return cell if isinstance(cell, int | float) else text
    if kind == "text":
        return None if text in ("null", "NULL") else text
    if kind == "enum" and not isinstance(node, str):
        return _member(text, node.enum)
    if text.casefold() in _NOTHING:
        return None
    if kind in ("number", "integer"):
        return _typed(_number(text, kind, conventions), node)
    if kind in ("date", "datetime"):
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            raise InputError(
                f"{text} is not a date; if it is a spreadsheet's day number, format it as a date"
            )
        moments = {
            order: found if kind == "datetime" else found.date()
            for order, found in date_readings(text).items()
        }
        return _choose(moments, "date_order", conventions, text, "a date").isoformat()
    if kind == "time" and (moment := read_time(text)) is not None:
        return moment.isoformat()
    if kind == "boolean" and text.casefold() in _TRUE | _FALSE:
        return text.casefold() in _TRUE
    expected = {"time": "a time", "boolean": "true or false"}.get(kind, f"a JSON {kind}")
    raise InputError(f"{_quoted(text)} is not {expected}")


def _number(text: str, kind: str, conventions: Conventions) -> int | float:
    readings = number_readings(text)
    if kind == "integer" and not conventions.decimal:
        readings = {mark: value for mark, value in readings.items() if value == int(value)} or readings
    value = _choose(readings, "decimal", conventions, text, "a number")
    if ("%" in text or "％" in text) and kind == "number":
        value = _choose({"points": value, "fraction": value / 100}, "percent", conventions, text, "a number")
    return _finite(value, kind, text)


def _typed(number: float, node: Node | str) -> float | str:
    """A schema can ask for its decimals as strings."""
    return str(number) if isinstance(node, Node) and node.types == {"string"} else number


def _finite(value: Decimal, kind: str, text: str) -> int | float:
    if not math.isfinite(value) or value.adjusted() > 60:
        raise InputError(f"{_quoted(text)} is not a number")
    if kind == "integer" and value != int(value):
        raise InputError(f"{_quoted(text)} is not a whole number")
    return int(value) if kind == "integer" or value.as_tuple().exponent == 0 else float(value)


def _choose(readings: Mapping[str, Any], name: str, conventions: Conventions, text: str, what: str) -> Any:
    if not readings:
        raise InputError(f"{_quoted(text)} is not {what}")
    if choice := getattr(conventions, name):
        if choice not in readings:
            raise InputError(f"{_quoted(text)} is not {what} with {_option(name)} {choice}")
        return readings[choice]
    values = list(dict.fromkeys(readings.values()))
    if len(values) > 1:
        raise AmbiguousCell(
            f"{_quoted(text)} could be {' or '.join(map(str, values))}",
            "; say which with " + " or ".join(f"{_option(name)} {choice}" for choice in readings),
        )
    return values[0]


def _member(text: str, members: Iterable[Any] | None) -> Any:
    spelled = [(cell_text(member), member) for member in members or () if member is not None]
    for key in (str, str.casefold, lambda name: re.sub(r"(?<=\w)[\s_-]+", "", name.casefold())):
        found = [member for name, member in spelled if key(name) == key(text)]
        if len(found) == 1:
            return found[0]
    if text.casefold() in _NOTHING:
        return None
    raise InputError(f"{_quoted(text)} is not one of {', '.join(name for name, _ in spelled[:20])}")


def _nested(value: Any, node: Node | str, conventions: Conventions) -> Any:
    kind = node if isinstance(node, str) else node.kind
    if kind == "any":
        return value
    if isinstance(node, str) or kind != ("list" if isinstance(value, list) else "object"):
        raise InputError(f"a JSON {'list' if isinstance(value, list) else 'object'} is not of type {kind}")
    if node.item:
        return [_read(item, node.item, conventions) for item in value]
    return {name: _read(item, child, conventions) for name, item, child in _children(value, node)}


def _children(value: dict[str, Any], node: Node) -> Iterator[tuple[str, Any, Node]]:
    for given, item in value.items():
        names = (
            [given]
            if given in node.children
            else [n for n in node.children if name_key(n) == name_key(given)]
        )
        if len(names) != 1:
            raise InputError(f"{node.field or 'the schema'} has no field {_quoted(given)}")
        yield names[0], item, node.children[names[0]]


def _texts(cell: Any, node: Node | str) -> Iterator[tuple[str, str]]:
    """The text in a cell, or anywhere inside it, with the kind that it should be."""
    if isinstance(cell, str):
        yield cell.strip(), node if isinstance(node, str) else node.kind
    elif isinstance(cell, list) and not isinstance(node, str) and node.item:
        for item in cell:
            yield from _texts(item, node.item)
    elif isinstance(cell, dict) and not isinstance(node, str):
        for name in cell.keys() & node.children.keys():
            yield from _texts(cell[name], node.children[name])


def _opens_json(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith(("[", "{"))


def _parsed(cell: Any) -> Any:
    try:
        return json.loads(cell) if isinstance(cell, str) else cell
    except (ValueError, RecursionError):
        raise InputError(f"{_quoted(cell)} is not valid JSON") from None


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _quoted(text: str) -> str:
    return json.dumps(text if len(text) <= 40 else text[:39] + "…", ensure_ascii=False)
