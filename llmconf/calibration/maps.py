"""Maps from one bare score to a probability. They are fitted with weights, and applied with numpy alone."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from llmconf.calibration._binning import assign_bins
from llmconf.calibration._heldout import Floats
from llmconf.calibration._scores import Scores, checked, logit, numbers, require, sigmoid
from llmconf.errors import InputError
from llmconf.result import SIGNALS

Method = Literal["raw", "temperature", "platt", "binning", "isotonic"]
METHODS: tuple[Method, ...] = get_args(Method)
"""The simplest comes first."""

FORMAT = 1


@dataclass(frozen=True)
class ScoreMap:
    method: Method = "raw"
    input: Literal["confidence", "logit of confidence", "logit"] = "confidence"
    """The `x` of the map. "logit" is one that the caller supplies."""
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, confidence: ArrayLike, logits: ArrayLike | None = None) -> Floats:
        x = checked(confidence, np.ones(np.size(confidence))).confidence
        if self.input == "logit" and logits is None:
            raise InputError("this map was fitted on logits, and needs them")
        if self.input != "confidence":
            x = _logits(x, logits if self.input == "logit" else None)
        given = self.parameters
        if self.method == "temperature":
            return sigmoid(x / given["temperature"])
        if self.method == "platt":
            return sigmoid(-(given["a"] * x + given["b"]))
        if self.method == "binning":
            return np.asarray(given["values"], np.float64)[np.searchsorted(given["edges"], x)]
        if self.method == "isotonic":
            return np.asarray(np.interp(x, given["x"], given["y"]))
        return x

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "ScoreMap":
        if given.get("format") != FORMAT or given.get("method") not in METHODS:
            raise InputError(f"this is not a score map of format {FORMAT}; a newer llmconf may have saved it")
        try:
            found = cls(given["method"], given["input"], given["parameters"])
            found([0.0, 1.0], [0.0, 0.0])
        except (LookupError, TypeError, ValueError):
            raise InputError("the score map is damaged") from None
        return found


def fit_map(
    method: Method,
    confidence: ArrayLike,
    correct: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    logits: ArrayLike | None = None,
) -> ScoreMap:
    """`logits` are the model's own, where the confidence has been rounded or has saturated."""
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    scores = checked(confidence, correct, weight)
    if method == "binning":
        return ScoreMap(method, "confidence", _binning(scores))
    if method == "isotonic":
        x, y = isotonic(scores.confidence, scores.correct, scores.weight)
        return ScoreMap(method, "confidence", {"x": x.tolist(), "y": y.tolist()})
    if method == "raw":
        return ScoreMap()
    z = _logits(numbers("confidence", confidence), logits)
    source: Literal["logit", "logit of confidence"] = "logit of confidence" if logits is None else "logit"
    if method == "temperature":
        return ScoreMap(method, source, {"temperature": temperature(z, correct, weight)})
    # Only the logit can say "already calibrated", but it flings a score of exactly 1 far from the rest.
    options = [
        ScoreMap(method, source, dict(zip("ab", platt(z, correct, weight), strict=True))),
        ScoreMap(method, "confidence", dict(zip("ab", platt(confidence, correct, weight), strict=True))),
    ]
    losses = [checked(option(confidence, logits), correct, weight) for option in options]
    return options[int(np.argmin([loss.mean((loss.confidence - loss.correct) ** 2) for loss in losses]))]


