"""The command line. Each command imports its heavy libraries only when it runs."""

from typing import Annotated

import typer

from ermlab.cli.audit import audit
from ermlab.cli.certify import certify
from ermlab.cli.command import Command
from ermlab.cli.diagnose import diagnose
from ermlab.cli.explore import explore
from ermlab.cli.export import export
from ermlab.cli.fit import fit
from ermlab.cli.plan import plan
from ermlab.cli.predict import predict
from ermlab.cli.rank import rank
from ermlab.cli.reproduce import reproduce
from ermlab.cli.run_command import RunCommand
from ermlab.cli.threshold import threshold
from ermlab.core.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command(cls=RunCommand)(audit)
app.command(cls=RunCommand)(certify)
app.command(cls=RunCommand)(rank)
for command in (
    threshold,
    plan,
    fit,
    predict,
    export,
    diagnose,
    reproduce,
    explore,
):
    app.command(cls=Command)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ermlab {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """This model fits its training data, but does it generalize?"""
