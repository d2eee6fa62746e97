"""Printing, and ending on an error or on Ctrl-C without a traceback."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event
from typing import NoReturn

import typer
from rich.console import Console

from ermlab.core.errors import InputError, MissingExtraError
from ermlab.core.text import printable

BAD_INPUT = 2
NOT_MET = 3
INTERRUPTED = 130
_INTERRUPTION = "Interrupted. No output is left half written."
_interrupted = Event()


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


@contextmanager
def clear_errors() -> Iterator[None]:
    """Turn bad input, a file that cannot be read or written, and Ctrl-C into a message."""
    try:
        yield
        print(end="", flush=True)
    except BrokenPipeError:
        raise  # As into `head`. Typer ends quietly.
    except (InputError, MissingExtraError, OSError) as error:
        _stop(f"Error: {error}", BAD_INPUT)
    except MemoryError:
        _stop("Error: the memory ran out. Use fewer rows or columns, or more memory.", BAD_INPUT)
    except KeyboardInterrupt:
        _interrupted.set()
        _stop(_INTERRUPTION, INTERRUPTED)


def own_process() -> None:
    """Make the settings that concern a whole process, and so are not a library's to make."""
    sys.unraisablehook = _heed_lost_interrupt
    atexit.register(_skip_teardown)  # The first to be registered runs last.
    atexit.register(gc.freeze)  # Or the collector would scan every module once more.
    # joblib replaces a worker whose memory has grown, and no task is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Spare the collector the many objects of large libraries, which would cost it a second."""
    n_modules = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > n_modules:
            gc.freeze()
        gc.enable()


def _skip_teardown() -> None:
    """After Ctrl-C, end before Python takes modules apart. A half-loaded one may crash there."""
    if _interrupted.is_set():
        os._exit(INTERRUPTED)


def _heed_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """End on a Ctrl-C that Python cannot raise, as in the callbacks of Numba's compiler."""
    if _interrupted.is_set():
        return  # A half-built object fails to clean up.
    if not isinstance(lost.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(lost)
        return
    Console(stderr=True).show_cursor()
    print(_INTERRUPTION, file=sys.stderr, flush=True)
    os._exit(INTERRUPTED)


def _stop(message: str, status: int) -> NoReturn:
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    try:
        print(end="", flush=True)
    except OSError:
        with suppress(OSError):
            sys.stdout.close()  # Or Python would fail to write it once more, as it ends.
    raise typer.Exit(status) from None
