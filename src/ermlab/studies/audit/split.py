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
    tables: tuple[Table, Table]
    group: str | None
    test_groups: Array | None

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
    group: str | None = None,
) -> Split:
    """Hold out a random fifth of the rows or groups, or else the `test` table, and encode both."""
    target = Target.find(table, target_name, task)
    n_given = len(table) + (0 if test is None else len(test))
    if (group := group and table.find(group)) == target.name:
        raise InputError(f"--group and --target must name different columns; got {group!r} twice.")
    train_rows, test_rows = _parts(table, test, target, rng, group)
    train = training.prepare(train_rows, target, task, drop, group)
    test_groups = None if group is None else _held_out_groups(train_rows, test_rows, group)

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
    n_unused = n_given - len(train_rows) - len(test_rows)
    return Split(train, X_test, y_test, n_unused, (train_rows, test_rows), group, test_groups)


def _parts(
    table: Table, test: Table | None, target: Target, rng: np.random.Generator, group: str | None
) -> tuple[Table, Table]:
    """Return the training and the held-out rows that have a target, the former shuffled."""
    least = LEAST_TRAINING_ROWS + (LEAST_HELD_OUT_ROWS if test is None else 0)
    rows = rng.permutation(target.labelled_rows(table, least))
    if test is None and group is not None:
        names, codes = np.unique(table.take(rows).groups(group), return_inverse=True)
        held_out = (rng.permutation(len(names)) < round(HELD_OUT_SHARE * len(names)))[codes]
        if len(names) < least:
            raise InputError(
                f"Too few groups: at least {least} are needed; {group!r} has {len(names)}. "
                "Choose a column with more."
            )
        return table.take(rows[~held_out]), table.take(rows[held_out])
    if test is None:
        n_held_out = round(HELD_OUT_SHARE * len(rows))
        return table.take(rows[n_held_out:]), table.take(rows[:n_held_out])
    if test.path.samefile(table.path):
        raise InputError(
            f"--test must hold rows that the models have not seen; {test.path} is the training "
            "table. Leave it out to hold out a random fifth."
        )
    return table.take(rows), test.take(target.labelled_rows(test, LEAST_HELD_OUT_ROWS))


def _held_out_groups(train: Table, test: Table, group: str) -> Array:
    groups = test.groups(test.find(group))
    if (shared := np.intersect1d(train.groups(group), groups)).size:
        raise InputError(
            f"No group may be both trained on and held out; {shared.size:,} are, such as "
            f"{shared[0].item()!r}. Remove them from {test.path}, or leave out --test."
        )
    return groups
