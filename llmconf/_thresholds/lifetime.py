"""Work out each threshold from the one before it, so that the promise holds through every fit.

A bound that stays valid at every look also stays valid once it has been shown. So cutoffs are kept until
better ones are shown, or until the newest labels show that the errors have risen.
"""

from dataclasses import replace

import numpy as np

from llmconf._thresholds.allowance import renew_allowance
from llmconf._thresholds.cutoffs import (
    derive_threshold,
    labelled_fields,
    passing,
    shared_cutoff,
)
from llmconf._thresholds.figures import with_figures
from llmconf._thresholds.fresh import fresh_threshold
from llmconf._thresholds.inputs import ThresholdInputs
from llmconf._thresholds.long_documents import lengths_in_fields, max_fields_to_try
from llmconf._thresholds.messages import describe_rise, describe_threshold
from llmconf._thresholds.policy import Policy, Threshold
from llmconf._thresholds.risk_control import RiskConstraint, cutoffs_to_try
from llmconf._thresholds.standing import Standing
from llmconf._thresholds.watch import ALL_FIELDS, Audits, end_of_bad_run, tightened, watched_limits
from llmconf.calibration._arrays import Floats, Mask
from llmconf.calibration._betting import ALARM_ODDS, find_rise, sum_by_document
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._intervals import RISK

_ODDS_FOR_NEW_CUTOFFS = 100
"""Refusing new cutoffs needs less evidence of a rise in errors than withdrawing those in use does."""


def next_threshold(policy: Policy, inputs: ThresholdInputs, previous: Threshold | None) -> Threshold:
    """Work out a policy's threshold. `evidence` and `previous` must be about the same calibrator."""
    return blocked_if_overdue(unblocked_threshold(policy, inputs, previous), inputs)


def blocked_if_overdue(threshold: Threshold, inputs: ThresholdInputs) -> Threshold:
    return blocked(threshold, inputs) if inputs.backlog.is_overdue else threshold


def blocked(threshold: Threshold, inputs: ThresholdInputs) -> Threshold:
    """Accept nothing until the audits are answered. The standing keeps what had been shown."""
    if threshold.policy.limit is None:
        return threshold
    threshold = replace(threshold, cutoffs={}, coverage=0.0, error=None, bound=None, blocked=True)
    threshold = replace(threshold, cause="blocked", reason=f"{inputs.backlog}.")
    return replace(threshold, message=describe_threshold(threshold))


def unblocked_threshold(policy: Policy, inputs: ThresholdInputs, previous: Threshold | None) -> Threshold:
    if policy.limit is None:
        return derive_threshold(policy, inputs.without_open_audits())
    kept = _check_newest(carried_over(policy, inputs, previous), inputs)
    kept = _admit_late_fields(kept, inputs)
    fresh = fresh_threshold(policy, inputs, kept.standing_or_first)
    # Many good older documents can let the bound pass although the newest ones are bad.
    while (checked := _tighten_if_risen(fresh, inputs, _ODDS_FOR_NEW_CUTOFFS)) is not fresh:
        if kept.qualifies:
            return with_figures(kept, inputs)
        kept = replace(checked, cutoffs={}, standing=checked.standing_or_first.without_cutoffs())
        fresh = fresh_threshold(policy, inputs, kept.standing_or_first)
    return _better(kept, fresh, inputs)


def for_other_calibrator(threshold: Threshold) -> Threshold:
    """Return what a threshold hands to a new calibrator: its standing, without the cutoffs."""
    standing = threshold.standing_or_first.without_cutoffs()
    return Threshold(threshold.policy, "", reason=threshold.reason, standing=standing)


def carried_over(policy: Policy, inputs: ThresholdInputs, previous: Threshold | None) -> Threshold:
    """Return what still holds of the previous threshold, under this policy."""
    if previous is None:
        return Threshold(policy, "", standing=Standing(promised_at=inputs.policy_set_at))
    standing = previous.standing_or_first
    if not policy.promises_the_same(previous.policy):
        return Threshold(policy, "", standing=Standing(promised_at=inputs.now, since=standing.since))
    if standing.cutoffs and standing.max_fields is None:
        # The cutoffs were shown on labels that had no lengths, and so for all of those documents.
        standing = replace(standing, max_fields=max_fields_to_try(inputs.heldout, None)[-1])
    if policy.min_accuracy is None:
        standing = replace(standing, audit_rate=policy.audit_rate)
        audit_rate = policy.audit_rate if standing.tightened_at is None else 1.0
    else:
        standing = replace(standing, audit_rate=max(standing.audit_rate, policy.audit_rate))
        audit_rate = max(previous.audit_rate, policy.audit_rate)
    kept = Threshold(
        policy, "", standing.cutoffs, bound=standing.bound, audit_rate=audit_rate, standing=standing
    )
    if standing.tightened_at is not None:
        return replace(kept, reason=previous.reason)
    return renew_allowance(kept, inputs.allowance_used, inputs.now)


