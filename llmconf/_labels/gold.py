"""Right answers from a file, recorded as gold outcomes.

truth = read_truth("labels.xlsx", schema, Conventions(date_order, decimal, percent))  # before paying
truth.record(database, extraction)  # for each result; `truth.lookup(id)` for a document that failed
truth.report()  # at the end: lines for standard error
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from llmconf._labels.gold_file import Cell, read_truth_file
from llmconf._labels.recording import record_answer
from llmconf._schema import Node, Schema, compile_schema
from llmconf._schema.alignment import cells, pair_rows
from llmconf._schema.nodes import entries
from llmconf._schema.paths import child_path, split_path
from llmconf._spreadsheets import ABSENT, Conventions
from llmconf._spreadsheets.cells import UNKNOWN
from llmconf.errors import InputError
from llmconf.result import Extraction
from llmconf.store import Answer
from llmconf.store._database import Database

_EXTENSION = re.compile(r"\.(pdf|png|jpe?g|tiff?|txt|tsv|hocr|html|(alto\.)?xml|json)$", re.IGNORECASE)
_SHOWN = 10


class PartialObject(dict[str, Any]):
    """An object whose missing keys are unlabelled. In a plain dict they are null."""


class PartialRows(list[Any]):
    """All the rows of a list, with some of their cells unlabelled."""


class FirstRows(PartialRows):
    """Single cells, named one by one. They do not say that the list ends there."""


@dataclass(frozen=True, slots=True)
class DocumentLabels:
    where: str
    data: dict[str, Any] = field(repr=False)

    @property
    def whole(self) -> bool:
        return not isinstance(self.data, PartialObject)


class GoldLabels:
    """A file's labels by document id. It notes which of them have met their document."""

    def __init__(self, schema: Schema, labels: dict[str, DocumentLabels], ignored: list[str]) -> None:
        self.schema, self.labels, self.ignored = schema, labels, ignored
        self._met: set[str] = set()
        # People list the scans by file name, and a folder's ids have no extension.
        self._by_stem: dict[str, str] = {}
        for name in labels:
            if (stem := _EXTENSION.sub("", name)) != name:
                self._by_stem[stem] = "" if stem in self._by_stem else name

    def lookup(self, document_id: str) -> DocumentLabels | None:
        name = document_id if document_id in self.labels else self._by_stem.get(document_id, "")
        self._met.add(name)
        return self.labels.get(name)

    def record(self, database: Database, extraction: Extraction[Any]) -> bool:
        """False if the file has no label for its document. Recording twice changes nothing."""
        labels = self.lookup(extraction.document_id)
        if labels is None or not labels.data:
            return False
        if labels.whole:
            record_answer(database, extraction.id, Answer(truth=labels.data, source="gold"))
        else:
            right = dict(_right_values(self.schema.root, extraction.raw, labels.data, ""))
            record_answer(database, extraction.id, Answer(corrected=right, source="gold"))
        return True

    @property
    def unmatched(self) -> list[str]:
        """The ids that have met no document so far."""
        return [name for name in self.labels if name not in self._met]

    def report(self) -> list[str]:
        """What the file holds that was not used, a sentence a line."""
        lines = []
        if self.ignored:
            lines.append(f"These columns name no field of {self.schema.name}: {', '.join(self.ignored)}.")
        if empty := [labels.where for labels in self.labels.values() if not labels.data]:
            lines.append(
                f"{len(empty):,} id(s) have only blank cells and stay unlabelled, first in {empty[0]}."
            )
        if unmatched := self.unmatched:
            shown = [f'"{name}" ({self.labels[name].where})' for name in unmatched[:_SHOWN]]
            more = f" and {len(unmatched) - _SHOWN:,} more" if len(unmatched) > _SHOWN else ""
            count = f"{len(unmatched):,} of {len(self.labels):,}"
            lines.append(f"Labels for {count} ids matched no document: {', '.join(shown)}{more}.")
        return lines


def read_truth(path: str | PathLike[str], schema: Any, conventions: Conventions = UNKNOWN) -> GoldLabels:
    """Read and check the whole file. Raises InputError naming the first row at fault."""
    compiled = compile_schema(schema)
    file = read_truth_file(path, compiled, conventions)
    trees: dict[str, dict[Any, Any]] = {}
    for said in file.cells:
        _place(trees.setdefault(said.document_id, {}), said, compiled)
    labels = {}
    for name, top in trees.items():
        tree = top[None]
        # A row with nothing but an id has not been labelled yet.
        empty = not file.per_field and all(said.blank for said in _leaves(tree))
        data = PartialObject() if empty else _settle(compiled.root, tree, file.per_field)
        labels[name] = DocumentLabels(
            next(_leaves(tree)).row.where, data if isinstance(data, dict) else PartialObject()
        )
    return GoldLabels(compiled, labels, file.ignored)


