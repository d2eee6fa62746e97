"""The function that a kernel machine fits."""

from dataclasses import dataclass

import numpy as np

from ermlab.core.algebra import times
from ermlab.core.arrays import Array, Floats
from ermlab.kernels.functions import Kernel
from ermlab.kernels.problem import row_blocks


@dataclass(frozen=True, eq=False)
class Expansion:
    """The function x ↦ Σⱼ coefficients[j] · kernel(x, centres[j]) + intercept."""

    kernel: Kernel
    centres: Array
    coefficients: Floats
    intercept: Floats

    def __call__(self, X: Floats) -> Floats:
        """Return one column for each output, in bounded memory."""
        scores = np.empty((len(X), len(self.intercept)))
        for part in row_blocks(len(X), max(len(self.centres), X.shape[1])):
            scores[part] = times(self.kernel.matrix(X, part, self.centres), self.coefficients)
        scores += self.intercept
        return scores
