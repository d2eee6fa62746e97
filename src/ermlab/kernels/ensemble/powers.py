"""Fit skewed labels as their square root or logarithm, and return to their conditional mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.kernels.ensemble.composition import Curve
from ermlab.kernels.ensemble.targets import NumberTargets

_LEAST_SKEWNESS = 0.5
_ZERO_GAP = 0.1  # From the floor to the least label, as a share of that to the mean.
_GRID, _SMEARS = 1024, 50
HEADROOM = 1.1  # A prediction may be so many times as high as the highest label.


@dataclass(frozen=True)
class Power:
    """The standardized square root or logarithm of a label's height above a `floor`."""

    is_logarithm: bool
    floor: float
    ends: tuple[float, float]  # The least and the largest label.
    scale: NumberTargets

    @classmethod
    def candidates(cls, Y: Floats, zero: float) -> list[Self]:
        """Return what is worth trying on standardized labels, of which `zero` stands for 0."""
        y = Y[:, 0].astype(np.float64)
        if np.mean((y - y.mean()) ** 3) <= _LEAST_SKEWNESS * y.std() ** 3:
            return []
        low, high = float(y.min()), float(y.max())
        floor = zero if low - zero > 1e-5 else low - _ZERO_GAP * (float(y.mean()) - low)
        return [
            cls(is_logarithm, floor, (low, high), NumberTargets.of(function(y - floor)))
            for is_logarithm, function in ((False, np.sqrt), (True, np.log))
        ]

    def heights(self, Y: Floats) -> Floats:
        """Return the heights above the floor. A new label below the least counts as that."""
        return np.maximum(Y.astype(np.float64), self.ends[0]) - self.floor

    def encode(self, Y: Floats) -> Floats:
        function = np.log if self.is_logarithm else np.sqrt
        return self.scale.encode(function(self.heights(Y)[:, 0])).astype(np.float32)

    def to_means(self, scores: Floats, Y: Floats, weights: Floats) -> Curve:
        """Return the mean label at each score, from the leave-one-out `scores` of labels `Y`.

        Undoing the power would give too little. So it is undone for the score plus each typical
        residual, and averaged (Duan's smearing). A factor then makes the overall mean right.
        """
        residuals = (self.encode(Y) - scores)[:, 0]
        order = np.argsort(residuals)
        shares = np.cumsum(weights[order], dtype=np.float64)
        wanted = (np.arange(_SMEARS) + 0.5) / _SMEARS * shares[-1]
        smears = residuals[order][np.searchsorted(shares, wanted)]
        top = self.floor + HEADROOM * (self.ends[1] - self.floor)
        low, high = self.encode(np.array([[self.ends[0]], [top]]))[:, 0].tolist()
        grid = np.linspace(low, high, _GRID)
        powers = (grid[:, None] + smears) * self.scale.unit + self.scale.origin
        heights = (np.exp(powers) if self.is_logarithm else powers.clip(0) ** 2).mean(axis=1)
        predicted = weights @ np.interp(scores[:, 0], grid, heights)
        return Curve(grid, self.floor + heights * (weights @ self.heights(Y)[:, 0]) / predicted)
