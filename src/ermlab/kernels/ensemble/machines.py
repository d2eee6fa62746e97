"""Kernel ridge regression in each cell of a tree, exactly or at low rank."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from ermlab.core.arrays import Floats, Ints
from ermlab.core.blocks import slices
from ermlab.kernels.ensemble import cholesky, pairs
from ermlab.kernels.ensemble.cells import Tree
from ermlab.kernels.ensemble.warps import WarpedKernel

_BLOCK_ROWS = 2048
_MAX_TREND_ROWS = 200_000
_MAX_LEVERAGE = 0.9
_ROWS_PER_CENTRE = 64  # With more, a row has next to no weight in its own fitted value.
_JITTER = 1e-4  # Above the rounding error of a kernel matrix in float32.


@dataclass(frozen=True, eq=False)
class LocalMachine:
    """A function that is a kernel expansion in each cell of a tree."""

    kernel: WarpedKernel
    tree: Tree
    centres: Floats  # Embedded training rows.
    windows: Ints  # For each cell, its rows of `centres`.
    coefficients: Floats  # Of shape (cells, outputs, rows of a window).

    def __call__(self, positions: Floats) -> Floats:
        points = self.kernel.embed(positions)
        cells = self.tree.locate(points)
        scores = np.zeros((len(points), self.coefficients.shape[1]))
        expansions = self.centres, self.windows, self.coefficients, self.kernel.shape
        pairs.add_expansions(scores, points, np.argsort(cells), cells, *expansions)
        return scores


def factor_kernel(
    columns: Floats, shape: pairs.Shape, ridge: float, weights: Floats | float = 1.0
) -> tuple[Floats, float]:
    """Return the Cholesky factor of K + ridge/weights, and the ridge, raised if float32 needs."""
    size = columns.shape[1]
    matrix = np.zeros((size, size), np.float32)
    while ridge < math.inf:
        pairs.fill_lower(matrix, columns, shape)
        matrix.ravel()[:: size + 1] += ridge / weights
        if cholesky.factor(matrix):
            return matrix, ridge
        ridge *= 4
    raise FloatingPointError("A kernel matrix is not finite.")


def fit_windows(
    points: Floats,
    Y: Floats,
    counts: Ints,
    shape: pairs.Shape,
    ridge: float,
    weights: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Fit an exact machine to each of a stack of windows.

    Return the coefficients, and the leave-one-out residuals of each window's first `counts` rows.
    """
    coefficients, residuals = np.empty(Y.transpose(0, 2, 1).shape, np.float32), []
    for cell, count in enumerate(counts):
        # With the rows reversed, the wanted part of the inverse needs only a corner of the factor.
        columns = np.ascontiguousarray(points[cell, ::-1].T)
        own = 1.0 if weights is None else weights[cell, ::-1]
        lower, _ = factor_kernel(columns, shape, ridge, own)
        solved = cholesky.solve(lower, Y[cell, ::-1])[::-1]
        coefficients[cell] = solved.T
        corner = np.ascontiguousarray(lower[-count:, -count:])
        cholesky.invert_factor(corner)
        residuals.append(solved[:count] / pairs.inverse_diagonal(corner)[::-1, None])
    return coefficients, np.concatenate(residuals)


def fit_trend(
    kernel: WarpedKernel, positions: Floats, Y: Floats, rank: int, weights: Floats | None = None
) -> tuple[LocalMachine, Floats]:
    """Fit one machine with the first `rank` rows as centres (Nyström's method).

    Return it, and each row's leave-one-out residual.
    """
    points = kernel.embed(positions[:_MAX_TREND_ROWS])
    centres = points[:rank].copy()
    roots = np.ones((len(points), 1), np.float32)
    if weights is not None:
        roots = np.sqrt(weights[: len(points), None])
    gram = kernel.ridge * (_between(centres, centres, kernel) + _JITTER * np.eye(rank))
    moments = np.zeros((rank, Y.shape[1]))
    for rows in slices(len(points), _BLOCK_ROWS):
        values = _between(points[rows], centres, kernel)
        values *= roots[rows]
        gram += values.T @ values
        moments += values.T @ (roots[rows] * Y[rows])
    gram[np.diag_indices(rank)] *= 1 + 1e-11
    whitener = solve_triangular(np.linalg.cholesky(gram), np.eye(rank), lower=True)
    coefficients = (whitener.T @ (whitener @ moments)).T[None].astype(np.float32, order="C")
    one_cell = Tree(np.empty((0, points.shape[1])), np.empty(0))
    trend = LocalMachine(
        kernel, one_cell, centres, np.arange(rank, dtype=np.int32)[None], coefficients
    )

    residuals, whitener = np.empty_like(Y), whitener.astype(np.float32)
    for rows in slices(len(Y), _BLOCK_ROWS):
        residuals[rows] = Y[rows] - trend(positions[rows])
        if len(Y) <= _ROWS_PER_CENTRE * rank:
            whitened = _between(points[rows], centres, kernel, np.float32) @ whitener.T
            whitened *= roots[rows]
            leverages = np.einsum("ij,ij->i", whitened, whitened).clip(max=_MAX_LEVERAGE)
            residuals[rows] /= 1 - leverages[:, None]
    return trend, residuals


def _between(points: Floats, centres: Floats, kernel: WarpedKernel, dtype: type = float) -> Floats:
    values: Floats = np.empty((len(points), len(centres)), dtype)
    pairs.fill(values, points, np.ascontiguousarray(centres.T), kernel.shape)
    return values
