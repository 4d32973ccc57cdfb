"""What a scored extraction holds."""

from dataclasses import asdict, dataclass, field
from typing import Any, Generic, Literal, TypeVar

from llmconf.notes import Note, codes_of, with_codes

T = TypeVar("T")
Decision = Literal["accept", "review"]
Status = Literal["fitted", "borrowed", "prior"]

SIGNALS = (
    "agreement",
    "token_probability",
    "self_report",
    "citation",
    "grounding",
    "ocr",
    "rules",
    "history",
)


@dataclass(slots=True)
class Signals:
    """Each is in 0..1, or None where it could not be measured."""

    agreement: float | None = None
    token_probability: float | None = None
    self_report: float | None = None
    citation: float | None = None
    grounding: float | None = None
    ocr: float | None = None
    rules: float | None = None
    history: float | None = None

    def __getitem__(self, name: str) -> float | None:
        return self.to_dict()[name]

    def to_dict(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in SIGNALS}


@dataclass(slots=True)
class Alternative:
    value: Any
    votes: int


@dataclass(slots=True)
class FieldResult:
    value: Any
    """As the model wrote it in JSON. For a list, the number of rows."""
    confidence: float
    """The probability that the value is right. For a list, that no row is missing."""
    decision: Decision = "review"
    audit: bool = False
    """Good enough to accept, but drawn for the random audit."""
    span: tuple[int, int] | None = None
    alternatives: list[Alternative] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    signals: Signals = field(default_factory=Signals)
    review_probability: float = 1.0
    """The chance that routing would send this field to a person."""
    group: str = "prior"
    """The narrowest terms that scored it: "field", "kind", "class" or "prior"."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "value": self.value,
            "confidence": self.confidence,
            "decision": self.decision,
            "audit": self.audit,
            "span": self.span and list(self.span),
            "alternatives": [{"value": other.value, "votes": other.votes} for other in self.alternatives],
            "reasons": [str(reason) for reason in self.reasons],
            "reason_codes": codes_of(self.reasons),
            "signals": self.signals.to_dict(),
            "review_probability": self.review_probability,
            "group": self.group,
        }

    @classmethod
    def from_dict(cls, given: dict[str, Any]) -> "FieldResult":
        parts: dict[str, Any] = {
            "span": given["span"] and tuple(given["span"]),
            "alternatives": [Alternative(**other) for other in given["alternatives"]],
            "signals": Signals(**given["signals"]),
        }
        parts = given | parts
        if "reason_codes" in parts:
            parts["reasons"] = with_codes(parts["reasons"], parts.pop("reason_codes"))
        return cls(**parts)


class AliasedFields(dict[str, FieldResult]):
    """Keyed by the paths in the JSON, and also answers to the paths that a model's attributes spell."""

    aliases: dict[str, str]

    def __missing__(self, path: str) -> FieldResult:
        return self[self.aliases[path]]


@dataclass(frozen=True, slots=True)
class Calibration:
    status: Status = "prior"
    version: int | None = None
    """The calibrator's version in the store. None for the built-in prior."""
    pipeline: str | None = None
    """The version of the pipeline that made the samples."""
    group: str | None = None
    """The class whose calibrator was used. None for the built-in prior."""

    def __getitem__(self, name: str) -> Any:
        return asdict(self)[name]


@dataclass(frozen=True, slots=True)
class Usage:
    """Summed over every reply that was paid for."""

    requests: int = 0
    input_tokens: int = 0
    """Cached ones included."""
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars. None where the model's price is unknown."""


@dataclass(slots=True)
class Extraction(Generic[T]):
    id: str
    document_id: str
    doc_class: str
    data: T
    """An instance of the pydantic model, or plain JSON values for a JSON Schema."""
    raw: Any = field(repr=False)
    """The voted JSON that `data` was validated from. The paths in `fields` index it."""
    confidence: float
    """The probability that the whole document is right."""
    decision: Decision
    fields: dict[str, FieldResult]
    calibration: Calibration = Calibration()
    samples_drawn: int = 0
    samples_valid: int = 0
    warnings: list[Note] = field(default_factory=list)
    usage: Usage | None = None
    """None where no model was called."""
    text: str | None = field(default=None, repr=False)
    """The text that spans index. It is left out of `to_dict`."""

    def __str__(self) -> str:
        from llmconf._display import as_table

        return as_table(self)

    def _repr_html_(self) -> str:
        from llmconf._display import as_html

        return as_html(self)

    def to_dict(self) -> dict[str, Any]:
        """The result line that `llmconf run` prints."""
        return {
            "id": self.id,
            "document_id": self.document_id,
            "doc_class": self.doc_class,
            "data": self.raw,
            "confidence": self.confidence,
            "decision": self.decision,
            "calibration": asdict(self.calibration),
            "samples_drawn": self.samples_drawn,
            "samples_valid": self.samples_valid,
            "warnings": [str(warning) for warning in self.warnings],
            "warning_codes": codes_of(self.warnings),
            "usage": self.usage and asdict(self.usage),
            "fields": {path: result.to_dict() for path, result in self.fields.items()},
        }

    @staticmethod
    def from_dict(given: dict[str, Any], text: str | None = None) -> "Extraction[Any]":
        parts = {
            "raw": given["data"],
            "fields": {path: FieldResult.from_dict(result) for path, result in given["fields"].items()},
            "calibration": Calibration(**given["calibration"]),
            "usage": given["usage"] and Usage(**given["usage"]),
        }
        parts = given | parts
        if "warning_codes" in parts:
            parts["warnings"] = with_codes(parts["warnings"], parts.pop("warning_codes"))
        return Extraction(**parts, text=text)
