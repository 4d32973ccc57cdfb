"""Azure Document Intelligence (Form Recognizer): the REST reply from v2 on, or an SDK's dump of it."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from llmconf._documents.builder import Builder, check_length, member, polygon_box, share
from llmconf._documents.document import Document, Region, Word
from llmconf._documents.files import FileContent

NAME = "Azure Document Intelligence JSON"
SUFFIXES = (".json",)


def _result(source: FileContent) -> Any:
    return member(source.json, "analyze_result", source.json) if isinstance(source.json, dict) else {}


def matches(source: FileContent) -> bool:
    result = _result(source)
    # Document AI has these two keys as well, beside its "text".
    current = "content" in result and "pages" in result and "text" not in result
    return current or member(result, "read_results") is not None


def read(source: FileContent) -> Document:
    result = _result(source)
    if "content" not in result:
        return _read_lines(member(result, "read_results"))
    text = result["content"]
    check_length(len(text))
    given = [
        (word, member(page, "page_number", number))
        for number, page in enumerate(result["pages"], 1)
        for word in page.get("words") or ()
    ]
    given.sort(key=lambda pair: pair[0]["span"]["offset"])
    words = list(_locate(text, given))
    offsets = [word["span"]["offset"] for word, _ in given]
    regions = []
    for span, confidence in _scored_spans(result):
        first, last = (bisect_left(offsets, span["offset"] + extra) for extra in (0, span["length"]))
        if first < last and confidence is not None:
            regions.append(Region(words[first].start, words[last - 1].end, confidence))
    return Document(text, words, regions)


def _locate(text: str, given: list[tuple[Any, int]]) -> Iterator[Word]:
    """Offsets may count graphemes or UTF-16 units, so each is checked against the word itself."""
    drift = end = 0
    for word, page in given:
        content, offset = word["content"], word["span"]["offset"]
        start, length = max(offset + drift, end), len(content)
        if not text.startswith(content, start):
            found = text.find(content, max(end, start - 64), start + length + 64)
            # Markdown output escapes some characters, so the span is all there is to go by.
            start, length = (found, length) if found >= 0 else (offset + drift, word["span"]["length"])
        drift, end = start - offset + length - word["span"]["length"], start + length
        box = polygon_box(word.get("polygon") or member(word, "bounding_box"))
        yield Word(start, end, share(word.get("confidence")), page, box)


def _scored_spans(result: Any) -> Iterator[tuple[Any, float | None]]:
    parts = [(cell, cell) for table in result.get("tables") or () for cell in table.get("cells") or ()]
    parts += [(pair.get("value") or {}, pair) for pair in member(result, "key_value_pairs", ())]
    for placed, scored in parts:
        for span in placed.get("spans") or ():
            yield span, share(scored.get("confidence"))


def _read_lines(pages: list[Any]) -> Document:
    builder = Builder()
    for number, page in enumerate(pages, 1):
        for line in page.get("lines") or ():
            for word in line["words"]:
                box = polygon_box(member(word, "bounding_box"))
                builder.word(word["text"], share(word.get("confidence")), page.get("page", number), box)
            builder.end_line()
    return builder.document()
