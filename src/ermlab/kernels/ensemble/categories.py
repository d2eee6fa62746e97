"""Target encoding: a category stands for the mean label of its rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.kernels.ensemble.rows import FIRST_CATEGORY, UNKNOWN, Rows

_PRIOR_ROWS = 5  # Each category has so many more rows with the overall mean.
_FOLDS = 5
_MAX_OUTPUTS = 8  # Of more classes, the most common ones are encoded.


@dataclass(frozen=True, eq=False)
class CategoryTable:
    """Numbers for each code of one column of the positions."""

    column: int
    values: Floats  # Of shape (codes, numbers).

    def __call__(self, positions: Floats) -> Floats:
        return self.values[positions[:, self.column].astype(np.int64)]


@dataclass(frozen=True, eq=False)
class TargetEncoding:
    """The `table` for new rows, and the numbers that stand in for it on the `training` rows."""

    table: CategoryTable
    training: Floats

    @classmethod
    def of(cls, rows: Rows, column: int, Y: Floats, rng: np.random.Generator) -> Self:
        """Encode a coded column by cross-fitting: no row's own label enters its numbers.

        A row gets the means of the other folds. Leaving out only the row itself would be worse than
        leaving out nothing: within a category, the mean would then fall as the label rises.
        """
        if Y.shape[1] > _MAX_OUTPUTS:
            Y = Y[:, np.argsort(-Y.var(axis=0), kind="stable")[:_MAX_OUTPUTS]]
        codes, n_codes = rows.codes(column), FIRST_CATEGORY + int(rows.n_categories[column])
        folds = rng.integers(0, _FOLDS, len(rows))
        cells = folds * n_codes + codes
        terms = rows.weights, *(rows.weights * y for y in Y.T)
        sums = np.stack([np.bincount(cells, term, _FOLDS * n_codes) for term in terms], axis=1)
        sums = sums.reshape(_FOLDS, n_codes, -1)
        others = np.stack([_means(np.delete(sums, k, axis=0).sum(axis=0)) for k in range(_FOLDS)])
        table = CategoryTable(rows.n_inputs + column, _means(sums.sum(axis=0)))
        return cls(table, others[folds, codes])

    def with_frequent_categories_fixed(self, codes: Ints, least_rows: int) -> Self:
        """Give all rows of a frequent category the table's numbers, and add each category's count.

        One number for all its rows only puts a category in order. It tells no row from another.
        """
        counts = np.bincount(codes, minlength=len(self.table.values))[:, None].astype(np.float32)
        means = np.where(counts[codes] >= least_rows, self.table.values[codes], self.training)
        table = CategoryTable(self.table.column, np.hstack([self.table.values, counts]))
        return type(self)(table, np.hstack([means, counts[codes]]))


def with_tables(positions: Floats, tables: Iterable[CategoryTable]) -> Floats:
    """Return the positions, followed by the numbers of each table."""
    return np.hstack([positions, *(table(positions) for table in tables)])


def _means(sums: Floats) -> Floats:
    """Return each code's mean less the overall one, from its total weight and weighted labels."""
    weights, totals = sums[:, :1], sums[:, 1:]
    overall = totals.sum(axis=0) / (weights.sum() or 1)
    means = (totals - weights * overall) / (weights + _PRIOR_ROWS)
    means[UNKNOWN] = 0  # Calibration rows may have this code, but say nothing of other new values.
    return means.astype(np.float32)
