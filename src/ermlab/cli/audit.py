"""ermlab audit"""

import shlex
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Option

from ermlab.cli import options
from ermlab.cli.console import clear_errors, progress, say
from ermlab.cli.models import load_model
from ermlab.core.files import check_folder, write_files


def audit(
    table: options.TableArgument,
    target: options.TargetOption,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report and the twins.")],
    model: Annotated[
        str | None,
        Option(metavar="MODULE:NAME", help="Your unfitted estimator, or what makes one."),
    ] = None,
    test: Annotated[
        Path | None,
        Option(metavar="TABLE", help="The held-out rows. By default, a random fifth of TABLE."),
    ] = None,
    task: options.TaskOption = None,
    y_range: options.YRangeOption = None,
    drop: options.DropOption = None,
    delta: Annotated[
        float, Option(metavar="P", help="The probability that any of the intervals is wrong.")
    ] = 0.05,
    seed: options.SeedOption = None,
) -> None:
    """Build a good and a bad network that both fit a table exactly, and certify their true errors.

    Example: ermlab audit houses.csv --target price --out report
    """
    with clear_errors(), progress("Reading the table") as show:
        from ermlab.io.tables import read_table

        check_folder(out)
        rows, test_rows = read_table(table), None if test is None else read_table(test)
        rows.find(target)  # A typing error need not wait for the imports below.

        from ermlab.report.page import render_json, render_page
        from ermlab.report.terminal import print_audit
        from ermlab.studies.audit import audit as run_audit

        result = run_audit(
            rows,
            target,
            test=test_rows,
            task=None if task is None else task.value,
            drop=drop or (),
            y_range=y_range,
            model=None if model is None else load_model(model),
            delta=delta,
            seed=seed,
            progress=show,
        )

        show("Writing the report")
        flags = [("--target", target), ("--test", test), ("--task", task), ("--model", model)]
        flags += [("--drop", name) for name in drop or ()]
        words = ["ermlab", "audit", table]
        words += [word for flag in flags if flag[1] is not None for word in flag]
        words += ["--y-range", *y_range] if y_range else []
        words += ["--delta", delta, "--seed", result.seed, "--out", out]
        command = shlex.join(map(str, words))
        files = {
            "report.json": render_json(result, command),
            "report.html": render_page(result, command),
        }
        write_files(out, result.files | files)
    print_audit(result, Console())
    say(f"Wrote {out / 'report.html'}, and beside it report.json and the twins' networks.")
