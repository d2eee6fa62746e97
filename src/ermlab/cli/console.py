"""What all commands share: progress on a terminal, and errors without a traceback."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from rich.console import Console

from ermlab.core.errors import InputError, MissingExtraError
from ermlab.core.text import printable

BAD_INPUT = 2


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


@contextmanager
def clear_errors() -> Iterator[None]:
    """Turn bad input, or a file that cannot be read or written, into a message and status 2."""
    try:
        yield
    except (InputError, MissingExtraError, OSError) as error:
        print("Error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        raise typer.Exit(BAD_INPUT) from None


@contextmanager
def progress(first_step: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows the current step on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda step: None
        return
    with Console(stderr=True).status(first_step) as status:
        yield status.update
