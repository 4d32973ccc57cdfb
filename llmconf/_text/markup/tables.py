"""The rows and cells of Markdown tables, and cells that hold only a part of an amount.

A Markdown parser would not do here. It takes rows for a table only under a heading row, which a page or
a chunk that starts in mid-table lacks, and it drops the cells for which that row has no column.
"""

import re
from collections.abc import Iterator

from llmconf._text.currencies import SYMBOL
from llmconf._text.markup.edits import CELL_BREAK, Edit
from llmconf._text.patterns import lazy_pattern

_ENCLOSED_ROW = r" *+\|[^|\n]*+\|[^\n]*\|[ \r]*+$"
_RULE = r"[ |:]*+-[ :-]*+\|[ |:-]*+\r?$"
_ROW_WITH_A_PIPE = r"[^|\n]*+\|[^\n]*+"
_ROWS = lazy_pattern(
    rf"^(?:{_ROW_WITH_A_PIPE}\n{_RULE}(?:\n{_ROW_WITH_A_PIPE})*+|{_ENCLOSED_ROW})", re.MULTILINE
)
_LINE = lazy_pattern(r"[^\r\n]+")
_RULE_LINE = lazy_pattern(_RULE)
_PIPE = lazy_pattern(r"(?<! ) *+(?<!\\)\| *+|(?<!\\)\| *+")

# A dash alone is left in its cell, where it means "none".
_OPENING = rf"(?:[(△▲]|[-−](?={SYMBOL})|{SYMBOL}\()(?:\t?{SYMBOL})?"
_OPENING_CELL = lazy_pattern(rf"(?<![^\t\n]){_OPENING}\t++(?=\d|{SYMBOL})")
_CLOSING_CELL = lazy_pattern(rf"(?<=[\d%)])[ \xa0]?\t[\t \xa0]*+(?:{SYMBOL}\t*+(?=\)))?(?=\)|%\)?(?![^\s]))")
_CELL_BREAKS = lazy_pattern(r"[\t \xa0]+")


def pipe_edits(text: str) -> Iterator[Edit]:
    """Turn the pipes of Markdown rows into cell breaks, and drop the line under a table's heading."""
    if "|" not in text:
        return
    for rows in _ROWS.finditer(text):
        for number, line in enumerate(_LINE.finditer(text, *rows.span())):
            start, end = line.span()
            if number == 1 and _RULE_LINE.match(line[0]):
                yield Edit(start, text.find("\n", end) + 1 or end)
                continue
            for pipe in _PIPE.finditer(text, start, end):
                is_border = pipe.start() == start or pipe.end() == end
                yield Edit(*pipe.span(), "" if is_border else CELL_BREAK)


def split_amount_edits(text: str) -> Iterator[Edit]:
    """Join an amount to a bracket or a percent sign that has a cell of its own, as in company filings."""
    for pattern in (_OPENING_CELL, _CLOSING_CELL):
        for match in pattern.finditer(text):
            for breaks in _CELL_BREAKS.finditer(text, *match.span()):
                yield Edit(*breaks.span())
