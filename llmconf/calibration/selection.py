"""Choose a map for a bare score by its Brier score on documents that it was not fitted on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from llmconf.calibration._heldout import Floats
from llmconf.calibration._scores import Scores, checked, numbers
from llmconf.calibration.maps import METHODS, Method, ScoreMap, fit_map

FOLDS = 5
FEWEST_LABELS = 20
FEWEST_FOR_ISOTONIC = 3000


@dataclass(frozen=True)
class MapChoice:
    map: ScoreMap
    """Fitted on all the labels."""
    held_out: Floats
    """Each entry of weight above 0, mapped by a fit that saw nothing of its document."""
    briers: dict[Method, float]
    """Held out, for each method that was tried."""
    reason: str


def choose_map(
    confidence: ArrayLike,
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    document: ArrayLike | None = None,
    logits: ArrayLike | None = None,
) -> MapChoice:
    """The simplest map within one standard error of the best. That may be the raw score."""
    scores = checked(confidence, correct, weight, document)
    z = None if logits is None else numbers("logits", logits, np.size(confidence))
    if z is not None and weight is not None:
        z = z[numbers("weight", weight) > 0]
    methods, caveat = _worth_trying(scores)
    held_out = {method: cross_mapped(method, scores, z) for method in methods}
    losses = {method: (mapped - scores.correct) ** 2 for method, mapped in held_out.items()}
    briers = {method: scores.mean(loss) for method, loss in losses.items()}
    best = min(methods, key=briers.__getitem__)
    chosen = next(method for method in methods if _within_noise(scores, losses[method] - losses[best]))
    if len(methods) == 1:
        reason = "The raw score is kept."
    elif chosen == "raw":
        reason = "The raw score is kept: no map improves its held-out Brier score by more than noise."
    elif chosen == best:
        reason = f"The {chosen} map has the best held-out Brier score."
    else:
        reason = f"The {chosen} map is chosen: it is simpler than {best}, and as good within noise."
    fitted = fit_map(chosen, scores.confidence, scores.correct, scores.weight, logits=z)
    return MapChoice(fitted, held_out[chosen], briers, f"{reason} {caveat}".strip())


def cross_mapped(method: Method, scores: Scores, logits: Floats | None = None) -> Floats:
    """Each confidence under a map fitted on the other folds of documents."""
    if method == "raw":
        return scores.confidence
    documents, index = np.unique(scores.document, return_inverse=True)
    fold = np.random.default_rng(0).permutation(len(documents))[index] % FOLDS
    mapped = np.empty(len(scores))
    for number in np.unique(fold):
        out = fold == number
        rest = scores[~out]
        seen, unseen = (None, None) if logits is None else (logits[~out], logits[out])
        fitted = fit_map(method, rest.confidence, rest.correct, rest.weight, logits=seen)
        mapped[out] = fitted(scores.confidence[out], unseen)
    return mapped


def _worth_trying(scores: Scores) -> tuple[list[Method], str]:
    if len(scores) < FEWEST_LABELS or len(np.unique(scores.document)) < FOLDS:
        return ["raw"], f"Checking a map takes at least {FEWEST_LABELS} labels from {FOLDS} documents."
    if not np.ptp(scores.correct):
        kind = "right" if scores.correct[0] else "wrong"
        return ["raw"], f"Every label says {kind}, and a map needs both kinds."
    if scores.weight.sum() ** 2 / (scores.weight**2).sum() < FEWEST_FOR_ISOTONIC:
        caveat = f"Isotonic is left out below {FEWEST_FOR_ISOTONIC:,} effective labels."
        return [method for method in METHODS if method != "isotonic"], caveat
    return list(METHODS), ""


def _within_noise(scores: Scores, extra_loss: Floats) -> bool:
    mean = scores.mean(extra_loss)
    by_document = np.bincount(scores.document, scores.weight * (extra_loss - mean))
    return bool(mean <= np.sqrt(by_document @ by_document) / scores.weight.sum())
