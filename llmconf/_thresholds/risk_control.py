"""Find the lowest cutoff at which limits on the error rate can be shown to hold.

This is Learn-then-Test with a fixed sequence (Angelopoulos et al., arXiv:2110.01052): cutoffs are tested
from high to low and the first failure ends the search, so trying many costs no confidence. The sequence
must be fixed without the labels, so it is planned on the errors that the confidences predict.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from llmconf._thresholds.long_documents import NO_LENGTHS, Lengths
from llmconf._thresholds.standing import FIRST_RISK, LATER_RISK
from llmconf.calibration._arrays import TINY, Floats, Mask
from llmconf.calibration._betting import expected_bound, sum_by_document
from llmconf.calibration._intervals import CutoffSums, sum_by_cutoff
from llmconf.calibration._scores import Scores

_MOST_CUTOFFS = 200

LOWEST_CUTOFF = 0.5
"""What is more likely wrong than right is never accepted, however much room the limit leaves."""

_UNFORESEEN_SHARE = 0.25
"""Every entry is predicted to be wrong at least this share of the limit.

No confidence can predict some mistakes, such as a misreading that every sample copies.
"""

_PLANNED_ERROR_FACTOR = 1.5
"""Betting plans its first cutoff for this many times the predicted errors.

If the confidences are too high and the first cutoff fails, no other is tried, on that night or the next.
"""

_LEAST_MARGIN_SHARE = 0.25
"""That plan keeps at least this share of the margin between the predicted errors and the limit.

Otherwise it would find no first cutoff where all the predicted errors are close to the limit.
"""

_NEARLY_AS_LIKELY = 0.15
"""A cutoff is nearly as likely to pass as the best one if its expected log stake is at most this much lower.

Few accepted fields get a label once automation has started, so the first cutoff that is shown stays for long.
The search therefore starts at the lowest such cutoff.
"""

_GROWTH_FACTORS = 1.15 ** np.arange(1, 66)
"""The multiples of today's labels that are tried to estimate the labels needed, up to about 9,000."""

_PRIOR_STRENGTH = 3
"""In that estimate, the predicted errors count as much as this many observed ones."""

_SHARE_THAT_MUST_PASS = 0.1
"""In that estimate, this share of the cutoffs must pass, as a search may not start at the luckiest one."""


@dataclass(frozen=True)
class RiskConstraint:
    """The requirement that at most `limit` of the accepted entries are wrong."""

    scores: Scores
    limit: float
    rescaled_weight: Floats
    """Other weights for the same entries, which may give a tighter bound."""
    lengths: Lengths = NO_LENGTHS

    def rescaled(self) -> "RiskConstraint":
        return replace(self, scores=replace(self.scores, weight=self.rescaled_weight))

    def lowest_bounds(self, cutoffs: Floats, risk: float) -> Floats:
        """Return for each cutoff the error rate with what long documents may hide. No bound is lower."""
        by_rescaled = _error_rates(self.rescaled().scores, cutoffs) + self.unseen_errors(cutoffs, risk)
        # Rescaled weights lean on older labels, so the error rate by the true weights must pass too.
        added_by_length = self.lengths.added_by_length(risk) / self._coverage(cutoffs)
        by_true = _error_rates(self.scores, cutoffs) + added_by_length
        return np.maximum(by_rescaled, by_true)

    def unseen_errors(self, cutoffs: Floats, risk: float) -> Floats:
        """Return the share of what each cutoff accepts that long documents may have wrong, with no label."""
        return self.lengths.unseen_error(risk) / self._coverage(cutoffs)

    def _coverage(self, cutoffs: Floats) -> Floats:
        accepted = _sum_accepted(self.scores.weight, self.scores, cutoffs)
        return np.maximum(accepted / max(self.scores.acceptable_weight, TINY), TINY)


@dataclass(frozen=True)
class CutoffSearch:
    """The result of a search. It has either a cutoff and its bound, or the labels needed."""

    cutoff: float | None
    bound: float | None = None
    """The upper limit on the error rate of the first constraint."""
    labels_needed: int | None = None
    in_reach: bool = True
    """False where even the most confident entries are wrong too often, so that labels alone will not do."""


class _Forecast(NamedTuple):
    """What the confidences predict for some constraints, before any label is read."""

    constraints: Sequence[RiskConstraint]
    margin: Floats
    """How surely each cutoff should pass all of them, of shape (cutoffs,). From 1 up, it should pass."""


