"""Bounds on the excess risk of empirical risk minimization, over that of the Bayes function f*.

The results are those of Mücke and Steinwart, Empirical Risk Minimization in the Interpolating
Regime with Application to Neural Network Learning. The constants are derived here. They involve f*,
which is unknown, so they are theory to test and never a certificate.
"""

import math

import numpy as np

from ermlab.bounds.covering import LogCovering
from ermlab.bounds.numbers import ROUND_UP, exp, nats, positive, rows, surprise, whole
from ermlab.bounds.uniform import least_over_r
from ermlab.core.checks import check_number


def oracle_excess(
    log_covering: LogCovering,
    n: int,
    *,
    approximation: float,
    delta: float,
    lipschitz: float = 4.0,
    max_loss: float = 4.0,
    variance: float = 16.0,
    theta: float = 1.0,
) -> float:
    """Return the least over r of 3a + 3Lr + 4[(1 − θ/2)(2Vu/n)^(1/(2−θ)) + 4Bu/(3n)].

    Here u = ln((N(r) + 1)/δ), and a = `approximation` is the least excess risk in the class. With
    probability 1 − δ every empirical risk minimizer's excess risk is at most that (Theorem E.2).
    The rows are independent, the loss is L-Lipschitz, and over the class h = loss(f) − loss(f*) has
    |h| ≤ B and E h² ≤ V (E h)^θ. The defaults are those of squared loss on [−1, 1].

    Proof: Bernstein's inequality on an r-net and on the best f, with
    √(2V (E h)^θ u/n) ≤ E h/2 + (1 − θ/2)(2Vu/n)^(1/(2−θ)).
    """
    constants = lipschitz, max_loss, variance, theta
    return _excess(log_covering, rows(n), approximation, surprise(delta), *constants)


def histogram_excess(
    n: int,
    *,
    width: float,
    n_features: int,
    approximation: float,
    delta: float,
    aligned: bool = True,
) -> float:
    """Return `oracle_excess` for histograms of this width on [−1, 1]ᵈ, with labels in [−1, 1].

    They have M ≤ (⌈2/s⌉ + 1)ᵈ cells, so N(r) ≤ ⌈1/r⌉ᴹ. If the partition is `aligned` to the data, δ
    is divided among the (n + 1)ᵈ that alignment with n + 1 slots can choose, and `approximation`
    must hold for each of them (Corollary E.3).
    """
    d, size = whole(n_features, "n_features"), rows(n)
    n_cells = exp(d * math.log(math.ceil(2 / check_number(width, "width", 1e-300)) + 1))

    def log_covering(r: float) -> float:
        return n_cells * math.log(math.ceil(1 / r)) if r < 1 else 0.0

    logarithm = surprise(delta) + aligned * d * math.log1p(size)
    return _excess(log_covering, size, approximation, logarithm, 4, 4, 16, 1)


def holder_approximation(width: float, *, smoothness: float, constant: float = 1.0) -> float:
    """Return C² s^(2α), a bound on the least excess squared risk of a histogram of width s.

    It holds on any cubic partition if |f*(x) − f*(x′)| ≤ C ‖x − x′‖∞^α with α ≤ 1 (Lemma E.4).
    """
    alpha = check_number(smoothness, "smoothness", 0, 1, ends="(]")
    reach = check_number(constant, "constant", 0) * positive(width, "width") ** alpha
    return reach * reach * ROUND_UP


def _excess(
    log_covering: LogCovering,
    n: float,
    approximation: float,
    log_inverse_delta: float,
    lipschitz: float,
    max_loss: float,
    variance: float,
    theta: float,
) -> float:
    largest = positive(max_loss, "max_loss") / positive(lipschitz, "lipschitz")
    variance, theta = positive(variance, "variance"), check_number(theta, "theta", 0, 1)

    def estimation(r: float) -> float:
        u = float(np.logaddexp(nats(log_covering(r), "log_covering(r)"), 0)) + log_inverse_delta
        fast = (1 - theta / 2) * (2 * variance * u / n) ** (1 / (2 - theta))
        return 3 * lipschitz * r + 4 * (fast + 4 * max_loss * u / (3 * n))

    least = 3 * check_number(approximation, "approximation", 0)
    return (least + least_over_r(estimation, largest, n)) * ROUND_UP
