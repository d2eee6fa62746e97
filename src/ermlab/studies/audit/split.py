"""Training and held-out rows. Only the training rows decide anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ermlab.core.arrays import Array, Floats
from ermlab.core.errors import InputError
from ermlab.io.tables import Table
from ermlab.studies import training
from ermlab.studies.training import Target, Task, Training

HELD_OUT_SHARE = 0.2
LEAST_TRAINING_ROWS = 8
LEAST_HELD_OUT_ROWS = 2


@dataclass(frozen=True)
class Split:
    """The training rows, and the held-out rows encoded like them."""

    train: Training
    X_test: Floats
    y_test: Array
    rows_without_target: int

    def in_network_precision(self) -> Self:
        """Round the inputs as a network will, so that it must agree with its twin on all rows."""
        train = self.train.in_network_precision()
        largest = float(np.finfo(train.X.dtype).max)
        X_test = self.X_test.clip(-largest, largest).astype(train.X.dtype)
        return replace(self, train=train, X_test=X_test)


def split_rows(
    table: Table,
    test: Table | None,
    target_name: str,
    task: Task | None,
    drop: Sequence[str],
    rng: np.random.Generator,
) -> Split:
    """Hold out a random fifth of the rows, or else the `test` table, and encode both parts."""
    target = Target.find(table, target_name, task)
    n_given = len(table) + (0 if test is None else len(test))
    train_rows, test_rows = _parts(table, test, target, rng)
    train = training.prepare(train_rows, target, task, drop)

    y_test = train.target.values(test_rows)
    if train.task == "regression":
        training.check_size(target.name, y_test)
    else:
        y_test = y_test.astype(str) if train.y.dtype.kind == "U" else y_test
        if test is not None and not np.isin(y_test, train.y).any():
            raise InputError(
                f"Both tables must name the classes the same way; {table.path} has "
                f"{np.unique(train.y)}, and {test.path} has {np.unique(y_test)}. Convert one."
            )
    encoder = train.schema.encoder
    X_test = encoder.encode(training.read_columns(test_rows, encoder))
    return Split(train, X_test, y_test, n_given - len(train_rows) - len(test_rows))


def _parts(
    table: Table, test: Table | None, target: Target, rng: np.random.Generator
) -> tuple[Table, Table]:
    """Return the training and the held-out rows that have a target, the former shuffled."""
    least = LEAST_TRAINING_ROWS + (LEAST_HELD_OUT_ROWS if test is None else 0)
    rows = rng.permutation(target.labelled_rows(table, least))
    if test is None:
        n_held_out = round(HELD_OUT_SHARE * len(rows))
        return table.take(rows[n_held_out:]), table.take(rows[:n_held_out])
    if test.path.samefile(table.path):
        raise InputError(
            f"--test must hold rows that the models have not seen; {test.path} is the training "
            "table. Leave it out to hold out a random fifth."
        )
    return table.take(rows), test.take(target.labelled_rows(test, LEAST_HELD_OUT_ROWS))