def search_cutoff(constraints: Sequence[RiskConstraint], risk: float, repeated: bool) -> CutoffSearch:
    """Find one cutoff for all the constraints. Each is tested at the full `risk`, since all must pass.

    A `repeated` search may be made again after every new label, and `risk` covers all of those searches.
    """
    if not all(len(constraint.scores) for constraint in constraints):
        return CutoffSearch(None, labels_needed=_labels_needed_without_errors(constraints, risk))
    cutoffs = cutoffs_to_try(constraints[0].scores)
    lowest_bounds = np.array([constraint.lowest_bounds(cutoffs, risk) for constraint in constraints])
    eligible = _within_limits(lowest_bounds, constraints)
    if repeated:
        found = _search_by_betting(constraints, cutoffs, eligible, risk)
        constraints = [constraint.rescaled() for constraint in constraints]
    else:
        forecast = _best_forecast(constraints, cutoffs, risk)
        constraints = forecast.constraints
        bounds = _upper_bounds(
            [sum_by_cutoff(constraint.scores, cutoffs) for constraint in constraints], risk
        )
        last = _last_pass(_within_limits(bounds, constraints), int(np.argmax(forecast.margin)), eligible)
        found = None if last is None else (last, float(bounds[0, last]))
    if found is None:
        later_risk = risk if repeated else risk * LATER_RISK / FIRST_RISK
        return _estimate_labels_needed(constraints, cutoffs, later_risk)
    position, bound = found
    return CutoffSearch(float(cutoffs[position]), max(bound, float(lowest_bounds[0, position])))


def _search_by_betting(
    constraints: Sequence[RiskConstraint], cutoffs: Floats, eligible: Mask, risk: float
) -> tuple[int, float] | None:
    """Return the position of the lowest cutoff that is shown, and its bound."""
    all_sums = [sum_by_document(constraint.rescaled().scores, cutoffs) for constraint in constraints]
    expected_growth = []
    for constraint, sums in zip(constraints, all_sums, strict=True):
        predicted = predicted_errors(constraint.rescaled().scores, cutoffs, constraint.limit)
        allowed = constraint.limit * sums.credited_total
        least_margin = _LEAST_MARGIN_SHARE * (allowed - predicted)
        margin = np.maximum(allowed - _PLANNED_ERROR_FACTOR * predicted, least_margin)
        expected_growth.append(margin / np.maximum(sums.typical_size, TINY))
    growth = np.min(expected_growth, axis=0)
    start, last = int(np.flatnonzero(growth >= growth.max() - _NEARLY_AS_LIKELY)[-1]), len(cutoffs)
    for constraint, sums in zip(constraints, all_sums, strict=True):
        last_shown = sums.last_shown(constraint.limit, risk, start, eligible)
        if last_shown is None:
            return None
        last = min(last, last_shown)
    bound = float(all_sums[0].at([last]).upper_bound(risk)[0])
    return last, min(bound, constraints[0].limit)


def cutoffs_to_try(scores: Scores) -> Floats:
    """Return evenly spaced quantiles of the confidences, highest first.

    They go by weight, since most labels are of the doubtful values, which no cutoff accepts.
    """
    order = np.argsort(scores.confidence)
    ordered, running = np.maximum(scores.confidence[order], LOWEST_CUTOFF), np.cumsum(scores.weight[order])
    positions = np.searchsorted(running, np.linspace(0, running[-1], _MOST_CUTOFFS))
    return np.unique(ordered[positions])[::-1]


def predicted_errors(scores: Scores, cutoffs: Floats, limit: float) -> Floats:
    """Return the wrong weight that the confidences predict at each cutoff, without reading a label."""
    return _sum_accepted(scores.weight * (1 - _chance_right(scores, limit)), scores, cutoffs)


def _error_rates(scores: Scores, cutoffs: Floats) -> Floats:
    """Return the error rate of what each cutoff accepts, or NaN where it accepts nothing."""
    accepted = _sum_accepted(scores.weight, scores, cutoffs)
    wrong = _sum_accepted(scores.weight * (1 - scores.correct), scores, cutoffs)
    return wrong / np.where(accepted > 0, accepted, np.nan)


def _sum_accepted(values: Floats, scores: Scores, cutoffs: Floats) -> Floats:
    """Sum the values of the entries that each cutoff accepts."""
    first_to_accept = np.searchsorted(-cutoffs, -scores.confidence)
    return np.bincount(first_to_accept, values, len(cutoffs) + 1)[:-1].cumsum().astype(np.float64)


def _chance_right(scores: Scores, limit: float) -> Floats:
    return np.minimum(scores.confidence, 1 - limit * _UNFORESEEN_SHARE)


def _upper_bounds(sums: Sequence[CutoffSums], risk: float) -> Floats:
    """Return the bounds in the shape (constraints, cutoffs)."""
    return np.array([of_constraint.upper_bound(risk) for of_constraint in sums])


def _within_limits(rates: Floats, constraints: Sequence[RiskConstraint]) -> Mask:
    """Say which cutoffs keep every limit. `rates` has the shape (constraints, cutoffs)."""
    limits = np.array([[constraint.limit] for constraint in constraints])
    return np.asarray((rates <= limits).all(axis=0))


