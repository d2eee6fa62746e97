"""The options that act on a table before its columns get their roles: `where` and `stretch`."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ermlab.core import text
from ermlab.core.errors import InputError
from ermlab.core.labels import Labels, label_key
from ermlab.core.options import argument, option
from ermlab.core.validation import check_whole
from ermlab.evaluation.from_tables import group_codes
from ermlab.tables.columns import is_missing
from ermlab.tables.options import as_texts
from ermlab.tables.parser import ColumnParser
from ermlab.tables.table import Table


def rows_where(table: Table, where: Any) -> Table:
    """Return the rows that meet every condition COLUMN=VALUE."""
    for condition in as_texts(where):
        given, has_value, value = condition.partition("=")
        if not has_value:
            raise InputError(
                f"{argument('where')} takes a column and its value, as in 'filter=strict'; got "
                f"{text.quoted(condition)}."
            )
        cells = table.spelled(name := table.choose(given.strip())).values
        labels = Labels.of(np.where(is_missing(cells), "", cells), repr(name))
        if not (is_met := labels.equal(label_key(value))).any():
            raise InputError(
                f"No row has {text.quoted(value)} in {name!r}. Choose one of {labels.classes}."
            )
        table = table.take(np.flatnonzero(is_met))
    return table


def with_stretches(table: Table, options: Any, prefix: str = "") -> tuple[Table, dict[str, Any]]:
    """Add a column that names each row's stretch, and return the options that make it the groups.

    A group belongs to the stretch of its first row. A `prefix` keeps two tables' stretches apart.
    """
    if options.stretch is None:
        return table, {}
    length = check_whole(options.stretch, argument("stretch"), 2)
    if getattr(options, "time", None) is not None or options.average != "rows":
        other = option("time") if options.average == "rows" else option("average")
        raise InputError(f"{option('stretch')} does not go with {other}. Leave one out.")
    starts, most = np.arange(len(table)), options.max_weight
    if options.group is not None:
        codes = group_codes(table, table.choose(options.group))
        starts = np.unique(codes, return_index=True)[1][codes]
    elif options.weight is None and most is None:
        most = length
    numbers = np.zeros(len(table.grid.lines), int)
    numbers[table.origin.positions] = starts // length
    name, cells = (
        f"stretches of {length:,} rows",
        prefix + pl.Series("cells", numbers).cast(pl.String),
    )
    grid = replace(table.grid, columns={**table.grid.columns, name: cells.alias("cells")})
    return replace(table, grid=grid, parser=ColumnParser(grid)), {"group": name, "max_weight": most}
