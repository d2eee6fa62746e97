"""From a file or a data frame to its cells. docs/tables.md has the rules.

`files` unpacks the bytes and names their format. `delimited` and `workbook` give the `rows` of a
file, `header` finds where the table starts, and `non_data_rows` what is no data. `parquet` files,
`eval_logs` and `typed` frames need none of that.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import polars as pl

from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.limits import check_unpacked_size
from ermlab.core.options import option
from ermlab.core.text import listed
from ermlab.tables.grid import Grid, Source
from ermlab.tables.options import ReadOptions
from ermlab.tables.readers import eval_logs, files, parquet, typed
from ermlab.tables.readers.delimited import read_delimited, read_json_lines
from ermlab.tables.readers.workbook import read_workbook
from ermlab.tables.table import Table

_OTHER_TABLE = re.compile(r"\.(csv|tsv|jsonl|xlsx?|feather)(\.\w+)?$", re.IGNORECASE)


def read_table(
    data: Any,
    options: ReadOptions | None = None,
    wanted: Sequence[str] = (),
    *,
    role: str = "data",
    keep_empty_rows: bool = False,
) -> Table:
    """Read a file, a pipe, standard input (-), a folder of Parquet files, or a data frame.

    The names of `wanted` columns help to find the right sheet and its header. Messages call a frame
    by its `role`, the argument that it came in. `keep_empty_rows` is for rows to predict, where a
    row of only missing values needs its answer too.
    """
    options = options or ReadOptions()
    if not isinstance(data, str | os.PathLike):
        grid, digest = typed.read_frame(data, options, role, wanted), None
    else:
        path = Path(data).expanduser()
        name = "standard input" if str(path) == "-" else path
        source = Source(name, options, wanted=wanted, keeps_empty_rows=keep_empty_rows)
        grid, digest = (_read_folder if path.is_dir() else _read_file)(path, source)
    source = grid.source
    is_used = {"sep": source.sep, "encoding": source.has_lines, "skip_rows": not source.is_typed}
    is_used["sheet"] = not (source.is_typed or source.has_lines)
    findings = [  # These are no errors: they may be meant for a second table.
        Finding("unused_option", f"{option(name)} has no effect on {source}.")
        for name, has_effect in is_used.items()
        if getattr(options, name) and not has_effect
    ]
    return Table.of(replace(grid, source=replace(source.noting(*findings), sha256=digest)))


def _read_file(path: Path, source: Source) -> tuple[Grid, str]:
    with ExitStack() as stack:
        raw = files.open_bytes(path, source, stack)
        try:
            file, form = files.unpack(raw, source, stack)
            if form == "text" and path.suffix.lower() not in parquet.SUFFIXES:
                grid = read_delimited(file, source)
            elif form == "JSON Lines":
                grid = read_json_lines(file, source)
            elif form.startswith("Inspect"):
                check_unpacked_size(source, file.seek(0, os.SEEK_END))
                file.seek(0)
                grid = eval_logs.read_inspect(file, source, is_archive=form == "Inspect's archive")
            elif form == "workbook":
                grid = read_workbook(files.on_disk(file, source, stack), source)
            else:
                form = form if form == "Feather" else "Parquet"
                scan = pl.scan_ipc if form == "Feather" else pl.scan_parquet
                part = parquet.Part(scan(files.on_disk(file, source, stack)), str(source))
                grid = parquet.read_parts([part], replace(source, form=form))
        except files.DAMAGED as error:
            what = " as a workbook or a zip archive" if isinstance(error, BadZipFile) else ""
            raise InputError(f"{source} cannot be read{what}: {error}. Save it again.") from None
        raw.seek(0)
        return grid, hashlib.file_digest(raw, "sha256").hexdigest()


def _read_folder(folder: Path, source: Source) -> tuple[Grid, str]:
    """The hash of a folder is that of the lines which `sha256sum` prints for its parts."""
    parts, others = parquet.find_parts(folder)
    if not parts:
        raise InputError(
            f"{folder} is a folder without Parquet files. Give the path of one table or log. "
            "To join CSV files, pipe them through cat, and give - as the table. To compare the "
            "models in several files, give those as the tables of ermlab rank."
        )
    if tables := [name for name in others if _OTHER_TABLE.search(str(name))]:
        raise InputError(
            f"{folder} is a folder with Parquet files and other tables, such as {listed(tables, 3)}"
            ". Give the path of one table, or of a folder with only the parts of one."
        )
    if others:
        message = f"Left out: {listed(others)} in {folder} (not Parquet)."
        source = source.noting(Finding("rows_left_out", message))
    grid = parquet.read_parts(parts, replace(source, form=f"Parquet files, {len(parts):,} in all"))
    listing = hashlib.sha256()
    for part in parts:
        with part.file.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        listing.update(os.fsencode(f"{digest}  {part.file.relative_to(folder).as_posix()}\n"))
    return grid, listing.hexdigest()
