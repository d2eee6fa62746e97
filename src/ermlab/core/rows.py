"""Columns as numbers, and rows as hashes, for code that only asks what is equal or adjacent."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from ermlab.core.arrays import Array, Floats, Ints


def as_ranks_if_text(values: Array) -> Floats:
    """Return numbers as they are, and text as its rank among the distinct texts. NaN is missing."""
    if values.dtype != object:
        return values.astype(float, copy=False)
    cells = pl.Series(values.tolist(), dtype=pl.String)
    ranks = cells.cast(pl.Enum(cells.drop_nulls().unique().sort())).to_physical()
    return ranks.cast(pl.Float64).fill_null(np.nan).to_numpy() + 1


def are_whole(values: Floats) -> bool:
    """Return whether all the values that are not missing are whole numbers."""
    return not (values[np.isfinite(values)] % 1).any()


def cell_hashes(values: Floats, position: int) -> Array:
    """Return 64 bits for each cell of the column at `position`, by SplitMix64's finalizer."""
    bits = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    bits += np.uint64((position + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def row_hashes(columns: Iterable[Floats]) -> Array:
    """Return the sum of each row's cell hashes, so that subtracting one leaves that column out."""
    return np.asarray(sum(cell_hashes(values, j) for j, values in enumerate(columns)))


def occurrences(wanted: Array, among: Array) -> Ints:
    """Return how often each of the `wanted` hashes occurs `among` others."""
    ordered = np.sort(among)
    return np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted, "left")


def first_of_each(keys: Array) -> Ints:
    """Return the position at which each distinct key first occurs, in ascending order."""
    return np.sort(np.unique(keys, return_index=True)[1])


def codes_of(values: Array) -> Ints:
    """Number the distinct values from 0, in ascending order."""
    return np.unique(values, return_inverse=True)[1]


def firsts(values: Array) -> Ints:
    """Return for each value the position at which it first occurs."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return first[codes]


def at_most(rows: Ints, size: int) -> Ints:
    """Return the rows, or a sample of them in their order. The same rows give the same sample."""
    if len(rows) <= size:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))]


def centred_ranks(values: Floats) -> Floats:
    """Return ranks with mean 0. Ties share their mean rank, and missing values rank last."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[codes] - len(values) / 2
