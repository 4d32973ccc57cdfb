"""Fit a calibrator: one logistic regression, with each field shrunk toward its kind, its class and a base.

The base is the calibrator that the fit starts from, such as the prior.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from llmconf.calibration._arrays import Floats
from llmconf.calibration._model.calibrator import CLASS_GROUP, Calibrator, Weights, document_terms, groups_of
from llmconf.calibration._model.design_matrix import USER_PREFIX, design_matrix_for
from llmconf.calibration._model.forest import FOREST_TERM
from llmconf.calibration._model.forest_fitting import grow_forest
from llmconf.calibration._model.regression import fit_with_offset
from llmconf.calibration._model.training_rows import TrainingRows
from llmconf.calibration._scores import sigmoid


class Spread(NamedTuple):
    """How far a level's weights may stray from the level above, as a standard deviation."""

    slope: float
    bias: float


SPREADS = (Spread(slope=0.3, bias=1.5), Spread(slope=0.1, bias=0.5), Spread(slope=0.3, bias=0.7))
"""The spreads of the class, the kind and the field."""

_USER_SPREAD_FACTOR = 5.0
"""The base knows nothing of a user's own signal, so its weights may move this many times as far."""

_TYPICAL_DEVIATION = 0.35
"""A term with this standard deviation gets exactly its level's spread."""

_SMALLEST_DEVIATION = 0.1
"""A term counts as varying at least this much, so that a rare one cannot move without limit."""

_FEWEST_ROWS_PER_GROUP = 8
"""A kind or a field with fewer labelled candidates gets no weights of its own."""

_FEWEST_DOCUMENTS_FOR_FOREST = 60
"""With fewer documents, no new trees are grown."""

_BASE_SHARE_BESIDE_FOREST = 0.5
_FIRST_FOREST_WEIGHT = 1.65
"""New trees read the same features as the base, so a fit starts from a blend of the two, not from their sum.

The forest's term is a third of its logit, so the blend is 0.5 of the base's logit and 0.55 of the forest's.
"""

_MOST_ROWS = 25_000
"""More rows than this are subsampled, which bounds the time and memory of a fit."""

_ROWS_PER_BATCH = 2000
"""The base scores the rows in batches before they are subsampled, to bound the memory that it takes."""

_RESIDUAL_FLOOR = 0.15
"""Subsampling adds this to each row's residual, so that rows the base gets right can be kept too."""

_DOCUMENT_SPREAD = Spread(slope=0.1, bias=0.3)

_SMALLEST_DOCUMENT_SLOPE = 0.05
"""A document's confidence must rise with that of its fields, whatever a few labels say."""

_DECIMALS = 5
"""Weights are rounded, to keep the stored JSON small."""


def effective_weights(weight: Floats) -> Floats:
    """Scale weights so that they sum to the effective number of labels, since weights are not counts."""
    scaled: Floats = weight * weight.sum() / np.square(weight).sum()
    return scaled


def fit_model(rows: TrainingRows, base: Calibrator) -> Calibrator:
    """Fit the weights and the forest. The result has the base's document weights, and no context words."""
    rows = _subsample(rows, base)
    if len(np.unique(rows.document)) >= _FEWEST_DOCUMENTS_FOR_FOREST:
        forest, forest_term = grow_forest(rows)
    elif base.forest:
        forest, forest_term = base.forest, base.forest.term(rows.columns, rows.table, rows.fields)
    else:
        return Calibrator(fit_weights(rows, base), base.document)

    if base.forest:
        start = base.weights
    else:
        start = _scaled(base.weights, _BASE_SHARE_BESIDE_FOREST)
        start[CLASS_GROUP][FOREST_TERM] = _FIRST_FOREST_WEIGHT
    rows = replace(
        rows, columns=(*rows.columns, FOREST_TERM), table=np.column_stack([rows.table, forest_term])
    )
    return Calibrator(fit_weights(rows, Calibrator(start)), base.document, forest=forest)


def _subsample(rows: TrainingRows, base: Calibrator) -> TrainingRows:
    """Keep about `_MOST_ROWS` rows, favouring those the base gets wrong, and weigh them to stand for all."""
    if len(rows) <= _MOST_ROWS:
        return rows
    batches = [slice(start, start + _ROWS_PER_BATCH) for start in range(0, len(rows), _ROWS_PER_BATCH)]
    logits = [
        base.logits(rows.columns, rows.table[batch], rows.kinds[batch], rows.fields[batch])
        for batch in batches
    ]
    residual = np.abs(rows.correct - sigmoid(np.concatenate(logits)))
    importance = rows.weight * (_RESIDUAL_FLOOR + residual)
    chance = np.minimum(1.0, importance * _MOST_ROWS / importance.sum())
    kept = np.flatnonzero(np.random.default_rng(0).random(len(rows)) < chance)
    return replace(rows.take(kept), weight=rows.weight[kept] / chance[kept])


