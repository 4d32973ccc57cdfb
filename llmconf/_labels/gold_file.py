"""Read a file of right answers: a row for each document, for each of its list's rows, or for each field."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from os import PathLike
from typing import Any, NamedTuple

from llmconf._schema import Node, Schema
from llmconf._schema.paths import child_path
from llmconf._spreadsheets import (
    ABSENT,
    Conventions,
    Row,
    Sheet,
    cell_text,
    is_blank,
    name_key,
    read_cell,
    read_sheet,
)
from llmconf.errors import InputError

_IDS = ("doc id", "document", "doc", "id", "file name", "file", "document name", "image")
_FIELDS = ("field path", "field name", "path")
_VALUES = ("correct value", "right value", "true value", "expected", "answer", "value", "label")


class Cell(NamedTuple):
    """One cell of the file."""

    document_id: str
    path: str
    value: Any
    blank: bool
    """Nothing was written, not even null."""
    row: Row


class TruthFile(NamedTuple):
    cells: Iterator[Cell]
    per_field: bool
    ignored: list[str]


def read_truth_file(path: str | PathLike[str], schema: Schema, conventions: Conventions) -> TruthFile:
    path_of = _path_finder(schema)
    # A heading that names a field of the schema is that field, unless nothing else can be the id.
    columns = {
        "document_id": sorted(_IDS, key=lambda alias: path_of(alias) is not None),
        "field": [alias for alias in _FIELDS if not path_of(alias)],
        "truth": [alias for alias in _VALUES if not path_of(alias)],
    }
    table = read_sheet(path, columns=columns, required=["document_id"], other=path_of)
    value = next((name for name in ("truth", path_of("value")) if name in table.columns), None)
    if value and "field" in table.columns and not path_of("field"):
        per_field, ignored = True, table.ignored
        cells = list(_by_field(table, value, schema, path_of))
    else:
        paths = {name: found for name in table.columns if name != "document_id" and (found := path_of(name))}
        if "truth" not in paths and any(isinstance(cell, dict) for cell in table.columns.get("truth", ())):
            paths["truth"] = ""
        if not paths:
            names = ", ".join(name for name in list(schema.fields)[:30] if name)
            raise InputError(
                f'{table.name} needs the columns "field" and "value", or columns named after fields: {names}'
            )
        per_field = False
        ignored = [*table.ignored, *(n for n in table.columns if n not in paths and n != "document_id")]
        cells = list(_by_document(table, paths))
    if not cells:
        raise InputError(f"{table.name} has a header but no labels")
    node_at = cache(lambda at: schema.node_at(at) if at else schema.root)
    conventions = conventions.learn((said.value, node_at(said.path)) for said in cells)

    def read(said: Cell) -> Cell:
        where = f"{said.row.where}, {said.path or 'truth'}"
        return said._replace(value=read_cell(said.value, node_at(said.path), conventions, where=where))

    return TruthFile(map(read, cells), per_field, ignored)


def _by_field(
    table: Sheet, value: str, schema: Schema, path_of: Callable[[str], str | None]
) -> Iterator[Cell]:
    repeats: Counter[tuple[str, str]] = Counter()
    for row in table:
        document_id, given = _document_id(row), cell_text(row["field"])
        if not (path := path_of(given)):
            raise InputError(f"{row.where}: {schema.name} has no field {given!r}")
        node = schema.node_at(path.replace("[]", "[0]"))
        # A list of plain values can be given as one row for each.
        cell = row[value]
        if node.item and not node.item.children and not is_blank(cell) and cell_text(cell)[0] != "[":
            path += "[]"
        yield from _said(document_id, _numbered(path, repeats[document_id, path], row), cell, row)
        repeats[document_id, path] += 1


def _by_document(table: Sheet, paths: dict[str, str]) -> Iterator[Cell]:
    repeats: Counter[str] = Counter()
    for row in table:
        if is_blank(row["document_id"]) and all(is_blank(row[column]) for column in paths):
            continue  # a note beside the table
        document_id = _document_id(row)
        for column, path in paths.items():
            if path or row[column] is not None:
                yield from _said(document_id, _numbered(path, repeats[document_id], row), row[column], row)
        repeats[document_id] += 1


def _said(document_id: str, path: str, cell: Any, row: Row) -> Iterator[Cell]:
    if cell is not ABSENT:
        yield Cell(document_id, path, cell, cell is not None and is_blank(cell), row)


def _numbered(path: str, position: int, row: Row) -> str:
    if path.count("[]") > 1:
        raise InputError(f"{row.where}: number the rows of {path}, as in {path.replace('[]', '[0]')}")
    return path.replace("[]", f"[{position}]")


def _document_id(row: Row) -> str:
    if is_blank(row["document_id"]):
        raise InputError(f"{row.where} has no document id")
    return str(read_cell(row["document_id"], "text", where=f"{row.where}, the document id"))


def _path_finder(schema: Schema) -> Callable[[str], str | None]:
    """From a heading, as people write it, to a path. "Items price" is "items[].price"."""
    fields: dict[str, set[str]] = {}
    for spelled, node in _spellings(schema.root, ""):
        fields.setdefault(name_key(spelled), set()).add(node.field)

    @cache
    def path_of(heading: str) -> str | None:
        try:
            return schema.resolve(heading.strip())
        except InputError:
            pass
        for name in (heading, re.sub(r"\([^()]*\)\s*$", "", heading)):  # "Total (EUR)"
            if len(found := fields.get(name_key(name), set())) == 1:
                return min(found)
            parts = re.split(r"(?<![^\W_])(\d{1,6})(?![^\W_])", name)
            for field in fields.get(name_key("".join(parts[::2])), ()):
                if field.count("[]") == len(parts) // 2 > 0:
                    steps = zip(field.split("[]"), (*(f"[{int(n)}]" for n in parts[1::2]), ""), strict=True)
                    return "".join(step + number for step, number in steps)
            # A list and its plain values share a name.
            if len(found) == 2 and max(found) == min(found) + "[]":
                return min(found)
        return None

    return path_of


def _spellings(node: Node, attributes: str) -> Iterator[tuple[str, Node]]:
    if node.field:
        yield from ((node.field, node), (attributes, node))
    if node.item:
        yield from _spellings(node.item, attributes)
    for name, child in node.children.items():
        yield from _spellings(child, child_path(attributes, child.attribute or name))
