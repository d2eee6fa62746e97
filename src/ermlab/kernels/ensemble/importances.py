"""How much a model's output depends on each column."""

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.core.blocks import map_threads
from ermlab.kernels.ensemble.composition import Machine
from ermlab.kernels.ensemble.rows import Rows

_SAMPLE_ROWS = 500


def draw_sample(rows: Rows) -> Floats:
    """Return the positions of some rows in random order, each as often as its weight asks for."""
    most = np.quantile(rows.weights, 0.99)  # Shuffling copies of one row would change nothing.
    totals = np.cumsum(np.minimum(rows.weights, most), dtype=np.float64)
    marks = (np.arange(_SAMPLE_ROWS) + 0.5) / _SAMPLE_ROWS * totals[-1]
    return rows.positions[np.random.default_rng(0).permutation(np.searchsorted(totals, marks))]


def importances(
    output: Machine, sample: Floats, owners: Ints, n_columns: int, n_jobs: int | None
) -> Floats:
    """Return each column's share of the mean squared change of `output` when it is shuffled.

    `owners` names the table's column behind each column of the positions. Two shuffles are compared
    with each other, because at a training row itself the output also holds that row's noise.
    """

    def change(column: int) -> float:
        is_moved = owners == column
        if not is_moved.any():
            return 0.0
        first, second = (
            output(np.where(is_moved, np.roll(sample, shift, axis=0), sample)) for shift in (1, 2)
        )
        return float(np.sum((first - second) ** 2))

    changes = np.array(map_threads(change, range(n_columns), n_jobs))
    return changes / (changes.sum() or 1)
