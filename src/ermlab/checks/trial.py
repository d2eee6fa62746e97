"""What the checks get to see of an audit."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ermlab.checks import names, rows, sequences
from ermlab.core import text
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.labels import Labels
from ermlab.tables.columns import Column
from ermlab.tables.dataset import Dataset
from ermlab.tables.schema import Schema
from ermlab.tables.table import Table

_SPARE = "spare:"
_MAX_SPARE_COLUMNS = 20


def with_spare_columns(data: Dataset, table: Table, like: Dataset | None = None) -> Dataset:
    """Return `data` with the columns of its `table` that the options ruled out, among its extras.

    A dropped customer number or date still shows how the rows are related. For the rows of a test
    table, `like` is the training set, whose options count.
    """
    ruled_out = [name for name in (like or data).left_out if name in table.names]
    wanted = [name for name in ruled_out if name != data.group]
    wanted.sort(key=lambda name: not (names.suggests_entity(name) or names.suggests_time(name)))
    own_rows = table.take(np.searchsorted(table.origin.positions, data.origin.positions))
    columns = rows.readable_columns(own_rows, wanted[:_MAX_SPARE_COLUMNS])
    spare = {_SPARE + column.name: column for column in columns}
    return replace(data, extras={**data.extras, **spare})


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    """Training rows, held-out rows, and what the audited model predicted for those.

    The properties run over the training rows followed by the held-out rows, which may each be in
    any order: their origins give the order of the file.

    Attributes
    ----------
    train, test : Dataset
        With the features that `schema` leaves out, and any columns of `with_spare_columns`.
    X, X_test : array
        The rows of `train` and `test`, as `schema` encodes them.
    predicted : array
        Numbers or class labels, one for each row of `test`.
    refit : callable or None
        Fits the audited model on the first dataset, and predicts the second. It is called at most
        once, after a shared entity was found. None for a model that came fitted.
    has_test_table : bool
        Whether `test` came from a table of its own.
    is_backtest : bool
        Whether each held-out row was predicted from earlier rows only.
    times : array or None
        In a backtest, the time of each row.
    """

    train: Dataset
    test: Dataset
    schema: Schema
    X: Floats
    X_test: Floats
    predicted: Array
    refit: Callable[[Dataset, Dataset], Array] | None = None
    has_test_table: bool = False
    is_backtest: bool = False
    times: Floats | None = None
    seed: int = 0

    @property
    def n_train(self) -> int:
        return len(self.train)

    @property
    def is_regression(self) -> bool:
        return self.train.task.is_regression

    @cached_property
    def inputs(self) -> list[str]:
        """The names of the columns that the model reads."""
        return [column.name for column in self.schema.encoder.columns]

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        """Every column that both sides have, read by the model or not, with text as numbers."""
        ours, theirs = _all_columns(self.train), _all_columns(self.test)
        return {
            name: replace(
                column, values=rows.as_numbers(np.concatenate([column.values, theirs[name].values]))
            )
            for name, column in ours.items()
            if name in theirs and theirs[name].kind == column.kind
        }

    @cached_property
    def time_columns(self) -> set[str]:
        """The inputs that hold dates or other times."""
        return {name for name in self.inputs if sequences.holds_times(self.columns[name])}

    def training_cells(self, name: str) -> Array:
        """Return a column's values in the training rows, with text as text."""
        return _all_columns(self.train)[name].values

    @cached_property
    def y(self) -> Floats:
        """The target, with classes as 0, 1, 2 and so on."""
        if self.train.labels is None or self.test.labels is None:
            return np.concatenate([self.train.y, self.test.y])
        return _joint_codes(self.train.labels, self.test.labels).astype(float)

    @cached_property
    def compared(self) -> list[str]:
        """The inputs on which a copy equals its original: all but serial numbers and timestamps."""
        kept = [name for name in self.inputs if not _is_serial(self.columns[name], self.n_train)]
        return kept if len(kept) >= 2 else self.inputs

    @cached_property
    def input_hashes(self) -> Array:
        return rows.row_hashes(self.columns[name].values for name in self.compared)

    @cached_property
    def hashes(self) -> Array:
        """A hash of each row's `compared` inputs and its target."""
        return self.input_hashes + rows.cell_hashes(self.y, len(self.compared))

    @cached_property
    def units(self) -> Ints:
        """Row indices, one for each group or set of duplicates."""
        return self.distinct(np.arange(len(self.y)))

    def distinct(self, at: Ints) -> Ints:
        """Return the rows that are left when copies count once, and so does each declared group."""
        if self.independent_repeats < 0.01:
            at = at[rows.first_of_each(self.hashes[at])]
        return self.one_of_each_group(at)

    def one_of_each_group(self, at: Ints) -> Ints:
        if self.train.groups is None or self.test.groups is None:
            return at
        return at[rows.first_of_each(_joint_codes(self.train.groups, self.test.groups)[at])]

    @cached_property
    def independent_repeats(self) -> float:
        """How many other rows would equal a row, on average, if the columns were independent."""
        at = rows.at_most(np.arange(len(self.y)), 5000, self.rng("repeats"))
        columns = [self.y, *(self.columns[name].values for name in self.compared)]
        shares = (np.unique(values[at], return_counts=True)[1] / len(at) for values in columns)
        return len(self.y) * math.prod(float(p @ p) for p in shares)

    @cached_property
    def losses(self) -> Floats:
        """The audited model's loss on each held-out row."""
        return losses_on(self.test, self.predicted)

    def matrix(self, at: Ints, without: tuple[str, ...] = ()) -> Floats:
        """Return the encoded inputs of some rows, except those that encode the named columns."""
        is_training = at < self.n_train
        X = np.empty((len(at), self.X.shape[1]))
        X[is_training] = self.X[at[is_training]]
        X[~is_training] = self.X_test[at[~is_training] - self.n_train]
        return X[:, [c.name not in without for c in self.schema.encoder.columns for _ in c.inputs]]

    def rng(self, check: str) -> np.random.Generator:
        """Return a generator of one check's own, so that no check depends on another's draws."""
        return np.random.default_rng([self.seed, *check.encode()])

    def in_words(self, mean_loss: float) -> str:
        """Return a mean loss as "an RMSE of 4.2" or "an error rate of 7%"."""
        if self.is_regression:
            return f"an RMSE of {text.number(mean_loss**0.5)}"
        return f"an error rate of {percent(mean_loss)}"

    def errors(self, **mean_losses: float | None) -> dict[str, Any]:
        """Return mean losses as evidence, in the units of `in_words`."""
        power = 0.5 if self.is_regression else 1
        return {"metric": "rmse" if self.is_regression else "error_rate"} | {
            name: float(loss**power) if loss is not None and np.isfinite(loss) else None
            for name, loss in mean_losses.items()
        }


def losses_on(data: Dataset, predicted: Array) -> Floats:
    """Return each row's squared error, or for classes whether the prediction is wrong."""
    if data.labels is None:
        return (np.asarray(predicted, float).ravel() - data.y) ** 2
    codes = Labels.of(predicted, "the predictions").codes_in(data.labels.classes)
    return (codes != data.labels.codes).astype(float)


def percent(share: float) -> str:
    """Return a share for a message, to a tenth of a percent."""
    return text.number(round(float(share), 3), percent=True)


def _is_serial(column: Column, n_train: int) -> bool:
    """Return whether a column holds whole numbers or dates that differ in all training rows."""
    values = column.values[:n_train]
    may_count = column.kind == "date" or (column.kind == "number" and rows.are_whole(values))
    return may_count and len(np.unique(values)) == n_train


def _all_columns(data: Dataset) -> dict[str, Column]:
    spare = (column for role, column in data.extras.items() if role.startswith(_SPARE))
    return {**data.features, **{column.name: column for column in spare}}


def _joint_codes(first: Labels, second: Labels) -> Ints:
    return np.concatenate([first.codes, second.codes_in(first.classes.extended(second.classes))])
