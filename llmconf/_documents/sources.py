"""Stream the documents of a run: JSON Lines, plain or gzipped, or a folder of OCR files."""

import gzip
import io
import json
import os
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llmconf._documents.builder import check_length
from llmconf._documents.document import Document
from llmconf._documents.files import TEXT_SUFFIXES, ocr_suffixes, read_content
from llmconf._sample import Sample
from llmconf.errors import InputError, LimitError

MAX_LINE_BYTES = 256_000_000

_DAMAGED = (gzip.BadGzipFile, EOFError, zlib.error)


@dataclass(frozen=True, slots=True)
class InputDocument:
    where: str
    """Such as "docs.jsonl line 7", or the path of a file in the folder."""
    id: str | None
    document: Document
    samples: list[Sample] | None = None
    """None where nothing was recorded, so that the model has to be asked."""
    truth: Any = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class InputProblem:
    """A line or file that cannot be read. The entries after it still come."""

    where: str
    id: str | None
    cause: str

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}"


def read_documents(path: str | os.PathLike[str]) -> Iterator[InputDocument | InputProblem]:
    """Each entry in order; "-" is standard input. Raises only if nothing at all can be read."""
    if _is_folder(path):
        return (_from_file(Path(path), name, id) for id, name in _files(Path(path)).items())
    return _from_lines(path)


def count_documents(path: str | os.PathLike[str]) -> int | None:
    """How many entries will come, without parsing them. None for a stream that can be read only once."""
    if _is_folder(path):
        return len(_files(Path(path)))
    if path == "-" or not Path(path).is_file():
        return None
    try:
        return sum(1 for _ in _lines(path))
    except _DAMAGED:
        return None


def _is_folder(path: str | os.PathLike[str]) -> bool:
    if path != "-" and not Path(path).exists():
        raise InputError(f"{path}: no such file or folder")
    return path != "-" and Path(path).is_dir()


def _files(folder: Path) -> dict[str, str]:
    """Each readable file's path in the folder, by document id."""
    suffixes = sorted({*TEXT_SUFFIXES, *ocr_suffixes()}, key=len, reverse=True)
    stems = {}
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        prefix = "" if parent == str(folder) else Path(parent).relative_to(folder).as_posix() + "/"
        for name in names:
            suffix = next((suffix for suffix in suffixes if name.lower().endswith(suffix)), None)
            if suffix and not name.startswith("."):
                stems[prefix + name] = prefix + name[: -len(suffix)]
    if not stems:
        raise InputError(f"{folder} has no file that ends in {', '.join(sorted(suffixes))}")
    # Files that would share an id keep their extensions, so that none takes another's labels.
    uses = Counter([*stems, *stems.values()])
    return {stem if uses[stem] == 1 else name: name for name, stem in sorted(stems.items())}


def _raise(error: OSError) -> None:
    raise error


def _from_file(folder: Path, name: str, id: str) -> InputDocument | InputProblem:
    try:
        return InputDocument(name, id, _storable(read_content(folder / name), id))
    except InputError as error:
        return InputProblem(name, id, str(error))
    except OSError as error:
        return InputProblem(name, id, error.strerror or "cannot be opened")


def _lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, bytes | None]]:
    """The lines that are not blank. None stands for one that is too long to hold."""
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        if not hasattr(stream, "peek"):
            stream = io.BufferedReader(stream)
        if stream.peek(1).startswith(b"\x1f"):
            stream = stack.enter_context(gzip.open(stream))
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES), b""), 1):
            if len(line) < MAX_LINE_BYTES:
                if line.strip(b" \t\r\n\xef\xbb\xbf"):
                    yield number, line
                continue
            while line and not line.endswith(b"\n"):
                line = stream.readline(1 << 20)
            yield number, None


def _from_lines(path: str | os.PathLike[str]) -> Iterator[InputDocument | InputProblem]:
    name, number = "standard input" if path == "-" else Path(path).name, 0
    try:
        for number, line in _lines(path):
            entry = _from_line(line, f"{name} line {number}")
            if number == 1 and isinstance(entry, InputProblem) and name.lower().endswith(ocr_suffixes()):
                raise InputError(f"{entry}; give one JSON document a line, or a folder of OCR files")
            yield entry
    except _DAMAGED:
        yield InputProblem(f"{name} line {number + 1}", None, "the gzip stream is damaged or cut short")


def _from_line(line: bytes | None, where: str) -> InputDocument | InputProblem:
    id = None
    try:
        record = _record(line)
        given = record.get("id", record.get("document_id"))
        if type(given) not in (str, int, type(None)):
            raise InputError('"id" must be a string or a whole number')
        id = None if given in (None, "") else str(given)
        samples = record.get("samples")
        if not isinstance(samples, list | None):
            raise InputError('"samples" must be a list')
        samples = None if samples is None else [Sample.from_json(sample) for sample in samples]
        return InputDocument(
            where, id, _storable(Document.from_json(record), id), samples, record.get("truth")
        )
    except InputError as error:
        return InputProblem(where, id, str(error))


def _record(line: bytes | None) -> dict[str, Any]:
    if line is None:
        raise LimitError(f"the line is over {MAX_LINE_BYTES:,} bytes")
    try:
        record = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("not UTF-8; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON ({error.msg}: character {error.pos + 1})") from None
    except (RecursionError, ValueError):
        raise LimitError("the JSON is nested too deeply, or holds a number too long to read") from None
    if not isinstance(record, dict):
        raise InputError("expected one JSON object on each line")
    return record


def _storable(document: Document, id: str | None) -> Document:
    check_length(len(document.text))
    try:
        (document.text + (id or "")).encode()
    except UnicodeEncodeError:
        raise InputError("the text or the id holds half of a Unicode surrogate pair") from None
    return document
