"""Kernel machines with absolute, hinge or logistic loss."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from scipy.linalg import norm
from scipy.optimize import brentq
from sklearn.exceptions import ConvergenceWarning

from ermlab.core.arrays import Floats, Ints
from ermlab.kernels.features import Features
from ermlab.kernels.losses import Logistic, RoundedKink, Smooth, loss_values
from ermlab.kernels.newton import Column
from ermlab.kernels.problem import INSIDE, Goal, RegularizationPath, Report, Solution

_GRID = 10.0 ** np.arange(0, -12.1, -0.5)  # In units of the mean of k(x, x).
_PATIENCE = 3
_NEGLIGIBLE = 1e-9  # Of the loss of the zero function.
_ON_SPHERE = 1e-8


class Fit(NamedTuple):
    penalty: float
    norm: float
    loss: float
    coordinates: Floats
    intercept: Floats
    converged: bool


class Target:
    """Columns that share a penalty and a norm."""

    def __init__(self, features: Features, Y: Floats) -> None:
        self.features = features
        self.columns = [Column(features, np.ascontiguousarray(y)) for y in Y.T]
        self._zero_loss = self.snapshot(0).loss
        self._width = 1.0

    def snapshot(self, penalty: float) -> Fit:
        coordinates = np.column_stack([column.coordinates for column in self.columns])
        return Fit(
            penalty,
            norm(coordinates.ravel()),
            sum(column.loss for column in self.columns),
            coordinates,
            np.array([column.intercept for column in self.columns]),
            all(column.converged for column in self.columns),
        )

    def tikhonov(self, penalty: float) -> Fit:
        for column in self.columns:
            column.solve(penalty)
        return self.snapshot(penalty)

    def ivanov(self, bound: float) -> Fit:
        """Search for the penalty whose solution has this norm.

        A solution inside the ball is within λ·bound² of the least loss there, which tells when to
        stop looking for a constraint that does not bind.
        """
        pulled = math.sqrt(self.features.trace * len(self.columns)) / 2
        start = min(pulled / bound, max(self._zero_loss / bound / bound, self.features.trace))
        fit = above = self.tikhonov(start or 1.0)
        negligible = _NEGLIGIBLE * self._zero_loss
        while fit.norm < bound:
            if fit.loss <= negligible or fit.penalty * bound * bound <= negligible:
                return self._beyond_reach(fit, bound)
            if fit.penalty < 1e-14 * self.features.trace or not self.features.rank:
                return fit
            above, fit = fit, self.tikhonov(fit.penalty / 8)

        known = {math.log(end.penalty): end for end in (fit, above)}

        def excess(log_penalty: float) -> float:
            nonlocal fit
            fit = known.get(log_penalty) or self.tikhonov(math.exp(log_penalty))
            return 0 if abs(fit.norm / bound - 1) < _ON_SPHERE else fit.norm / bound - 1

        if above.norm < bound:
            brentq(excess, *known, xtol=_ON_SPHERE, disp=False)
        factor = INSIDE * bound / fit.norm
        return fit._replace(norm=fit.norm * factor, coordinates=fit.coordinates * factor)

    def leave_one_out(self, penalty: float, positions: Ints) -> float:
        """Fit the loss with its kink rounded, and return about its leave-one-out loss."""
        problem = self.features.problem
        for _ in range(6):
            losses = np.zeros(len(positions))
            for column in self.columns:
                smooth: Smooth = Logistic(column.y)
                if problem.loss != "logistic":
                    smooth = RoundedKink.centred(problem.loss, column.y, self._width)
                column.descend(smooth, penalty, 1e-5)
                scores = column.left_out_scores(smooth, penalty, positions)
                losses += loss_values(problem.loss, column.y[positions], scores)
            if problem.loss != "absolute":
                break
            # Round the kink over a typical residual, so that half of the rows have curvature.
            before, self._width = self._width, max(float(np.median(losses)), 1e-6)
            if self._width > before / 2:
                break
        return float(np.average(losses, weights=problem.weights[positions]))

    def _beyond_reach(self, fit: Fit, bound: float) -> Fit:
        """Logistic loss on classes that are separated falls all the way to the sphere."""
        if self.features.problem.loss != "logistic" or fit.loss > _NEGLIGIBLE * self._zero_loss:
            return fit
        factor = INSIDE * bound / fit.norm
        scaled = fit.coordinates * factor, fit.intercept * factor
        return Fit(fit.penalty, fit.norm * factor, fit.loss, *scaled, fit.converged)


def solve_iteratively(features: Features, goal: Goal, positions: Ints, report: Report) -> Solution:
    """Solve within the span of the centres. Leave-one-out reads the rows at `positions`."""
    problem = features.problem
    fits, paths = [], []
    for j, Y in enumerate(np.hsplit(problem.Y, problem.n_targets)):
        values = None if goal.values is None else goal.values[:, j]
        if values is None:
            fit, path = _search(features, Y, positions, report)
        else:
            fit, path = _compare(features, Y, goal.kind, values, positions, report)
        fits.append(fit)
        paths.append(path)
    if not all(fit.converged for fit in fits):
        warnings.warn(
            f"The solver for {problem.loss} loss did not converge, so the fit may not be the "
            "minimizer. Raise regularization, lower max_norm, or rescale the features.",
            ConvergenceWarning,
            stacklevel=5,
        )

    table = np.full((4, max(map(len, paths)), len(paths)), np.nan)
    for j, path in enumerate(paths):
        table[:, : len(path), j] = path.T
    full_path = RegularizationPath(*table)
    return Solution(
        centres=features.centres,
        coefficients=features.coefficients(np.hstack([fit.coordinates for fit in fits])),
        intercept=np.concatenate([fit.intercept for fit in fits]),
        chosen=full_path.best(),
        regularization=np.array([fit.penalty for fit in fits]),
        norm=np.array([fit.norm for fit in fits]),
        path=full_path,
        loo_residuals=None,
        error=features.error(positions),
    )


def _search(features: Features, Y: Floats, positions: Ints, report: Report) -> tuple[Fit, Floats]:
    """Lower the penalty until the leave-one-out loss has stopped falling."""
    scout, rows, since_best, least = Target(features, Y), [], 0, math.inf
    for penalty in _GRID * (features.trace or 1):
        loo = scout.leave_one_out(penalty, positions)
        report(f"Tried a penalty: leave-one-out loss {loo:.4g} in scaled units")
        rows.append((*scout.snapshot(penalty)[:3], loo))
        since_best, least = 0 if loo < least else since_best + 1, min(least, loo)
        if since_best >= _PATIENCE and (loo > 1.05 * least or since_best >= 3 * _PATIENCE):
            break
    return scout.tikhonov(rows[-1 - since_best][0]), np.array(rows)


def _compare(
    features: Features, Y: Floats, kind: str, values: Floats, positions: Ints, report: Report
) -> tuple[Fit, Floats]:
    """Solve each candidate, from the most constrained to the least."""
    exact, scout = Target(features, Y), Target(features, Y)
    fits, rows = {}, np.full((len(values), 4), np.nan)
    for i in np.argsort(values if kind == "max_norm" else -values):
        fit = fits[i] = (exact.ivanov if kind == "max_norm" else exact.tikhonov)(float(values[i]))
        rows[i, :3] = fit[:3]
        if len(values) > 1:
            rows[i, 3] = scout.leave_one_out(fit.penalty, positions)
        report(f"Solved candidate {len(fits)} of {len(values)}")
    return fits[np.nan_to_num(rows[:, 3], nan=np.inf).argmin()], rows
