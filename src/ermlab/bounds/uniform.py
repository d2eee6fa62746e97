"""Bounds on the defect R − R̂, for a class of functions or an algorithm fixed before the data.

Throughout, the n rows are independent draws from one distribution. The loss lies in [0, B] for
B = `max_loss`, and changes by at most L = `lipschitz` times a change of the prediction. For squared
loss with labels and predictions in [−1, 1], B = L = 4.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from ermlab.bounds.covering import LogCovering
from ermlab.bounds.finite import hoeffding_radius, tail
from ermlab.bounds.numbers import ROUND_UP, nats, positive, rows, surprise
from ermlab.core.checks import check_number


def cover_radius(epsilon: float, *, lipschitz: float) -> float:
    """Return r(ε) = ε/(4L): functions within r have defects within ε/2 of each other."""
    return positive(epsilon, "epsilon") / (4 * positive(lipschitz, "lipschitz"))


def cover_radius_squared(epsilon: float, *, max_error: float) -> float:
    """Return r(ε) = ε/(8B′) for squared loss with |f − y| ≤ B′, which is 2B′-Lipschitz."""
    return cover_radius(epsilon, lipschitz=2 * positive(max_error, "max_error"))


def uniform_probability(
    log_covering: LogCovering, n: int, *, epsilon: float, lipschitz: float, max_loss: float
) -> float:
    """Return min(1, 2 N(r(ε)) exp(−nε²/(2B²))), a bound on the probability of sup |R − R̂| > ε.

    It is Hoeffding's inequality at ε/2 on a cover. Mukherjee and Rakhlin, Uniform Convergence and
    Consistency, whose slides lack the 2 under the exponent.
    """
    entropy = nats(log_covering(cover_radius(epsilon, lipschitz=lipschitz)), "log_covering(r)")
    ratio = epsilon / positive(max_loss, "max_loss")
    return tail(math.log(2) + entropy, rows(n) * ratio * ratio / 2)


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
    r uses no data, so it is free.
    """
    slope, size = 2 * positive(lipschitz, "lipschitz"), rows(n)
    logarithm = surprise(delta) + math.log(2) * two_sided

    def radius(r: float) -> float:
        entropy = nats(log_covering(r), "log_covering(r)")
        return slope * r + max_loss * math.sqrt((entropy + logarithm) / (2 * size))

    return least_over_r(radius, positive(max_loss, "max_loss") / slope, size) * ROUND_UP


def rademacher_radius(
    n: int, *, norm: float, delta: float, lipschitz: float, max_loss: float, kappa: float = 1.0
) -> float:
    """Return 2LAκ/√n + B √(ln(1/δ) / (2n)).

    With probability 1 − δ, R − R̂ is at most that for all f with ‖f‖ ≤ A in an RKHS with
    k(x, x) ≤ κ². A is fixed before the data, so it is never the fitted norm. Bartlett and
    Mendelson, Rademacher and Gaussian Complexities.
    """
    reach = check_number(norm, "norm", 0) * check_number(kappa, "kappa", 0)
    complexity = 2 * positive(lipschitz, "lipschitz") * reach / math.sqrt(rows(n)) * ROUND_UP
    return complexity + hoeffding_radius(n, delta=delta, max_loss=max_loss, two_sided=False)


def tikhonov_norm(regularization: float, *, zero_loss: float) -> float:
    """Return √(C₀/λ), which the norm of Tikhonov's solution cannot exceed if loss(0, y) ≤ C₀.

    Otherwise f = 0 would have a smaller objective.
    """
    root = math.sqrt(check_number(zero_loss, "zero_loss", 0))
    return root / math.sqrt(positive(regularization, "regularization")) * ROUND_UP


def tikhonov_stability(
    n: int, *, regularization: float, lipschitz: float, kappa: float = 1.0
) -> float:
    """Return β = L²κ²/(2λn), the most that removing one row changes the loss anywhere.

    It holds for the exact Tikhonov solution without intercept, and a convex loss that is
    L-Lipschitz on |f| ≤ κ `tikhonov_norm`. For squared loss and labels in [−1, 1], L = 2(1 + κ/√λ).
    The prediction itself changes by at most β/L. Bousquet and Elisseeff, Stability and
    Generalization.
    """
    reach = positive(lipschitz, "lipschitz") * check_number(kappa, "kappa", 0)
    reach /= math.sqrt(positive(regularization, "regularization"))
    return math.nextafter(reach * reach / (2 * rows(n)) * ROUND_UP, math.inf)


def stability_radius(n: int, *, beta: float, delta: float, max_loss: float) -> float:
    """Return 2β + (4nβ + B) √(ln(1/δ) / (2n)).

    With probability 1 − δ, R − R̂ is at most that for an algorithm of uniform stability β.
    Bousquet and Elisseeff, Stability and Generalization.
    """
    spread = 4 * rows(n) * nats(beta, "beta") + positive(max_loss, "max_loss")
    return (2 * beta + spread * math.sqrt(surprise(delta) / (2 * n))) * ROUND_UP


def least_over_r(bound: Callable[[float], float], largest: float, n: float) -> float:
    """Return about the least value of a bound that holds for every r. Any r is safe."""
    logs = math.log(largest) - np.linspace(0, math.log(n) + 12, 40)
    values = [bound(math.exp(log)) for log in logs]
    best = int(np.argmin(values))
    if math.isinf(values[best]):
        return math.inf
    ends = logs[min(best + 1, len(logs) - 1)], logs[max(best - 1, 0)]
    ceiling = 2 * values[best]  # Keeps infinities out of the search.
    found = minimize_scalar(lambda log: min(bound(math.exp(log)), ceiling), bounds=ends)
    return min(values[best], float(found.fun))
