"""Shares of rows that a classifier gets right: accuracy, precision, recall and their relatives."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ermlab.bounds.rounding import ROUND_UP
from ermlab.bounds.unbounded import mean_upper_below
from ermlab.core.arrays import Bools, Floats
from ermlab.core.task import Output
from ermlab.core.validation import draw_seed
from ermlab.metrics.means import bound_mean, require_own_method
from ermlab.metrics.protocol import BoundOptions, EvalSet, Interval, Metric

_WEIGHTED = ", with each row weighted by 1 over the size of its group,"
_RATIO_STEPS = 24  # Of the bisection for a ratio of means, so it is within 10⁻⁷.


@dataclass(frozen=True)
class _Share(Metric):
    takes: ClassVar[Output] = Output.LABELS
    higher_is_better: ClassVar[bool] = True

    def limits(self, n_classes: int) -> tuple[float, float]:
        return 0.0, 1.0


@dataclass(frozen=True)
class Rate(_Share):
    """The share of some rows that are classified rightly."""

    takes: ClassVar[Output] = Output.DECISIONS
    group_qualifier: ClassVar[str] = _WEIGHTED

    @abstractmethod
    def counted(self, rows: EvalSet) -> Bools:
        """Return the rows in the denominator."""

    def value(self, rows: EvalSet) -> float:
        counted = self.counted(rows)
        if not counted.any():
            return math.nan
        weights = None if rows.row_weights is None else rows.row_weights[counted]
        return float(np.average(is_right(rows)[counted], weights=weights))

    def bounds(self, rows: EvalSet, how: BoundOptions) -> Interval:
        """Given their number, the counted rows are independent draws."""
        counted = self.counted(rows)
        if rows.groups is None:
            return bound_mean(is_right(rows)[counted], how, is_binary=True)
        return _bound_ratio(rows, is_right(rows), counted, 0, how)


@dataclass(frozen=True)
class _RateOfTruths(Rate):
    """A rate whose denominator depends on the truths alone, so that two models share it."""

    def difference_bounds(self, rows: EvalSet, other: EvalSet, how: BoundOptions) -> Interval:
        counted, gains = self.counted(rows), is_right(rows) - is_right(other)
        if rows.groups is None:
            return bound_mean(gains[counted], how, low=-1)
        return _bound_ratio(rows, gains, counted, -1, how)


@dataclass(frozen=True)
class Accuracy(_Share):
    name: ClassVar[str] = "accuracy"

    def value(self, rows: EvalSet) -> float:
        return float(rows.unit_means(is_right(rows)).mean())

    def bounds(self, rows: EvalSet, how: BoundOptions) -> Interval:
        return bound_mean(rows.unit_means(is_right(rows)), how, is_binary=rows.groups is None)

    def difference_bounds(self, rows: EvalSet, other: EvalSet, how: BoundOptions) -> Interval:
        return bound_mean(rows.unit_means(is_right(rows) - is_right(other)), how, low=-1)

    def baseline(self, rows: EvalSet) -> float:
        counts = np.bincount(rows.truth, rows.row_weights)
        return float(counts.max() / counts.sum())


@dataclass(frozen=True)
class Recall(_RateOfTruths):
    name: ClassVar[str] = "recall"

    of_class: int = 1

    def counted(self, rows: EvalSet) -> Bools:
        return rows.truth == self.of_class


@dataclass(frozen=True)
class Specificity(_RateOfTruths):
    name: ClassVar[str] = "specificity"

    def counted(self, rows: EvalSet) -> Bools:
        return rows.truth == 0


@dataclass(frozen=True)
class Precision(Rate):
    name: ClassVar[str] = "precision"

    def counted(self, rows: EvalSet) -> Bools:
        return rows.predicted == 1


@dataclass(frozen=True)
class NegativePredictiveValue(Rate):
    name: ClassVar[str] = "negative predictive value"

    def counted(self, rows: EvalSet) -> Bools:
        return rows.predicted == 0


@dataclass(frozen=True)
class F1(Rate):
    """F1 = 2J / (1 + J), which rises with the rate J = TP / (TP + FP + FN)."""

    name: ClassVar[str] = "F1 score"

    def counted(self, rows: EvalSet) -> Bools:
        return (rows.truth == 1) | (rows.predicted == 1)

    def value(self, rows: EvalSet) -> float:
        return _f1(super().value(rows))

    def bounds(self, rows: EvalSet, how: BoundOptions) -> Interval:
        rate = super().bounds(rows, how)
        return replace(
            rate, lower=_f1(rate.lower) / ROUND_UP, upper=min(_f1(rate.upper) * ROUND_UP, 1.0)
        )


@dataclass(frozen=True)
class BalancedAccuracy(_Share):
    """The mean of the classes' recalls. Each is bounded at an equal share of δ."""

    name: ClassVar[str] = "balanced accuracy"
    group_qualifier: ClassVar[str] = _WEIGHTED

    def value(self, rows: EvalSet) -> float:
        return float(np.mean([Recall(k).value(rows) for k in np.unique(rows.truth)]))

    def bounds(self, rows: EvalSet, how: BoundOptions) -> Interval:
        recalls, each = self._recalls(rows, how)
        return _mean_of([recall.bounds(rows, each) for recall in recalls])

    def difference_bounds(self, rows: EvalSet, other: EvalSet, how: BoundOptions) -> Interval:
        recalls, each = self._recalls(rows, how)
        return _mean_of([recall.difference_bounds(rows, other, each) for recall in recalls])

    def assumptions(self) -> tuple[str, ...]:
        return ("A balanced accuracy is over the classes that its own rows have as truths.",)

    def _recalls(self, rows: EvalSet, how: BoundOptions) -> tuple[list[Recall], BoundOptions]:
        """Return each class's recall. Beside a single class, a second one is unseen."""
        classes = np.unique(rows.truth).tolist()
        classes = classes if len(classes) > 1 else [*classes, -1]
        each = BoundOptions(how.delta / len(classes), how.method, draw_seed(how.random_state))
        return [Recall(k) for k in classes], each


def is_right(rows: EvalSet) -> Floats:
    """Return 1 for each row that is classified rightly, and 0 for the others."""
    return (rows.truth == rows.predicted).astype(float)


def _f1(rate: float) -> float:
    return 2 * rate / (1 + rate)


def _mean_of(intervals: list[Interval]) -> Interval:
    lower, upper = np.mean([(found.lower, found.upper) for found in intervals], axis=0).tolist()
    slack = ROUND_UP - 1
    return replace(intervals[0], lower=lower - slack * abs(lower), upper=min(upper + slack, 1.0))


def _bound_ratio(
    rows: EvalSet, values: Floats, counted: Bools, low: float, how: BoundOptions
) -> Interval:
    """Bound E a / E b over groups, where b is a group's share of counted rows, and a their values.

    If the ratio is r, then a + r (1 − b) lies between `low` and 1 and has the mean r. So each r
    outside the bounds on that mean is rejected, and with it every r further out.
    """
    require_own_method(how, "ratio over groups")
    a, b = rows.unit_means(values * counted), rows.unit_means(counted.astype(float))

    def upper(a: Floats, least: float, most: float) -> float:
        kept, rejected = least, most
        for _ in range(_RATIO_STEPS):
            r = kept / 2 + rejected / 2
            if mean_upper_below(np.minimum(a + r * (1 - b), most), most, how.delta) < r:
                rejected = r
            else:
                kept = r
        return rejected

    return Interval(0.0 - upper(-a, -1.0, -low), upper(a, low, 1.0), "gaffke")
