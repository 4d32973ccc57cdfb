"""Turn Hebrew and Arabic from the order on the page, left to right, into the order in which they are read."""

import re
from collections.abc import Sequence
from itertools import groupby

from llmconf._documents.reader.words import PlacedWord, Row

# The blocks of Hebrew and Arabic without the Arabic digits, which run from left to right.
_LETTERS = "\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
RIGHT_TO_LEFT = re.compile(f"[{_LETTERS}]")
_LEFT_TO_RIGHT = re.compile(rf"[^\W\d_{_LETTERS}]")
_ALPHANUMERIC = rf"[^\W{_LETTERS}]"
# Such as "1,250.00", "17%" or "A-17", written backwards.
_LEFT_TO_RIGHT_RUN = re.compile(rf"%?{_ALPHANUMERIC}(?:[^{_LETTERS}]*{_ALPHANUMERIC})?")
_OPENING = str.maketrans(")]}", "([{")
_CLOSING = str.maketrans("([{", ")]}")


def spelled(glyphs: Sequence[str]) -> str:
    """Return a right-to-left word, given its glyphs from right to left."""
    text = _LEFT_TO_RIGHT_RUN.sub(lambda run: run[0][::-1], "".join(glyphs))
    # Programs differ on whether a bracket is stored as it looks or as it is meant.
    return text[:1].translate(_OPENING) + text[1:].translate(_CLOSING)


def in_page_order(words: list[str]) -> list[str]:
    """Return the words of a line that is in reading order as they would lie on a page, from left to right."""
    if not any(map(RIGHT_TO_LEFT.search, words)):
        return words
    runs = groupby(reversed(words), key=lambda word: bool(_LEFT_TO_RIGHT.search(word)))
    return [word for is_left_to_right, run in runs for word in (list(run)[::-1] if is_left_to_right else run)]


def is_mostly_right_to_left(rows: Sequence[Row], times: int = 1) -> bool:
    """Whether there are over so many times as many right-to-left letters as other letters."""
    text = _text_of(rows)
    count = len(RIGHT_TO_LEFT.findall(text))
    return count > 0 and count > times * len(_LEFT_TO_RIGHT.findall(text))


def in_reading_order(rows: Sequence[Row]) -> list[list[PlacedWord]]:
    """Return the words of each row. On a right-to-left page, a row of figures also starts at the right."""
    if RIGHT_TO_LEFT.search(_text_of(rows)):
        whole_page = is_mostly_right_to_left(rows)
        rows = [_reordered(row, whole_page or is_mostly_right_to_left([row], times=2)) for row in rows]
    return [[word.word for word in row] for row in rows]


def _text_of(rows: Sequence[Row]) -> str:
    return "".join([word.word.text for row in rows for word in row])


def _reordered(row: Row, starts_at_right: bool) -> Row:
    """Reverse the row if it starts at the right, and then each phrase that runs the other way."""
    runs: list[Row] = []
    in_other_direction = False
    for word in row:
        is_right_to_left = bool(RIGHT_TO_LEFT.search(word.word.text))
        has_letters = is_right_to_left or bool(_LEFT_TO_RIGHT.search(word.word.text))
        is_other = has_letters and is_right_to_left != starts_at_right
        is_near = bool(runs) and word.left - runs[-1][-1].right < word.size
        if in_other_direction and is_near and (is_other or not has_letters):
            runs[-1].append(word)
        else:
            runs.append([word])
            in_other_direction = is_other
    if starts_at_right:
        return [word for run in reversed(runs) for word in run]
    return [word for run in runs for word in _reversed_up_to_last_letter(run)]


def _reversed_up_to_last_letter(run: Row) -> Row:
    """Figures at the right of a right-to-left phrase belong to the left-to-right text that follows it."""
    end = max((at + 1 for at, word in enumerate(run) if RIGHT_TO_LEFT.search(word.word.text)), default=0)
    return run[:end][::-1] + run[end:]
