"""Sample sizes: how many held-out rows a certificate needs. These are estimates, not guarantees."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import betaincc, ndtri

from ermlab.bounds.inversion import rejects_rate
from ermlab.bounds.numbers import log_inverse_delta, positive
from ermlab.core.errors import InputError
from ermlab.core.validation import check_choice, check_delta, check_number

MAX_ROWS = 10**12


def plan_error_rate(
    expected: float, max_risk: float, *, delta: float = 0.05, power: float | None = None
) -> tuple[int, int]:
    """Return (n, k): at most k errors in n rows give a binomial bound of at most `max_risk`.

    Without `power`, k/n is at least the `expected` error rate. With it, a model of that true rate
    makes at most k errors with probability at least `power`. For that k, no smaller n is enough.

    Parameters
    ----------
    expected : float
        The risk that the model is expected to have.
    max_risk : float
        The bound to reach; above `expected`.
    delta : float
        δ, the probability with which the bound may fail.
    power : float in [0.5, 1), optional
        The probability with which the planned number of rows should suffice.
    """
    expected, max_risk = _check_risks(expected, max_risk, 1)
    power = None if power is None else _check_power(power)
    level = check_delta(delta) * (1 - 1e-9)

    def rows_for(k: int) -> int:
        # Leave a small margin, since the certificate's search for its bound rounds up.
        return _first_true(
            lambda n: rejects_rate(max_risk, k, n, level * (1 - n * 2.0**-48)), k + 1
        )

    def is_enough(k: int) -> bool:
        n = rows_for(k)
        return k >= expected * n if power is None else betaincc(k + 1, n - k, expected) >= power

    errors = _first_true(is_enough, 0)
    return rows_for(errors), errors


def plan_mean(
    expected: float,
    max_risk: float,
    *,
    max_loss: float,
    std: float | None = None,
    delta: float = 0.05,
    power: float = 0.5,
    method: str = "betting",
) -> int:
    """Return about the n at which a mean's bound is at most `max_risk` with probability `power`.

    The losses have the mean `expected`, and the standard deviation `std` or by default the largest
    possible. The estimate assumes the two-point distribution with one point at the largest loss.
    For betting it approximates the log wealth as normal, and adds 10% for learning the stakes. For
    Gaffke's bound that distribution is an error rate in other units, so its plan serves.

    Parameters
    ----------
    expected : float
        The risk that the model is expected to have.
    max_risk : float
        The bound to reach; above `expected`.
    max_loss : float
        The largest loss.
    std : float, optional
        The standard deviation of the losses.
    delta : float
        δ, the probability with which the bound may fail.
    power : float in [0.5, 1)
        The probability with which the planned number of rows should suffice.
    method : "betting" or "gaffke"
        The bound that will be used.
    """
    max_loss, power = positive(max_loss, "max_loss"), _check_power(power)
    expected, max_risk = _check_risks(expected, max_risk, max_loss)
    mean, limit = expected / max_loss, max_risk / max_loss
    variance = mean * (1 - mean)
    if std is not None:
        largest = max_loss * math.sqrt(variance) * (1 + 1e-12)
        advice = "Losses of that mean and range cannot vary more."
        share = check_number(std, "std", 0, largest, advice=advice) / max_loss
        variance = min(variance, share**2)
    losses = np.array([mean - variance / (1 - mean), 1])
    at_top = variance / (variance + (1 - mean) ** 2)
    if check_choice(method, "method", ("betting", "gaffke")) == "gaffke":
        rate = float((limit - losses[0]) / (1 - losses[0]))
        return plan_error_rate(at_top, rate, delta=delta, power=None if power == 0.5 else power)[0]
    stakes = max(1, 0.75 / (1 - limit)) * np.geomspace(1e-7, 1, 400)
    # If the limit is so small that 1 − limit rounds to 1, the largest stake would lose everything.
    gains = np.log1p((stakes[:, None] * (limit - losses)).clip(2.0**-53 - 1))
    drifts = gains[:, 0] + at_top * (gains[:, 1] - gains[:, 0])
    best = drifts.argmax()
    spread = ndtri(power) * math.sqrt(at_top * (1 - at_top)) * (gains[best, 0] - gains[best, 1])
    needed = log_inverse_delta(delta)
    return math.ceil(
        1.1 * _first_true(lambda n: n * drifts[best] - spread * math.sqrt(n) >= needed, 1)
    )


def _check_risks(expected: float, max_risk: float, max_loss: float) -> tuple[float, float]:
    advice = "Write 5% as 0.05." if max_loss == 1 else "That is the largest loss."
    max_risk = check_number(max_risk, "max_risk", 0, max_loss, ends="()", advice=advice)
    advice = "No number of rows certifies a risk below the true one."
    expected = check_number(expected, "The expected risk", 0, max_risk, ends="[)", advice=advice)
    return expected, max_risk


def _check_power(power: float) -> float:
    return check_number(power, "power", 0.5, 1, ends="[)")


def _first_true(holds: Callable[[int], bool], start: int) -> int:
    """Return a whole number at which `holds` turns true, by doubling and bisection."""
    low, high = start - 1, start
    while not holds(high):
        low, high = high, 2 * high + 1
        if low > MAX_ROWS:
            raise InputError(
                f"That would take more than {MAX_ROWS:.0e} rows. Leave more room between the "
                "expected risk and the limit."
            )
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
