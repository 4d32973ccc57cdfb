"""Google Document AI: a `Document`, the response that holds one, or a list of all its shards."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from llmconf._documents.builder import (
    WHOLE_PAGE,
    PageSize,
    member,
    page_fractions,
    polygon_box,
    read_confidence,
    read_page_size,
)
from llmconf._documents.content import FileContent, ParsedFile, check_length
from llmconf._documents.spans import Region, Word
from llmconf.errors import InputError

NAME = "Document AI JSON"
SUFFIXES = (".json",)

_BYTES_PER_UNIT = {"utf-16-le": 2, "utf-8": 1}
"""What indices may count, apart from code points."""


class _Token(NamedTuple):
    layout: Any
    page: int
    page_size: PageSize | None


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
    return any(_is_document(_document(response)) for response in content.json_objects[:1])


def read(content: FileContent) -> ParsedFile:
    text = ""
    words: list[Word] = []
    regions: list[Region] = []
    page_count = 0
    for shard in _shards_in_order([_document(response) for response in content.json_objects]):
        part = _read_shard(shard, first_page=page_count + 1)
        if text and part.text and not text[-1].isspace():
            text += "\n"
        shift = len(text)
        words += [word._replace(start=word.start + shift, end=word.end + shift) for word in part.words]
        regions += [Region(start + shift, end + shift, score) for start, end, score in part.regions]
        text += part.text
        check_length(len(text))
        page_count += len(shard.get("pages") or ())
    return ParsedFile(text, words, regions)


def _document(response: Any) -> Any:
    return member(response, "document", response)


def _is_document(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    # Empty values are left out, so a blank page has no "text".
    pages = document.get("pages")
    has_layout = isinstance(pages, list) and any("layout" in page or "tokens" in page for page in pages)
    return has_layout or ("text" in document and member(document, "shard_info") is not None)


def _shard_number(shard: Any, name: str) -> int:
    return int(member(member(shard, "shard_info", {}), name, 0))


def _shards_in_order(shards: list[Any]) -> list[Any]:
    """Sort the shards of one document, which must all be there."""
    count = max(1, *(_shard_number(shard, "shard_count") for shard in shards))
    shards = sorted(shards, key=lambda shard: _shard_number(shard, "shard_index"))
    indices = [_shard_number(shard, "shard_index") for shard in shards]
    if len(set(indices)) < len(indices):
        raise InputError("these are several Document AI documents, not the shards of one")
    if len(shards) != count or indices != list(range(count)):
        raise InputError(
            f"Document AI split this document into {count} shards, and this is only "
            f"shard {', '.join(map(str, indices))} (counting from 0); give a run the folder with all of "
            "them, named NAME-0.json, NAME-1.json and so on, or save them as one JSON list"
        )
    return shards


def _read_shard(shard: Any, first_page: int) -> ParsedFile:
    text = shard.get("text", "")
    pages = shard.get("pages") or []
    tokens = list(_tokens(pages, first_page))
    if not text and (tokens or member(member(shard, "document_layout", {}), "blocks")):
        raise InputError('the Document AI result has no "text"; use an OCR processor, and keep that field')
    anchors = _Anchors(text, tokens, _shard_number(shard, "text_offset"))
    return ParsedFile(text, list(_words(tokens, anchors)), list(_regions(pages, anchors)))


def _tokens(pages: list[Any], first_page: int) -> Iterator[_Token]:
    for position, page in enumerate(pages, first_page):
        # A shard may number its pages from 1 again.
        number = max(member(page, "page_number", 0), position)
        dimension = member(page, "dimension", {})
        size = read_page_size(dimension.get("width"), dimension.get("height"))
        for token in page.get("tokens", ()):
            yield _Token(token["layout"], number, size)


def _words(tokens: list[_Token], anchors: _Anchors) -> Iterator[Word]:
    # A zero is left out too, so among scored tokens a missing confidence is the lowest one.
    default = 0 if any(token.layout.get("confidence") for token in tokens) else None
    for layout, page, page_size in tokens:
        outline = member(layout, "bounding_poly", {})
        box = page_fractions(polygon_box(member(outline, "normalized_vertices")), WHOLE_PAGE)
        box = box or page_fractions(polygon_box(outline.get("vertices")), page_size)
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
