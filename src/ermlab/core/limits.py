"""How large a table may be. docs/tables.md states these limits."""

from ermlab.core.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 250_000_000
MAX_SHEET_CELLS = 50_000_000  # Empty ones too, up to the last that is used.
MAX_BYTES = 4 * 2**30  # Of text or of a workbook, once unpacked.
MAX_LINE_BYTES = 2**26
MAX_CATEGORIES = 100  # Of one column that get an input; rarer ones are pooled.
MAX_INPUTS = 10_000
MAX_CLASSES = 100
MAX_MODELS = 1000  # In a ranking.
MAX_TARGET = 1e140  # In size. Sums of its squares stay finite, so no later step checks for that.


def check_table_size(name: object, n_rows: int, n_columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    for count, limit, things, remedy in [
        (n_rows, MAX_ROWS, "rows", "Save a random sample of the rows."),
        (n_columns, MAX_COLUMNS, "columns", "Save only the columns that matter."),
        (n_rows * n_columns, MAX_CELLS, "cells", "Save fewer rows or columns."),
    ]:
        if count > limit:
            raise InputError(
                f"A table can have at most {limit:,} {things}; {name} has {count:,} or more. "
                + remedy
            )


def check_unpacked_size(name: object, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"A file can hold at most {MAX_BYTES // 2**30} GiB once unpacked; {name} holds more. "
            "Save it as Parquet, or save a random sample of the rows."
        )


# Without `include_rows`, a report shows no bin, period or category that has fewer rows.
MIN_ROWS_SHOWN = 5
