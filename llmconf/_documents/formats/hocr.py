"""hOCR: HTML in which classes mark pages, lines and words, and titles hold their properties."""

import re
from html.parser import HTMLParser
from typing import NamedTuple

from llmconf._documents.builder import Builder, polygon_box, share
from llmconf._documents.document import Document
from llmconf._documents.files import FileContent
from llmconf.errors import InputError

NAME = "hOCR"
SUFFIXES = (".hocr", ".hocr.html", ".html", ".htm", ".xhtml", ".xml")

_WORDS = {"ocrx_word", "ocr_word"}
_INLINE = {"ocrx_cinfo", "ocr_cinfo", "ocr_glyph", "ocr_symbol", "ocr_dropcap"}
# Tesseract can list the readings that it rejected inside the word.
_REJECTED = re.compile(r"lstm_choices|timestep|symbol_|choice_")


def matches(source: FileContent) -> bool:
    marked = re.search(rb"""class\s*=\s*["']?[\w ]{0,80}\bocrx?_(page|line|word)""", source.head, re.I)
    return source.head.startswith(b"<") and marked is not None


def read(source: FileContent) -> Document:
    # An HTML parser expands no declared entity and fetches nothing.
    parser = _Parser()
    try:
        parser.feed(source.text)
        parser.close()
    except AssertionError:  # how html.parser reports a broken declaration
        raise InputError(f"line {parser.getpos()[0]} is not valid HTML") from None
    if any(element.role for element in parser.open):
        raise InputError("the hOCR is cut short: a page is never closed")
    return parser.builder.document()


class _Element(NamedTuple):
    tag: str
    role: str | None
    """One of "word", "block" and "skip"."""
    title: str
    first_word: int


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.builder = Builder()
        self.open: list[_Element] = []
        self._pages = 0
        self._text: list[str] = []
        self._inside = {"word": 0, "block": 0, "skip": 0}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        classes = set(given.get("class", "").split())
        role = None
        if tag in ("del", "script", "style") or _REJECTED.match(given.get("id", "")):
            role = "skip"
        elif classes & _WORDS:
            role = "word"
        elif any(name.startswith(("ocr_", "ocrx_")) for name in classes - _INLINE):
            role = "block"
        if role in ("word", "block") or tag == "br":
            self._loose_words(role != "word")
        self._pages += "ocr_page" in classes
        if role:
            self._inside[role] += 1
        if role or tag in ("span", "div", "p"):
            if len(self.open) > 200:
                raise InputError(f"line {self.getpos()[0]}: elements are nested too deeply")
            self.open.append(_Element(tag, role, given.get("title", ""), len(self.builder.words)))

    def handle_data(self, data: str) -> None:
        if not self._inside["skip"] and (self._inside["word"] or self._inside["block"]):
            self._text.append(data)

    def handle_endtag(self, tag: str) -> None:
        # HTML lets a <p> go unclosed, so the end of its parent closes it.
        while any(element.tag == tag for element in self.open):
            element = self.open.pop()
            self._close(element)
            if element.tag == tag:
                break

    def _close(self, element: _Element) -> None:
        if element.role:
            self._inside[element.role] -= 1
        if element.role not in ("word", "block"):
            return
        title = re.sub(r'"[^"]*"', "", element.title)  # the image's name may hold anything
        properties = {name: values for name, *values in filter(None, map(str.split, title.split(";")))}
        confidence = share(properties.get("x_wconf", [None])[0], 100)
        if element.role == "word":
            # Line breaks between the letters of a word are only the markup's layout.
            text = "".join(part.strip() for part in "".join(self._text).split("\n"))
            self.builder.word(text, confidence, self._pages or 1, polygon_box(properties.get("bbox")))
            self._text.clear()
        else:
            self._loose_words(True)
            self.builder.score_since(element.first_word, confidence)

    def _loose_words(self, end_line: bool) -> None:
        """Some engines mark lines only."""
        if self._inside["word"]:
            return
        for text in "".join(self._text).split():
            self.builder.word(text, None, self._pages or 1, None)
        self._text.clear()
        if end_line:
            self.builder.end_line()
