"""A calibrator version as the store keeps it, with the summary of the fit that made it."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from llmconf._pipeline import PipelineKey
from llmconf._thresholds.policy import Threshold
from llmconf.calibration._model.calibrator import Calibrator
from llmconf.calibration.metrics import Metrics
from llmconf.errors import StoreError


@dataclass(frozen=True)
class FitMetrics(Metrics, Mapping[str, float | None]):
    """The metrics of a fit. Each can be read as `metrics.brier` or as `metrics["brier"]`."""

    def __getitem__(self, name: str) -> float | None:
        figure: float | None = vars(self)[name]
        return figure

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


@dataclass(frozen=True)
class FitSummary:
    """What the last fit measured for a calibrator. It is empty for a calibrator that no fit has checked."""

    message: str = ""
    documents: int = 0
    fields: int = 0
    before: FitMetrics | None = None
    """Under the built-in prior."""
    after: FitMetrics | None = None
    """Under this calibrator, held out."""
    contributions: dict[str, float] = field(default_factory=dict)
    """By signal, the rise in the Brier score when its features are shuffled."""
    trained_on: int = 0

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(stored: object) -> "FitSummary":
        try:
            return _summary_adapter().validate_python(stored)
        except ValidationError:
            raise StoreError("this calibrator is damaged: the summary of its fit cannot be read") from None


@cache
def _summary_adapter() -> TypeAdapter[FitSummary]:
    # It is built on first use, since a program that only saves never needs it.
    return TypeAdapter(FitSummary)


@dataclass(frozen=True)
class StoredCalibrator:
    """One version of a class's calibrator, for one pipeline."""

    version: int
    doc_class: str
    pipeline: PipelineKey
    model_json: dict[str, Any] = field(repr=False)
    threshold: Threshold | None
    report: FitSummary = field(repr=False)
    created_at: float
    active: bool

    @cached_property
    def model(self) -> Calibrator:
        """The calibrator itself. Raises `StoreError` if it is damaged or from a newer release.

        It is read on first use, so that such a version can still be listed and rolled back from.
        """
        return Calibrator.from_json(self.model_json)
