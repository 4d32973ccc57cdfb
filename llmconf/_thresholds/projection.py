"""Estimate how much a policy will automate after more documents like those so far."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from llmconf._thresholds.accuracy import (
    allowance_for,
    checked_documents,
    highest_pass_rate,
    pass_rates,
    with_safety_margin,
)
from llmconf._thresholds.cutoffs import scores_per
from llmconf._thresholds.inputs import ThresholdInputs
from llmconf._thresholds.long_documents import lengths_per, max_fields_to_try
from llmconf._thresholds.policy import Policy, Threshold
from llmconf._thresholds.risk_control import cutoffs_to_try, likely_errors, predicted_errors
from llmconf._thresholds.standing import RISK_AFTER_ALARM
from llmconf.calibration._arrays import TINY, Floats
from llmconf.calibration._betting import DocumentSizes, expected_bound, sum_by_document
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._intervals import RISK

_SHORTEST_STEP, _STEP_SHARE = 10, 0.1
"""The future is followed in steps of this many documents, or of this share of all before them."""


class _Document(NamedTuple):
    """An average document. The arrays have an entry for each cutoff."""

    size: float
    accepted: Floats
    wrong: Floats
    sizes: DocumentSizes
    unseen: float
    """How many fields of long documents may be wrong in all, with no label showing it."""

    def bound(self, documents: float, total: Floats | float, risk: float) -> Floats:
        size = self.sizes.effective(self.accepted * documents)
        by_betting = expected_bound(self.wrong * documents, total * documents, size, risk)
        with_unseen = self.wrong + self.unseen / documents
        return np.maximum(by_betting, with_unseen / np.maximum(total, TINY))


class _Progress(NamedTuple):
    """Numbers of documents."""

    delivered: int
    checked: float
    unchecked: float


def projection(
    policy: Policy, inputs: ThresholdInputs, now: Threshold, error_factor: float = 1.0
) -> Iterator[tuple[int, float]]:
    """Yield ever larger numbers of further documents, from 0, each with the share automated by then.

    There is no end, unless more documents would change nothing.

    `now` is the policy worked out on this evidence.

    It assumes regular fits, an answer to every review and a calibrator that stays as good as it is. It leaves
    out the limits of named fields. `error_factor` scales the errors that are expected.
    """
    yield 0, now.automated
    standing = now.standing_or_first
    heldout = inputs.without_open_audits(standing.since)
    if policy.limit is None or not scores_per(heldout, policy.per).weight.any():
        return
    checked = checked_documents(heldout)
    risk = RISK_AFTER_ALARM if standing.since else standing.risk or RISK
    averages = [
        _average_document(policy, heldout.as_routed(max_fields), risk, error_factor)
        for max_fields in max_fields_to_try(heldout, standing.max_fields)
    ]

    past = inputs.deliveries.between(standing.counted_from, np.inf)
    delivered, unchecked = len(past.routed_at), float((1 - past.audit_rate).sum())
    share, pass_rate, done = now.automated, (1 - now.audit_rate) * now.qualifies, 0
    while True:
        step = max(_SHORTEST_STEP, round(_STEP_SHARE * (checked + done)))
        done, checked, unchecked = done + step, checked + step * (1 - pass_rate), unchecked + step * pass_rate
        for average in averages:
            rates = _pass_rates(policy, average, _Progress(delivered + done, checked, unchecked), risk)
            shares = rates * average.accepted / average.size
            if shares.max() > share:
                share, pass_rate = float(shares.max()), float(rates[np.argmax(shares)])
        yield done, share


def _pass_rates(policy: Policy, average: _Document, progress: _Progress, risk: float) -> Floats:
    """Return for each cutoff the share of what reaches it that would go without an audit."""
    assert policy.limit is not None
    if policy.min_accuracy is None:
        shown = average.bound(progress.checked, average.accepted, risk) <= policy.limit
        return np.where(shown, 1 - policy.audit_rate, 0.0)
    bound = average.bound(progress.checked, average.size, risk)
    slack = np.maximum(0, policy.limit * progress.delivered - progress.unchecked * bound)
    allowance = allowance_for(progress.delivered)
    likely = with_safety_margin(average.wrong / average.size, policy.limit, allowance * average.size)
    highest = highest_pass_rate(policy, progress.checked)
    return pass_rates(policy.limit, policy.limit + slack / allowance, highest, bound, likely)


def _average_document(policy: Policy, heldout: HeldOut, risk: float, error_factor: float) -> _Document:
    assert policy.limit is not None
    documents, scores = checked_documents(heldout), scores_per(heldout.pooled(), policy.per)
    scores = scores[scores.weight > 0]
    cutoffs = cutoffs_to_try(scores)
    sums = sum_by_document(scores, cutoffs)
    likely = likely_errors(sums.wrong.sum(axis=0), predicted_errors(scores, cutoffs, policy.limit))
    return _Document(
        size=float(scores.weight.sum()) / documents,
        accepted=sums.accepted.sum(axis=0) / documents,
        wrong=error_factor * likely / documents,
        sizes=sums.sizes(),
        unseen=lengths_per(heldout, policy.per).unseen_error(risk) * scores.acceptable_weight,
    )