def _place(tree: dict[Any, Any], said: Cell, schema: Schema) -> None:
    """Hang a cell in the tree of its document, whose one key is None."""
    steps = [None, *split_path(said.path)]
    for depth, step in enumerate(steps, 1):
        earlier = tree.get(step)
        if depth < len(steps) and isinstance(earlier, dict):
            tree = earlier
        elif earlier is None or all(other.blank for other in _leaves(earlier)):
            tree[step] = said if depth == len(steps) else {}
            tree = tree[step]
        elif said.blank or (isinstance(earlier, Cell) and _same(earlier, said, schema)):
            return
        else:
            other = next(cell for cell in _leaves(earlier) if not cell.blank)
            raise InputError(
                f"{said.row.where}: {said.path or 'the truth'} of this document is given differently "
                f"in {other.row.table.unit} {other.row.number}"
            )


def _same(one: Cell, other: Cell, schema: Schema) -> bool:
    key = (schema.node_at(one.path) if one.path else schema.root).key
    return one.path == other.path and key(one.value) == key(other.value)


def _leaves(tree: Any) -> Iterator[Cell]:
    if isinstance(tree, Cell):
        yield tree
    else:
        for branch in tree.values():
            yield from _leaves(branch)


def _settle(node: Node, tree: Any, per_field: bool) -> Any:
    """The right value. A blank means "the document has none" only where the schema allows for that."""
    if isinstance(tree, Cell):
        return tree.value if not tree.blank or node.nullable else [] if node.item else ABSENT
    if node.item:
        if per_field and max(tree) >= len(tree):
            where = next(_leaves(tree)).row.where
            raise InputError(f"{where}: give every row of {node.field}, numbered from 0 without a gap")
        filled = [tree[n] for n in sorted(tree) if any(said.value is not None for said in _leaves(tree[n]))]
        rows = [_settle(node.item, row, per_field) for row in filled]
        if any(isinstance(row, PartialObject | PartialRows) for row in rows):
            return FirstRows(rows) if per_field else PartialRows(rows)
        return rows
    if node.nullable and len(tree) == len(node.children) and all(s.value is None for s in _leaves(tree)):
        return None
    settled = {name: _settle(node.children[name], branch, per_field) for name, branch in tree.items()}
    known = {name: value for name, value in settled.items() if value is not ABSENT}
    partly = any(isinstance(value, PartialObject | PartialRows) for value in known.values())
    return PartialObject(known) if partly or len(known) < len(node.children) else known


def _right_values(node: Node, got: Any, want: Any, path: str) -> Iterator[tuple[str, Any]]:
    """By path in the extraction, for the entries that the labels speak of and no others."""
    if isinstance(want, PartialRows) and node.item:
        rows = (got or [])[: len(want) if isinstance(want, FirstRows) else None]
        yield from _right_cells(node.item, rows, want, path)
    elif isinstance(want, PartialObject) and isinstance(got, dict):
        for name, value in want.items():
            yield from _right_values(node.children[name], got.get(name), value, child_path(path, name))
    elif isinstance(want, dict) and not isinstance(want, PartialObject) and node.children:
        yield path, dict.fromkeys(node.children) | want
    elif not isinstance(want, PartialObject) or any(cell is not None for cell in cells(node, want)):
        yield path, want


def _right_cells(item: Node, got: list[Any], want: list[Any], path: str) -> Iterator[tuple[str, Any]]:
    """Rows meet on their labelled cells. That cannot show a row to be missing, so the list gets no label."""
    labelled = {node.field for row in want for _, node, value in entries(item, row) if value is not None}
    partner = pair_rows(
        [cells(item, _only(item, row, labelled)) for row in got], [cells(item, r) for r in want]
    )
    for i, row in enumerate(got):
        if i in partner:
            yield from _right_values(item, row, want[partner[i]], f"{path}[{i}]")
        else:
            for at, node, value in entries(item, row, f"{path}[{i}]"):
                if node.field in labelled and value is not None and not node.item:
                    yield at, None


def _only(node: Node, value: Any, fields: set[str]) -> Any:
    if node.children and isinstance(value, dict):
        return {name: _only(child, value.get(name), fields) for name, child in node.children.items()}
    if node.item and isinstance(value, list) and node.field in fields:
        return [_only(node.item, row, fields) for row in value]
    return value if node.field in fields else None
