"""The options that act on a table before its columns get their roles: join, where and stretch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ermlab.core import text
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.labels import Labels, label_key
from ermlab.core.options import argument, option
from ermlab.core.validation import check_whole
from ermlab.evaluation.from_tables import group_codes
from ermlab.tables.columns import is_missing
from ermlab.tables.joining import joined
from ermlab.tables.options import as_texts
from ermlab.tables.readers import read_table
from ermlab.tables.table import Table
from ermlab.workflows.options import CommonOptions

_FEW_CLASSES = 10
_NAMING_COLUMNS = "against human by group weight time features item on"


def open_table(
    data: Any,
    options: CommonOptions,
    scored: Sequence[str],
    *,
    role: str = "data",
    keys_may_repeat: bool = False,
    may_have_spare_rows: bool = False,
) -> Table:
    """Return the rows that a run is about. `scored` names its truths and predictions."""
    conditions, on = as_texts(getattr(options, "where", ())), as_texts(options.on)
    others = [getattr(options, name, None) for name in _NAMING_COLUMNS.split()]
    names = [n for given in others if isinstance(given, str | list) for n in as_texts(given)]
    names += [condition.partition("=")[0].strip() for condition in conditions]
    # The scored names find the right sheet. The others matter only if they are nested fields.
    wanted = [*scored, *(name for name in names if "." in name)]
    if options.join is None:
        if on:
            raise InputError(f"{option('on')} is the key for {option('join')}. Pass that too.")
        return rows_where(read_table(data, options.reading, wanted, role=role), conditions)

    reading = replace(options.reading, text=None)
    wanted = [*on, *(name for name in wanted if "." in name)]
    first, second = (
        _with_text(read_table(given, reading, wanted, role=called), options.text)
        for given, called in [(data, role), (options.join, "joined")]
    )
    early = [one for one in conditions if first.lookup(one.partition("=")[0].strip())]
    human = as_texts(getattr(options, "human", None))
    table = joined(
        rows_where(first, early),
        rows_where(second, [one for one in conditions if one not in early]),
        on if len(on) != 1 or first.lookup(on[0]) else [key.strip() for key in on[0].split(",")],
        [*scored, *human],
        keys_may_repeat=keys_may_repeat or options.group is not None or first.log is not None,
        may_have_spare_rows=may_have_spare_rows,
        is_partial=bool(human) and all(map(first.lookup, scored)) and not first.lookup(human[0]),
    )
    return replace(table, as_text=frozenset(table.choose_all(options.text)))


def truth_and_predictions(
    table: Table, truth: str, predictions: Sequence[str], *, are_classes: bool = False
) -> tuple[Table, str, list[str]]:
    """Return their columns, and the table with any note on those.

    If both have one name, the truths are the first table's and the predictions the joined one's.
    But classes beside many different scores are the truths, in either order.
    """
    truth, names = table.choose(truth), table.choose_all(predictions)
    if truth not in names or (said := table.grid.aliases.get(f"joined.{truth}", truth)) == truth:
        return table, truth, names
    own, (n_first, n_joined) = truth, (table.grid.columns[n].n_unique() for n in (truth, said))
    if are_classes and n_joined <= 2 and n_first > _FEW_CLASSES:
        truth, said = said, truth
    message = (
        f"Both tables have {own!r}. The truths are taken from the "
        f"{'first' if truth == own else 'joined'} one. If they are in the other, pass "
        f"{option('truth', said)} and {option('prediction', truth)}."
    )
    note = Finding("same_name", message, (truth, said))
    return table.noting(note), truth, [said if name == own else name for name in names]


def _with_text(table: Table, names: Sequence[str]) -> Table:
    return replace(table, as_text=frozenset(filter(None, map(table.lookup, names))))


def rows_where(table: Table, conditions: Sequence[str]) -> Table:
    """Return the rows that meet every condition COLUMN=VALUE."""
    for condition in conditions:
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
    name, cells = f"stretches of {length:,} rows", prefix + pl.Series(numbers).cast(pl.String)
    return table.with_columns({name: cells}), {"group": name, "max_weight": most}
