"""Labels as centred columns of size about 1, which is what the machines fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ermlab.core.arrays import Floats, Ints


@dataclass(frozen=True)
class NumberTargets:
    """A number's distance from the mean, in standard deviations."""

    origin: float
    unit: float

    @classmethod
    def of(cls, y: Floats, weights: Floats | None = None) -> Self:
        size = float(np.abs(y).max()) or 1.0
        shares = np.divide(y, size, dtype=np.float64)
        mean = float(np.average(shares, weights=weights))
        std = float(np.sqrt(np.average((shares - mean) ** 2, weights=weights)))
        return cls(mean * size, std * size if np.ptp(shares) and std * size else size)

    def encode(self, y: Floats) -> Floats:
        return (y / self.unit - self.origin / self.unit)[:, None]

    def decode(self, scores: Floats) -> Floats:
        return scores[:, 0] * self.unit + self.origin


@dataclass(frozen=True, eq=False)
class ClassTargets:
    """Each class's indicator, less its share of the rows. Two classes need only the second's."""

    shares: Floats

    @property
    def spreads(self) -> Floats:
        """The standard deviation of each indicator."""
        return np.sqrt(self.shares * (1 - self.shares))

    @property
    def unit(self) -> float:
        return float(np.sqrt(np.mean(self.spreads**2)))

    def encode(self, codes: Ints) -> Floats:
        levels = ((np.eye(len(self.shares)) - self.shares) / self.unit).astype(np.float32)
        return (levels[:, 1:] if len(levels) == 2 else levels)[codes]

    def estimates(self, scores: Floats) -> Floats:
        """Return the least-squares estimate of each class's probability. It may leave [0, 1]."""
        columns = np.hstack([-scores, scores]) if len(self.shares) == 2 else scores
        return columns * self.unit + self.shares
