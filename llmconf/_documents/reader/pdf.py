"""Read the pages of a PDF."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pypdfium2 as pdfium  # type: ignore[import-untyped]

from llmconf._documents.original import OriginalFile
from llmconf._documents.reader import ocr
from llmconf._documents.reader.layout import PlacedWord, lines_of
from llmconf.errors import InputError, LimitError
from llmconf.limits import MAX_PAGES

PDFIUM_LOCK = threading.RLock()
"""pdfium is not thread-safe, even across documents. Hold this for every call, closing included."""


@contextmanager
def opened(file: OriginalFile) -> Iterator[pdfium.PdfDocument]:
    with PDFIUM_LOCK:
        try:
            document = pdfium.PdfDocument(file.content)
        except pdfium.PdfiumError:
            raise InputError("the PDF is damaged or encrypted") from None
        try:
            if len(document) > MAX_PAGES:
                raise LimitError(f"the PDF has over {MAX_PAGES:,} pages; split it")
            yield document
        finally:
            document.close()


def page_count(file: OriginalFile) -> int:
    with opened(file) as document:
        return len(document)


def read_pages(file: OriginalFile) -> list[list[list[PlacedWord]]]:
    with opened(file) as document:
        return [_read_page(page) for page in document]


def _read_page(page: pdfium.PdfPage) -> list[list[PlacedWord]]:
    width, height = page.get_size()
    layer = page.get_textpage()
    words = []
    for match in re.finditer(r"\S+", layer.get_text_range()):
        left, bottom, _, top = layer.get_charbox(match.start(), loose=True)
        right = layer.get_charbox(match.end() - 1, loose=True)[2]
        words.append(
            PlacedWord(match[0], None, (left / width, 1 - top / height, right / width, 1 - bottom / height))
        )
    return lines_of(words) if words else ocr.read_page(page.render(2).to_pil())
