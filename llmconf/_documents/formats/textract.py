"""AWS Textract: one response, or a list of the responses of a job."""

from collections.abc import Iterator
from typing import Any

from llmconf._documents.builder import PERCENT, TextBuilder, read_confidence, sized_box
from llmconf._documents.content import FileContent, ParsedFile
from llmconf._documents.spans import Region
from llmconf.errors import InputError

NAME = "Textract JSON"
SUFFIXES = (".json",)

Block = dict[str, Any]


def matches(content: FileContent) -> bool:
    first = _responses(content)[0]
    return bool(first) and any(key in first for key in ("Blocks", "ExpenseDocuments", "JobStatus"))


def read(content: FileContent) -> ParsedFile:
    blocks = list(_blocks(_responses(content)))
    layout = _Layout(blocks)
    for block in blocks:
        if block["BlockType"] == "LINE":
            layout.add_line(block)
    layout.add_words_without_a_line()
    for block in blocks:
        if block["BlockType"] == "CELL" or block["BlockType"].startswith("LAYOUT_"):
            layout.add_regions(block)
    return layout.builder.finish()


class _Layout:
    """Lays blocks out as text, and remembers which words each block became."""

    def __init__(self, blocks: list[Block]) -> None:
        self.builder = TextBuilder()
        self._word_numbers: dict[Any, range] = {}
        self._unused_words: dict[Any, Block] = {}
        for position, block in enumerate(blocks):
            if block["BlockType"] == "WORD":
                self._unused_words[block.get("Id", position)] = block

    def add_line(self, line: Block) -> None:
        first = len(self.builder.words)
        words = {word_id: self._unused_words.pop(word_id, {}) for word_id in _child_ids(line)}
        if words and all(words.values()):
            for word_id, word in words.items():
                self._add_word(word_id, word)
        else:  # The words were filtered out to save space.
            for text in line["Text"].split():
                self._add_word(None, line | {"Text": text})
        self._word_numbers[line.get("Id", "")] = range(first, len(self.builder.words))
        self.builder.add_region(first, _confidence(line))
        self.builder.end_line()

    def add_words_without_a_line(self) -> None:
        for word_id, word in self._unused_words.items():
            self._add_word(word_id, word)

    def add_regions(self, block: Block) -> None:
        """Add one for each run of words, since a cell's lines can have other cells' lines between them."""
        confidence = _confidence(block)
        if confidence is None:
            return
        numbers: set[int] = set()
        for child_id in _child_ids(block):
            numbers.update(self._word_numbers.get(child_id, ()))
        firsts = sorted(number for number in numbers if number - 1 not in numbers)
        lasts = sorted(number for number in numbers if number + 1 not in numbers)
        words = self.builder.words
        for first, last in zip(firsts, lasts, strict=True):
            self.builder.regions.append(Region(words[first].start, words[last].end, confidence))

    def _add_word(self, word_id: Any, word: Block) -> None:
        measures = (word.get("Geometry") or {}).get("BoundingBox") or {}
        box = sized_box(*map(measures.get, ("Left", "Top", "Width", "Height")))
        first = len(self.builder.words)
        self.builder.add_word(word["Text"], _confidence(word), word["Page"], box)
        self._word_numbers[word_id] = range(first, len(self.builder.words))


def _responses(content: FileContent) -> list[Any]:
    return content.json if isinstance(content.json, list) else [content.json]


def _blocks(responses: list[dict[str, Any]]) -> Iterator[Block]:
    """Yield every block, each with its page. The response for a single page leaves that out."""
    if responses[-1].get("NextToken") or responses[-1].get("JobStatus") in ("FAILED", "IN_PROGRESS"):
        raise InputError("this is only part of a Textract job; save all its responses as one JSON list")
    page = 0
    for response in responses:
        for part in response.get("ExpenseDocuments") or [response]:
            for block in part["Blocks"]:
                if block["BlockType"] == "PAGE":
                    page += 1
                yield block | {"Page": block.get("Page") or page or 1}


def _child_ids(block: Block) -> Iterator[str]:
    for relationship in block.get("Relationships") or ():
        if relationship["Type"] == "CHILD":
            yield from relationship["Ids"]


def _confidence(block: Block) -> float | None:
    return read_confidence(block.get("Confidence"), PERCENT)
