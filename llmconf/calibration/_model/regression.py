"""Fit a penalised logistic regression on top of the logits of an earlier model."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from llmconf.calibration._arrays import Floats
from llmconf.calibration._scores import sigmoid

_OFFSET_SCALE = 0.5
"""The offset's column is multiplied by this, which sets the penalty on its slope."""

_ANCHOR_WEIGHT = 400.0
"""The total weight of the two made-up rows that hold the offset's slope near 1."""

# These bound the time of a fit. One that stops early is still judged on held-out labels like any other.
_TOLERANCE = 1e-4
_MOST_ITERATIONS = 50

_SMALL_FIT_COEFFICIENTS, _SMALL_FIT_TOLERANCE = 10, 1e-10
"""A fit with at most this many coefficients takes no time, so it runs until it has converged."""


class OffsetFit(NamedTuple):
    """The fitted logit is `offset_slope * offset + design @ coefficients`."""

    coefficients: Floats
    offset_slope: float


def fit_with_offset(design: sparse.csr_array, offset: Floats, correct: Floats, weight: Floats) -> OffsetFit:
    """Fit coefficients that are shrunk toward 0, and a slope on `offset` that is shrunk toward 1.

    `design` has the shape (rows, coefficients), and the other arrays (rows,). Every coefficient has a
    standard normal prior, so the scale of a column sets how far its term may move.

    scikit-learn has no offsets, so the offset is the first column. Two anchor rows, one right and one wrong,
    hold its slope. They also give the solver both labels where the data has only one.
    """
    data_rows = sparse.hstack([offset[:, None] * _OFFSET_SCALE, design], format="csr")
    # An anchor row has an offset of 1 and nothing else.
    anchor_rows = sparse.csr_array(
        (np.full(2, _OFFSET_SCALE), ([0, 1], [0, 0])), shape=(2, data_rows.shape[1])
    )
    matrix = sparse.vstack([data_rows, anchor_rows], format="csr")
    tolerance = _SMALL_FIT_TOLERANCE if design.shape[1] <= _SMALL_FIT_COEFFICIENTS else _TOLERANCE
    regression = LogisticRegression(
        fit_intercept=False, solver="newton-cg", tol=tolerance, max_iter=_MOST_ITERATIONS
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        regression.fit(matrix, np.append(correct, [1, 0]), np.append(weight, _anchor_weights()))
    coefficients = regression.coef_[0]
    return OffsetFit(coefficients[1:], float(coefficients[0] * _OFFSET_SCALE))


def _anchor_weights() -> tuple[float, float]:
    """Weigh the right and the wrong anchor row so that, with no other rows, the best slope is exactly 1."""
    share_right = float(sigmoid(np.array(1.0)))
    # The penalty pulls the slope toward 0. Moving this much weight cancels its pull at a slope of 1.
    pull = 1 / _OFFSET_SCALE**2
    return _ANCHOR_WEIGHT * share_right + pull, _ANCHOR_WEIGHT * (1 - share_right) - pull
