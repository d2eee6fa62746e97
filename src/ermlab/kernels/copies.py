"""Tell copies of a row, which pass for data without noise, from rows that repeat by chance."""

from collections.abc import Iterable

import numpy as np

from ermlab.core.arrays import Array, Bools, Floats, Ints
from ermlab.core.row_index import RowIndex, as_words

_FEW_INPUTS = 20
_MANY_COPIES = 0.2  # As a share of the rows.
_COMMON, _FEW_COMMON_ROWS = 0.05, 3
_CHANCE_DISAGREEMENT = 0.05  # As a share of how often the labels of any two rows differ.


class CopiedRowsWarning(UserWarning):
    """A fit has left out copies of rows."""


def number_rows(rows: Floats) -> Ints:
    """Number distinct rows in order of their first appearance."""
    words = as_words(rows)
    return RowIndex(words.shape[1], words.dtype).insert(words)


def repeats_by_chance(inputs: Ints) -> Bools:
    """Return which distinct rows may repeat by chance, given the number of each one's input.

    Those are the rows whose input has several labels, or all if there are few distinct inputs.
    """
    return (np.bincount(inputs)[inputs] > 1) | (inputs.max() < _FEW_INPUTS)


def without_copies(columns: Iterable[Array], y: Array) -> Ints | None:
    """Return the rows that are left if each copied row is kept once, or None if copies are few."""
    inputs: Ints = np.zeros(len(y), np.int32)
    for values in columns:
        inputs = _split(inputs, values)
        if inputs.max() + 1 >= (1 - _MANY_COPIES) * len(y):
            return None
    rows = _split(inputs, y)
    first = np.unique(rows, return_index=True)[1]
    is_kept = repeats_by_chance(inputs[first])[rows]
    is_common = np.bincount(rows) >= max(_COMMON * len(y), _FEW_INPUTS)
    if is_common.sum() <= _FEW_COMMON_ROWS:  # Such as inactive accounts, with 0 in every column.
        is_kept |= is_common[rows]
    is_kept[first] = True
    if (~is_kept).sum() <= _MANY_COPIES * len(y) or _labels_vary_within(inputs, y):
        return None
    return np.flatnonzero(is_kept)


def _labels_vary_within(inputs: Ints, y: Array) -> bool:
    """Return whether rows with one input disagree so often that others agree by chance.

    With a rare class most inputs have a single label, and thinning those would inflate that class.
    """
    first = np.unique(inputs, return_index=True)[1]
    within = np.count_nonzero(y != y[first][inputs]) / (len(y) - len(first))
    shares = np.unique(y, return_counts=True)[1] / len(y)
    return bool(within > _CHANCE_DISAGREEMENT * (1 - shares @ shares))


def _split(groups: Ints, values: Array) -> Ints:
    """Number the distinct pairs of a group and a value, which may be text or missing."""
    if values.dtype == object:
        codes: dict[str | None, int] = {}
        values = np.array([codes.setdefault(value, len(codes)) for value in values])
    known = np.where(np.isnan(values), np.inf, values)
    return number_rows(np.stack([groups, known], axis=1, dtype=np.float64))
