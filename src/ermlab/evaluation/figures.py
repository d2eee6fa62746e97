"""The data of a report's confusion matrix, and of its plots."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ermlab.bounds.inversion import rate_upper
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.task import Output
from ermlab.evaluation.over_time import RunningRisk
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.protocol import BoundOptions

N_BINS = 10
_MAX_POINTS = 1000
_MAX_CLASSES_SHOWN = 12
MAX_BANDS = 6


@dataclass(frozen=True)
class Bin:
    """Rows with similar probabilities: their mean, how often they came true, and bounds on that."""

    n: int
    predicted: float
    observed: float
    lower: float | None
    upper: float | None


@dataclass(frozen=True, kw_only=True)
class Figures:
    """The data of each figure that the first model's outputs allow.

    `confusion` holds the classes' names and the counts, with a row for each true class. `roc` holds
    false and true positive rates, and `errors` a sample of predictions and truths.
    """

    confusion: tuple[list[str], Ints] | None = None
    roc: tuple[Floats, Floats] | None = None
    calibration: list[Bin] | None = None
    is_top_label: bool = False
    errors: tuple[Floats, Floats] | None = None

    @classmethod
    def of(cls, rows: Mapping[Output, EvalSet], how: BoundOptions) -> Self:
        labels = rows.get(Output.LABELS, rows.get(Output.DECISIONS))
        chances = rows.get(Output.PROBABILITIES)
        scores = rows.get(Output.RANKING, rows.get(Output.SCORES, chances))
        numbers = rows.get(Output.NUMBERS)
        step = 1 + len(numbers or ()) // _MAX_POINTS
        return cls(
            confusion=None if labels is None else _confusion(labels),
            roc=None if scores is None or scores.n_classes > 2 else _roc(scores),
            calibration=None if chances is None else _calibration(chances, how.delta, how.in_order),
            is_top_label=chances is not None and chances.n_classes > 2,
            errors=None if numbers is None else (numbers.predicted[::step], numbers.truth[::step]),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Band:
    """A model's metric over time, each scored row's time, and any limit and row of an alarm."""

    prediction: str
    risk: RunningRisk
    times: Array
    limit: float | None
    alarm: int | None


def _confusion(rows: EvalSet) -> tuple[list[str], Ints] | None:
    names = ["negative", "positive"] if rows.classes is None else list(map(str, rows.classes.names))
    if rows.n_classes > len(names):
        names.append("(no true class)")
    if (k := len(names)) > _MAX_CLASSES_SHOWN:
        return None
    cells = rows.truth * k + rows.predicted.clip(max=k - 1)
    return names, np.bincount(cells, minlength=k * k).reshape(k, k)


def _roc(rows: EvalSet) -> tuple[Floats, Floats] | None:
    scores = rows.predicted if rows.predicted.ndim == 1 else rows.predicted[:, 1]
    negative, positive = (np.sort(scores[rows.truth == k]) for k in (0, 1))
    if not (negative.size and positive.size):
        return None
    cuts = np.unique(scores)
    cuts = np.append(cuts[:: 1 + len(cuts) // _MAX_POINTS], np.inf)
    return 1 - negative.searchsorted(cuts) / negative.size, 1 - positive.searchsorted(
        cuts
    ) / positive.size


def _calibration(rows: EvalSet, delta: float, in_order: bool) -> list[Bin]:
    """Bin the positive class's probability or, among more classes, the likeliest one's.

    The bins are fixed beforehand, and their Clopper–Pearson bounds share δ. Rows in groups or in
    time order are not independent, and get none.
    """
    chosen: Array = (
        np.ones(len(rows), int) if rows.n_classes == 2 else rows.predicted.argmax(axis=1)
    )
    chances, came_true = rows.predicted[np.arange(len(rows)), chosen], rows.truth == chosen
    positions, bins = (chances * N_BINS).astype(int).clip(max=N_BINS - 1), []
    for position in np.unique(positions):
        inside = positions == position
        n, k = int(inside.sum()), int(came_true[inside].sum())
        lower = upper = None
        if rows.groups is None and not in_order:
            share = delta / (2 * N_BINS)
            lower = max(np.nextafter(1 - rate_upper(n - k, n, share), 0), 0.0)
            upper = rate_upper(k, n, share)
        bins.append(Bin(n, float(chances[inside].mean()), k / n, lower, upper))
    return bins
