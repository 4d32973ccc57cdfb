"""Open a PDF safely, and place its coordinates on the upright page. All use of pdfium starts here."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium  # type: ignore[import-untyped]

from llmconf._documents.original import OriginalFile
from llmconf._documents.reader.pdf_damage import has_broken_stream, is_cut_short
from llmconf._documents.reader.words import BOX_DECIMALS
from llmconf.errors import InputError, LimitError
from llmconf.limits import MAX_PAGES

# pdfium is not thread-safe, even across documents.
_LOCK = threading.RLock()
_ENCRYPTION_ERRORS = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
_NOT_ENCRYPTED = -1


@contextmanager
def opened(file: OriginalFile) -> Iterator[pdfium.PdfDocument]:
    """Keep other threads out of pdfium until the document and its pages are closed again."""
    with _LOCK:
        document = _load(file.content)
        try:
            if len(document) > MAX_PAGES:
                raise LimitError(
                    f"the PDF has {len(document):,} pages, which is over {MAX_PAGES:,}; split it"
                )
            yield document
        except pdfium.PdfiumError:
            raise InputError("the PDF is damaged: one of its pages cannot be read") from None
        finally:
            document.close()


def page_count(file: OriginalFile) -> int:
    with opened(file) as document:
        return len(document)


def check_streams(file: OriginalFile, document: pdfium.PdfDocument) -> None:
    is_encrypted = pdfium.raw.FPDF_GetSecurityHandlerRevision(document) != _NOT_ENCRYPTED
    if not is_encrypted and has_broken_stream(file.content):
        raise InputError("the PDF is damaged in part; if a viewer shows it whole, print it to a new PDF")


def _load(content: bytes) -> pdfium.PdfDocument:
    # pdfium may open the first part of a file, and show the rest as blank pages.
    if is_cut_short(content):
        raise InputError("the PDF is damaged: it is cut short")
    # pdfium's own loader takes a file without pages for a failure, and then reports an earlier file's error.
    handle = pdfium.raw.FPDF_LoadMemDocument64(content, len(content), None)
    if not handle:
        if pdfium.raw.FPDF_GetLastError() in _ENCRYPTION_ERRORS:
            raise InputError("the PDF is encrypted; save a copy that opens without a password")
        raise InputError("the PDF is damaged and cannot be opened")
    document = pdfium.PdfDocument(handle)
    if len(document) == 0:
        document.close()
        raise InputError("the PDF is empty or damaged: it has no pages")
    return document


class PageFrame(NamedTuple):
    """Converts a page's own coordinates to page widths from the top left, after its crop and rotation."""

    matrix: np.ndarray
    offset: np.ndarray
    height: float

    @classmethod
    def of(cls, page: pdfium.PdfPage) -> "PageFrame":
        left, bottom, right, top = page.get_bbox()
        if right <= left or top <= bottom:
            raise InputError("the PDF is damaged: one of its pages has no area")
        turn = np.radians(page.get_rotation())
        cos, sin = round(np.cos(turn)), round(np.sin(turn))
        matrix = np.array([[cos, sin], [sin, -cos]])
        corners = np.array([[left, bottom], [right, top]]) @ matrix
        width, height = np.ptp(corners, axis=0)
        return cls(matrix / width, -corners.min(axis=0) / width, height / width)

    def points(self, points: np.ndarray) -> np.ndarray:
        placed: np.ndarray = points @ self.matrix + self.offset
        return placed

    def rectangles(self, corners: np.ndarray) -> np.ndarray:
        """Convert rows of two opposite corners to rows of left, top, right and bottom."""
        one, other = self.points(corners[:, :2]), self.points(corners[:, 2:])
        return np.hstack([np.minimum(one, other), np.maximum(one, other)])

    def boxes(self, rectangles: np.ndarray) -> np.ndarray:
        """Convert rectangles in page widths to fractions of the page's width and height."""
        boxes: np.ndarray = (rectangles / (1, self.height, 1, self.height)).clip(0, 1).round(BOX_DECIMALS)
        return boxes

    def shows(self, rectangles: np.ndarray) -> np.ndarray:
        """Whether each rectangle is at least partly on the page."""
        left, top, right, bottom = rectangles.T
        shown: np.ndarray = (right > 0) & (left < 1) & (bottom > 0) & (top < self.height)
        return shown
