"""llmconf's own reading of a PDF or an image. Importing this loads pdfium and Pillow."""

from functools import partial

from llmconf._documents.builder import TextBuilder
from llmconf._documents.content import ParsedFile
from llmconf._documents.original import PDF, OriginalFile
from llmconf._documents.reader import images, ocr, pdf_pages
from llmconf._documents.reader.layout import lines_of
from llmconf._documents.reader.words import PlacedWord


def read_pages(file: OriginalFile) -> ParsedFile:
    return _as_text(pdf_pages.read_words(file) if file.media_type == PDF else _read_image(file))


def read_pages_again(file: OriginalFile) -> ParsedFile:
    """Read every page by OCR, whatever text layer it has, and in another way than `read_pages` does."""
    is_pdf = file.media_type == PDF
    return _as_text(pdf_pages.read_rendered(file) if is_pdf else _read_image(file, again=True))


def read_text_layer(file: OriginalFile) -> ParsedFile | None:
    """Read a PDF without OCR. Return None for an image, or if any page shows more than its text layer has."""
    pages = pdf_pages.read_text_layer(file) if file.media_type == PDF else None
    return None if pages is None else _as_text(pages)


def _as_text(pages: list[list[PlacedWord]]) -> ParsedFile:
    builder = TextBuilder()
    for number, words in enumerate(pages, 1):
        for line in lines_of(words):
            for word in line:
                builder.add_word(word.text, word.confidence, number, word.box)
            builder.end_line()
    return builder.finish()


def _read_image(file: OriginalFile, again: bool = False) -> list[list[PlacedWord]]:
    pages = [partial(images.upright_page, file, frame) for frame in images.page_frames(file)]
    return ocr.read_words(pages, again)
