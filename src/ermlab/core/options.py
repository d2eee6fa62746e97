"""How a message names an option: ``task=`` in Python, and ``--task`` on the command line."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_ON_COMMAND_LINE = ContextVar("on_command_line", default=False)
_HAS_READ_OPTIONS = ContextVar("has_read_options", default=True)
_OTHER_FLAGS = {"random_state": "seed", "metrics": "metric", "n_jobs": "jobs"}


@contextmanager
def naming_flags() -> Iterator[None]:
    """Make the messages that are written in this block name flags, and not Python's arguments."""
    token = _ON_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _ON_COMMAND_LINE.reset(token)


@contextmanager
def without_read_options() -> Iterator[None]:
    """Keep the messages in this block from advising options such as `na=`: estimators lack them."""
    token = _HAS_READ_OPTIONS.set(False)
    try:
        yield
    finally:
        _HAS_READ_OPTIONS.reset(token)


def pass_or_convert(advice: str, *, to: str) -> str:
    """Return `advice` on options for reading or, if the caller has none, what to convert `to`."""
    return advice if has_read_options() else f"Convert the column to {to}."


def has_read_options() -> bool:
    return _HAS_READ_OPTIONS.get()


def either(*, python: str, command_line: str) -> str:
    """Return the words that suit the caller, where the two interfaces differ."""
    return command_line if _ON_COMMAND_LINE.get() else python


def argument(name: str) -> str:
    """Return an option as the subject of a rule on its value: `delta` or `--delta`."""
    return either(python=name, command_line=flag(name))


def option(name: str, value: object = None) -> str:
    """Return an option as the caller types it, with `value` if there is one."""
    if value is None:
        return either(python=f"{name}=", command_line=flag(name))
    words = _words(name, value)
    # A code for missing values often starts with a dash, and would look like another flag.
    on_command_line = "=".join(map(shlex.quote, words)) if name == "na" else shlex.join(words)
    return either(python=f"{name}={_literal(value)}", command_line=on_command_line)


def option_like(name: str, *placeholders: str) -> str:
    """Return an option with names for its values: `y_range=(low, high)` or `--y-range LOW HIGH`."""
    values = ", ".join(placeholders)
    return either(
        python=f"{name}=({values})" if len(placeholders) > 1 else f"{name}={values}",
        command_line=" ".join([flag(name), *map(str.upper, placeholders)]),
    )


def command_line(start: Sequence[object], options: Mapping[str, object]) -> str:
    """Return the command that repeats a run. A list repeats its flag, and a tuple follows it."""
    words = ["ermlab", *map(str, start)]
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            if value is not None:
                words += _words(name, value)
    return shlex.join(words)


def python_call(function: str, arguments: Mapping[str, object]) -> str:
    """Return the call that repeats a run. The first argument is positional.

    Those that are None or empty are left out, and objects such as frames stand as variables.
    """
    words: list[str] = []
    for name, given in arguments.items():
        value = _plain(os.fspath(given) if isinstance(given, os.PathLike) else given)
        if value is not None and not (isinstance(value, list) and not value):
            written = _literal(value) if _is_literal(value) else name
            words.append(f"{name}={written}" if words else written)
    return f"ermlab.{function}({', '.join(words)})"


def flag(name: str) -> str:
    """Return an option's name on the command line."""
    return "--" + _OTHER_FLAGS.get(name, name).replace("_", "-")


def _is_literal(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_literal, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | None)


def _words(name: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return [flag(name if value else f"no_{name}")]
    return [flag(name), *map(str, value if isinstance(value, tuple) else [value])]


def _plain(value: object) -> object:
    """Return NumPy's numbers and arrays as Python's, which need no import to be written."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _literal(value: object) -> str:
    written = repr(value := _plain(value))
    return f'"{value}"' if written == f"'{value}'" and '"' not in written else written
