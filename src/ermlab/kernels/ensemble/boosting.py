"""Gradient-boosted oblivious trees, whose number is chosen by cross-validation."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_softmax

from ermlab.core.arrays import Floats, Ints
from ermlab.core.blocks import map_threads
from ermlab.kernels.ensemble import tree_loops
from ermlab.kernels.ensemble.categories import CategoryTable, TargetEncoding, with_tables
from ermlab.kernels.ensemble.rows import FEW_CATEGORIES, Rows
from ermlab.kernels.ensemble.tree_loops import LOGISTIC, POISSON, SOFTMAX, SQUARED

MAX_ROWS = 200_000
_FOLDS, _LEAST_MODELS = 5, 2
_VALIDATION_ROWS = 4000  # Folds are left out in turn until they hold so many rows.
_MAX_TREES, _TREES_PER_ROUND = 600, 20
_PATIENCE, _LEAST_GAIN = 40, 3e-4  # In trees, and as a share of the loss.
_RATE = 0.1
_DEPTH, _SMALL_DEPTH = 6, 4
_DEEP_ROWS, _MANY_OUTPUTS = 10_000, 16
_N_BINS = 128
_COLUMN_SHARE, _MAX_COLUMNS = 0.5, 128  # What one tree may split on.
_FREQUENT_ROWS = 50


@dataclass(frozen=True, eq=False)
class Booster:
    """A sum of oblivious trees on the positions, followed by the numbers of the `tables`."""

    tables: tuple[CategoryTable, ...]
    start: Floats
    features: Ints  # Of shape (trees, depth), like the thresholds.
    thresholds: Floats
    leaves: Floats  # Of shape (trees, 2 ** depth, outputs).

    def __call__(self, positions: Floats) -> Floats:
        scores = np.tile(self.start, (len(positions), 1))
        inputs = with_tables(positions, self.tables)
        tree_loops.add_trees(scores, inputs, self.features, self.thresholds, self.leaves)
        return scores


@dataclass(frozen=True, eq=False)
class Boosting:
    """Boosters that each left out a fold, and their `scores` on those folds: the first rows."""

    boosters: tuple[Booster, ...]
    scores: Floats
    loss: int

    @property
    def n_trees(self) -> int:
        return len(self.boosters[0].features)

    @classmethod
    def of(
        cls, rows: Rows, Y: Floats, loss: int, rng: np.random.Generator, n_jobs: int | None
    ) -> Self:
        """Grow the boosters side by side, as long as their loss on the left-out rows falls."""
        rows, Y = rows.take(slice(MAX_ROWS)), Y[:MAX_ROWS]
        ends = np.arange(_FOLDS + 1) * len(Y) // _FOLDS
        n_models = int(np.clip(np.searchsorted(ends, _VALIDATION_ROWS), _LEAST_MODELS, _FOLDS))
        streams, scored = rng.spawn(n_models), slice(ends[n_models])

        def start(k: int) -> _Grower:
            return _Grower(rows, Y, loss, np.arange(ends[k], ends[k + 1]), streams[k])

        growers = map_threads(start, range(n_models), n_jobs)
        least, best_count = np.inf, 0
        best_scores: Floats = np.empty(0)
        for count in range(0, _MAX_TREES + 1, _TREES_PER_ROUND):
            if count:
                map_threads(lambda grower: grower.grow(_TREES_PER_ROUND), growers, n_jobs)
            scores = np.vstack([grower.left_out_scores for grower in growers])
            error = float(rows.weights[scored] @ _losses(scores, Y[scored], loss))
            if error < least * (1 - _LEAST_GAIN):
                least, best_count, best_scores = error, count, scores
            elif count >= 1.1 * best_count + _PATIENCE:
                break
        return cls(tuple(grower.booster(best_count) for grower in growers), best_scores, loss)

    def refit(self, rows: Rows, Y: Floats, rng: np.random.Generator) -> Booster:
        """Return a booster that leaves out no rows, and so can afford a few more trees."""
        grower = _Grower(rows.take(slice(MAX_ROWS)), Y[:MAX_ROWS], self.loss, np.arange(0), rng)
        grower.grow(count := self.n_trees * 11 // 10)
        return grower.booster(count)


class _Grower:
    """One booster as it grows. It sees no label of the rows that are `left_out`."""

    def __init__(
        self, rows: Rows, Y: Floats, loss: int, left_out: Ints, rng: np.random.Generator
    ) -> None:
        kept = np.delete(np.arange(len(Y)), left_out)
        own, self._Y = rows.take(kept), np.ascontiguousarray(Y[kept], np.float64)
        self._weights, self._loss, self._rng = own.weights.astype(np.float64), loss, rng
        encodings = [
            TargetEncoding.of(own, k, self._Y, rng).with_frequent_categories_fixed(
                own.codes(k), _FREQUENT_ROWS
            )
            for k in range(len(rows.n_categories))
        ]
        self._tables = tuple(encoding.table for encoding in encodings)
        training = np.hstack([own.positions, *(encoding.training for encoding in encodings)])
        inputs = np.vstack([training, with_tables(rows.positions[left_out], self._tables)])
        encoded = np.arange(rows.positions.shape[1], inputs.shape[1])
        self._used = np.append(rows.inputs_up_to(FEW_CATEGORIES), encoded)
        self._edges = np.full((len(self._used), 256), np.finfo(np.float32).max, np.float32)
        self._bins = np.empty((len(inputs), len(self._used)), np.uint8)
        self._n_bins = np.empty(len(self._used), np.int64)
        for k, feature in enumerate(self._used):
            edges = _edges(training[:, feature], rng)
            self._edges[k, : len(edges)], self._n_bins[k] = edges, len(edges) + 1
            self._bins[:, k] = np.searchsorted(edges, inputs[:, feature])
        self._start = _constant(self._Y, self._weights, loss)
        self._scores = np.tile(self._start, (len(inputs), 1))
        is_deep = len(Y) >= _DEEP_ROWS and Y.shape[1] <= _MANY_OUTPUTS
        self._depth = _DEPTH if is_deep else _SMALL_DEPTH
        self._rounds = [self._empty_trees(0)]

    @property
    def left_out_scores(self) -> Floats:
        return self._scores[len(self._Y) :]

    def grow(self, count: int) -> None:
        n_used = len(self._used)
        n_columns = min(max(round(_COLUMN_SHARE * n_used), min(n_used, 3)), _MAX_COLUMNS)
        columns = np.sort(self._rng.random((count, n_used)).argsort(axis=1)[:, :n_columns], axis=1)
        data = self._bins, self._n_bins, self._Y, self._weights, columns
        self._rounds.append(trees := self._empty_trees(count))
        tree_loops.grow(trees, self._scores, *data, self._loss, _RATE, self._rng)

    def booster(self, count: int) -> Booster:
        """Return the first `count` trees."""
        features, cuts, leaves = (
            np.concatenate(parts)[:count] for parts in zip(*self._rounds, strict=True)
        )
        thresholds = self._edges[features, cuts]
        return Booster(self._tables, self._start, self._used[features], thresholds, leaves.copy())

    def _empty_trees(self, count: int) -> tuple[Ints, Ints, Floats]:
        splits, leaves = (count, self._depth), (count, 2**self._depth, self._Y.shape[1])
        return np.zeros(splits, np.int64), np.zeros(splits, np.uint8), np.zeros(leaves, np.float32)


def as_logits(scores: Floats) -> Floats:
    """Return a column for each class. With two classes, the scores are the second's logit."""
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores


