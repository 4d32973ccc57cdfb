"""A document: its text, what the OCR engine said of each word, and other readings of its pages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from llmconf._documents.files import parse_file
from llmconf._documents.original import OriginalFile
from llmconf._documents.spans import (
    Page,
    Region,
    Word,
    check_is_list,
    checked_regions,
    checked_words,
    pages_of,
)
from llmconf.errors import InputError


@dataclass(frozen=True)
class Document:
    """The text to extract from. Pass one wherever a document's text is taken.

    Args:
        text: The whole text.
        words: For each word, `(start, end, confidence)` and optionally its page and box. The `ocr` signal
            uses their confidences. They are kept in order of `start`.
        regions: `(start, end, confidence)` for each line, cell or block that the engine scored as a whole.
        readings: Other readings of the same pages, such as a second OCR engine's. Each is a `Document`.
            If one has readings of its own, they join this list.

    Raises:
        InputError: A word or region does not fit the text, or a reading is not a `Document`.

    Example:
        >>> second = Document("Total 27.80")
        >>> document = Document("Total 27.8O", [(0, 5, 0.98, 1), (6, 11, 0.61, 1)], readings=[second])
        >>> document.words[1].confidence, document.readings[0].text
        (0.61, 'Total 27.80')
        >>> document.pages
        (Page(number=1, start=0, end=11),)
    """

    text: str = field(repr=False)
    words: Sequence[Word] = field(default=(), repr=False)
    regions: Sequence[Region] = field(default=(), repr=False)
    readings: Sequence["Document"] = field(default=(), repr=False, kw_only=True)
    file: OriginalFile | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError('a document\'s "text" must be a string')
        object.__setattr__(self, "words", checked_words(self.words, len(self.text)))
        object.__setattr__(self, "regions", checked_regions(self.regions, len(self.text)))
        object.__setattr__(self, "readings", _checked_readings(self.readings))

    @cached_property
    def pages(self) -> tuple[Page, ...]:
        """The `number`, `start` and `end` of each page that has a word. Plain text has no pages."""
        return pages_of(self.words)

    @staticmethod
    def from_file(path: str | PathLike[str]) -> "Document":
        """Read plain text, or the output of an OCR engine. The format is told from the content.

        Args:
            path: A text file, or Tesseract TSV, hOCR, ALTO, or the JSON of Textract, Azure or Document AI.

        Raises:
            InputError: The file is damaged or in no known format. The message names the file.
            LimitError: The file or its text is too large.

        Example:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     path = Path(folder, "receipt.xml")
            ...     _ = path.write_text('<alto><String CONTENT="27.80" WC="0.61"/></alto>')
            ...     document = Document.from_file(path)
            >>> document.text, document.words[0].confidence
            ('27.80', 0.61)
        """
        try:
            return Document(*parse_file(Path(path)))
        except InputError as error:
            raise type(error)(f"{path}: {error}") from None

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "Document":
        """Read what `to_json` wrote, or a line of a run's documents. Other keys are ignored.

        Args:
            given: An object with `text`, and optionally `words`, `regions` and `readings`. Each reading is
                an object with `text`, and optionally `words` and `regions`.

        Raises:
            InputError: A part is missing, has the wrong type or does not fit the text.

        Example:
            >>> document = Document.from_json({"text": "4l.20", "readings": [{"text": "41.20"}]})
            >>> document.readings[0].text
            '41.20'
        """
        if not isinstance(given, Mapping) or "text" not in given:
            raise InputError('a document must be an object with a "text"')
        readings = _readings_from_json(given.get("readings") or ())
        return cls(given["text"], given.get("words") or (), given.get("regions") or (), readings=readings)

    def to_json(self) -> dict[str, Any]:
        """Return the document as plain JSON, without the parts that are empty.

        Example:
            >>> Document("Total 5", [(6, 7, 0.9)]).to_json()
            {'text': 'Total 5', 'words': [[6, 7, 0.9]]}
        """
        parts: dict[str, Any] = {"text": self.text}
        if self.words:
            parts["words"] = [word.to_json() for word in self.words]
        if self.regions:
            parts["regions"] = [list(region) for region in self.regions]
        if self.readings:
            parts["readings"] = [reading.to_json() for reading in self.readings]
        return parts


def _checked_readings(readings: Any) -> tuple[Document, ...]:
    """Return the readings as a flat list, so that no reading has readings of its own."""
    check_is_list(readings, "readings")
    flat = []
    for number, reading in enumerate(readings):
        if not isinstance(reading, Document):
            raise InputError(f"readings[{number}] must be a Document, not {type(reading).__name__}")
        if reading.readings:
            flat += [replace(reading, readings=()), *reading.readings]
        else:
            flat.append(reading)
    return tuple(flat)


def _readings_from_json(objects: Any) -> list[Document]:
    check_is_list(objects, "readings")
    readings = []
    for number, reading in enumerate(objects):
        if isinstance(reading, Mapping) and reading.get("readings"):
            raise InputError(f"readings[{number}] has readings of its own; put them all in one list")
        try:
            readings.append(Document.from_json(reading))
        except InputError as error:
            raise InputError(f"readings[{number}]: {error}") from None
    return readings
