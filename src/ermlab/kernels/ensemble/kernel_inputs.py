"""What the kernels are given: the positions, and target means for columns of many categories."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ermlab.core.arrays import Bools, Floats, Ints
from ermlab.kernels.ensemble.categories import CategoryTable, TargetEncoding
from ermlab.kernels.ensemble.composition import Machine, OnTargetMeans
from ermlab.kernels.ensemble.rows import FEW_CATEGORIES, Rows
from ermlab.kernels.ensemble.warps import N_GAPS, Quantiles

_VERY_FEW_CATEGORIES = 4
_QUANTILE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class KernelInputs:
    """The rows' positions, followed by those of their cross-fitted target means.

    A member takes the `narrow` columns, in which means replace the indicators of all but the
    smallest text columns, or the `wide` ones, which have all indicators and means for the largest.
    """

    positions: Floats
    weights: Floats
    knots: Floats  # For each column of the positions. A code has none, and is never taken.
    narrow: Ints
    wide: Ints
    tables: tuple[CategoryTable, ...]

    @classmethod
    def of(cls, rows: Rows, Y: Floats, rng: np.random.Generator) -> Self:
        positions, narrow = rows.positions, rows.inputs_up_to(_VERY_FEW_CATEGORIES)
        knots = np.vstack([rows.quantiles.knots, np.zeros((len(rows.n_categories), N_GAPS + 1))])
        wide, large = np.arange(rows.n_inputs), rows.n_categories > _VERY_FEW_CATEGORIES
        encodings = [TargetEncoding.of(rows, k, Y, rng) for k in np.flatnonzero(large).tolist()]
        if encodings:
            means = np.hstack([encoding.training for encoding in encodings])
            quantiles = Quantiles.of(means[:_QUANTILE_ROWS])
            added = positions.shape[1] + np.arange(means.shape[1])
            sizes = np.repeat(rows.n_categories[large], means.shape[1] // len(encodings))
            narrow, wide = np.append(narrow, added), np.append(wide, added[sizes > FEW_CATEGORIES])
            positions = np.hstack([positions, quantiles.positions(means)])
            knots = np.vstack([knots, quantiles.knots])
        tables = tuple(encoding.table for encoding in encodings)
        return cls(positions, rows.weights, knots, narrow, wide, tables)

    def take(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, positions=self.positions[rows], weights=self.weights[rows])

    def followed_by(self, rows: Rows) -> Self:
        """Add rows whose labels are in no mean."""
        added = self.for_new_rows(lambda positions: positions)(rows.positions)
        weights = np.append(self.weights, rows.weights)
        return replace(self, positions=np.vstack([self.positions, added]), weights=weights)

    def for_new_rows(self, machine: Machine) -> Machine:
        """Return a machine on these inputs as one on the positions alone."""
        if not self.tables:
            return machine
        n_means = sum(table.values.shape[1] for table in self.tables)
        return OnTargetMeans(machine, self.tables, Quantiles(self.knots[-n_means:]))
