"""Confidence bounds on the mean of independent, identically distributed losses in [0, 1]."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ermlab.bounds.gaffke import gaffke_upper
from ermlab.bounds.inversion import kl_upper, rate_upper
from ermlab.bounds.rounding import ROUND_UP
from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.seeds import seed_from
from ermlab.core.validation import Seed, as_floats, check_choice, check_delta, draw_seed

_MIRROR_ERROR = 2.0**-50  # More than two subtractions from 1 and two scalings can add.


def mean_upper(
    losses: ArrayLike, *, delta: float = 0.05, method: str = "betting", random_state: Seed = None
) -> float:
    """Return a number that is at least the true mean, with probability at least 1 − `delta`.

    The losses must be independent draws from one distribution on [0, 1], and `method` and `delta`
    must be chosen without looking at them. The result lies between their mean and 1.

    Parameters
    ----------
    losses : array
        One loss in [0, 1] for each row.
    delta : float
        δ, the probability with which the bound may fail.
    method : str
        "betting" adapts to the variance. "mixture" is a little wider and needs no seed.
        "binomial" is exact, for a loss that can only ever be 0 or 1. "hoeffding", "kl" and
        "bernstein" are the classical inequalities. "gaffke" is usually the tightest, needs no
        seed, and equals "binomial" on losses of 0 or 1. It is the 1 − δ quantile of the average of
        the losses and one extra loss of 1, under uniformly random weights. Its guarantee was
        conjectured by Gaffke (2005) and by Learned-Miller and Thomas, and is proved in a preprint
        by Vlassis and Thomas (arXiv 2607.08415). It holds only for a number of rows fixed
        beforehand and a common mean, so not for folds, strata or time series.
    random_state : int or NumPy generator, optional
        Seeds the shuffle that "betting" starts with. By default it is derived from the losses, so
        a second call gives the same bound. Trying several seeds to get a better number voids the
        guarantee.

    Notes
    -----
    For n losses z_i with mean m and sample variance V, the other bounds are:

    - "betting": the least p at which Π (1 + λ_i (p − z_i)) ever reaches 1/δ. The stake λ_i is
      √(2 ln(1/δ) / (n v)), for the variance v of the earlier losses (Waudby-Smith and Ramdas). It
      is capped at the larger of 1 and 0.75 / (1 − p), since a cap of 1 weakens lower bounds.
    - "mixture": the least p at which Π (1 + c (p − z_i) / (1 − p)), averaged over a fixed grid of
      c, is 1/δ.
    - "binomial": for k ones, the 1 − δ quantile of Beta(k + 1, n − k) (Clopper and Pearson). Below
      δ = 10⁻²⁰⁰ it is "kl".
    - "bernstein": m + √(2V ln(2/δ) / n) + 7 ln(2/δ) / (3(n − 1)) (Maurer and Pontil).
    - "kl": the largest p with n kl(m ‖ p) ≤ ln(1/δ) (Hoeffding).
    - "hoeffding": m + √(ln(1/δ) / (2n)).
    """
    return _upper(_check_losses(losses, method), delta, method, random_state)


def mean_lower(
    losses: ArrayLike, *, delta: float = 0.05, method: str = "betting", random_state: Seed = None
) -> float:
    """Return a number that is at most the true mean, with probability at least 1 − `delta`.

    It is one minus `mean_upper` of 1 − losses. Both hold at once with probability 1 − 2 `delta`.

    Parameters
    ----------
    losses, delta, method, random_state
        As for `mean_upper`.
    """
    mirrored = 1 - _check_losses(losses, method)
    return max(0.0, 1 - _upper(mirrored, delta, method, random_state) - _MIRROR_ERROR)


def _upper(losses: Floats, delta: float, method: str, random_state: Seed) -> float:
    delta = check_delta(delta)
    if method == "betting":
        seed = seed_from(losses) if random_state is None else draw_seed(random_state)
        losses = np.random.default_rng(seed).permutation(losses)
    return min(1.0, _BOUNDS[method](losses, delta) * ROUND_UP)


def _betting(losses: Floats, delta: float) -> float:
    from ermlab.bounds.betting import betting_upper  # Its compiled loops are slow to import.

    return betting_upper(losses, delta)


def _mixture(losses: Floats, delta: float) -> float:
    from ermlab.bounds.betting import mixture_upper

    return mixture_upper(losses, delta)


def _hoeffding(losses: Floats, delta: float) -> float:
    """Return mean + √(ln(1/δ) / (2n)). Hoeffding (1963)."""
    return float(losses.mean()) + math.sqrt(-math.log(delta) / (2 * len(losses)))


def _kl(losses: Floats, delta: float) -> float:
    """Return the largest p with n · kl(mean ‖ p) ≤ ln(1/δ). Hoeffding (1963)."""
    return kl_upper(float(losses.mean()), -math.log(delta) / len(losses))


def _bernstein(losses: Floats, delta: float) -> float:
    """Return mean + √(2V ln(2/δ) / n) + 7 ln(2/δ) / (3(n − 1)), V the unbiased sample variance.

    Maurer and Pontil, "Empirical Bernstein Bounds and Sample Variance Penalization".
    """
    n, log_term = len(losses), math.log(2) - math.log(delta)
    if n == 1:
        return 1.0
    spread = math.sqrt(2 * losses.var(ddof=1) * log_term / n)
    return float(losses.mean()) + spread + 7 * log_term / (3 * (n - 1))


def _binomial(losses: Floats, delta: float) -> float:
    """Return the p at which at most k ones in n have probability δ. Clopper and Pearson (1934)."""
    return rate_upper(int(np.count_nonzero(losses)), len(losses), delta)


_BOUNDS: dict[str, Callable[[Floats, float], float]] = {
    "betting": _betting,
    "mixture": _mixture,
    "binomial": _binomial,
    "hoeffding": _hoeffding,
    "kl": _kl,
    "bernstein": _bernstein,
    "gaffke": gaffke_upper,
}
METHODS = tuple(_BOUNDS)


def _check_losses(losses: ArrayLike, method: str) -> Floats:
    check_choice(method, "method", METHODS)
    values = as_floats(losses, "losses")
    if values.ndim != 1 or values.size == 0:
        raise InputError(f"losses must be a flat, non-empty array; got shape {values.shape}.")
    if values.min() < 0 or values.max() > 1:
        raise InputError(
            f"losses must lie in [0, 1]; they run from {values.min()} to {values.max()}. "
            "Divide them by the largest loss that can occur, or use certify_predictions."
        )
    if method == "binomial" and (between := values[(values > 0) & (values < 1)]).size:
        raise InputError(
            f'method="binomial" needs losses of 0 or 1; got {between[0]}. Use method="gaffke".'
        )
    return values
