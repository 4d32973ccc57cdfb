"""The state that one threshold passes to the next, so that a promise holds across all fits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

FIRST_RISK, LATER_RISK = 0.04, 0.01
"""How the 5% is divided between a single test of many labels, and all the fits that follow it."""

RISK_AFTER_ALARM = 0.02
"""After an alarm, the labels decide where the evidence starts again. So the risk is set below 5%."""


@dataclass(frozen=True)
class Standing:
    """What has been shown for one policy and one pipeline. Times are Unix times."""

    promised_at: float = 0.0
    """When the policy was set."""
    since: float = 0.0
    """When the errors last rose, or 0 if they never did. Earlier documents are not used as evidence."""
    since_before_alarm: float | None = None
    """What `since` goes back to if the answers behind an alarm turn out to be mistakes."""
    tightened_at: float | None = None
    """When the errors were found to have risen, as long as the routing has not recovered."""
    risk: float | None = None
    """The chance of being wrong that all further fits share. None until a limit could have been shown."""
    fields: list[str] = field(default_factory=list)
    """The fields that the evidence covers. A field whose labels start later must show the limit by itself."""
    max_fields: int | None = None
    """A document with more fields than this goes to review. None until cutoffs have been shown."""
    share_too_long: float = 0.0
    """The share of the labelled fields, or documents, that `max_fields` would send to review."""
    cutoffs: Mapping[str, float] = field(default_factory=dict)
    """The cutoffs that were shown to keep the promise, even while unanswered audits block them."""
    audit_rate: float = 1.0
    """The audit rate at which those cutoffs keep the promise for any number of documents."""
    bound: float | None = None
    """The upper limit on the error rate with those cutoffs and that rate."""
    error_limit: float | None = None
    """Under an accuracy target, the error rate of what reaches its cutoff at which the target is missed."""
    slack: float = 0.0
    """How many more wrong values the target would have allowed in what the pipeline has delivered."""
    allowance: int = 0
    """The number of documents, from `allowance_from` on, for which the slack lowers the audit rate."""
    allowance_from: float = 0.0

    @property
    def counted_from(self) -> float:
        """The time from which deliveries and audits count toward the promise."""
        return max(self.promised_at, self.since)

    def counting_from(self, since: float) -> "Standing":
        """Move the start of the evidence. Once it has moved, the alarm before it cannot be withdrawn."""
        return self if since == self.since else replace(self, since=since, since_before_alarm=None)

    def without_cutoffs(self) -> "Standing":
        """Drop what depends on the calibrator's scores, and keep what holds for any calibrator."""
        return replace(self, cutoffs={}, audit_rate=1.0, bound=None, error_limit=None, allowance=0)
