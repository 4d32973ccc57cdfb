"""What every signal is given: the aligned samples, the page, and where each value is on it."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from llmconf._documents import Document
from llmconf._signals.grounding.search import TextMatch, find
from llmconf._signals.user_code import UserCode
from llmconf._text.index import Span, TextIndex
from llmconf._voting.parsing import ParsedSample
from llmconf._voting.tally import Candidate, FieldVotes, Tally

NAN = math.nan
"""A feature that could not be measured."""

Features = tuple[float, ...]


class DocumentIndex:
    """A document, with the searches made in it so far. It outlives the contexts of one extraction."""

    def __init__(self, document: Document | None) -> None:
        self.document = document
        self.page = TextIndex(document.text) if document and document.text.strip() else None
        self._findings: dict[tuple[str, Hashable], TextMatch | None] = {}

    def find(self, slot: FieldVotes, value: Any, key: Hashable) -> TextMatch | None:
        if self.page is None or key is None or slot.node.item:
            return None
        name = (slot.node.field, value if isinstance(value, str) else key)
        if name not in self._findings:
            self._findings[name] = find(self.page, slot.node, value, key)
        return self._findings[name]


@dataclass(slots=True)
class SignalContext:
    """The lists here have one item for each of `candidates`."""

    source: DocumentIndex
    replies: Sequence[ParsedSample]
    drawn: int
    vote: Tally
    user: UserCode
    candidates: list[Candidate]
    findings: list[TextMatch | None]
    spans: list[Span | None] = field(default_factory=list)
    """The one place that stands for the value."""
    broken: dict[int, list[str]] = field(default_factory=dict)
    """By candidate, the checks that it fails, in words."""

    @property
    def page(self) -> TextIndex | None:
        return self.source.page


def evidence_for(given: Any, path: str, lists: bool = False) -> Any:
    """A sample's quote or score for a path, else that of the row or object around it."""
    while path not in given:
        cut = max(path.rfind("."), path.rfind("[") if lists or not path.endswith("]") else -1)
        if cut <= 0 or (path.endswith("]") and not lists):
            return None
        path = path[:cut]
    return given[path]


def squash(probability: float) -> float:
    """The logit, scaled to about -2..2, so that 0.99 and 0.9999 stay apart."""
    return math.log((probability + 1e-4) / (1.0001 - probability)) / 4
