"""The words and numbers of a text as checksums, by which two texts are compared without keeping either."""

from array import array
from collections.abc import Iterable
from itertools import filterfalse
from typing import NamedTuple
from zlib import crc32

from llmconf._text.normalize import ascii_digits, fold
from llmconf._text.patterns import lazy_pattern

# Chinese, Japanese and Thai have no spaces between words, so pairs of characters stand in for words.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = lazy_pattern(rf"[{_UNSPACED}]{{2}}|[^\W\d_{_UNSPACED}]{{2,}}")
_ASCII_NON_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
_SPLIT_AT_ASCII_NON_LETTERS = bytes.maketrans(_ASCII_NON_LETTERS, b" " * len(_ASCII_NON_LETTERS)).lower()

# OCR reads some digits as letters, so those letters count as digits once a number has begun.
_NUMBER = lazy_pattern(r"[0-9][0-9OoIlSB]*(?:[.,/:-][0-9OoIlSB]+)*")
_ONE_SPELLING = bytes.maketrans(b"OoIlSB,", b"001158.")
_TO_FORMAT = bytes.maketrans(b"123456789", b"000000000")
_FORMAT_BITS = 0xFF
"""These bits of a number's checksum depend only on its format, such as 00.00."""

_EDGE_CHARACTERS = 200
"""How much of the start and of the end of a text may be a stamp or a question."""


class TextFingerprint(NamedTuple):
    """The arrays are sorted, and hold each checksum once."""

    words: "array[int]"
    numbers: "array[int]"
    edge_numbers: "array[int]"
    """The numbers of the first and the last line, which is where a stamp goes."""
    edges: int
    """A checksum of how the text starts and ends."""


def fingerprint_text(text: str) -> TextFingerprint:
    text = text.strip()
    start, end = text[:_EDGE_CHARACTERS], text[-_EDGE_CHARACTERS:]
    first_line, last_line = start.partition("\n")[0], end.rpartition("\n")[2]
    return TextFingerprint(
        words=_packed(word_checksums(text)),
        numbers=_packed(number_checksums(text)),
        edge_numbers=_packed(number_checksums(f"{first_line} {last_line}")),
        edges=text_checksum(start + end),
    )


def text_checksum(text: str) -> int:
    return crc32(text.encode("utf-8", "surrogatepass"))


def word_checksums(text: str) -> set[int]:
    # Splitting bytes is several times as fast as the pattern, which only the pieces beyond ASCII need.
    pieces = set(text.encode("utf-8", "replace").translate(_SPLIT_AT_ASCII_NON_LETTERS).split())
    checksums = {crc32(piece) for piece in pieces if len(piece) > 1 and piece.isascii()}
    if not text.isascii():
        others = b" ".join(piece for piece in pieces if not piece.isascii()).decode()
        checksums.update(map(text_checksum, _WORD.findall(fold(others))))
    return checksums


def number_checksums(text: str) -> set[int]:
    """A date, a time or an amount is one number, with its separators."""
    without_words = " ".join(filterfalse(str.isalpha, text.split()))
    numbers = " ".join(set(_NUMBER.findall(ascii_digits(without_words)))).encode().translate(_ONE_SPELLING)
    formats = numbers.translate(_TO_FORMAT)
    return {
        crc32(number) & ~_FORMAT_BITS | crc32(number_format) & _FORMAT_BITS
        for number, number_format in zip(numbers.split(), formats.split(), strict=True)
    }


def format_of(number_checksum: int) -> int:
    """Return the same for all numbers with their digits and separators in the same places."""
    return number_checksum & _FORMAT_BITS


def _packed(checksums: Iterable[int]) -> "array[int]":
    return array("I", sorted(checksums))
