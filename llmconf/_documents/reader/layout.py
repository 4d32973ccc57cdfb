"""Put the words of a page into lines, in reading order."""

from typing import NamedTuple

from llmconf._documents.spans import Box


class PlacedWord(NamedTuple):
    text: str
    confidence: float | None
    box: Box


def lines_of(words: list[PlacedWord]) -> list[list[PlacedWord]]:
    lines: list[list[PlacedWord]] = []
    for word in sorted(words, key=lambda word: word.box[1] + word.box[3]):
        if lines and (word.box[1] + word.box[3]) / 2 < lines[-1][0].box[3]:
            lines[-1].append(word)
        else:
            lines.append([word])
    return [sorted(line, key=lambda word: word.box[0]) for line in lines]
