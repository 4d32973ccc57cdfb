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

from llmconf.calibration._arrays import Floats, Mask
from llmconf.calibration._intervals import CutoffSums, sum_by_cutoff
from llmconf.calibration._scores import Scores

_MOST_CUTOFFS = 200

_LOWEST_CUTOFF = 0.5
"""What is more likely wrong than right is never accepted, however much room the limit leaves."""

_UNFORESEEN_SHARE = 0.25
"""Every entry is predicted to be wrong at least this share of the limit.

Some mistakes, such as a misreading that every sample copies, are foreseen by no confidence.
"""

_GROWTH_FACTORS = 1.15 ** np.arange(1, 66)
"""The multiples of today's labels that are tried to estimate the labels needed, up to about 9,000."""

_PRIOR_STRENGTH = 3
"""In that estimate, the predicted errors count as much as this many observed ones."""

_SHARE_THAT_MUST_PASS = 0.1
"""In that estimate, this share of the cutoffs must pass, as a search may not start at the luckiest one."""

_TINY = 1e-12
"""This stands in for a divisor of 0."""


@dataclass(frozen=True)
class RiskConstraint:
    """The requirement that at most `limit` of the accepted entries are wrong."""

    scores: Scores
    limit: float
    rescaled_weight: Floats
    """Other weights for the same entries, which may give a tighter bound."""

    def rescaled(self) -> "RiskConstraint":
        return replace(self, scores=replace(self.scores, weight=self.rescaled_weight))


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
    sums: list[CutoffSums]
    """The predicted sums of each constraint."""
    margin: Floats
    """How surely each cutoff should pass all of them, of shape (cutoffs,). From 1 up, it should pass."""


def search_cutoff(constraints: Sequence[RiskConstraint], risk: float) -> CutoffSearch:
    """Find one cutoff for all the constraints. Each is tested at the full `risk`, since all must pass."""
    if not all(len(constraint.scores) for constraint in constraints):
        return CutoffSearch(None, labels_needed=_labels_needed_without_errors(constraints, risk))
    cutoffs = _cutoffs_to_try(constraints[0].scores.confidence)
    forecast = _best_forecast(constraints, cutoffs, risk)
    observed = [sum_by_cutoff(constraint.scores, cutoffs) for constraint in forecast.constraints]
    bounds = _upper_bounds(observed, risk)
    # Rescaled weights lean on older labels, so the error rate by the true weights must pass too.
    errors = np.array([sum_by_cutoff(constraint.scores, cutoffs).error for constraint in constraints])
    passes = _within_limits(bounds, constraints) & _within_limits(errors, constraints)

    last = _last_pass(passes, start=int(np.argmax(forecast.margin)))
    if last is None:
        return _estimate_labels_needed(observed, forecast, risk)
    return CutoffSearch(float(cutoffs[last]), bound=float(bounds[0, last]))


def _cutoffs_to_try(confidence: Floats) -> Floats:
    """Return evenly spaced quantiles of the confidences, highest first."""
    ordered = np.maximum(np.sort(confidence), _LOWEST_CUTOFF)
    positions = np.linspace(0, len(ordered) - 1, _MOST_CUTOFFS).astype(np.int64)
    return np.unique(ordered[positions])[::-1]


def _upper_bounds(sums: Sequence[CutoffSums], risk: float) -> Floats:
    """Return the bounds in the shape (constraints, cutoffs)."""
    return np.array([of_constraint.upper_bound(risk) for of_constraint in sums])


def _within_limits(rates: Floats, constraints: Sequence[RiskConstraint]) -> Mask:
    """Say which cutoffs keep every limit. `rates` has the shape (constraints, cutoffs)."""
    limits = np.array([[constraint.limit] for constraint in constraints])
    return np.asarray((rates <= limits).all(axis=0))


def _last_pass(passes: Mask, start: int) -> int | None:
    """Return the position before the first failure from `start` on, or None if `start` itself fails."""
    last = None
    for position in range(start, len(passes)):
        if not passes[position]:
            break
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
    return _Forecast(constraints, sums, np.min(margins, axis=0))


def _predicted_sums(constraint: RiskConstraint, cutoffs: Floats) -> CutoffSums:
    scores = constraint.scores
    chance_right = np.minimum(scores.confidence, 1 - constraint.limit * _UNFORESEEN_SHARE)
    predicted = sum_by_cutoff(replace(scores, correct=chance_right), cutoffs)
    # Real labels are 0 or 1, and so vary more than their probabilities do.
    variance = scores.weight**2 * chance_right * (1 - chance_right)
    accepted_variance = sum_by_cutoff(replace(scores, weight=variance), cutoffs).accepted
    return replace(predicted, wrong_squared=predicted.wrong_squared + accepted_variance)


def _margin(predicted: CutoffSums, limit: float, risk: float) -> Floats:
    """Divide each cutoff's distance from its error rate to the limit by the distance to its bound."""
    bound = predicted.upper_bound(risk)
    error = np.nan_to_num(predicted.error, nan=1.0)
    margin_if_passing = (limit - error) / np.maximum(bound - error, _TINY)
    # Among cutoffs that are not expected to pass, the one with the lowest bound is the best to try.
    return np.where(bound <= limit, margin_if_passing, limit / bound)


def _estimate_labels_needed(observed: Sequence[CutoffSums], forecast: _Forecast, risk: float) -> CutoffSearch:
    """Estimate how many more labels like these it would take for a cutoff to pass."""
    constraints = forecast.constraints
    likely = list(map(_likely_sums, observed, forecast.sums))
    for factor in _GROWTH_FACTORS:
        bounds = _upper_bounds([sums.times(factor) for sums in likely], risk)
        if _within_limits(bounds, constraints).mean() >= _SHARE_THAT_MUST_PASS:
            more_labels = len(constraints[0].scores) * (factor - 1)
            return CutoffSearch(None, labels_needed=_round_up_to_two_digits(more_labels))
    return CutoffSearch(None, labels_needed=_labels_needed_without_errors(constraints, risk), in_reach=False)


def _likely_sums(observed: CutoffSums, predicted: CutoffSums) -> CutoffSums:
    """Shrink the observed errors toward the predicted ones, since a short run of labels may be lucky."""
    with np.errstate(divide="ignore", invalid="ignore"):
        # The squared sum over the sum is the weight of a typical error.
        prior_weight = _PRIOR_STRENGTH * predicted.wrong_squared / predicted.wrong
        ratio = np.nan_to_num((observed.wrong + prior_weight) / (predicted.wrong + prior_weight))
    return replace(
        predicted,
        wrong=predicted.wrong * ratio,
        wrong_squared=np.maximum(predicted.wrong_squared * ratio, observed.wrong_squared),
        product=predicted.product * ratio,
    )


def _labels_needed_without_errors(constraints: Sequence[RiskConstraint], risk: float) -> int:
    """Return how many independent labels, all right, show that the tightest limit holds."""
    limit = min(constraint.limit for constraint in constraints)
    # This solves (1 - limit) ** count <= risk. The floor keeps the count finite for an absurd limit.
    return math.ceil(math.log(risk) / math.log1p(-max(limit, 1e-15)))


def _round_up_to_two_digits(count: float) -> int:
    digits = len(str(math.ceil(count)))
    step = 10 ** max(digits - 2, 0)
    return int(math.ceil(count / step) * step)
