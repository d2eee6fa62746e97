"""ermlab certify"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from ermlab.cli import options
from ermlab.cli.console import NOT_MET, say
from ermlab.cli.reading import reads_tables
from ermlab.core.errors import InputError
from ermlab.core.options import command_line
from ermlab.reports.terminal import spinner


@reads_tables
def certify(
    table: options.TableArgument,
    truth: Annotated[str | None, Option(metavar="COL", help="The column of true values.")] = None,
    prediction: Annotated[
        list[str] | None, Option(metavar="COL", help="A column of predictions. May be repeated.")
    ] = None,
    probabilities: Annotated[
        list[str] | None,
        Option(metavar="COL,COL", help="Or one model's columns of probabilities, named by class."),
    ] = None,
    score: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Or, with no truth, a score for each item. Higher is better."),
    ] = None,
    metric: options.MetricOption = None,
    require: options.RequireOption = None,
    accept: options.AcceptOption = None,
    loss: options.LossOption = None,
    score_range: Annotated[
        tuple[float, float] | None,
        Option(metavar="LOW HIGH", help="For --score: the worst and the best that can occur."),
    ] = None,
    y_range: options.KnownRangeOption = None,
    cap: options.CapOption = None,
    tolerance: options.ToleranceOption = None,
    threshold: Annotated[
        list[str] | None,
        Option(
            metavar="[COL=]T",
            help="A prediction of T or more is the positive class. May be given for each column.",
        ),
    ] = None,
    positive: options.PositiveOption = None,
    against: Annotated[
        str | None, Option(metavar="COL", help="Bound each value minus that of this column.")
    ] = None,
    by: options.ByOption = None,
    group: options.GroupOption = None,
    time: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="Dates or numbers that order the rows, which then need not be independent.",
        ),
    ] = None,
    max_risk: Annotated[
        float | None,
        Option(
            metavar="RISK",
            help="Status 3 if a bound on --loss is above it or, with --time, it raises an alarm.",
        ),
    ] = None,
    delta: options.DeltaOption = 0.05,
    method: Annotated[
        str, Option(metavar="NAME", help="The bound: gaffke, binomial, betting, kl and others.")
    ] = "auto",
    seed: options.SeedOption = None,
    json: options.JsonOption = False,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            callback=options.writable_folder,
            help="Write certificate.html and certificate.json here.",
        ),
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The title of the page.")] = None,
    author: Annotated[str | None, Option(metavar="NAME", help="Who prepared it.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Bound the true metrics of any system, from its predictions on rows that it has never seen.

    Example: ermlab certify test.csv --truth y --prediction p --metric f1 --require "recall>=0.9"
    """
    shared: dict[str, Any] = {
        "truth": truth,
        "prediction": prediction,
        "probabilities": probabilities,
        "score": score,
    }
    shared |= {
        "metrics": metric,
        "require": require or [],
        "accept": accept or [],
        "loss": loss,
        "score_range": score_range,
    }
    shared |= {"y_range": y_range, "cap": cap, "tolerance": tolerance, "positive": positive}
    shared |= {"against": against, "by": by, "group": group, "max_risk": max_risk, **reading}
    shared |= {"time": time, "delta": delta, "title": title, "author": author}
    with spinner("Certifying"):
        from ermlab.reports.pages import as_json
        from ermlab.workflows.signoff.certifying import method_used, sign_off

        result = sign_off(
            table, threshold=_thresholds(threshold), method=method, random_state=seed, **shared
        )
        flags: dict[str, Any] = {
            "threshold": threshold,
            "method": method_used(result.entries, method),
        }
        flags |= {"seed": result.seed if result.uses_seed else seed, "out": out}
        command = command_line(["certify", table], shared | flags)
        result = replace(result, command=command)
        if out is not None:
            result.save(out)
    if json:
        print(as_json(result.to_dict()).decode(), end="")
    else:
        result.show()
        if out is not None:
            say(f"Wrote {out / 'certificate.html'}, and beside it certificate.json.")
    if result.passed is False:
        raise Exit(NOT_MET)


def _thresholds(flags: list[str] | None) -> dict[str | None, float] | None:
    """Return each named column's threshold, and under None that of all others."""
    thresholds: dict[str | None, float] = {}
    for flag in flags or ():
        name, _, written = flag.rpartition("=")
        try:
            value = float(written)
        except ValueError:
            raise InputError(f"--threshold must be like 0.5 or score=0.5; got {flag!r}.") from None
        if (earlier := thresholds.get(name or None)) not in (None, value):
            raise InputError(
                f"--threshold takes one value for a column; got {earlier} and {value}. Give each "
                "column its own as COL=T."
            )
        thresholds[name or None] = value
    return thresholds or None
