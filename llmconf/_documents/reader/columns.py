"""Read prose that is set in columns one column at a time.

Splitting a table would part its values from their labels, so anything that may be one is left in rows.
"""

from llmconf._documents.reader.right_to_left import is_mostly_right_to_left
from llmconf._documents.reader.words import Row

# These are in heights of the type.
_MIN_GUTTER = 0.9
_MIN_PROSE_WIDTH = 10
_MAX_PARAGRAPH_STEP = 3.5

_ROWS_TO_FIND_COLUMNS = 4
_MIN_LINES = 4
_MIN_WIDTH_RATIO = 0.7
_FULL_LINE = 0.75
_MIN_FULL_SHARE = 0.6
_MIN_CONTINUING_SHARE = 0.4

Phrase = Row
"""The words of a row between two wide gaps."""

Extent = tuple[float, float]
"""Left and right."""


def split_columns(rows: list[Row]) -> list[Row]:
    """Return the rows, with each stretch of prose in columns replaced by the lines of each column in turn."""
    phrases = [_phrases(row) for row in rows]
    long_phrases = [_long(row) for row in phrases]
    lines: list[Row] = []
    at = 0
    while at < len(rows):
        extents = _column_extents(long_phrases[at : at + _ROWS_TO_FIND_COLUMNS])
        columns, taken = _columns_from(phrases[at:], extents) if extents else ([], 0)
        if columns and all(map(_is_prose, columns)):
            if is_mostly_right_to_left(columns[0]):
                columns.reverse()
            lines += [line for column in columns for line in column]
            at += taken
        else:
            lines.append(rows[at])
            at += 1
    return lines


def _phrases(row: Row) -> list[Phrase]:
    phrases = [row[:1]]
    for word in row[1:]:
        if word.left - phrases[-1][-1].right >= _MIN_GUTTER * word.size:
            phrases.append([])
        phrases[-1].append(word)
    return phrases


def _columns_from(rows: list[list[Phrase]], extents: list[Extent]) -> tuple[list[list[Row]], int]:
    """Return the lines of the columns that start in the first row, and how many rows they take."""
    columns: list[list[Row]] = [[] for _ in extents]
    previous = rows[0][0][0]
    for taken, row in enumerate(rows):
        first = row[0][0]
        places = [_column_of(phrase, extents) for phrase in row]
        is_far_below = first.middle - previous.middle > _MAX_PARAGRAPH_STEP * previous.size
        if is_far_below or None in places or any(map(_is_figure, row[1:])):
            return columns, taken
        for number, column in enumerate(columns):
            inside = [phrase for phrase, place in zip(row, places, strict=True) if place == number]
            if inside:
                column.append([word for phrase in inside for word in phrase])
        previous = first
    return columns, len(rows)


def _column_extents(rows: list[list[Phrase]]) -> list[Extent]:
    """Return where the phrases lie, if they form two or more columns of about the same width."""
    extents: list[Extent] = []
    for left, right in sorted((phrase[0].left, phrase[-1].right) for row in rows for phrase in row):
        if extents and left < extents[-1][1]:
            extents[-1] = (extents[-1][0], max(right, extents[-1][1]))
        else:
            extents.append((left, right))
    widths = [right - left for left, right in extents]
    return extents if len(widths) > 1 and min(widths) >= _MIN_WIDTH_RATIO * max(widths) else []


def _long(phrases: list[Phrase]) -> list[Phrase]:
    return [phrase for phrase in phrases if _width(phrase) >= _MIN_PROSE_WIDTH * phrase[0].size]


def _width(phrase: Phrase) -> float:
    return phrase[-1].right - phrase[0].left


def _column_of(phrase: Phrase, extents: list[Extent]) -> int | None:
    """Return None if the phrase is in no column, or in more than one."""
    start, end = phrase[0].left, phrase[-1].right
    touched = [number for number, (left, right) in enumerate(extents) if start < right and left < end]
    return touched[0] if len(touched) == 1 else None


def _is_figure(phrase: Phrase) -> bool:
    """Whether it is an amount, date or code. The number of a paragraph, such as "4.", is not."""
    text = "".join(word.word.text for word in phrase)
    return sum(map(str.isdigit, text)) > sum(map(str.isalpha, text)) and not text.endswith(".")


def _is_prose(lines: list[Row]) -> bool:
    """Whether the lines mostly fill the column, and often start in the middle of a sentence."""
    if len(lines) < _MIN_LINES:
        return False
    widest = max(map(_width, lines))
    full = sum(_width(line) >= _FULL_LINE * widest and len(_phrases(line)) == 1 for line in lines)
    initials = [line[0].word.text[0] for line in lines]
    continuing = sum(initial.isalpha() and not initial.isupper() for initial in initials)
    return full >= _MIN_FULL_SHARE * len(lines) and continuing >= _MIN_CONTINUING_SHARE * len(lines)