def _edges(values: Floats, rng: np.random.Generator) -> Floats:
    """Return the cuts between bins. A random shift gives each booster its own."""
    ordered = np.sort(values)
    distinct = np.unique(ordered)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > _N_BINS:
        shares = (np.arange(_N_BINS - 1) + rng.random()) / (_N_BINS - 1)
        shares -= np.sin(2 * np.pi * shares) / 8  # The tails get finer bins.
        common = np.searchsorted(distinct, ordered[(shares * (len(ordered) - 1)).astype(int)])
        common = np.intersect1d(common, below)
        # If ties take many quantiles, the cuts that are left spread over the other values.
        others = np.setdiff1d(below, common)
        ranks = np.linspace(0, len(others), _N_BINS + 1 - len(common))[1:-1].astype(int)
        below = np.union1d(common, others[ranks])
    middles = (distinct[below] + distinct[below + 1]) / 2
    return np.where(middles < distinct[below + 1], middles, distinct[below])


def _constant(Y: Floats, weights: Floats, loss: int) -> Floats:
    """Return the best scores that are the same for all rows."""
    mean = weights @ Y / weights.sum()
    if loss == SQUARED:
        return mean
    mean = mean.clip(0.1 / len(Y), None if loss == POISSON else 1 - 0.1 / len(Y))
    return np.log(mean / (1 - mean) if loss == LOGISTIC else mean)


def _losses(scores: Floats, Y: Floats, loss: int) -> Floats:
    """Return each row's log loss for classes, and else its squared error."""
    if loss == LOGISTIC:
        return (np.logaddexp(0, scores) - Y * scores)[:, 0]
    if loss == SOFTMAX:
        return -(Y * log_softmax(scores, axis=1)).sum(axis=1)
    return ((np.exp(scores) if loss == POISSON else scores) - Y)[:, 0] ** 2
