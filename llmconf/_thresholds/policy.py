"""What a team asked for, the cutoffs that deliver it, and the decision for each field."""

import hashlib
import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

from llmconf._thresholds.standing import LATER_RISK, Standing
from llmconf.errors import InputError
from llmconf.result import Decision

Per = Literal["field", "document"]
Cause = Literal["fit", "policy", "rollback", "import", "tightened", "recovered", "blocked"]
State = Literal["in_force", "waiting", "tightened", "blocked"]
AUDIT_RATE = 0.02


@dataclass(frozen=True)
class Policy:
    """What a class may accept without review: an accuracy target, a largest error rate, or two costs.

    Attributes:
        max_error: The largest share of accepted fields, or documents, that may be wrong, at 95% confidence.
        per: Whether single fields or only whole documents are accepted.
        field_limits: Tighter limits for named fields, such as "items[].price".
        review_cost: What one review costs.
        error_cost: What one accepted error costs.
        audit_rate: The share of accepted fields that is reviewed anyway. Under an accuracy target it is
            the lowest rate, and llmconf audits more until it has enough evidence.
        seed: Decides which fields are audited.
        min_accuracy: The smallest share of delivered fields, or documents, that must be right, at 95%
            confidence. Those that a person reviewed count as right.

    Raises:
        InputError: A value is out of range, or not exactly one of the three kinds is given.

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
    min_accuracy: float | None = None

    def __post_init__(self) -> None:
        if self.per not in get_args(Per):
            raise InputError(f'per must be "field" or "document", not {self.per!r}')
        self._check_audit()
        has_costs = self.review_cost is not None or self.error_cost is not None
        if (self.min_accuracy is not None) + (self.max_error is not None) + has_costs != 1:
            raise InputError(
                "give either the accuracy to deliver (--min-accuracy 0.98), "
                "or the largest error rate to accept (--max-error 0.02), "
                "or the costs of a review and of an error (--review-cost and --error-cost)"
            )
        if self.max_error is not None:
            self._check_limits(self.max_error)
        elif has_costs:
            self._check_costs()
        else:
            self._check_accuracy()

    @property
    def limit(self) -> float | None:
        """The largest share that may be wrong: of what is delivered, or of what is accepted."""
        return self.max_error if self.min_accuracy is None else round(1 - self.min_accuracy, 15)

    @property
    def audits_whole_documents(self) -> bool:
        """Whether an audit takes all of a document.

        An accuracy target audits so much that audits of single fields would touch most documents anyway.
        """
        return self.per == "document" or self.min_accuracy is not None

    def promises_the_same(self, other: "Policy") -> bool:
        """Whether the two differ at most in how they audit."""
        return replace(self, audit_rate=other.audit_rate, seed=other.seed) == other

    def _check_accuracy(self) -> None:
        # Below a half it is far more likely to be an error rate that was given by mistake.
        if not (isinstance(self.min_accuracy, Real) and 0.5 <= float(self.min_accuracy) < 1):
            raise InputError(
                f"the accuracy must be at least 0.5 and below 1 (0.98 means 98%), not {self.min_accuracy!r}"
            )
        if self.field_limits:
            raise InputError("limits for named fields (--field-limit) need --max-error, not --min-accuracy")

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
            raise InputError("limits for named fields (--field-limit) need --max-error, not costs")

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
    """The cutoffs and audit rate that keep a policy's promise. `Store.set_threshold` returns it.

    Attributes:
        policy: What was asked for.
        message: What the threshold will do, or why nothing is accepted, in plain words.
        cutoffs: The lowest confidence accepted, by field. A field that is not named always goes to review.
            Under a whole-document policy they are all equal, and apply to the document's confidence.
        coverage: The share of fields, or documents, that is expected to reach its cutoff.
        error: The share of those that were wrong in the held-out labels. Under an accuracy target, it is
            the share of all that is delivered.
        bound: The upper limit on that share, at 95% confidence.
        labels_needed: About how many more labels it would take, where a limit could not be shown to hold.
        blocked: Whether too many audits were unanswered for any bound to be trusted.
        audit_rate: The share of what reaches its cutoff that is reviewed anyway. By default, the policy's.
        cause: What changed the routing last.
        reason: The evidence, in a sentence, if the routing is tightened or blocked.
        standing: Internal state that the next fit builds on. Its form may change between releases.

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
    audit_rate: float = 0.0
    cause: Cause = "policy"
    reason: str = ""
    standing: Standing | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.audit_rate:
            object.__setattr__(self, "audit_rate", self.policy.audit_rate)

    @property
    def qualifies(self) -> bool:
        """Whether anything is accepted."""
        return bool(self.cutoffs) and (self.audit_rate < 1 or self.policy.audit_rate == 1)

    @property
    def state(self) -> State:
        """Whether the promise is in force, waits for evidence, or is tightened or blocked."""
        if self.blocked:
            return "blocked"
        if self.standing and self.standing.tightened_at is not None:
            return "tightened"
        return "in_force" if self.qualifies else "waiting"

    @property
    def error_limit(self) -> float | None:
        """The error rate of what reaches its cutoff, audits included, above which the promise is broken."""
        return self.policy.max_error or (self.standing.error_limit if self.standing else None)

    @property
    def standing_or_first(self) -> Standing:
        """The standing, or that of a single test for a threshold that the first release stored."""
        if self.standing:
            return self.standing
        risk = LATER_RISK if self.cutoffs else None
        return Standing(risk=risk, cutoffs=self.cutoffs, audit_rate=self.audit_rate, bound=self.bound)

    @property
    def max_fields(self) -> float:
        """A document with more fields than this goes to review. It is infinite if there is no maximum."""
        return (self.standing and self.standing.max_fields) or math.inf

    @property
    def automated(self) -> float:
        """The share of fields, or documents, that is expected to need no review."""
        return self.coverage * (1 - self.audit_rate)

    @property
    def review_load(self) -> float:
        """The share of fields, or documents, that is expected to go to a person, audits included."""
        return 1 - self.automated

    def caused_by(self, cause: Cause) -> "Threshold":
        """Return a copy with this cause. A threshold that is tightened or blocked keeps that as its cause."""
        return self if self.cause in ("tightened", "blocked") else replace(self, cause=cause)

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
        if stored.get("standing"):
            attributes["standing"] = Standing(**stored["standing"])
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
    if threshold is None or not threshold.cutoffs or len(fields) > threshold.max_fields:
        return [_REVIEW] * len(fields)
    policy = threshold.policy
    if policy.per == "document":
        passes = [all(document_confidence >= threshold.cutoff(name) for name in fields)] * len(fields)
    else:
        passes = [
            confidence >= threshold.cutoff(name) for name, confidence in zip(fields, confidences, strict=True)
        ]
    if policy.audits_whole_documents:
        audits = _choose_audits(threshold, key, 1) * len(fields)
    else:
        audits = _choose_audits(threshold, key, len(fields))
    return _decisions(passes, audits, threshold.audit_rate)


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


def _choose_audits(threshold: Threshold, document_id: str, count: int) -> list[bool]:
    """Say whether each position is audited, in the same way on any machine and however many follow it."""
    hashed = hashlib.shake_128(f"{threshold.policy.seed}:{document_id}".encode("utf-8", "surrogatepass"))
    # Each position gets four bytes of the hash, read as a uniform number below 2³².
    uniform_numbers = struct.unpack(f"<{count}I", hashed.digest(4 * count))
    audit_below = float(threshold.audit_rate) * 2**32
    return [number < audit_below for number in uniform_numbers]
