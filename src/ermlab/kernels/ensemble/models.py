"""A fitted regressor and a fitted classifier, as functions of the rows' positions."""

from dataclasses import dataclass

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.kernels.ensemble.boosting import as_logits
from ermlab.kernels.ensemble.composition import Machine
from ermlab.kernels.ensemble.intervals import Calibration
from ermlab.kernels.ensemble.probabilities import Link
from ermlab.kernels.ensemble.targets import ClassTargets, NumberTargets


@dataclass(frozen=True, eq=False)
class Regression:
    """`blend` predicts. `unseen` never saw the calibration rows, and may be the same object.

    No prediction is below `least`. The fit has left out `n_huge_labels` rows for their labels.
    `sample` holds the positions of some training rows, on which importances are measured.
    """

    targets: NumberTargets
    blend: Machine
    unseen: Machine
    calibration: Calibration
    least: float | None = None
    n_huge_labels: int = 0
    sample: Floats | None = None

    def predict(self, positions: Floats) -> Floats:
        return self._decode(self.blend(positions))

    def interval(self, positions: Floats, quantile: float) -> Floats:
        """Return the conformal interval of `unseen`, widened to hold the prediction."""
        centres = self.unseen(positions)
        predictions = self._decode(centres if self.blend is self.unseen else self.blend(positions))
        radii = quantile * self.calibration.scale(centres)
        low = np.minimum(self.targets.decode(centres - radii), predictions)
        high = np.maximum(self.targets.decode(centres + radii), predictions)
        # A label that ties with the quantile must stay inside, whatever the rounding.
        margin = 2.0**-48 * (np.maximum(np.abs(low), np.abs(high)) + abs(self.targets.origin))
        return np.column_stack([low - margin, high + margin])

    def _decode(self, scores: Floats) -> Floats:
        labels = self.targets.decode(scores)
        return labels if self.least is None else np.maximum(labels, self.least)


@dataclass(frozen=True, eq=False)
class Classification:
    """Kernels that estimate the classes' indicators, and the link that makes logits of those.

    The logits count with `kernel_weight`, and those of the `others` are added. `sample` is as for
    `Regression`.
    """

    targets: ClassTargets
    blend: Machine
    link: Link
    class_weights: Floats
    kernel_weight: float = 1.0
    others: Machine | None = None
    sample: Floats | None = None

    def probabilities(self, positions: Floats) -> Floats:
        logits = self.kernel_weight * self.link.logits(self.targets, self.blend(positions))
        if self.others is not None:
            logits += as_logits(self.others(positions))
        return self.link.probabilities(logits, self.class_weights)
