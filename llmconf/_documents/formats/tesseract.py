"""Tesseract's TSV: a row for each page, block, paragraph, line and word."""

from llmconf._documents.builder import Builder, share, sized_box
from llmconf._documents.document import Document
from llmconf._documents.files import FileContent
from llmconf.errors import InputError

NAME = "Tesseract TSV"
SUFFIXES = (".tsv",)

_LINE = ("page_num", "block_num", "par_num", "line_num")
_BOX = ("left", "top", "width", "height")
_WORD_LEVEL = 5


def matches(source: FileContent) -> bool:
    first = source.head.lower().partition(b"\n")[0]
    return {b"page_num", b"word_num", b"text"} <= set(map(bytes.strip, first.split(b"\t")))


def read(source: FileContent) -> Document:
    builder, names, line = Builder(), [], None
    # No CSV reader: Tesseract never quotes, and a word may open with a quotation mark.
    for number, text in enumerate(source.text.split("\n"), 1):
        cells = text.split("\t")
        if "page_num" in (heading := [cell.strip().lower() for cell in cells]) and "level" in heading:
            names = heading
        elif text.strip():
            row = dict(zip(names, cells, strict=False))
            try:
                if float(row["level"]) == _WORD_LEVEL:
                    if line != (line := [row[name] for name in _LINE]):
                        builder.end_line()
                    box = sized_box(*(row[name] for name in _BOX))
                    builder.word(row.get("text", ""), share(row["conf"], 100), int(row["page_num"]), box)
            except InputError as error:
                raise type(error)(f"line {number}: {error}") from None
            except (KeyError, ValueError):
                raise InputError(f"line {number} lacks one of the numbers that Tesseract writes") from None
    return builder.document()
