"""Typed features, a target and a task: all that later steps know of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ermlab.core.arrays import Array, Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.labels import Labels
from ermlab.core.limits import MAX_CLASSES, MAX_TARGET
from ermlab.core.options import argument, option
from ermlab.core.task import Task
from ermlab.tables import truths
from ermlab.tables.columns import Column, Origin, is_missing
from ermlab.tables.table import Table


@dataclass(frozen=True)
class Roles:
    """What the options of these names say about a table's columns."""

    target: str
    task: str | None = None
    features: Sequence[str] = ()
    drop: Sequence[str] = ()
    group: str | int | None = None
    against: str | None = None
    weight: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Rows that all have a target.

    Attributes
    ----------
    features : mapping from name to Column
        The columns that the options allow. Screening may leave out more.
    target : Column
    labels : Labels or None
        The target as classes, if the task is classification. `task.classes` are those that occur.
    group, groups : str and Labels, or None
        The name of the column of groups, and each row's.
    left_out : mapping from name to str
        The other columns, each with the reason.
    insisted : set of str
        The columns that the user names as features, or as text. They are taken at their word.
    without_target : array of int
        The positions of the table's rows that are not here for lack of a target.
    findings : tuple of Finding
        What a user should know about how the rows were read.
    extras : mapping from role to Column
        Columns with another part to play than that of a feature, such as each row's time.
    frame : data frame or FileFrame, optional
        The whole table as the user has it, for a model that gets its columns as they are.
        `origin.positions` are those of these rows in it.
    """

    origin: Origin
    features: Mapping[str, Column] = field(default_factory=dict)
    target: Column
    labels: Labels | None
    task: Task
    group: str | None
    groups: Labels | None
    left_out: Mapping[str, str] = field(default_factory=dict)
    insisted: frozenset[str] = frozenset()
    without_target: Ints
    findings: tuple[Finding, ...]
    extras: Mapping[str, Column] = field(default_factory=dict)
    frame: Any = None

    def __len__(self) -> int:
        return len(self.origin)

    @property
    def y(self) -> Array:
        """The target as estimators take it."""
        return self.target.values.astype(float) if self.labels is None else self.labels.to_array()

    def take(self, rows: Ints | slice) -> Self:
        """Return the rows at these positions."""
        labels = None if self.labels is None else self.labels.take(rows)
        return replace(
            self,
            origin=self.origin.take(rows),
            features={name: column.take(rows) for name, column in self.features.items()},
            extras={role: column.take(rows) for role, column in self.extras.items()},
            target=self.target.take(rows),
            labels=labels,
            task=replace(self.task, classes=None if labels is None else labels.classes),
            groups=None if self.groups is None else self.groups.take(rows),
        )

    def check_trainable(self) -> None:
        """Refuse a target that no model can be fitted to."""
        values = np.unique(self.y).tolist() if self.labels is None else self.labels.classes.names
        if len(values) == 1:
            raise InputError(
                f"The target must vary; {self.target.name!r} is {values[0]!r} in every training "
                f"row. Choose another {argument('target')}, or add rows."
            )
        if self.labels is not None and len(values) > min(MAX_CLASSES, len(self) - 1):
            raise InputError(
                f"There can be at most {MAX_CLASSES} classes, and fewer than training rows; "
                f"{self.target.name!r} has {len(values):,}. Choose another {argument('target')} "
                f"or, for a quantity, {option('task', 'regression')}."
            )


def read_dataset(
    table: Table, roles: Roles, *, least_rows: int, made_for: Task | None = None
) -> Dataset:
    """Parse each column that the roles allow. `made_for` is the task of the user's model."""
    name, declared = table.choose(roles.target), Task.declared(roles.task)
    group = None if roles.group is None else table.choose(roles.group)
    if group == name:
        raise InputError(
            f"{option('group')} and {option('target')} must name different columns; got {group!r} "
            "twice."
        )
    target = _read_target(table, name, declared)
    rows = truths.labelled_rows(table, target, least=least_rows)
    task = declared or Task.infer(target.values[rows], made_for)
    labelled, left_out = table.take(rows), _ruled_out(table, roles, name, group)
    data = labelled_dataset(table, target, rows, task, group)
    data.check_trainable()
    wanted = [other for other in table.names if other != name and other not in left_out]
    kinds = {other: labelled.kind(other) for other in wanted}
    codes = [other for other in wanted if kinds[other] == "number" and labelled.holds_codes(other)]
    why = "is read as text, as it holds codes that are only partly digits"
    notes = [Finding("number_format", f"{other!r} {why}.", (other,)) for other in codes]
    return replace(
        data,
        features={n: labelled.column(n, "text" if n in codes else kinds[n]) for n in wanted},
        findings=(*data.findings, *notes),
        left_out=left_out,
        insisted=table.as_text.union(wanted if roles.features else ()),
    )


