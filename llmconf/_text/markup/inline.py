"""Find the tags, entities, escapes, emphasis, links and images of a text, with a CommonMark parser."""

import re
from collections.abc import Iterator
from typing import Any

from llmconf._text.markup.edits import Edit
from llmconf._text.markup.formulas import formula_edits, raised
from llmconf._text.markup.tags import TagReader
from llmconf._text.patterns import lazy_pattern

# Each of these starts with a fixed character, which makes a search of plain text very quick.
_SIGNS_OF_MARKUP = {
    "<": lazy_pattern(r"<(?:/[\w:]+>|!--|(?:br|hr|p|table|tr|td|th)/?>|\w+ (?:/>|[\w-]+=))", re.IGNORECASE),
    "&": lazy_pattern(r"&#?\w{2,31};"),
    "**": lazy_pattern(r"\*\*[^\s*][^*\n]*+(?<! )\*\*"),
    "-*": lazy_pattern(r"-\*[$€£]?\d[\d.,]*+\*"),
    "__": lazy_pattern(r"__(?<!\w__)[^\s_,.][^_\n]*+(?<! )__(?!\w)"),
    "](": lazy_pattern(r"\]\("),
    "\\": lazy_pattern(r"\\[$*_#&%.<>()\[\]|+-]"),
}

_PARAGRAPH_START = "x "
_SPACE = lazy_pattern(r"[^\S ]")
_ORDINARY = lazy_pattern(r"[^ -~]|[`:]")
_ADDRESS = lazy_pattern(r"[/#@]|\.[A-Za-z]")
_FOOTNOTE_MARK = lazy_pattern(r"\[\^(\d{1,3})\]")
_LINK_TEXT_END = "]("
_MARK_LENGTHS = {"Emphasis": 1, "Strong": 2}


def inline_edits(text: str, has_table: bool) -> list[Edit]:
    """Return the edits that leave only the visible text. Text with no sign of markup is not parsed."""
    formulas = list(formula_edits(text))
    if "[^" in text:
        formulas += [Edit(*mark.span(), raised(mark[1], "")) for mark in _FOOTNOTE_MARK.finditer(text)]
    signs = (mark in text and sign.search(text) for mark, sign in _SIGNS_OF_MARKUP.items())
    if not (any(signs) or (has_table and ("*" in text or "_" in text))):
        return formulas
    edits = list(formulas)
    tags = TagReader(text)
    for kind, detail, start, end in _events(text, formulas):
        if kind == "InlineHtml":
            tags.read(start, end)
        elif kind == "Text":
            edits += _text_edits(text, detail, start, end)
        elif kind == "Start":
            edits += _element_edits(text, detail, start, end)
    return edits + tags.finish()


def _events(text: str, formulas: list[Edit]) -> Iterator[tuple[str, Any, int, int]]:
    """Yield the kind, the details and the span of each thing that the parser finds."""
    import pyromark  # Plain text does not wait for this import.

    shift = len(_PARAGRAPH_START)
    for event, span in pyromark.events_with_range(_as_one_paragraph(text, formulas)):
        if isinstance(event, dict):
            for kind, detail in event.items():
                yield kind, detail, span["start"] - shift, span["end"] - shift


def _as_one_paragraph(text: str, formulas: list[Edit]) -> str:
    """Return a stand-in for the text that is ASCII, so that the parser's byte offsets are the text's.

    In one paragraph every tag is reported by itself, and neither an indented line nor an HTML table hides
    the Markdown in it. A colon becomes a letter, because CommonMark sees no bold in "**Total:**5".
    """
    characters = bytearray(_ORDINARY.sub("x", _SPACE.sub(" ", text)), "ascii")
    for start, end, _ in formulas:
        characters[start:end] = b"x" * (end - start)
    return _PARAGRAPH_START + characters.decode()


def _text_edits(text: str, printed: str, start: int, end: int) -> list[Edit]:
    if start < 0:
        return []
    if text[start] == "&" and text[end - 1] == ";" and len(printed) < end - start:
        return [Edit(start, end, printed)]
    # The parser starts a new piece of text just after the backslash of an escape.
    if text[start - 1 : start] == "\\" and not text[start].isalnum():
        return [Edit(start - 1, start)]
    return []


def _element_edits(text: str, element: Any, start: int, end: int) -> list[Edit]:
    if isinstance(element, str):
        length = _MARK_LENGTHS.get(element)
        if length and _is_emphasis(text, start, end, length):
            return [Edit(start, start + length), Edit(end - length, end)]
    elif "Image" in element:
        return [Edit(start, end, " ")]
    elif "Link" in element:
        text_end = text.rfind(_LINK_TEXT_END, start, end)
        # "[net](300)" is an amount in brackets.
        if text_end >= 0 and _ADDRESS.search(text, text_end, end):
            return [Edit(start, start + 1), Edit(text_end, end)]
    return []


def _is_emphasis(text: str, start: int, end: int, length: int) -> bool:
    """Tell emphasis from the stars of "2*3*4" or of a masked card number, and from those of two lines."""
    neighbours = text[start - 1 : start], text[end : end + 1]
    if text[start] == "_" and ("_" in neighbours or text[start + length] in ",."):
        return False  # These are the blanks of a form.
    touching = sum(neighbour.isascii() and neighbour.isalnum() for neighbour in neighbours)
    return touching < length and text.find("\n", start, end) < 0
