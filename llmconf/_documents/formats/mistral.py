"""Mistral OCR: a response, or the list of its pages. Each page is Markdown, which is kept."""

import re
from bisect import bisect_left
from typing import Any

from llmconf._documents.builder import (
    find_near,
    member,
    page_fractions,
    polygon_box,
    read_confidence,
    read_page_size,
)
from llmconf._documents.content import FileContent, ParsedFile, check_length
from llmconf._documents.spans import Region, Word
from llmconf.errors import InputError

NAME = "Mistral OCR JSON"
SUFFIXES = (".json",)

_IMAGE_OR_LINK = re.compile(
    r"(?P<is_image>!)?\[(?P<label>[^\[\]\n]*)\]\((?P<target>[^()\s]*)\)|data:image/[\w.+-]+;base64,[\w+/=]*"
)
_TABLE_ID = re.compile(r"tbl-\d+\.\w+")
_IMAGE_ID = re.compile(r"img-\d+\.\w+")
_WORD = re.compile(r"\S+")
_BLOCK_CORNERS = ("top_left_x", "top_left_y", "bottom_right_x", "bottom_right_y")


def matches(content: FileContent) -> bool:
    pages = _pages(content)
    if not isinstance(pages, list) or not pages or not isinstance(pages[0], dict):
        return False
    return isinstance(pages[0].get("markdown"), str) and "text" not in pages[0]


def read(content: FileContent) -> ParsedFile:
    document = _Text()
    for position, page in enumerate(_pages(content)):
        page_text = _page_text(page)
        page_text.place_blocks(page)
        number = member(page, "index", position) + 1
        page_text.words = [word._replace(page=number) for word in page_text.words]
        document.add_paragraph(page_text)
    return ParsedFile(document.text, document.words, document.regions)


def _pages(content: FileContent) -> Any:
    return content.json.get("pages") if isinstance(content.json, dict) else content.json


class _Text:
    """A text whose words and regions keep their places as it is put together."""

    def __init__(self, text: str = "", scores: Any = None) -> None:
        self.text = text
        self.words = _words(text, scores or ())
        self.regions: list[Region] = []

    def add(self, other: "_Text", start: int = 0, end: int | None = None) -> None:
        """Append `other.text[start:end]`, with the words or parts of words that are in it."""
        end = len(other.text) if end is None else end
        shift = len(self.text) - start
        for word in other.words:
            first, last = max(word.start, start), min(word.end, end)
            if first < last:
                self.words.append(word._replace(start=first + shift, end=last + shift))
        self.regions += [Region(first + shift, last + shift, score) for first, last, score in other.regions]
        self.text += other.text[start:end]
        check_length(len(self.text))

    def add_paragraph(self, other: "_Text") -> None:
        if not other.text.strip():
            return
        if self.text:
            self.text += "\n\n"
        self.add(other)

    def place_blocks(self, page: Any) -> None:
        """Give the words of each block its box, and make a region of a block that has a confidence."""
        dimensions = member(page, "dimensions", {})
        size = read_page_size(dimensions.get("width"), dimensions.get("height"))
        starts = [word.start for word in self.words]
        end = 0
        for block in page.get("blocks") or ():
            spelling = member(block, "content", "").strip()
            # A text that is on the page once needs no order to be found.
            start = self.text.find(spelling, 0 if self.text.count(spelling) == 1 else end)
            if not spelling or start < 0:
                continue
            end = start + len(spelling)
            box = page_fractions(polygon_box([member(block, corner) for corner in _BLOCK_CORNERS]), size)
            for number in range(bisect_left(starts, start), bisect_left(starts, end)):
                self.words[number] = self.words[number]._replace(box=box)
            scores = member(block, "confidence_scores", {})
            confidence = read_confidence(member(scores, "average_content_confidence_score"))
            if confidence is not None:
                self.regions.append(Region(start, end, confidence))


def _page_text(page: Any) -> _Text:
    tables = {
        table["id"]: _Text(table["content"], member(table, "word_confidence_scores"))
        for table in page.get("tables") or ()
    }
    scores = member(member(page, "confidence_scores", {}), "word_confidence_scores")
    sources = [
        _Text(member(page, "header", "")),
        _Text(page["markdown"], scores),
        _Text(member(page, "footer", "")),
    ]
    linked = {link["target"] for source in sources for link in _IMAGE_OR_LINK.finditer(source.text)}
    sources[2:2] = [table for table_id, table in tables.items() if table_id not in linked]
    page_text = _Text()
    for source in sources:
        page_text.add_paragraph(_with_tables_and_no_images(source, tables))
    return page_text


def _with_tables_and_no_images(source: _Text, tables: dict[str, _Text]) -> _Text:
    """Put each table where its link is. Of an image, keep only a description."""
    result = _Text()
    position = 0
    for link in _IMAGE_OR_LINK.finditer(source.text):
        target = link["target"]
        is_image = link["is_image"] or target is None or target.startswith("data:")
        if not (is_image or target in tables or _TABLE_ID.fullmatch(target)):
            continue
        result.add(source, position, link.start())
        position = link.end()
        if target in tables:
            result.add(_with_tables_and_no_images(tables[target], {}))
        elif not is_image:
            raise InputError('a page links to a table that is not in its "tables"; save the whole response')
        elif link["label"] and link["label"] != target and not _IMAGE_ID.fullmatch(link["label"]):
            result.add(source, *link.span("label"))
    result.add(source, position)
    return result


def _words(text: str, scores: Any) -> list[Word]:
    """Return the words that Mistral scored, and the rest of the text as words with no confidence."""
    words = []
    end = 0
    for score in scores:
        spelling = score["text"].strip()
        start = member(score, "start_index", end) + score["text"].index(spelling)
        if start < end or not text.startswith(spelling, start):
            start = find_near(text, spelling, end, end)
        if spelling and start >= 0:
            words += _unscored_words(text, end, start)
            end = start + len(spelling)
            words.append(Word(start, end, read_confidence(score.get("confidence"))))
    return words + _unscored_words(text, end, len(text))


def _unscored_words(text: str, start: int, end: int) -> list[Word]:
    return [Word(word.start(), word.end(), None) for word in _WORD.finditer(text, start, end)]