def labelled_dataset(
    table: Table, target: Column, rows: Ints, task: Task, group: str | None
) -> Dataset:
    """Return the `rows` that have a `target`, with their groups but with no features yet."""
    labelled, known = table.take(rows), target.take(rows)
    labels = None if task.is_regression else _as_classes(labelled, known)
    if labels is None:
        _check_numbers(known)
    findings = table.grid.findings
    findings += truths.missing_truths(table, target, are_classes=labels is not None)
    groups, doubts = (None, []) if group is None else truths.read_groups(labelled, group)
    return Dataset(
        origin=labelled.origin,
        target=known,
        labels=labels,
        task=replace(task, classes=None if labels is None else labels.classes),
        group=group,
        groups=groups,
        without_target=np.flatnonzero(is_missing(target.values)),
        findings=(*findings, *doubts),
    )


def _read_target(table: Table, name: str, declared: Task | None) -> Column:
    kind = table.kind(name, labels=declared is not None and not declared.is_regression)
    if kind in ("date", "time"):
        raise InputError(
            f"The target must hold numbers or classes; {name!r} holds {kind}s. Turn them into a "
            f"duration, or pass {option('task', 'classification')}."
        )
    return table.column(name, kind)


def _as_classes(table: Table, target: Column) -> Labels:
    """Return classes as whole numbers if all are written so, and else in their own spelling."""
    if target.kind == "text":
        values = target.values
    elif table.kind(target.name, labels=True) == "number":
        values = target.values.astype(np.int64)
    else:
        values = table.spelled(target.name).values
    return Labels.of(values, repr(target.name))


def _check_numbers(target: Column) -> None:
    if target.kind == "text":
        raise InputError(
            f"Regression needs numbers; {target.name!r} holds text, such as {target.values[0]!r}. "
            f"Pass {option('task', 'classification')}."
        )
    if (largest := float(np.abs(target.values).max())) > MAX_TARGET:
        raise InputError(
            f"The target must stay below {MAX_TARGET:g}; {target.name!r} reaches {largest:g}. "
            "Rescale it."
        )


def _ruled_out(table: Table, roles: Roles, target: str, group: str | None) -> dict[str, str]:
    """Return the columns that the options rule out, with the reason."""
    chosen = table.choose_all(roles.features)
    reasons = dict.fromkeys(table.choose_all(roles.drop), f"{option('drop')} names it")
    if group is not None:
        reasons[group] = "it names the groups"
    if roles.weight is not None:
        reasons[roles.weight] = "it holds the sample weights"
    if roles.against is not None:
        reasons[table.choose(roles.against)] = "it holds the incumbent's predictions"
    if clash := [name for name in chosen if name == target or name in reasons]:
        raise InputError(
            f"{option('features')} must not name the target, the groups or what {option('drop')} "
            f"names; got {clash[0]!r}. Leave it out of one."
        )
    unnamed = (name for name in table.grid.unnamed if name not in chosen)
    reasons = (
        dict.fromkeys(unnamed, "an index, a nested field, or a column without a name") | reasons
    )
    others = [name for name in table.names if chosen and name not in chosen]
    reasons = dict.fromkeys(others, f"{option('features')} does not name it") | reasons
    return {name: why for name, why in reasons.items() if name != target}
