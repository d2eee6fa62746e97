"""The grid on which a network's output weights lie, so that every sum of them is exact."""

import math
from typing import Any

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError

# At one input, the bias, one cell and one spike are active. Their weights are a value and two
# differences of values, so together at most 5 times the largest value: less than 2³ times.
_HEADROOM_BITS = 3


def choose_step(largest: float, dtype: np.dtype[Any]) -> float:
    """Return a power of two at which sums of values up to `largest` need no rounding."""
    info = np.finfo(dtype)
    top = math.frexp(largest)[1] + _HEADROOM_BITS
    step = math.ldexp(1.0, top - (info.nmant + 1))
    least = float(info.smallest_subnormal)
    if top > info.maxexp or (step < least and dtype != np.float64):
        raise InputError(
            f"Outputs of size {largest:g} are beyond what a {dtype} network can add exactly. "
            + ("Rescale y." if dtype == np.float64 else 'Pass dtype="float64", or rescale y.')
        )
    return max(step, least)


def snap(values: Floats, step: float) -> Floats:
    """Round float64 values to the nearest multiple of `step`. Zero comes out as +0.0."""
    with np.errstate(over="ignore"):
        steps = np.rint(values / step)
    return np.where(np.isfinite(steps), steps * step, values) + 0.0


def snap_scores(scores: Floats, step: float) -> Floats:
    """Round rows of scores by at most one `step`, such that each keeps its argmax."""
    snapped = snap(scores, step)
    winners = scores.argmax(axis=1)
    tied = np.flatnonzero(snapped.argmax(axis=1) != winners)
    snapped[tied] = np.floor(scores[tied] / step) * step
    snapped[tied, winners[tied]] += step
    return snapped
