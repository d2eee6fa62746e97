"""Labels so far beyond all others that squared loss would bend the whole fit to them.

The models are fitted without those rows. What the rows add to the mean is estimated apart, if they
are many enough for that, or if the inputs foretell them.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ermlab.core.arrays import Bools, Floats
from ermlab.kernels.ensemble.boosting import Boosting
from ermlab.kernels.ensemble.composition import Machine
from ermlab.kernels.ensemble.rows import Rows
from ermlab.kernels.ensemble.tree_loops import SQUARED

_LEAST_ROWS = 30
_OUTER_SHARE, _LEAST_OUTER_ROWS, _INNER_FACTOR = 0.02, 3, 5
_LEAST_FACTOR, _TAIL_POWER = 3.0, 2.5
_FEW_LABELS = 10  # The mean of no more than these is mostly chance.
_LEAST_EXPLAINED = 0.3


class HugeLabelsWarning(UserWarning):
    """A fit has left out or capped a few rows whose labels are far beyond all others."""


@dataclass(frozen=True)
class Fence:
    """A label is huge if it lies further than `radius` from the `median`."""

    median: float
    radius: float

    @classmethod
    def of(cls, y: Floats) -> Self:
        """Extend the labels' own tail, from the distances that 10% and 2% of them exceed.

        That gives 7 standard deviations for Gaussian labels, and far more for a heavy tail.
        """
        median = float(np.quantile(y, 0.5, method="lower"))
        if len(y) < _LEAST_ROWS:
            return cls(median, math.inf)
        n_outer = max(_LEAST_OUTER_ROWS, int(_OUTER_SHARE * len(y)))
        ranks = [-1 - _INNER_FACTOR * n_outer, -1 - n_outer]
        inner, outer = np.partition(np.abs(y / 2 - median / 2), ranks)[ranks].tolist()
        if inner <= 1e-9 * outer:
            return cls(median, math.inf)
        return cls(median, 2 * outer * max(_LEAST_FACTOR, (outer / inner) ** _TAIL_POWER))

    def excludes(self, y: Floats) -> Bools:
        return np.abs(y / 2 - self.median / 2) > self.radius / 2


def fit_excess(
    rows: Rows, Y: Floats, is_huge: Bools, rng: np.random.Generator, n_jobs: int | None
) -> tuple[Machine | None, int]:
    """Return what the huge labels add to the mean, if anything, and how many count less than fully.

    `Y` is standardized by the other labels. A heavy row counts as several.
    """
    sizes = np.sort(np.abs(Y[is_huge, 0]))
    n_labels = max(len(sizes), rows.weights[is_huge].sum() / rows.weights.mean())
    if n_labels < _LEAST_OUTER_ROWS:
        return None, len(sizes)
    limit = _LEAST_FACTOR * sizes[-_LEAST_OUTER_ROWS:][0]  # One of them must not dwarf the rest.
    excess = np.where(is_huge[:, None], Y.clip(-limit, limit), 0)
    boosting = Boosting.of(rows, excess, SQUARED, rng, n_jobs)
    scored = excess[: len(boosting.scores)]
    is_foretold = np.sum((scored - boosting.scores) ** 2) < (1 - _LEAST_EXPLAINED) * np.sum(
        scored**2
    )
    if round(n_labels) <= _FEW_LABELS and not is_foretold:
        return None, len(sizes)
    return boosting.refit(rows, excess, rng), int((sizes > limit).sum())
