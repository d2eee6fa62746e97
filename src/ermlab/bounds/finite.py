"""Bounds for finitely or countably many functions, fixed before the data.

Throughout, the rows are independent draws from one distribution, losses lie in [0, B] for
B = `max_loss`, R is a function's risk and R̂ its mean loss on the n rows.
"""

import math
from fractions import Fraction

from scipy.special import betaln

from ermlab.bounds.inversion import kl_upper
from ermlab.bounds.numbers import ROUND_UP, nats, positive, rows, surprise, whole
from ermlab.core.checks import check_number
from ermlab.core.errors import InputError


def hoeffding_radius(
    n: int, *, delta: float, n_functions: int = 1, max_loss: float = 1.0, two_sided: bool = True
) -> float:
    """Return ε = B √(ln(2k/δ) / (2n)).

    With probability 1 − δ, |R − R̂| ≤ ε for all k functions at once. With `two_sided` off, the 2k
    becomes k and the claim R − R̂ ≤ ε. Hoeffding (1963) and the union bound; Mukherjee and Rakhlin,
    Uniform Convergence and Consistency.
    """
    logarithm = _log_events(n_functions, two_sided) + surprise(delta)
    return positive(max_loss, "max_loss") * math.sqrt(logarithm / (2 * rows(n))) * ROUND_UP


def hoeffding_probability(
    n: int, *, radius: float, n_functions: int = 1, max_loss: float = 1.0, two_sided: bool = True
) -> float:
    """Return min(1, 2k exp(−2nε²/B²)), the δ at which `hoeffding_radius` is ε = `radius`."""
    ratio = positive(radius, "radius") / positive(max_loss, "max_loss")
    return tail(_log_events(n_functions, two_sided), 2 * rows(n) * ratio * ratio)


def hoeffding_sample_size(
    radius: float,
    *,
    delta: float,
    n_functions: int = 1,
    max_loss: float = 1.0,
    two_sided: bool = True,
) -> int:
    """Return ⌈B² ln(2k/δ) / (2ε²)⌉, the least n at which `hoeffding_radius` is ε = `radius`."""
    logarithm = (_log_events(n_functions, two_sided) + surprise(delta)) * ROUND_UP**3
    ratio = Fraction(positive(max_loss, "max_loss")) / Fraction(positive(radius, "radius"))
    return math.ceil(Fraction(logarithm) * ratio**2 / 2)


def occam_upper(
    empirical: float, n: int, *, length: float, delta: float, max_loss: float = 1.0
) -> float:
    """Return the largest R with n · kl(R̂/B ‖ R/B) ≤ `length` + ln(1/δ).

    `length` is ln(1/π(f)), for weights π that are fixed before the data and sum to at most 1. With
    probability 1 − δ the bound holds for every f at once, so for one chosen from the data. It is
    Hoeffding's (1963) relative entropy bound at δ·π(f); Langford, Tutorial on Practical Prediction
    Theory for Classification.
    """
    share = check_number(empirical, "empirical", 0, positive(max_loss, "max_loss")) / max_loss
    budget = (nats(length, "length") + surprise(delta)) / rows(n)
    return min(kl_upper(share, budget) * ROUND_UP, 1) * max_loss


def histogram_length(n_cells: int, n_occupied: int, *, levels: int) -> float:
    """Return ln(M + 1) + ln C(M, j) + (j + 1) ln q, a `length` for `occam_upper`.

    It describes a function on a fixed partition of M cells that takes one of q fixed values on each
    of j cells, and one more on all others.
    """
    cells, j = whole(n_cells, "n_cells"), whole(n_occupied, "n_occupied", 0)
    if j > cells:
        raise InputError(f"n_occupied must be at most n_cells, {cells}; got {j}.")
    if j > 1e300:
        return math.inf
    fewer = min(j, cells - j)
    if cells < 2**30:
        choices = -math.log(cells + 1) - betaln(fewer + 1, cells - fewer + 1) + 2.0**-44 * cells
    else:  # At most Mʲ/j!, which is nearly exact where the cells far outnumber the rows.
        choices = fewer * math.log(cells) - math.lgamma(fewer + 1)
    values = (j + 1) * math.log(whole(levels, "levels"))
    return float(math.log(cells + 1) + choices + values) * ROUND_UP


def tail(log_events: float, exponent: float) -> float:
    """Return min(1, exp(log_events − exponent)), rounded up and so never 0."""
    logarithm = log_events * ROUND_UP - exponent / ROUND_UP
    return min(math.nextafter(math.exp(logarithm), 1) * ROUND_UP, 1.0) if logarithm < 0 else 1.0


def _log_events(n_functions: int, two_sided: bool) -> float:
    return math.log(whole(n_functions, "n_functions") * (2 if two_sided else 1))
