"""An additive model: a line and a curve for each number, and an effect for each category.

Each of those groups of coefficients has a Gaussian prior, whose variance is fitted by MacKay's
fixed-point updates of the marginal likelihood. So useless columns fade, and rare categories shrink.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.special import expit

from ermlab.core.arrays import Floats, Ints
from ermlab.kernels.ensemble.categories import CategoryTable
from ermlab.kernels.ensemble.rows import FIRST_CATEGORY, UNKNOWN, Rows
from ermlab.kernels.ensemble.warps import N_GAPS, warp

MAX_ROWS = 20_000
MAX_COLUMNS = 300
_MAX_TERMS = 600
_RAMPS = 8  # The pieces of a curve.
_STEPS = 6
_START_VARIANCE = 0.05
_LINE, _CURVE, _CATEGORIES = range(3)


@dataclass(frozen=True, eq=False)
class AdditiveModel:
    """A constant, plus a piecewise linear function of some inputs, plus the `tables`."""

    constant: Floats
    inputs: Ints
    levels: Floats  # Of shape (outputs, inputs, knots).
    tables: tuple[CategoryTable, ...]

    def __call__(self, positions: Floats) -> Floats:
        own = np.ascontiguousarray(positions[:, self.inputs])
        curves = [warp(own, levels).sum(axis=1, dtype=np.float64) for levels in self.levels]
        scores = self.constant + np.column_stack(curves)
        for table in self.tables:
            scores += table(positions)
        return scores


class AdditiveDesign:
    """The terms of the model on the first rows, which can be fitted to several sets of labels."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows = rows.take(slice(MAX_ROWS))
        self._inputs = rows.inputs_up_to(0)
        n_ramps = min(_RAMPS, 2 * _MAX_TERMS // (3 * len(self._inputs) or 1) - 1)
        groups = [
            (k, kind, levels)
            for k, j in enumerate(self._inputs)
            for kind, levels in _shapes(rows.quantiles.knots[j], rows.positions[:, j], n_ramps)
        ]
        self._owners = np.array([k for k, _, levels in groups for _ in levels], np.int64)
        self._shapes = np.vstack([np.empty((0, N_GAPS + 1)), *(levels for *_, levels in groups)])
        self._categories = _frequent_codes(rows, _MAX_TERMS - len(self._shapes))
        sizes = [len(levels) for *_, levels in groups] + [len(own) for own in self._categories]
        self._groups = np.repeat(np.arange(len(sizes)), sizes)
        kinds = [kind for _, kind, _ in groups] + [_CATEGORIES] * len(self._categories)
        self._kinds = np.array(kinds, np.int64)
        numbers = np.ascontiguousarray(rows.positions[:, self._inputs[self._owners]])
        indicators = (rows.codes(k)[:, None] == own for k, own in enumerate(self._categories))
        terms = np.ones((len(rows), 1)), warp(numbers, self._shapes), *indicators
        self._terms = np.hstack(terms, dtype=np.float64)
        self._gram: Floats | None = None

    def fit_numbers(self, Y: Floats) -> tuple[AdditiveModel, Floats]:
        """Return the model of standardized labels, and its leave-one-out scores."""
        weights, y = self._rows.weights.astype(np.float64), Y[:MAX_ROWS, 0].astype(np.float64)
        if self._gram is None:
            self._gram = self._weighted_gram(weights)
        moments, noise = self._terms.T @ (weights * y), 0.5
        variances = np.full(len(self._kinds), _START_VARIANCE)
        for _ in range(_STEPS):
            solved, root, variances, used = self._step(self._gram, moments, variances, noise)
            residuals = y - self._terms @ solved
            noise = max(float(weights @ residuals**2) / max(len(y) - used, 1), 1e-6)
        scores = y - residuals / self._slack(root, weights)
        return self._model(solved[:, None]), scores[:, None]

    def fit_classes(self, Y: Floats) -> tuple[AdditiveModel, Floats]:
        """Return the logits of each indicator in `Y`, and approximate leave-one-out ones."""
        fits = [self._fit_logistic(y) for y in Y[:MAX_ROWS].T]
        solved, scores = map(np.column_stack, zip(*fits, strict=True))
        return self._model(solved), scores

    def _fit_logistic(self, y: Floats) -> tuple[Floats, Floats]:
        share = (self._rows.weights @ y + 0.5) / (self._rows.weights.sum() + 1)
        logits = np.full(len(y), np.log(share / (1 - share)))
        variances = np.full(len(self._kinds), _START_VARIANCE)
        for _ in range(_STEPS):
            chances = expit(logits)
            curvatures = (chances * (1 - chances)).clip(0.02 * share * (1 - share))
            working, weights = logits + (y - chances) / curvatures, self._rows.weights * curvatures
            gram, moments = self._weighted_gram(weights), self._terms.T @ (weights * working)
            solved, root, variances, _ = self._step(gram, moments, variances, 1.0)
            logits = self._terms @ solved
        return solved, working - (working - logits) / self._slack(root, weights)

    def _weighted_gram(self, weights: Floats) -> Floats:
        scaled = self._terms * np.sqrt(weights)[:, None]
        return scaled.T @ scaled

    def _step(
        self, gram: Floats, moments: Floats, variances: Floats, noise: float
    ) -> tuple[Floats, Floats, Floats, float]:
        """Solve with the groups' prior `variances`, and update those.

        Return the coefficients, the inverse of the Cholesky factor, the new variances and the
        degrees of freedom. Each variance is pulled to that of all groups of its kind.
        """
        ridges = np.append(0, noise / variances[self._groups]) + 1e-10 * gram.diagonal().max()
        root = lapack.dtrtri(cholesky(gram + np.diag(ridges), lower=True), lower=True)[0]
        solved = root.T @ (root @ moments)
        freedoms = (1 - ridges * (root**2).sum(axis=0)).clip(0)
        sizes, counts = (
            np.bincount(self._groups, part[1:], len(variances)) for part in (solved**2, freedoms)
        )
        typical = np.bincount(self._kinds, sizes) / (np.bincount(self._kinds, counts) + 1e-9)
        variances = ((sizes + typical[self._kinds]) / (counts + 1)).clip(1e-8, 1e3)
        return solved, root, variances, float(freedoms.sum())

    def _slack(self, root: Floats, weights: Floats) -> Floats:
        """Return 1 less each row's leverage."""
        whitened = self._terms @ root.T
        return (1 - weights * np.einsum("ij,ij->i", whitened, whitened)).clip(1e-3)

    def _model(self, solved: Floats) -> AdditiveModel:
        rows, start, tables = self._rows, 1 + len(self._shapes), []
        levels = np.zeros((len(self._inputs), solved.shape[1], N_GAPS + 1))
        np.add.at(levels, self._owners, solved[1:start, :, None] * self._shapes[:, None])
        for k, codes in enumerate(self._categories):
            values = np.zeros((FIRST_CATEGORY + rows.n_categories[k], solved.shape[1]), np.float32)
            values[codes], start = solved[start : start + len(codes)], start + len(codes)
            tables.append(CategoryTable(rows.n_inputs + k, values))
        levels = np.ascontiguousarray(levels.transpose(1, 0, 2))
        return AdditiveModel(solved[0].copy(), self._inputs, levels, tuple(tables))


def _shapes(knots: Floats, positions: Floats, n_ramps: int) -> list[tuple[int, Floats]]:
    """Return the kinds of a number's groups of terms, with each term's value at each knot."""
    places, n_gaps = np.arange(N_GAPS + 1), int(np.count_nonzero(knots[1:] > knots[:-1]))
    if not n_gaps:
        return []
    values = knots / np.abs(knots).max()
    if n_gaps > 3:  # An outlier counts as merely far.
        low, high = values[1], values[n_gaps - 1]
        values = values.clip(low - (high - low) / 2, high + (high - low) / 2)
    at_rows = np.interp(positions, places, values)
    line = (values - at_rows.mean()) / (max(at_rows.std(), np.ptp(values) / 5) or 1)
    if (n_ramps := min(n_ramps, n_gaps)) < 2:
        return [(_LINE, line[None])]
    ends = np.linspace(0, n_gaps, n_ramps + 1).round()
    ramps = ((places - ends[:-1, None]) / np.diff(ends)[:, None]).clip(0, 1)
    ramps -= np.array([np.interp(positions, places, ramp).mean() for ramp in ramps])[:, None]
    return [(_LINE, line[None]), (_CURVE, 2 * ramps / np.sqrt(n_ramps))]


def _frequent_codes(rows: Rows, limit: int) -> list[Ints]:
    """Return, for each coded column, its codes among the `limit` most frequent of all columns."""
    counts = [np.bincount(rows.codes(k)) for k in range(len(rows.n_categories))]
    for own in counts:
        own[UNKNOWN] = 0  # It stands for every new category, so it has no effect of its own.
    ordered = np.sort(np.concatenate([np.zeros(limit + 1), *counts]))
    return [np.flatnonzero(own > ordered[-limit - 1]) for own in counts]
