"""A small forest, which stands in for the user's model where a check needs many quick fits."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ermlab.checks.inputs import CheckInput
from ermlab.core import rows, text
from ermlab.core.arrays import Floats, Ints

MAX_ROWS = 3000
N_FOLDS = 3
MIN_Z = 3.0  # The standard errors that make a difference significant.
_TREES_PER_FOLD = 8
_MAX_INPUTS_TRIED = 12
_MAX_CLASSES = 12


@dataclass(frozen=True)
class Rise:
    """How the forest's error grows under a stricter test.

    `before` and `after` are squared errors or Brier scores, as shares of a constant's. `errors`
    are the same two as an RMSE or an error rate.
    """

    before: float
    after: float
    is_significant: bool
    errors: tuple[float, float]
    has_classes: bool

    @property
    def ratio(self) -> float:
        return self.after / max(self.before, 1e-12)

    def reaches(self, ratio: float, share: float = 0.0) -> bool:
        """Return whether the loss grows so many times, and by such a share of a constant's."""
        return self.is_significant and self.ratio >= ratio and self.after - self.before >= share

    def evidence(self, stricter: str) -> dict[str, Any]:
        metric = "error_rate" if self.has_classes else "rmse"
        errors = {
            "error": self.errors[0],
            stricter: self.errors[1],
            "forest_loss_ratio": self.ratio,
        }
        return {"metric": metric, **errors, "is_significant": self.is_significant}

    def __str__(self) -> str:
        before, after = map(text.percent if self.has_classes else text.number, self.errors)
        metric = "error rate" if self.has_classes else "RMSE"
        return f"a small forest's {metric} goes from {before} to {after}"


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows `at`, on which the forest is fitted and scored. `weights` undo uneven sampling."""

    data: CheckInput
    at: Ints
    weights: Floats | None = None

    @cached_property
    def Y(self) -> Floats:
        return outcomes(self.data.truth[self.at], has_classes=self.data.has_classes)

    @cached_property
    def units(self) -> Ints:
        return rows.codes_of(self.data.units[self.at])

    @cached_property
    def usual(self) -> Floats:
        """The predictions from all inputs, under the split that the user has asked for."""
        return self.predict()

    def matrix(self, without: Iterable[str] = ()) -> Floats:
        """Return the inputs as ranks, in one column each. A constant keeps it from being empty."""
        names = [name for name in self.data.inputs if name not in set(without)]
        return np.column_stack([self._ranks[name] for name in names] or [np.zeros(len(self.at))])

    def predict(self, without: Iterable[str] = (), folds: Ints | None = None) -> Floats:
        """Predict each fold from the others. By default, the folds are random sets of units."""
        return predict(self.matrix(without), self.Y, deal(self.units) if folds is None else folds)

    def losses(self, predicted: Floats) -> Floats:
        """Return each row's squared error or Brier score, as a share of a constant's mean."""
        return ((self.Y - predicted) ** 2).sum(axis=1) / max(self.Y.var(axis=0).sum(), 1e-12)

    def rise(self, before: Floats, after: Floats, clusters: Ints | None = None) -> Rise:
        """Compare two sets of predictions, by a paired test over independent clusters."""
        losses = self.losses(before), self.losses(after)
        gains = np.bincount(self.units if clusters is None else clusters, losses[1] - losses[0])
        gains = np.sign(gains) * np.sqrt(np.abs(gains))  # A few clusters must not decide.
        is_significant = len(gains) > 1 and gains.mean() > MIN_Z * gains.std() / len(gains) ** 0.5
        errors = self._error(before), self._error(after)
        means = (float(some.mean()) for some in losses)
        return Rise(next(means), next(means), bool(is_significant), errors, self.data.has_classes)

    def _error(self, predicted: Floats) -> float:
        if self.data.has_classes:
            is_right = self.Y[np.arange(len(self.at)), predicted.argmax(axis=1)]
            return float(1 - np.average(is_right, weights=self.weights))
        y = _clipped(self.data.truth[self.at])
        largest = max(float(np.abs(y).max()), 1e-300)  # Squares must not overflow.
        return float(self.losses(predicted).mean() ** 0.5 * (y / largest).std() * largest)

    @cached_property
    def _ranks(self) -> dict[str, Floats]:
        return {n: rows.centred_ranks(self.data.numbers(n)[self.at]) for n in self.data.inputs}


def outcomes(y: Floats, *, has_classes: bool) -> Floats:
    """Return a target as columns whose means are predictions. The rarest classes share one."""
    if not has_classes:
        return standardized(_clipped(y)[:, None])
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(-counts, kind="stable")).clip(max=_MAX_CLASSES - 1)
    return np.eye(max(rank.max() + 1, 2))[rank[codes]]


def standardized(X: Floats) -> Floats:
    """Return columns with mean 0 and, unless they are constant, variance 1."""
    X = X / np.maximum(np.abs(X).max(axis=0), np.finfo(float).tiny)  # Squares must not overflow.
    X -= X.mean(axis=0)
    spread = X.std(axis=0)
    return X / np.where(spread > 0, spread, 1)


def deal(units: Ints) -> Ints:
    """Return a fold for each row, such that units stay whole."""
    return np.random.default_rng(0).permutation(units.max() + 1)[units] % N_FOLDS


def predict(X: Floats, Y: Floats, folds: Ints, leaf: int = 1) -> Floats:
    """Predict each fold by extremely randomized trees on the others. Fold −1 is only fitted."""
    from sklearn.tree import ExtraTreeRegressor

    X, predicted = np.ascontiguousarray(X, np.float32), np.tile(Y.mean(axis=0), (len(Y), 1))
    n_tried = min(X.shape[1], max(_MAX_INPUTS_TRIED, int(X.shape[1] ** 0.5)))
    seeds = np.random.RandomState(0)
    for fold in np.unique(folds[folds >= 0]):
        if (is_held_out := folds == fold).all():
            continue
        fitted, scored = (X[~is_held_out], Y[~is_held_out]), X[is_held_out]
        tree = ExtraTreeRegressor(max_features=n_tried, min_samples_leaf=leaf, random_state=seeds)
        each = [
            tree.fit(*fitted, check_input=False).predict(scored, check_input=False)
            for _ in range(_TREES_PER_FOLD)
        ]
        predicted[is_held_out] = np.mean(each, axis=0).reshape(len(scored), -1)
    return predicted


def _clipped(y: Floats) -> Floats:
    """Return numbers within their central 99%, so that a few outliers decide nothing."""
    return y.clip(*np.quantile(y, [0.005, 0.995], method="nearest"))
