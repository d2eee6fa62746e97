"""The arguments that many bounds share, and rounding to the safe side."""

import math
from numbers import Integral
from typing import Any

from ermlab.core.checks import check_delta, check_number
from ermlab.core.errors import InputError

ROUND_UP = 1 + 2.0**-44  # Far more than the relative rounding error of a mean or a formula here.


def positive(value: Any, name: str) -> float:
    return check_number(value, name, 0, ends="(]")


def whole(value: Any, name: str, least: int = 1) -> int:
    """Return a whole number of any size, such as 10**100 or 1e100."""
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not is_whole or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def rows(n: Any, least: int = 1) -> float:
    """Return a sample size."""
    if whole(n, "n", least) > 1e300:
        raise InputError("n must be at most 1e300.")
    return float(n)


def nats(value: Any, name: str) -> float:
    """Return a logarithm of a count, or a divergence. Infinity is one, and gives no guarantee."""
    return math.inf if value == math.inf else check_number(value, name, 0)


def surprise(delta: Any) -> float:
    """Return ln(1/δ)."""
    return -math.log(check_delta(delta))


def exp(logarithm: float) -> float:
    """Return the exponential, or infinity where that overflows."""
    return math.exp(logarithm) if logarithm < 709 else math.inf
