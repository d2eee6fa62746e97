"""ermlab fit"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from ermlab.cli import options
from ermlab.cli.console import clear_errors, progress, say
from ermlab.core.files import check_output


class Kind(StrEnum):
    good = "good"
    bad = "bad"
    good_boosted = "good_boosted"
    bad_boosted = "bad_boosted"
    histogram = "histogram"
    ensemble = "ensemble"
    kernel = "kernel"


def fit(
    table: options.TableArgument,
    target: options.TargetOption,
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")],
    kind: Annotated[
        Kind, Option("--kind", metavar="KIND", help=f"One of {', '.join(Kind)}.")
    ] = Kind.good,
    task: options.TaskOption = None,
    y_range: options.YRangeOption = None,
    drop: options.DropOption = None,
    seed: options.SeedOption = None,
) -> None:
    """Fit a model on all rows of a table, and save it with its preprocessing.

    Example: ermlab fit houses.csv --target price --kind good_boosted --out price.safetensors
    """
    with clear_errors(), progress("Fitting"):
        from ermlab.io.model_files import save
        from ermlab.io.tables import read_table
        from ermlab.studies.table_models import fit_table

        check_output(out, table)
        fitted = fit_table(
            read_table(table),
            target,
            kind.value,
            task=None if task is None else task.value,
            drop=drop or (),
            y_range=y_range,
            seed=seed,
        )
        save(fitted.model, out, schema=fitted.schema)
    say(*fitted.notes, f"Wrote {out}")
