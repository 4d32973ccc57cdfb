"""Find the lowest cutoff at which limits on the error rate can be shown to hold.

This is Learn-then-Test with a fixed sequence (Angelopoulos et al., arXiv:2110.01052): cutoffs are tested
from high to low and the first failure ends the search, so trying many costs no confidence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from llmconf.calibration._heldout import Floats
from llmconf.calibration._scores import Mask, Scores
from llmconf.calibration.bounds import CutoffSums, sum_by_cutoff

STEPS = 200
"""The most cutoffs tried."""

LOWEST = 0.5
"""What is more likely wrong than right is never accepted, however much room the limit leaves."""

_GROWTH = 1.15 ** np.arange(1, 66)
_PRIOR_STRENGTH = 3


@dataclass(frozen=True)
class RiskConstraint:
    """That at most `limit` of the accepted entries are wrong."""

    scores: Scores
    limit: float
    rescaled_weight: Floats
    """Other weights for the same entries, which may waste less of the evidence."""


@dataclass(frozen=True)
class CutoffSearch:
    cutoff: float | None
    bound: float | None = None
    """The upper limit reached by the first claim."""
    labels_needed: int | None = None
    in_reach: bool = True
    """False where even the most confident entries are wrong too often, so that labels alone will not do."""


def search_cutoff(claims: Sequence[RiskConstraint], risk: float) -> CutoffSearch:
    """One cutoff for all the claims. Each is tested at the full `risk`, since all must pass."""
    if not all(len(claim.scores) for claim in claims):
        return CutoffSearch(None, labels_needed=flawless_labels(min(claim.limit for claim in claims), risk))
    values = np.maximum(np.sort(claims[0].scores.confidence), LOWEST)
    cutoffs = np.unique(values[np.linspace(0, len(values) - 1, STEPS).astype(np.int64)])[::-1]
    limits = np.array([[claim.limit] for claim in claims])
    weighted = [claim.scores for claim in claims]
    rescaled_weight = [replace(claim.scores, weight=claim.rescaled_weight) for claim in claims]

    # The weights and the first cutoff are picked by what the confidences predict, never by the labels.
    options = (
        [weighted]
        if all(np.array_equal(c.scores.weight, c.rescaled_weight) for c in claims)
        else [weighted, rescaled_weight]
    )
    forecasts = [
        [_expected(scores, claim.limit, cutoffs) for scores, claim in zip(option, claims, strict=True)]
        for option in options
    ]
    margins = [
        np.min(
            [_margin(each, claim.limit, risk) for each, claim in zip(forecast, claims, strict=True)], axis=0
        )
        for forecast in forecasts
    ]
    best = max(range(len(options)), key=lambda i: (np.sum(margins[i] >= 1), margins[i].max()))
    start = int(np.argmax(margins[best]))

    tallies = [sum_by_cutoff(scores, cutoffs) for scores in options[best]]
    bounds = np.array([counted.upper(risk) for counted in tallies])
    # Evened weights lean on older labels, so the plain estimate has a veto.
    errors = np.array([sum_by_cutoff(scores, cutoffs).error for scores in weighted])
    passes: Mask = np.logical_and.reduce((bounds <= limits) & (errors <= limits))
    passed = int(np.argmin(np.append(passes[start:], False)))
    if passed:
        return CutoffSearch(float(cutoffs[start + passed - 1]), float(bounds[0, start + passed - 1]))
    return _shortfall(list(map(_likely, tallies, forecasts[best])), limits, risk, len(values))


def flawless_labels(limit: float, risk: float) -> int:
    """How many independent labels, all right, show that the error rate is at most `limit`."""
    return math.ceil(math.log(risk) / math.log1p(-max(limit, 1e-15)))


def _expected(scores: Scores, limit: float, cutoffs: Floats) -> CutoffSums:
    """The tally that the confidences predict."""
    # Some mistakes, such as a misreading that every sample copies, are foreseen by no score.
    right = np.minimum(scores.confidence, 1 - limit / 4)
    expected = sum_by_cutoff(replace(scores, correct=right), cutoffs)
    # Real labels are 0 or 1, and so vary more than their probabilities do.
    noise = sum_by_cutoff(replace(scores, weight=scores.weight**2 * right * (1 - right)), cutoffs).accepted
    return replace(expected, wrong_squared=expected.wrong_squared + noise)


def _margin(expected: CutoffSums, limit: float, risk: float) -> Floats:
    """How surely each cutoff should pass: its room under the limit, over the room that the bound takes."""
    bound, error = expected.upper(risk), np.nan_to_num(expected.error, nan=1.0)
    # Where a pass is not expected, the cutoff that comes nearest is the best hope.
    return np.where(bound <= limit, (limit - error) / np.maximum(bound - error, 1e-12), limit / bound)


def _likely(seen: CutoffSums, expected: CutoffSums) -> CutoffSums:
    """The labels, with a few errors' worth of faith in the confidences, since a short run may be lucky."""
    with np.errstate(divide="ignore", invalid="ignore"):
        faith = _PRIOR_STRENGTH * expected.wrong_squared / expected.wrong
        scale = np.nan_to_num((seen.wrong + faith) / (expected.wrong + faith))
    return replace(
        expected,
        wrong=expected.wrong * scale,
        wrong_squared=np.maximum(expected.wrong_squared * scale, seen.wrong_squared),
        product=expected.product * scale,
    )


def _shortfall(tallies: Sequence[CutoffSums], limits: Floats, risk: float, labels: int) -> CutoffSearch:
    """How many more labels like these it would take."""
    for factor in _GROWTH:
        # The search starts at one cutoff and not at the luckiest, so a few must pass.
        bounds = np.array([counted.times(factor).upper(risk) for counted in tallies])
        if np.mean((bounds <= limits).all(axis=0)) >= 0.1:
            return CutoffSearch(None, labels_needed=_round_up(labels * (factor - 1)))
    return CutoffSearch(None, labels_needed=flawless_labels(float(limits.min()), risk), in_reach=False)


def _round_up(count: float) -> int:
    """To two digits: it is an estimate."""
    unit = 10 ** max(len(str(math.ceil(count))) - 2, 0)
    return int(math.ceil(count / unit) * unit)
