"""The values that go into the store and come out of it."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from llmconf._documents import Document
from llmconf._pipeline import PipelineKey, digest
from llmconf._sample import Sample
from llmconf._schema import Schema
from llmconf._schema.nodes import entry_paths
from llmconf._schema.tracing import Trace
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
    """Only the first release wrote this: the data as the model serialised it, where that was not `raw`."""
    trace: Trace = field(default_factory=Trace, repr=False)
    """How validation made the data differ from the voted JSON."""
    dicts_by_key: bool = field(default=False, repr=False)
    """Whether there are dicts that were scored key by key. The first release scored each as one value."""

    def to_json(self) -> dict[str, Any]:
        # These keys are part of the store's format.
        parts = {
            "answers": self.user_results,
            "leader": self.fallback_sample,
            "validated": self.validated,
            "trace": self.trace.to_json(),
            "dicts_by_key": self.dicts_by_key or None,
        }
        return {name: part for name, part in parts.items() if part not in (None, {})}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "ScoringState":
        trace = Trace(**stored.get("trace", {}))
        return cls(
            stored.get("answers", {}),
            stored.get("leader"),
            stored.get("validated"),
            trace,
            "dicts_by_key" in stored,
        )


@dataclass(frozen=True, slots=True)
class Record:
    """An extraction as the store keeps it, with all that is needed to score it again.

    `Store.get` returns one.

    Attributes:
        result: The extraction. Its `data` is plain JSON, since the store does not keep your model class.
        pipeline: The provider, model, prompt, schema and sampling settings that shaped the samples.
        schema: The compiled schema.
        document: The document, or None if the call was given none.
        samples: Every sample that was drawn, with those that could not be used.
        scoring: What your own rules, signals and validators returned.
        key: Identifies the work that made the record, so that a run that starts again can find it.
        created_at: When it was made, in Unix time.
        question: What the caller asked about the text, besides the schema. Records with the same question,
            class, schema, document id and text repeat each other, and only one of them is delivered.
            The store keeps only a digest, so this is empty in a record that was loaded.

    Example:
        >>> import llmconf
        >>> schema = {"title": "Receipt", "type": "object", "properties": {"total": {"type": "number"}}}
        >>> with llmconf.Store(":memory:") as store:
        ...     result = llmconf.score(schema, "Total 27.80", ['{"total": 27.8}'] * 3, store=store)
        ...     record = store.get(result.id)
        >>> record.document.text, len(record.samples), record.result.data
        ('Total 27.80', 3, {'total': 27.8})
    """

    result: Extraction[Any] = field(repr=False)
    pipeline: PipelineKey
    schema: Schema = field(repr=False)
    document: Document | None
    samples: Sequence[Sample]
    scoring: ScoringState = field(default_factory=ScoringState, repr=False)
    key: str | None = None
    created_at: float = field(default_factory=time.time)
    question: str = ""
    is_retry: bool = field(default=False, repr=False, compare=False)
    """Whether it repeats an extraction that the caller rejected. The store does not keep this."""
    is_provisional: bool = field(default=False, repr=False, compare=False)
    """Whether to keep it out of the feed until it is published. It is False in a record that was loaded."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """A stored label: whether the value at a path was right, and how much that counts in a fit."""

    path: str
    correct: bool
    truth: Any = field(repr=False)
    source: OutcomeSource
    weight: float
    """The inverse of the chance of review; 1 for gold; 0 for feedback."""
    missing: Sequence[Any] = field(default=(), repr=False)
    """For a list, the rows that it lacked. For a dict, a dict of one key for each key that it lacked."""
    reviewer: str | None = None
    """The name of the person who answered, if it was given."""
    recorded_at: float | None = field(default=None, compare=False)
    """When it was first stored, in Unix time. An outcome that is put back by an undo keeps its time."""
    shape: Mapping[str, Any] | None = field(default=None, repr=False)
    """What a correction of a whole list, dict or object said that no label holds. See `Label.shape`."""


@dataclass(frozen=True, slots=True)
class Labelled:
    """A record with the outcomes that it has so far, by path."""

    record: Record
    outcomes: dict[str, Outcome]
    truth: Any = field(default=None, repr=False)
    """The whole right document, where it was given or every entry has an outcome."""
    replaced_by: "Labelled | None" = field(default=None, repr=False, compare=False)
    """For an `Amender` only: the document's current extraction, if that is another one with answers."""

    @property
    def pending(self) -> list[str]:
        """The paths that were sent to review and have no answer that a fit can use."""
        answered = {path for path, outcome in self.outcomes.items() if outcome.weight}
        fields = self.record.result.fields
        waiting = [path for path in fields if fields[path].decision == "review" and path not in answered]
        schema = self.record.schema
        if not any(node.variants for node in schema.fields.values()):
            return waiting
        # Older records also scored the fields of a union's other members, which nobody is asked about.
        asked = set(entry_paths(schema.root, self.record.result.json_data))
        return [path for path in waiting if path in asked]


