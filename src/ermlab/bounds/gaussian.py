"""Expectations of a normal variable that is clipped to [−1, 1]."""

import math

import numpy as np
from scipy.special import ndtr

from ermlab.core.arrays import Floats

_WIDE = 8.0  # Beyond this mean or deviation the recursion below loses too many digits.
_ROUNDING = 1e-9


def clipped_mean(mean: Floats, std: Floats) -> Floats:
    """Return E clip(f), for f normal."""
    low, high = _standardized(mean, std)
    inside = mean * (ndtr(high) - ndtr(low)) + std * (_density(low) - _density(high))
    return (inside + ndtr(-high) - ndtr(low)).clip(-1, 1)


def loss_moments(y: Floats, mean: Floats, std: Floats) -> Floats:
    """Return upper bounds on the means of E z, E z² and E z³, for z = (clip(f) − y)²/4.

    Integration by parts gives each moment of the error between the two ends from the two before.
    """
    low, high = _standardized(mean, std)
    below, above, at_low, at_high = ndtr(low), ndtr(-high), _density(low), _density(high)
    within = (1 - below - above).clip(0)
    is_wide = np.abs(mean) + std > _WIDE
    bias, std = np.where(is_wide, 0, mean - y), np.where(is_wide, 0, std)
    left: Floats = np.ones_like(y)
    right, before, moment, moments = left, 0 * within, within, []
    for k in range(1, 7):
        ends = std * (left * at_low - right * at_high)
        before, moment = moment, bias * moment + (k - 1) * std**2 * before + ends
        left, right = left * (-1 - y), right * (1 - y)
        if k % 2 == 0:
            inside = np.where(is_wide, within * np.maximum(left, right), moment)
            moments.append((inside + below * left + above * right).mean() / 2**k)
    return (np.array(moments) + _ROUNDING).clip(0, 1)


def _standardized(mean: Floats, std: Floats) -> tuple[Floats, Floats]:
    with np.errstate(over="ignore"):
        low, high = (((end - mean) / std.clip(1e-300)).clip(-38, 38) for end in (-1, 1))
    return low, high


def _density(t: Floats) -> Floats:
    return np.exp(-t * t / 2) / math.sqrt(2 * math.pi)
