"""Bounds for losses that come in order, and need not be independent.

Throughout, z_i in [0, 1] is the loss of row i, and μ_i is its expectation given the earlier rows.
For any odds o > 0, the product of (1 + o z_i) / (1 + o μ_i) is a non-negative martingale that
starts at 1, and so is any average of such products. By Ville's inequality it ever reaches 1/δ with
probability at most δ. Nothing else is assumed, so nothing follows about later rows.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ermlab.bounds.numbers import log_inverse_delta
from ermlab.bounds.rounding import ROUND_UP
from ermlab.core.arrays import Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.validation import as_floats, check_number

# Small odds suit long series, and large ones small losses. None of this depends on the rows, or on
# their number, so a series can be checked again whenever it has grown.
_EXPONENTS = np.arange(-10, 15)
_ODDS = 2.0**_EXPONENTS
_WEIGHTS = 1 / (4 + (_EXPONENTS + 1) ** 2)
_WEIGHTS /= _WEIGHTS.sum()

_BISECTIONS = 52
_ROUNDING = 2.0**-48  # Far more than the relative error that one row adds to a sum or a product.


def running_mean_bounds(
    losses: ArrayLike, counts: ArrayLike | None = None, *, delta: float = 0.05
) -> tuple[Floats, Floats]:
    """Return lower and upper bounds on (μ_1 + … + μ_t) / t, for each t in `counts`.

    Here μ_i is the expected loss of row i given the earlier rows. With probability at least
    1 − `delta`, the lower bound holds at every t at once, and so does the upper bound. The rows may
    depend on each other in any way.

    The lower bound is the largest p at which the average over a fixed set of odds o of
    Π (1 + o z_i) / (1 + o p)^t is at least 1/δ. At the true p that average is below a martingale,
    since Π (1 + o μ_i) ≤ (1 + o p)^t by the inequality of arithmetic and geometric means. The upper
    bound is one minus the lower bound for 1 − z. The bounds after t rows do not depend on the order
    of those rows.

    Parameters
    ----------
    losses : array
        One loss in [0, 1] for each row, in order.
    counts : array of int, optional
        The numbers of rows t at which to give the bounds. By default only that of all rows.
    delta : float
        δ, the probability with which each side may ever fail.

    Returns
    -------
    lower, upper : array
        One bound for each count. At a count of 0 they are 0 and 1.
    """
    values, threshold = _check_losses(losses), log_inverse_delta(delta)
    wanted = np.atleast_1d(len(values) if counts is None else counts)
    if wanted.dtype.kind not in "iu" or ((wanted < 0) | (wanted > len(values))).any():
        raise InputError(
            f"counts must be whole numbers from 0 to the number of losses, {len(values):,}; "
            f"got {counts!r}."
        )
    return _running_lower(values, wanted, threshold), running_mean_upper(values, wanted, delta)


def running_mean_upper(values: Floats, counts: Ints | None, delta: float) -> Floats:
    """Return only the upper bounds of `running_mean_bounds`, for arguments that are checked."""
    counts = np.array([len(values)]) if counts is None else counts
    mirrored = _running_lower(1 - values, counts, log_inverse_delta(delta))
    return np.minimum(1 - mirrored + _ROUNDING, 1.0)


def first_alarm(
    losses: ArrayLike, limit: float, *, times: ArrayLike | None = None, delta: float = 0.05
) -> int | None:
    """Return the position, from 0, of the first row at which the losses show a risk above `limit`.

    An alarm says that over some stretch of rows that ends there, the expected losses given earlier
    rows average more than `limit`. The probability that this is ever said wrongly is at most
    `delta`. Rows of later times do not move an alarm. No alarm is no evidence of a low risk.

    A product of (1 + o z_i) / (1 + o · limit) starts at the k-th time, for each k, with the weight
    1 / log2(k + 1) − 1 / log2(k + 2). These weights sum to 1. The alarm is raised when the weighted
    sum of the products, averaged over a fixed set of odds o, reaches 1/δ. If no stretch that ends
    there averages more than `limit`, that sum is below a martingale, by the inequality of
    arithmetic and geometric means.

    Parameters
    ----------
    losses : array
        One loss in [0, 1] for each row, in order.
    limit : float
        The largest acceptable expected loss, chosen without looking at the rows.
    times : array, optional
        A number for each row, which never decreases. By default each row has a time of its own. A
        stretch holds all rows of a time or none, so their order among each other has no effect.
        Each expected loss is then also given the row's time.
    delta : float
        δ, the probability of ever raising a false alarm.

    Returns
    -------
    int or None
        The last row of the time at which the alarm is raised, or None if there is no alarm.
    """
    values, threshold = _check_losses(losses), log_inverse_delta(delta)
    limit = check_number(limit, "limit", 0, 1)
    ends = last_of_each_time(_check_times(times, len(values))) + 1
    sizes, k = np.diff(ends, prepend=0), np.arange(1.0, len(ends) + 1)
    log_deposits = np.log(math.log(2) * np.log1p(1 / (k + 1)) / (np.log(k + 1) * np.log(k + 2)))

    total = np.full(len(ends), -math.inf)
    for odds, weight in zip(_ODDS, _WEIGHTS, strict=True):
        gains = np.add.reduceat(np.log1p(odds * values), ends - sizes) * (1 - sizes * _ROUNDING)
        log_growth = gains - sizes * math.log1p(odds * limit)
        total = np.logaddexp(total, math.log(weight) + _log_wealth(log_deposits, log_growth))
    is_raised = total >= threshold * ROUND_UP + 64 * (ends + 64) * _ROUNDING
    return int(ends[is_raised.argmax()]) - 1 if is_raised.any() else None


def last_of_each_time(times: Floats) -> Ints:
    """Return the position of the last row of each time, among rows that are sorted by time."""
    return np.flatnonzero(times != np.append(times[1:], math.nan))


def progressive_upper(
    losses: ArrayLike, stakes: ArrayLike, guesses: ArrayLike, *, delta: float = 0.05
) -> float:
    """Return a bound on Σ λ_i μ_i / Σ λ_i that holds with probability at least 1 − `delta`.

    Here μ_i is the expected loss of row i given the earlier rows. The bound is
    (ln(1/δ) + Σ [λ_i m_i − ln(1 + λ_i (m_i − z_i))]) / Σ λ_i. It holds because
    Π (1 + λ (m − z)) / (1 + λ (m − μ)) is a martingale, and ln(1 + x) ≤ x.

    Parameters
    ----------
    losses : array
        One loss z_i in [0, 1] for each row, in order.
    stakes, guesses : array
        For each row a stake λ_i > 0 and a guess m_i in [0, 1] of its loss, with λ_i (1 − m_i) < 1.
        Both must be chosen from earlier rows alone. The best stakes are about √(2 ln(1/δ) / (n v)),
        for n losses of variance v.
    delta : float
        δ, the probability with which the bound may fail.
    """
    z, threshold = _check_losses(losses), log_inverse_delta(delta)
    stake, guess = as_floats(stakes, "stakes"), as_floats(guesses, "guesses")
    if not z.size or not z.shape == stake.shape == guess.shape:
        raise InputError(
            "There must be at least one loss, and a stake and a guess for each; got shapes "
            f"{z.shape}, {stake.shape} and {guess.shape}."
        )
    if ((guess < 0) | (guess > 1) | (stake <= 0) | (stake * (1 - guess) >= 1)).any():
        raise InputError(
            "Each guess must lie in [0, 1], and each stake above 0 and below 1 / (1 − guess). "
            "Lower the stakes."
        )
    gains = stake * (guess - z)
    gains -= _ROUNDING * np.abs(gains)  # Near −1, the logarithm magnifies their rounding.
    if gains.min() <= -1:
        return 1.0
    terms = np.concatenate([stake * guess, -np.log1p(gains)])
    total = math.fsum(terms) + _ROUNDING * float(np.abs(terms).sum())
    return min(1.0, (threshold + total) / math.fsum(stake) * ROUND_UP)


def _running_lower(values: Floats, counts: Ints, threshold: float) -> Floats:
    """Return the lower bound after each of these numbers of rows."""
    ends, places = np.unique(np.append(0, counts.astype(int)), return_inverse=True)
    gains = np.zeros((len(_ODDS), len(ends)))
    if len(ends) > 1:
        for gain, odds in zip(gains, _ODDS, strict=True):
            gain[1:] = np.add.reduceat(np.log1p(odds * values[: ends[-1]]), ends[:-1]).cumsum()
    gains = gains * (1 - (ends + 64) * _ROUNDING) + np.log(_WEIGHTS)[:, None]

    rejected, kept = np.zeros(len(ends)), np.ones(len(ends))
    for _ in range(_BISECTIONS):
        p = (rejected + kept) / 2
        log_wealth = np.logaddexp.reduce(gains - ends * np.log1p(_ODDS[:, None] * p), axis=0)
        rejects = log_wealth >= threshold * ROUND_UP + 64 * _ROUNDING
        rejected, kept = np.where(rejects, p, rejected), np.where(rejects, kept, p)
    return rejected[places[1:]]


def _log_wealth(log_deposits: Floats, log_growth: Floats) -> Floats:
    """Return each ln W_k, rounded down, for W_k = (W_{k−1} + deposit_k) · growth_k and W_0 = 0."""
    grown = np.append(0, log_growth.cumsum())
    rounding = _ROUNDING * np.abs(grown[1:]).cumsum()
    return grown[1:] + np.logaddexp.accumulate(log_deposits - grown[:-1]) - rounding


def _check_times(times: ArrayLike | None, n_rows: int) -> Floats:
    if times is None:
        return np.arange(float(n_rows))
    values = as_floats(times, "times")
    if values.shape != (n_rows,) or (values[1:] < values[:-1]).any():
        raise InputError(
            f"times must hold a number for each of the {n_rows:,} losses, and never decrease; got "
            f"shape {values.shape}. Sort the rows by time."
        )
    return values


def _check_losses(losses: ArrayLike) -> Floats:
    values = as_floats(losses, "losses")
    if values.ndim != 1:
        raise InputError(f"losses must be a flat array; got shape {values.shape}.")
    if values.size and (values.min() < 0 or values.max() > 1):
        raise InputError(
            f"losses must lie in [0, 1]; they run from {values.min()} to {values.max()}. "
            "Divide them by the largest loss that can occur."
        )
    return values
