"""One module for each OCR format. To add a format, write its module and list it in `FORMATS`."""

from typing import Protocol

from llmconf._documents.content import FileContent, ParsedFile
from llmconf._documents.formats import (
    alto,
    azure,
    docling,
    documentai,
    hocr,
    mistral,
    paddleocr,
    tesseract,
    textract,
)


class Format(Protocol):
    """What the module of a format defines."""

    @property
    def NAME(self) -> str:
        """What messages call the format."""

    @property
    def SUFFIXES(self) -> tuple[str, ...]:
        """The endings of the files in a folder that are worth opening."""

    def matches(self, content: FileContent) -> bool: ...

    def read(self, content: FileContent) -> ParsedFile: ...


FORMATS: tuple[Format, ...] = (
    alto,
    azure,
    docling,
    documentai,
    hocr,
    mistral,
    paddleocr,
    tesseract,
    textract,
)
"""The first that matches a file reads it."""
