"""Learn a kernel's warps, mixing and ridge on blocks of rows.

Adam (Kingma and Ba) follows an objective's gradient on one small block at a time, so the cost does
not grow with the table. This only picks a kernel: no result rests on a model being true.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.kernels.ensemble import cholesky, pairs
from ermlab.kernels.ensemble.machines import factor_kernel
from ermlab.kernels.ensemble.objectives import Objective
from ermlab.kernels.ensemble.warps import N_GAPS, Quantiles, WarpedKernel, warp, width_gradient

_MAX_MIXED_FEATURES = 64
_LOG_RIDGE_ENDS = math.log(1e-5), math.log(1e3)  # float32 cannot resolve a smaller ridge.
_LOG_RIDGE_START = -3.0
_MAX_LOG_WIDTH = 4.0
_N_BUMPS = 6
_SHORT_RUN = 64  # A run of more steps takes smaller ones.
_MOMENTUM, _SQUARE_MOMENTUM = 0.7, 0.9


class _Kind(NamedTuple):
    """A kind of parameter: the standard deviation of its prior around 0, and Adam's step size."""

    prior_std: float
    step: float


_RIDGE, _OVERALL = _Kind(math.inf, 0.45), _Kind(3.0, 0.2)
_SCALE, _POWER, _BUMP = _Kind(1.5, 0.3), _Kind(0.5, 0.1), _Kind(0.7, 0.15)
_MIXING = _Kind(0.3, 0.09)  # Both are divided by the square root of the number of features.


class KernelLearner:
    """The parameters of one kernel, in the vector `point`.

    The log width of a gap between quantiles is linear in them. It adds up an overall scale, the
    feature's scale, a power that moves between ranks and values, and a few bumps along the ranks.

    Parameters
    ----------
    name : str
        One of `pairs.SHAPES`.
    quantiles, positions
        The features' quantiles, and the positions of some rows among them.
    power : float
        The warps start as the ranks for 0, and as the values themselves for 1.
    mixes : bool
        Whether to learn a linear map of the warped features too.
    """

    def __init__(
        self, name: str, quantiles: Quantiles, positions: Floats, *, power: float, mixes: bool
    ) -> None:
        n_features = positions.shape[1]
        self._name, self._mixes = name, mixes and 1 < n_features <= _MAX_MIXED_FEATURES
        self._start, self._basis, self._middle, size = _width_model(quantiles, positions, power)
        self._start -= math.log(size) / (1 if pairs.SHAPES[name].is_manhattan else 2)
        kinds = np.array([_RIDGE, _OVERALL, *[_SCALE, _POWER, *[_BUMP] * _N_BUMPS] * n_features])
        if self._mixes:
            kinds = np.vstack([kinds, np.tile(_MIXING, (n_features**2, 1)) / math.sqrt(n_features)])
        self._prior_stds, self._steps = kinds.T
        self.point = np.zeros(len(kinds))
        self.point[0] = _LOG_RIDGE_START

    def kernel(self) -> WarpedKernel:
        """Return the kernel at the current parameters."""
        return self._kernel(self._widths())

    def learn(
        self,
        objective: Objective,
        data: tuple[Floats, Floats, Floats, Floats],
        blocks: Sequence[Ints],
        pace: float = 1.0,
    ) -> None:
        """Take one step for each block of rows of `data`, the arguments of `gradient`."""
        mean, square = np.zeros_like(self.point), np.zeros_like(self.point)
        precisions = self._prior_stds**-2 / len(data[0])
        pace *= min(1, math.sqrt(_SHORT_RUN / len(blocks)))
        for count, rows in enumerate(blocks, 1):
            gradient = self.gradient(objective, *(part[rows] for part in data))
            gradient += precisions * self.point
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _SQUARE_MOMENTUM) * (gradient**2 - square)
            size = np.sqrt(square / (1 - _SQUARE_MOMENTUM**count)) + 1e-6
            decay = min(1, 1.5 * (1 - (count - 1) / len(blocks)))
            self.point -= pace * decay * self._steps * mean / (1 - _MOMENTUM**count) / size
            self.point[0] = np.clip(self.point[0], *_LOG_RIDGE_ENDS)

    def gradient(
        self,
        objective: Objective,
        positions: Floats,
        Y: Floats,
        targets: Floats,
        weights: Floats | None = None,
    ) -> Floats:
        """Return the objective's gradient per row. `Y` is what a trend leaves of the `targets`."""
        weights = np.ones(len(Y), np.float32) if weights is None else weights
        widths = self._widths()
        kernel = self._kernel(widths)
        warped = warp(positions, kernel.levels)
        points = warped if kernel.mixing is None else warped @ kernel.mixing.astype(np.float32)
        columns = np.ascontiguousarray(points.T)
        matrix, ridge = factor_kernel(columns, kernel.shape, kernel.ridge, weights)
        solved = cholesky.solve(matrix, Y)
        cholesky.invert(matrix)
        outer = objective(matrix, solved, Y, targets, weights[:, None])

        in_points = pairs.gradient(outer, columns, kernel.shape).T.astype(np.float64, order="C")
        in_mixing = np.empty(0)
        if kernel.mixing is not None:
            in_mixing, in_points = (warped.T @ in_points).ravel(), in_points @ kernel.mixing.T
        in_widths = width_gradient(positions, in_points) * widths
        in_features = np.einsum("kg,kbg->kb", in_widths, self._basis).ravel()
        in_ridge = ridge * float(np.sum(outer.diagonal() / weights)) / 2
        return np.concatenate([[in_ridge, in_widths.sum()], in_features, in_mixing]) / len(Y)

    def _widths(self) -> Floats:
        n_features, n_terms, _ = self._basis.shape
        weights = self.point[2 : 2 + n_features * n_terms].reshape(n_features, n_terms)
        logs = self._start + self.point[1] + np.einsum("kb,kbg->kg", weights, self._basis)
        return np.exp(np.minimum(logs, _MAX_LOG_WIDTH))

    def _kernel(self, widths: Floats) -> WarpedKernel:
        n_features = len(widths)
        levels = np.zeros((n_features, N_GAPS + 1))
        np.cumsum(widths, axis=1, out=levels[:, 1:])
        levels -= levels[np.arange(n_features), self._middle, None]  # float32 is finest near 0.
        mixing = None
        if self._mixes:
            mixing = np.eye(n_features) + self.point[-(n_features**2) :].reshape(n_features, -1)
        return WarpedKernel(self._name, levels, mixing, math.exp(self.point[0]))


