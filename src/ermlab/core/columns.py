"""Checks of the columns of an array or of a data frame, before they become floats."""

from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ermlab.core.arrays import Array
from ermlab.core.errors import InputError
from ermlab.core.frames import as_pandas_or_polars, is_frame

_TEXT, _TIMES = str | bytes, date | time | timedelta | np.datetime64 | np.timedelta64
_EXACT_INTEGERS = 2**53


def require_number_columns(X: Any, name: str = "X") -> None:
    """Refuse text, dates and whatever else is no number, and name the column."""
    if hasattr(X, "collect") and not hasattr(X, "shape"):
        raise InputError(f"{name} must be in memory; got a lazy frame. Pass {name}.collect().")
    if np.ma.is_masked(X):
        raise InputError(f"{name} must have no masked values; it has. Fill in or remove them.")
    for label, column in _columns(X, skip="biuf"):
        values = column[::-1] if column.dtype == object else column[:1]
        for value in {type(value): value for value in values}.values():  # The first of each type.
            if isinstance(value, _TIMES):
                remedy = "Convert it to a number, such as the days since some date, or drop it."
            elif isinstance(value, _TEXT) or (is_frame(X) and not _is_number_or_none(value)):
                remedy = "Encode it as numbers, as scikit-learn's OneHotEncoder does, or drop it."
            else:
                continue
            raise InputError(
                f"{name} must hold numbers only; its column {label!r} holds {str(value)!r}, "
                f"of type {type(value).__name__}. {remedy}"
            )


def require_distinct_as_floats(X: Any) -> None:
    """Refuse a column of integers so large that float64 would merge some of them."""
    if isinstance(X, np.ndarray) and not _has_huge_integers(X):
        return  # One pass is quicker than one for each column.
    for label, column in _columns(X, skip="bf"):
        if not _has_huge_integers(column):
            continue
        levels = np.unique(column)
        if (merged := np.flatnonzero(np.diff(levels.astype(np.float64)) == 0)).size:
            raise InputError(
                f"Values of X must stay distinct as float64; in column {label!r}, "
                f"{levels[merged[0]]} and {levels[merged[0] + 1]} do not. Subtract the column's "
                "least value, or convert it to float64 to accept the rounding."
            )


def _columns(X: Any, skip: str) -> Iterator[tuple[Any, Array]]:
    """Yield each column with its name or position, unless its NumPy kind is in `skip`."""
    if is_frame(X := as_pandas_or_polars(X)):
        for j, (label, dtype) in enumerate(zip(X.columns, X.dtypes, strict=True)):
            if _kind(dtype) not in skip:
                yield label, np.asarray(getattr(X, "iloc", X)[:, j])
    elif isinstance(X, np.ndarray | list | tuple):
        array = np.asarray(X)
        if array.ndim == 2 and array.dtype.kind not in skip:
            if array.dtype.kind in "US":  # From a list, NumPy makes text of the numbers too.
                array = np.asarray(X, object)
            yield from enumerate(array.T)


def _kind(dtype: Any) -> str:
    """Return NumPy's letter for a pandas or polars type; "O" if only its values can tell."""
    if hasattr(dtype, "is_integer"):
        return "i" if dtype.is_integer() else "f" if dtype.is_numeric() else "O"
    return getattr(dtype, "kind", "O")


def _has_huge_integers(values: Array) -> bool:
    if values.dtype.kind not in "iu" or values.itemsize < 8 or not values.size:
        return False
    return max(-int(values.min()), int(values.max())) > _EXACT_INTEGERS


def _is_number_or_none(value: Any) -> bool:
    return value is None or isinstance(value, Real | Decimal | np.bool_)
