"""The encoding of each column.

A column is an array of floats with NaN for a gap, or an object array of text with None for a gap.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Array, Floats

MOST_CATEGORIES = 32


@dataclass(frozen=True)
class NumberColumn:
    """Numbers as they are. A gap becomes `fill`, and a second input may mark it."""

    name: str
    fill: float
    marks_gaps: bool

    @property
    def inputs(self) -> list[str]:
        return [self.name, f"{self.name} is missing"] if self.marks_gaps else [self.name]

    @property
    def meanings(self) -> list[str]:
        """How to compute each input, in words."""
        value = f"{self.name}, or {self.fill} if that is missing"
        return [value, f"1 if {self.name} is missing, else 0"] if self.marks_gaps else [value]

    @property
    def description(self) -> str:
        if not self.marks_gaps:
            return "number"
        return f"number; gaps are marked, and filled with the median {text.number(self.fill)}"

    @property
    def if_unknown(self) -> str:
        return f"empty, and taken to be {self.fill},"

    def is_unknown(self, values: Array) -> Array:
        return np.isnan(values)

    def encode(self, values: Array) -> list[Array]:
        gaps = np.isnan(values)
        filled = np.where(gaps, self.fill, values)
        return [filled, gaps] if self.marks_gaps else [filled]


@dataclass(frozen=True)
class TextColumn:
    """One input of 0 or 1 for each category. Gaps and all other values are 0 in each."""

    name: str
    categories: tuple[str, ...]
    n_pooled: int

    @property
    def inputs(self) -> list[str]:
        return [f"{self.name} = {category}" for category in self.categories]

    @property
    def meanings(self) -> list[str]:
        """How to compute each input, in words."""
        return [f"1 if {condition}, else 0" for condition in self.inputs]

    @property
    def description(self) -> str:
        pooled = f", and {self.n_pooled:,} rarer ones pooled" if self.n_pooled else ""
        return f"text; one input for each of {text.count(len(self.categories), 'value')}{pooled}"

    @property
    def if_unknown(self) -> str:
        return "none of the values that the model knows"

    def is_unknown(self, values: Array) -> Array:
        return ~np.any(self.encode(values), axis=0)

    def encode(self, values: Array) -> list[Array]:
        return [values == category for category in self.categories]


@dataclass(frozen=True)
class Encoder:
    """The encodings of the columns that are used, and why the others are left out."""

    columns: tuple[NumberColumn | TextColumn, ...]
    left_out: Mapping[str, str]

    @classmethod
    def learn(cls, training: Mapping[str, Array]) -> Self:
        columns: list[NumberColumn | TextColumn] = []
        left_out = {}
        for name, values in training.items():
            known = values[~is_gap(values)]
            if not known.size:
                left_out[name] = "empty in every training row"
            elif values.dtype != object:
                median = float(np.quantile(known, 0.5, method="lower"))
                columns.append(NumberColumn(name, median, known.size < values.size))
            elif len(counts := Counter(known)) == known.size:
                left_out[name] = "text that never repeats, like an identifier"
            else:
                common = sorted(counts, key=lambda value: (-counts[value], value))[:MOST_CATEGORIES]
                columns.append(TextColumn(name, tuple(sorted(common)), len(counts) - len(common)))
        return cls(tuple(columns), left_out)

    @property
    def inputs(self) -> list[str]:
        """What each column of the matrix is."""
        return [name for column in self.columns for name in column.inputs]

    def encode(self, table: Mapping[str, Array]) -> Floats:
        """Return the matrix for these columns."""
        parts = [part for column in self.columns for part in column.encode(table[column.name])]
        return np.stack(parts, axis=1, dtype=np.float64)


def is_gap(values: Array) -> Array:
    """Return where a column has no value."""
    return np.equal(values, np.array(None)) if values.dtype == object else np.isnan(values)
