"""From tables to training and held-out arrays. Only the training rows decide anything."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Array, Floats
from ermlab.core.errors import InputError
from ermlab.io.tables import Kind, Table
from ermlab.preprocessing import Encoder, NumberColumn
from ermlab.preprocessing.encoder import is_gap
from ermlab.studies.audit.result import Task

HELD_OUT_SHARE = 0.2
LEAST_TRAINING_ROWS = 8
LEAST_HELD_OUT_ROWS = 2
MOST_CLASSES = 100
_MOST_CLASS_CODES = 20
_LARGEST_TARGET = 1e140  # Sums of squares stay finite.


@dataclass(frozen=True, kw_only=True)
class Split:
    """Encoded inputs and labels, and how they came about."""

    X_train: Floats
    y_train: Array
    X_test: Floats
    y_test: Array
    target: str
    task: Task
    task_reason: str
    encoder: Encoder
    left_out: dict[str, str]
    rows_without_target: int


def split_rows(
    table: Table,
    test: Table | None,
    target: str,
    task: Task | None,
    drop: Sequence[str],
    rng: np.random.Generator,
) -> Split:
    """Hold out a random fifth of the rows, or else the `test` table, and encode both parts."""
    target = table.find(target)
    dropped = [table.find(name) for name in drop]
    target_kind = table.kind(target, labels=task == "classification")
    n_given = len(table) + (0 if test is None else len(test))
    train, test = _parts(table, test, target, target_kind, rng)

    y_train = train.column(target, target_kind)
    y_test = test.column(test.find(target), target_kind)
    task, task_reason = _guess_task(y_train) if task is None else (task, "--task says so")
    _check_target(target, task, y_train, y_test)
    if task == "classification":
        y_train, y_test = _as_classes(y_train, y_test)

    features = [name for name in train.names if name != target and name not in dropped]
    columns = {name: train.column(name, train.kind(name)) for name in features}
    encoder = Encoder.learn(columns)
    left_out = {**dict.fromkeys(dropped, "--drop names it"), **encoder.left_out}
    if table.n_unnamed:
        left_out[text.count(table.n_unnamed, "unnamed column")] = "no name in the first row"
    if not encoder.columns:
        reasons = "".join(f" {name!r} is left out: {why}." for name, why in left_out.items())
        raise InputError(f"{table.path} must have a usable column besides {target!r}.{reasons}")
    held_out = {
        column.name: test.column(
            test.find(column.name), "number" if isinstance(column, NumberColumn) else "text"
        )
        for column in encoder.columns
    }
    return Split(
        X_train=encoder.encode(columns),
        y_train=y_train,
        X_test=encoder.encode(held_out),
        y_test=y_test,
        target=target,
        task=task,
        task_reason=task_reason,
        encoder=encoder,
        left_out=left_out,
        rows_without_target=n_given - len(train) - len(test),
    )


def _parts(
    table: Table, test: Table | None, target: str, kind: Kind, rng: np.random.Generator
) -> tuple[Table, Table]:
    """Return the training and the held-out rows that have a target, the former shuffled."""
    rows = rng.permutation(np.flatnonzero(~is_gap(table.column(target, kind))))
    if test is None:
        n_held_out = round(HELD_OUT_SHARE * len(rows))
        _require_rows(table, target, len(rows), LEAST_TRAINING_ROWS + LEAST_HELD_OUT_ROWS)
        return table.take(rows[n_held_out:]), table.take(rows[:n_held_out])
    if test.path.samefile(table.path):
        raise InputError(
            f"--test must hold rows that the models have not seen; {test.path} is the training "
            "table. Leave it out to hold out a random fifth."
        )
    test_rows = np.flatnonzero(~is_gap(test.column(test.find(target), kind)))
    _require_rows(table, target, len(rows), LEAST_TRAINING_ROWS)
    _require_rows(test, target, len(test_rows), LEAST_HELD_OUT_ROWS)
    return table.take(rows), test.take(test_rows)


def _require_rows(table: Table, target: str, found: int, needed: int) -> None:
    if found < needed:
        raise InputError(
            f"Too few rows: an audit needs at least {needed} with a value in {target!r}; "
            f"{table.path} has {found}. Add more."
        )


def _guess_task(y: Array) -> tuple[Task, str]:
    if y.dtype == object:
        return "classification", "the target is text"
    values = np.unique(y)
    if len(values) == 2:
        return "classification", "the target has two values"
    are_codes = values[0] in (-1, 0, 1) and (np.diff(values) == 1).all()
    if are_codes and len(values) <= min(_MOST_CLASS_CODES, len(y) / 2):
        codes = f"{values[0]:g} to {values[-1]:g}"
        return "classification", f"the target takes only the whole numbers {codes}"
    return "regression", f"the target is a number with {len(values):,} values"


def _check_target(target: str, task: Task, y_train: Array, y_test: Array) -> None:
    n_values = len(set(y_train.tolist()))
    if n_values == 1:
        raise InputError(
            f"The target must vary; {target!r} is {y_train.tolist()[0]!r} in every training row. "
            "Choose another --target, or add rows."
        )
    if task == "classification":
        if n_values > min(MOST_CLASSES, len(y_train) - 1):
            raise InputError(
                f"An audit takes at most {MOST_CLASSES} classes, and fewer than training rows; "
                f"{target!r} has {n_values:,}. Choose another --target or, for a quantity, "
                "--task regression."
            )
    elif y_train.dtype == object:
        raise InputError(
            f"Regression needs numbers; {target!r} holds text, such as {y_train[0]!r}. "
            "Pass --task classification."
        )
    elif (largest := max(np.abs(y_train).max(), np.abs(y_test).max())) > _LARGEST_TARGET:
        raise InputError(
            f"The target must stay below {_LARGEST_TARGET:g}; {target!r} reaches {largest:g}. "
            "Rescale it."
        )


def _as_classes(y_train: Array, y_test: Array) -> tuple[Array, Array]:
    """Return labels that any classifier accepts: whole numbers, or else text."""
    if y_train.dtype != object and (y_train % 1 == 0).all() and np.abs(y_train).max() < 2**53:
        return y_train.astype(np.int64), y_test
    return y_train.astype(str), y_test.astype(str)
