"""The command line. Each command imports its heavy libraries only when it runs."""

from typing import Annotated

import typer

from ermlab import __version__
from ermlab.cli.audit import audit

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(audit)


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
