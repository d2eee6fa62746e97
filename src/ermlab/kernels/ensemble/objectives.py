"""What a kernel is chosen to minimize on a block of rows.

With C = K + diag(ridge / weights), an objective takes C⁻¹ and the labels. It returns twice the
derivative in C of its sum over the rows, of which only the lower triangle counts.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.kernels.ensemble import pairs
from ermlab.kernels.ensemble.targets import ClassTargets
from ermlab.kernels.simplex import soft_positive

# The arguments are C⁻¹ in the lower triangle, C⁻¹·Y, and the block's Y, original targets and
# weights, as a column.
Objective = Callable[[Floats, Floats, Floats, Floats, Floats], Floats]

_LINK_WIDTH = 0.28  # In standard deviations of a class's indicator.


@dataclass
class _RunningVariance:
    """A mean over recent blocks. With its own variance, a quiet block would weigh too much."""

    value: float | None = None

    def update(self, products: Floats) -> np.float32:
        own = max(float(products.mean()), 1e-12)
        self.value = own if self.value is None else 0.7 * self.value + 0.3 * own
        return np.float32(self.value * products.shape[1])


class MarginalLikelihood(_RunningVariance):
    """The negative log likelihood of a Gaussian process, as in `ermlab.kernels.scales`."""

    def __call__(
        self, inverse: Floats, solved: Floats, Y: Floats, _targets: Floats, _weights: Floats
    ) -> Floats:
        return inverse - np.dot(solved / self.update(solved * Y), solved.T)


class LeaveOneOutError(_RunningVariance):
    """Half the logarithm of the mean squared leave-one-out residual."""

    def __call__(
        self, inverse: Floats, solved: Floats, _Y: Floats, _targets: Floats, weights: Floats
    ) -> Floats:
        residuals = solved / inverse.diagonal()[:, None]
        slopes = weights * residuals
        return _through_residuals(inverse, solved, slopes / self.update(slopes * residuals))


@dataclass(frozen=True)
class LeaveOneOutLogLoss:
    """The log loss of the leave-one-out estimates, once they are made positive and add up to 1."""

    classes: ClassTargets

    def __call__(
        self, inverse: Floats, solved: Floats, _Y: Floats, targets: Floats, weights: Floats
    ) -> Floats:
        estimates = self.classes.estimates(targets - solved / inverse.diagonal()[:, None])
        width = _LINK_WIDTH * self.classes.spreads
        positive = soft_positive(estimates, width)
        errors = self.classes.estimates(targets) - positive / positive.sum(axis=1, keepdims=True)
        slopes = weights * errors / np.hypot(estimates, width) * self.classes.unit
        if solved.shape[1] == 1:
            slopes = slopes[:, 1:] - slopes[:, :1]
        return _through_residuals(inverse, solved, slopes.astype(np.float32))


def _through_residuals(inverse: Floats, solved: Floats, slopes: Floats) -> Floats:
    """Apply the chain rule to a loss with these `slopes` in the leave-one-out residuals.

    Rasmussen and Williams, Gaussian Processes for Machine Learning, section 5.4.2.
    """
    pairs.mirror_lower(inverse)
    diagonal = inverse.diagonal()[:, None]
    scaled = slopes / diagonal
    left = inverse * (2 * scaled * solved / diagonal).sum(axis=1)
    pulled = inverse @ scaled
    return left @ inverse - np.hstack([pulled, solved]) @ np.hstack([solved, pulled]).T
