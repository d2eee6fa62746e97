"""The loss of the best constant prediction: what a model must beat to have learned anything."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ermlab.core import predictions
from ermlab.core.arrays import Floats
from ermlab.core.losses import AnyLoss, Capped, Loss, Tolerance, measure, takes

_SEARCH_ROWS = 2000


def constant_loss(
    loss: AnyLoss,
    y_true: ArrayLike,
    *,
    y_range: Any = None,
    n_classes: int = 2,
    weights: Floats | None = None,
) -> float | None:
    """Return the mean loss of the best constant on these rows; None for the user's own loss.

    Under a cap it is the best of many constants. The rows must have passed `measure`.
    """
    inner = loss
    while isinstance(inner, Capped):
        inner = inner.loss
    if isinstance(inner, Loss):
        return None
    if takes(loss) != "predictions":
        codes = np.unique(predictions.as_labels(y_true, "y_true"), return_inverse=True)[1]
        shares = np.bincount(codes, weights, minlength=n_classes).astype(float)
        return _of_classes(loss, shares / shares.sum())

    y = predictions.as_numbers(y_true, "y_true")

    def mean_loss(constant: float, step: int = 1) -> float:
        some = y[::step]
        values = measure(loss, some, np.full(len(some), constant), y_range=y_range).values
        return float(np.average(values, weights=None if weights is None else weights[::step]))

    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    mean = float((shares * y).sum())
    if loss == "squared":
        return mean_loss(mean)
    order = np.argsort(y)
    ordered, below = y[order], np.append(0, shares[order].cumsum())
    if isinstance(inner, Tolerance):
        with np.errstate(over="ignore"):
            ends = np.searchsorted(ordered, ordered + 2 * inner.t, side="right")
        first = (below[ends] - below[:-1]).argmax()
        return mean_loss(ordered[first] / 2 + ordered[ends[first] - 1] / 2)
    levels = [0.5] if loss == "absolute" else np.linspace(0.01, 0.99, 49)
    quantiles = ordered[np.searchsorted(below, levels) - 1]
    best = min(quantiles, key=lambda constant: mean_loss(constant, 1 + len(y) // _SEARCH_ROWS))
    return min(mean_loss(best), mean_loss(mean))


def _of_classes(loss: AnyLoss, shares: Floats) -> float:
    """Try the classes' frequencies, and certainty of the most common class."""
    classes, top = np.arange(len(shares)), shares.argmax()
    guesses: list[Any] = [top]
    if takes(loss) == "scores":
        guesses = [2.0 * top - 1, 0.0]
    elif takes(loss) == "probabilities":
        guesses = [shares, classes == top]
    tables = (np.repeat([guess], len(shares), axis=0) for guess in guesses)
    return min(float(measure(loss, classes, t, classes=classes).values @ shares) for t in tables)
