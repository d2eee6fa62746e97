"""From any layout that `rank` takes to one table with a column for each model."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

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
    tables = {
        name: selection.open_table(data, options, wanted, keys_may_repeat=is_long)
        for name, data in given.items()
    }
    files = [Path(data).expanduser() for data in given.values() if isinstance(data, os.PathLike)]
    for table in tables.values():
        logs.require_one_filter(table)
    if not is_long:
        return replace(_wide(next(iter(tables.values())), options), files=files)
    names = list(tables) if isinstance(options.data, Mapping) else model_names(tables)
    return replace(pivoted(list(tables.values()), names, options), files=files)


def _wide(table: Table, options: RankOptions) -> ModelTable:
    truth, score_range = None, options.score_range
    if options.truth is None:
        models = score_columns(table, options.score)
        table, are_shares = logs.with_grades_as_numbers(table, models)
        score_range = score_range or ((0, 1) if are_shares else None)
    else:
        named = str(options.truth), as_texts(options.prediction)
        truth, models = selection.truth_and_predictions(table, *named)
    check_number_of_models(len(models))
    items = None
    if options.item is not None:
        keys = key_texts(table, table.choose_all(as_texts(options.item)))[table.origin.positions]
        if keys.is_duplicated().any() and options.group is None:
            raise InputError(
                f"An item has several rows in {table.origin}. In a wide table, pass "
                f"{option('group')} in place of {option('item')}, or else name the column of "
                f"models with {option('model')}."
            )
        items = spelled_keys(keys)
    columns = (
        table.spelled(n) if truth else table.column(n, "number", remedies=["na"]) for n in models
    )
    lacking = np.column_stack([is_missing(column.values) for column in columns]).astype(float)
    return ModelTable(table, models, truth, score_range, lacking, items)
