"""ermlab certify"""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from ermlab.cli import flags
from ermlab.cli.console import NOT_MET
from ermlab.cli.options import ConfigOption, JsonOption, TableArgument, VerboseOption
from ermlab.cli.run_command import deliver
from ermlab.reports.terminal import spinner
from ermlab.workflows.options import SignOffOptions


@flags.with_flags(SignOffOptions)
def certify(
    table: TableArgument,
    options: dict[str, Any],
    json: JsonOption = False,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A folder for the certificate. It replaces any earlier run."),
    ] = None,
    config: ConfigOption = None,  # `RunCommand` has read it.
    verbose: VerboseOption = False,
) -> None:
    """Bound the true metrics of any system, from its predictions on rows that it has never seen.

    Example: ermlab certify test.csv --truth y --prediction p --metric f1 --require "recall>=0.9"
    """
    with spinner("Certifying"):
        from ermlab.workflows.sign_off import sign_off

        read: dict[str, Any] = {"threshold": flags.thresholds(options.get("threshold"))}
        result = sign_off(table, **options | read)
    deliver(result, ["certify", table], options, out, as_json=json, verbose=verbose)
    if result.passed is False:
        raise Exit(NOT_MET)
