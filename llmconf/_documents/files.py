"""Tell a file's format from its content, and read it."""

import io
import json
import pkgutil
import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, cast

from llmconf._documents import formats
from llmconf._documents.builder import check_length
from llmconf._documents.document import Document
from llmconf.errors import InputError, LimitError
from llmconf.limits import MAX_CHARACTERS

MAX_FILE_BYTES = 1_000_000_000
TEXT_SUFFIXES = (".txt", ".text")

_SCANS = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")


@dataclass
class FileContent:
    """A file's content, in whichever form a reader wants it."""

    data: bytes = field(repr=False)

    @cached_property
    def head(self) -> bytes:
        return self.data[:65_536].removeprefix(b"\xef\xbb\xbf").lstrip()

    @cached_property
    def text(self) -> str:
        try:
            return io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8-sig").read()
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"line {line} is not UTF-8; save the file as UTF-8") from None

    @cached_property
    def json(self) -> Any:
        """None unless the file opens as a JSON object, or a list of them, does."""
        if not re.match(rb'(\[\s*)?\{\s*"', self.head):
            return None
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is not valid JSON ({error.msg})") from None
        except RecursionError:
            raise LimitError("the JSON is nested too deeply") from None


class Format(Protocol):
    """What each module in `formats` defines."""

    NAME: str
    SUFFIXES: tuple[str, ...]
    """The files of a folder that are worth opening."""

    def matches(self, source: FileContent) -> bool: ...

    def read(self, source: FileContent) -> Document: ...


@cache
def known_formats() -> list[Format]:
    names = (module.name for module in pkgutil.iter_modules(formats.__path__))
    return [cast(Format, import_module(f"{formats.__name__}.{name}")) for name in names]


def ocr_suffixes() -> tuple[str, ...]:
    return tuple(suffix for known in known_formats() for suffix in known.SUFFIXES)


def read_file(path: str | PathLike[str]) -> Document:
    try:
        return read_content(Path(path))
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def read_content(path: Path) -> Document:
    """As `read_file`, but errors leave it to the caller to name the file."""
    plain = path.name.lower().endswith(TEXT_SUFFIXES)
    limit = 4 * MAX_CHARACTERS if plain else MAX_FILE_BYTES
    if path.stat().st_size > limit:
        raise LimitError(f"the file is over {limit:,} bytes; split it")
    source = FileContent(path.read_bytes())
    if not source.data and not plain:
        raise InputError("the file is empty")
    if source.data.startswith(_SCANS):
        raise InputError("this is a scan or a PDF; read it with an OCR engine first")
    for known in () if plain else known_formats():
        try:
            if known.matches(source):
                return known.read(source)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            # The error's own message may quote the document.
            cause = f"{error} is missing" if type(error) is KeyError else "a value has the wrong type"
            raise InputError(f"not valid {known.NAME}: {cause}") from None
    if path.name.lower().endswith(ocr_suffixes()):
        source.text  # noqa: B018 (a wrong encoding is the likelier cause, so say that first)
        raise InputError("not in a known format: " + ", ".join(known.NAME for known in known_formats()))
    if "\0" in source.text:
        raise InputError("this is not UTF-8 text")
    check_length(len(source.text))
    return Document(source.text)
