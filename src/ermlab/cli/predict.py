"""ermlab predict"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ermlab.cli.console import say
from ermlab.cli.flags import with_flags
from ermlab.cli.options import ModelArgument, TableArgument
from ermlab.core.files import check_output, write_file
from ermlab.core.text import count, printable
from ermlab.reports.terminal import spinner


@with_flags()
def predict(
    file: ModelArgument,
    table: TableArgument,
    out: Annotated[
        Path,
        Option(
            metavar="CSV", help="The CSV, .tsv or .parquet file to write; - for standard output."
        ),
    ],
    keep: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column to copy to the output, like a key. May be repeated."),
    ] = None,
    *,
    options: dict[str, Any],
) -> None:
    """Predict each row of a table with a saved model. Columns are matched by name.

    Example: ermlab predict price.safetensors new_houses.csv --out prices.csv
    """
    with spinner("Predicting"):
        from ermlab.table_models.predicting import as_bytes, check_format, predict_table
        from ermlab.tables.options import ReadOptions

        check_format(out)
        is_piped = _is_standard_output(out)
        if not is_piped:
            check_output(out, file, table)
        rows, findings = predict_table(file, table, ReadOptions(**options), keep or ())
        content = as_bytes(rows, out)
    if is_piped:
        sys.stdout.buffer.write(content)
        for finding in findings:
            print(printable(str(finding)), file=sys.stderr)
    else:
        write_file(out, content)
        say(*map(str, findings), f"Wrote {count(len(rows), 'prediction')} to {out}")


def _is_standard_output(path: Path) -> bool:
    """Return whether a path is -, or a name like /dev/stdout. Replacing that would erase a log."""
    with suppress(OSError, ValueError):
        if path.is_symlink() or path.parent == Path("/dev/fd"):
            return os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    return str(path) == "-"
