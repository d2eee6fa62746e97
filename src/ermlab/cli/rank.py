"""ermlab rank"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from ermlab.cli import flags
from ermlab.cli.console import NOT_MET
from ermlab.cli.options import ConfigOption, JsonOption, VerboseOption
from ermlab.cli.run_command import deliver
from ermlab.reports.terminal import spinner
from ermlab.workflows.options import RankOptions


@flags.with_flags(RankOptions)
def rank(
    table: Annotated[
        list[Path],
        Argument(metavar="TABLE...", help="One table, a table or log for each model, or a folder."),
    ],
    options: dict[str, Any],
    json: JsonOption = False,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A folder for the ranking. It replaces any earlier run."),
    ] = None,
    config: ConfigOption = None,  # `RunCommand` has read it.
    verbose: VerboseOption = False,
) -> None:
    """Find the models that may be the best, and an interval for each one's rank.

    Example: ermlab rank logs --out ranks
    """
    with spinner("Ranking"):
        from ermlab.workflows import ranking

        read: dict[str, Any] = {"threshold": flags.thresholds(options.get("threshold"))}
        result = ranking.rank(table, **options | read)
    deliver(result, ["rank", *table], options, out, as_json=json, verbose=verbose)
    if result.is_in_doubt:
        raise Exit(NOT_MET)
