"""Calibrate least-squares estimates of class probabilities, by a multinomial logistic model."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ermlab.core.arrays import Floats, Ints
from ermlab.kernels.ensemble.targets import ClassTargets
from ermlab.kernels.simplex import soft_positive

_WIDTH = 0.1  # In standard deviations of a class's indicator.
_DOUBT = 0.1  # So many rows' worth of probability go evenly to all classes.
_PRIOR_PRECISIONS = 0.1, 1.0, 1.0  # Of the two slopes and of each bias.


@dataclass(frozen=True, eq=False)
class Link:
    """A class with the estimate p has the logit a·p + b·ln(soft max(p, 0)) + its bias.

    The first term sharpens estimates where classes hardly overlap. The second alone would leave
    estimates that are calibrated already as they are.
    """

    slopes: Floats
    biases: Floats
    floor: float  # The least probability of a class.

    @classmethod
    def fit(cls, targets: ClassTargets, scores: Floats, codes: Ints, weights: Floats) -> Self:
        """Maximize the likelihood of the classes `codes`, given their leave-one-out `scores`."""
        terms, n_classes = _terms(targets, scores), len(targets.shares)
        truth = codes[:, None] == np.arange(n_classes)
        weights = weights / weights.mean(dtype=np.float64)
        start = np.append([0.0, 1.0], np.zeros(n_classes))
        precisions = np.repeat(_PRIOR_PRECISIONS, [1, 1, n_classes])

        def cost(point: Floats) -> tuple[float, Floats]:
            logs = log_softmax(terms @ point[:2] + point[2:], axis=1)
            errors, pull = weights[:, None] * (np.exp(logs) - truth), precisions * (point - start)
            gradient = np.append(np.tensordot(errors, terms), errors.sum(axis=0)) + pull
            value = pull @ (point - start) / 2 - weights @ logs[truth]
            return value / len(codes), gradient / len(codes)

        bounds = [(0, None)] * 2 + [(None, None)] * n_classes
        point = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(point[:2], point[2:], _DOUBT / len(codes) / n_classes)

    def logits(self, targets: ClassTargets, scores: Floats) -> Floats:
        return (_terms(targets, scores) * self.slopes).sum(axis=2) + self.biases

    def probabilities(self, logits: Floats, class_weights: Floats) -> Floats:
        """Return the probabilities as they would be if each class were so many times as common."""
        with np.errstate(divide="ignore"):
            shares = softmax(logits + np.log(class_weights), axis=1)
        return shares * (1 - self.floor * len(self.biases)) + self.floor


def _terms(targets: ClassTargets, scores: Floats) -> Floats:
    estimates = targets.estimates(scores)
    return np.stack([estimates, np.log(soft_positive(estimates, _WIDTH * targets.spreads))], axis=2)