def repeat_key(doc_class: str, schema: str, document_id: str, text_digest: str | None, question: str) -> str:
    """Return the key that the repeats of an extraction share. Stores keep this, so it must not change."""
    return digest([doc_class, schema, document_id, text_digest, question])


class QueueSize(NamedTuple):
    documents: int
    """The number of extractions with a field that waits for review."""
    fields: int


class Revision(NamedTuple):
    """The counters of a class, by which a running worker learns that something has changed."""

    calibrators: int = 0
    """Rises with each fit, roll-back or new policy."""
    outcomes: int = 0
    """Rises with each change to an outcome."""
    removals: int = 0
    """Rises when an outcome or an extraction may have been removed, so that workers check what they hold."""


Changes = dict[str, Outcome | None]
"""New outcomes by path, where None removes the outcome that the path has."""


@dataclass(frozen=True, repr=False)
class Answer:
    """What a person says of one extraction, for `Store.record_outcomes`.

    A field that the answer does not name stays unlabelled.

    Args:
        corrected: The right values, by path. None says that the document has no such value or row.
        confirmed: The paths of values that are right, and of lists that lack no row.
        added: By the path of a list, all the rows that it lacks. For a dict, a dict of the keys it lacks.
        truth: The whole right document, as a model instance or a dict, in place of the three above.
        source: "gold" for a set of documents that was labelled in full, whatever their scores. By default
            the source is "review" or "feedback", as follows from each field's decision.
        reviewer: The name of the person who answered.

    Raises:
        InputError: An argument is of the wrong kind, or `truth` is given together with single fields.

    Example:
        >>> import llmconf
        >>> schema = {"title": "Receipt", "type": "object", "properties": {"total": {"type": "number"}}}
        >>> with llmconf.Store(":memory:") as store:
        ...     result = llmconf.score(schema, "Total 27.80", ['{"total": 27.3}'] * 3, store=store)
        ...     store.record_outcomes([(result.id, Answer(corrected={"total": 27.8}))])
        ...     store.queue_size().fields
        0
    """

    corrected: Mapping[str, Any] = field(default_factory=dict)
    confirmed: Iterable[str] = ()
    added: Mapping[str, Sequence[Any] | Mapping[Any, Any]] = field(default_factory=dict)
    truth: Any = None
    source: str | None = None
    reviewer: str | None = None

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
        if self.reviewer is not None and not (isinstance(self.reviewer, str) and self.reviewer.strip()):
            raise InputError('reviewer takes the name of a person, such as "Ann"')


class PriorExtraction(NamedTuple):
    """An earlier extraction of a document that a run meets again."""

    id: str
    key: str | None
    pipeline: str
    schema: str
    superseded: bool
    """Whether another extraction stands for its document."""
    labelled: bool
    """Whether it has any outcome."""
    gold: bool
    """Whether it has an outcome whose source is gold."""


class LabelledDocument(NamedTuple):
    """A document, with the id of an extraction of it that has outcomes which a fit can use."""

    id: str
    document_id: str
    text_digest: str | None


class Amendment(NamedTuple):
    """The changes to make to the outcomes of one extraction."""

    changes: Changes
    truth: Any = None
    """The whole right document, if it is known once the changes are made."""


Amender = Callable[[Labelled], Amendment]
"""Works out an amendment inside the transaction, so that no other writer can come between."""
