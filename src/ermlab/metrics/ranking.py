"""The area under the ROC curve."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ermlab.bounds.order_statistics import auc_bounds
from ermlab.core.arrays import Floats
from ermlab.core.task import Output
from ermlab.core.validation import draw_seed
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.means import require_own_method
from ermlab.metrics.protocol import BoundOptions, Interval, Metric


@dataclass(frozen=True)
class AreaUnderCurve(Metric):
    """The probability that a positive row scores above a negative one. A tie counts half."""

    takes: ClassVar[Output] = Output.RANKING
    higher_is_better: ClassVar[bool] = True
    takes_groups: ClassVar[bool] = False
    uses_seed: ClassVar[bool] = True
    name: ClassVar[str] = "AUC"

    def limits(self, n_classes: int) -> tuple[float, float]:
        return 0.0, 1.0

    def value(self, rows: EvalSet) -> float:
        positive, negative = map(np.sort, _by_class(rows))
        if not (positive.size and negative.size):
            return math.nan
        below, up_to = (np.searchsorted(negative, positive, side) for side in ("left", "right"))
        return float((below + up_to).mean() / (2 * negative.size))

    def bounds(self, rows: EvalSet, how: BoundOptions) -> Interval:
        return self._bounds([rows], how)

    def difference_bounds(self, rows: EvalSet, other: EvalSet, how: BoundOptions) -> Interval:
        return self._bounds([rows, other], how)

    def baseline(self, rows: EvalSet) -> float:
        return 0.5

    def _bounds(self, models: list[EvalSet], how: BoundOptions) -> Interval:
        require_own_method(how, self.name)
        seed, n_missing = draw_seed(how.random_state), models[0].n_missing

        def bounds_if(margin: float) -> tuple[float, float]:
            """Each row without a truth joins both classes, with this margin in the first model."""
            added = [np.full(n_missing, sign * margin) for sign in (1, -1)]
            scores = [
                (np.append(positive, extra), np.append(negative, -extra))
                for (positive, negative), extra in zip(map(_by_class, models), added, strict=False)
            ]
            return auc_bounds(scores, how.delta, seed)

        worst = bounds_if(-math.inf)
        return Interval(worst[0], (bounds_if(math.inf) if n_missing else worst)[1], "gaffke", seed)


def _by_class(rows: EvalSet) -> tuple[Floats, Floats]:
    return rows.predicted[rows.truth == 1], rows.predicted[rows.truth == 0]
