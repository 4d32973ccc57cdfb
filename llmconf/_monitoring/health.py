"""What the monitor found, and how it prints."""

from dataclasses import asdict, dataclass, field
from typing import Any

from llmconf._monitoring.checks import Accuracy, CalibrationCheck
from llmconf._monitoring.drift import Shift
from llmconf._thresholds.cutoffs import Backlog


@dataclass(frozen=True)
class Alarm:
    check: str
    """One of "accuracy", "feedback", "calibration", "shift", "audits", "age" and "pipeline"."""
    finding: str
    action: str


@dataclass(frozen=True)
class Health:
    """One pipeline of one class, on the window."""

    doc_class: str
    latest: bool = True
    """False for a pipeline that is still in use beside the one that was used last."""
    calibrator: int | None = None
    age_days: float | None = None
    documents: int = 0
    fields: int = 0
    accepted_share: float | None = None
    accepted: Accuracy | None = None
    """The SLA figure: how many of the accepted fields are right, from the audits and gold labels."""
    accepted_documents: Accuracy | None = None
    """The same for whole documents, under a whole-document policy."""
    reported_errors: int = 0
    """Accepted fields that feedback says are wrong."""
    calibration: CalibrationCheck | None = None
    shifts: list[Shift] | None = None
    """None where there are too few documents to look."""
    backlog: Backlog = field(default_factory=Backlog)
    alarms: list[Alarm] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def readings(self) -> dict[str, str]:
        """Each figure in words, by its name."""
        found = {"Window": f"{_counted(self.documents, 'document')}, {_counted(self.fields, 'field')}"}
        if self.age_days is None:
            return found
        if self.accepted_share is not None:
            found["Window"] += f", {self.accepted_share:.1%} accepted"
        found["Accepted fields"] = str(self.accepted or "none checked yet")
        if self.accepted_documents:
            found["Accepted documents"] = str(self.accepted_documents)
        if self.reported_errors:
            found["Feedback"] = f"{self.reported_errors:,} accepted fields were reported wrong"
        if self.backlog.audits:
            found["Audits"] = str(self.backlog)
        found["Calibration"] = str(self.calibration or "too few labels since the fit")
        shifted = ", ".join(dict.fromkeys(shift.signal for shift in self.shifts or ()))
        found["Signal shift"] = "too few documents to tell" if self.shifts is None else shifted or "none"
        return found | {"Fit": f"version {self.calibrator}, {_counted(round(self.age_days), 'day')} old"}

    def __str__(self) -> str:
        lines = [f"{name + ':':<20}{text}" for name, text in self.readings().items()] + self.notes
        for alarm in self.alarms:
            lines += [f"{'ALARM:':<20}{alarm.finding}", f"{'Action:':<20}{alarm.action}"]
        title = self.doc_class if self.latest else f"{self.doc_class}, on an earlier pipeline"
        return "\n  ".join([f"{title}: {'action is due' if self.alarms else 'nothing to do'}", *lines])


@dataclass(frozen=True)
class MonitorReport:
    classes: list[Health]

    @property
    def alarms(self) -> list[Alarm]:
        return [alarm for health in self.classes for alarm in health.alarms]

    @property
    def action_due(self) -> bool:
        return bool(self.alarms)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.classes))

    def to_dict(self) -> dict[str, Any]:
        actions = [
            f"{health.doc_class}: {alarm.action}" for health in self.classes for alarm in health.alarms
        ]
        return {"action_due": self.action_due, "actions": list(dict.fromkeys(actions)), **asdict(self)}


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
