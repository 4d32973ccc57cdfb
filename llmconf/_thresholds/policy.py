"""What a team asked for, the cutoffs that deliver it, and the decision for each field."""

import hashlib
import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

from llmconf.errors import InputError
from llmconf.result import Decision

Per = Literal["field", "document"]
AUDIT_RATE = 0.02


@dataclass(frozen=True)
class Policy:
    """What a class may accept without review: either a largest error rate, or two costs.

    Attributes:
        max_error: The largest share of accepted fields, or documents, that may be wrong, at 95% confidence.
        per: Whether single fields or only whole documents are accepted.
        field_limits: Tighter limits for named fields, such as "items[].price".
        review_cost: What one review costs.
        error_cost: What one accepted error costs.
        audit_rate: The share of accepted fields that is reviewed anyway.
        seed: Decides which fields are audited.

    Raises:
        InputError: A value is out of range, or there is not exactly one of an error rate and two costs.

    Example:
        >>> Policy(max_error=0.02, field_limits={"total": 0.005}).audit_rate
        0.02
    """

    max_error: float | None = None
    per: Per = "field"
    field_limits: Mapping[str, float] = field(default_factory=dict)
    review_cost: float | None = None
    error_cost: float | None = None
    audit_rate: float = AUDIT_RATE
    seed: int = 0

    def __post_init__(self) -> None:
        if self.per not in get_args(Per):
            raise InputError(f'per must be "field" or "document", not {self.per!r}')
        self._check_audit()
        has_limit = self.max_error is not None
        has_costs = self.review_cost is not None or self.error_cost is not None
        if has_limit == has_costs:
            raise InputError(
                "give either the largest error rate to accept (--max-error 0.02), "
                "or the costs of a review and of an error (--review-cost and --error-cost)"
            )
        if self.max_error is None:
            self._check_costs()
        else:
            self._check_limits(self.max_error)

    def _check_audit(self) -> None:
        if not isinstance(self.seed, int):
            raise InputError(f"the seed must be a whole number, not {self.seed!r}")
        # With no audit, nothing that is accepted could ever be measured again.
        if not (isinstance(self.audit_rate, Real) and 0 < self.audit_rate <= 1):
            raise InputError(f"the audit rate must be above 0 and at most 1, not {self.audit_rate!r}")

    def _check_costs(self) -> None:
        for cost in (self.review_cost, self.error_cost):
            if not (isinstance(cost, Real) and 0 < cost < math.inf):
                raise InputError("the costs of a review and of an error must both be given, and be above 0")
        if self.field_limits:
            raise InputError("limits for named fields go with a largest error rate, not with costs")

    def _check_limits(self, max_error: float) -> None:
        _check_rate("the largest error rate", max_error)
        for name, limit in self.field_limits.items():
            _check_rate(f"the limit for {name!r}", limit)
            if limit > max_error:
                raise InputError(f"the limit for {name!r} must be tighter than the overall {max_error:g}")

    def to_json(self) -> dict[str, Any]:
        """Return the policy as plain JSON."""
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Policy":
        """Load what `to_json` returned."""
        return cls(**stored)


def _check_rate(name: str, rate: object) -> None:
    if not (isinstance(rate, Real) and 0 < float(rate) < 1):
        raise InputError(f"{name} must be above 0 and below 1 (0.02 means 2%), not {rate!r}")


@dataclass(frozen=True)
class Threshold:
    """A policy worked out for one calibrator. `Store.set_threshold` returns it.

    Attributes:
        policy: What was asked for.
        message: What the threshold will do, or why nothing is accepted, in plain words.
        cutoffs: The lowest confidence accepted, by field. A field that is not named always goes to review.
            Under a whole-document policy they are all equal, and apply to the document's confidence.
        coverage: The share of fields, or documents, that is expected to reach its cutoff.
        error: The share of those that were wrong in the held-out labels.
        bound: The upper limit on that share, at 95% confidence.
        labels_needed: About how many more labels it would take, where a limit could not be shown to hold.
        blocked: Whether too many audits were unanswered for any bound to be trusted.

    Example:
        >>> threshold = Threshold(Policy(max_error=0.05), "", cutoffs={"total": 0.9}, coverage=0.5)
        >>> threshold.qualifies, threshold.review_load
        (True, 0.51)
        >>> threshold.cutoff("total"), threshold.cutoff("vendor")
        (0.9, inf)
    """

    policy: Policy
    message: str
    cutoffs: Mapping[str, float] = field(default_factory=dict)
    coverage: float = 0.0
    error: float | None = None
    bound: float | None = None
    labels_needed: int | None = None
    blocked: bool = False

    @property
    def qualifies(self) -> bool:
        """Whether anything is accepted."""
        return bool(self.cutoffs)

    @property
    def review_load(self) -> float:
        """The share of fields, or documents, that is expected to go to a person, audits included."""
        return 1 - self.coverage * (1 - self.policy.audit_rate)

    def cutoff(self, field: str) -> float:
        """Return the lowest confidence accepted for a field, which is infinite if none is."""
        return self.cutoffs.get(field, math.inf)

    def to_json(self) -> dict[str, Any]:
        """Return the threshold as plain JSON."""
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Threshold":
        """Load what `to_json` returned."""
        attributes: dict[str, Any] = {**stored, "policy": Policy.from_json(stored["policy"])}
        return cls(**attributes)


class FieldRouting(NamedTuple):
    decision: Decision
    audit: bool
    chance: float
    """The chance of review that the field had, whether or not it was then audited."""


_REVIEW = FieldRouting("review", audit=False, chance=1.0)


def route(
    threshold: Threshold | None,
    fields: Sequence[str],
    confidences: Sequence[float],
    document_confidence: float,
    key: str,
) -> list[FieldRouting]:
    """Decide each field of the document whose id is `key`. `fields` are paths without row numbers."""
    if threshold is None or not threshold.qualifies:
        return [_REVIEW] * len(fields)
    policy = threshold.policy
    if policy.per == "document":
        passes = [all(document_confidence >= threshold.cutoff(name) for name in fields)] * len(fields)
        audits = _choose_audits(policy, key, 1) * len(fields)
    else:
        passes = [
            confidence >= threshold.cutoff(name) for name, confidence in zip(fields, confidences, strict=True)
        ]
        audits = _choose_audits(policy, key, len(fields))
    return _decisions(passes, audits, policy.audit_rate)


def _decisions(passes: list[bool], audits: list[bool], audit_rate: float) -> list[FieldRouting]:
    accepted = FieldRouting("accept", audit=False, chance=audit_rate)
    audited = FieldRouting("review", audit=True, chance=audit_rate)
    decisions = []
    for reaches_cutoff, audit in zip(passes, audits, strict=True):
        if not reaches_cutoff:
            decisions.append(_REVIEW)
        elif audit:
            decisions.append(audited)
        else:
            decisions.append(accepted)
    return decisions


def _choose_audits(policy: Policy, document_id: str, count: int) -> list[bool]:
    """Say whether each position is audited, in the same way on any machine and however many follow it."""
    hashed = hashlib.shake_128(f"{policy.seed}:{document_id}".encode("utf-8", "surrogatepass"))
    # Each position gets four bytes of the hash, read as a uniform number below 2³².
    uniform_numbers = struct.unpack(f"<{count}I", hashed.digest(4 * count))
    audit_below = float(policy.audit_rate) * 2**32
    return [number < audit_below for number in uniform_numbers]
