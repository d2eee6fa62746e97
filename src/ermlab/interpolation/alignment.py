"""Properly aligned partitions (Mücke and Steinwart, Definition 2.4 and Theorem 2.5).

A partition is aligned with radius t if the closed boxes x + [−t, t]^d around the distinct inputs
are disjoint and each lies inside one cell. Lengths are in the units of [−1, 1]^d.
"""

import math

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.core.blocks import map_blocks, map_threads
from ermlab.core.domain import Domain
from ermlab.core.jit import jit
from ermlab.histograms.partition import Partition


def sorted_levels(points: Floats, n_jobs: int | None) -> list[Floats]:
    """Return the distinct values of each feature, in increasing order."""
    columns = [np.empty(len(points), points.dtype) for _ in points.T]

    def transpose(rows: slice) -> None:
        for column, values in zip(columns, points[rows].T, strict=True):
            column[rows] = values

    def distinct(column: Floats) -> Floats:  # In place, unlike np.unique.
        column.sort()
        size = _drop_repeats(column)
        return column[:size] if 2 * size > len(column) else column[:size].copy()

    map_blocks(transpose, points.shape, n_jobs)
    return map_threads(distinct, columns, n_jobs)


def disjoint_radius(levels: list[Floats], domain: Domain) -> float:
    """Return a third of the least gap between two values of any one feature (equation 13)."""
    halves = domain.half_range.tolist()
    gap = min(_least_gap(values) / half for values, half in zip(levels, halves, strict=True))
    return gap / 3 * (1 - 2.0**-48)  # Rounded down.


def align(
    levels: list[Floats], n_points: int, domain: Domain, width: float, n_jobs: int | None
) -> tuple[Partition, float]:
    """Return a partition whose faces avoid all inputs, and a radius that fits into its cells.

    Along each feature, a cell's side is cut into m + 1 slots. The m inputs leave one empty, and
    the faces go through its middle, so each input is half a slot away from them. Of the empty
    slots, the one that moves the cells least is taken. The radius is a third of a slot, or less
    where floats are too coarse to place a face that exactly.
    """
    slot = width / (n_points + 1)
    half_range = domain.half_range

    def offset_along(j: int) -> float:
        taken = np.zeros(n_points // 8 + 1, np.uint8)
        _mark_slots(levels[j], domain.low[j], half_range[j], width, n_points + 1, taken)
        return -1 + slot * (_nearest_free_slot(taken, n_points + 1) + 0.5)

    offset = np.array(map_threads(offset_along, range(len(levels)), n_jobs))
    partition = Partition(domain, width, offset)
    return partition, max(0.0, min(slot / 3, slot / 2 - 2 * partition.rounding))


@jit
def _drop_repeats(values: Floats) -> int:
    """Move the distinct values of a sorted array to its front, and return their number."""
    size = 1
    for value in values:
        if value != values[size - 1]:
            values[size] = value
            size += 1
    return size


@jit
def _least_gap(values: Floats) -> float:
    gap = math.inf
    for i in range(1, values.size):
        gap = min(gap, np.float64(values[i]) - np.float64(values[i - 1]))
    return gap


@jit
def _mark_slots(
    values: Floats, low: float, half: float, width: float, n_slots: int, taken: Ints
) -> None:
    """Set the bit of each slot that holds a value."""
    for value in values:
        cells = (value / 2 - low / 2) / half * (2 / width)
        if abs(cells) < math.inf:
            slot = min(int((cells - np.floor(cells)) * n_slots), n_slots - 1)
            taken[slot >> 3] |= 1 << (slot & 7)


@jit
def _nearest_free_slot(taken: Ints, n_slots: int) -> int:
    """Return the first of 0, −1, 1, −2, ... that names a free slot, counting round the cell."""
    shift = 0
    while taken[(shift % n_slots) >> 3] >> ((shift % n_slots) & 7) & 1:
        shift = -shift if shift < 0 else -shift - 1
    return shift
