"""The encoding of a whole table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ermlab.core.arrays import Array, Floats
from ermlab.preprocessing.columns import Column


@dataclass(frozen=True)
class Encoder:
    """The encodings of the columns that are used, and why the others are left out."""

    columns: tuple[Column, ...]
    left_out: Mapping[str, str]

    @property
    def inputs(self) -> list[str]:
        """What each column of the matrix is."""
        return [name for column in self.columns for name in column.inputs]

    def encode(self, table: Mapping[str, Array]) -> Floats:
        """Return the matrix for columns by name: floats with NaN, or text with None, for a gap."""
        parts = [part for column in self.columns for part in column.encode(table[column.name])]
        return np.stack(parts, axis=1, dtype=np.float64)
