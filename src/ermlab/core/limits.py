"""How large a table may be. docs/tables.md states these limits."""

from pathlib import Path

from ermlab.core.errors import InputError

MOST_ROWS = 10_000_000
MOST_COLUMNS = 10_000
MOST_CELLS = 250_000_000
MOST_SHEET_CELLS = 50_000_000  # Empty ones too, up to the last that is used.
MOST_BYTES = 4 * 2**30  # Of text or of a workbook, once unpacked.
MOST_CATEGORIES = 100  # Of one column that get an input; rarer ones are pooled.
MOST_INPUTS = 10_000
MOST_CLASSES = 100


def check_table_size(path: Path, n_rows: int, n_columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    for count, limit, things, remedy in [
        (n_rows, MOST_ROWS, "rows", "Save a random sample of the rows."),
        (n_columns, MOST_COLUMNS, "columns", "Save only the columns that matter."),
        (n_rows * n_columns, MOST_CELLS, "cells", "Save fewer rows or columns."),
    ]:
        if count > limit:
            raise InputError(
                f"A table can have at most {limit:,} {things}; {path} has {count:,} or more. "
                + remedy
            )


def check_unpacked_size(path: Path, n_bytes: int) -> None:
    if n_bytes > MOST_BYTES:
        raise InputError(
            f"A file can hold at most {MOST_BYTES // 2**30} GiB once unpacked; {path} holds more. "
            "Save it as Parquet, or save a random sample of the rows."
        )
