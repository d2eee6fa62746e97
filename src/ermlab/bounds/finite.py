"""Bounds for finitely or countably many functions, fixed before the data.

Throughout, the rows are independent draws from one distribution, losses lie in [0, B] for
B = `max_loss`, R is a function's risk and R̂ its mean loss on the n rows.
"""

import math
from fractions import Fraction

from scipy.special import betaln

from ermlab.bounds.inversion import kl_upper
from ermlab.bounds.numbers import count, log_inverse_delta, nats, positive
from ermlab.bounds.rounding import DUST, ROUND_UP, product, tail
from ermlab.core.errors import InputError
from ermlab.core.validation import check_number, check_whole


def hoeffding_radius(
    n: int, *, delta: float, n_functions: int = 1, max_loss: float = 1.0, two_sided: bool = True
) -> float:
    """Return ε = B √(ln(2k/δ) / (2n)).

    With probability 1 − δ, |R − R̂| ≤ ε for all k functions at once. With `two_sided` off, the 2k
    becomes k and the claim R − R̂ ≤ ε. Hoeffding (1963) and the union bound; Mukherjee and Rakhlin,
    Uniform Convergence and Consistency.

    Parameters
    ----------
    n : int
        The number of rows.
    delta : float
        δ, the probability with which the bound may fail.
    n_functions : int
        k, the number of functions.
    max_loss : float
        B, the largest loss.
    two_sided : bool
        Whether the claim is on |R − R̂|, or on R − R̂ alone.
    """
    logarithm = _log_events(n_functions, two_sided) + log_inverse_delta(delta)
    root = math.sqrt(2 * count(n, "n"))
    return product(positive(max_loss, "max_loss"), math.sqrt(logarithm), over=root)


def hoeffding_probability(
    n: int, *, epsilon: float, n_functions: int = 1, max_loss: float = 1.0, two_sided: bool = True
) -> float:
    """Return min(1, 2k exp(−2nε²/B²)), the δ at which `hoeffding_radius` is ε.

    Parameters
    ----------
    n : int
        The number of rows.
    epsilon : float
        ε, in the units of the loss.
    n_functions : int
        k, the number of functions.
    max_loss : float
        B, the largest loss.
    two_sided : bool
        Whether the claim is on |R − R̂|, or on R − R̂ alone.
    """
    ratio = positive(epsilon, "epsilon") / positive(max_loss, "max_loss")
    return tail(_log_events(n_functions, two_sided), 2 * count(n, "n") * ratio * ratio)


def hoeffding_sample_size(
    epsilon: float,
    *,
    delta: float,
    n_functions: int = 1,
    max_loss: float = 1.0,
    two_sided: bool = True,
) -> int:
    """Return ⌈B² ln(2k/δ) / (2ε²)⌉, the least n at which `hoeffding_radius` is ε.

    Parameters
    ----------
    epsilon : float
        ε, in the units of the loss.
    delta : float
        δ, the probability with which the bound may fail.
    n_functions : int
        k, the number of functions.
    max_loss : float
        B, the largest loss.
    two_sided : bool
        Whether the claim is on |R − R̂|, or on R − R̂ alone.
    """
    logarithm = (_log_events(n_functions, two_sided) + log_inverse_delta(delta)) * ROUND_UP**3
    ratio = Fraction(positive(max_loss, "max_loss")) / Fraction(positive(epsilon, "epsilon"))
    return math.ceil(Fraction(logarithm) * ratio**2 / 2)


def occam_upper(
    empirical: float, n: int, *, length: float, delta: float, max_loss: float = 1.0
) -> float:
    """Return the largest R with n · kl(R̂/B ‖ R/B) ≤ `length` + ln(1/δ).

    `length` is ln(1/π(f)), for weights π that are fixed before the data and sum to at most 1. With
    probability 1 − δ the bound holds for every f at once, so for one chosen from the data. It is
    Hoeffding's (1963) relative entropy bound at δ·π(f); Langford, Tutorial on Practical Prediction
    Theory for Classification.

    Parameters
    ----------
    empirical : float
        R̂, the mean loss on the rows.
    n : int
        The number of rows.
    length : float
        The length of the function's description, in nats.
    delta : float
        δ, the probability with which the bound may fail.
    max_loss : float
        B, the largest loss.
    """
    largest = positive(max_loss, "max_loss")
    share = check_number(empirical, "empirical", 0, largest) / largest
    budget = (nats(length, "length") + log_inverse_delta(delta)) / count(n, "n") + DUST
    return min(product(kl_upper(share, budget), largest), largest)


def histogram_length(n_cells: int, n_occupied: int, *, levels: int) -> float:
    """Return ln(M + 1) + ln C(M, j) + (j + 1) ln q, a `length` for `occam_upper`.

    It describes a function on a fixed partition of M cells that takes one of q fixed values on each
    of j cells, and one more on all others.

    Parameters
    ----------
    n_cells : int
        M, the number of cells.
    n_occupied : int
        j, the number of cells with a value of their own.
    levels : int
        q, the number of possible values.
    """
    cells, j = check_whole(n_cells, "n_cells"), check_whole(n_occupied, "n_occupied", 0)
    if j > cells:
        raise InputError(f"n_occupied must be at most n_cells, {cells}; got {j}.")
    per_value = math.log(check_whole(levels, "levels"))
    if j > 1e300:
        return math.inf
    fewer = min(j, cells - j)
    if cells < 2**30:
        choices = -math.log(cells + 1) - betaln(fewer + 1, cells - fewer + 1) + 2.0**-44 * cells
    else:  # At most Mʲ/j!, which is nearly exact where the cells far outnumber the rows.
        choices = fewer * math.log(cells) - math.lgamma(fewer + 1)
    return float(math.log(cells + 1) + choices + (j + 1) * per_value) * ROUND_UP


def _log_events(n_functions: int, two_sided: bool) -> float:
    return math.log(check_whole(n_functions, "n_functions") * (2 if two_sided else 1))
