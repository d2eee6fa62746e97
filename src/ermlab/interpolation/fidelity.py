"""How `fidelity` scales the base's predictions between the spikes: 1 keeps, −1 mirrors them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.core.sample import Sample
from ermlab.core.validation import check_y_range, refusing_overflow, require_within


@dataclass(frozen=True)
class Blend:
    """The map from a base's scores s to ``middle + factor * (s - middle)``."""

    factor: float
    middle: float
    of_probabilities: bool

    @classmethod
    def of(cls, fidelity: float, sample: Sample, y_range: Any) -> Self:
        """Scale about the middle of the labels' range, or about the uniform distribution.

        For K classes a negative fidelity is divided by K − 1, so probabilities stay non-negative.
        """
        if sample.has_classes:
            factor = fidelity if fidelity >= 0 else fidelity / max(sample.n_outputs - 1, 1)
            return cls(factor, 1 / sample.n_outputs, True)
        if y_range is None:
            low, high = float(sample.y.min()), float(sample.y.max())
        else:
            low, high = check_y_range(y_range)
            require_within(sample.y, (low, high))
        return cls(fidelity, low / 2 + high / 2, False)

    def __call__(self, scores: Floats) -> Floats:
        if self.factor == 1:
            return scores
        with refusing_overflow("A prediction, mirrored in the middle of y_range,", "Rescale y."):
            blended = self.middle + self.factor * (scores - self.middle)
        if not self.of_probabilities:
            return blended
        # Rounding can tie two classes, such as those of probabilities 1e-20 and 1e-30.
        blended, winners = blended.clip(0, 1), (np.sign(self.factor) * scores).argmax(axis=1)
        tied = np.flatnonzero(blended.argmax(axis=1) != winners)
        blended[tied, winners[tied]] = np.nextafter(blended[tied, winners[tied]], 1)
        return blended
