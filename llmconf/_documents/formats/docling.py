"""Docling's JSON: a `DoclingDocument`, or the reply of docling-serve that holds one."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from llmconf._documents.builder import PageSize, page_fractions, read_page_size
from llmconf._documents.content import FileContent, ParsedFile, check_length
from llmconf._documents.spans import Box, Word
from llmconf.errors import InputError, LimitError

NAME = "Docling JSON"
SUFFIXES = (".json",)

_COLLECTIONS = ("tables", "key_value_items", "form_items", "texts")
"""The lists of items that hold text."""
_ONE_LINE_LABELS = ("inline", "field_item")
"""Groups whose items are the parts of one line."""
_TICKS = {"checkbox_selected": "[x]", "checkbox_unselected": "[ ]"}
_PLACE_ON_PAGE = {"page_header": -1, "page_footer": 1}
_MAX_DEPTH = 100
_WORD = re.compile(r"\S+")


class _Piece(NamedTuple):
    """A word, or markup such as the bar between two cells."""

    text: str
    box: Box | None = None
    is_word: bool = True


class _Line(NamedTuple):
    pieces: list[_Piece]
    page: int | None
    label: str


_BAR = _Piece("|", is_word=False)


def matches(content: FileContent) -> bool:
    return bool(_document(content).get("schema_name") == "DoclingDocument")


def read(content: FileContent) -> ParsedFile:
    lines = [line for line in _Reader(_document(content)).all_lines() if line.pieces or line.label == "table"]
    # Headers and footers may be anywhere in the body, or outside it.
    lines.sort(key=lambda line: (line.page or 0, _PLACE_ON_PAGE.get(line.label, 0)))
    return _lay_out(lines)


def _document(content: FileContent) -> Any:
    match content.json:
        case {"document": {"json_content": dict() as document}} | (dict() as document):
            return document
    return {}


def _lay_out(lines: list[_Line]) -> ParsedFile:
    parts: list[str] = []
    words = []
    length = 0
    separator = ""
    page = None
    for line in lines:
        if parts and (not line.pieces or line.page != page):
            separator = "\n\n"
        page = line.page
        for piece in line.pieces:
            parts += [separator, piece.text]
            length += len(separator) + len(piece.text)
            if piece.is_word:
                words.append(Word(length - len(piece.text), length, None, page, piece.box))
            separator = " "
        if line.pieces:
            separator = "\n"
        check_length(length)
    return ParsedFile("".join(parts), words)


class _Reader:
    """Turns the tree of items into lines, with each item once."""

    def __init__(self, document: Any) -> None:
        self._document = document
        self._seen: set[int] = set()
        self._sizes: dict[int, PageSize | None] = {}
        for number, page in (document.get("pages") or {}).items():
            size = page.get("size") or {}
            self._sizes[int(number)] = read_page_size(size.get("width"), size.get("height"))
        # An item that names no page is on the page of the item before it.
        self._page = min(self._sizes, default=None)

    def all_lines(self) -> Iterator[_Line]:
        """Yield the body, then the furniture of older versions, then any item that neither refers to."""
        items = [self._document["body"], self._document.get("furniture") or {}]
        items += [item for name in _COLLECTIONS for item in self._document.get(name) or ()]
        for item in items:
            yield from self._lines(item, depth=0)

    def _lines(self, item: Any, depth: int) -> list[_Line]:
        if not item or id(item) in self._seen or item.get("content_layer") == "invisible":
            return []
        if depth > _MAX_DEPTH:
            raise LimitError("the items are nested too deeply")
        self._seen.add(id(item))
        if item.get("prov"):
            self._page = item["prov"][0]["page_no"]
        lines = self._referred_lines(item.get("captions"), depth)
        if "data" in item:
            lines += self._table_lines(item["data"], depth)
        elif "graph" in item:
            lines += self._key_value_lines(item["graph"])
        elif "text" in item:
            lines += self._text_lines(item)
        lines += self._referred_lines(item.get("children"), depth)
        lines += self._referred_lines(item.get("footnotes"), depth)
        if item.get("label") in _ONE_LINE_LABELS and all(line.label != "table" for line in lines):
            return _joined(lines)
        return lines

    def _referred_lines(self, references: Any, depth: int) -> list[_Line]:
        lines = []
        for reference in references or ():
            # A dump without aliases calls it "cref".
            _, collection, index = (reference.get("$ref") or reference["cref"]).split("/")
            if int(index) >= len(self._document[collection]):
                raise InputError("the Docling document refers to an item that it does not hold")
            lines += self._lines(self._document[collection][int(index)], depth + 1)
        return lines

    def _text_lines(self, item: Any) -> Iterator[_Line]:
        label = item.get("label", "")
        places = item.get("prov") or []
        prefix = [_Piece(_TICKS[label], is_word=False)] if label in _TICKS else []
        offset = 0
        for text in _printed_text(item).splitlines(keepends=True):
            located = [self._locate(word[0], offset + word.start(), places) for word in _WORD.finditer(text)]
            # A paragraph may go on in the next column, or on the next page.
            for page, words in groupby(located, key=lambda word: word[0]):
                yield _Line(prefix + [piece for _, piece in words], page, label)
                prefix = []
            offset += len(text)
        if prefix:
            yield _Line(prefix, self._page, label)

    def _locate(self, word: str, offset: int, places: list[Any]) -> tuple[int | None, _Piece]:
        """Return the page and the box of the last place that starts at or before the word."""
        if not places:
            return self._page, _Piece(word)
        place = places[0]
        for later in places[1:]:
            if 0 < later["charspan"][0] <= offset:
                place = later
        return place["page_no"], _Piece(word, self._box(place.get("bbox"), place["page_no"]))

    def _table_lines(self, table: Any, depth: int) -> list[_Line]:
        """Write a Markdown table. A cell that spans several is written once, in the first of them."""
        page = self._page
        cells: dict[tuple[int, int], list[_Piece]] = {}
        for cell in table["table_cells"]:
            position = (cell["start_row_offset_idx"], cell["start_col_offset_idx"])
            pieces = self._cell_pieces(cell, page, depth)
            if pieces != cells.setdefault(position, []):
                cells[position] += pieces
        columns = sorted({column for _, column in cells})
        row_numbers = sorted({row for row, _ in cells})
        check_length(len(row_numbers) * len(columns))
        rows = [_row([cells.get((row, column), []) for column in columns]) for row in row_numbers]
        if rows:
            rows.insert(1, _row([[_Piece("---", is_word=False)] for _ in columns]))
        # The empty lines set the table apart from the text around it.
        return [_Line(pieces, page, "table") for pieces in ([], *rows, [])]

    def _cell_pieces(self, cell: Any, page: int | None, depth: int) -> list[_Piece]:
        lines = self._referred_lines([cell["ref"]], depth) if cell.get("ref") else []
        pieces = [piece for line in lines for piece in line.pieces if piece.is_word or line.label != "table"]
        if not pieces:
            box = self._box(cell.get("bbox"), page)
            pieces = [_Piece(word, box) for word in cell["text"].split()]
        return [piece._replace(text=piece.text.replace("|", "\\|")) for piece in pieces]

    def _key_value_lines(self, graph: Any) -> Iterator[_Line]:
        """Yield each key on a line with its values."""
        cells = {cell["cell_id"]: cell for cell in graph.get("cells") or ()}
        for cell_ids in _keys_with_values(list(cells), graph.get("links") or ()):
            # The text of a cell that refers to an item is written with that item.
            if all(cells[cell_id].get("item_ref") for cell_id in cell_ids):
                continue
            pieces = []
            for cell_id in cell_ids:
                place = cells[cell_id].get("prov") or {}
                self._page = place.get("page_no", self._page)
                box = self._box(place.get("bbox"), self._page)
                pieces += [_Piece(word, box) for word in cells[cell_id]["text"].split()]
            yield _Line(pieces, self._page, "key_value")

    def _box(self, bbox: Any, page: int | None) -> Box | None:
        size = self._sizes.get(page or 0)
        if not bbox or size is None:
            return None
        top, bottom = bbox["t"], bbox["b"]
        if bbox.get("coord_origin") == "BOTTOMLEFT":
            top, bottom = size.height - top, size.height - bottom
        return page_fractions((bbox["l"], top, bbox["r"], bottom), size)


def _printed_text(item: Any) -> str:
    """Docling leaves the text of a formula empty, and keeps the number of a list item apart."""
    text: str = item["text"] or item.get("orig") or ""
    if item.get("enumerated") and item.get("marker") and not text.startswith(item["marker"] + " "):
        return f"{item['marker']} {text}"
    return text


def _joined(lines: list[_Line]) -> list[_Line]:
    """Make one line of the lines of each page."""
    joined: list[_Line] = []
    for line in lines:
        if joined and joined[-1].page == line.page:
            joined[-1].pieces.extend(line.pieces)
        else:
            joined.append(line)
    return joined


def _row(cells: list[list[_Piece]]) -> list[_Piece]:
    pieces = [_BAR]
    for cell in cells:
        pieces += [*cell, _BAR]
    return pieces


def _keys_with_values(cell_ids: list[int], links: Any) -> list[list[int]]:
    """Group the cells, each key first. A link may run from the key, from the value, or both ways."""
    groups = {cell_id: [cell_id] for cell_id in cell_ids}
    values = set()
    for link in links:
        key, value = link["source_cell_id"], link["target_cell_id"]
        if link["label"] == "to_key":
            key, value = value, key
        if link["label"] in ("to_key", "to_value") and value not in groups[key]:
            groups[key].append(value)
            values.add(value)
    return [group for cell_id, group in groups.items() if len(group) > 1 or cell_id not in values]
