"""From a path to a table, and from predictions to a file."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ermlab.core.arrays import Array
from ermlab.core.errors import InputError
from ermlab.core.files import write_file
from ermlab.io.reading import Reading
from ermlab.io.tables.delimited import read_delimited
from ermlab.io.tables.parquet import PARQUET_SUFFIXES, read_parquet
from ermlab.io.tables.table import Table
from ermlab.io.tables.workbook import read_workbook

_WORKBOOK_STARTS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]*$)")


def read_table(path: Path, reading: Reading | None = None, wanted: Sequence[str] = ()) -> Table:
    """Read delimited text, plain or gzipped, a workbook, or Parquet.

    The names of `wanted` columns help to find the right sheet and its header.
    """
    reading = reading or Reading()
    if not path.is_file():
        problem = "is no regular file" if path.exists() else "does not exist"
        raise InputError(
            f"{path} {'is a folder' if path.is_dir() else problem}. Give the path of a CSV, xlsx "
            "or Parquet file."
        )
    with path.open("rb") as file:
        start = file.read(5)
    if start == b"PAR1\x15" or path.suffix.lower() in PARQUET_SUFFIXES:
        return Table.of(read_parquet(path, reading))
    read = read_workbook if start.startswith(_WORKBOOK_STARTS) else read_delimited
    return Table.of(read(path, reading, wanted))


def write_column(path: Path, name: str, values: Array) -> None:
    """Write a CSV file of one column. Text that a spreadsheet would run gets a leading '."""
    cells = values.astype(float).tolist() if values.dtype.kind == "f" else values.tolist()
    cells = [
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells
    ]
    write_file(path, pl.DataFrame({name: cells}).write_csv().encode())
