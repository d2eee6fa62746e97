"""The training rows of a fit, and what their columns are."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ermlab.core.arrays import Bools, Floats, Ints
from ermlab.kernels.ensemble.warps import Quantiles

FEW_CATEGORIES = 8  # Up to here, every category of a column has an indicator.
# The codes of a text column's values. Its categories follow in order.
UNKNOWN, MISSING, FIRST_CATEGORY = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows in random order, with positive weights.

    Attributes
    ----------
    positions : array of float32
        Each input's position among its `quantiles`, followed by a code for each coded text column.
        The inputs are numbers and indicators. No column depends on a label.
    n_categories : array
        The number of categories of each coded column.
    indicator_of : array
        For each input, the coded column of which it indicates a category, or −1.
    """

    positions: Floats
    weights: Floats
    quantiles: Quantiles
    n_categories: Ints
    indicator_of: Ints

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def n_inputs(self) -> int:
        return len(self.indicator_of)

    @property
    def n_columns(self) -> int:
        """The number of inputs, if each coded column counts as one."""
        return len(self.inputs_up_to(0)) + len(self.n_categories)

    def take(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, positions=self.positions[rows], weights=self.weights[rows])

    def followed_by(self, more: Self) -> Self:
        positions = np.vstack([self.positions, more.positions])
        return replace(self, positions=positions, weights=np.append(self.weights, more.weights))

    def codes(self, column: int) -> Ints:
        return self.positions[:, self.n_inputs + column].astype(np.int64)

    def inputs_up_to(self, n_categories: int) -> Ints:
        """Return all inputs but the indicators of coded columns with more categories than this."""
        return np.flatnonzero(np.append(self.n_categories, 0)[self.indicator_of] <= n_categories)
