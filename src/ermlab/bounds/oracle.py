"""Bounds on the excess risk of empirical risk minimization, over that of the Bayes function f*.

The results are those of Mücke and Steinwart, Empirical Risk Minimization in the Interpolating
Regime with Application to Neural Network Learning. The constants are derived here. They involve f*,
which is unknown, so they serve to test the theory and cannot give a certificate.
"""

import math

import numpy as np

from ermlab.bounds.numbers import LogCovering, count, log_inverse_delta, metric_entropy, positive
from ermlab.bounds.rounding import DUST, exp, product
from ermlab.bounds.uniform import minimize_over_radius
from ermlab.core.validation import check_number

_SAFE = 1 + 1e-11  # Covers the rounding error of exponentiating a sum of large logarithms.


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

    Parameters
    ----------
    log_covering : callable
        From a radius r to an upper bound on ln N(r), the class's covering number in the sup norm.
    n : int
        The number of rows.
    approximation : float
        The least excess risk in the class.
    delta : float
        δ, the probability with which the bound may fail.
    lipschitz : float
        L, the loss's Lipschitz constant in the prediction.
    max_loss : float
        B, the largest absolute excess loss.
    variance : float
        V, the factor of the variance bound.
    theta : float in [0, 1]
        θ, the exponent of the variance bound.
    """
    constants = lipschitz, max_loss, variance, theta
    return _excess(log_covering, count(n, "n"), approximation, log_inverse_delta(delta), *constants)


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

    Parameters
    ----------
    n : int
        The number of rows.
    width : float
        s, the side of a cell.
    n_features : int
        d, the number of features.
    approximation : float
        The least excess risk in the class.
    delta : float
        δ, the probability with which the bound may fail.
    aligned : bool
        Whether the partition was shifted to suit the data.
    """
    d, size = count(n_features, "n_features"), count(n, "n")
    n_cells = exp(d * math.log(math.ceil(2 / check_number(width, "width", 1e-300)) + 1))

    def log_covering(r: float) -> float:
        return n_cells * math.log(math.ceil(1 / r)) if r < 1 else 0.0

    logarithm = log_inverse_delta(delta) + (d * math.log1p(size) if aligned else 0)
    return _excess(log_covering, size, approximation, logarithm, 4, 4, 16, 1)


def holder_approximation(width: float, *, smoothness: float, constant: float = 1.0) -> float:
    """Return C² s^(2α), a bound on the least excess squared risk of a histogram of width s.

    It holds on any cubic partition if |f*(x) − f*(x′)| ≤ C ‖x − x′‖∞^α with α ≤ 1 (Lemma E.4).

    Parameters
    ----------
    width : float
        s, the side of a cell.
    smoothness : float in (0, 1]
        α, the Hölder exponent of f*.
    constant : float
        C, the Hölder constant of f*.
    """
    alpha = check_number(smoothness, "smoothness", 0, 1, ends="(]")
    factor = check_number(constant, "constant", 0)
    root = math.sqrt(positive(width, "width")) ** alpha  # Unlike s^α, it is never subnormal.
    return product(factor, factor, root, root, root, root)


def _excess(
    log_covering: LogCovering,
    n: float,
    approximation: float,
    log_term: float,
    lipschitz: float,
    max_loss: float,
    variance: float,
    theta: float,
) -> float:
    largest, slope = positive(max_loss, "max_loss"), positive(lipschitz, "lipschitz")
    log_rate = math.log(positive(variance, "variance")) - math.log(n / 2)
    theta = check_number(theta, "theta", 0, 1)

    def estimation(r: float) -> float:
        u = float(np.logaddexp(metric_entropy(log_covering, r), 0)) + log_term
        fast = exp((log_rate + math.log(u)) / (2 - theta)) + DUST
        return product(3, slope, r) + (4 - 2 * theta) * fast + product(16, largest, u, over=3 * n)

    least = 3 * check_number(approximation, "approximation", 0)
    return (least + minimize_over_radius(estimation, largest / slope, n)) * _SAFE
