"""Fit the class model: one logistic regression, each field shrunk to its kind, its class and a base model."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.tree import ExtraTreeRegressor

from llmconf.calibration._heldout import Floats
from llmconf.calibration._model import forest
from llmconf.calibration._model.calibrator import Calibrator, Weights, document_terms, groups_of
from llmconf.calibration._model.design_matrix import design_matrix_for
from llmconf.calibration._scores import sigmoid


class Spread(NamedTuple):
    """How far a level's weights may stray from the level above, as a standard deviation."""

    slope: float
    bias: float


SPREADS = (Spread(0.5, 1.5), Spread(0.2, 0.5), Spread(0.2, 0.7))
"""For the class, the kind and the field."""

_USER_SPREAD = 4.0
"""The base knows nothing of a user's own signal, so its weights may move this many times as far."""

_FEWEST = 8
"""Labelled values below which a kind or field has no weights of its own."""

_MOST_ROWS = 25_000
_FOREST_DOCUMENTS = 60
_TREES = 64
_TREE_ROWS = 6000

_PIN = 400.0
"""The weight of the two made-up rows that hold the base model's slope near 1."""


@dataclass(frozen=True)
class TrainingRows:
    """Labelled candidate values."""

    columns: tuple[str, ...]
    table: Floats
    kinds: list[str]
    fields: list[str]
    correct: Floats
    weight: Floats
    document: NDArray[np.intp]


def _regress(design: Any, offset: Floats, correct: Floats, weight: Floats) -> tuple[Floats, float]:
    """The weights of a design whose scale sets their penalty, and the slope on `offset`.

    scikit-learn has no offsets, so the offset is a column, and two rows of nothing else hold its slope. They
    also give the solver both labels where the data has one.
    """
    scale = 0.5
    pins = sparse.csr_array((np.full(2, scale), ([0, 1], [0, 0])), shape=(2, design.shape[1] + 1))
    matrix = sparse.vstack(
        [sparse.hstack([offset[:, None] * scale, design], format="csr"), pins], format="csr"
    )
    sure = float(sigmoid(np.array(1.0)))
    # The penalty pulls the slope to 0, and the pins' odds are tilted to cancel that at a slope of 1.
    tilt = 1 / scale**2
    regression = LogisticRegression(fit_intercept=False, solver="newton-cg", tol=1e-4, max_iter=50)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        regression.fit(
            matrix, np.r_[correct, 1, 0], np.r_[weight, _PIN * sure + tilt, _PIN * (1 - sure) - tilt]
        )
    return regression.coef_[0, 1:], float(regression.coef_[0, 0] * scale)


def effective(weight: Floats) -> Floats:
    """Weights are not counts: scale them to sum to the effective number of labels."""
    return weight * weight.sum() / np.square(weight).sum()  # type: ignore[no-any-return]


def fit_model(rows: TrainingRows, base: Calibrator) -> Calibrator:
    """Without cues, and with the base's model of the whole document."""
    rows = _thinned(rows, base)
    if len(np.unique(rows.document)) >= _FOREST_DOCUMENTS:
        trees, term = _grow(rows)
    elif base.forest:
        trees, term = base.forest, base.forest.term(rows.columns, rows.table, rows.fields)
    else:
        return Calibrator(fit_weights(rows, base), base.document)
    start = base.weights
    if not base.forest:
        # The trees see the same evidence, so the fit starts from a blend of the two and not from their sum.
        start = {
            group: {name: 0.6 * weight for name, weight in part.items()} for group, part in start.items()
        }
        start["class"]["forest"] = 1.35
    wider = replace(rows, columns=(*rows.columns, "forest"), table=np.column_stack([rows.table, term]))
    return Calibrator(fit_weights(wider, Calibrator(start)), base.document, forest=trees)


def _thinned(rows: TrainingRows, base: Calibrator) -> TrainingRows:
    """Past `_MOST_ROWS`, a sample that favours what the base gets wrong, weighted to stand for all."""
    if len(rows.correct) <= _MOST_ROWS:
        return rows
    parts = (slice(start, start + 2000) for start in range(0, len(rows.correct), 2000))
    logits = [base.logits(rows.columns, rows.table[at], rows.kinds[at], rows.fields[at]) for at in parts]
    worth = rows.weight * (0.15 + np.abs(rows.correct - sigmoid(np.concatenate(logits))))
    chance = np.minimum(1.0, worth * _MOST_ROWS / worth.sum())
    kept = np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
    kinds, fields = [rows.kinds[i] for i in kept], [rows.fields[i] for i in kept]
    weight = (rows.weight / chance)[kept]
    return TrainingRows(
        rows.columns, rows.table[kept], kinds, fields, rows.correct[kept], weight, rows.document[kept]
    )


