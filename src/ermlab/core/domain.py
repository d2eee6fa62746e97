"""The box of inputs, which the theory maps to [−1, 1]^d."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.core.blocks import map_blocks
from ermlab.core.errors import InputError
from ermlab.core.jit import jit
from ermlab.core.sample import Sample
from ermlab.core.validation import per_feature, require_finite


@dataclass(frozen=True, eq=False)
class Domain:
    """The lowest and the highest value of each feature, in the caller's units."""

    low: Floats
    high: Floats

    @classmethod
    def resolve(cls, domain: Any, sample: Sample, n_jobs: int | None) -> Self:
        """Return the declared `domain`, or the range of the sample if it is None."""
        if domain is None:
            return cls(*_ranges(sample, n_jobs))
        try:
            low, high = domain
        except (TypeError, ValueError):
            raise InputError(
                f"domain must be a pair (low, high); got {domain!r}. "
                "Each end is one number, or one number per feature."
            ) from None
        low = per_feature(low, "domain's low end", sample.X.shape[1])
        high = per_feature(high, "domain's high end", sample.X.shape[1])
        wrong = low > high
        if (low == high).any():
            wrong |= (low == high) & np.less(*_ranges(sample, n_jobs))
        if wrong.any():
            feature = wrong.argmax()
            raise InputError(
                f"domain must have low < high, unless a feature is constant; feature {feature} has "
                f"low={low[feature]} and high={high[feature]}. Pass domain=(all lows, all highs)."
            )
        return cls(low, high)

    @property
    def magnitude(self) -> Floats:
        """The largest absolute value of each feature."""
        return np.maximum(np.abs(self.low), np.abs(self.high))

    @property
    def half_range(self) -> Floats:
        """Half the range of each feature, or 1 for a constant feature."""
        half = np.maximum(self.high / 2 - self.low / 2, np.finfo(float).smallest_subnormal)
        return np.where(self.low < self.high, half, 1.0)


def _ranges(sample: Sample, n_jobs: int | None) -> tuple[Floats, Floats]:
    low = np.full(sample.X.shape[1], np.inf)
    high = -low

    def widen(ranges: tuple[Floats, Floats]) -> None:
        np.minimum(low, ranges[0], out=low)
        np.maximum(high, ranges[1], out=high)

    map_blocks(lambda rows: _column_ranges(sample.block(rows).X), sample.X.shape, n_jobs, widen)
    if not (np.isfinite(low).all() and np.isfinite(high).all()):
        require_finite(sample.X, "X")
    return low, high


@jit
def _column_ranges(X: Floats) -> tuple[Floats, Floats]:
    low = np.empty(X.shape[1])
    high = np.empty(X.shape[1])
    for j in range(X.shape[1]):
        low[j], high[j] = np.inf, -np.inf
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            if X[i, j] < low[j]:
                low[j] = X[i, j]
            if X[i, j] > high[j]:
                high[j] = X[i, j]
    return low, high
