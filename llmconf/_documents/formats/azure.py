"""Azure Document Intelligence (Form Recognizer): the REST reply from v2 on, or an SDK's dump of it."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

from llmconf._documents.builder import (
    PageSize,
    find_near,
    member,
    page_fractions,
    polygon_box,
    read_confidence,
    read_page_size,
)
from llmconf._documents.content import FileContent, ParsedFile, check_length
from llmconf._documents.formats.azure_v2 import read_v2
from llmconf._documents.spans import Region, Word

NAME = "Azure Document Intelligence JSON"
SUFFIXES = (".json",)


class _AzureWord(NamedTuple):
    offset: int
    length: int
    """Azure's own measures, which may count graphemes or UTF-16 units."""
    page: int
    page_size: PageSize | None
    json: Any


def matches(content: FileContent) -> bool:
    result = _analyze_result(content)
    # Document AI has these two keys as well, beside its "text".
    is_v3 = "content" in result and "pages" in result and "text" not in result
    return is_v3 or member(result, "read_results") is not None


def read(content: FileContent) -> ParsedFile:
    result = _analyze_result(content)
    if "content" not in result:
        return read_v2(result)
    text = result["content"]
    check_length(len(text))
    azure_words = sorted(_azure_words(result["pages"]), key=lambda word: word.offset)
    words = list(_locate(text, azure_words))
    offsets = [word.offset for word in azure_words]
    regions = []
    for span, confidence in _scored_spans(result):
        first = bisect_left(offsets, span["offset"])
        stop = bisect_left(offsets, span["offset"] + span["length"])
        if first < stop and confidence is not None:
            regions.append(Region(words[first].start, words[stop - 1].end, confidence))
    return ParsedFile(text, words, regions)


def _analyze_result(content: FileContent) -> Any:
    return member(content.json, "analyze_result", content.json) if isinstance(content.json, dict) else {}


def _azure_words(pages: list[Any]) -> Iterator[_AzureWord]:
    for position, page in enumerate(pages, 1):
        number = member(page, "page_number", position)
        size = read_page_size(page.get("width"), page.get("height"))
        for word in page.get("words") or ():
            yield _AzureWord(word["span"]["offset"], word["span"]["length"], number, size, word)


def _locate(text: str, azure_words: list[_AzureWord]) -> Iterator[Word]:
    """Turn Azure's offsets into code points, by checking each against the word itself."""
    drift = end = 0
    for word in azure_words:
        spelling = word.json["content"]
        start = find_near(text, spelling, max(word.offset + drift, end), end)
        if start >= 0:
            end = start + len(spelling)
        else:
            # Markdown output escapes some characters, so the span is all there is to go by.
            start = word.offset + drift
            end = start + word.length
        drift = end - (word.offset + word.length)
        box = polygon_box(word.json.get("polygon") or member(word.json, "bounding_box"))
        box = page_fractions(box, word.page_size)
        yield Word(start, end, read_confidence(word.json.get("confidence")), word.page, box)


def _scored_spans(result: Any) -> Iterator[tuple[Any, float | None]]:
    """Yield the spans of table cells and of key-value pairs, each with its confidence."""
    for table in result.get("tables") or ():
        for cell in table.get("cells") or ():
            for span in cell.get("spans") or ():
                yield span, read_confidence(cell.get("confidence"))
    for pair in member(result, "key_value_pairs", ()):
        for span in member(pair, "value", {}).get("spans") or ():
            yield span, read_confidence(pair.get("confidence"))
