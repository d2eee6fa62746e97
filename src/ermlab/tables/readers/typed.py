"""JSON records and data frames, whose columns have names and types already."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from ermlab.core.arrays import Ints, as_decimals
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.frames import as_pandas_or_polars, is_frame
from ermlab.core.limits import check_table_size
from ermlab.tables.grid import Grid, Source
from ermlab.tables.options import ReadOptions

_RECORDS_AT_A_TIME = 2000


def read_records(records: Iterator[tuple[int, dict[str, Any]]], source: Source) -> Grid:
    """Return a table of records with their lines. A key that a record lacks is a missing value."""
    names: dict[str, Any] = {}
    frames, lines, n_rows = [], [], 0
    while some := dict(islice(records, _RECORDS_AT_A_TIME)):
        for record in some.values():
            names |= record
        check_table_size(source, n_rows := n_rows + len(some), len(names))
        columns = (_from_objects([row.get(name) for row in some.values()]) for name in names)
        lines.append(np.array(list(some)))
        frames.append(pl.DataFrame([lines[-1], *columns], list(map(str, range(len(names) + 1)))))
    frame = pl.concat(frames, how="diagonal_relaxed").drop("0")
    return typed_grid(source, zip(names, frame, strict=True), np.concatenate(lines))


def read_frame(frame: Any, options: ReadOptions, role: str) -> Grid:
    """Return the columns of a data frame. A pandas index is read too, but is no feature."""
    if not is_frame(frame := as_pandas_or_polars(frame)):
        remedy = f"{role}.collect()" if isinstance(frame, pl.LazyFrame) else "a table with names"
        if role == "test":
            remedy += ", or leave it out to hold out a random fifth"
        raise InputError(
            f"{role} must be a path, or a pandas or polars DataFrame; got "
            f"{type(frame).__name__}. Pass {remedy}."
        )
    name = "the data frame" if role == "data" else f"the {role} frame"
    source = Source(name, options, "a data frame, with rows counted from 0")
    check_table_size(source, *frame.shape)
    names = [str(name) for name in frame.columns]
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"Column names must differ; {source} has {twice[0]!r} twice. Rename one.")
    is_polars = isinstance(frame, pl.DataFrame)
    columns = dict(
        zip(names, frame if is_polars else (_from_pandas(c) for _, c in frame.items()), strict=True)
    )
    index = (
        {}
        if is_polars
        else {n: cells for n, cells in _index_levels(frame.index) if n not in columns}
    )
    grid = typed_grid(source, (columns | index).items(), np.arange(len(frame)))
    return replace(grid, unnamed=list(index))


def _index_levels(index: Any) -> Iterator[tuple[str, pl.Series]]:
    """Yield the levels that may say how rows are related: all but unnamed ones that never repeat.

    They are named as by `reset_index`.
    """
    for k, name in enumerate(index.names):
        level = index.get_level_values(k)
        if name is not None or level.dtype.kind == "M" or not level.is_unique:
            unnamed = "index" if index.nlevels == 1 else f"level_{k}"
            yield unnamed if name is None else str(name), _from_pandas(level.to_series())


def typed_grid(source: Source, columns: Iterable[tuple[str, pl.Series]], lines: Ints) -> Grid:
    named = {}
    for name, cells in columns:
        if cells.dtype == pl.Duration:
            cells = cells.dt.total_microseconds() / 1e6
            note = Finding("number_format", f"{name!r} is read in seconds.", (name,))
            source = source.noting(note)
        elif re.match("[-+]", getattr(cells.dtype, "time_zone", None) or ""):
            cells = cells.dt.convert_time_zone("UTC")
        elif str(cells.dtype) == "Float16":  # By way of the decimals that it prints as.
            cells = pl.Series(as_decimals(cells.to_numpy()), nan_to_null=True)
        named[name] = cells.alias("cells")
    return Grid(source=replace(source, is_typed=True), columns=named, lines=lines)


def _from_pandas(column: Any) -> pl.Series:
    """Convert one column. polars' own converter needs pyarrow, and refuses mixed columns."""
    is_missing, has_zone = column.isna().to_numpy(bool), hasattr(column.dtype, "tz")
    known = column[~is_missing].dt.tz_convert(None) if has_zone else column[~is_missing]
    values = known.infer_objects().to_numpy()
    if values.dtype.kind in "mM":
        series = pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    elif values.dtype.kind in "biuf":
        series = pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False))
    else:
        series = _from_objects(values.tolist())
    if has_zone:
        series = series.dt.replace_time_zone("UTC")
    elif column.dtype.name == "category":
        spelled = series.cast(pl.String)
        if series.dtype.is_float():  # pandas makes floats of integers if one is missing.
            spelled = spelled.str.strip_suffix(".0")
        series = spelled.cast(pl.Categorical)
    if not is_missing.any():
        return series
    return series.gather(pl.Series(np.cumsum(~is_missing) - 1).set(pl.Series(is_missing), None))


def _from_objects(values: list[Any]) -> pl.Series:
    """Return Python's values in their own type if they share one, and else as text."""
    types = {kind.__name__ for kind in set(map(type, values))} - {"NoneType"}
    if types <= {"int", "float"} or types in ({"bool"}, {"date"}, {"time"}):
        series = pl.Series(values, dtype=pl.Float64 if "float" in types else None, strict=False)
        if series.null_count() == values.count(None):
            return series
    raw = (v if isinstance(v, bytes | None) else str(v).encode(errors="replace") for v in values)
    return pl.Series([v if v is None else v.decode(errors="backslashreplace") for v in raw])
