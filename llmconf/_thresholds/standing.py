"""What a threshold hands on to the next one, so that a promise lasts through every fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

FIRST_RISK, LATER_RISK = 0.04, 0.01
"""How the 5% is divided between a single test of many labels, and all the fits that follow it."""

RISK_AFTER_ALARM = 0.02
"""Where the evidence starts again is chosen by the labels, so it gets less than the usual 5%."""


@dataclass(frozen=True)
class Standing:
    """What has been shown for one policy and one pipeline. Times are Unix times."""

    promised_at: float = 0.0
    """When the policy was set."""
    since: float = 0.0
    """Documents that were routed earlier are no evidence, because the errors rose. It is 0 until they do."""
    since_before_alarm: float | None = None
    """What `since` goes back to if the answers behind an alarm turn out to be mistakes."""
    tightened_at: float | None = None
    """When the errors were found to have risen, as long as the routing has not recovered."""
    risk: float | None = None
    """The chance of being wrong that all further fits share. None until a limit could have been shown."""
    fields: list[str] = field(default_factory=list)
    """The fields that the labels stand for. One that is labelled only later must show the limit by itself."""
    cutoffs: Mapping[str, float] = field(default_factory=dict)
    """The cutoffs that were shown to keep the promise, even while unanswered audits block them."""
    audit_rate: float = 1.0
    """The audit rate at which they keep it for any number of documents."""
    bound: float | None = None
    """The upper limit on the error rate with those cutoffs and that rate."""
    error_limit: float | None = None
    """Under an accuracy target, the error rate of what reaches its cutoff at which the target is missed."""
    slack: float = 0.0
    """How many more wrong values the target would have allowed in what the pipeline has delivered."""
    allowance: int = 0
    """For how many documents of the class, from `allowance_from` on, slack pays for a lower audit rate."""
    allowance_from: float = 0.0

    @property
    def counted_from(self) -> float:
        """The time from which deliveries and audits count toward the promise."""
        return max(self.promised_at, self.since)

    def counting_from(self, since: float) -> "Standing":
        """Move the start of the evidence. Past the answers that raised it, an alarm cannot be withdrawn."""
        return self if since == self.since else replace(self, since=since, since_before_alarm=None)

    def without_cutoffs(self) -> "Standing":
        """Keep what also holds for another calibrator."""
        return replace(self, cutoffs={}, audit_rate=1.0, bound=None, error_limit=None, allowance=0)
