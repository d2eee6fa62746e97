"""ermlab audit"""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from ermlab.cli import options
from ermlab.cli.console import NOT_MET, say
from ermlab.cli.models import names_model, open_model
from ermlab.cli.reading import reads_tables
from ermlab.core.errors import InputError
from ermlab.core.options import command_line
from ermlab.reports.terminal import spinner


@reads_tables
def audit(
    table: options.TableArgument,
    target: options.TargetOption,
    out: Annotated[
        Path,
        Option(
            metavar="DIR",
            callback=options.writable_folder,
            help="The folder for the report and the twins.",
        ),
    ],
    model: Annotated[
        str | None,
        Option(
            metavar="MODULE:NAME|FILE",
            help="Your estimator or what makes one, or a saved model. A fitted one needs --test. "
            "Loading a .joblib file runs its code.",
        ),
    ] = None,
    test: Annotated[
        Path | None,
        Option(metavar="TABLE", help="The held-out rows. By default, a random share of TABLE."),
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="COL|MODEL", help="The incumbent: a column of predictions, or a model."),
    ] = None,
    metric: options.MetricOption = None,
    require: options.RequireOption = None,
    accept: options.AcceptOption = None,
    threshold: Annotated[
        float | None, Option(metavar="T", help="A score of T or more is the positive class.")
    ] = None,
    positive: options.PositiveOption = None,
    by: options.ByOption = None,
    group: options.GroupOption = None,
    time: Annotated[
        str | None, Option(metavar="COL", help="Backtest by these dates or numbers.")
    ] = None,
    holdout: Annotated[
        float, Option(metavar="SHARE", help="The share of TABLE to hold out.")
    ] = 0.2,
    twins: Annotated[
        bool, Option(help="Build the twins, which show why a training error proves nothing.")
    ] = True,
    inputs: Annotated[
        str | None,
        Option(metavar="FORM", help="What your model gets: frame, numbers or matrix."),
    ] = None,
    task: options.TaskOption = None,
    y_range: options.KnownRangeOption = None,
    cap: options.CapOption = None,
    tolerance: options.ToleranceOption = None,
    domain: Annotated[
        tuple[float, float] | None,
        Option(metavar="LOW HIGH", help="A range of all features, for bounds from training rows."),
    ] = None,
    ranges: Annotated[
        list[str] | None,
        Option("--range", metavar="COL=LOW:HIGH", help="Or that of one feature. May be repeated."),
    ] = None,
    features: options.FeaturesOption = None,
    drop: options.DropOption = None,
    delta: Annotated[
        float,
        Option(
            metavar="P",
            help="The probability that a table of bounds is wrong.",
            callback=options.warn_of_confidence,
        ),
    ] = 0.05,
    seed: options.SeedOption = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Certify how good your model is on a table, compare it with others, and check the test.

    Example: ermlab audit houses.csv --target price --model sklearn.linear_model:Ridge --out report
    """
    from ermlab.workflows import auditing

    shared: dict[str, Any] = {"target": target, "test": test, "task": task and task.value}
    shared |= {"metrics": metric, "require": require or [], "accept": accept or []}
    shared |= {"threshold": threshold}
    shared |= {"positive": positive, "by": by, "group": group, "time": time, "inputs": inputs}
    shared |= {"features": features, "drop": drop, "y_range": y_range, "cap": cap}
    shared |= {"tolerance": tolerance, "domain": domain, **reading, "delta": delta}
    if holdout != auditing.HELD_OUT_SHARE:
        shared["holdout"] = holdout
    if not twins:
        shared["twins"] = False
    with redirect_stdout(sys.stderr):  # Some models report on their training.
        result = auditing.audit(
            table,
            model=model and open_model(model, "--model"),
            against=against
            and (open_model(against, "--against") if names_model(against) else against),
            range=_ranges(ranges),
            random_state=seed,
            progress=True,
            **shared,
        )
    flags = {"model": model, "against": against, "range": ranges, "seed": result.seed, "out": out}
    with spinner("Writing the report"):
        replace(result, command=command_line(["audit", table], shared | flags)).save(out)
    result.show()
    beside = "report.json and the twins' networks" if twins else "report.json"
    say(f"Wrote {out / 'report.html'}, and beside it {beside}.")
    if result.passed is False:
        raise Exit(NOT_MET)


def _ranges(flags: list[str] | None) -> dict[str, tuple[float, float]]:
    ranges: dict[str, tuple[float, float]] = {}
    for flag in flags or ():
        name, _, ends = flag.rpartition("=")
        try:
            low, high = map(float, ends.split(":"))
        except ValueError:
            name = ""
        if not name:
            raise InputError(f"--range must be like age=0:120; got {flag!r}.")
        if ranges.setdefault(name, (low, high)) != (low, high):
            raise InputError(f"--range takes one range for a column; got two for {name!r}.")
    return ranges
