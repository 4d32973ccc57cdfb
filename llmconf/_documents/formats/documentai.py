"""Google Document AI: a `Document`, or the response that holds one."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from llmconf._documents.builder import member, polygon_box, read_confidence
from llmconf._documents.content import FileContent, ParsedFile, check_length
from llmconf._documents.spans import Region, Word

NAME = "Document AI JSON"
SUFFIXES = (".json",)

_BYTES_PER_UNIT = {"utf-16-le": 2, "utf-8": 1}
"""What indices may count, apart from code points."""


class _Token(NamedTuple):
    layout: Any
    page: int


class _Anchors:
    """Turns the text anchors of layouts into spans of the text."""

    def __init__(self, text: str, tokens: list[_Token], shard_offset: int) -> None:
        segments = [segment for token in tokens for segment in _segments(token.layout)]
        first, last = (min(segments)[0], max(segments)[1]) if segments else (0, 0)
        counts_from_this_shard = first < shard_offset or last <= len(text)
        self._text = text
        self._offset = 0 if counts_from_this_shard else shard_offset
        self._code_points = _code_points_by_index(text, last - self._offset)

    def spans(self, layout: Any) -> Iterator[tuple[int, int]]:
        """Yield the layout's spans, without the white space at their edges."""
        for first, last in _segments(layout):
            start = self._position(first)
            piece = self._text[start : self._position(last)]
            if piece.strip():
                yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())

    def _position(self, index: int) -> int:
        if self._code_points is not None:
            return self._code_points.get(index - self._offset, len(self._text))
        return min(max(index - self._offset, 0), len(self._text))


def matches(content: FileContent) -> bool:
    document = _document(content)
    # Empty values are left out, so a blank page has no "text".
    pages = document.get("pages") if isinstance(document, dict) else None
    return isinstance(pages, list) and any("layout" in page or "tokens" in page for page in pages)


def read(content: FileContent) -> ParsedFile:
    document = _document(content)
    text = document.get("text", "")
    check_length(len(text))
    tokens = list(_tokens(document["pages"]))
    shard_offset = int(member(member(document, "shard_info", {}), "text_offset", 0))
    anchors = _Anchors(text, tokens, shard_offset)
    return ParsedFile(text, list(_words(tokens, anchors)), list(_regions(document["pages"], anchors)))


def _document(content: FileContent) -> Any:
    return member(content.json, "document", content.json) if isinstance(content.json, dict) else {}


def _tokens(pages: list[Any]) -> Iterator[_Token]:
    for position, page in enumerate(pages, 1):
        number = member(page, "page_number") or position
        for token in page.get("tokens", ()):
            yield _Token(token["layout"], number)


def _words(tokens: list[_Token], anchors: _Anchors) -> Iterator[Word]:
    # A zero is left out too, so among scored tokens a missing confidence is the lowest one.
    default = 0 if any(token.layout.get("confidence") for token in tokens) else None
    for layout, page in tokens:
        outline = member(layout, "bounding_poly", {})
        box = polygon_box(member(outline, "normalized_vertices") or outline.get("vertices"))
        confidence = read_confidence(layout.get("confidence") or default)
        for start, end in anchors.spans(layout):
            yield Word(start, end, confidence, page, box)


def _regions(pages: list[Any], anchors: _Anchors) -> Iterator[Region]:
    for page in pages:
        for part in _blocks_lines_and_cells(page):
            layout = part.get("layout", {})
            if confidence := read_confidence(layout.get("confidence")):
                for start, end in anchors.spans(layout):
                    yield Region(start, end, confidence)


def _blocks_lines_and_cells(page: Any) -> Iterator[Any]:
    yield from page.get("blocks", ())
    yield from page.get("lines", ())
    for table in page.get("tables", ()):
        for row in (*member(table, "header_rows", ()), *member(table, "body_rows", ())):
            yield from row.get("cells", ())


def _segments(layout: Any) -> Iterator[tuple[int, int]]:
    for segment in member(member(layout, "text_anchor", {}), "text_segments", ()):
        yield int(member(segment, "start_index", 0)), int(member(segment, "end_index", 0))


def _code_points_by_index(text: str, last_index: int) -> dict[int, int] | None:
    """Return None if the indices count code points. Where the last token ends shows what they count."""
    if last_index <= len(text):
        return None
    for encoding, unit in _BYTES_PER_UNIT.items():
        if last_index <= len(text.encode(encoding)) // unit:
            indices = accumulate((len(char.encode(encoding)) // unit for char in text), initial=0)
            return {index: code_point for code_point, index in enumerate(indices)}
    return None
