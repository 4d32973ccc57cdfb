"""Work a policy out on held-out evidence."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from llmconf._thresholds.messages import describe_shortfall, describe_threshold
from llmconf._thresholds.policy import Policy, Threshold
from llmconf._thresholds.risk_control import CutoffSearch, RiskConstraint, search_cutoff
from llmconf.calibration._heldout import Floats, HeldOut
from llmconf.calibration._scores import Ints, Mask, Scores
from llmconf.calibration.bounds import RISK, error_bound, exceeds

MANY_AUDITS = 30
MANY_AUDITS_SHARE = 0.2

RECENT = (3200, 1600, 800, 400, 200, 100, 50, 25)
"""The runs of newest labelled documents that a threshold is checked on."""


@dataclass(frozen=True)
class Backlog:
    """Of the fields routed under a threshold, those sent to a person and those still without an answer."""

    audits: int = 0
    open_audits: int = 0
    reviews: int = 0
    open_reviews: int = 0

    @property
    def blocks(self) -> bool:
        """The audits that people skip may be the wrong ones, so the rest are no longer a fair sample."""
        return self.open_audits >= MANY_AUDITS and self.open_audits > MANY_AUDITS_SHARE * self.audits

    @property
    def audit_discount(self) -> float:
        """Audits answered ahead of the low scores would overstate the share of fields that score high."""
        if not self.reviews or self.open_audits == self.audits:
            return 1.0
        return min(1.0, (1 - self.open_reviews / self.reviews) / (1 - self.open_audits / self.audits))

    def __str__(self) -> str:
        return f"{self.open_audits:,} of {self.audits:,} audited fields have no answer"


NO_BACKLOG = Backlog()


def derive_threshold(policy: Policy, heldout: HeldOut, backlog: Backlog = NO_BACKLOG) -> Threshold:
    """The cutoffs for the fields that `heldout` has evidence on. Any other field stays in review."""
    if policy.max_error is not None and backlog.blocks:
        message = f"No threshold qualifies: {backlog}. Answer them, then set the threshold again."
        return Threshold(policy, message, blocked=True)
    weight, document_weight = (
        np.where(given > 1, given * backlog.audit_discount, given)
        for given in (heldout.weight, heldout.document_weight)
    )
    heldout = replace(heldout, weight=weight, document_weight=document_weight)
    names = np.unique(heldout.field[heldout.weight > 0]).tolist()
    if policy.review_cost and policy.error_cost:
        # Accept where the expected cost of an error is no more than that of a review.
        cutoff = max(0.0, 1 - policy.review_cost / policy.error_cost)
        return _described(policy, heldout, dict.fromkeys(names, cutoff), {})
    if policy.per == "document":
        verdicts = {"": search_cutoff(_document_claims(policy, heldout), RISK)}
    else:
        claims = _field_claims(policy, heldout)
        # Each group has a cutoff of its own, and so a chance of its own to be wrong: they share the risk.
        verdicts = {name: search_cutoff([claim], RISK / len(claims)) for name, claim in claims.items()}
    found = {name: verdicts[name if name in verdicts else ""].cutoff for name in names}
    return _described(policy, heldout, {name: at for name, at in found.items() if at is not None}, verdicts)


def derive_recent_threshold(
    policy: Policy, heldout: HeldOut, age: Ints, backlog: Backlog = NO_BACKLOG
) -> Threshold:
    """As `derive_threshold`, but older labels cannot outvote newer ones that show the limit broken.

    `age` ranks each document, from 0 for the newest. Without this, a refit after an alarm would pool the
    new errors with a good past, and promise the limit again.
    """
    threshold = derive_threshold(policy, heldout, backlog)
    counts = [count for count in RECENT if (age < count).any() and (age >= count).any()]
    for count in counts:
        recent = heldout.of_documents(age < count)
        if _refuted(threshold, recent, RISK / len(counts)):
            threshold = derive_threshold(policy, recent, backlog)
            note = (
                f"Only the newest {len(recent.document_weight):,} labelled documents count, "
                "because they are wrong more often than the older ones."
            )
            threshold = replace(threshold, message=f"{threshold.message} {note}")
    return threshold


def _refuted(threshold: Threshold, heldout: HeldOut, risk: float) -> bool:
    policy = threshold.policy
    if policy.max_error is None or not threshold.qualifies:
        return False
    if policy.per == "document":
        tests = [(claim, max(threshold.cutoffs.values())) for claim in _document_claims(policy, heldout)]
    else:
        rest = [at for name, at in threshold.cutoffs.items() if name not in policy.field_limits]
        tests = [
            (claim, threshold.cutoff(name) if name else min(rest, default=np.inf))
            for name, claim in _field_claims(policy, heldout).items()
        ]
    return any(
        exceeds(scores[scores.confidence >= cutoff], claim.limit, risk / len(tests))
        for claim, cutoff in tests
        for scores in (claim.scores, replace(claim.scores, weight=claim.rescaled_weight))
    )


def units(heldout: HeldOut, per: str = "field") -> Scores:
    """The labelled fields, or the documents labelled in full."""
    if per == "field":
        return Scores(heldout.confidence, heldout.correct, heldout.weight, heldout.document)
    numbers = np.arange(len(heldout.document_correct))
    whole = Scores(heldout.document_confidence, heldout.document_correct, heldout.document_weight, numbers)
    return whole[~np.isnan(whole.correct) & (whole.weight > 0)]


def _claim(heldout: HeldOut, scores: Scores, limit: float | None) -> RiskConstraint:
    """Documents checked in full and documents sampled by audit are two samples of the same stream.

    By inverse chance, a few audits of weight 50 drown thousands of other labels, and a class would lose its
    threshold at the first refit. So the sampled documents are also offered scaled down, all by one factor.
    """
    assert limit is not None
    scores = scores[scores.weight > 0]
    in_full = ~np.isnan(heldout.document_correct) & (heldout.document_weight == 1)
    scale = np.where(in_full[scores.document], 1, scores.weight.max(initial=1))
    return RiskConstraint(scores, limit, scores.weight / scale)


def _field_claims(policy: Policy, heldout: HeldOut) -> dict[str, RiskConstraint]:
    """One for each named field, and one under "" for the rest. If each holds, so does the overall limit."""
    scores = units(heldout)
    claims = {
        name: _claim(heldout, scores[heldout.field == name], limit)
        for name, limit in policy.field_limits.items()
    }
    rest = ~np.isin(heldout.field, list(claims))
    if rest.any() or not claims:
        claims[""] = _claim(heldout, scores[rest], policy.max_error)
    return claims


def _document_claims(policy: Policy, heldout: HeldOut) -> list[RiskConstraint]:
    fields = replace(units(heldout), confidence=heldout.document_confidence[heldout.document])
    return [
        _claim(heldout, units(heldout, "document"), policy.max_error),
        *(
            _claim(heldout, fields[heldout.field == name], limit)
            for name, limit in policy.field_limits.items()
        ),
    ]


def passing(heldout: HeldOut, threshold: Threshold) -> Mask:
    """The held-out fields that the threshold would accept."""
    whole = threshold.policy.per == "document"
    confidence = heldout.document_confidence[heldout.document] if whole else heldout.confidence
    return confidence >= cutoffs_of(threshold, heldout.field)


def cutoffs_of(threshold: Threshold, fields: NDArray[np.str_]) -> Floats:
    return np.array([threshold.cutoff(name) for name in fields.tolist()], np.float64)


def _described(
    policy: Policy, heldout: HeldOut, cutoffs: dict[str, float], verdicts: dict[str, CutoffSearch]
) -> Threshold:
    failed = {name: verdict for name, verdict in verdicts.items() if verdict.cutoff is None}
    notes = [
        describe_shortfall(policy, name, verdict, alone=len(verdicts) == 1)
        for name, verdict in failed.items()
    ]
    needed = max((verdict.labels_needed or 0 for verdict in failed.values()), default=None)
    if not cutoffs:
        return Threshold(policy, " ".join([*notes, "Everything goes to review."]), labels_needed=needed)
    threshold = Threshold(policy, "", cutoffs, labels_needed=needed)
    scores = units(heldout, policy.per)
    whole = policy.per == "document"
    passes = scores.confidence >= max(cutoffs.values()) if whole else passing(heldout, threshold)
    if scores.weight[passes].any():
        kept = scores[passes]
        bounds = [verdict.bound for verdict in verdicts.values() if verdict.bound is not None]
        threshold = replace(
            threshold,
            coverage=scores.mean(passes),
            error=kept.mean(1 - kept.correct),
            bound=max(bounds) if bounds else error_bound(kept.correct, kept.weight, kept.document),
        )
    return replace(threshold, message=" ".join([describe_threshold(threshold, verdicts), *notes]))
