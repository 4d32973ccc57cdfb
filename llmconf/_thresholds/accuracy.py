"""Work out an accuracy target: a cutoff, and the share of documents that must be checked in full.

If at most a share U of all fields is wrong and reaches the cutoff, then passing a share q of the documents
delivers at most q·U wrong. So a little is automated as soon as U is bounded at all, and the documents that
are checked are the labels that lower U.

The target is for all that has been delivered. As U falls, earlier days turn out to have used less than their
share of errors. That slack permits a higher q, for a limited number of documents.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from llmconf._thresholds.allowance import rounded_up
from llmconf._thresholds.cutoffs import labelled_fields, passing_units, scores_per
from llmconf._thresholds.inputs import ThresholdInputs
from llmconf._thresholds.long_documents import Lengths, lengths_per
from llmconf._thresholds.policy import Policy, Threshold
from llmconf._thresholds.risk_control import cutoffs_to_try, predicted_errors
from llmconf._thresholds.standing import Standing
from llmconf.calibration._arrays import TINY, Floats
from llmconf.calibration._betting import DocumentSums, expected_bound, sum_by_document
from llmconf.calibration._heldout import HeldOut
from llmconf.calibration._scores import Scores

_AUDITS_TO_LEARN, _HIGHEST_FLOOR = 40, 0.25
"""The lowest audit rate is 40 divided by the documents checked so far, or 25% if that is less.

With fewer audits the evidence would stop growing, and the cutoff would stop falling.
"""

_SHORTEST_ALLOWANCE = 200
"""Slack is spread over this many documents, or over as many as there have been, so that it changes slowly."""

_PAST_CUTOFF_STEP = 5
"""Earlier cutoffs are rounded down to every fifth of today's, so that few bounds are needed."""

_MARGIN_DEVIATIONS = 2.0
"""The expected errors stay this many standard deviations below the limit, because the real count varies."""


def highest_pass_rate(policy: Policy, checked_documents: float) -> float:
    """Return the largest share of documents that may go without an audit."""
    return 1 - max(policy.audit_rate, min(_HIGHEST_FLOOR, _AUDITS_TO_LEARN / checked_documents))


def allowance_for(delivered_documents: int) -> int:
    return max(_SHORTEST_ALLOWANCE, delivered_documents)


def pass_rates(limit: float, budget: float | Floats, highest: float, bound: Floats, likely: Floats) -> Floats:
    """Return for each cutoff the share of documents that may pass.

    The bound must fit the budget, which is the limit plus slack. The likely errors must fit the limit
    itself, so that no day is planned to miss the target.
    """
    return np.minimum(highest, np.minimum(budget / bound, limit / np.maximum(likely, TINY)))


def with_safety_margin(likely: Floats, limit: float, values: float, cluster: Floats | float = 1.0) -> Floats:
    """Raise error rates so that passing limit / rate of the documents leaves room for random variation.

    The count is taken over this many values, and errors come in clusters of this size. The result solves
    q·likely + spread·√q = limit for limit / q.
    """
    spread = _MARGIN_DEVIATIONS * np.sqrt(likely * cluster / values)
    return np.asarray((spread + np.sqrt(spread**2 + 4 * likely * limit)) ** 2 / (4 * limit))


class _Budget(NamedTuple):
    slack: float
    allowance: int
    values: float
    """How many fields, or documents, the allowance is."""
    rate: float
    """The share of the next `allowance` documents' values that may be wrong."""


@dataclass(frozen=True)
class _Labels:
    scores: Scores
    """With pooled weights."""
    cutoffs: Floats
    sums: DocumentSums
    risk: float
    lengths: Lengths

    def share(self, by_document: Floats) -> Floats:
        return np.asarray(by_document.sum(axis=0) / self.scores.weight.sum())

    @cached_property
    def unseen(self) -> float:
        """The share of all values that may reach any cutoff in long documents that are wholly wrong."""
        return self.lengths.unseen_error(self.risk) * self.scores.mean(self.scores.may_be_accepted)

    def bounds(self, positions: list[int]) -> Floats:
        sums = self.sums.at(positions)
        return np.maximum(sums.upper_bound(self.risk), self.share(sums.wrong) + self.unseen)


