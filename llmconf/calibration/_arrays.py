"""Short names for the kinds of numpy array that the statistics pass around, and ways to group them."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Strings = NDArray[np.str_]

TINY = 1e-12
"""This stands in for a divisor of 0."""


def sum_by(group: Ints, values: Floats | Mask) -> Floats:
    """Sum the values that share a group number. The result has an entry for each number from 0 up."""
    return np.bincount(group, values).astype(np.float64, copy=False)


def positions_by_name(names: Strings) -> dict[str, Ints]:
    """Return the positions of each name, with the names in order of first appearance."""
    # Numbering the names first is far quicker than sorting a million strings.
    number_of: dict[str, int] = {}
    numbers = np.array([number_of.setdefault(name, len(number_of)) for name in names.tolist()], np.int64)
    ends = np.cumsum(np.bincount(numbers))
    positions = np.split(np.argsort(numbers, kind="stable"), ends)[:-1]
    return dict(zip(number_of, positions, strict=True))
