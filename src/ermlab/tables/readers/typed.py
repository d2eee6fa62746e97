"""JSON records and data frames, whose columns have names and types already."""

import re
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from ermlab.core.arrays import Ints, as_decimals
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.frames import as_frame, as_pandas_or_polars, is_frame
from ermlab.core.limits import check_table_size
from ermlab.tables.grid import Grid, Source
from ermlab.tables.options import ReadOptions
from ermlab.tables.readers import nested

_RECORDS_AT_A_TIME = 2000


def read_records(records: Iterator[tuple[int, dict[str, Any]]], source: Source) -> Grid:
    """Return a table of records with their lines. A key that a record lacks is a missing value."""
    names: dict[str, Any] = {}
    frames, lines, n_rows, inner = [], [], 0, set[str]()
    flat = ((line, nested.with_fields(record, inner, source.wanted)) for line, record in records)
    while some := dict(islice(flat, _RECORDS_AT_A_TIME)):
        for record in some.values():
            names |= record
        check_table_size(source, n_rows := n_rows + len(some), len(names))
        columns = (_from_objects([row.get(name) for row in some.values()]) for name in names)
        lines.append(np.array(list(some)))
        frames.append(pl.DataFrame([lines[-1], *columns], list(map(str, range(len(names) + 1)))))
    frame = pl.concat(frames, how="diagonal_relaxed").drop("0")
    grid = typed_grid(source, zip(names, frame, strict=True), np.concatenate(lines))
    return replace(grid, unnamed=[name for name in names if name in inner])


def read_frame(frame: Any, options: ReadOptions, role: str, wanted: Sequence[str] = ()) -> Grid:
    """Return the columns of a data frame. A pandas index is read too, but is no feature."""
    if not is_frame(frame := as_pandas_or_polars(as_frame(frame))):
        remedy = ", or leave it out to hold out a random fifth" * (role == "test")
        raise InputError(
            f"{role} must be a path, a data frame or a dict of columns; got "
            f"{type(frame).__name__}. Pass a table with names{remedy}."
        )
    name = "the data frame" if role == "data" else f"the {role} frame"
    source = Source(name, options, "a data frame, with rows counted from 0", wanted=wanted)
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
    return replace(grid, unnamed=[*index, *grid.unnamed])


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
    named, inner = {}, dict[str, pl.Series]()
    for name, cells in columns:
        if cells.dtype in (pl.Struct, pl.Object) or any(
            w.startswith(f"{name}.") for w in source.wanted
        ):
            inner |= _fields(name, cells, source)
        if cells.dtype == pl.Object:
            cells = _from_objects(cells.to_list())
        elif cells.dtype == pl.Binary:
            cells = pl.Series(list(map(_spelled_bytes, cells)), dtype=pl.String)
        elif (
            cells.dtype == pl.Datetime("ns")
            and cells.cast(pl.Int64).abs().is_in([2**63 - 1, -(2**63)]).any()
        ):
            raise InputError(
                f"Column {name!r} of {source} has a date outside the years 1678 to 2262, which "
                "nanoseconds cannot hold. Save it in microseconds, and not as INT96."
            )
        elif cells.dtype == pl.Duration:
            per_second = {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(cells.dtype, "time_unit", "")]
            cells = cells.cast(pl.Int64) / per_second
            note = Finding("number_format", f"{name!r} is read in seconds.", (name,))
            source = source.noting(note)
        elif re.match("[-+]", getattr(cells.dtype, "time_zone", None) or ""):
            cells = cells.dt.convert_time_zone("UTC")
        elif str(cells.dtype) == "Float16":  # By way of the decimals that it prints as.
            cells = pl.Series(as_decimals(cells.to_numpy()), nan_to_null=True)
        named[name] = cells.alias("cells")
    inner = {name: cells for name, cells in inner.items() if name not in named}
    source = replace(source, is_typed=True)
    return Grid(source=source, columns=named | inner, lines=lines, unnamed=list(inner))


def _fields(name: str, cells: pl.Series, source: Source) -> Mapping[str, pl.Series]:
    """Return the fields within a column of structs, dicts or lists."""
    if not len(cells) or not (cells.dtype.is_nested() or cells.dtype == pl.Object):
        return {}
    known = set[str]()
    rows = [nested.with_fields({name: cell}, known, source.wanted) for cell in cells.to_list()]
    return {
        key: _from_objects([row.get(key) for row in rows]).alias("cells") for key in sorted(known)
    }


def _spelled_bytes(cell: bytes | None) -> str | None:
    """Return bytes as their text or else, like a UUID, in hexadecimal."""
    if cell is None:
        return None
    written = cell.decode(errors="replace")
    if written.isprintable() and "\ufffd" not in written:
        return written
    return str(uuid.UUID(bytes=cell)) if len(cell) == 16 else f"0x{cell.hex()}"


def _from_pandas(column: Any) -> pl.Series:
    """Convert one column. polars' own converter needs pyarrow, and refuses mixed columns."""
    is_missing, has_zone = column.isna().to_numpy(bool), hasattr(column.dtype, "tz")
    known = column[~is_missing].dt.tz_convert(None) if has_zone else column[~is_missing]
    values = known.infer_objects().to_numpy()
    if values.dtype.kind in "mM":
        unit = "ns" if values.dtype == "m8[ns]" else "us"
        series = pl.Series(values.astype(f"{values.dtype.kind}8[{unit}]"))
    elif values.dtype.kind in "biuf":
        series = pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False))
    elif len(values) and isinstance(values[0], dict):
        cells = np.where(is_missing, np.array(None), column.to_numpy()).tolist()
        return pl.Series(cells, dtype=pl.Object)
    else:
        series = _from_objects(values.tolist())
    if has_zone:
        series = series.dt.replace_time_zone("UTC")
    elif column.dtype.name == "category":
        spelled = series.cast(pl.String)
        if series.dtype.is_float():  # pandas makes floats of integers if one is missing.
            spelled = spelled.str.strip_suffix(".0")
        series = spelled.cast(pl.Categorical)
        if column.dtype.ordered:
            ranks = pl.Series(known.cat.codes.to_numpy())
            series = spelled.cast(pl.Enum(spelled[ranks.arg_sort()].unique(maintain_order=True)))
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
