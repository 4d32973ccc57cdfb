"""Stream the documents of a run: JSON Lines, plain or gzipped, or a folder of OCR files."""

import io
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from llmconf._documents.content import check_length
from llmconf._documents.document import Document
from llmconf._documents.files import OCR_SUFFIXES, TEXT_SUFFIXES, parse_file
from llmconf._sample import Sample
from llmconf._text.json_lines import BadLine, JsonLine, count_json_lines, read_json_lines
from llmconf.errors import InputError

_STANDARD_INPUT = "-"
# The longest is first, so that "a.alto.xml" loses all of ".alto.xml".
_SUFFIXES = sorted({*TEXT_SUFFIXES, *OCR_SUFFIXES}, key=len, reverse=True)


@dataclass(frozen=True, slots=True)
class InputDocument:
    """One document of a run's input."""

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
    """Yield each entry in order; "-" is standard input. Raise only if nothing at all can be read."""
    if not _is_folder(path):
        return _from_json_lines(path)
    folder = Path(path)
    return (_from_file(folder, name, document_id) for document_id, name in _names_by_id(folder).items())


def count_documents(path: str | os.PathLike[str]) -> int | None:
    """Count the entries without parsing them. Return None for a stream that can be read only once."""
    if _is_folder(path):
        return len(_names_by_id(Path(path)))
    if path == _STANDARD_INPUT or not Path(path).is_file():
        return None
    with _open(path) as stream:
        return count_json_lines(stream)


def _is_folder(path: str | os.PathLike[str]) -> bool:
    if path == _STANDARD_INPUT:
        return False
    if not Path(path).exists():
        raise InputError(f"{path}: no such file or folder")
    return Path(path).is_dir()


def _names_by_id(folder: Path) -> dict[str, str]:
    """Return each readable file's path within the folder, by document id."""
    stems = {}
    for name in _visible_files(folder):
        if stem := _without_known_suffix(name):
            stems[name] = stem
    if not stems:
        raise InputError(f"{folder} has no file that ends in {', '.join(sorted(_SUFFIXES))}")
    # Files that would share an id keep their extensions, so that none takes another's labels.
    uses = Counter([*stems, *stems.values()])
    return {stem if uses[stem] == 1 else name: name for name, stem in sorted(stems.items())}


def _visible_files(folder: Path) -> Iterator[str]:
    for parent, subfolders, names in os.walk(folder, onerror=_raise):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        prefix = "" if parent == str(folder) else Path(parent).relative_to(folder).as_posix() + "/"
        yield from (prefix + name for name in names if not name.startswith("."))


def _raise(error: OSError) -> None:
    raise error


def _without_known_suffix(name: str) -> str | None:
    for suffix in _SUFFIXES:
        if name.lower().endswith(suffix):
            return name[: -len(suffix)]
    return None


def _from_file(folder: Path, name: str, document_id: str) -> InputDocument | InputProblem:
    try:
        document = Document(*parse_file(folder / name))
        check_storable(document, document_id)
    except InputError as error:
        return InputProblem(name, document_id, str(error))
    except OSError as error:
        return InputProblem(name, document_id, error.strerror or "cannot be opened")
    return InputDocument(name, document_id, document)


@contextmanager
def _open(path: str | os.PathLike[str]) -> Iterator[io.BufferedReader]:
    if path == _STANDARD_INPUT:
        stream: Any = sys.stdin.buffer
        yield stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)
    else:
        with Path(path).open("rb") as file:
            yield file


def _from_json_lines(path: str | os.PathLike[str]) -> Iterator[InputDocument | InputProblem]:
    name = "standard input" if path == _STANDARD_INPUT else Path(path).name
    with _open(path) as stream:
        for line in read_json_lines(stream):
            entry = _from_line(line, f"{name} line {line.number}")
            # Every line of a lone OCR file would be a problem.
            if line.number == 1 and isinstance(entry, InputProblem) and name.lower().endswith(OCR_SUFFIXES):
                raise InputError(f"{entry}; give one JSON document a line, or a folder of OCR files")
            yield entry


def _from_line(line: JsonLine | BadLine, where: str) -> InputDocument | InputProblem:
    if isinstance(line, BadLine):
        return InputProblem(where, None, line.cause)
    return from_record(line.record, where)


def from_record(record: Mapping[str, Any], where: str) -> InputDocument | InputProblem:
    """Read an object that is shaped like a line of input."""
    document_id = None
    try:
        document_id = _document_id(record)
        samples = _samples(record)
        document = Document.from_json(record)
        check_storable(document, document_id)
    except InputError as error:
        return InputProblem(where, document_id, str(error))
    return InputDocument(where, document_id, document, samples, record.get("truth"))


def _document_id(record: Mapping[str, Any]) -> str | None:
    document_id = record.get("id", record.get("document_id"))
    if document_id is None or document_id == "":
        return None
    if type(document_id) not in (str, int):
        raise InputError('"id" must be a string or a whole number')
    return str(document_id)


def _samples(record: Mapping[str, Any]) -> list[Sample] | None:
    samples = record.get("samples")
    if samples is None:
        return None
    if not isinstance(samples, list):
        raise InputError('"samples" must be a list')
    return [Sample.from_json(sample) for sample in samples]


def check_storable(document: Document, document_id: str | None) -> None:
    for reading in (document, *document.readings):
        check_length(len(reading.text))
        try:
            (reading.text + (document_id or "")).encode()
        except UnicodeEncodeError:
            raise InputError("the text or the id holds half of a Unicode surrogate pair") from None
