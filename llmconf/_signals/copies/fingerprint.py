"""All that is needed of a document to tell its near copies from documents that only share its template."""

from array import array
from collections.abc import Hashable, Iterable
from datetime import date, time
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from llmconf._pipeline import checksum
from llmconf._schema import Node
from llmconf._signals.copies.stamps import is_own_number, with_stamp_lines
from llmconf._text.fingerprint import TextFingerprint, fingerprint_text, text_checksum

ValueKind = Literal["text", "number", "date", "choice"]

_MOST_VALUES, _MOST_CHARACTERS = 20, 200
"""How many of a list's values, and how much of each, are kept."""

_MOST_SEARCH_KEYS = 6
"""A document is looked up by this many of its words, of its numbers and of its values."""


class FieldValues(NamedTuple):
    """The values of one field, in a spelling that is the same for equal values. Null is left out."""

    kind: ValueKind
    texts: tuple[str, ...]
    checked: bool
    """Whether they are known to be right."""


class Fingerprint(NamedTuple):
    names: tuple[int, ...]
    """Checksums of the text without its white space and of the original file. Either proves a copy."""
    text: TextFingerprint
    values: dict[str, FieldValues]

    def search_keys(self) -> set[int]:
        """Return checksums of which a near copy very likely has several.

        The smallest checksums are a random sample, and two texts draw it alike (MinHash).
        """
        values = {text_checksum(text) for field in self.values.values() for text in field.texts}
        parts = (self.text.words, self.text.numbers, sorted(values))
        return {key for part in parts for key in part[:_MOST_SEARCH_KEYS]} | self.own_number_keys()

    def own_number_keys(self) -> set[int]:
        """Return the search keys of the values that name the document, such as an invoice's number."""
        fields = filter(is_own_number, self.values)
        return {text_checksum(text) for field in fields for text in self.values[field].texts}

    def to_json(self) -> list[Any]:
        words, numbers, edge_numbers, edges = self.text
        return [self.names, words.tolist(), numbers.tolist(), edge_numbers.tolist(), edges, self.values]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Fingerprint":
        names, words, numbers, edge_numbers, edges, values = stored
        return cls(
            tuple(names),
            TextFingerprint(array("I", words), array("I", numbers), array("I", edge_numbers), edges),
            {name: FieldValues(kind, tuple(texts), known) for name, (kind, texts, known) in values.items()},
        )


class Value(NamedTuple):
    """One value of a document: the right one if it was checked, and otherwise the likeliest."""

    node: Node
    key: Hashable
    checked: bool


def fingerprint(text: str, file_digest: str | None, values: Iterable[Value]) -> Fingerprint:
    if not text.strip():
        # Equal values alone do not make a copy.
        values = ()
    names = [name for name in ("".join(text.split()), file_digest) if name]
    by_field: dict[str, list[Value]] = {}
    for value in values:
        if value.node.is_collection or value.node.children:
            # The fields within an empty list or a null object have no value, which is a difference too.
            for leaf in _leaves(value.node):
                by_field.setdefault(leaf.field, []).append(Value(leaf, None, value.checked))
        else:
            by_field.setdefault(value.node.field, []).append(value)
    field_values = {field: _field_values(of_field) for field, of_field in by_field.items()}
    return Fingerprint(
        tuple(map(checksum, names)), with_stamp_lines(fingerprint_text(text), text), field_values
    )


def _leaves(node: Node) -> list[Node]:
    inner = node.item or node.values
    parts = [inner] if inner else list(node.children.values())
    return [leaf for part in parts for leaf in _leaves(part)] if parts else [node]


def _field_values(values: list[Value]) -> FieldValues:
    texts = sorted({_spelling(value.key) for value in values} - {""})
    return FieldValues(
        _kind_of(values[0].node), tuple(texts[:_MOST_VALUES]), all(value.checked for value in values)
    )


def _kind_of(node: Node) -> ValueKind:
    if node.kind in ("number", "integer"):
        return "number"
    if node.kind in ("date", "datetime", "time"):
        return "date"
    return "choice" if node.kind in ("enum", "boolean") else "text"


def _spelling(key: Hashable) -> str:
    match key:
        case float() if key.is_integer():
            return str(int(key))
        case str() | int() | float() | Decimal() | date() | time():
            return str(key)[:_MOST_CHARACTERS]
        case ("boolean", truth):
            return str(truth)
    return ""


NO_FINGERPRINT = fingerprint("", None, ())
"""That of a document which has no copies."""