def _width_model(
    quantiles: Quantiles, positions: Floats, power: float
) -> tuple[Floats, Floats, Ints, float]:
    """Return the gaps' log widths at the start, the basis of their changes, and the median knots.

    At the start a feature has a standard deviation of about 1/2, and an indicator the width 1. Last
    comes the total variance, as a number of such features: a text column counts as at most four.
    """
    gaps, knots = np.diff(quantiles.knots / 2, axis=1), np.arange(N_GAPS + 1)
    start, basis = np.full(gaps.shape, -np.inf), np.zeros((len(gaps), 2 + _N_BUMPS, N_GAPS))
    middle, size = np.zeros(len(gaps), int), 0.0
    for k, column in enumerate(np.sort(positions.T, axis=1)):
        if not (used := np.flatnonzero(gaps[k] > 0)).size:
            continue
        ranks = np.searchsorted(column, knots, "left") + np.searchsorted(column, knots, "right")
        shares = np.diff(ranks)[used].clip(1) / (2 * len(column))
        stretch = np.log(gaps[k, used]) - np.log(shares)
        stretch = (stretch - np.median(stretch)).clip(-4, 4)  # Outliers count as merely far.
        start[k, used] = np.log(shares) + power * stretch
        levels = np.append(0, np.exp(start[k]).cumsum())
        std = np.interp(column, knots, levels).std()
        spread = max(std, levels[-1] / (2 if len(used) == 1 else 20))
        size += (std / spread) ** 2
        start[k] -= math.log(2 * spread)
        middle[k] = column[len(column) // 2]
        basis[k, 0, used], basis[k, 1, used] = 1, stretch
        if len(used) > 1:
            places = (shares.cumsum() - shares / 2) * (_N_BUMPS - 1)
            basis[k, 2:][:, used] = (1 - np.abs(places - np.arange(_N_BUMPS)[:, None])).clip(0)
    return start, basis, middle, max(size, 1.0)
