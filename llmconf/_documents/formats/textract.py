"""AWS Textract: one response, or a list of the responses of a job."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from llmconf._documents.builder import Builder, share, sized_box
from llmconf._documents.document import Document, Region
from llmconf._documents.files import FileContent
from llmconf.errors import InputError

NAME = "Textract JSON"
SUFFIXES = (".json",)

Block = dict[str, Any]


def matches(source: FileContent) -> bool:
    first = source.json[0] if isinstance(source.json, list) else source.json
    return bool(first) and any(key in first for key in ("Blocks", "ExpenseDocuments", "JobStatus"))


def read(source: FileContent) -> Document:
    blocks = list(_blocks(source.json if isinstance(source.json, list) else [source.json]))
    words = {
        block.get("Id", place): block for place, block in enumerate(blocks) if block["BlockType"] == "WORD"
    }
    lines = [block for block in blocks if block["BlockType"] == "LINE"]
    builder = Builder()
    places: dict[str, range] = {}

    def add(key: Any, block: Any) -> None:
        edges = (block.get("Geometry") or {}).get("BoundingBox") or {}
        box = sized_box(*map(edges.get, ("Left", "Top", "Width", "Height")))
        first = len(builder.words)
        builder.word(block["Text"], share(block.get("Confidence"), 100), block["Page"], box)
        places[key] = range(first, len(builder.words))

    for line in lines:
        first = len(builder.words)
        children = {key: words.pop(key, None) for key in _children(line)}
        if children and all(children.values()):
            for key, word in children.items():
                add(key, word)
        else:  # the words were filtered out to save space
            for text in line["Text"].split():
                add(None, line | {"Text": text})
        places[line.get("Id", "")] = range(first, len(builder.words))
        builder.score_since(first, share(line.get("Confidence"), 100))
        builder.end_line()
    for key, block in words.items():
        add(key, block)
    for block in blocks:
        if block["BlockType"] == "CELL" or block["BlockType"].startswith("LAYOUT_"):
            builder.regions += _regions(block, places, builder)
    return builder.document()


def _blocks(responses: list[dict[str, Any]]) -> Iterator[Block]:
    if responses[-1].get("NextToken") or responses[-1].get("JobStatus") in ("FAILED", "IN_PROGRESS"):
        raise InputError("this is only part of a Textract job; save all its responses as one JSON list")
    page = 0
    for response in responses:
        for part in response.get("ExpenseDocuments") or [response]:
            for block in part["Blocks"]:
                page += block["BlockType"] == "PAGE"
                yield block | {"Page": block.get("Page") or page or 1}


def _children(block: Block) -> list[str]:
    return [
        key for link in block.get("Relationships") or () if link["Type"] == "CHILD" for key in link["Ids"]
    ]


def _regions(block: Block, places: dict[str, range], builder: Builder) -> Iterator[Region]:
    """One for each run of words: the lines of a cell can have other cells' lines between them."""
    confidence = share(block.get("Confidence"), 100)
    numbers = sorted(number for key in set(_children(block)) for number in places.get(key, ()))
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [builder.words[number] for _, number in pairs]
        if confidence is not None:
            yield Region(run[0].start, run[-1].end, confidence)
