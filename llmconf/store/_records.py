"""The values that go into the store and come out of it."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from llmconf._documents import Document
from llmconf._pipeline import PipelineKey
from llmconf._sample import Sample
from llmconf._schema import Schema
from llmconf.errors import InputError
from llmconf.result import Extraction

OutcomeSource = Literal["review", "gold", "feedback"]


@dataclass(frozen=True, slots=True)
class ScoringState:
    """What scoring an extraction again needs, besides its document and samples."""

    user_results: dict[str, Any] = field(default_factory=dict, repr=False)
    """What the user's rules, signals and equality functions returned."""
    fallback_sample: int | None = None
    """The sample that was returned because the voted values were not valid together."""
    validated: Any = field(default=None, repr=False)
    """The data after the user's validators, where that differs from the voted JSON."""

    def to_json(self) -> dict[str, Any]:
        parts = {"answers": self.user_results, "leader": self.fallback_sample, "validated": self.validated}
        return {name: part for name, part in parts.items() if part not in (None, {})}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ScoringState":
        return cls(stored.get("answers", {}), stored.get("leader"), stored.get("validated"))


@dataclass(frozen=True, slots=True)
class Record:
    """An extraction with all that is needed to score it again."""

    result: Extraction[Any] = field(repr=False)
    pipeline: PipelineKey
    schema: Schema = field(repr=False)
    document: Document | None
    samples: Sequence[Sample]
    scoring: ScoringState = field(default_factory=ScoringState, repr=False)
    key: str | None = None
    """Names the work that made it, so that a job that starts again can find it."""
    created_at: float = field(default_factory=time.time)


@dataclass(frozen=True, slots=True)
class Outcome:
    path: str
    correct: bool
    truth: Any = field(repr=False)
    source: OutcomeSource
    weight: float
    """The inverse of the chance of review; 1 for gold; 0 for feedback."""
    missing: Sequence[Any] = field(default=(), repr=False)
    """For a list, the rows that it lacked."""


@dataclass(frozen=True, slots=True)
class Labelled:
    record: Record
    outcomes: dict[str, Outcome]
    truth: Any = field(default=None, repr=False)
    """The whole right document, where it was given or every entry has an outcome."""

    @property
    def pending(self) -> list[str]:
        """The paths that were sent to review and have no answer that a fit can use."""
        return [
            path
            for path, result in self.record.result.fields.items()
            if result.decision == "review" and not (path in self.outcomes and self.outcomes[path].weight)
        ]


class LeafOutcome(NamedTuple):
    """One outcome on a leaf, from any source."""

    seq: int
    """Rises in the order of commits within a class."""
    document_id: str
    text_digest: str | None
    """`pipeline.digest` of the text. None without a document."""
    field: str
    value: Any
    """What was returned."""
    truth: Any
    correct: bool


class QueueSize(NamedTuple):
    documents: int
    """Extractions with a field that waits for review."""
    fields: int


class Revision(NamedTuple):
    """Counters of a class. Each moves when that thing changes."""

    calibrators: int = 0
    """A fit, a roll-back or a new policy."""
    outcomes: int = 0
    """Also the highest `LeafOutcome.seq` given out."""
    removals: int = 0
    """Something was forgotten, pruned, undone or replaced: drop what was built from earlier verdicts."""


Changes = dict[str, Outcome | None]
"""By path. None takes an outcome away."""


@dataclass(frozen=True, repr=False)
class Answer:
    """The arguments of `Store.record_outcome`, which describes them."""

    corrected: Mapping[str, Any] = field(default_factory=dict)
    confirmed: Iterable[str] = ()
    added: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    truth: Any = None
    source: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.corrected, Mapping) or not isinstance(self.added, Mapping):
            raise InputError("corrected and added take a dict keyed by field path")
        if isinstance(self.confirmed, str | Mapping) or not isinstance(self.confirmed, Iterable):
            raise InputError('confirmed takes a list of field paths, such as ["total"]')
        object.__setattr__(self, "confirmed", tuple(self.confirmed))
        if self.truth is not None and (self.corrected or self.confirmed or self.added):
            raise InputError("give the whole truth, or corrected and confirmed fields, but not both")
        if self.source not in (None, *get_args(OutcomeSource)):
            raise InputError(f"source must be review, gold or feedback, not {self.source!r}")


class PriorExtraction(NamedTuple):
    id: str
    key: str | None
    pipeline: str
    schema: str
    superseded: bool
    labelled: bool
    gold: bool


class LabelledDocument(NamedTuple):
    """A labelled document, by its newest labelled extraction."""

    id: str
    document_id: str
    text_digest: str | None


class Amendment(NamedTuple):
    changes: Changes
    truth: Any = None
    """The whole right document, if it is known once the changes are made."""


Amender = Callable[[Labelled], Amendment]