def _last_pass(passes: Mask, start: int, eligible: Mask) -> int | None:
    """Return the last eligible position before the first failure from `start` on, if there is one.

    A cutoff that is not eligible does not end the search. It may only accept too few fields to outweigh an
    unseen document, which a lower cutoff can do.
    """
    last = None
    for position in range(start, len(passes)):
        if not passes[position]:
            break
        if eligible[position]:
            last = position
    return last


def _best_forecast(constraints: Sequence[RiskConstraint], cutoffs: Floats, risk: float) -> _Forecast:
    """Choose the true or the rescaled weights, by which should let more cutoffs pass."""
    forecasts = [_forecast(constraints, cutoffs, risk)]
    if any(np.any(constraint.scores.weight != constraint.rescaled_weight) for constraint in constraints):
        forecasts.append(_forecast([constraint.rescaled() for constraint in constraints], cutoffs, risk))
    return max(forecasts, key=lambda forecast: (np.sum(forecast.margin >= 1), forecast.margin.max()))


def _forecast(constraints: Sequence[RiskConstraint], cutoffs: Floats, risk: float) -> _Forecast:
    sums = [_predicted_sums(constraint, cutoffs) for constraint in constraints]
    margins = [
        _margin(predicted, constraint.limit, risk)
        for predicted, constraint in zip(sums, constraints, strict=True)
    ]
    return _Forecast(constraints, np.min(margins, axis=0))


def _predicted_sums(constraint: RiskConstraint, cutoffs: Floats) -> CutoffSums:
    scores = constraint.scores
    chance_right = _chance_right(scores, constraint.limit)
    predicted = sum_by_cutoff(replace(scores, correct=chance_right), cutoffs)
    # Real labels are 0 or 1, and so vary more than their probabilities do.
    variance = scores.weight**2 * chance_right * (1 - chance_right)
    accepted_variance = sum_by_cutoff(replace(scores, weight=variance), cutoffs).accepted
    return replace(predicted, wrong_squared=predicted.wrong_squared + accepted_variance)


def _margin(predicted: CutoffSums, limit: float, risk: float) -> Floats:
    """Divide each cutoff's distance from its error rate to the limit by the distance to its bound."""
    bound = predicted.upper_bound(risk)
    error = np.nan_to_num(predicted.error, nan=1.0)
    margin_if_passing = (limit - error) / np.maximum(bound - error, TINY)
    # Among cutoffs that are not expected to pass, the one with the lowest bound is the best to try.
    return np.where(bound <= limit, margin_if_passing, limit / bound)


def _estimate_labels_needed(
    constraints: Sequence[RiskConstraint], cutoffs: Floats, risk: float
) -> CutoffSearch:
    """Estimate how many more labels like these it would take for betting to pass a cutoff."""
    passes = np.ones((len(_GROWTH_FACTORS), len(cutoffs)), np.bool_)
    for constraint in constraints:
        sums = sum_by_cutoff(constraint.scores, cutoffs)
        wrong = likely_errors(sums.wrong, predicted_errors(constraint.scores, cutoffs, constraint.limit))
        growth = _GROWTH_FACTORS[:, None]
        size = sum_by_document(constraint.scores, cutoffs).sizes().effective(sums.accepted * growth)
        passes &= expected_bound(wrong * growth, sums.accepted * growth, size, risk) <= constraint.limit
        unseen = constraint.unseen_errors(cutoffs, risk) / growth
        passes &= wrong <= (constraint.limit - unseen) * sums.accepted
    enough = _GROWTH_FACTORS[passes.mean(axis=1) >= _SHARE_THAT_MUST_PASS]
    if not len(enough):
        return CutoffSearch(
            None, labels_needed=_labels_needed_without_errors(constraints, risk), in_reach=False
        )
    return CutoffSearch(
        None, labels_needed=_round_up_to_two_digits(len(constraints[0].scores) * (enough[0] - 1))
    )


def likely_errors(observed: Floats, predicted: Floats) -> Floats:
    """Shrink the observed errors toward the predicted ones, since a short run of labels may be lucky."""
    return predicted * (observed + _PRIOR_STRENGTH) / (predicted + _PRIOR_STRENGTH)


def _labels_needed_without_errors(constraints: Sequence[RiskConstraint], risk: float) -> int:
    """Return how many independent labels, all right, show that the tightest limit holds."""
    return fewest_documents(min(constraint.limit for constraint in constraints), risk)


def fewest_documents(limit: float, risk: float) -> int:
    """Return how many documents, all right, it takes to show a limit."""
    # This solves (1 - limit) ** count <= risk. The floor keeps the count finite for an absurd limit.
    return math.ceil(math.log(risk) / math.log1p(-max(limit, 1e-15)))


def _round_up_to_two_digits(count: float) -> int:
    digits = len(str(math.ceil(count)))
    step = 10 ** max(digits - 2, 0)
    return int(math.ceil(count / step) * step)
