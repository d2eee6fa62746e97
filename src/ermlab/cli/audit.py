"""ermlab audit"""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Argument, Option

from ermlab.cli.console import clear_errors, progress
from ermlab.cli.models import load_model
from ermlab.core.text import printable


class Task(StrEnum):
    regression = "regression"
    classification = "classification"


def audit(
    table: Annotated[Path, Argument(metavar="TABLE", help="A CSV or Parquet file.")],
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for report.html and report.json.")],
    model: Annotated[
        str | None,
        Option(metavar="MODULE:NAME", help="Your unfitted estimator, or what makes one."),
    ] = None,
    test: Annotated[
        Path | None,
        Option(metavar="TABLE", help="The held-out rows. By default, a random fifth of TABLE."),
    ] = None,
    task: Annotated[
        Task | None,
        Option(
            metavar="KIND", help="regression or classification. By default, as the target looks."
        ),
    ] = None,
    y_range: Annotated[
        tuple[float, float] | None,
        Option(
            metavar="LOW HIGH",
            help="A range that holds every possible label. By default, labels and predictions are "
            "clipped to the training range.",
        ),
    ] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="COL", help="A column to leave out. May be repeated.")
    ] = None,
    delta: Annotated[
        float, Option(metavar="P", help="The probability that any of the intervals is wrong.")
    ] = 0.05,
    seed: Annotated[
        int | None, Option(metavar="N", help="Repeats an earlier run. By default, a fresh one.")
    ] = None,
) -> None:
    """Build a good and a bad network that both fit a table exactly, and certify their true errors.

    Example: ermlab audit houses.csv --target price --out report
    """
    with clear_errors(), progress("Reading the table") as show:
        from ermlab.io.files import check_folder, write_files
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
        options = [("--target", target), ("--test", test), ("--task", task), ("--model", model)]
        options += [("--drop", name) for name in drop or ()]
        words = ["ermlab", "audit", table]
        words += [word for option in options if option[1] is not None for word in option]
        words += ["--y-range", *y_range] if y_range else []
        words += ["--delta", delta, "--seed", result.seed, "--out", out]
        command = shlex.join(map(str, words))
        write_files(
            out,
            {
                "report.json": render_json(result, command),
                "report.html": render_page(result, command),
            },
        )
    print_audit(result, Console())
    print(printable(f"Wrote {out / 'report.html'} and {out / 'report.json'}"))
