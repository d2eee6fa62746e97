"""The checks of the test that a sign-off runs on its table."""

from collections.abc import Iterable

import numpy as np

from ermlab.checks.of_predictions import check_predictions
from ermlab.core.arrays import Floats
from ermlab.core.findings import Finding
from ermlab.core.task import Output
from ermlab.metrics.mean_loss import MeanLoss
from ermlab.metrics.scores import MeanScore
from ermlab.workflows.signoff.entries import Measure
from ermlab.workflows.signoff.reading import Evaluation


def check_rows(
    evaluation: Evaluation, measure: Measure, named: Iterable[str | None], *, has_time: bool
) -> list[Finding]:
    """Return the signs that the rows are not separate cases. Options name the columns `named`."""
    return check_predictions(
        evaluation.table,
        slice(None),
        _row_errors(measure),
        used=list(dict.fromkeys(name for name in named if name is not None)),
        has_groups=evaluation.groups is not None,
        has_time=has_time,
        truth=None if evaluation.truth is None else evaluation.truth.columns[0],
    )


def _row_errors(measure: Measure) -> Floats:
    """Return how badly the first model does on each row, in any unit."""
    metric, rows = measure.metric, measure.rows[0]
    if isinstance(metric, MeanLoss):
        return metric.losses(rows)
    if isinstance(metric, MeanScore):
        return -metric.scores(rows)
    if metric.takes.is_labels:
        return (rows.predicted != rows.truth).astype(float)
    if metric.takes is Output.RANKING:  # The share of the other class that is on the wrong side.
        negative, positive = (np.sort(rows.predicted[rows.truth == k]) for k in (0, 1))
        above = 1 - negative.searchsorted(rows.predicted) / max(len(negative), 1)
        below = positive.searchsorted(rows.predicted, "right") / max(len(positive), 1)
        return np.where(rows.truth == 1, above, below)
    return np.abs(rows.predicted.astype(float) - rows.truth)
