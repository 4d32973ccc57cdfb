"""What a team asked for, the cutoffs that deliver it, and the decision for each field."""

import hashlib
import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import Any, Literal, NamedTuple

from llmconf.errors import InputError
from llmconf.result import Decision

Per = Literal["field", "document"]
AUDIT_RATE = 0.02


@dataclass(frozen=True)
class Policy:
    """Either a largest error rate or two costs. Neither has a default."""

    max_error: float | None = None
    """The largest share of accepted fields, or documents, that may be wrong. Held at 95% confidence."""
    per: Per = "field"
    field_limits: Mapping[str, float] = field(default_factory=dict)
    """Tighter limits, by path without row numbers."""
    review_cost: float | None = None
    error_cost: float | None = None
    audit_rate: float = AUDIT_RATE
    seed: int = 0

    def __post_init__(self) -> None:
        if self.per not in ("field", "document"):
            raise InputError(f'per must be "field" or "document", not {self.per!r}')
        if not isinstance(self.seed, int):
            raise InputError(f"the seed must be a whole number, not {self.seed!r}")
        # With no audit, nothing that is accepted could ever be measured again.
        if not (isinstance(self.audit_rate, Real) and 0 < self.audit_rate <= 1):
            raise InputError(f"the audit rate must be above 0 and at most 1, not {self.audit_rate!r}")
        costs = (self.review_cost, self.error_cost)
        if (self.max_error is None) == (costs == (None, None)):
            raise InputError(
                "give either the largest error rate to accept (--max-error 0.02), "
                "or the costs of a review and of an error (--review-cost and --error-cost)"
            )
        if self.max_error is None:
            if not all(isinstance(cost, Real) and 0 < cost < math.inf for cost in costs):
                raise InputError("the costs of a review and of an error must both be given, and be above 0")
            if self.field_limits:
                raise InputError("limits for named fields go with a largest error rate, not with costs")
            return
        _check_rate("the largest error rate", self.max_error)
        for name, limit in self.field_limits.items():
            _check_rate(f"the limit for {name!r}", limit)
            if limit > self.max_error:
                raise InputError(
                    f"the limit for {name!r} must be tighter than the overall {self.max_error:g}"
                )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "Policy":
        return cls(**given)


@dataclass(frozen=True)
class Threshold:
    """A policy worked out for one calibrator version."""

    policy: Policy
    message: str
    cutoffs: Mapping[str, float] = field(default_factory=dict)
    """The lowest confidence accepted, by field. A field that is not named here always goes to review.

    Under a whole-document policy they are all equal, and apply to the document's confidence.
    """
    coverage: float = 0.0
    """The share of fields, or documents, expected to reach their cutoff."""
    error: float | None = None
    """The share of those that were wrong in the held-out labels."""
    bound: float | None = None
    """The upper limit on that share at 95% confidence."""
    labels_needed: int | None = None
    """About how many more labels it would take, where a limit could not be shown to hold."""
    blocked: bool = False
    """Too many audits were unanswered for any bound to be trusted."""

    @property
    def qualifies(self) -> bool:
        return bool(self.cutoffs)

    @property
    def review_load(self) -> float:
        """The share of fields, or documents, expected to go to a person, audits included."""
        return 1 - self.coverage * (1 - self.policy.audit_rate)

    def cutoff(self, field: str) -> float:
        return self.cutoffs.get(field, math.inf)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "Threshold":
        parts: dict[str, Any] = {**given, "policy": Policy.from_json(given["policy"])}
        return cls(**parts)


class FieldRouting(NamedTuple):
    decision: Decision
    audit: bool
    chance: float
    """The chance of review, whichever way the draw fell."""


_REVIEW = FieldRouting("review", False, 1.0)


def route(
    threshold: Threshold | None,
    fields: Sequence[str],
    confidences: Sequence[float],
    document_confidence: float,
    key: str,
) -> list[FieldRouting]:
    """Decide each field of the document whose id is `key`. `fields` are paths without row numbers."""
    if threshold is None or not threshold.cutoffs:
        return [_REVIEW] * len(fields)
    policy, cutoff = threshold.policy, threshold.cutoff
    drawn = (
        FieldRouting("accept", False, policy.audit_rate),
        FieldRouting("review", True, policy.audit_rate),
    )
    if policy.per == "document":
        passes = all(document_confidence >= cutoff(name) for name in fields)
        return [drawn[_audits(policy, key, 1)[0]] if passes else _REVIEW] * len(fields)
    return [
        drawn[audit] if confidence >= cutoff(name) else _REVIEW
        for name, confidence, audit in zip(
            fields, confidences, _audits(policy, key, len(fields)), strict=True
        )
    ]


def _audits(policy: Policy, key: str, count: int) -> list[bool]:
    """One hash gives every position its own draw, the same on any machine and however many follow."""
    stream = hashlib.shake_128(f"{policy.seed}:{key}".encode("utf-8", "surrogatepass")).digest(4 * count)
    below = float(policy.audit_rate) * 2**32
    return [draw < below for draw in struct.unpack(f"<{count}I", stream)]


def _check_rate(name: str, rate: object) -> None:
    if not (isinstance(rate, Real) and 0 < float(rate) < 1):
        raise InputError(f"{name} must be above 0 and below 1 (0.02 means 2%), not {rate!r}")