def _check_newest(kept: Threshold, inputs: ThresholdInputs) -> Threshold:
    """Move the start of the evidence to where the errors rose, or to where they fell again after a rise."""
    if kept.state != "tightened":
        kept = _tighten_if_risen(kept, inputs, ALARM_ODDS)
    standing = kept.standing_or_first
    if not standing.since:
        return kept
    heldout, routed_at = inputs.answered(standing.since)
    if not len(routed_at):
        return kept
    # There may be no cutoff to go by, so this looks at the more confident half.
    cutoffs = cutoffs_to_try(heldout.field_scores())
    median = cutoffs[len(cutoffs) // 2]
    since = end_of_bad_run(_by_document(heldout, heldout.confidence >= median, routed_at), standing.since)
    return replace(kept, standing=standing.counting_from(since))


def _tighten_if_risen(threshold: Threshold, inputs: ThresholdInputs, odds: float) -> Threshold:
    limits, since = watched_limits(threshold), threshold.standing_or_first.since
    if not limits:
        return threshold
    heldout, routed_at = inputs.answered(since)
    passes = passing(heldout, threshold)
    for name, limit in limits.items():
        if name == ALL_FIELDS and threshold.policy.per == "document":
            labels = _whole_documents(heldout, threshold, routed_at)
        else:
            labels = _by_document(heldout, passes & (heldout.field == name) if name else passes, routed_at)
        # A rise must start after `since`, so that `since` moves. Documents of unknown time drop out too.
        labels = labels[labels.routed_at > since]
        if rise := find_rise(labels.wrong, labels.checked, limit, odds):
            what = f"values of {name}" if name else f"{threshold.policy.per}s"
            reason = describe_rise(f"labelled {what} above the cutoff", rise.wrong, rise.accepted, limit)
            return tightened(threshold, float(labels.routed_at[rise.start]), reason, inputs.now)
    return threshold


def _by_document(heldout: HeldOut, which: Mask, routed_at: Floats) -> Audits:
    weight = heldout.pooled().weight * which
    checked = np.bincount(heldout.document, weight, len(routed_at))
    wrong = np.bincount(heldout.document, weight * (1 - heldout.correct), len(routed_at))
    return _oldest_first(routed_at, checked.astype(np.float64), wrong.astype(np.float64))


def _whole_documents(heldout: HeldOut, threshold: Threshold, routed_at: Floats) -> Audits:
    passes = heldout.as_routed(threshold.max_fields).document_confidence >= shared_cutoff(threshold)
    checked = heldout.pooled().document_weight * passes
    return _oldest_first(routed_at, checked, checked * (heldout.document_correct == 0))


def _oldest_first(routed_at: Floats, checked: Floats, wrong: Floats) -> Audits:
    order = np.argsort(routed_at, kind="stable")
    return Audits(routed_at[order], checked[order], wrong[order], np.zeros(len(order)))


def _admit_late_fields(kept: Threshold, inputs: ThresholdInputs) -> Threshold:
    """Let a field join the shared cutoff once its own labels show the limit."""
    standing, cutoff, limit = kept.standing_or_first, shared_cutoff(kept), kept.error_limit
    if not (standing.fields and kept.qualifies and limit and np.isfinite(cutoff)):
        return kept
    heldout, _ = inputs.answered(standing.since)
    late = set(labelled_fields(heldout)).difference(standing.fields, kept.policy.field_limits)
    admitted = [name for name in late if _field_bound(heldout, name, kept) <= limit]
    cutoffs = {**kept.cutoffs, **dict.fromkeys(sorted(admitted), cutoff)}
    standing = replace(standing, fields=sorted([*standing.fields, *admitted]), cutoffs=cutoffs)
    return replace(kept, cutoffs=cutoffs, standing=standing)


def _field_bound(heldout: HeldOut, name: str, kept: Threshold) -> float:
    """Bound the error rate of one field's values, if they were accepted from the shared cutoff on."""
    heldout = heldout.as_routed(kept.max_fields)
    is_field = heldout.field == name
    scores = heldout.field_scores()[is_field]
    cutoff = np.array([shared_cutoff(kept)])
    sums = sum_by_document(scores, cutoff)
    if not sums.accepted.any():
        return 1.0
    lengths = lengths_in_fields(heldout, is_field)
    constraint = RiskConstraint(scores, kept.error_limit or 0, scores.weight, lengths)
    return float(max(sums.upper_bound(RISK)[0], constraint.lowest_bounds(cutoff, RISK)[0]))


def _better(kept: Threshold, fresh: Threshold, inputs: ThresholdInputs) -> Threshold:
    """Choose between what was shown before and what is shown now."""
    shown_now = fresh.standing_or_first
    standing = replace(kept.standing_or_first, risk=shown_now.risk, slack=shown_now.slack)
    kept = replace(kept, standing=standing, labels_needed=fresh.labels_needed)
    if not fresh.cutoffs:
        return with_figures(kept, inputs) if kept.cutoffs or kept.reason else fresh
    if kept.state == "tightened":
        # The log then says why less is accepted than before.
        fresh = replace(fresh, cause=kept.cause, reason=kept.reason if kept.cause == "tightened" else "")
    elif kept.cutoffs and kept.policy.max_error is not None and fresh.max_fields == kept.max_fields:
        # Cutoffs are combined only if both sets were shown for documents of the same lengths.
        return with_figures(_lowest_cutoffs(kept, fresh), inputs)
    kept, fresh = with_figures(kept, inputs), with_figures(fresh, inputs)
    return fresh if fresh.automated > kept.automated or kept.state == "waiting" else kept


def _lowest_cutoffs(kept: Threshold, fresh: Threshold) -> Threshold:
    names = sorted({*kept.cutoffs, *fresh.cutoffs})
    cutoffs = {name: min(kept.cutoff(name), fresh.cutoff(name)) for name in names}
    bounds = [each.bound or 0.0 for each in (kept, fresh) if cutoffs.items() & each.cutoffs.items()]
    standing = replace(fresh.standing_or_first, cutoffs=cutoffs, bound=max(bounds))
    return replace(fresh, cutoffs=cutoffs, bound=max(bounds), standing=standing)
