"""Bounds on the generalization gap, for a function class or an algorithm fixed before the data.

The gap, or defect, is R − R̂: the risk minus the mean training loss.

Throughout, the n rows are independent draws from one distribution. The loss lies in [0, B] for
B = `max_loss`, and changes by at most L = `lipschitz` times a change of the prediction. For squared
loss with labels and predictions in [−1, 1], B = L = 4.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np
import scipy

from ermlab.bounds.finite import hoeffding_radius
from ermlab.bounds.numbers import (
    LogCovering,
    count,
    log_inverse_delta,
    metric_entropy,
    nats,
    positive,
)
from ermlab.bounds.rounding import product, round_down, tail
from ermlab.core.validation import check_number

_LOG_ENDS = -708.0, 709.0  # The logarithms of the smallest and largest normal floats.


def cover_radius(epsilon: float, *, lipschitz: float) -> float:
    """Return r(ε) = ε/(4L), rounded down.

    Functions within r have defects within ε/2 of each other.

    Parameters
    ----------
    epsilon : float
        ε, the defect to rule out, in the units of the loss.
    lipschitz : float
        L, the loss's Lipschitz constant in the prediction.
    """
    slope = Fraction(positive(lipschitz, "lipschitz"))
    return round_down(Fraction(positive(epsilon, "epsilon")) / (4 * slope))


def cover_radius_squared(epsilon: float, *, max_error: float) -> float:
    """Return r(ε) = ε/(8B′), the `cover_radius` of squared loss with |f − y| ≤ B′.

    Parameters
    ----------
    epsilon : float
        ε, the defect to rule out, in the units of the loss.
    max_error : float
        B′, the largest absolute error.
    """
    error = Fraction(positive(max_error, "max_error"))
    return round_down(Fraction(positive(epsilon, "epsilon")) / (8 * error))


def uniform_probability(
    log_covering: LogCovering, n: int, *, epsilon: float, lipschitz: float, max_loss: float
) -> float:
    """Return min(1, 2 N(r(ε)) exp(−nε²/(2B²))), a bound on the probability of sup |R − R̂| > ε.

    It is Hoeffding's inequality at ε/2 on a cover. Mukherjee and Rakhlin, Uniform Convergence and
    Consistency, whose slides lack the 2 under the exponent.

    Parameters
    ----------
    log_covering : callable
        From a radius r to an upper bound on ln N(r), the class's covering number in the sup norm.
    n : int
        The number of rows.
    epsilon : float
        ε, the defect to rule out, in the units of the loss.
    lipschitz : float
        L, the loss's Lipschitz constant in the prediction.
    max_loss : float
        B, the largest loss.
    """
    log_size = metric_entropy(log_covering, cover_radius(epsilon, lipschitz=lipschitz))
    ratio = positive(epsilon, "epsilon") / positive(max_loss, "max_loss")
    return tail(math.log(2) + log_size, count(n, "n") / 2 * ratio * ratio)


def uniform_radius(
    log_covering: LogCovering,
    n: int,
    *,
    delta: float,
    lipschitz: float,
    max_loss: float,
    two_sided: bool = True,
) -> float:
    """Return the least over r of 2Lr + B √((ln N(r) + ln(2/δ)) / (2n)).

    With probability 1 − δ, sup |R − R̂| is at most that, if ``log_covering(r)`` is at least ln N(r)
    in the sup norm. With `two_sided` off, 2/δ becomes 1/δ and the claim is on R − R̂. The choice of
    r uses no data, so it needs no share of δ.

    Parameters
    ----------
    log_covering : callable
        From a radius r to an upper bound on ln N(r), the class's covering number in the sup norm.
    n : int
        The number of rows.
    delta : float
        δ, the probability with which the bound may fail.
    lipschitz : float
        L, the loss's Lipschitz constant in the prediction.
    max_loss : float
        B, the largest loss.
    two_sided : bool
        Whether the claim is on |R − R̂|, or on R − R̂ alone.
    """
    slope, largest = positive(lipschitz, "lipschitz"), positive(max_loss, "max_loss")
    size, logarithm = count(n, "n"), log_inverse_delta(delta) + math.log(2 if two_sided else 1)

    def radius(r: float) -> float:
        root = math.sqrt(metric_entropy(log_covering, r) + logarithm)
        return product(2, slope, r) + product(largest, root, over=math.sqrt(2 * size))

    return minimize_over_radius(radius, largest / slope / 2, size)


def rademacher_radius(
    n: int, *, norm: float, delta: float, lipschitz: float, max_loss: float, kappa: float = 1.0
) -> float:
    """Return 2LAκ/√n + B √(ln(1/δ) / (2n)).

    With probability 1 − δ, R − R̂ is at most that for all f with ‖f‖ ≤ A in an RKHS with
    k(x, x) ≤ κ². A is fixed before the data, so it is never the fitted norm. Bartlett and
    Mendelson, Rademacher and Gaussian Complexities.

    Parameters
    ----------
    n : int
        The number of rows.
    norm : float
        A, the radius of the ball of functions.
    delta : float
        δ, the probability with which the bound may fail.
    lipschitz : float
        L, the loss's Lipschitz constant in the prediction.
    max_loss : float
        B, the largest loss.
    kappa : float
        κ, the largest √k(x, x).
    """
    factors = check_number(norm, "norm", 0), check_number(kappa, "kappa", 0)
    complexity = product(
        2, positive(lipschitz, "lipschitz"), *factors, over=math.sqrt(count(n, "n"))
    )
    return complexity + hoeffding_radius(n, delta=delta, max_loss=max_loss, two_sided=False)


def tikhonov_norm(regularization: float, *, zero_loss: float) -> float:
    """Return √(C₀/λ), which the norm of Tikhonov's solution cannot exceed if loss(0, y) ≤ C₀.

    Otherwise f = 0 would have a smaller objective.

    Parameters
    ----------
    regularization : float
        λ, the weight of ‖f‖² beside the mean loss.
    zero_loss : float
        C₀, the largest loss of the prediction 0.
    """
    root = math.sqrt(check_number(zero_loss, "zero_loss", 0))
    return product(root, over=math.sqrt(positive(regularization, "regularization")))


def tikhonov_stability(
    n: int, *, regularization: float, lipschitz: float, kappa: float = 1.0
) -> float:
    """Return β = L²κ²/(2λn), the most that removing one row changes the loss anywhere.

    It holds for the exact Tikhonov solution without intercept, and a convex loss that is
    L-Lipschitz on |f| ≤ κ `tikhonov_norm`. For squared loss and labels in [−1, 1], L = 2(1 + κ/√λ).
    The prediction itself changes by at most β/L. Bousquet and Elisseeff, Stability and
    Generalization.

    Parameters
    ----------
    n : int
        The number of rows.
    regularization : float
        λ, the weight of ‖f‖² beside the mean loss.
    lipschitz : float
        L, the loss's Lipschitz constant in the prediction.
    kappa : float
        κ, the largest √k(x, x).
    """
    factors = positive(lipschitz, "lipschitz"), check_number(kappa, "kappa", 0)
    penalty = positive(regularization, "regularization")
    return product(*factors, *factors, 0.5 / count(n, "n"), over=penalty)


def stability_radius(n: int, *, beta: float, delta: float, max_loss: float) -> float:
    """Return 2β + (4nβ + B) √(ln(1/δ) / (2n)).

    With probability 1 − δ, R − R̂ is at most that for an algorithm of uniform stability β.
    Bousquet and Elisseeff, Stability and Generalization.

    Parameters
    ----------
    n : int
        The number of rows.
    beta : float
        β, such as `tikhonov_stability`.
    delta : float
        δ, the probability with which the bound may fail.
    max_loss : float
        B, the largest loss.
    """
    beta, root = nats(beta, "beta"), math.sqrt(2 * count(n, "n") * log_inverse_delta(delta))
    sampling = hoeffding_radius(n, delta=delta, max_loss=max_loss, two_sided=False)
    return product(2, beta, 1 + root) + sampling


def minimize_over_radius(bound: Callable[[float], float], largest: float, n: float) -> float:
    """Return the approximate minimum over r of a positive bound.

    The bound holds for every covering radius r, so an inexact search still gives a valid result.
    """
    high = float(np.clip(math.log(largest) if largest else -math.inf, *_LOG_ENDS))
    logs = np.linspace(high, max(high - math.log(n) - 12, _LOG_ENDS[0]), 40)
    values = [bound(math.exp(log)) for log in logs]
    best = int(np.argmin(values))
    if math.isinf(least := values[best]):
        return math.inf
    ends = logs[min(best + 1, len(logs) - 1)], logs[max(best - 1, 0)]
    # Rescale and cap the bound, so that the optimizer sees only finite numbers near 1.
    found = scipy.optimize.minimize_scalar(
        lambda log: min(bound(math.exp(log)) / least, 2), bounds=ends
    )
    return min(least, bound(math.exp(found.x)))
