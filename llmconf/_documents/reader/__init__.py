"""llmconf's own reading of a PDF or an image. Importing this loads pdfium and Pillow."""

from functools import partial

from llmconf._documents.builder import TextBuilder
from llmconf._documents.content import ParsedFile
from llmconf._documents.original import PDF, OriginalFile
from llmconf._documents.reader import images, ocr, pdf_pages
from llmconf._documents.reader.layout import lines_of
from llmconf._documents.reader.words import PlacedWord


def read_pages(file: OriginalFile) -> ParsedFile:
    pages = pdf_pages.read_words(file) if file.media_type == PDF else _read_image(file)
    builder = TextBuilder()
    for number, words in enumerate(pages, 1):
        for line in lines_of(words):
            for word in line:
                builder.add_word(word.text, word.confidence, number, word.box)
            builder.end_line()
    return builder.finish()


def _read_image(file: OriginalFile) -> list[list[PlacedWord]]:
    return ocr.read_words([partial(images.upright_page, file, frame) for frame in images.page_frames(file)])
