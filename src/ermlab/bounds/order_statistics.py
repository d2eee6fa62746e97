"""Bounds from ranks alone: on percentiles, and on the area under the ROC curve."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from ermlab.bounds.inversion import rejects_rate
from ermlab.bounds.unbounded import mean_lower_above, mean_upper_below
from ermlab.core.arrays import Floats

# Enough shuffles that another seed moves the bound by a few percent of its margin. Fewer on large
# samples, where the margin is small.
_MAX_SHUFFLES, _MIN_SHUFFLES, _SHUFFLED_ROWS = 201, 15, 10_000_000


def most_exceptions(n: int, rate: float, delta: float) -> int:
    """Return the largest k for which at most k of n trials at this rate have probability below δ.

    It is −1 if even none have not.
    """
    rate = math.nextafter(rate, 0)  # It may come from a subtraction.
    return bisect_left(range(n), True, key=lambda k: not rejects_rate(rate, k, n, delta)) - 1


def quantile_bounds(values: Floats, q: float, delta: float) -> tuple[float, float]:
    """Return bounds on the q-quantile, each with probability 1 − δ. They may be infinite.

    They are order statistics: the number of values below the quantile is binomial, and ties only
    help.
    """
    ordered = np.concatenate([[-np.inf], np.sort(values), [np.inf]])
    below, above = (most_exceptions(len(values), rate, delta) for rate in (q, 1 - q))
    return float(ordered[below + 1]), float(ordered[-above - 2])


def auc_bounds(
    models: Sequence[tuple[Floats, Floats]], delta: float, seed: int
) -> tuple[float, float]:
    """Return bounds on one model's AUC, or on the first's minus the second's.

    Each model is its scores of the positive rows and of the negative ones. A shuffle gives each row
    of the rarer class its own block of the other. The shares of their blocks that those rows rank
    rightly are independent, with the AUC as their mean, so Gaffke's bound applies.

    The result is the median of many shuffles' bounds at δ/2. For it to fail, half of them must,
    which by Markov's inequality has probability at most δ (Rüger). The seed must be drawn at
    random.
    """
    low, rng = -1.0 if len(models) > 1 else 0.0, np.random.default_rng(seed)
    n_positive, n_negative = map(len, models[0])
    if not (n_blocks := min(n_positive, n_negative)):
        return low, 1.0
    if n_positive > n_negative:  # Negative scores exchange the classes' roles.
        models = [(-negative, -positive) for positive, negative in models]
    n_others = max(n_positive, n_negative)
    n_shuffles = int(np.clip(_SHUFFLED_ROWS // n_others, _MIN_SHUFFLES, _MAX_SHUFFLES)) | 1
    ends = []
    for _ in range(n_shuffles):
        owners = rng.permutation(n_blocks)[rng.permutation(n_others) % n_blocks]
        first, *second = (
            (rare[owners] > others) + (rare[owners] == others) / 2 for rare, others in models
        )
        shares = np.bincount(owners, first - sum(second)) / np.bincount(owners)
        ends.append(
            (mean_lower_above(shares, low, delta / 2), mean_upper_below(shares, 1.0, delta / 2))
        )
    lower, upper = np.sort(ends, axis=0)[n_shuffles // 2]
    return float(lower), float(upper)