def _grow(rows: TrainingRows) -> tuple[forest.Forest, Floats]:
    """The trees, and their term for each row from those trees alone that never saw its document."""
    named = [field for field, _ in Counter(rows.fields).most_common(24)]
    x = forest.inputs(rows.table, rows.fields, named)
    single = x.astype(np.float32)
    random = np.random.default_rng(0)
    share = min(0.7, _TREE_ROWS / len(x))
    turns = np.tile(np.arange(_TREES) / _TREES, (rows.document.max() + 1, 1))
    seen = (random.permuted(turns, axis=1) < share)[rows.document]
    roots, feature, value, right = [], [], [], []  # type: ignore[var-annotated]
    for number, used in enumerate(seen.T):
        grower = ExtraTreeRegressor(
            max_depth=forest.DEPTH, min_samples_leaf=5, max_features=0.5, random_state=number
        )
        tree = grower.fit(single[used], rows.correct[used], rows.weight[used]).tree_
        leaf = tree.children_right < 0
        roots.append(len(feature))
        feature += np.where(leaf, -1, tree.feature).tolist()
        value += np.where(leaf, tree.value[:, 0, 0], tree.threshold).round(3).tolist()
        right += np.where(leaf, 0, tree.children_right - np.arange(len(leaf))).tolist()
    trees = forest.Forest(rows.columns, named, roots, feature, value, right)
    votes = np.concatenate([trees.votes(x[start : start + 1000]) for start in range(0, len(x), 1000)])
    return trees, forest.as_term((votes * ~seen).sum(axis=1) / (~seen).sum(axis=1))


def fit_weights(
    rows: TrainingRows, base: Calibrator, spreads: tuple[Spread, ...] = SPREADS
) -> dict[str, Weights]:
    """The result holds the base's weights too, so it does not depend on the base staying as it is."""
    basis = design_matrix_for(rows.columns)
    terms, x = basis.terms, basis.expand(rows.table)
    named = [groups_of(kind, field) for kind, field in zip(rows.kinds, rows.fields, strict=True)]
    own = np.array([_USER_SPREAD if term.startswith("user:") else 1.0 for term in terms])
    # Halfway to standardising: a narrow feature may move further, but a rare one not without limit.
    own /= np.sqrt(np.maximum(x.std(axis=0), 0.1) / 0.35)
    compact = sparse.csr_array(x)
    blocks, layout = [], []
    for level, spread in enumerate(spreads):
        scale = np.r_[spread.bias, spread.slope * own[1:]]
        names, member = np.unique([groups[level] for groups in named], return_inverse=True)
        enough = (np.bincount(member) >= _FEWEST) | (level == 0)
        blocks.append(_by_group(compact, scale, member, enough))
        layout += [(str(name), scale if kept else None) for name, kept in zip(names, enough, strict=True)]
    offset = base.logits(rows.columns, rows.table, rows.kinds, rows.fields)
    found, slope = _regress(sparse.hstack(blocks, format="csr"), offset, rows.correct, rows.weight)
    weights = {group: {term: slope * w for term, w in part.items()} for group, part in base.weights.items()}
    for (group, scale), deltas in zip(layout, found.reshape(len(layout), -1), strict=True):
        if scale is not None:
            part = weights.setdefault(group, {})
            for term, delta in zip(terms, (deltas * scale).tolist(), strict=True):
                part[term] = part.get(term, 0.0) + delta
    return {
        group: {term: round(w, 5) for term, w in part.items() if round(w, 5)}
        for group, part in weights.items()
    }


def _by_group(x: Any, scale: Floats, member: NDArray[np.intp], enough: NDArray[np.bool_]) -> Any:
    """Each row's terms, moved to the columns of its group."""
    of_entry = np.repeat(member, np.diff(x.indptr))
    data = x.data * scale[x.indices] * enough[of_entry]
    shape = (x.shape[0], x.shape[1] * len(enough))
    return sparse.csr_array((data, x.indices + of_entry * x.shape[1], x.indptr), shape=shape)


def fit_document(confidences: list[Floats], correct: Floats, weight: Floats, base: Calibrator) -> list[float]:
    """The whole document's two weights. Fields go wrong together, so the plain product is too low."""
    if not confidences:
        return list(base.document)
    terms = np.array([document_terms(each) for each in confidences])
    scale = np.array([0.3, 0.1])
    found, slope = _regress(
        sparse.csr_array(terms * scale), terms @ base.document, correct, effective(weight)
    )
    bias, gain = slope * np.array(base.document) + found * scale
    return [round(float(bias), 5), round(max(0.05, float(gain)), 5)]
