"""What the laboratory asks of a problem, and the checks that an object gives it."""

import inspect
import warnings
from typing import Any, NamedTuple, Protocol, runtime_checkable

import joblib
import numpy as np
from scipy.sparse import issparse

from ermlab.core.arrays import Array, as_array
from ermlab.core.errors import InputError
from ermlab.core.labels import as_labels

_PROBE_ROWS = 200
_TOO_FEW_TO_COMPARE = 30  # So few rows of a discrete problem can be the same twice, by chance.


@runtime_checkable
class Problem(Protocol):
    """A source of fresh rows, for `learning_curve`, `sweep` and `evaluate_measure`.

    Any object with a `sample` method is one. It need not inherit from this class. The attributes
    below are all optional. Any one of `f_star`, `bayes_risk` and `excess_losses` adds the excess
    risk to the results.

    Attributes
    ----------
    f_star : method
        ``f_star(X)`` returns the best prediction for each row: the mean label, or the most likely
        class. For two classes that are numbers, the mean label will do too.
    bayes_risk : float
        The least risk of any function.
    classes : sequence or None
        The labels that can occur, or None for regression. Without this attribute the labels and the
        kind of estimator decide, as in an audit.
    losses : method
        ``losses(y, predicted)`` returns each row's loss. By default it is the squared error, or for
        classes the 0-1 loss.
    excess_losses : method
        ``excess_losses(X, predicted)`` returns each row's expected loss, less the least possible.
    """

    def sample(self, n: int, random_state: int) -> tuple[Any, Any]:
        """Return `X` and `y`: `n` independent rows, from the same distribution at every call.

        `X` is anything that the estimator takes, such as an array, a data frame or a sparse matrix,
        with any range. `y` has one number or one class for each row.

        Parameters
        ----------
        n : int
        random_state : int
            The same seed must give the same rows, and another seed others. With `n_jobs`, a problem
            that keeps a generator of its own is refused.
        """
        ...


class Rows(NamedTuple):
    X: Any
    y: Array


def checked_rows(X: Any, y: Any, origin: str) -> Rows:
    """Return inputs in the user's own container, and one label for each. Errors name `origin`."""
    if not hasattr(X, "shape"):
        X = as_array(X, "X")
    shape = tuple(X.shape)
    if not shape or (len(shape) == 1 and as_array(X, "X").dtype.kind in "biuf"):
        raise InputError(
            f"X must have shape (rows, features); {origin} has shape {shape}. For one feature, use "
            "X[:, None]."
        )
    try:
        labels = as_labels(y, "y")
    except InputError as error:
        raise InputError(f"In {origin}, {error}") from None
    if len(labels) != shape[0]:
        raise InputError(
            f"X and y must have as many rows; in {origin}, X has shape {shape} and y has "
            f"{len(labels):,} labels."
        )
    return Rows(X.tocsr() if issparse(X) else X, labels)


def draw_sample(problem: Any, n: int, seed: int) -> Rows:
    """Return `n` rows of a problem, after checking their shapes."""
    origin = f"{type(problem).__name__}.sample({n})"
    if accepts(problem.sample, n, random_state=seed):
        drawn = problem.sample(n, random_state=seed)
    elif accepts(problem.sample, n, seed):
        drawn = problem.sample(n, seed)
    else:
        raise InputError(
            "A problem's sample must take (n, random_state); that of "
            f"{type(problem).__name__} takes {inspect.signature(problem.sample)}."
        )
    if not isinstance(drawn, tuple | list) or len(drawn) != 2:
        got = f"{len(drawn)} items" if isinstance(drawn, tuple | list) else type(drawn).__name__
        raise InputError(f"A problem's sample must return the pair (X, y); {origin} gave {got}.")
    rows = checked_rows(drawn[0], drawn[1], origin)
    if len(rows.y) != n:
        raise InputError(f"A problem's sample must return n rows; {origin} gave {len(rows.y):,}.")
    return rows


def probe(problem: Any, most_rows: int, *, in_parallel: bool) -> Rows:
    """Return a small sample, after checking the problem's methods and its use of the seed."""
    name, n = type(problem).__name__, min(most_rows, _PROBE_ROWS)
    methods = {"f_star": ["X"], "losses": ["y", "predicted"], "excess_losses": ["X", "predicted"]}
    for method, arguments in methods.items():
        found = getattr(problem, method, None)
        if found is not None and not (callable(found) and accepts(found, *arguments)):
            raise InputError(
                f"A problem's {method} must be a method that takes ({', '.join(arguments)}); that "
                f"of {name} is not. Change or rename it."
            )
    first, again, other = (draw_sample(problem, n, seed) for seed in (0, 0, 1))
    if _digest(first) != _digest(again):
        if in_parallel:
            raise InputError(
                f"With n_jobs or scheduler, sample must draw from its random_state alone; {name} "
                "gives different rows for the same one. Each worker would get a copy of its "
                "generator, and so the same rows. Draw from numpy.random.default_rng(random_state)."
            )
        warnings.warn(
            f"{name}.sample gives different rows for the same random_state. So a run cannot be "
            "repeated, and the values of a sweep get different samples. Draw from "
            "numpy.random.default_rng(random_state).",
            stacklevel=6,
        )
    elif n > _TOO_FEW_TO_COMPARE and _digest(first) == _digest(other):
        raise InputError(
            f"A problem's sample must give fresh rows for each random_state; {name} gives the same "
            "ones, so a model would be tested on its training rows. Draw from "
            "numpy.random.default_rng(random_state) or, for fixed rows, pass the pair (X, y)."
        )
    return first


def accepts(function: Any, *arguments: Any, **keywords: Any) -> bool:
    """Return whether a function's signature allows this call."""
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    except ValueError:  # A compiled function may not tell its signature.
        return not keywords
    return True


def _digest(rows: Rows) -> str:
    X = rows.X if issparse(rows.X) else np.ascontiguousarray(as_array(rows.X, "X"))
    return joblib.hash((X, rows.y))
