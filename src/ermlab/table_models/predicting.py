"""Predicting the rows of a table with a model from a file."""

import io
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ermlab.core.arrays import Array, Floats
from ermlab.core.blocks import slices
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.core.text import with_formula_guard
from ermlab.kernels.ensemble.estimators import takes_columns
from ermlab.kernels.ensemble.inputs import ParsedColumns
from ermlab.model_files import load_with_schema
from ermlab.networks import ReluNetwork
from ermlab.tables import new_rows
from ermlab.tables.column_findings import number_formats
from ermlab.tables.encoding import Encoder, NumberEncoder
from ermlab.tables.options import ReadOptions
from ermlab.tables.parsing.cells import is_value
from ermlab.tables.readers import parquet, read_table
from ermlab.tables.schema import Schema
from ermlab.tables.table import Table

_VALUES_AT_A_TIME = 2**24
_OTHER_SUFFIXES = "xlsx xls ods gz bz2 xz zip json jsonl ndjson feather arrow"


def predict_table(
    file: Path, path: Path, reading: ReadOptions, keep: Sequence[str] = ()
) -> tuple[pl.DataFrame, list[Finding]]:
    """Return one row for each row of a table, and findings on what had to be guessed.

    A row holds the columns to `keep`, as the table has them, and a saved model's prediction.
    """
    model, schema = load_with_schema(file)
    if by_columns := takes_columns(model, schema):
        schema = schema or model.features_.schema
    wanted = input_names(model, None) or []
    if schema is not None:
        wanted = [column.name for column in schema.encoder.columns]
        reading = replace(reading, na=(*reading.na, *schema.na))
        if reading.header is None:
            reading = replace(reading, header=schema.n_positions is None)
    table = read_table(path, reading, wanted, keep_empty_rows=True)
    if not len(table):
        raise InputError(f"{table.origin} must have at least one row below the column names.")
    if not wanted and reading.header is None:
        _check_first_row(table)
    kept = {name: _as_it_stands(table, name) for name in table.choose_all(keep)}
    layout = schema or Schema("", _as_numbers(model, table, kept))
    encoder, table = layout.encoder, new_rows.as_in_training(table, layout)

    columns = new_rows.read_features(table, layout)
    findings = [*table.grid.findings, *number_formats(columns.values())]
    for column in encoder.columns:
        if schema is None:
            table.complete(columns[column.name], f"{file} holds no rule for gaps")
        findings += new_rows.unknown_values(table.origin, column, columns[column.name])

    if by_columns:
        values = model.predict(ParsedColumns(columns))
    else:
        parts = slices(len(table), _VALUES_AT_A_TIME // len(encoder.inputs))
        values = np.concatenate([_predict(model, encoder.encode(columns, rows)) for rows in parts])
    predictions = _as_columns(values)
    if twice := [name for name in kept if name in predictions]:
        raise InputError(
            f"The output has a column {twice[0]!r} of its own, so {option('keep')} cannot carry "
            f"one. Rename it in {table.origin}."
        )
    return pl.DataFrame(kept | predictions), findings


def _check_first_row(table: Table) -> None:
    """Refuse to guess whether the first row holds names: all predictions would shift by one."""
    grid = table.grid
    if grid.source.is_typed or grid.unnamed:
        return
    first = [str(cells[0]) for cells in grid.columns.values()]
    if grid.has_header:
        is_in_doubt = any(map(is_value, table.names))
    else:
        is_in_doubt = first == [str(k) for k in range(len(first))]  # As pandas names columns.
    if is_in_doubt:
        raise InputError(
            f"The first row of {table.origin} may hold names or data, and this model was saved "
            f"without names that would tell. Pass {option('header', True)} or "
            f"{option('header', False)}."
        )


def _as_it_stands(table: Table, name: str) -> pl.Series:
    cells = table.grid.columns[name]
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        raise InputError(
            f"{option('keep')} takes numbers, dates or text; {name!r} holds {cells.dtype}."
        )
    return cells if table.grid.source.is_typed else cells.replace("", None)


def _as_columns(values: Array) -> dict[str, pl.Series]:
    """Return a column for each target."""
    if values.ndim == 1:
        return {"prediction": pl.Series(values.tolist())}
    return {f"prediction {k}": pl.Series(column.tolist()) for k, column in enumerate(values.T, 1)}


def _predict(model: Any, X: Floats) -> Array:
    if isinstance(model, ReluNetwork):
        return model.predict(X) if model.classes is None else model.predict_classes(X)
    if hasattr(model, "feature_names_in_"):
        return model.predict(pl.DataFrame(dict(zip(model.feature_names_in_, X.T, strict=True))))
    return model.predict(X)


def input_names(model: Any, schema: Schema | None) -> list[str] | None:
    """Return what each input of a saved model is, if the file says."""
    if schema is not None:
        return schema.inputs
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names", None))
    return None if names is None else list(names)


def _as_numbers(model: Any, table: Table, kept: Collection[str]) -> Encoder:
    """Return the encoder of a model that was saved from Python: numbers, with none missing."""
    n_features = model.n_features if isinstance(model, ReluNetwork) else model.n_features_in_
    names = input_names(model, None) or table.names
    if len(names) > n_features:  # A key that is kept need not be a feature.
        names = [name for name in names if name not in kept]
    if len(names) != n_features:
        raise InputError(
            f"This model was saved without column names, so the table must hold just its "
            f"{n_features} features, in order; {table.origin} has {len(names)} columns"
            f"{' besides those to keep' if kept else ''}."
        )
    return Encoder(tuple(NumberEncoder(name, math.nan, marks_gaps=False) for name in names), {})


def check_format(path: Path) -> None:
    """Refuse a name that promises a format which `as_bytes` does not write."""
    if path.suffix.lower()[1:] in _OTHER_SUFFIXES.split():
        raise InputError(
            f"Predictions are written as .csv, .tsv or .parquet; got {path}. End it in one."
        )


def as_bytes(frame: pl.DataFrame, path: Path) -> bytes:
    """Return Parquet or TSV if the name says so, and else CSV. No text runs as a formula."""
    file = io.BytesIO()
    if path.suffix.lower() in parquet.SUFFIXES:
        frame.write_parquet(file)
    else:
        separator = "\t" if path.suffix.lower() in (".tsv", ".tab") else ","
        texts = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
        frame = frame.with_columns(texts.map_elements(with_formula_guard, pl.String))
        frame.rename(with_formula_guard).write_csv(file, separator=separator)
    return file.getvalue()
