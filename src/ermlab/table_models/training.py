"""From a dataset to the arrays that models are fitted on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ermlab.core.arrays import Array, Floats
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.limits import MAX_CELLS
from ermlab.core.options import argument, option
from ermlab.core.task import Task
from ermlab.core.text import listed
from ermlab.core.validation import check_y_range, require_within
from ermlab.interpolation.spikes import number_points
from ermlab.tables.column_findings import training_findings
from ermlab.tables.dataset import Dataset
from ermlab.tables.schema import Schema, learn_schema

# A float32 network can hold labels whose size lies in this range, and resolves them if they are
# no further from 0 than this many times their own range.
_FLOAT32_SIZES = 1e-25, 1e30
_FLOAT32_OFFSET = 64
# float32 blurs a column if it moves a value by this share of the column's range, or merges the
# values of this share of the rows with others. Among many rows, a few merge by chance.
_FLOAT32_ERROR = 1e-3
_FLOAT32_MERGED = 0.05
_VALUES_PER_CLASS = 4  # The memory of a row's scores, their gradients and its spikes.


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """A dataset as a matrix `X` and labels `y`, with the `schema` that encodes other rows alike."""

    data: Dataset
    X: Floats
    y: Array
    schema: Schema
    values_per_row: int

    @classmethod
    def encode(cls, data: Dataset, max_values: int | None = None) -> Self:
        """Learn each column's encoding from `data`, and apply it.

        With `max_values`, only the first rows are kept if all would take more numbers to hold.
        """
        data.check_trainable()
        schema = learn_schema(data)
        width = len(schema.inputs) + _VALUES_PER_CLASS * len(data.task.classes or ())
        if max_values is not None and len(data) * width > max_values:
            data = data.take(slice(max_values // width))
            data.check_trainable()
        if len(data) * width > MAX_CELLS:
            raise InputError(
                f"A fit can hold at most {MAX_CELLS:,} numbers; {len(data):,} rows need {width:,} "
                "each, with categories and classes. Use fewer rows, or fewer columns with "
                f"{option('features')}."
            )
        X = schema.encoder.encode(data.features)
        return cls(data=data, X=X, y=data.y, schema=schema, values_per_row=width)

    @property
    def task(self) -> Task:
        return self.data.task

    def findings(self) -> list[Finding]:
        return list(training_findings(self.data, self.schema.encoder))

    def within(self, y_range: Any) -> tuple[Self, tuple[float, float] | None]:
        """Return the rows and a declared range of labels, after checking that it holds them all."""
        if y_range is None:
            return self, None
        if not self.task.is_regression:
            raise InputError(
                f"{argument('y_range')} is for regression, but the task is {self.task}. Leave it "
                f"out, or pass {option('task', 'regression')}."
            )
        checked = check_y_range(y_range)
        require_within(self.data.target.values, checked)
        return replace(self, y=self.y.clip(*checked)), checked  # A float32 0.1 exceeds 0.1.

    def float32_offsets(self) -> tuple[Floats, list[Finding]]:
        """Return what to subtract from each input of a model that a user brings, and a note on it.

        Trees and neural networks round to float32, in which timestamps are minutes apart. Counted
        from their smallest value, they stay distinct. Other inputs get an offset of 0.
        """
        low, high = self.X.min(axis=0), self.X.max(axis=0)
        is_far = (np.abs(low) / 2 > high / 2 - low / 2) & (np.abs(low) < _FLOAT32_SIZES[1])
        shifted = [j for j in np.flatnonzero(is_far) if _is_blurred_by_float32(self.X[:, j])]
        offsets = np.zeros(len(low))
        offsets[shifted] = low[shifted]
        if not shifted:
            return offsets, []
        message = (
            f"Your model gets {listed([self.schema.inputs[j] for j in shifted])} minus the "
            "smallest training value, because float32, which many models use, would merge values."
        )
        return offsets, [Finding("number_format", message)]

    def in_network_precision(self) -> Self:
        """Round the inputs to float32, unless that would overflow, merge rows or blur values.

        A model fitted on the result sees the very numbers that its network will see.
        """
        least, most = _FLOAT32_SIZES
        if np.abs(self.X).max() > most or any(map(_is_blurred_by_float32, self.X.T)):
            return self
        if self.task.is_regression:
            size = np.abs(self.y).max()
            if not least < size < min(most, _FLOAT32_OFFSET * np.ptp(self.y)):
                return self
        rounded = self.X.astype(np.float32)
        before, after = (len(number_points(X, -1)[0]) for X in (self.X, rounded))
        return replace(self, X=rounded) if after == before else self


def _is_blurred_by_float32(column: Floats) -> bool:
    if (column.astype(np.float32) == column).all():
        return False
    values, counts = np.unique(column, return_counts=True)
    rounded = values.astype(np.float32)
    meets_next = np.append(rounded[1:] == rounded[:-1], False)
    merged = counts[meets_next | np.roll(meets_next, 1)].sum() / len(column)
    error = np.abs(rounded - values).max()
    return len(values) > 1 and (merged > _FLOAT32_MERGED or error > _FLOAT32_ERROR * np.ptp(values))
