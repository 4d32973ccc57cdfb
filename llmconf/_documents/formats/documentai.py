"""Google Document AI: a `Document`, or the response that holds one."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from llmconf._documents.builder import check_length, member, polygon_box, share
from llmconf._documents.document import Document, Region, Word
from llmconf._documents.files import FileContent

NAME = "Document AI JSON"
SUFFIXES = (".json",)


def _document(source: FileContent) -> Any:
    return member(source.json, "document", source.json) if isinstance(source.json, dict) else {}


def matches(source: FileContent) -> bool:
    document = _document(source)
    # Empty values are left out, so a blank page has no "text".
    pages = document.get("pages") if isinstance(document, dict) else None
    return isinstance(pages, list) and any("layout" in page or "tokens" in page for page in pages)


def read(source: FileContent) -> Document:
    document = _document(source)
    text = document.get("text", "")
    check_length(len(text))
    pages = [(page, member(page, "page_number") or n) for n, page in enumerate(document["pages"], 1)]
    tokens = [(token["layout"], number) for page, number in pages for token in page.get("tokens", ())]
    offset = int(member(member(document, "shard_info", {}), "text_offset", 0))
    position = _positions(text, [segment for layout, _ in tokens for segment in _segments(layout)], offset)

    def spans(layout: Any) -> Iterator[tuple[int, int]]:
        for first, last in _segments(layout):
            start, piece = position(first), text[position(first) : position(last)]
            if piece.strip():
                yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())

    # A zero is left out too, so among scored tokens a missing confidence is the lowest one.
    missing = 0 if any(layout.get("confidence") for layout, _ in tokens) else None
    words = []
    for layout, number in tokens:
        outline = member(layout, "bounding_poly", {})
        box = polygon_box(member(outline, "normalized_vertices") or outline.get("vertices"))
        confidence = share(layout.get("confidence") or missing)
        words += [Word(start, end, confidence, number, box) for start, end in spans(layout)]
    regions = [
        Region(start, end, confidence)
        for page, _ in pages
        for part in _parts(page)
        if (confidence := share(part.get("layout", {}).get("confidence")))
        for start, end in spans(part["layout"])
    ]
    return Document(text, words, regions)


def _parts(page: Any) -> Iterator[Any]:
    yield from page.get("blocks", ())
    yield from page.get("lines", ())
    for table in page.get("tables", ()):
        for row in (*member(table, "header_rows", ()), *member(table, "body_rows", ())):
            yield from row.get("cells", ())


def _segments(layout: Any) -> list[tuple[int, int]]:
    segments = member(member(layout, "text_anchor", {}), "text_segments", ())
    return [(int(member(s, "start_index", 0)), int(member(s, "end_index", 0))) for s in segments]


def _positions(text: str, segments: list[tuple[int, int]], offset: int) -> Callable[[int], int]:
    """From an index to a code point of `text`. Where the tokens end shows what the indices count."""
    first, last = (min(segments)[0], max(segments)[1]) if segments else (0, 0)
    if first < offset or last <= len(text):
        offset = 0  # they count from the start of this shard
    if last - offset > len(text):
        for encoding, width in (("utf-16-le", 2), ("utf-8", 1)):
            if last - offset <= len(text.encode(encoding)) // width:
                starts = accumulate((len(letter.encode(encoding)) // width for letter in text), initial=0)
                points = {start + offset: point for point, start in enumerate(starts)}
                return lambda index: points.get(index, len(text))
    return lambda index: min(max(index - offset, 0), len(text))
