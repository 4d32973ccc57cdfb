"""How the value sits on the page."""

import math
import re
from collections import Counter

from llmconf._signals.context import NAN, Features, SignalContext

NAMES = ("position", "opens_line", "ends_line", "shared_place", "row_distance")

_UNMEASURED = (NAN,) * len(NAMES)
_ALNUM = re.compile(r"[^\W_]")


def measure(context: SignalContext) -> list[Features]:
    page = context.page
    if page is None:
        return [_UNMEASURED] * len(context.candidates)
    text = page.text
    claims = Counter(
        context.spans[slot.candidates[0].index] for slot in context.vote.slots if not slot.node.item
    )
    rows: list[Features] = []
    for candidate, span in zip(context.candidates, context.spans, strict=True):
        slot = candidate.slot
        if span is None or slot.node.item:
            rows.append(_UNMEASURED)
            continue
        start, end = span
        line = page.line_of(start)
        low, high = page.line_starts[line], text.find("\n", end, end + 80)
        anchor = slot.row and slot.row.anchor
        rows.append(
            (
                start / len(text),
                not _ALNUM.search(text, max(low, start - 80), start),
                not _ALNUM.search(text, end, end + 80 if high < 0 else high),
                claims[span] > (context.spans[slot.candidates[0].index] == span),
                math.log1p(min(6, abs(line - page.line_of(anchor[0])))) if anchor else 0.0,
            )
        )
    return rows
