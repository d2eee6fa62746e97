"""The best radius of a cover."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

_LOG_ENDS = -708.0, 709.0  # Of the normal floats.


def least_over_r(bound: Callable[[float], float], largest: float, n: float) -> float:
    """Return about the least value of a positive bound that holds for every r. Any r is safe."""
    high = float(np.clip(math.log(largest) if largest else -math.inf, *_LOG_ENDS))
    logs = np.linspace(high, max(high - math.log(n) - 12, _LOG_ENDS[0]), 40)
    values = [bound(math.exp(log)) for log in logs]
    best = int(np.argmin(values))
    if math.isinf(least := values[best]):
        return math.inf
    ends = logs[min(best + 1, len(logs) - 1)], logs[max(best - 1, 0)]
    # The search sees numbers near 1 only, and no infinities.
    found = minimize_scalar(lambda log: min(bound(math.exp(log)) / least, 2), bounds=ends)
    return min(least, bound(math.exp(found.x)))
