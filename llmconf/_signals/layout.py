"""Where the value sits in the text: on its line, and beside its row."""

import math
import re
from collections import Counter
from typing import NamedTuple

from llmconf._signals.context import NAN, SignalContext
from llmconf._text.index import Span, TextIndex

_LETTER_OR_DIGIT = re.compile(r"[^\W_]")

_LINE_REACH = 80
"""How many characters on each side of a value are searched for other words on its line."""

_MAX_ROW_DISTANCE = 6
"""A value that is this many lines from its row is as far away as any."""


class Features(NamedTuple):
    position: float = NAN
    """How far into the text it starts, in 0..1."""
    opens_line: float = NAN
    ends_line: float = NAN
    shared_place: float = NAN
    """Another path's value has the same span."""
    row_distance: float = NAN
    """It grows with the number of lines between the value and its row."""


_UNMEASURED = Features()


def measure(context: SignalContext) -> list[Features]:
    index, spans = context.text_index, context.spans
    if index is None:
        return [_UNMEASURED] * len(context.candidates)
    paths_at = Counter(
        [spans[f.candidates[0].index] for f in context.tally.fields if not f.node.is_collection]
    )
    features = []
    for candidate, span in zip(context.candidates, spans, strict=True):
        field = candidate.field
        if span is None or field.node.is_collection:
            features.append(_UNMEASURED)
            continue
        other_paths = paths_at[span]
        if spans[field.candidates[0].index] == span:
            other_paths -= 1
        anchor = context.row_anchors.get(field.row) if field.row else None
        measured = _features(index, span, anchor, other_paths > 0)
        if candidate in context.in_another_row:
            measured = measured._replace(row_distance=math.log1p(_MAX_ROW_DISTANCE))
        features.append(measured)
    return features


def _features(index: TextIndex, span: Span, row_anchor: Span | None, shared: bool) -> Features:
    text = index.text
    start, end = span
    line = index.line_of(start)
    line_start = max(index.line_starts[line], start - _LINE_REACH)
    line_end = text.find("\n", end, end + _LINE_REACH)
    if line_end < 0:
        line_end = end + _LINE_REACH
    lines_from_row = abs(line - index.line_of(row_anchor[0])) if row_anchor else 0
    return Features(
        position=start / len(text),
        opens_line=not _LETTER_OR_DIGIT.search(text, line_start, start),
        ends_line=not _LETTER_OR_DIGIT.search(text, end, line_end),
        shared_place=shared,
        row_distance=math.log1p(min(_MAX_ROW_DISTANCE, lines_from_row)) if lines_from_row else 0.0,
    )
