"""All that a threshold is worked out from: held-out labels, and what became of the routed documents."""

from dataclasses import dataclass, fields, replace

import numpy as np

from llmconf._thresholds.cutoffs import NO_BACKLOG, Backlog, discount_audits
from llmconf._thresholds.policy import Per
from llmconf.calibration._arrays import Floats, Ints, Mask, Strings
from llmconf.calibration._heldout import HeldOut

_UNSEEN_DOCUMENTS = 3
"""Even with no error in the labels, a bound allows for about this many wholly wrong documents."""


@dataclass(frozen=True)
class Deliveries:
    """The documents that a pipeline has routed, without gold sets and replays. Each has an entry."""

    routed_at: Floats
    cutoff: Floats
    """It is infinite where nothing could be accepted."""
    audit_rate: Floats
    field_count: Floats
    finished: Mask
    """Whether every field that went to review has an answer."""
    wrong_audits: Floats
    reported_errors: Floats
    """The accepted fields that somebody said were wrong."""

    def between(self, start: float, end: float) -> "Deliveries":
        kept = (start <= self.routed_at) & (self.routed_at < end)
        return Deliveries(*(getattr(self, column.name)[kept] for column in fields(self)))

    def size(self, per: Per) -> Floats:
        """Return how much each document counts toward a target."""
        return self.field_count if per == "field" else np.ones(len(self.field_count))

    def errors_found(self, per: Per) -> float:
        """Estimate the wrong values that were delivered, by the audits or by reported errors."""
        size = self.size(per)
        by_audits = np.minimum(self.wrong_audits, size) @ (1 / self.audit_rate - 1)
        return float(max(by_audits, np.minimum(self.reported_errors, size).sum()))


@dataclass(frozen=True)
class OpenAudits:
    """The audited fields that have no answer. Each has an entry."""

    routed_at: Floats
    audit_rate: Floats
    document: Ints
    field: Strings


@dataclass(frozen=True)
class ThresholdInputs:
    """What is known of one calibrator at the Unix time `now`."""

    heldout: HeldOut
    routed_at: Floats
    """When each held-out document was first routed. It is 0 for one that the store does not have."""
    deliveries: Deliveries
    open_audits: OpenAudits
    now: float
    policy_set_at: float
    backlog: Backlog = NO_BACKLOG
    audit_discount: float = 1.0
    """`Backlog.audit_discount`, counted in the documents that the reviewers have reached."""
    other_slack: float = 0.0
    """The slack of the class's other pipelines, since an accuracy target is for the whole class."""
    allowance_used: int = 0
    """The documents that the class has had since the allowance of the threshold in use began."""
    labelled_share: float = 1.0
    """The share of the pipeline's values whose field has labels. After a replay, a new field has none."""

    def answered(self, since: float) -> tuple[HeldOut, Floats]:
        """Return the labels of the documents that were routed from `since` on, and when each was."""
        kept = self.routed_at >= since
        heldout = replace(self.heldout.as_routed(), document_audit_rate=self.heldout.audit_rates())
        return heldout if kept.all() else heldout.of_documents(kept), self.routed_at[kept]

    def without_open_audits(self, since: float = 0.0) -> HeldOut:
        """Return the labels that estimates rest on."""
        return discount_audits(self.answered(since)[0], self.audit_discount)

    def for_bound(self, since: float) -> HeldOut:
        """Return the labels that a bound may rest on.

        The audits that get an answer may be the easy ones, so one that has none counts as wrong. Where many
        wait, as they do when reviews lag, it is better to end the evidence before them. A betting bound
        holds wherever it ends.
        """
        heldout, routed_at = self.answered(since)
        audits = self.open_audits
        is_open = audits.routed_at >= since
        if is_open.any() and len(routed_at):
            first_of_document = np.unique(audits.document[is_open], return_index=True)[1]
            end = _best_end(routed_at, heldout.audit_rates(), audits.routed_at[is_open][first_of_document])
            heldout = heldout.of_documents(routed_at <= end)
            if (skipped := is_open & (audits.routed_at <= end)).any():
                heldout += _as_wrong(audits, skipped, like=heldout)
        return discount_audits(heldout, self.audit_discount)


def _best_end(routed_at: Floats, audit_rate: Floats, open_at: Floats) -> float:
    """Find the time up to which the documents should give the lowest bound, without reading a label."""
    order = np.argsort(routed_at)
    ends = routed_at[order]
    skipped = np.searchsorted(np.sort(open_at), ends, side="right")
    return float(ends[np.argmin((_UNSEEN_DOCUMENTS + skipped) / np.cumsum(audit_rate[order]))])


def _as_wrong(audits: OpenAudits, which: Mask, like: HeldOut) -> HeldOut:
    """Make labels that are wrong, and that every cutoff accepts."""
    _, first, document = np.unique(audits.document[which], return_index=True, return_inverse=True)
    rate, count = audits.audit_rate[which], len(document)
    return HeldOut(
        confidence=np.ones(count),
        before=np.ones(count),
        correct=np.zeros(count),
        weight=1 / rate,
        document=document,
        field=audits.field[which],
        signals=np.full((count, like.signals.shape[1]), np.nan),
        document_confidence=np.ones(len(first)),
        document_correct=np.zeros(len(first)),
        document_weight=1 / rate[first],
        document_key=np.zeros((len(first) if len(like.document_key) else 0, 2), np.int64),
        document_audit_rate=rate[first],
        document_length=np.bincount(document).astype(np.float64),
    )
