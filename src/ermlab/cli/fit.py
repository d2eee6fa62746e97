"""ermlab fit"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ermlab.cli.console import say
from ermlab.cli.flags import with_flags
from ermlab.cli.options import SeedOption, TableArgument, YRangeOption
from ermlab.core.files import check_output
from ermlab.reports.terminal import spinner


class Kind(StrEnum):
    good = "good"
    bad = "bad"
    good_boosted = "good_boosted"
    bad_boosted = "bad_boosted"
    histogram = "histogram"
    ensemble = "ensemble"
    kernel = "kernel"
    kernel_ensemble = "kernel_ensemble"


@with_flags()
def fit(
    table: TableArgument,
    target: str,
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")],
    kind: Annotated[
        Kind, Option("--kind", metavar="KIND", help=f"One of {', '.join(Kind)}.")
    ] = Kind.good,
    task: str | None = None,
    y_range: YRangeOption = None,
    features: list[str] | None = None,
    drop: list[str] | None = None,
    seed: SeedOption = None,
    *,
    options: dict[str, Any],
) -> None:
    """Fit a model on all rows of a table, and save it with its preprocessing.

    Example: ermlab fit houses.csv --target price --kind good_boosted --out price.safetensors
    """
    with spinner("Fitting"):
        from ermlab.model_files import save
        from ermlab.table_models.fitting import fit_table
        from ermlab.tables.dataset import Roles
        from ermlab.tables.options import ReadOptions
        from ermlab.tables.readers import read_table

        check_output(out, table)
        roles = Roles(target, task, features or (), drop or ())
        rows = read_table(table, ReadOptions(**options), [target])
        fitted = fit_table(rows, roles, kind.value, y_range=y_range, seed=seed)
        save(fitted.model, out, schema=fitted.schema)
    say(*fitted.summary, *map(str, fitted.findings), f"Wrote {out}")
