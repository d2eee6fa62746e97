"""Checks of the arguments that many bounds share. Each returns a plain Python number."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from ermlab.core.errors import InputError
from ermlab.core.validation import check_delta, check_number, check_whole

LogCovering = Callable[[float], float]

_LARGEST_COUNT = 1e300


def positive(value: Any, name: str) -> float:
    return check_number(value, name, 0, ends="(]")


def count(value: Any, name: str, least: int = 1) -> float:
    """Check a whole number, and return it as a float small enough to multiply safely."""
    return float(check_whole(value, name, least, _LARGEST_COUNT))


def nats(value: Any, name: str) -> float:
    """Check a log count or a divergence. Infinity is allowed, and gives a vacuous bound."""
    if isinstance(value, Real) and value == math.inf:
        return math.inf
    return check_number(value, name, 0)


def log_inverse_delta(delta: Any) -> float:
    """Return ln(1/δ)."""
    return -math.log(check_delta(delta))


def metric_entropy(log_covering: LogCovering, r: float) -> float:
    """Return the caller's bound on ln N(r), or infinity for an r that has underflowed to 0."""
    if not callable(log_covering):
        raise InputError(
            f"log_covering must be a function of the radius; got {log_covering!r}. "
            "For a class of k functions, pass lambda r: math.log(k)."
        )
    return nats(log_covering(r), "log_covering(r)") if r else math.inf
