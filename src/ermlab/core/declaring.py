"""Options that are declared once, as the fields of a dataclass.

That declaration gives a function its arguments and docstring, a command its flags, the manual its
reference, and a result the call that repeats it.
"""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import MISSING, dataclass, fields
from functools import wraps
from typing import Any, ParamSpec, TypeVar

_INDENTED: dict[str, Any] = {"width": 96, "initial_indent": " " * 4, "subsequent_indent": " " * 4}

P = ParamSpec("P")
Options = TypeVar("Options")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Flag:
    """Annotates a field with what it means, and with how the command line takes it.

    Attributes
    ----------
    metavar : str
        What stands for the value in the help; empty for a switch.
    kind : type or None
        The type of the flag's value, or a list if it may be repeated. None if there is no flag.
    """

    metavar: str
    help: str
    kind: Any = str


def declarations(options: Any) -> dict[str, tuple[Flag, Any]]:
    """Return each option of a dataclass with its default, which is MISSING if it is required."""
    return {f.name: (f.type.__metadata__[0], f.default) for f in fields(options)}  # type: ignore[union-attr]


def given(options: Any) -> dict[str, Any]:
    """Return the options that differ from their defaults."""
    values = ((name, getattr(options, name), d) for name, (_, d) in declarations(options).items())
    return {
        name: value
        for name, value, default in values
        if default is MISSING or type(value) is not type(default) or value != default
    }


def takes_options(
    options: Callable[P, Options],
) -> Callable[[Callable[[Options], Result]], Callable[P, Result]]:
    """Turn a function of one object of options into a function of those options themselves."""

    def decorate(function: Callable[[Options], Result]) -> Callable[P, Result]:
        @wraps(function)
        def called(*args: P.args, **kwargs: P.kwargs) -> Result:
            return function(options(*args, **kwargs))

        declared = inspect.signature(options).parameters
        bases = getattr(options, "__mro__", ())  # A function's own options come before shared ones.
        names = dict.fromkeys(name for base in bases for name in inspect.get_annotations(base))
        parameters = sorted((declared[n] for n in names if n in declared), key=lambda p: p.kind)
        typed = [p.replace(annotation=p.annotation.__origin__) for p in parameters]
        called.__signature__ = inspect.signature(function).replace(parameters=typed)  # type: ignore[attr-defined]
        lines = [inspect.getdoc(function) or "", "", "Parameters", "-" * 10]
        for p in parameters:
            lines += [p.name, *textwrap.wrap(p.annotation.__metadata__[0].help, **_INDENTED)]
        called.__doc__ = "\n".join(lines)
        return called

    return decorate
