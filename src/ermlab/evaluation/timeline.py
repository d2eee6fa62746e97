"""A table as a log: when each of its scored rows is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.tables.columns import Column
from ermlab.tables.table import Table

_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True, eq=False)
class Timeline:
    """The scored rows of a `table` in time order, their times, and their `ranks` among all rows."""

    table: Table
    column: Column
    ranks: Ints

    @classmethod
    def of(cls, table: Table, times: Column, scored: Ints) -> Self:
        """Return the timeline of these rows, which are in order. Equal times keep the table's."""
        ranks = np.argsort(np.argsort(times.values, kind="stable"))
        rows = table.take(scored)
        column = rows.complete(times.take(scored), "a row without a time has no place in the log")
        return cls(rows, column, ranks[scored])

    @property
    def times(self) -> Floats:
        return self.column.values

    def locate(self, row: int) -> tuple[int, str, str]:
        """Return a row's rank, its time as the table spells it, and where it is."""
        one = self.table.take(np.array([row]))
        return int(self.ranks[row]), one.spelled(self.column.name).values[0], one.origin.place(0)

    def row_at(self, rank: int) -> int:
        return int(self.ranks.searchsorted(rank))


def late_truths(table: Table, times: Column, gaps: Ints) -> list[Finding]:
    """Return a note on these rows, which lack a truth although later ones have one."""
    if not len(gaps):
        return []
    message = (
        f"The truth is missing in {text.count(len(gaps), 'row')} up to the last time that has one "
        f"({table.origin.source.places(table.origin.lines[gaps])}). The guarantee for repeated "
        "checks covers only rows that are added at the end. If these truths are still to come, "
        "cut the log before the first of them."
    )
    return [Finding("late_truth", message, (times.name,))]


def read_times(table: Table, time: str, date_order: str | None = None) -> Column:
    """Return a column that puts rows in order. `date_order` counts if its dates leave a doubt."""
    if (kind := table.kind(time)) == "text":
        example = next(filter(None, table.spelled(time).values), "")
        raise InputError(
            f"{option('time')} must name a column of dates or numbers; {time!r} holds text such as "
            f"{text.quoted(example)}. Write dates like 2024-01-31, or number the periods."
        )
    column = table.column(time, kind, date_order, remedies=())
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
