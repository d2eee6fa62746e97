"""Covering and packing numbers of the ball ‖f‖ ≤ A of an RKHS, in the sup norm, as logarithms.

N(r) is the least number of functions in the ball such that each other one is within r of them, and
D(r) the largest number that are more than r apart. κ² is the largest value of k(x, x). The
argument is that of Mukherjee and Rakhlin, Uniform Convergence and Consistency, with its constants
corrected: A is the radius and not its square, and κ belongs in the numerator.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, gammainc

from ermlab.bounds.numbers import LogCovering, count, metric_entropy, positive
from ermlab.bounds.rounding import ROUND_UP, exp, round_down
from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.validation import check_choice, check_whole, per_feature

_SIZES: Floats = np.unique(
    np.concatenate([np.arange(1, 400), np.geomspace(400, 1e18, 1500).round()])
)
_MAX_FEATURES = 10**6
_SAFE = 1 + 1e-9  # Covers the rounding error of SciPy's special functions.

# Upper bounds on 1 − ψ(t) for t = γ‖x − x′‖. Near 0 the exact expression would cancel.
_KERNEL_DECAYS: dict[str, Callable[[Floats], Floats]] = {
    "laplace": lambda t: -np.expm1(-t),
    "matern32": lambda t: gammainc(2, math.sqrt(3) * t),
    "matern52": lambda t: (gammainc(2, math.sqrt(5) * t) + 2 * gammainc(3, math.sqrt(5) * t)) / 3,
}


def log_covering_finite(r: float, *, dimension: int, norm: float, kappa: float = 1.0) -> float:
    """Return p ln(1 + 2Aκ/r), a bound on ln N(r) in dimension p; or 0 if r ≥ Aκ.

    Balls of radius r/(2κ) around a maximal packing are disjoint, so their volumes bound its size.

    Parameters
    ----------
    r : float
        The radius, in the sup norm.
    dimension : int
        p, the dimension of the RKHS.
    norm : float
        A, the radius of the ball of functions.
    kappa : float
        κ, the largest √k(x, x).
    """
    size, log_ratio = check_whole(dimension, "dimension"), _log_ratio(r, norm)
    kappa = positive(kappa, "kappa")
    if float(r) >= Fraction(float(norm)) * Fraction(kappa):
        return 0.0
    per_dimension = float(np.logaddexp(0, math.log(2) + log_ratio + math.log(kappa)))
    return exp(math.log(size)) * per_dimension * _SAFE


def log_covering_gaussian(
    r: float, *, norm: float, gamma: ArrayLike, n_features: int, half_range: ArrayLike = 1.0
) -> float:
    """Return a bound on ln N(r) for the kernel exp(−Σ γₗ (xₗ − x′ₗ)²) on a box.

    If a subspace of dimension p is within Aη of the ball, ln N(r) ≤ p ln(1 + 2A/(r − Aη)). The
    Taylor terms of degree below q span one with p = C(q − 1 + d, d) and
    η² = P(Poisson(2 Σ γₗ hₗ²) ≥ q), where h is the box's `half_range`. The best q is taken.

    Parameters
    ----------
    r : float
        The radius, in the sup norm.
    norm : float
        A, the radius of the ball of functions.
    gamma : float, or one per feature
        The kernel's γ, as in `TikhonovRegressor`.
    n_features : int
        d, the number of features.
    half_range : float, or one per feature
        h, half the length of the box's sides.
    """
    gammas, halves = _box(gamma, half_range, n_features)
    with np.errstate(over="ignore"):
        mean, d = 2 * ((np.sqrt(gammas) * halves) ** 2).sum(), np.count_nonzero(gammas * halves)
    return _best_subspace_bound(r, norm, *_taylor_subspaces(float(mean), int(d)))


@lru_cache(16)  # The search for the best r calls this many times with the same arguments.
def _taylor_subspaces(mean: float, d: int) -> tuple[Floats, Floats]:
    degrees = _SIZES[_SIZES < 1e5]  # Beyond that, the Poisson tail loses digits.
    log_dimensions = -np.log(degrees + d) - betaln(degrees, d + 1)
    return log_dimensions, np.sqrt(gammainc(degrees, mean * _SAFE) + 1e-305)


def log_covering_matern(
    r: float,
    *,
    norm: float,
    gamma: ArrayLike,
    n_features: int,
    kernel: str = "laplace",
    half_range: ArrayLike = 1.0,
) -> float:
    """Return a bound on ln N(r) for the "laplace", "matern32" or "matern52" kernel ψ on a box.

    As `log_covering_gaussian`, with the span of the centres of a grid of p = uᵈ boxes, for which
    η² ≤ 1 − ψ(ρ/u)² with ρ² = Σ γₗ² hₗ². The best u is taken.

    Parameters
    ----------
    r : float
        The radius, in the sup norm.
    norm : float
        A, the radius of the ball of functions.
    gamma : float, or one per feature
        The kernel's γ, as in `TikhonovRegressor`.
    n_features : int
        d, the number of features.
    kernel : "laplace", "matern32" or "matern52"
        The kernel ψ.
    half_range : float, or one per feature
        h, half the length of the box's sides.
    """
    decay = _KERNEL_DECAYS[check_choice(kernel, "kernel", tuple(_KERNEL_DECAYS))]
    gammas, halves = _box(gamma, half_range, n_features)
    with np.errstate(over="ignore"):
        half_widths = gammas * halves
        decays = decay(math.hypot(*half_widths) / _SIZES) + 1e-305
    return _best_subspace_bound(
        r, norm, np.count_nonzero(half_widths) * np.log(_SIZES), np.sqrt(decays * (2 - decays))
    )


def log_packing(log_covering: LogCovering, r: float) -> float:
    """Return a bound on ln D(r) from one on ln N, since N(r) ≤ D(r) ≤ N(r/2).

    Two functions more than r apart are not both within r/2 of a third.

    Parameters
    ----------
    log_covering : callable
        From a radius r to an upper bound on ln N(r), the class's covering number in the sup norm.
    r : float
        The radius, in the sup norm.
    """
    return metric_entropy(log_covering, round_down(Fraction(positive(r, "r")) / 2))


def entropy_order_gaussian(r: float, *, norm: float, n_features: int, constant: float) -> float:
    """Return C (ln(A/r))^(d+1), the order of growth of ln N(r) for a Gaussian kernel.

    This is not a proven bound, since the caller supplies the constant, so no certificate uses it.
    Zhou, The covering number in learning theory.

    Parameters
    ----------
    r : float
        The radius, in the sup norm.
    norm : float
        A, the radius of the ball of functions.
    n_features : int
        d, the number of features.
    constant : float
        The factor C.
    """
    power, log_ratio = count(n_features, "n_features") + 1, _log_ratio(r, norm)
    return _order(constant, power * math.log(log_ratio) if log_ratio > 0 else -math.inf)


def entropy_order_smooth(
    r: float, *, norm: float, n_features: int, smoothness: float, constant: float
) -> float:
    """Return C (A/r)^(2d/s), the order of growth of ln N(r) for a kernel with s derivatives.

    Its ball lies in a Sobolev ball of order s/2. This is not a proven bound, since the caller
    supplies the constant, so no certificate uses it. Cucker and Smale, On the mathematical
    foundations of learning.

    Parameters
    ----------
    r : float
        The radius, in the sup norm.
    norm : float
        A, the radius of the ball of functions.
    n_features : int
        d, the number of features.
    smoothness : float
        s, the number of the kernel's derivatives.
    constant : float
        The factor C.
    """
    log_ratio = 2 * count(n_features, "n_features") * _log_ratio(r, norm)
    return _order(constant, log_ratio / positive(smoothness, "smoothness"))


def entropy_order_sobolev(
    r: float, *, norm: float, n_features: int, order: float, constant: float
) -> float:
    """Return C (A/r)^(d/m), the order of growth of ln N(r) for a Sobolev ball of order m > d/2.

    Like `entropy_order_smooth`, this is not a proven bound.

    Parameters
    ----------
    r : float
        The radius, in the sup norm.
    norm : float
        A, the radius of the ball of functions.
    n_features : int
        d, the number of features.
    order : float
        m, the Sobolev order.
    constant : float
        The factor C.
    """
    d, order = count(n_features, "n_features"), positive(order, "order")
    if order <= d / 2:
        raise InputError(
            f"order must exceed n_features / 2, or the functions are unbounded; got {order:g}."
        )
    return _order(constant, d * _log_ratio(r, norm) / order)


def _order(constant: float, logarithm: float) -> float:
    return exp(math.log(positive(constant, "constant")) + logarithm)


def _log_ratio(r: float, norm: float) -> float:
    """Return ln(A/r), without cancellation where they are close."""
    r, norm = positive(r, "r"), positive(norm, "norm")
    return math.log1p((norm - r) / r) if 0.5 < norm / r < 2 else math.log(norm) - math.log(r)


def _box(gamma: ArrayLike, half_range: ArrayLike, n_features: int) -> tuple[Floats, Floats]:
    d = check_whole(n_features, "n_features", most=_MAX_FEATURES)
    gammas, halves = per_feature(gamma, "gamma", d), per_feature(half_range, "half_range", d)
    if min(gammas.min(), halves.min()) < 0:
        raise InputError(f"gamma and half_range must not be negative; got {gammas}, {halves}.")
    return gammas, halves


def _best_subspace_bound(r: float, norm: float, log_dimensions: Floats, distances: Floats) -> float:
    """Return the least p ln(1 + 2A/(r − Aη)) over subspaces, or infinity if all are too far."""
    r, norm = positive(r, "r"), positive(norm, "norm")
    if r >= norm:
        return 0.0
    remaining = r / norm / ROUND_UP - distances * _SAFE
    near = remaining > 0
    logarithms = log_dimensions[near] + np.log(np.log1p(2 / remaining[near]))
    return exp(float(logarithms.min(initial=math.inf))) * _SAFE
