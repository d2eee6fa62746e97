"""ermlab audit"""

from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Option

from ermlab.cli import options
from ermlab.cli.console import clear_errors, command_line, progress, say
from ermlab.cli.models import load_model
from ermlab.core.errors import InputError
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
    domain: Annotated[
        tuple[float, float] | None,
        Option(metavar="LOW HIGH", help="A range of all features, for bounds from training rows."),
    ] = None,
    ranges: Annotated[
        list[str] | None,
        Option("--range", metavar="COL=LOW:HIGH", help="Or that of one feature. May be repeated."),
    ] = None,
    group: options.GroupOption = None,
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

        from ermlab.report.audit_page import render_page
        from ermlab.report.pages import render_json
        from ermlab.report.terminal import print_audit
        from ermlab.studies.audit import audit as run_audit

        result = run_audit(
            rows,
            target,
            test=test_rows,
            task=None if task is None else task.value,
            drop=drop or (),
            y_range=y_range,
            domain=domain,
            ranges=dict(map(_parse_range, ranges or ())),
            group=group,
            model=None if model is None else load_model(model),
            delta=delta,
            seed=seed,
            progress=show,
        )

        show("Writing the report")
        flags = {"target": target, "test": test, "task": task, "model": model, "drop": drop}
        more = {"group": group, "y_range": y_range, "domain": domain, "range": ranges}
        last = {"delta": delta, "seed": result.seed, "out": out}
        command = command_line(["audit", table], {**flags, **more, **last})
        files = {
            "report.json": render_json(result.to_dict(), command),
            "report.html": render_page(result, command),
        }
        write_files(out, result.files | files)
    print_audit(result, Console())
    say(f"Wrote {out / 'report.html'}, and beside it report.json and the twins' networks.")


def _parse_range(flag: str) -> tuple[str, tuple[float, float]]:
    name, _, ends = flag.rpartition("=")
    try:
        low, high = map(float, ends.split(":"))
    except ValueError:
        name = ""
    if not name:
        raise InputError(f"--range must be like age=0:120; got {flag!r}.")
    return name, (low, high)
