"""The occupied cells of a partition: their sums, and the step function that they define."""

import copy
import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.core.blocks import map_blocks
from ermlab.core.boxes import Boxes
from ermlab.core.errors import InputError
from ermlab.core.jit import LOOK_AHEAD, add_pair, jit, prefetch
from ermlab.core.row_index import RowIndex
from ermlab.core.sample import Sample
from ermlab.core.validation import require_finite
from ermlab.histograms.partition import Partition

# A dense table takes 4 bytes for every cell, so it is used only if there are few cells per row.
_ALWAYS_DENSE = 2**12
_DENSE_CELLS_PER_ROW = 4
_NEVER_DENSE = 2**26
_SMALL_TABLE = 2**15  # Up to this many sums, a table for each block costs next to nothing.
_MIN_NORMAL = float(np.finfo(float).tiny)


@dataclass(frozen=True, eq=False)
class StepFunction:
    """A piecewise constant function on a partition.

    `values` has a row for each cell in `index`, and a last row for all other cells.
    """

    partition: Partition
    index: RowIndex
    values: Floats

    def __call__(self, X: Floats, n_jobs: int | None = None) -> Floats:
        scores = np.empty((len(X), self.values.shape[1]))

        def fill(rows: slice) -> None:
            cells = self.index.find(self.partition.locate(X[rows], X))
            self.values.take(cells, axis=0, out=scores[rows], mode="wrap")

        map_blocks(fill, X.shape, n_jobs)
        return scores

    def find(self, X: Floats) -> Ints:
        """Return the row of `values` for each row of `X`; −1 in an empty cell."""
        return self.index.find(self.partition.locate(X, X))

    def boxes(self) -> Boxes:
        """Return the cells, in the order of `values`."""
        return self.partition.boxes(self.index.rows)


@dataclass(frozen=True, eq=False)
class CellSums:
    """For each cell in `index`, a row of `sums`: the total weight, then the weighted labels."""

    partition: Partition
    index: RowIndex
    sums: Floats

    @classmethod
    def tally(cls, sample: Sample, partition: Partition, n_jobs: int | None) -> Self:
        """Sort a sample into cells, in one pass."""
        n_cells = math.prod(partition.shape)
        index = new_index(partition, len(sample.X))
        if n_cells * (1 + sample.n_outputs) <= min(_SMALL_TABLE, len(sample.X)):
            sums = _sum_small(sample, partition, index, n_jobs)
        elif _SMALL_TABLE < 2 * n_cells <= len(sample.X) and not sample.has_classes:
            sums = _sum_medium(sample, partition, index, n_jobs)
        else:
            sums = _sum_large(sample, partition, index, n_jobs)
        index.trim()
        if not np.isfinite(sums).all():
            require_finite(sample.y, "y")
        return cls(partition, index, sums)

    def __add__(self, other: Self) -> Self:
        index = copy.deepcopy(self.index)
        cells = index.insert(other.index.rows)
        index.trim()
        sums = _extend(self.sums, len(index))
        with np.errstate(over="ignore"):  # `means` refuses the result.
            sums[cells] += other.sums
        return type(self)(self.partition, index, sums)

    def require_precision(self, sample: Sample) -> None:
        """Refuse weights so small that their products with the labels of `sample` lost digits."""
        if sample.weights is None or sample.has_classes:
            return
        weight = float(self.sums[:, 0].min())
        if weight < 1 and 0 < (label := sample.largest_label()) < _MIN_NORMAL / weight:
            raise InputError(
                f"Weight times label must stay above {_MIN_NORMAL:.2g}; a cell has weight "
                f"{weight:g}, and no label exceeds {label:g}. Multiply y or sample_weight by a "
                "large number, or set the smallest weights to 0."
            )

    def with_outputs(self, positions: Ints, n_outputs: int) -> Self:
        """Return the sums for `n_outputs` classes, with the present ones at `positions`."""
        sums = np.zeros((len(self.sums), 1 + n_outputs))
        sums[:, np.append(0, 1 + positions)] = self.sums
        return type(self)(self.partition, self.index, sums)

    def means(self, empty: Floats | None) -> StepFunction:
        """Return the histogram: mean labels, and on empty cells `empty` or the overall mean."""
        with np.errstate(over="ignore", invalid="ignore"):
            totals = np.array([column.sum() for column in self.sums.T])
        if not np.isfinite(totals).all():
            raise InputError(
                "The weighted labels must have a sum below 1.8e308; theirs overflows. "
                "Divide y or sample_weight by a large number."
            )
        values = np.empty((len(self.sums) + 1, len(totals) - 1))
        np.divide(self.sums[:, 1:], self.sums[:, :1], out=values[:-1])
        values[-1] = totals[1:] / totals[0] if empty is None else empty
        return StepFunction(self.partition, self.index, values)


