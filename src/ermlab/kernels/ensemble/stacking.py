"""Weigh the kernels, the trees and the additive model, by their scores on left-out rows."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ermlab.core.arrays import Floats, Ints

LEAST_ROWS = 30  # With fewer, the kernels are alone.
_USUAL_WEIGHTS = np.array([0.5, 0.35, 0.15])  # Of the kernels, the trees and the additive model.
_PRIOR_POWER = 3  # A model's prior weight falls with this power of its loss.
_PULL, _PULL_ROWS = 0.01, 200
_OPTIMISM, _MAX_OPTIMISM = 1.5, 0.5  # Per column and row, and in all; as shares of the loss.
_LEAST_WEIGHT = 0.02

# Returns the mean loss at some weights, and its gradient.
Loss = Callable[[Floats], tuple[float, Floats]]


def weigh_numbers(
    scores: Sequence[Floats], Y: Floats, weights: Floats, n_per_column: float
) -> Floats:
    """Return the models' weights for squared error, on the first rows that all have scored."""
    count = min(map(len, scores))
    errors = np.hstack([Y[:count] - own[:count] for own in scores], dtype=np.float64)
    shares = weights[:count] / weights[:count].sum(dtype=np.float64)
    gram = errors.T @ (shares[:, None] * errors)
    # If a few rows carry the error, the others say little. For Gaussian errors this share is 1.
    terms = shares * errors[:, gram.diagonal().argmin()] ** 2 + 1e-100
    telling = min(1, 3 * terms.sum() ** 2 / (terms @ terms) / count)
    sizes = telling * count, telling * n_per_column
    return _weigh(lambda point: (point @ gram @ point, 2 * gram @ point), len(scores), *sizes)


def weigh_classes(
    logits: Sequence[Floats], codes: Ints, weights: Floats, n_per_column: float
) -> Floats:
    """Return the weights of the models' logits for log loss."""
    count = min(map(len, logits))
    terms = np.stack([own[:count] for own in logits], axis=2)
    truth = codes[:count, None] == np.arange(terms.shape[1])
    shares = weights[:count] / weights[:count].sum(dtype=np.float64)

    def loss(point: Floats) -> tuple[float, Floats]:
        logs = log_softmax(terms @ point, axis=1)
        return -shares @ logs[truth], np.tensordot(shares[:, None] * (np.exp(logs) - truth), terms)

    telling = 1 / (shares @ shares) / count
    return _weigh(loss, len(logits), telling * count, telling * n_per_column)


def _weigh(loss: Loss, n_models: int, n_rows: float, n_per_column: float) -> Floats:
    """Return weights that are not negative and add up to 1.

    Few rows pull them to the usual ones. The kernels, which come first, have tuned each column's
    warp on the rows that score them, so they pay a charge that grows with the columns per row.
    """
    alone = np.array([loss(point)[0] for point in np.eye(n_models)]) + 1e-30
    charges = np.eye(n_models)[0] * min(_OPTIMISM / n_per_column, _MAX_OPTIMISM)
    prior = _USUAL_WEIGHTS[:n_models] * (alone.min() / alone / (1 + charges)) ** _PRIOR_POWER
    prior /= prior.sum()
    pull = _PULL + _PULL_ROWS / n_rows

    def cost(point: Floats) -> tuple[float, Floats]:
        (value, gradient), away = loss(point), point - prior
        value = value / alone.min() + charges @ point + pull * away @ away
        return value, gradient / alone.min() + charges + 2 * pull * away

    # As a softmax, the weights need no constraints.
    def in_logs(logs: Floats) -> tuple[float, Floats]:
        point = np.exp(log_softmax(logs))
        value, gradient = cost(point)
        return value, point * (gradient - point @ gradient)

    start = np.log(prior + _LEAST_WEIGHT * alone.min() / alone)
    point = np.exp(log_softmax(minimize(in_logs, start, jac=True, method="L-BFGS-B").x))
    point[point < _LEAST_WEIGHT] = 0
    return point / point.sum()
