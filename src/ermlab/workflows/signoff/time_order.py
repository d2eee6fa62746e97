"""A table as a log: its rows in time order, and the alarms that they raise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ermlab.certificates.over_time import alarm_position
from ermlab.core import text
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.metrics.mean_loss import MeanLoss
from ermlab.tables.columns import Column
from ermlab.tables.table import Table
from ermlab.workflows.signoff.entries import Measure

_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True)
class Alarm:
    """The row at which the loss of a column of predictions was shown to have been above its limit.

    Attributes
    ----------
    prediction : str
        The column.
    position : int
        The row's position from 0, among all rows of the table in time order.
    time, place : str
        The row's time as the table has it, and where the row is, such as "line 17".
    """

    prediction: str
    position: int
    time: str
    place: str

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as values that JSON can hold."""
        return dict(vars(self))


@dataclass(frozen=True, eq=False)
class Timeline:
    """A `table` in time order, its times, and the positions of the rows that are `scored`."""

    table: Table
    column: Column
    scored: Ints

    @classmethod
    def read(cls, table: Table, time: str) -> Self:
        """Sort a table by a column. Equal times keep their order, and missing ones go last."""
        column = read_times(table, time)
        order = np.argsort(column.values, kind="stable")
        return cls(table.take(order), column.take(order), np.arange(len(table)))

    def scoring(self, labelled: Table) -> Self:
        """Return the timeline in which only these of its rows are scored. Each needs a time."""
        scored = np.flatnonzero(np.isin(self.table.origin.positions, labelled.origin.positions))
        labelled.complete(self.column.take(scored), "a row without a time has no place in the log")
        return replace(self, scored=scored)

    @property
    def times(self) -> Floats:
        """Each scored row's time."""
        return self.column.values[self.scored]

    @property
    def axis(self) -> Array:
        """Each scored row's time, as a figure takes it."""
        return as_axis(self.column.take(self.scored))

    def findings(self) -> list[Finding]:
        """Return a note if rows that lack a truth come before others that have one."""
        is_gap = self.column.values < self.times[-1]
        is_gap[self.scored] = False
        if not is_gap.any():
            return []
        message = (
            f"The truth is missing in {text.count(int(is_gap.sum()), 'row')} from before the last "
            f"time that has one ({self.table.origin.places(is_gap)}). The guarantee for repeated "
            "checks covers only rows that are added at the end. If these truths are still to come, "
            "cut the log before the first of them."
        )
        return [Finding("late_truth", message, (self.column.name,))]

    def alarms(
        self, measure: Measure, names: Sequence[str], limit: float, delta: float
    ) -> Iterator[Alarm]:
        """Yield the alarm of each model that has one. The models with these `names` share δ.

        If the measure has the rows of one more model, the losses are those less that model's.
        """
        loss, minus = measure.metric, next(iter(measure.rows[len(names) :]), None)
        assert isinstance(loss, MeanLoss)
        for name, rows in zip(names, measure.rows, strict=False):
            found = alarm_position(loss, rows, limit, delta / len(names), minus, times=self.times)
            if found is not None:
                row = self.table.take(self.scored[[found]])
                time = row.spelled(self.column.name).values[0]
                yield Alarm(name, int(self.scored[found]), time, row.origin.place(0))


def read_times(table: Table, time: str, date_order: str | None = None) -> Column:
    """Return a column that puts rows in order. `date_order` counts if its dates leave a doubt."""
    if (kind := table.kind(time)) == "text":
        example = next(filter(None, table.spelled(time).values), "")
        raise InputError(
            f"{option('time')} must name a column of dates or numbers; {time!r} holds text such as "
            f"{text.quoted(example)}. Write dates like 2024-01-31, or number the periods."
        )
    column = table.column(time, kind, date_order)
    known = column.values[~np.isnan(column.values)]
    if kind == "time" and (known[1:] < known[:-1]).any():
        raise InputError(
            f"{option('time')} must put the rows in order; {time!r} holds times of day, which may "
            "be of different days. Write each with its date, as in 2024-01-31 18:30."
        )
    return column


def as_axis(times: Column) -> Array:
    """Return times as numbers or, if they are dates, as NumPy's."""
    if times.kind != "date":
        return times.values
    return (times.values * _MILLISECONDS_A_DAY).round().astype("datetime64[ms]")
