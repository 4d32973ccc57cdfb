"""AWS Textract: one response, or a list of the responses of a job."""

from collections.abc import Iterator
from typing import Any

from llmconf._documents.builder import (
    PERCENT,
    WHOLE_PAGE,
    TextBuilder,
    page_fractions,
    read_confidence,
    sized_box,
)
from llmconf._documents.content import FileContent, ParsedFile
from llmconf._documents.formats.phrases import Phrase, add_page, without_repeats
from llmconf._documents.spans import Box, Region
from llmconf.errors import InputError

NAME = "Textract JSON"
SUFFIXES = (".json",)

Block = dict[str, Any]

_RESPONSE_KEYS = ("Blocks", "ExpenseDocuments", "IdentityDocuments", "JobStatus")
_UNFINISHED_STATUSES = ("FAILED", "IN_PROGRESS", "PARTIAL_SUCCESS")


def matches(content: FileContent) -> bool:
    return any(key in response for response in content.json_objects[:1] for key in _RESPONSE_KEYS)


def read(content: FileContent) -> ParsedFile:
    parts = list(_parts(content.json_objects))
    blocks = list(_blocks(parts))
    _check_is_whole(content.json_objects, blocks)
    layout = _Layout(blocks)
    for block in blocks:
        if block["BlockType"] == "LINE":
            layout.add_line(block)
    layout.add_words_without_a_line()
    _add_expense_fields(layout.builder, parts)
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
        first = len(self.builder.words)
        self.builder.add_word(word["Text"], _confidence(word), word["Page"], _box(word))
        self._word_numbers[word_id] = range(first, len(self.builder.words))


def _parts(responses: list[Any]) -> Iterator[Any]:
    """Yield what holds the blocks: each response, or each expense or identity document in it."""
    for response in responses:
        yield from response.get("ExpenseDocuments") or response.get("IdentityDocuments") or [response]


def _blocks(parts: list[Any]) -> Iterator[Block]:
    """Yield every block, each with its page. The response for a single page leaves that out."""
    page = 0
    for part in parts:
        if part.get("Blocks") is None and "SummaryFields" not in part and "LineItemGroups" not in part:
            raise InputError(
                'the Textract response has no "Blocks"; save the whole response of a finished job'
            )
        for block in part.get("Blocks") or ():
            if block["BlockType"] == "PAGE":
                page += 1
            yield block | {"Page": block.get("Page") or page or 1}


def _check_is_whole(responses: list[Any], blocks: list[Block]) -> None:
    last = responses[-1]
    lacks_pages = False
    if "JobStatus" in last and "Blocks" in last:
        page_count = (last.get("DocumentMetadata") or {}).get("Pages") or 0
        lacks_pages = len({block["Page"] for block in blocks}) < page_count
    if lacks_pages or last.get("NextToken") or last.get("JobStatus") in _UNFINISHED_STATUSES:
        raise InputError("this is only part of a Textract job; save all its responses as one JSON list")


def _add_expense_fields(builder: TextBuilder, parts: list[Any]) -> None:
    """Lay out the labels and values of AnalyzeExpense, where it gave no blocks."""
    phrases_by_page: dict[int, list[Phrase]] = {}
    for part in parts:
        for field in () if part.get("Blocks") else _expense_fields(part):
            phrases = phrases_by_page.setdefault(field.get("PageNumber") or 1, [])
            for detection in (field.get("LabelDetection"), field.get("ValueDetection")):
                if detection and detection.get("Text"):
                    phrases.append(Phrase(detection["Text"], _confidence(detection), _box(detection)))
    for page in sorted(phrases_by_page):
        add_page(builder, without_repeats(phrases_by_page[page]), page, WHOLE_PAGE)


def _expense_fields(expense: Any) -> Iterator[Any]:
    yield from expense.get("SummaryFields") or ()
    for group in expense.get("LineItemGroups") or ():
        for item in group.get("LineItems") or ():
            yield from item.get("LineItemExpenseFields") or ()


def _box(block: Block) -> Box | None:
    measures = (block.get("Geometry") or {}).get("BoundingBox") or {}
    return page_fractions(sized_box(*map(measures.get, ("Left", "Top", "Width", "Height"))), WHOLE_PAGE)


def _child_ids(block: Block) -> Iterator[str]:
    for relationship in block.get("Relationships") or ():
        if relationship["Type"] == "CHILD":
            yield from relationship["Ids"]


def _confidence(block: Block) -> float | None:
    return read_confidence(block.get("Confidence"), PERCENT)
