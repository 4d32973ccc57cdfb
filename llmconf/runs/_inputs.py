"""The documents of a run, from a path or from the caller's own iterable."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeGuard

from llmconf._documents import Document
from llmconf._documents.sources import (
    InputDocument,
    InputProblem,
    check_storable,
    from_record,
    read_documents,
)
from llmconf.errors import InputError

InputItem = InputDocument | InputProblem
Documents = str | os.PathLike[str] | Iterable[Document | Mapping[str, Any] | InputDocument]
"""What the `documents` argument may be. A replay passes `InputDocument`s."""


class Inputs:
    """Reads the documents from the start each time it is iterated, where their source allows that."""

    def __init__(self, documents: Documents) -> None:
        if isinstance(documents, str | os.PathLike):
            # A mistyped path fails here, before a store is made for it.
            read_documents(documents)
        elif isinstance(documents, Mapping | bytes) or not isinstance(documents, Iterable):
            raise InputError(
                f"documents must be a path or a list of documents, not {type(documents).__name__}"
            )
        self._documents = documents

    def __iter__(self) -> Iterator[InputItem]:
        if isinstance(self._documents, str | os.PathLike):
            return read_documents(self._documents)
        return (_from_object(item, f"documents[{index}]") for index, item in enumerate(self._documents))

    @property
    def is_stream(self) -> bool:
        """Whether the documents come from standard input or a pipe, and so can be read only once."""
        if not isinstance(self._documents, str | os.PathLike):
            return False
        path = Path(self._documents)
        return self._documents == "-" or not (path.is_file() or path.is_dir())

    def keep_for_rereading(self) -> None:
        """Hold the items of an iterator in memory, since it would be empty the second time."""
        if isinstance(self._documents, Iterator):
            self._documents = list(self._documents)


def needs_model(item: InputItem) -> TypeGuard[InputDocument]:
    return isinstance(item, InputDocument) and not item.samples


def _from_object(item: object, where: str) -> InputItem:
    if isinstance(item, InputDocument):
        return item
    if isinstance(item, Document):
        return _from_document(item, where)
    if isinstance(item, Mapping):
        return from_record(item, where)
    return InputProblem(
        where, None, f'expected a Document or a dict with a "text", not {type(item).__name__}'
    )


def _from_document(document: Document, where: str) -> InputItem:
    try:
        check_storable(document, None)
    except InputError as error:
        return InputProblem(where, None, str(error))
    return InputDocument(where, None, document)
