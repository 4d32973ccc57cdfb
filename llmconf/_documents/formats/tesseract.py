"""Tesseract's TSV: a row for each page, block, paragraph, line and word."""

from collections.abc import Iterator

from llmconf._documents.builder import (
    PERCENT,
    TextBuilder,
    page_fractions,
    read_confidence,
    read_page_size,
    sized_box,
)
from llmconf._documents.content import FileContent, ParsedFile
from llmconf.errors import InputError

NAME = "Tesseract TSV"
SUFFIXES = (".tsv",)

_LINE_COLUMNS = ("page_num", "block_num", "par_num", "line_num")
_BOX_COLUMNS = ("left", "top", "width", "height")
_PAGE_LEVEL = 1
_WORD_LEVEL = 5


def matches(content: FileContent) -> bool:
    header = content.head.lower().partition(b"\n")[0]
    return {b"page_num", b"word_num", b"text"} <= set(map(bytes.strip, header.split(b"\t")))


def read(content: FileContent) -> ParsedFile:
    builder = TextBuilder()
    previous_line = None
    page_sizes = {}
    for number, row in _rows(content.text):
        try:
            if float(row["level"]) == _PAGE_LEVEL:
                page_sizes[row["page_num"]] = read_page_size(row["width"], row["height"])
            if float(row["level"]) != _WORD_LEVEL:
                continue
            line = [row[column] for column in _LINE_COLUMNS]
            if line != previous_line:
                builder.end_line()
            previous_line = line
            box = sized_box(*(row[column] for column in _BOX_COLUMNS))
            box = page_fractions(box, page_sizes.get(row["page_num"]))
            confidence = read_confidence(row["conf"], PERCENT)
            builder.add_word(row.get("text", ""), confidence, int(row["page_num"]), box)
        except InputError as error:
            raise type(error)(f"line {number}: {error}") from None
        except (KeyError, ValueError):
            raise InputError(f"line {number} lacks one of the numbers that Tesseract writes") from None
    return builder.finish()


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row with its line number. Files that were joined repeat their header."""
    columns: list[str] = []
    # This is no job for a CSV reader: Tesseract never quotes, and a word may open with a quotation mark.
    for number, line in enumerate(text.split("\n"), 1):
        cells = line.split("\t")
        headings = [cell.strip().lower() for cell in cells]
        if "page_num" in headings and "level" in headings:
            columns = headings
        elif line.strip():
            yield number, dict(zip(columns, cells, strict=False))
