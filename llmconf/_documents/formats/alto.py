"""ALTO XML, any version."""

import re
from xml.parsers import expat

from llmconf._documents.builder import Builder, share, sized_box
from llmconf._documents.document import Document
from llmconf._documents.files import FileContent
from llmconf.errors import InputError

NAME = "ALTO"
SUFFIXES = (".alto.xml", ".alto", ".xml")


def matches(source: FileContent) -> bool:
    return source.head.startswith(b"<") and re.search(rb"<(\w+:)?alto[\s>]", source.head) is not None


def read(source: FileContent) -> Document:
    layout = _Layout()
    parser = expat.ParserCreate()
    parser.StartElementHandler = layout.start
    parser.CharacterDataHandler = layout.text
    parser.EntityDeclHandler = _refuse_entities
    try:
        parser.Parse(source.data, True)
    except expat.ExpatError as error:
        raise InputError(f"line {error.lineno} is not valid XML ({expat.ErrorString(error.code)})") from None
    except InputError as error:
        raise type(error)(f"line {parser.CurrentLineNumber}: {error}") from None
    return layout.builder.document()


def _refuse_entities(*_: object) -> None:
    raise InputError("the XML declares an entity, which could expand without bound or name another file")


class _Layout:
    def __init__(self) -> None:
        self.builder = Builder()
        self._pages = 0
        self._tag = ""
        self._tesseract = False

    def start(self, name: str, given: dict[str, str]) -> None:
        self._tag = name.rpartition(":")[2]
        if self._tag == "Page":
            self._pages += 1
        elif self._tag in ("TextLine", "TextBlock"):
            self.builder.end_line()
        elif self._tag == "HYP":
            self.builder.write("-")
        elif self._tag == "String":
            box = sized_box(*map(given.get, ("HPOS", "VPOS", "WIDTH", "HEIGHT")))
            self.builder.word(given["CONTENT"], self._confidence(given.get("WC", "")), self._pages or 1, box)

    def text(self, data: str) -> None:
        self._tesseract |= self._tag == "softwareName" and "tesseract" in data.lower()

    def _confidence(self, written: str) -> float | None:
        # Tesseract writes "0." and then a whole percentage: 0.5 is 5% and 0.100 is 100%.
        if self._tesseract and (percent := re.fullmatch(r"0\.(\d\d?|100)", written)):
            return share(percent[1], 100)
        return share(written)
