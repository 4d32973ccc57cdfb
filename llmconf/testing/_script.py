"""What a fake provider can be told to say."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from llmconf._schema.equality import as_text
from llmconf._schema.paths import child_path
from llmconf.errors import InputError

Piece = tuple[str, float]
"""A token and its logprob."""


@dataclass(frozen=True)
class Answer:
    """One sample. The mappings go by field path."""

    data: Any
    """A dict or a pydantic instance. A string is sent as it is, JSON or not."""
    probabilities: Mapping[str, float] = field(default_factory=dict)
    """Of each value's tokens. The default is 0.99."""
    quotes: Mapping[str, str] = field(default_factory=dict)
    """The default is the value itself."""
    self_reports: Mapping[str, float] = field(default_factory=dict)
    """The default is 0.9."""
    ending: Literal["done", "cut off", "refused", "filtered"] = "done"

    def pieces(self, evidence: bool) -> list[Piece]:
        """The reply's text, in tokens."""
        if isinstance(self.data, str):
            return [(self.data, 0.0)]
        parts = list(_parts(to_jsonable_python(self.data, by_alias=True), ""))
        values = {path: value for path, value in parts if path}
        if unknown := self.probabilities.keys() - values.keys():
            raise InputError(f"the scripted data has no value at {min(unknown)!r}")
        pieces = [
            (json.dumps(part, ensure_ascii=False), math.log(self.probabilities.get(path, 0.99) or 1e-40))
            if path
            else (part, 0.0)
            for path, part in parts
        ]
        if not evidence:
            return pieces
        quotes = {path: "" if value is None else as_text(value) for path, value in values.items()}
        quotes.update(self.quotes)
        entries = [
            {"field": path, "quote": quotes.get(path, ""), "confidence": self.self_reports.get(path, 0.9)}
            for path in {**quotes, **self.self_reports}
        ]
        return [('{"data":', 0.0), *pieces, (f',"evidence":{json.dumps(entries, ensure_ascii=False)}}}', 0.0)]


CUT_OFF = Answer('{"', ending="cut off")
REFUSED = Answer("I cannot help with that.", ending="refused")
FILTERED = Answer("", ending="filtered")


@dataclass(frozen=True)
class Fault:
    """An HTTP error, in the provider's own format."""

    status: int
    message: str = "Scripted fault."
    code: str | None = None
    param: str | None = None
    headers: Mapping[str, str] = field(default_factory=lambda: {"retry-after-ms": "0"})
    """By default a retry need not wait, which keeps tests quick."""


def _parts(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Each leaf with its path, and the punctuation between them with none."""
    if isinstance(value, dict):
        yield "", "{"
        for i, (name, child) in enumerate(value.items()):
            yield "", "," * bool(i) + json.dumps(name, ensure_ascii=False) + ":"
            yield from _parts(child, child_path(path, name))
        yield "", "}"
    elif isinstance(value, list):
        yield "", "["
        for i, row in enumerate(value):
            yield from [("", ",")] * bool(i)
            yield from _parts(row, f"{path}[{i}]")
        yield "", "]"
    else:
        yield path, value
