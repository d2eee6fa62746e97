"""Checks of arguments. Each returns the value in the form that the rest of the code uses."""

import math
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ermlab.core.arrays import Array, Floats, as_array
from ermlab.core.errors import InputError
from ermlab.core.options import option

Seed = int | np.random.Generator | np.random.RandomState | None

SEED_LIMIT = 2**32


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def check_number(
    value: Any,
    name: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    ends: str = "[]",
    advice: str = "",
) -> float:
    """Return a finite number in an interval, whose `ends` are written as in "(]"."""
    if isinstance(value, Real) and not isinstance(value, bool):
        try:
            number = float(value)
        except OverflowError:
            number = -math.inf if value < 0 else math.inf
        above = number > low if ends[0] == "(" else number >= low
        below = number < high if ends[1] == ")" else number <= high
        if above and below and math.isfinite(number):
            return number
        value = _exactly(number)
    else:
        value = repr(value)
    if math.isfinite(high):
        rule = f"lie in {ends[0]}{_exactly(low)}, {_exactly(high)}{ends[1]}"
    elif math.isfinite(low):
        rule = f"be a finite number {'above' if ends[0] == '(' else 'of at least'} {_exactly(low)}"
    else:
        rule = "be a finite number"
    raise InputError(f"{name} must {rule}; got {value}. {advice}".rstrip())


def _exactly(number: float) -> str:
    return f"{number:g}" if float(f"{number:g}") == number else repr(float(number))


def check_whole(value: Any, name: str, least: int = 1, most: float = math.inf) -> int:
    """Return a whole number, which may be as large as 10**100 or 1e100."""
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    if (number := int(value)) > most:
        raise InputError(f"{name} must be at most {most:,}; got {Decimal(number):,.12g}.")
    return number


def check_choice(value: Any, name: str, choices: Sequence[str], advice: str = "") -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(f'"{choice}"' for choice in choices)
        raise InputError(f"{name} must be one of {listed}; got {value!r}. {advice}".rstrip())
    return value


def check_jobs(n_jobs: Any) -> None:
    if not isinstance(n_jobs, Integral | None) or n_jobs == 0:
        raise InputError(
            f"n_jobs must be a whole number other than 0; got {n_jobs!r}. Pass -1 for all cores."
        )


def check_delta(delta: Any) -> float:
    """Return the probability with which a bound may fail."""
    return check_number(
        delta, "delta", 0, 1, ends="()", advice=f"For 95% confidence, pass {option('delta', 0.05)}."
    )


def check_y_range(y_range: Any) -> tuple[float, float]:
    """Return the two ends of a declared range of labels."""
    ends = as_floats(y_range, "y_range")
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise InputError(
            f"y_range must be a pair (low, high) with low < high; got {y_range!r}. "
            "Give the smallest and the largest label that can occur."
        )
    return float(ends[0]), float(ends[1])


def require_within(y: Floats, y_range: tuple[float, float]) -> None:
    """Refuse labels outside their declared range."""
    low, high = y_range
    with np.errstate(over="ignore"):  # The ends take the dtype of the labels.
        outside = y[(y < low) | (y > high)]
    if outside.size:
        raise InputError(
            f"Labels must lie in y_range [{low}, {high}]; {outside.size:,} of {y.size:,} do not, "
            f"such as {outside[0]}. Declare a range that holds every label that can occur."
        )


def require_finite(values: Floats, name: str) -> None:
    """Refuse NaN and infinity, and say where the first one is."""
    if values.size == 0 or (np.isfinite(values.min()) and np.isfinite(values.max())):
        return
    position = np.unravel_index(np.argmin(np.isfinite(values)), values.shape)
    found = "NaN" if np.isnan(values[position]) else "infinity"
    place = f"{name}[{', '.join(map(str, position))}]" if position else "it"
    raise InputError(
        f"{name} must hold finite numbers; {place} is {found}. Fill in or remove such values."
    )


@contextmanager
def refusing_overflow(what: str, remedy: str) -> Iterator[None]:
    """Turn an overflow in the enclosed arithmetic into an `InputError`."""
    try:
        with np.errstate(over="raise"):
            yield
    except (FloatingPointError, OverflowError):
        raise InputError(f"{what} must stay below 1.8e308; it overflows. {remedy}") from None


def as_floats(values: ArrayLike, name: str, dtype: DTypeLike = np.float64) -> Floats:
    """Return finite numbers as an array of floats."""
    given = as_array(values, name)
    if given.dtype.kind in "cmM":  # NumPy would convert these.
        raise InputError(f"{name} must hold real numbers; got {given.dtype}. Convert it first.")
    try:
        with np.errstate(over="raise"):
            array = np.asarray(given, dtype=dtype)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"{name} must hold {np.dtype(dtype)} numbers only; {error}.") from None
    require_finite(array, name)
    return array


def as_numbers(values: ArrayLike, name: str) -> Floats:
    """Return one finite float64 per row."""
    return as_column(as_floats(values, name), name)


def as_column(values: Array, name: str) -> Array:
    """Return one value per row, from a vector or a matrix of one column."""
    if values.ndim == 0 or values.shape[1:] not in {(), (1,)}:
        raise InputError(f"{name} must have one value per row; got shape {values.shape}.")
    return values.ravel()


def per_feature(values: ArrayLike, name: str, n_features: int, advice: str = "") -> Floats:
    """Return one number per feature, from one number or that many."""
    if values is None or isinstance(values, str | bool):
        raise InputError(
            f"{name} must be one number or one per feature; got {values!r}. {advice}".rstrip()
        )
    array = as_floats(values, name)
    if array.shape not in {(), (n_features,)}:
        raise InputError(
            f"{name} must be one number or one per feature ({n_features}); got shape {array.shape}."
        )
    return np.full(n_features, array)


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """Return non-negative weights, one per row, or None for equal ones."""
    if sample_weight is None:
        return None
    weights = as_floats(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight must have one entry per row ({n_rows}); got shape {weights.shape}."
        )
    if weights.min() < 0:
        raise InputError(f"sample_weight must not be negative; got {weights.min()}.")
    if weights.max() == 0:
        raise InputError("sample_weight must have a positive entry; all weights are zero.")
    return weights


def draw_seed(random_state: Seed) -> int:
    """Return a seed that can be recorded: the one given, or else a fresh one."""
    if random_state is None:
        return secrets.randbelow(SEED_LIMIT)
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4))
    if not isinstance(random_state, Integral) or random_state < 0:
        raise InputError(
            f"A seed must be a whole number of at least 0; got {random_state!r}. "
            "Leave it out for the default."
        )
    return int(random_state)