def plan_accuracy(
    policy: Policy, heldout: HeldOut, inputs: ThresholdInputs, standing: Standing, risk: float
) -> Threshold:
    """Find the cutoff and the audit rate that automate most. The result has no message."""
    limit, scores = policy.limit, scores_per(heldout.pooled(), policy.per)
    assert limit is not None
    scores = scores[scores.weight > 0]
    if not len(scores):
        return Threshold(policy, "", standing=standing.without_cutoffs())
    cutoffs = cutoffs_to_try(scores)
    lengths = lengths_per(heldout, policy.per)
    labels = _Labels(scores, cutoffs, sum_by_document(scores, cutoffs, of_all=True), risk, lengths)
    budget = _budget(policy, labels, inputs, standing)
    highest = highest_pass_rate(policy, checked_documents(heldout))
    predicted = predicted_errors(scores, cutoffs, limit) / scores.weight.sum()
    observed, coverage = labels.share(labels.sums.wrong), labels.share(labels.sums.accepted)
    cluster = np.maximum(1, labels.share(labels.sums.wrong**2) / np.maximum(observed, TINY))
    likely = with_safety_margin(np.maximum(observed, predicted), limit, budget.values, cluster)

    # The first cutoff is chosen without the labels. Lower ones follow while they need no more audits.
    total = float(scores.weight.sum())
    expected = expected_bound(predicted * total, total, labels.sums.typical_size, risk)
    expected = np.maximum(expected, predicted + labels.unseen)
    with_margin = with_safety_margin(predicted, limit, budget.values)
    start = int(np.argmax(coverage * pass_rates(limit, budget.rate, highest, expected, with_margin)))
    affordable = min(budget.rate / max(highest, TINY), 0.99)
    eligible = (highest * likely <= limit) & (observed + labels.unseen <= affordable)
    chosen = labels.sums.last_shown(affordable, risk, start, eligible) or start

    bound = labels.bounds([chosen])
    if np.isnan(inputs.heldout.document_audit_rate).any():
        # A guessed audit rate is too high for a document that had nothing accepted. Such documents then
        # weigh too much and make the errors look rarer, so the bound is raised to make up for it.
        unpooled = scores_per(heldout, policy.per)
        bound *= max(1, unpooled.mean(unpooled.confidence >= cutoffs[chosen]) / max(coverage[chosen], TINY))
    audit_rate = rounded_up(1 - pass_rates(limit, budget.rate, highest, bound, likely[[chosen]])[0])
    lasting_rate = rounded_up(1 - pass_rates(limit, limit, highest, bound, likely[[chosen]])[0])
    if not coverage[chosen]:
        return Threshold(policy, "", standing=standing.without_cutoffs())
    by_field = dict.fromkeys(labelled_fields(heldout), float(cutoffs[chosen]))
    standing = replace(
        standing,
        cutoffs=by_field,
        audit_rate=lasting_rate,
        bound=float(bound[0]) * (1 - lasting_rate),
        error_limit=min(1.0, limit / max(float(coverage[chosen]) * (1 - lasting_rate), TINY)),
        slack=budget.slack,
        allowance=budget.allowance if audit_rate < lasting_rate else 0,
        allowance_from=inputs.now,
    )
    return Threshold(policy, "", by_field, audit_rate=audit_rate, standing=standing)


def checked_documents(heldout: HeldOut) -> float:
    """Count the documents that are as good as checked in full, with near copies as one."""
    copies = np.bincount(heldout.document_group)[heldout.document_group]
    return float((heldout.audit_rates() / copies).sum())


def _budget(policy: Policy, labels: _Labels, inputs: ThresholdInputs, standing: Standing) -> _Budget:
    """Compare the errors that the target has allowed so far with a bound on those that were delivered."""
    limit = policy.limit
    assert limit is not None
    past = inputs.deliveries.between(standing.counted_from, np.inf)
    size = past.size(policy.per)
    unchecked = size * (1 - past.audit_rate)
    passed = unchecked > 0

    last = len(labels.cutoffs) - 1
    position = np.searchsorted(-labels.cutoffs, -past.cutoff[passed])
    rounded = np.minimum(-(-position // _PAST_CUTOFF_STEP) * _PAST_CUTOFF_STEP, last)
    positions, which = np.unique(rounded, return_inverse=True)
    bounded = float(unchecked[passed] @ labels.bounds(positions.tolist())[which]) if passed.any() else 0.0
    # Earlier calibrators may have been worse than today's, which only their own audits would show.
    slack = limit * float(size[past.finished].sum()) - max(bounded, past.errors_found(policy.per))
    # The errors that got through before an alarm are subtracted before any slack is used.
    before_rise = inputs.deliveries.between(standing.promised_at, standing.since)
    slack -= max(
        0.0, before_rise.errors_found(policy.per) - limit * float(before_rise.size(policy.per).sum())
    )

    allowance = allowance_for(len(size))
    typical_size = float(size.mean() if len(size) else labels.sums.total.max())
    values = allowance * typical_size
    return _Budget(slack, allowance, values, limit + max(0.0, slack + inputs.other_slack) / values)


def with_delivered_figures(threshold: Threshold, heldout: HeldOut) -> Threshold:
    """Measure a threshold's coverage, and the share of all that it would deliver wrong."""
    scores = scores_per(heldout.pooled(), threshold.policy.per)
    if not (threshold.cutoffs and threshold.standing and scores.weight.any()):
        return threshold
    passes = passing_units(heldout, threshold)
    error = scores.mean(passes * (1 - scores.correct)) * (1 - threshold.audit_rate)
    # While slack is being spent, the bound on all that was delivered is the target itself.
    spends_slack = threshold.audit_rate < threshold.standing.audit_rate
    bound = threshold.policy.limit if spends_slack else threshold.standing.bound
    return replace(threshold, coverage=scores.mean(passes), error=error, bound=bound)
