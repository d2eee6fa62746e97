"""Arithmetic that errs to the safe side, however large or small its numbers."""

import math
import sys
from fractions import Fraction

ROUND_UP = 1 + 2.0**-44  # Far more than the relative rounding error of a mean or a formula here.
DUST = 2.0**-1070  # Far more than the absolute error of a result that underflows.


def product(*factors: float, over: float = 1.0) -> float:
    """Return the product of non-negative `factors` divided by `over`, rounded up.

    No partial product overflows or underflows. The result is 0 only if a factor is.
    """
    if not all(factors):
        return 0.0
    divisor, exponent = math.frexp(over)
    fractions, exponents = zip(*map(math.frexp, factors), strict=True)
    try:
        return (
            math.ldexp(math.prod(fractions) / divisor * ROUND_UP, sum(exponents) - exponent) + DUST
        )
    except OverflowError:
        return math.inf


def round_down(exact: Fraction) -> float:
    """Return the largest float that is at most a non-negative number."""
    nearest = float(min(exact, Fraction(sys.float_info.max)))
    return nearest if nearest <= exact else math.nextafter(nearest, 0)


def exp(logarithm: float) -> float:
    """Return the exponential, or infinity where that overflows."""
    return math.exp(logarithm) if logarithm < 709 else math.inf


def tail(log_events: float, exponent: float) -> float:
    """Return min(1, exp(log_events − exponent)), rounded up and so never 0."""
    logarithm = log_events * ROUND_UP - exponent / ROUND_UP
    return min(math.nextafter(math.exp(logarithm), 1) * ROUND_UP, 1.0) if logarithm < 0 else 1.0


def root_up(value: float) -> float:
    """Return a square root, rounded up."""
    return math.nextafter(math.sqrt(value), math.inf)
