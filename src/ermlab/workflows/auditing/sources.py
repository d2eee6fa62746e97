"""From the user's tables to an audit's split."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ermlab.checks.trial import with_spare_columns
from ermlab.core.errors import InputError
from ermlab.core.options import argument, option
from ermlab.core.task import Task
from ermlab.core.validation import check_number
from ermlab.table_models.model_inputs import with_user_frame
from ermlab.tables.columns import Column
from ermlab.tables.dataset import Dataset, Roles, read_dataset
from ermlab.tables.new_rows import read_test_set
from ermlab.tables.options import ReadOptions
from ermlab.tables.readers import read_table
from ermlab.tables.schema import Schema
from ermlab.tables.table import Table
from ermlab.workflows.auditing import split as splitting
from ermlab.workflows.auditing import timeline
from ermlab.workflows.auditing.split import MIN_HELD_OUT_ROWS, MIN_TRAINING_ROWS, Split
from ermlab.workflows.auditing.training_only import Range, declared_ranges
from ermlab.workflows.signoff.time_order import read_times

BY, AGAINST = "by", "against"  # The roles of a dataset's extra columns, beside those of time.


class Loaded(NamedTuple):
    """The split, the columns that the options allow, their ranges, and each table's SHA-256."""

    split: Split
    columns: list[str]
    ranges: dict[str, Range]
    hashes: list[str]


@dataclass(frozen=True, kw_only=True)
class Tables:
    """The user's tables, with the options of these names."""

    data: Any
    test: Any
    roles: Roles
    reading: ReadOptions
    by: str | int | None
    time: str | int | None
    holdout: float
    domain: Any
    range: Any

    def __post_init__(self) -> None:
        check_number(self.holdout, argument("holdout"), 0, 1, ends="()", advice="Write 30% as 0.3.")
        if self.test is not None and self.holdout != splitting.HELD_OUT_SHARE:
            raise InputError(
                f"{option('holdout')} is the share to hold out if there is no {option('test')}; "
                "got both. Leave one out."
            )
        if not isinstance(self.range, Mapping | None):
            raise InputError(f'range must be like {{"age": (0, 120)}}; got {self.range!r}.')

    def load(self, made_for: Task | None, rng: np.random.Generator) -> Loaded:
        """Read and split the rows. `made_for` is the task of the user's model."""
        table = read_table(self.data, self.reading, [self.roles.target])
        least_rows = MIN_TRAINING_ROWS + (MIN_HELD_OUT_ROWS if self.test is None else 0)
        data = read_dataset(table, self._roles_in(table), least_rows=least_rows, made_for=made_for)
        data = self._with_extras(data, table, self.data, has_held_out_rows=self.test is None)
        named = {table.choose(name): ends for name, ends in (self.range or {}).items()}
        ranges, tables = declared_ranges(data, self.domain, named), [table]

        def read_test(schema: Schema) -> Dataset:
            tables.append(read_table(self.test, self.reading, [self.roles.target], role="test"))
            _require_apart(tables[1], table)
            test = read_test_set(tables[1], data, schema, least_rows=MIN_HELD_OUT_ROWS, also=ranges)
            return self._with_extras(test, tables[1], self.test, has_held_out_rows=True, like=data)

        if self.test is not None:
            split = splitting.split_by_table(data, read_test, rng)
        elif self.time is not None:
            split = splitting.split_by_time(data, rng, self.holdout)
        else:
            split = splitting.split_at_random(data, rng, self.holdout)
        if self.roles.task is None:
            splitting.check_task_is_earned(split, made_for)
        hashes = [read.grid.sha256(read.names) for read in tables]
        return Loaded(
            split, table.choose_all(self.roles.features) or list(data.features), ranges, hashes
        )

    def _roles_in(self, table: Table) -> Roles:
        """Return the roles in the training table, which needs no incumbent beside a test table.

        In a backtest, the groups are series, and no units to hold out.
        """
        roles = self.roles if self.time is None else replace(self.roles, group=None)
        if roles.against is None or self.test is None:
            return roles
        with suppress(InputError):
            return replace(roles, against=table.choose(roles.against))
        return replace(roles, against=None)

    def _with_extras(
        self,
        data: Dataset,
        table: Table,
        given: Any,
        *,
        has_held_out_rows: bool,
        like: Dataset | None = None,
    ) -> Dataset:
        """Add the other columns, and the frame. A test table is read `like` the training rows."""
        rows, extras = table.take(data.origin.positions), {}
        if self.time is not None:
            earlier = None if like is None else like.extras[timeline.TIME]
            extras[timeline.TIME] = _read_times(
                rows, _named(table, "time", self.time, data), earlier
            )
            if self.roles.group is not None:
                extras[timeline.SERIES] = rows.spelled(
                    _named(table, "group", self.roles.group, data)
                )
        if self.by is not None:
            with nullcontext() if has_held_out_rows else suppress(InputError):
                extras[BY] = rows.spelled(table.choose(self.by))
        if has_held_out_rows and self.roles.against is not None:
            name = _named(table, "against", self.roles.against, data)
            holds_numbers = data.task.is_regression or rows.kind(name) == "number"
            extras[AGAINST] = rows.complete(
                rows.column(name, "number" if holds_numbers else "text")
            )
        data = with_user_frame(replace(data, extras=extras), table, given)
        return with_spare_columns(data, table, like)


def _named(table: Table, role: str, given: object, data: Dataset) -> str:
    """Return the column that an option names, which must not be the target."""
    name = table.choose(given)
    if name == data.target.name:
        raise InputError(
            f"{option(role)} and {option('target')} must name different columns; got {name!r} "
            "twice."
        )
    return name


def _read_times(table: Table, name: str, like: Column | None) -> Column:
    times = read_times(table, name, None if like is None else like.date_order)
    if like is not None and like.kind != times.kind:
        raise InputError(
            f"Both tables must write {name!r} alike; one has {like.kind}s, and {table.origin} has "
            f"{times.kind}s. Convert one."
        )
    return table.complete(times, "a row with no time has no place in a backtest")


def _require_apart(test: Table, training: Table) -> None:
    ours, theirs = test.grid.columns, training.grid.columns
    if ours.keys() == theirs.keys() and all(ours[name].equals(theirs[name]) for name in ours):
        raise InputError(
            f"{argument('test')} must hold rows that the models have not seen; {test.origin} is "
            "the training table. Leave it out to hold out a random fifth."
        )
