"""One subset of the rows, fitted with its own labels and twice with noisier ones."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from ermlab.core.arrays import Array, Floats, Ints, as_array
from ermlab.core.class_codes import fit_on_labels
from ermlab.core.labels import Classes, Labels
from ermlab.core.models import UserModel, blamed_on
from ermlab.core.validation import draw_seed

_HUGE = 1e100  # What an infinite loss counts as, in units of the labels' variance.
_EXACT = 1e-3  # Of the noise's deviation.
_ROWS_CHECKED = 300


@dataclass(frozen=True, eq=False)
class Noise:
    """Label noise. Its `level` is a flip probability, or for numbers a variance over `scale`²."""

    level: float
    scale: float
    classes: Classes | None

    @property
    def half_width(self) -> float:
        return self.scale * np.sqrt(3 * self.level)

    def added(self, y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return two noisy copies. Numbers get opposite noise, which reduces the variance."""
        if self.classes is None:
            noise = rng.uniform(-self.half_width, self.half_width, len(y))
            return y + noise, y - noise
        codes, n_classes = Labels.of(y, "y").codes_in(self.classes), len(self.classes)
        flipped = rng.permutation(len(y))[: 2 * round(self.level * len(y))].reshape(2, -1)
        first, second = y.copy(), y.copy()
        for copy, rows in zip((first, second), flipped, strict=True):
            others = (codes[rows] + rng.integers(1, n_classes, len(rows))) % n_classes
            copy[rows] = Labels(self.classes, others).to_array()
        return first, second

    def advice(self, noisy: Array) -> str:
        """Return what to tell the user of a model that failed on these noisy labels only."""
        if self.classes is not None:
            return "It ran on its own labels, and failed once some were flipped to another class."
        return (
            "It ran on its own labels, and failed on those with noise added, which range from "
            f"{noisy.min():.3g} to {noisy.max():.3g}. A diagnosis needs a model that takes any "
            "number as a label."
        )

    def constant_losses(self, y: Array) -> Floats:
        """Return each row's loss under the best constant: the mean, or the commonest class."""
        if self.classes is None:
            return self.losses(y, np.full(len(y), y.mean()))
        codes = Labels.of(y, "y").codes_in(self.classes)
        return (codes != np.bincount(codes).argmax()).astype(float)

    def losses(self, y: Array, predicted: Array) -> Floats:
        if self.classes is not None:
            return (y != predicted).astype(float)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.fmin(((predicted - y) / self.scale) ** 2, _HUGE)


@dataclass(frozen=True, eq=False)
class NoiseTrial:
    """Each held-out row's loss without and with noise, and the share of noisy labels fitted.

    `probability_ratio` is NaN unless the model is a classifier with probabilities. `underfits` says
    that, without noise, it is no better than a constant on its own training rows. `share_repeated`
    is the share of those rows whose input another of them has too.
    """

    clean: Floats
    noisy: Floats
    share_fitted: float
    probability_ratio: float
    warnings: list[str]
    underfits: bool
    share_repeated: float


def run_trial(
    estimator: Any,
    X: Any,
    y: Array,
    X_test: Any,
    y_test: Array,
    noise: Noise,
    seed: int,
    subset_advice: str,
) -> NoiseTrial:
    """Fit three copies of the estimator. `subset_advice` is shown if the first of them fails."""
    rng = np.random.default_rng(seed)
    model_seed, losses, probabilities = draw_seed(rng), [], []
    name = f"{type(estimator).__name__}, on {len(y):,} rows"
    first, second = noise.added(y, rng)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for labels in (y, first, second):
            is_noisy = labels is not y
            with blamed_on(name, noise.advice(labels) if is_noisy else subset_advice):
                model = _fit(estimator, X, labels, model_seed, noise.half_width if is_noisy else 0)
                losses.append(noise.losses(y_test, model.predict(_copy(X_test), noise.classes)))
                if not is_noisy:
                    underfits = _underfits(model, X, y, noise)
                elif noise.classes is not None:
                    probabilities.append(_probabilities(model, X_test, noise.classes))
        with blamed_on(name):
            alone = _rows_with_own_input(X)
            share_fitted = _share_fitted(model, X, second, alone[:_ROWS_CHECKED], noise)
    messages = sorted({warning.category.__name__ for warning in caught})
    ratio = np.nan
    if probabilities:
        # The squared distance between the two fits, over that between their one-hot labels.
        distance = np.square(probabilities[0] - probabilities[1]).sum(axis=1).mean()
        ratio = float(distance / (2 * np.mean(first != second)))
    noisy, share_repeated = (losses[1] + losses[2]) / 2, 1 - len(alone) / len(y)
    return NoiseTrial(losses[0], noisy, share_fitted, ratio, messages, underfits, share_repeated)


def _fit(estimator: Any, X: Any, y: Array, seed: int, room: float) -> UserModel:
    """Return a fitted copy, in which any `y_range` is wider by `room` at each end."""
    model = UserModel(estimator).unfitted_copy(seed)
    for key, ends in model.parameters("y_range").items():
        if ends is not None and room:
            model.estimator.set_params(**{key: (ends[0] - room, ends[1] + room)})
    return UserModel(fit_on_labels(model.estimator, _copy(X), y.copy()))


def _underfits(model: UserModel, X: Any, y: Array, noise: Noise) -> bool:
    """Return whether a constant has at most the model's loss on some of its training rows."""
    rows = np.arange(len(y))[:_ROWS_CHECKED]
    losses = noise.losses(y[rows], model.predict(_safe_indexing(X, rows), noise.classes))
    return bool(losses.mean() >= noise.constant_losses(y)[rows].mean())


def _probabilities(model: UserModel, X: Any, classes: Classes) -> Floats:
    """Return a column for each class, even one that the fit did not see; or else NaN."""
    table = np.zeros((np.shape(X)[0], len(classes)))
    try:
        columns = Labels.of(model.estimator.classes_, "classes_").codes_in(classes)
        table[:, columns] = as_array(model.estimator.predict_proba(_copy(X)), "probabilities")
    except Exception:  # A diagnosis asks only for fit and predict, and can do without these.
        return table + np.nan
    return table if (columns >= 0).all() else table + np.nan


def _copy(X: Any) -> Any:
    """Return the same kind of table, which a model may then overwrite."""
    return _safe_indexing(X, np.arange(np.shape(X)[0]))


def _rows(X: Any) -> Iterator[Any]:
    """Yield each row as plain values; of a sparse one, only those that are not 0."""
    if issparse(X):
        table = X.tolil()
        for places, values in zip(table.rows, table.data, strict=True):
            yield [pair for pair in zip(places, values, strict=True) if pair[1]]
    else:
        yield from (row.tolist() for row in np.asarray(X)[:, None])


def _rows_with_own_input(X: Any) -> Ints:
    """Return the rows whose input no other row has."""
    keys = [hash(repr(row)) for row in _rows(X)]
    counts = Counter(keys)
    return np.flatnonzero([counts[key] == 1 for key in keys])


def _share_fitted(model: UserModel, X: Any, y: Array, alone: Ints, noise: Noise) -> float:
    """Rows that share their input with another may contradict it, so only those `alone` count."""
    if not alone.size:
        return np.nan
    losses = noise.losses(y[alone], model.predict(_safe_indexing(X, alone), noise.classes))
    return float(np.mean(losses < _EXACT**2 * noise.level))
