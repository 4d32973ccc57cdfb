"""llmconf's own reading of a PDF or an image. Importing this loads pdfium and Pillow."""

from llmconf._documents.builder import TextBuilder
from llmconf._documents.content import ParsedFile
from llmconf._documents.original import PDF, OriginalFile
from llmconf._documents.reader import images, ocr, pdf


def read_pages(file: OriginalFile) -> ParsedFile:
    pages = pdf.read_pages(file) if file.media_type == PDF else map(ocr.read_page, images.upright_pages(file))
    builder = TextBuilder()
    for number, lines in enumerate(pages, 1):
        for line in lines:
            for word in line:
                builder.add_word(word.text, word.confidence, number, word.box)
            builder.end_line()
    return builder.finish()
