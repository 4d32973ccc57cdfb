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
from llmconf.errors import InputError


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

_WRONG_SHAPE = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
"""What a reader raises where a file's parts are not as its format says."""


def read_as(ocr_format: Format, content: FileContent) -> ParsedFile | None:
    """Return None if the file is not in this format."""
    try:
        return ocr_format.read(content) if ocr_format.matches(content) else None
    except InputError:
        raise
    except _WRONG_SHAPE as error:
        # The error's own message may quote the document.
        cause = f"{error} is missing" if type(error) is KeyError else "a value has the wrong type"
        raise InputError(f"not valid {ocr_format.NAME}: {cause}") from None


def is_in_a_known_format(content: FileContent) -> bool:
    try:
        return any(ocr_format.matches(content) for ocr_format in FORMATS)
    except (InputError, *_WRONG_SHAPE):
        return False
