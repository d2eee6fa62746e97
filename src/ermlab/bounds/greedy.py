"""Covers and packings of a given finite set of functions, in the sup norm over given points."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ermlab.core.arrays import Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.validation import as_floats, check_number

MAX_FUNCTIONS = 20_000  # A cover holds one byte for each pair.
_BLOCK = 256


def greedy_cover(values: ArrayLike, r: float) -> Ints:
    """Return rows of `values`, one function each, such that every row is within r of one of them.

    Their number is at least N(r), and at most 1 + ln m times that for m functions, since each
    step takes the row that covers most of the rest (Chvátal 1979).

    Parameters
    ----------
    values : array of shape (functions, points)
        Each function's value at each point.
    r : float
        The radius, in the sup norm.
    """
    functions, r = _check(values), check_number(r, "r", 0)
    if len(functions) > MAX_FUNCTIONS:
        raise InputError(
            f"A greedy cover takes at most {MAX_FUNCTIONS:,} functions; got {len(functions):,}. "
            "Use greedy_packing, whose result is a cover too."
        )
    near = np.empty((len(functions),) * 2, bool)
    for start in range(0, len(functions), _BLOCK):
        part = slice(start, start + _BLOCK)
        near[part] = scipy.spatial.distance.cdist(functions[part], functions, "chebyshev") <= r
    gains, uncovered, chosen = near.sum(axis=1), np.ones(len(functions), bool), []
    while uncovered.any():
        chosen.append(best := gains.argmax())
        for row in np.flatnonzero(near[best] & uncovered):
            gains -= near[row]
        uncovered &= ~near[best]
    return np.array(chosen)


def greedy_packing(values: ArrayLike, r: float) -> Ints:
    """Return rows of `values`, one function each, that are more than r apart.

    No row can be added, so they are an r-cover too, and their number lies between N(r) and D(r).

    Parameters
    ----------
    values : array of shape (functions, points)
        Each function's value at each point.
    r : float
        The radius, in the sup norm.
    """
    functions, r = _check(values), check_number(r, "r", 0)
    left, chosen = np.arange(len(functions)), []
    while left.size:
        chosen.append(left[0])
        left = left[
            scipy.spatial.distance.cdist(functions[left[:1]], functions[left], "chebyshev")[0] > r
        ]
    return np.array(chosen)


def _check(values: ArrayLike) -> Floats:
    functions = as_floats(values, "values")
    if functions.ndim != 2 or not functions.size:
        raise InputError(
            f"values must have a row for each function and a column for each point; got shape "
            f"{functions.shape}."
        )
    return functions