class _Level(NamedTuple):
    """The part of the regression that belongs to the class, to the kinds or to the fields."""

    groups: list[str]
    has_weights: list[bool]
    """Whether each group has enough rows for weights of its own."""
    spread: Floats
    """How far the weight of each term may move, of shape (terms,)."""
    design: sparse.csr_array
    """Each row's terms times their spread, in its group's columns. Its shape is (rows, groups × terms)."""


def fit_weights(
    rows: TrainingRows, base: Calibrator, spreads: tuple[Spread, ...] = SPREADS
) -> dict[str, Weights]:
    """Fit each group's weights. The result includes the base's, so it does not depend on the base later."""
    design_matrix = design_matrix_for(rows.columns)
    terms = design_matrix.terms
    levels = _levels(rows, terms, design_matrix.expand(rows.table), spreads)
    coefficients, base_slope = fit_with_offset(
        design=sparse.hstack([level.design for level in levels], format="csr"),
        offset=base.logits(rows.columns, rows.table, rows.kinds, rows.fields),
        correct=rows.correct,
        weight=rows.weight,
    )

    weights = _scaled(base.weights, base_slope)
    coefficients_by_group = iter(coefficients.reshape(-1, len(terms)))
    for level in levels:
        for group, has_weights in zip(level.groups, level.has_weights, strict=True):
            changes = next(coefficients_by_group) * level.spread
            if has_weights:
                _add_to(weights.setdefault(group, {}), terms, changes)
    return {group: _rounded(group_weights) for group, group_weights in weights.items()}


def _levels(
    rows: TrainingRows, terms: tuple[str, ...], term_values: Floats, spreads: tuple[Spread, ...]
) -> list[_Level]:
    """Build the level that goes with each spread. `term_values` has the shape (rows, terms)."""
    factors = np.array([_USER_SPREAD_FACTOR if term.startswith(USER_PREFIX) else 1.0 for term in terms])
    # The square root goes halfway to standardising: the weight of a term that varies little may move further.
    factors /= np.sqrt(np.maximum(term_values.std(axis=0), _SMALLEST_DEVIATION) / _TYPICAL_DEVIATION)
    sparse_values = sparse.csr_array(term_values)
    groups_of_row = [groups_of(kind, field) for kind, field in zip(rows.kinds, rows.fields, strict=True)]
    levels = []
    for depth, spread in enumerate(spreads):
        # The bias is the first term.
        spread_of_term = np.append(spread.bias, spread.slope * factors[1:])
        levels.append(_level(sparse_values, [groups[depth] for groups in groups_of_row], spread_of_term))
    return levels


def _level(term_values: sparse.csr_array, group_of_row: list[str], spread: Floats) -> _Level:
    groups, group_number = np.unique(group_of_row, return_inverse=True)
    has_weights = (np.bincount(group_number) >= _FEWEST_ROWS_PER_GROUP) | (groups == CLASS_GROUP)

    # A sparse array lists its cells row by row. Each keeps its row, and moves to the columns of its group.
    row_count, term_count = term_values.shape
    term_of_cell = term_values.indices
    group_of_cell = np.repeat(group_number, np.diff(term_values.indptr))
    values = np.where(has_weights[group_of_cell], term_values.data * spread[term_of_cell], 0.0)
    columns = group_of_cell * term_count + term_of_cell
    design = sparse.csr_array(
        (values, columns, term_values.indptr), shape=(row_count, len(groups) * term_count)
    )
    return _Level(groups.tolist(), has_weights.tolist(), spread, design)


def _scaled(weights: dict[str, Weights], factor: float) -> dict[str, Weights]:
    return {
        group: {term: factor * weight for term, weight in group_weights.items()}
        for group, group_weights in weights.items()
    }


def _add_to(weights: Weights, terms: tuple[str, ...], changes: Floats) -> None:
    for term, change in zip(terms, changes.tolist(), strict=True):
        weights[term] = weights.get(term, 0.0) + change


def _rounded(weights: Weights) -> Weights:
    """Round the weights, and leave out those that become 0."""
    rounded = {term: round(weight, _DECIMALS) for term, weight in weights.items()}
    return {term: weight for term, weight in rounded.items() if weight}


def fit_document(confidences: list[Floats], correct: Floats, weight: Floats, base: Calibrator) -> list[float]:
    """Fit the bias and slope that give a document's confidence. Each argument has an entry per document.

    Fields go wrong together, so the plain product of their confidences is too low.
    """
    if not confidences:
        return list(base.document)
    terms = np.array([document_terms(of_document) for of_document in confidences])
    spread = np.array([_DOCUMENT_SPREAD.bias, _DOCUMENT_SPREAD.slope])
    coefficients, base_slope = fit_with_offset(
        sparse.csr_array(terms * spread), terms @ base.document, correct, effective_weights(weight)
    )
    bias, slope = (base_slope * np.array(base.document) + coefficients * spread).tolist()
    return [round(bias, _DECIMALS), round(max(_SMALLEST_DOCUMENT_SLOPE, slope), _DECIMALS)]
