"""The result for one document."""

from dataclasses import asdict, dataclass, field
from typing import Any, Generic, Literal, TypeVar

from llmconf.notes import Note, codes_of, with_codes
from llmconf.result._display import Overview, as_html, as_table, percent
from llmconf.result._field import Decision, FieldResult

T = TypeVar("T")
Status = Literal["fitted", "borrowed", "prior"]


@dataclass(frozen=True, slots=True)
class Calibration:
    """Which calibrator gave the confidences."""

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
    """The data of one document, with a confidence and a decision for each field.

    Example:
        >>> import llmconf
        >>> schema = {"title": "Receipt", "type": "object", "properties": {"total": {"type": "number"}}}
        >>> result = llmconf.score(schema, "Total 27.80", ['{"total": 27.8}'] * 3)
        >>> result.doc_class, result.data, result.decision
        ('Receipt', {'total': 27.8}, 'review')
    """

    id: str
    document_id: str
    doc_class: str
    data: T
    """An instance of the pydantic model, or plain JSON values for a JSON Schema."""
    raw: Any = field(repr=False)
    """The voted JSON that `data` was validated from."""
    confidence: float
    """The probability that the whole document is right."""
    decision: Decision
    fields: dict[str, FieldResult]
    calibration: Calibration = Calibration()
    samples_drawn: int = 0
    samples_valid: int = 0
    warnings: list[Note] = field(default_factory=list)
    """What was missing or left out. Each is a string with a `code`."""
    usage: Usage | None = None
    """None where no model was called."""
    text: str | None = field(default=None, repr=False)
    """The text that spans index. It is left out of `to_dict`."""
    validated: Any = field(default=None, repr=False)
    """`data` as plain JSON, if validators or defaults made it differ from `raw`. Otherwise None."""

    @property
    def json_data(self) -> Any:
        """`data` as plain JSON, without your serialisers. The paths in `fields` index it."""
        return self.raw if self.validated is None else self.validated

    def __str__(self) -> str:
        return as_table(self._overview())

    def _repr_html_(self) -> str:
        return as_html(self._overview())

    def _overview(self) -> Overview:
        title = (
            f"{self.doc_class} {self.document_id}: {self.decision}, {percent(self.confidence)} that all "
            f"is right ({self.calibration.status}, {self.samples_valid} of {self.samples_drawn} samples)"
        )
        return Overview(title, self.fields, self.json_data, self.warnings, self.text)

    def to_dict(self) -> dict[str, Any]:
        """The result line that `llmconf run` prints."""
        line = {
            "id": self.id,
            "document_id": self.document_id,
            "doc_class": self.doc_class,
            "data": self.json_data,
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
        return line if self.validated is None else line | {"raw": self.raw}

    @staticmethod
    def from_dict(given: dict[str, Any], text: str | None = None) -> "Extraction[Any]":
        parts = {
            "raw": given.get("raw", given["data"]),
            "validated": given["data"] if "raw" in given else None,
            "fields": {path: FieldResult.from_dict(result) for path, result in given["fields"].items()},
            "calibration": Calibration(**given["calibration"]),
            "usage": given["usage"] and Usage(**given["usage"]),
        }
        parts = given | parts
        if "warning_codes" in parts:
            parts["warnings"] = with_codes(parts["warnings"], parts.pop("warning_codes"))
        return Extraction(**parts, text=text)
