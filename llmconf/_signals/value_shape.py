"""What the value is like in itself: long values and long lists have more ways to be wrong."""

import math
import re

from llmconf._signals.context import Features, SignalContext

NAMES = ("length", "odd_characters", "in_row", "rows")

_ODD = re.compile(r"[^\w\s.,()/&'-]|[a-z][A-Z]|[A-Za-z]\d[A-Za-z]|\d[A-Za-z]\d")


def measure(context: SignalContext) -> list[Features]:
    rows: list[Features] = []
    for candidate in context.candidates:
        slot, length, odd = candidate.slot, 0.0, 0.0
        if isinstance(candidate.key, str) and isinstance(candidate.value, str):
            text = candidate.value[:200]
            length, odd = math.log1p(len(text)) / 3, math.log1p(len(_ODD.findall(text)))
        rows.append(
            (length, odd, slot.row is not None, math.log1p(min(len(slot.rows), 20)) if slot.rows else 0)
        )
    return rows
