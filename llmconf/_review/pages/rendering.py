"""Draw one page of a PDF or an image file as a viewer shows it."""

import math
from contextlib import closing
from typing import Any, NamedTuple

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from PIL import Image
from pypdfium2 import raw

from llmconf._documents.original import PDF, OriginalFile
from llmconf._documents.reader import images, pdf
from llmconf._documents.reader.pdf_fields import form_of
from llmconf._documents.reader.pdf_graphics import graphics_of
from llmconf.errors import InputError

_PIXELS = 4_000_000
"""That is about 200 dots an inch on A4, at which small print is still sharp in the zoomed crop."""
_MAX_SIDE = 16_000
"""Browsers cannot draw a much longer image."""


class RenderedPage(NamedTuple):
    image: Image.Image
    size: tuple[float, float]
    """The page's own width and height: in points for a PDF, and in pixels for an image."""
    page_count: int


def render_page(file: OriginalFile, number: int) -> RenderedPage:
    """Raise `InputError` if the file is damaged, is past a limit or has no such page."""
    return _render_pdf(file, number) if file.media_type == PDF else _render_image(file, number)


def _render_image(file: OriginalFile, number: int) -> RenderedPage:
    frames = images.page_frames(file)
    _check_number(number, len(frames))
    image = images.upright_page(file, frames[number - 1])
    width, height = image.size
    scale = _scale(width, height)
    if scale < 1:
        image.thumbnail((math.ceil(width * scale), math.ceil(height * scale)))
    return RenderedPage(image, (width, height), len(frames))


def _render_pdf(file: OriginalFile, number: int) -> RenderedPage:
    with pdf.opened(file) as document, form_of(document) as form:
        _check_number(number, len(document))
        with closing(document[number - 1]) as page:
            for size in graphics_of(page, pdf.PageFrame.of(page)).image_sizes:
                images.check_pixels(*size)
            width, height = page.get_size()
            with closing(page.render(_scale(width, height))) as bitmap:
                _draw_form_fields(page, form, bitmap)
                image = bitmap.to_pil().convert("RGB")
        return RenderedPage(image, (width, height), len(document))


def _draw_form_fields(page: pdfium.PdfPage, form: Any, bitmap: pdfium.PdfBitmap) -> None:
    raw.FORM_OnAfterLoadPage(page, form)
    raw.FPDF_FFLDraw(form, bitmap, page, 0, 0, bitmap.width, bitmap.height, 0, raw.FPDF_ANNOT)
    raw.FORM_OnBeforeClosePage(page, form)


def _scale(width: float, height: float) -> float:
    return min(math.sqrt(_PIXELS / (width * height)), _MAX_SIDE / max(width, height))


def _check_number(number: int, page_count: int) -> None:
    if not 1 <= number <= page_count:
        raise InputError(f"the file has no page {number}; its last page is {page_count}")
