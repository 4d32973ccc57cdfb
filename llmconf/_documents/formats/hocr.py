"""hOCR: HTML in which classes mark pages, lines and words, and titles hold their properties."""

import re
from collections import Counter
from enum import Enum, auto
from html.parser import HTMLParser
from itertools import accumulate
from typing import NamedTuple

from llmconf._documents.builder import (
    PERCENT,
    PageSize,
    TextBuilder,
    page_fractions,
    polygon_box,
    read_confidence,
    read_page_size,
)
from llmconf._documents.content import FileContent, ParsedFile
from llmconf._documents.spans import Box
from llmconf.errors import InputError

NAME = "hOCR"
SUFFIXES = (".hocr", ".hocr.html", ".html", ".htm", ".xhtml", ".xml")

_HOCR_CLASS = re.compile(rb"""class\s*=\s*["']?[\w ]{0,80}\bocrx?_(page|line|word)""", re.IGNORECASE)
_WORD_CLASSES = {"ocrx_word", "ocr_word"}
_LETTER_CLASSES = {"ocrx_cinfo", "ocr_cinfo", "ocr_glyph", "ocr_symbol", "ocr_dropcap"}
# Tesseract can list the letters that it rejected inside the word.
_REJECTED_ID = re.compile(r"lstm_choices|timestep|symbol_|choice_")
_QUOTED = re.compile(r'"[^"]*"')
_MAX_DEPTH = 200
"""Each end tag searches the open elements, so their number is bounded."""


class _Role(Enum):
    WORD = auto()
    BLOCK = auto()
    """A page, area, paragraph or line."""
    HIDDEN = auto()
    """Its text is not on the page."""
    OTHER = auto()


class _Element(NamedTuple):
    tag: str
    role: _Role
    title: str
    first_word: int


class _LineWord(NamedTuple):
    text: str
    is_marked: bool
    """Whether it has a word element. Some engines mark only lines."""
    confidence: float | None = None
    box: Box | None = None


def matches(content: FileContent) -> bool:
    return content.head.startswith(b"<") and _HOCR_CLASS.search(content.head) is not None


def read(content: FileContent) -> ParsedFile:
    # An HTML parser expands no declared entity and fetches nothing.
    parser = _Parser()
    try:
        parser.feed(content.text)
        parser.close()
    except AssertionError:  # This is how html.parser reports a broken declaration.
        raise InputError(f"line {parser.getpos()[0]} is not valid HTML") from None
    if any(element.role is not _Role.OTHER for element in parser.open_elements):
        raise InputError("the hOCR is cut short: a page is never closed")
    parser.end_line()
    return parser.builder.finish()


def _role(tag: str, classes: set[str], element_id: str) -> _Role:
    if tag in ("del", "script", "style") or _REJECTED_ID.match(element_id):
        return _Role.HIDDEN
    if classes & _WORD_CLASSES:
        return _Role.WORD
    if any(name.startswith(("ocr_", "ocrx_")) for name in classes - _LETTER_CLASSES):
        return _Role.BLOCK
    return _Role.OTHER


def _properties(title: str) -> dict[str, list[str]]:
    """Read a title such as "bbox 0 0 9 9; x_wconf 96"."""
    properties = {}
    # The image's name is quoted, and may hold anything.
    for statement in _QUOTED.sub("", title).split(";"):
        if words := statement.split():
            properties[words[0]] = words[1:]
    return properties


def _page_size(title: str) -> PageSize | None:
    box = polygon_box(_properties(title).get("bbox"))
    return read_page_size(*box[2:]) if box else None


def _add_line(builder: TextBuilder, words: list[_LineWord], page: int) -> None:
    """Add a line once, even if it holds both its whole text and its words, as Document AI writes it."""
    marked = [word for word in words if word.is_marked]
    unmarked = [word.text for word in words if not word.is_marked]
    is_repeated = "".join(unmarked) == "".join(word.text for word in marked)
    # The whole text shows which words have a space between them: "$" and "140.00" have none.
    spaces = set(accumulate(map(len, unmarked)))
    length = 0
    for word in marked if is_repeated else words:
        builder.add_word(word.text, word.confidence, page, word.box)
        length += len(word.text)
        if is_repeated and length not in spaces:
            builder.join_next_word()
    builder.end_line()


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.builder = TextBuilder()
        self.open_elements: list[_Element] = []
        self._open_roles: Counter[_Role] = Counter()
        self._page = 0
        self._page_size: PageSize | None = None
        self._pending_text: list[str] = []
        self._line: list[_LineWord] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        classes = set(attributes.get("class", "").split())
        role = _role(tag, classes, attributes.get("id", ""))
        if role in (_Role.WORD, _Role.BLOCK) or tag == "br":
            self._add_unmarked_words(end_line=role is not _Role.WORD)
        if "ocr_page" in classes:
            self._page += 1
            self._page_size = _page_size(attributes.get("title", ""))
        if role is not _Role.OTHER or tag in ("span", "div", "p"):
            if len(self.open_elements) > _MAX_DEPTH:
                raise InputError(f"line {self.getpos()[0]}: elements are nested too deeply")
            self.open_elements.append(
                _Element(tag, role, attributes.get("title", ""), len(self.builder.words))
            )
            self._open_roles[role] += 1

    def handle_data(self, data: str) -> None:
        in_the_page = self._open_roles[_Role.WORD] or self._open_roles[_Role.BLOCK]
        if in_the_page and not self._open_roles[_Role.HIDDEN]:
            self._pending_text.append(data)

    def handle_endtag(self, tag: str) -> None:
        # HTML lets a <p> go unclosed, so the end of its parent closes it.
        while any(element.tag == tag for element in self.open_elements):
            element = self.open_elements.pop()
            self._close(element)
            if element.tag == tag:
                break

    def _close(self, element: _Element) -> None:
        self._open_roles[element.role] -= 1
        if element.role not in (_Role.WORD, _Role.BLOCK):
            return
        properties = _properties(element.title)
        confidence = read_confidence(properties["x_wconf"][0], PERCENT) if "x_wconf" in properties else None
        if element.role is _Role.WORD:
            # Line breaks between the letters of a word are only the markup's layout.
            text = "".join(line.strip() for line in self._take_text().split("\n"))
            box = page_fractions(polygon_box(properties.get("bbox")), self._page_size)
            if text:
                self._line.append(_LineWord(text, True, confidence, box))
        else:
            self._add_unmarked_words(end_line=True)
            self.builder.add_region(element.first_word, confidence)

    def _add_unmarked_words(self, *, end_line: bool) -> None:
        """Add the text that is in no word element, since some engines mark only lines."""
        if self._open_roles[_Role.WORD]:
            return
        self._line += [_LineWord(text, False) for text in self._take_text().split()]
        if end_line:
            self.end_line()

    def end_line(self) -> None:
        _add_line(self.builder, self._line, self._page or 1)
        self._line = []

    def _take_text(self) -> str:
        text = "".join(self._pending_text)
        self._pending_text.clear()
        return text
