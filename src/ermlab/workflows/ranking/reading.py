"""From any layout that `rank` takes to one table with a column for each model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ermlab.core import text
from ermlab.core.errors import InputError
from ermlab.core.options import option
from ermlab.tables.columns import is_missing
from ermlab.tables.joining import key_texts
from ermlab.tables.options import as_texts
from ermlab.tables.table import Table
from ermlab.workflows import logs, selection
from ermlab.workflows.options import RankOptions
from ermlab.workflows.ranking.pivot import ModelTable, pivoted, spelled_keys
from ermlab.workflows.ranking.sources import check_number_of_models, model_names, named_tables
from ermlab.workflows.scored_rows import score_columns


def read_models(options: RankOptions) -> ModelTable:
    """Read any of the layouts that `rank` takes."""
    given, wanted = named_tables(options.data), as_texts(options.score or options.prediction)
    wanted += as_texts(options.truth)
    is_long = len(given) > 1 or options.model is not None
    files = [Path(data).expanduser() for data in given.values() if isinstance(data, os.PathLike)]
    if options.item is None and is_long:
        options = replace(options, item=[key.partition("=")[0] for key in as_texts(options.on)])
    is_choice_of_logs = len(given) > 1 and options.join is None
    each = replace(options, where=()) if is_choice_of_logs else options
    tables = {
        name: selection.open_table(data, each, wanted, keys_may_repeat=is_long)
        for name, data in given.items()
    }
    if is_choice_of_logs:
        tables = _where(tables, as_texts(options.where))
    for table in tables.values():
        logs.require_one_filter(table)
        if not wanted and table.log is None:
            raise InputError(
                f"Name the columns of {table.origin}: {option('model')}, {option('item')} and "
                f"{option('score')} in a long table, or each model's in {option('score')}. It has "
                f"{text.listed(table.names)}."
            )
    if not is_long:
        return replace(_wide(next(iter(tables.values())), options), files=files)
    names = list(tables) if isinstance(options.data, Mapping) else model_names(tables)
    return replace(pivoted(list(tables.values()), names, options), files=files)


def _where(tables: Mapping[str, Table], conditions: Sequence[str]) -> dict[str, Table]:
    """Apply each condition to the tables that have such rows, and leave out the other tables.

    A condition on filters is only for the logs that have that filter, since each task has its own.
    """
    kept = dict(tables)
    for condition in conditions:
        met, refusal = {}, None
        for name, table in kept.items():
            try:
                met[name] = selection.rows_where(table, [condition])
            except InputError as error:
                refusal = error
        if refusal is not None and not (met and all(table.log for table in kept.values())):
            raise refusal
        column = condition.partition("=")[0].strip()
        spared = {name: t for name, t in kept.items() if t.log and t.log.filters == column}
        kept = {name: met.get(name, t) for name, t in kept.items() if name in met or name in spared}
    return kept


def _wide(table: Table, options: RankOptions) -> ModelTable:
    truth, score_range = None, options.score_range
    if options.truth is None:
        models = score_columns(table, options.score)
        table, are_shares = logs.with_grades_as_numbers(table, models)
        score_range = score_range or ((0, 1) if are_shares else None)
    else:
        named = str(options.truth), as_texts(options.prediction)
        table, truth, models = selection.truth_and_predictions(table, *named)
    check_number_of_models(len(models))
    items = None
    if options.item:
        keys = key_texts(table, table.choose_all(as_texts(options.item)))[table.origin.positions]
        if keys.is_duplicated().any() and options.group is None:
            raise InputError(
                f"An item has several rows in {table.origin}. In a wide table, pass "
                f"{option('group')} in place of {option('item')}, or else name the column of "
                f"models with {option('model')}."
            )
        items = spelled_keys(keys)
    columns = (
        table.spelled(n) if truth else table.column(n, "number", remedies=()) for n in models
    )
    lacking = np.column_stack([is_missing(column.values) for column in columns]).astype(float)
    return ModelTable(table, models, truth, score_range, lacking, items)
