"""Parquet and Feather files, and folders of Parquet files as Spark, Hive and Dask write them."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from ermlab.core.errors import InputError
from ermlab.core.limits import check_table_size
from ermlab.core.text import listed, natural_order
from ermlab.tables.grid import Grid, Source
from ermlab.tables.readers.typed import typed_grid

PANDAS_INDEX = r"^__(?:index_level_\d+|null_dask_index)__$"
SUFFIXES = ".parquet", ".pq", ".parq"
_LOGS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}


@dataclass(frozen=True)
class Part:
    """A file or its scan, its name in messages, and the columns from folders like year=2020."""

    file: Any
    name: str
    partition: Mapping[str, str | None] = field(default_factory=dict)

    def collect(self, query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
        """Return the frame that a query gives. The partition's columns are text."""
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"  # Or an offset of +05:30 is a panic.
        rows = pl.scan_parquet(self.file, glob=False) if isinstance(self.file, Path) else self.file
        try:
            added = {k: v for k, v in self.partition.items() if k not in rows.collect_schema()}
            rows = rows.with_columns(pl.lit(v, pl.String).alias(k) for k, v in added.items())
            return query(rows).collect()
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0].rstrip(".")
            is_decimal = "precision" in cause
            cause += (
                ". Save its decimals as floats." if is_decimal else ". Save it as Parquet again."
            )
            raise InputError(f"{self.name} cannot be read: {cause}") from None

    def __len__(self) -> int:
        return int(self.collect(lambda rows: rows.select(pl.len())).item())


def find_parts(folder: Path) -> tuple[list[Part], list[str]]:
    """Return a folder's Parquet files, by their name or first bytes, and the names of others."""
    parts, others = [], []
    for file in _files(folder, set()):
        with file.open("rb") as content:
            if content.read(4) != b"PAR1" and file.suffix.lower() not in SUFFIXES:
                others.append(str(file.relative_to(folder)))
                continue
        names = file.relative_to(folder).parent.parts
        pairs = (map(unquote, name.split("=", 1)) for name in names if "=" in name)
        parts.append(
            Part(file, str(file), {k: None if v[:7] == "__HIVE_" else v for k, v in pairs})
        )
    for root in {root for part in parts for root in part.file.resolve().parents}:
        for kind in (kind for kind, log in _LOGS.items() if any(root.glob(log))):
            raise InputError(
                f"{folder} holds files of the {kind} table {root}, which keeps deleted and "
                "superseded rows too. Save the table as plain Parquet in another folder."
            )
    return parts, others


def _files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Yield files in order, through links. As in Spark, names that start with _ or . are none."""
    for path in sorted(folder.iterdir(), key=lambda path: natural_order(path.name)):
        if path.name[0] in "_." and "=" not in path.name:
            continue
        if not path.exists() or path.resolve() in seen:
            raise InputError(f"{path} is a broken link, or a second way to some files. Remove it.")
        seen.add(path.resolve())
        yield from _files(path, seen) if path.is_dir() else [path] if path.is_file() else []


def read_parts(parts: list[Part], source: Source) -> Grid:
    """Return the rows of all parts, whose size is known before they are read."""
    headers = [part.collect(lambda rows: rows.head(0)).columns for part in parts]
    for part, own in zip(parts, headers, strict=True):
        if lone := listed(sorted(set(own) ^ set(headers[0]))):
            cause = f"only one of {parts[0].name} and {part.name} has {lone}"
            raise InputError(f"Give all files the same columns; {cause}.")
    check_table_size(source, n_rows := sum(map(len, parts)), len(headers[0]))
    frames = {p.name: p.collect(lambda rows: rows) for p in parts}
    names = frames[parts[0].name].columns
    columns = {n: _joined({file: frame[n] for file, frame in frames.items()}) for n in names}
    index = [name for name in names if re.match(PANDAS_INDEX, name)]
    stored = [columns.pop(name) for name in index]
    # As in a frame, an index without a name counts if it may say how the rows are related.
    is_telling = any(cells.dtype.is_temporal() or cells.is_duplicated().any() for cells in stored)
    if is_telling and len(stored) == len(parts) == 1 and "index" not in columns:
        columns["index"], index = stored[0], ["index"]
    grid = typed_grid(source, columns.items(), np.arange(n_rows) + 1)
    return replace(grid, unnamed=[*index, *grid.unnamed])


def _joined(pieces: dict[str, pl.Series]) -> pl.Series:
    """Join the pieces of a column. Their types may differ only if no value changes its meaning."""
    types = {file: cells.dtype for file, cells in pieces.items() if cells.count()}
    is_mixed = len(set(types.values())) > 1 and not all(t.is_integer() for t in types.values())
    for file, own in types.items() if is_mixed else ():
        is_whole = own.is_integer() and (pieces[file].cast(float).abs() < 2**53).all()
        if not is_whole and own != pl.Float64:
            other = next(other for other in types if types[other] != own)
            raise InputError(
                f"A column must have one type; {pieces[file].name!r} holds {own} in {file}, and "
                f"{types[other]} in {other}. Convert one of them."
            )
    known = (c if c.count() or not types else pl.Series([None] * len(c)) for c in pieces.values())
    return pl.concat([c.to_frame("cells") for c in known], how="vertical_relaxed").to_series()
