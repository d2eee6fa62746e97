"""Bounds on the mean risk under a posterior Q, for a prior P that is fixed before the data.

The n rows are independent draws from one distribution, and losses lie in [0, B]. With probability
1 − δ each bound holds for every Q at once, so Q may depend on the data in any way. For a convex
loss it also bounds the risk of the Q-average of the clipped predictions.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ermlab.bounds.finite import occam_upper
from ermlab.bounds.numbers import count, log_inverse_delta, nats, positive
from ermlab.bounds.rounding import product
from ermlab.core.errors import InputError
from ermlab.core.validation import as_floats

_STAKES = np.array([0.03, 0.1, 0.25, 0.5, 0.7, 0.85, 0.95, 0.99])
_SAFE = 1 + 1e-10


def pac_bayes_upper(
    empirical: float, n: int, *, divergence: float, delta: float, max_loss: float = 1.0
) -> float:
    """Return the largest R with n · kl(R̂/B ‖ R/B) ≤ KL(Q‖P) + ln(2√n/δ), for n ≥ 8.

    R̂ is the Q-mean of the empirical risk. Maurer, A Note on the PAC Bayesian Theorem. The same
    number bounds the risk of one function h drawn from Q, with its own R̂ and with
    ln(dQ/dP)(h) as `divergence`; the probability is then over the draw too. Rivasplata, Kuzborskij,
    Szepesvári and Shawe-Taylor, PAC-Bayes Analysis Beyond the Usual Bounds.

    Parameters
    ----------
    empirical : float
        R̂, the mean loss on the rows.
    n : int
        The number of rows, at least 8.
    divergence : float
        KL(Q‖P), in nats.
    delta : float
        δ, the probability with which the bound may fail.
    max_loss : float
        B, the largest loss.
    """
    prior_cost = nats(divergence, "divergence") + math.log(2 * math.sqrt(count(n, "n", 8)))
    return occam_upper(empirical, n, length=prior_cost, delta=delta, max_loss=max_loss)


def pac_bayes_betting_upper(
    moments: ArrayLike, n: int, *, divergence: float, delta: float, max_loss: float = 1.0
) -> float:
    """Return a bound that is much tighter than `pac_bayes_upper` if few losses come near B.

    ``moments[j - 1]`` is the mean of zʲ over Q and the rows, for z = loss/B and j = 1, 2, ...
    For a single function of prior weight π, pass its own moments, and ln(1/π) as `divergence`.

    For a stake c in (0, 1) and a function with E z = p, Π (1 − c zᵢ)/(1 − c p) has mean 1. So by
    Markov's inequality, a change of measure from P to Q, and Jensen's inequality,

        −ln(1 − c R/B) ≤ (the mean of −ln(1 − c z)) + (KL(Q‖P) + ln(1/δ)) / n.

    The series Σ (cz)ʲ/j of that mean is bounded by using the last moment for all later ones. The
    best of eight fixed stakes is taken, at δ/8 each. With one moment this is Catoni's bound.

    Parameters
    ----------
    moments : array
        The first few moments of z.
    n : int
        The number of rows.
    divergence : float
        KL(Q‖P), in nats.
    delta : float
        δ, the probability with which the bound may fail.
    max_loss : float
        B, the largest loss.
    """
    means = as_floats(moments, "moments")
    if means.ndim != 1 or not means.size or means.min() < 0 or means.max() > 1:
        raise InputError(f"moments must be a non-empty list of numbers in [0, 1]; got {moments!r}.")
    powers = np.arange(1, len(means) + 1)
    terms = _STAKES[:, None] ** powers / powers
    later = (-np.log1p(-_STAKES) * _SAFE - terms.sum(axis=1)) * means[-1]
    complexity = nats(divergence, "divergence") + log_inverse_delta(delta) + math.log(len(_STAKES))
    shares = (
        -np.expm1(-((terms * means).sum(axis=1) + later + complexity / count(n, "n"))) / _STAKES
    )
    share, largest = float(max(shares.min() * _SAFE, means[0])), positive(max_loss, "max_loss")
    return min(product(share, largest), largest)
