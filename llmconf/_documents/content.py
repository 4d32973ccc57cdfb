"""What the reader of a file format is given, and what it returns."""

import codecs
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from llmconf._documents.spans import Region, Word
from llmconf.errors import InputError, LimitError
from llmconf.limits import MAX_CHARACTERS

_HEAD_BYTES = 65_536
_OBJECT_START = re.compile(rb'(\[\s*)?\{\s*"')
_NESTED_LIST_START = re.compile(rb"\[\s*(null\s*[,\]]|\[\s*\]\s*[,\]]|\[\s*\[\s*[-\[\d])")


@dataclass
class FileContent:
    """A file's content, in whichever form a reader wants it."""

    data: bytes = field(repr=False)

    @cached_property
    def head(self) -> bytes:
        """The start of the file, which is enough to tell its format."""
        return self.data[:_HEAD_BYTES].removeprefix(codecs.BOM_UTF8).lstrip()

    @cached_property
    def text(self) -> str:
        try:
            return io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8-sig").read()
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"line {line} is not UTF-8; save the file as UTF-8") from None

    @cached_property
    def json(self) -> Any:
        """The parsed JSON, or None if the file does not start like an object or a list of results."""
        if not (_OBJECT_START.match(self.head) or _NESTED_LIST_START.match(self.head)):
            return None
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is not valid JSON ({error.msg})") from None
        except RecursionError:
            raise LimitError("the JSON is nested too deeply") from None

    @property
    def json_objects(self) -> list[Any]:
        """The JSON as a list: its items if it is a list of objects, or else the one object, or nothing."""
        items = self.json if isinstance(self.json, list) else [self.json]
        return items if items and isinstance(items[0], dict) else []


class ParsedFile(NamedTuple):
    """The arguments of a `Document`, which checks them."""

    text: str
    words: Sequence[Word] = ()
    regions: Sequence[Region] = ()


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise LimitError(f"the text is over {MAX_CHARACTERS:,} characters; split the document")
