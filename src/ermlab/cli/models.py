"""The options that name a model."""

import inspect
import pkgutil
import re
import sys
from pathlib import Path
from typing import Any

from typer import echo

from ermlab.core.errors import InputError
from ermlab.core.text import printable

_IMPORTED = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


def names_model(name: str) -> bool:
    """Return whether text names something to import or a model's file, and so no column."""
    from ermlab.workflows.auditing.models import is_model_file

    return is_model_file(name) or bool(_IMPORTED.fullmatch(name))


def open_model(name: str, flag: str) -> Any:
    """Return a saved model's path, with a warning if loading it runs code; or else import one."""
    from ermlab.workflows.auditing.models import is_model_file, is_pickle

    if not is_model_file(name) and not Path(name).is_file():
        return load_model(name, flag)
    if is_pickle(Path(name)):
        _find_local_modules()
        echo(
            printable(f"Loading {name} runs the code in it. Use only files that you trust."),
            err=True,
        )
    return Path(name)


def load_model(name: str, flag: str = "--model") -> Any:
    """Return the estimator that "package.module:name" is, or makes when it is called."""
    form = f"{flag} takes package.module:name, such as sklearn.ensemble:RandomForestRegressor"
    if ":" not in name:
        raise InputError(f"{form}; got {name!r}.")
    _find_local_modules()
    try:
        found = pkgutil.resolve_name(name)
        model = found() if _makes_model(found) else found
    except Exception as error:
        raise InputError(
            f"{flag} {name} could not be loaded. {type(error).__name__}: {error}. {form}; "
            "the name is a model, or a class or function that makes one without arguments."
        ) from error
    if model is None:
        raise InputError(f"{flag} {name} must return an estimator; it returned None.")
    return model


def _makes_model(found: Any) -> bool:
    """Return whether something is a class, or a function that needs no rows and so is no model."""
    if isinstance(found, type):
        return True
    if not callable(found) or any(
        hasattr(found, name) for name in ("fit", "predict", "graph_module", "forward")
    ):
        return False
    try:
        inspect.signature(found).bind()
    except TypeError:
        return False
    return True


def _find_local_modules() -> None:
    sys.path.insert(0, str(Path.cwd()))  # As `python -m` does.
