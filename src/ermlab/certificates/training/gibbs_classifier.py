"""A Gibbs classifier: one set of weights, drawn once from a Gaussian posterior.

The posterior's majority vote may err twice as often as a draw does on average. A single draw has
its own PAC-Bayes bound without that factor of 2, and is an ordinary kernel machine. Its predictions
do not change when the weights are rescaled, so the prior can be the standard normal distribution.
"""

import math

import numpy as np
from scipy.linalg import norm
from scipy.optimize import minimize
from scipy.special import log_ndtr, logit

from ermlab import bounds
from ermlab.certificates.training.setting import TrainingBound
from ermlab.certificates.training.span import Candidate, Span
from ermlab.core.algebra import times
from ermlab.core.arrays import Floats, Ints
from ermlab.core.validation import Seed, draw_seed

_SEARCH_ROWS = 20_000
_MAX_STEPS = 80


class GibbsClassifier:
    """The posterior on one span that minimizes the expected bound of a draw.

    Its covariance is diagonal in the eigenbasis of the features. If the estimator fixes a penalty,
    a norm or a loss, its mean is a multiple of one of that estimator's solutions.
    """

    def __init__(self, span: Span, delta: float) -> None:
        self._span, self._delta = span, delta
        classes, (values, self._V, cross) = span.classes, span.eigen
        rows, Phi = span.sample(_SEARCH_ROWS)
        self._P, self._labels = times(Phi, self._V), classes.setting.labels[rows]
        self._squares = self._P**2
        std = 1 / np.sqrt(1 + 0.05 * len(rows) * values / span.choice.kappa**2)
        ridge = 0.1 * len(rows) * cross * std[:, None] ** 2 / span.choice.kappa

        if classes.grid.values is None and classes.problem.loss == "squared":
            self._penalty, direction, start = math.nan, None, (ridge / std[:, None]).ravel()
        else:
            means = [(m.penalty, times(self._V.T, m.coordinates)) for m in span.candidates]
            means = [
                (p, mean * norm(ridge.ravel()) / (norm(mean.ravel()) or 1)) for p, mean in means
            ]
            self._penalty, direction = min(means, key=lambda pair: self._bound(pair[1], std)[0])
            start = np.ones(1)

        def unpack(point: Floats) -> tuple[Floats, Floats]:
            head, logs = point[: len(start)], point[len(start) :]
            if direction is None:
                return head.reshape(cross.shape) * std[:, None], np.exp(logs)
            return head * direction, np.exp(logs)

        def objective(point: Floats) -> tuple[float, Floats]:
            bound, grad_mean, grad_log_std = self._bound(*unpack(point))
            head = grad_mean * std[:, None] if direction is None else (grad_mean * direction).sum()
            return bound * len(rows), np.append(head, grad_log_std) * len(rows)

        found = minimize(
            objective,
            np.append(start, np.log(std)),
            jac=True,
            method="L-BFGS-B",
            bounds=[(None if direction is None else 1e-6, None)] * len(start)
            + [(-12, 2)] * len(std),
            options={"maxfun": _MAX_STEPS, "ftol": 1e-5},
        )
        self.estimated_bound, (self._mean, self._std) = found.fun / len(rows), unpack(found.x)

    def certify(self, seed: Seed) -> TrainingBound:
        """Draw the classifier, and certify it on all rows."""
        span, setting, seed = self._span, self._span.classes.setting, draw_seed(seed)
        # A separate random stream, in case the data were simulated from the same seed.
        noise = np.random.default_rng([seed, *b"posterior"]).normal(size=self._mean.shape)
        weights = self._mean + self._std[:, None] * noise
        log_ratio = ((weights**2 - noise**2) / 2 - np.log(self._std)[:, None]).sum()
        coordinates = times(self._V, weights) * self._size(weights)
        model = span.estimator(Candidate(self._penalty, coordinates))
        errors = np.count_nonzero(model.predict(setting.original_X) != setting.y) / len(setting)
        divergence = max(log_ratio + span.choice.prior_cost, 0) * (1 + 1e-6) + 1e-6
        upper = bounds.pac_bayes_upper(
            errors, len(setting), divergence=divergence, delta=self._delta
        )
        terms = {"divergence": log_ratio, "price of the prior": span.choice.prior_cost}
        description = (
            "one draw from a Gaussian posterior, on fixed centres; the confidence covers the draw"
        )
        return TrainingBound(model, upper, terms, description, seed)

    def _size(self, weights: Floats) -> float:
        """Return a power of two that brings the scores near ±1, and the norm within its bound."""
        grid = self._span.classes.grid
        size = 0.8 / (math.sqrt(np.mean(times(self._P, weights) ** 2)) or 1)
        if grid.kind == "max_norm" and grid.values is not None:
            size = min(size, grid.values.max() / (norm(weights.ravel()) or 1))
        return math.ldexp(0.5, math.frexp(size)[1])

    def _bound(self, mean: Floats, std: Floats) -> tuple[float, Floats, Floats]:
        """Return an estimate of the bound, and its gradients in the mean and in ln std."""
        n, n_columns = len(self._P), mean.shape[1]
        spread = np.sqrt(times(self._squares, std**2)).clip(1e-150)[:, None]
        scores = times(self._P, mean) / spread
        error, grad_scores = _mean_error(scores, self._labels)
        divergence = (mean**2).sum() / 2 + n_columns * (std**2 / 2 - 0.5 - np.log(std)).sum()
        complexity = max(divergence, 0) + self._span.choice.prior_cost
        error = min(max(error, 1e-12), 1 - 1e-6)
        upper = min(
            bounds.pac_bayes_upper(error, n, divergence=complexity, delta=self._delta), 1 - 1e-9
        )

        # By implicit differentiation of kl(error ‖ upper) = (divergence + constant) / n.
        grad_kl = upper * (1 - upper) / (upper - error)
        grad_scores *= grad_kl * (logit(upper) - logit(error)) / spread
        grad_mean = times(self._P.T, grad_scores) + grad_kl / n * mean
        grad_variance = -times(self._squares.T, (grad_scores * scores / spread).sum(axis=1))
        return upper, grad_mean, grad_variance * std**2 + grad_kl / n * n_columns * (std**2 - 1)


def _mean_error(scores: Floats, labels: Ints) -> tuple[float, Floats]:
    """Return the error rate under standard normal noise on the scores, and its gradient.

    With more than two classes, the comparisons of the true class with each other class are treated
    as independent.
    """
    rows, is_binary = np.arange(len(labels)), scores.shape[1] == 1
    if is_binary:
        signs = 2.0 * labels[:, None] - 1
        margins = signs * scores
    else:
        margins = (scores[rows, labels, None] - scores) / math.sqrt(2)
        margins[rows, labels] = 40
    logs = log_ndtr(margins.clip(-40, 40))
    right = logs.sum(axis=1, keepdims=True)
    grad_margins = (
        -np.exp(right - logs - margins.clip(-40, 40) ** 2 / 2) / math.sqrt(2 * math.pi) / len(rows)
    )
    error = float(-np.expm1(right).mean())
    if is_binary:
        return error, grad_margins * signs
    gradient = -grad_margins / math.sqrt(2)
    gradient[rows, labels] = grad_margins.sum(axis=1) / math.sqrt(2)
    return error, gradient
