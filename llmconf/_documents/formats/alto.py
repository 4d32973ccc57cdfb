"""ALTO XML, of any version."""

import re
from xml.parsers import expat

from llmconf._documents.builder import (
    PERCENT,
    PageSize,
    TextBuilder,
    page_fractions,
    read_confidence,
    read_page_size,
    sized_box,
)
from llmconf._documents.content import FileContent, ParsedFile
from llmconf.errors import InputError

NAME = "ALTO"
SUFFIXES = (".alto.xml", ".alto", ".xml")


def matches(content: FileContent) -> bool:
    return content.head.startswith(b"<") and re.search(rb"<(\w+:)?alto[\s>]", content.head) is not None


def read(content: FileContent) -> ParsedFile:
    handler = _Handler()
    parser = expat.ParserCreate()
    parser.StartElementHandler = handler.start_element
    parser.CharacterDataHandler = handler.character_data
    parser.EntityDeclHandler = _refuse_entities
    try:
        parser.Parse(content.data, True)
    except expat.ExpatError as error:
        raise InputError(f"line {error.lineno} is not valid XML ({expat.ErrorString(error.code)})") from None
    except InputError as error:
        raise type(error)(f"line {parser.CurrentLineNumber}: {error}") from None
    return handler.builder.finish()


def _refuse_entities(*_: object) -> None:
    raise InputError("the XML declares an entity, which could expand without bound or name another file")


class _Handler:
    def __init__(self) -> None:
        self.builder = TextBuilder()
        self._page = 0
        self._page_size: PageSize | None = None
        self._tag = ""
        self._from_tesseract = False

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        self._tag = name.rpartition(":")[2]
        if self._tag == "Page":
            self._page += 1
            self._page_size = read_page_size(attributes.get("WIDTH"), attributes.get("HEIGHT"))
        elif self._tag in ("TextLine", "TextBlock"):
            self.builder.end_line()
        elif self._tag == "HYP":
            self.builder.write("-")
        elif self._tag == "String":
            box = sized_box(*map(attributes.get, ("HPOS", "VPOS", "WIDTH", "HEIGHT")))
            box = page_fractions(box, self._page_size)
            confidence = self._confidence(attributes.get("WC", ""))
            self.builder.add_word(attributes["CONTENT"], confidence, self._page or 1, box)

    def character_data(self, data: str) -> None:
        if self._tag == "softwareName" and "tesseract" in data.lower():
            self._from_tesseract = True

    def _confidence(self, written: str) -> float | None:
        # Tesseract writes "0." and then a whole percentage: 0.5 is 5% and 0.100 is 100%.
        if self._from_tesseract and (percent := re.fullmatch(r"0\.(\d\d?|100)", written)):
            return read_confidence(percent[1], PERCENT)
        return read_confidence(written)
