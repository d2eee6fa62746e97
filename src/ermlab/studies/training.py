"""From a table to the arrays that models are fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.checks import check_y_range, require_within
from ermlab.core.errors import InputError
from ermlab.interpolation.spikes import number_points
from ermlab.io.tables import Kind, Table
from ermlab.preprocessing import Encoder, NumberColumn, Schema
from ermlab.preprocessing.encoder import is_gap

Task = Literal["regression", "classification"]

MOST_CLASSES = 100
LARGEST_TARGET = 1e140  # Sums of squares stay finite.
_MOST_CLASS_CODES = 20
_FLOAT32_SIZES = 1e-25, 1e30  # Labels of these sizes leave a float32 network room for its grid,
_FLOAT32_OFFSET = 64  # which is fine enough if they are within this many times their range of 0.


@dataclass(frozen=True)
class Target:
    """The column to predict, and whether its cells are read as numbers or as text."""

    name: str
    kind: Kind

    @classmethod
    def find(cls, table: Table, name: str, task: Task | None) -> "Target":
        name = table.find(name)
        return cls(name, table.kind(name, labels=task == "classification"))

    def values(self, table: Table) -> Array:
        return table.column(table.find(self.name), self.kind)

    def labelled_rows(self, table: Table, least: int) -> Ints:
        """Return the positions of the rows that have a value, of which there must be `least`."""
        rows = np.flatnonzero(~is_gap(self.values(table)))
        if len(rows) < least:
            raise InputError(
                f"Too few rows: at least {least} must have a value in {self.name!r}; "
                f"{table.path} has {len(rows)}. Add more."
            )
        return rows


@dataclass(frozen=True, kw_only=True)
class Training:
    """Encoded inputs and labels, and how they came about."""

    X: Floats
    y: Array
    target: Target
    task: Task
    task_reason: str
    schema: Schema

    def declared_range(self, y_range: Any) -> tuple[float, float] | None:
        """Return a checked --y-range, which must hold all labels."""
        if y_range is None:
            return None
        if self.task == "classification":
            raise InputError(
                "--y-range is for regression, but the task is classification, because "
                f"{self.task_reason}. Leave it out, or pass --task regression."
            )
        checked = check_y_range(y_range)
        require_within(self.y, checked)
        return checked

    def in_network_precision(self) -> Self:
        """Round the inputs to float32, unless that would merge rows, overflow, or blur the labels.

        A model fitted on the result sees the very numbers that its network will see.
        """
        least, most = _FLOAT32_SIZES
        if np.abs(self.X).max() > most:
            return self
        if self.task == "regression":
            size = np.abs(self.y).max()
            if not least < size < min(most, _FLOAT32_OFFSET * np.ptp(self.y)):
                return self
        rounded = self.X.astype(np.float32)
        before, after = (len(number_points(X, -1)[0]) for X in (self.X, rounded))
        return replace(self, X=rounded) if after == before else self


def prepare(
    table: Table, target: Target, task: Task | None, drop: Sequence[str], group: str | None = None
) -> Training:
    """Decide the task and each column's encoding from `table`, whose rows all have a target."""
    y = target.values(table)
    task, task_reason = _guess_task(y) if task is None else (task, "--task says so")
    if task == "classification" and target.kind == "number":
        target = Target.find(table, target.name, task)
        y = target.values(table)
    _check_target(target.name, task, y)
    if task == "classification":  # Any classifier accepts whole numbers, and text.
        y = y.astype(str if target.kind == "text" else np.int64)

    left_out = dict.fromkeys(map(table.find, drop), "--drop names it")
    if group is not None:
        left_out[group] = "it names the groups"
    features = [name for name in table.names if name != target.name and name not in left_out]
    columns = {name: table.column(name, table.kind(name)) for name in features}
    encoder = Encoder.learn(columns)
    left_out |= encoder.left_out
    if table.n_unnamed:
        left_out[text.count(table.n_unnamed, "unnamed column")] = "no name, like a row index"
    if not encoder.columns:
        reasons = "".join(f" {name!r} is left out: {why}." for name, why in left_out.items())
        raise InputError(
            f"{table.path} must have a usable column besides {target.name!r}.{reasons}"
        )
    schema = Schema(target.name, Encoder(encoder.columns, left_out))
    return Training(
        X=encoder.encode(columns),
        y=y,
        target=target,
        task=task,
        task_reason=task_reason,
        schema=schema,
    )


def read_columns(table: Table, encoder: Encoder) -> dict[str, Array]:
    """Return the columns that `encoder` needs, found by name and read as in training."""
    return {
        column.name: table.column(
            table.find(column.name), "number" if isinstance(column, NumberColumn) else "text"
        )
        for column in encoder.columns
    }


def left_out_notes(schema: Schema, rows_without_target: int) -> list[str]:
    """Return a sentence for each thing in the table that is not used, or not in full."""
    notes = [f"Left out: {name!r} ({why})." for name, why in schema.encoder.left_out.items()]
    notes += rows_without_target_note(schema.target, rows_without_target)
    for column in schema.encoder.columns:
        if getattr(column, "n_pooled", 0):
            notes.append(f"{column.name!r} is read as {column.description}.")
    return notes


def rows_without_target_note(target: str, n_rows: int) -> list[str]:
    rows = text.count(n_rows, "row")
    return [f"Left out: {rows} in which {target!r} is empty, NA or the like."] if n_rows else []


def check_size(name: str, y: Floats) -> None:
    if (largest := np.abs(y).max()) > LARGEST_TARGET:
        raise InputError(
            f"The target must stay below {LARGEST_TARGET:g}; {name!r} reaches {largest:g}. "
            "Rescale it."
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


def _check_target(name: str, task: Task, y: Array) -> None:
    n_values = len(set(y.tolist()))
    if n_values == 1:
        raise InputError(
            f"The target must vary; {name!r} is {y.tolist()[0]!r} in every training row. "
            "Choose another --target, or add rows."
        )
    if task == "classification":
        if n_values > min(MOST_CLASSES, len(y) - 1):
            raise InputError(
                f"There can be at most {MOST_CLASSES} classes, and fewer than training rows; "
                f"{name!r} has {n_values:,}. Choose another --target or, for a quantity, "
                "--task regression."
            )
    elif y.dtype == object:
        raise InputError(
            f"Regression needs numbers; {name!r} holds text, such as {y[0]!r}. "
            "Pass --task classification."
        )
    else:
        check_size(name, y)