def new_index(partition: Partition, n_rows: int) -> RowIndex:
    """Return an empty index that suits the cells that `n_rows` rows can occupy."""
    n_cells = math.prod(partition.shape)
    max_dense = min(max(_ALWAYS_DENSE, _DENSE_CELLS_PER_ROW * n_rows), _NEVER_DENSE)
    return RowIndex(partition.n_words, universe=n_cells if n_cells <= max_dense else None)


def _sum_small(sample: Sample, partition: Partition, index: RowIndex, n_jobs: int | None) -> Floats:
    """Fill `index` and return its sums. Each block is summed by itself, over all cells."""
    total = np.zeros((math.prod(partition.shape), 1 + sample.n_outputs))

    def sum_block(rows: slice) -> Floats:
        sums = np.zeros(total.shape)
        partition.add_to(sums, sample.block(rows), sample.X)
        return sums

    def add(sums: Floats) -> None:
        with np.errstate(over="ignore", invalid="ignore"):  # Such sums are refused later.
            np.add(total, sums, out=total)

    map_blocks(sum_block, sample.X.shape, n_jobs, add)
    occupied = np.flatnonzero(total[:, 0])
    index.insert(occupied[:, None].astype(np.int64))
    return total[occupied]


def _sum_medium(
    sample: Sample, partition: Partition, index: RowIndex, n_jobs: int | None
) -> Floats:
    """Return what `_sum_large` does, faster, through a table of all cells. Only for regression."""
    n_cells, n_seen = math.prod(partition.shape), 0
    total, seen = np.zeros((n_cells, 2)), np.empty(n_cells, np.int64)

    def add(located: tuple[Sample, Ints]) -> None:
        nonlocal n_seen
        block, keys = located
        n_seen = _add_by_key(total, keys.ravel(), block.y, block.weights, seen, n_seen)

    map_blocks(partial(_locate_block, sample, partition), sample.X.shape, n_jobs, add)
    index.insert(seen[:n_seen, None])
    return total.take(seen[:n_seen], axis=0)


def _sum_large(sample: Sample, partition: Partition, index: RowIndex, n_jobs: int | None) -> Floats:
    """Fill `index` and return its sums. One block is numbered while the one before is summed."""
    max_cells = min(math.prod(partition.shape), len(sample.X))
    sums: Floats = np.zeros((0, 1 + sample.n_outputs))

    def number(located: tuple[Sample, Ints]) -> tuple[Sample, Ints, int]:
        block, keys = located
        return block, index.insert(keys), len(index)

    def add(numbered: tuple[Sample, Ints, int]) -> None:
        nonlocal sums
        block, cells, n_occupied = numbered
        if n_occupied > len(sums):
            sums = _extend(sums, min(4 * n_occupied, max_cells))
        block.add_to(sums, cells)

    map_blocks(partial(_locate_block, sample, partition), sample.X.shape, n_jobs, number, add)
    sums.resize((len(index), sums.shape[1]), refcheck=False)
    return sums


def _locate_block(sample: Sample, partition: Partition, rows: slice) -> tuple[Sample, Ints]:
    block = sample.block(rows)
    return block, partition.locate(block.X, sample.X)


@jit
def _add_by_key(
    sums: Floats, keys: Ints, y: Floats, weights: Floats | None, seen: Ints, n_seen: int
) -> int:
    """Add rows of positive weight to `sums`. Append new keys to `seen`, and return its length."""
    for i in range(len(keys)):
        if i + LOOK_AHEAD < len(keys):
            prefetch(sums, 2 * keys[np.uint64(i + LOOK_AHEAD)])
        if sums[np.uint64(keys[i]), 0] == 0:
            seen[n_seen] = keys[i]
            n_seen += 1
        weight = 1.0 if weights is None else weights[i]
        add_pair(sums, keys[i], weight, weight * y[i])
    return n_seen


def _extend(sums: Floats, n_rows: int) -> Floats:
    longer = np.zeros((n_rows, sums.shape[1]))
    longer[: len(sums)] = sums
    return longer
