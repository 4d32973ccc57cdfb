"""Sort confidences into the bins of a reliability curve."""

from typing import Literal, NamedTuple

import numpy as np

from llmconf.calibration._arrays import Floats, Ints
from llmconf.calibration._scores import Scores
from llmconf.errors import InputError

Strategy = Literal["mass", "width"]
"""Whether bins hold equal weight, or cover equal ranges of confidence."""

BINS = 10


class Binning(NamedTuple):
    bin_of_entry: Ints
    """The number of each entry's bin, of shape (entries,)."""
    edges: Floats
    """The rising edges of the bins, of shape (bins + 1,)."""


def assign_bins(scores: Scores, bins: int = BINS, strategy: Strategy = "mass") -> Binning:
    """Give each entry a bin. Equal confidences share one, and empty bins are left out."""
    if not isinstance(bins, int | np.integer) or bins < 1:
        raise InputError(f"bins must be a whole number of at least 1, not {bins!r}")
    if strategy == "width":
        return _equal_width(scores, bins)
    if strategy == "mass":
        return _equal_mass(scores, bins)
    raise InputError(f'strategy must be "mass" or "width", not {strategy!r}')


def split_into_bins(scores: Scores, bins: int, strategy: Strategy) -> tuple[list[Scores], Floats]:
    """Return the entries of each bin, and the edges of the bins."""
    bin_of_entry, edges = assign_bins(scores, bins, strategy)
    return [scores[bin_of_entry == number] for number in range(len(edges) - 1)], edges


def _equal_width(scores: Scores, bins: int) -> Binning:
    grid = np.arange(bins + 1) / bins
    grid_cell = np.searchsorted(grid[1:-1], scores.confidence)
    used_cells, bin_of_entry = np.unique(grid_cell, return_inverse=True)
    inner_edges = grid[used_cells[1:]]
    return Binning(bin_of_entry, np.concatenate([[0], inner_edges, [1]]))


def _equal_mass(scores: Scores, bins: int) -> Binning:
    # Equal confidences go where the middle of their weight falls. Edges at quantiles would merge a large
    # group of them with its neighbours.
    values, value_of_entry = np.unique(scores.confidence, return_inverse=True)
    mass = np.bincount(value_of_entry, scores.weight)
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    quantile = np.minimum(middle * bins, bins - 1).astype(np.int64)
    _, first_value, bin_of_value = np.unique(quantile, return_index=True, return_inverse=True)
    inner_edges = (values[first_value[1:] - 1] + values[first_value[1:]]) / 2
    return Binning(bin_of_value[value_of_entry], np.concatenate([values[:1], inner_edges, values[-1:]]))
