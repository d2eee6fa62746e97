"""The --model option."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from ermlab.core.errors import InputError


def load_model(name: str) -> Any:
    """Return the estimator that "package.module:name" is, or makes when it is called."""
    form = "--model takes package.module:name, such as sklearn.ensemble:RandomForestRegressor"
    if ":" not in name:
        raise InputError(f"{form}; got {name!r}.")
    sys.path.insert(0, str(Path.cwd()))  # As `python -m` does, so that a local module is found.
    try:
        found = pkgutil.resolve_name(name)
        model = found() if isinstance(found, type) or not hasattr(found, "fit") else found
    except Exception as error:
        raise InputError(
            f"--model {name} could not be loaded. {type(error).__name__}: {error}. {form}; "
            "the name is an estimator, or a class or function that makes one without arguments."
        ) from error
    if model is None:
        raise InputError(f"--model {name} must return an estimator; it returned None.")
    return model
