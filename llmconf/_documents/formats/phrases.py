"""Rebuild the lines of a page from pieces of text that come with a box and in no useful order."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from llmconf._documents.builder import PageSize, TextBuilder, page_fractions
from llmconf._documents.spans import Box

_SAME_LINE = 0.5
"""Two phrases share a line if their middles are within this share of the smaller one's height."""


class Phrase(NamedTuple):
    """Words that the engine located and scored together. The box is in the engine's unit."""

    text: str
    confidence: float | None
    box: Box | None


class _Placed(NamedTuple):
    """Where a phrase would be if the page were straight."""

    middle: float
    height: float
    left: float
    phrase: Phrase


def add_page(
    builder: TextBuilder, phrases: list[Phrase], page: int, size: PageSize | None, slope: float = 0
) -> None:
    """Add the phrases in reading order. `slope` is how far a line of a tilted page falls as it goes right."""
    single_lines = [line for phrase in phrases for line in _split_lines(phrase)]
    for line in _lines(single_lines, slope):
        for phrase in line:
            add_phrase(builder, phrase, page, size)
        builder.end_line()


def add_phrase(builder: TextBuilder, phrase: Phrase, page: int, size: PageSize | None) -> None:
    """Add each word with the confidence and the box of the whole phrase."""
    first_word = len(builder.words)
    box = page_fractions(phrase.box, size)
    for word in phrase.text.split():
        builder.add_word(word, phrase.confidence, page, box)
    builder.add_region(first_word, phrase.confidence)


def without_repeats(phrases: list[Phrase]) -> list[Phrase]:
    """Drop each phrase that is part of another at the same place, such as the city of an address."""
    kept: list[int] = []
    for number in sorted(range(len(phrases)), key=lambda number: -len(phrases[number].text)):
        if not any(_is_part_of(phrases[number], phrases[other]) for other in kept):
            kept.append(number)
    return [phrases[number] for number in sorted(kept)]


def _is_part_of(part: Phrase, whole: Phrase) -> bool:
    if part.box is None or whole.box is None:
        return False
    left, top, right, bottom = whole.box
    x, y = (part.box[0] + part.box[2]) / 2, (part.box[1] + part.box[3]) / 2
    is_inside = left <= x <= right and top <= y <= bottom
    return is_inside and "".join(part.text.split()) in "".join(whole.text.split())


def _split_lines(phrase: Phrase) -> Iterator[Phrase]:
    """Give each line of a phrase an equal share of its height."""
    lines = phrase.text.strip().splitlines()
    for number, text in enumerate(lines):
        box = phrase.box
        if box is not None:
            left, top, right, bottom = box
            height = (bottom - top) / len(lines)
            box = (left, top + number * height, right, top + (number + 1) * height)
        yield Phrase(text, phrase.confidence, box)


def _lines(phrases: list[Phrase], slope: float) -> list[list[Phrase]]:
    """Group phrases from top to bottom. Those without a box come last, each on a line of its own."""
    placed = [_straightened(phrase, phrase.box, slope) for phrase in phrases if phrase.box]
    lines: list[list[_Placed]] = []
    for item in sorted(placed, key=lambda item: item.middle):
        if lines and _share_a_line(lines[-1][0], item):
            lines[-1].append(item)
        else:
            lines.append([item])
    return [_in_reading_order(line) for line in lines] + [[phrase] for phrase in phrases if not phrase.box]


def _straightened(phrase: Phrase, box: Box, slope: float) -> _Placed:
    left, top, right, bottom = box
    middle = (top + bottom) / 2 - slope * (left + right) / 2
    height = abs(bottom - top - abs(slope) * (right - left))
    return _Placed(middle, height, left, phrase)


def _share_a_line(upper: _Placed, lower: _Placed) -> bool:
    return lower.middle - upper.middle <= _SAME_LINE * min(upper.height, lower.height)


def _in_reading_order(line: list[_Placed]) -> list[Phrase]:
    directions = [unicodedata.bidirectional(char) for item in line for char in item.phrase.text]
    is_right_to_left = directions.count("R") + directions.count("AL") > directions.count("L")
    return [item.phrase for item in sorted(line, key=lambda item: item.left, reverse=is_right_to_left)]
