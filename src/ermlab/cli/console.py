"""What all commands share: progress on a terminal, and errors without a traceback."""

import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import typer
from rich.console import Console

from ermlab.core.errors import InputError, MissingExtraError
from ermlab.core.text import printable

BAD_INPUT = 2
NOT_MET = 3


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def command_line(start: Sequence[object], flags: Mapping[str, object]) -> str:
    """Return the words that repeat a run. A list repeats its flag, and a tuple follows it."""
    words: list[object] = ["ermlab", *start]
    for name, given in flags.items():
        for value in given if isinstance(given, list) else [given] * (given is not None):
            words += [
                f"--{name.replace('_', '-')}",
                *(value if isinstance(value, tuple) else [value]),
            ]
    return shlex.join(map(str, words))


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