def platt(score: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> tuple[float, float]:
    """A and B of p = 1 / (1 + exp(A score + B)), on Platt's smoothed targets and with no other penalty."""
    from scipy.optimize import minimize

    x, y, w = _any_score(score, correct, weight)
    right, wrong = w @ y, w @ (1 - y)
    target = np.where(y == 1, (right + 1) / (right + 2), 1 / (wrong + 2))
    # Standardised, so that a score confined to a narrow range converges like any other.
    centre, scale = (x.mean(), x.std()) if np.ptp(x) else (x[0], 1.0)
    design = np.stack([(x - centre) / scale, np.ones(len(x))])
    share = w / w.sum()

    def loss(terms: Floats) -> tuple[float, Floats]:
        z = terms @ design
        softplus = np.logaddexp(0, z)
        return share @ (softplus - target * z), design @ (share * (np.exp(z - softplus) - target))

    slope, intercept = minimize(loss, np.zeros(2), jac=True, method="BFGS", options={"gtol": 1e-7}).x
    return float(-slope / scale), float(slope * centre / scale - intercept)


def temperature(logits: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The T of p = sigmoid(logit / T) with the least log loss, between 0.02 and 1000."""
    from scipy.optimize import minimize_scalar

    z, y, w = _any_score(logits, correct, weight)
    against = np.where(y == 1, -z, z)
    best = minimize_scalar(
        lambda sharpness: w @ np.logaddexp(0, against * sharpness), bounds=(1e-3, 50), options={"xatol": 1e-7}
    )
    return float(1 / best.x)


def isotonic(score: ArrayLike, correct: ArrayLike, weight: ArrayLike | None = None) -> tuple[Floats, Floats]:
    """The corners of the best rising curve. Between them it is a straight line."""
    from sklearn.isotonic import IsotonicRegression

    fitted = IsotonicRegression().fit(*_any_score(score, correct, weight))
    return fitted.X_thresholds_, fitted.y_thresholds_


def composite(signals: ArrayLike, weights: Mapping[str, float] | None = None) -> Floats:
    """The weighted mean of each row's signals: the baseline that a fitted model has to beat.

    There is a column for each of `result.SIGNALS`, NaN where null. A null is left out of the mean, and a
    row of nulls gets 0.5. Without `weights`, all signals count alike.
    """
    values = np.asarray(signals, dtype=np.float64)
    if values.ndim != 2 or values.shape[1] != len(SIGNALS) or (values < 0).any() or (values > 1).any():
        raise InputError(f"signals must be in 0..1, with a column for each of {', '.join(SIGNALS)}")
    if unknown := set(weights or ()) - set(SIGNALS):
        raise InputError(f"there is no signal {min(unknown)!r}; there are {', '.join(SIGNALS)}")
    by_signal = numbers("weights", [1.0 if weights is None else weights.get(name, 0.0) for name in SIGNALS])
    require("weights", by_signal, np.isfinite(by_signal) & (by_signal >= 0), "finite and not negative")
    total = ~np.isnan(values) @ by_signal
    mean = np.divide(np.nan_to_num(values) @ by_signal, total, out=np.full(len(values), 0.5), where=total > 0)
    return np.asarray(mean.clip(0, 1))


def _binning(scores: Scores) -> dict[str, list[float]]:
    index, edges = assign_bins(scores, max(2, min(20, round(len(scores) ** (1 / 3)))))
    mass = np.bincount(index, scores.weight)
    accuracy = np.bincount(index, scores.weight * scores.correct) / mass
    # Half a label each way keeps a small flawless bin from claiming certainty.
    size = mass**2 / np.bincount(index, scores.weight**2)
    return {"edges": edges[1:-1].tolist(), "values": ((accuracy * size + 0.5) / (size + 1)).tolist()}


def _logits(confidence: Floats, given: ArrayLike | None) -> Floats:
    if given is None:
        return logit(confidence)
    values = numbers("logits", given, len(confidence))
    require("logits", values, np.isfinite(values), "finite")
    return values


def _any_score(
    score: ArrayLike, correct: ArrayLike, weight: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    """Like `checked`, for a score of any range."""
    x = numbers("score", score)
    require("score", x, np.isfinite(x), "finite")
    labels = checked(np.zeros(len(x)), correct, weight)
    # With no documents given, an entry's document is its position.
    return x[labels.document], labels.correct, labels.weight
