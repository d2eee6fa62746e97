"""How each kind of column becomes the inputs of a model, as learned from training rows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.limits import MAX_CATEGORIES
from ermlab.core.privacy import private
from ermlab.tables.columns import Column, is_missing
from ermlab.tables.parsing.kinds import Kind


@dataclass(frozen=True)
class NumberEncoder:
    """Numbers as they are. A missing one becomes `fill`, and a second input may mark it."""

    kind: ClassVar[Kind] = "number"
    unit: ClassVar[str] = ""

    name: str
    fill: float
    marks_gaps: bool

    @property
    def inputs(self) -> list[str]:
        value = self.name + self.unit
        return [value, f"{self.name} is missing"] if self.marks_gaps else [value]

    @property
    def treatment(self) -> str:
        """What is done to the values, in words; empty if nothing."""
        if not self.marks_gaps:
            return ""
        median = private(f" {text.number(self.fill)}")  # It is one row's value.
        return f"missing values are marked, and filled with the median{median}"

    @property
    def if_unknown(self) -> str:
        return f"empty, and taken to be {private(str(self.fill), 'the median')},"

    def is_unknown(self, values: Array) -> Array:
        return np.isnan(values)

    def encode(self, values: Array) -> list[Array]:
        missing = np.isnan(values)
        filled = np.where(missing, self.fill, values.astype(float, copy=False))
        return [filled, missing] if self.marks_gaps else [filled]


@dataclass(frozen=True)
class DateEncoder(NumberEncoder):
    """Days since 1970 in UTC. `order` is the training table's, for a table that leaves it open."""

    kind: ClassVar[Kind] = "date"
    unit: ClassVar[str] = " in days since 1970"

    order: str | None = None


@dataclass(frozen=True)
class TimeEncoder(DateEncoder):
    """Hours since midnight. `order` is how training wrote them: "hm", "hms", or "stopwatch" if all
    have three parts and are below 4 hours, or "long" if all have two and some exceed 24 hours.
    """

    kind: ClassVar[Kind] = "time"
    unit: ClassVar[str] = " in hours"


@dataclass(frozen=True)
class TextEncoder:
    """One input of 0 or 1 for each category. Missing and unknown values are 0 in each."""

    kind: ClassVar[Kind] = "text"
    unit: ClassVar[str] = ""

    name: str
    categories: tuple[str, ...]
    n_pooled: int

    @property
    def inputs(self) -> list[str]:
        return [f"{self.name} = {category}" for category in self.categories]

    @property
    def treatment(self) -> str:
        pooled = f", and {self.n_pooled:,} rarer ones pooled" if self.n_pooled else ""
        return f"one input for each of {text.count(len(self.categories), 'value')}{pooled}"

    @property
    def if_unknown(self) -> str:
        return "none of the values that the model knows"

    def is_unknown(self, values: Array) -> Array:
        return self.codes(values) < 0

    def encode(self, values: Array) -> list[Array]:
        codes = self.codes(values)
        return [codes == k for k in range(len(self.categories))]

    def with_only(self, categories: Sequence[str]) -> Self:
        """Return the encoder that pools all its other categories too."""
        n_pooled = self.n_pooled + len(self.categories) - len(categories)
        return replace(self, categories=tuple(categories), n_pooled=n_pooled)

    def codes(self, values: Array) -> Ints:
        """Return each value's place among the categories, or −1."""
        codes = {category: k for k, category in enumerate(self.categories)}
        for category, k in list(codes.items()):  # Each language has its own way to write these.
            if (word := category.lower()) in ("true", "false"):
                codes = dict.fromkeys([word, word.title(), word.upper()], k) | codes
        return np.array([codes.get(value, -1) for value in values.tolist()], np.int32)


ColumnEncoder = NumberEncoder | TextEncoder
# In a model file each kind of column has its own version, so that one can change by itself.
VERSIONS: dict[Any, int] = {NumberEncoder: 1, DateEncoder: 1, TimeEncoder: 2, TextEncoder: 1}


def learn_encoder(column: Column, max_categories: int = MAX_CATEGORIES) -> ColumnEncoder:
    known = column.values[~is_missing(column.values)]
    if column.kind == "text":
        counts = Counter(known)
        common = sorted(counts, key=lambda value: (-counts[value], value))[:max_categories]
        return TextEncoder(column.name, tuple(sorted(common)), len(counts) - len(common))
    median = float(np.quantile(known, 0.5, method="lower")) if known.size else 0.0
    learned = column.name, median, known.size < column.values.size
    if column.kind == "number":
        return NumberEncoder(*learned)
    return (DateEncoder if column.kind == "date" else TimeEncoder)(*learned, column.date_order)


@dataclass(frozen=True)
class Encoder:
    """The encodings of the columns that are used, and why the others are left out."""

    columns: tuple[ColumnEncoder, ...]
    left_out: Mapping[str, str]

    @property
    def inputs(self) -> list[str]:
        """What each column of the matrix is."""
        return [name for column in self.columns for name in column.inputs]

    def encode(self, table: Mapping[str, Column], rows: slice = slice(None)) -> Floats:
        """Return the matrix for some or all rows of the columns, which are found by name."""
        parts = [part for c in self.columns for part in c.encode(table[c.name].values[rows])]
        return np.stack(parts, axis=1, dtype=np.float64)
