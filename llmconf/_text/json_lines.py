"""The one reader of JSON Lines: UTF-8, plain or gzipped, with one JSON object on each line."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

MAX_LINE_BYTES = 256_000_000

GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)
DAMAGED_GZIP = "the gzip stream is damaged or cut short"

_GZIP_FIRST_BYTE = b"\x1f"
"""No text starts with this control character, and a pipe promises only one byte to peek at."""
_BLANK = b" \t\r\n" + codecs.BOM_UTF8
_SKIP_BYTES = 1 << 20
_ONE_OBJECT = "expected one JSON object on each line"


class JsonLine(NamedTuple):
    number: int
    record: dict[str, Any]


class BadLine(NamedTuple):
    number: int
    cause: str
    """It holds nothing of the line's content."""


def decompressed(stream: io.BufferedReader) -> io.BufferedIOBase:
    """Return a stream of the content, gzipped or not. Reading it may raise one of `GZIP_ERRORS`."""
    if stream.peek(1).startswith(_GZIP_FIRST_BYTE):
        return gzip.GzipFile(fileobj=stream)
    return stream


def read_json_lines(stream: io.BufferedReader) -> Iterator[JsonLine | BadLine]:
    """Yield each line that is not blank. The lines after a bad one still come."""
    number = 0
    try:
        for number, line in _lines(stream):
            yield _parse(number, line)
    except GZIP_ERRORS:
        yield BadLine(number + 1, DAMAGED_GZIP)


def count_json_lines(stream: io.BufferedReader) -> int | None:
    """Count the lines that are not blank, without parsing them. Return None for a damaged gzip stream."""
    try:
        return sum(1 for _ in _lines(stream))
    except GZIP_ERRORS:
        return None


def _lines(stream: io.BufferedReader) -> Iterator[tuple[int, bytes | None]]:
    """Yield the lines that are not blank, with their numbers. None stands for one too long to hold."""
    content = decompressed(stream)
    number = 0
    while chunk := content.readline(MAX_LINE_BYTES):
        if len(chunk) >= MAX_LINE_BYTES:
            while chunk and not chunk.endswith(b"\n"):
                chunk = content.readline(_SKIP_BYTES)
            number += 1
            yield number, None
            continue
        # A carriage return alone also ends a line.
        for line in chunk.rstrip(b"\r\n").split(b"\r"):
            number += 1
            if line.strip(_BLANK):
                yield number, line


def _parse(number: int, line: bytes | None) -> JsonLine | BadLine:
    if line is None:
        return BadLine(number, f"the line is over {MAX_LINE_BYTES:,} bytes")
    try:
        record = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        return BadLine(number, "not UTF-8; save the file as UTF-8")
    except json.JSONDecodeError as error:
        return BadLine(number, f"not valid JSON ({error.msg}: character {error.pos + 1}); {_ONE_OBJECT}")
    except (RecursionError, ValueError):
        return BadLine(number, "the JSON is nested too deeply, or holds a number too long to read")
    return JsonLine(number, record) if isinstance(record, dict) else BadLine(number, _ONE_OBJECT)
