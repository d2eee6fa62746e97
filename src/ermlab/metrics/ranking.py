"""Metrics of how scores rank two classes: AUC and Gini, average precision, KS, operating points."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ermlab.bounds.inversion import rate_upper
from ermlab.bounds.order_statistics import auc_bounds, quantile_bounds
from ermlab.core.arrays import Floats, Ints
from ermlab.core.task import Output
from ermlab.core.validation import draw_seed
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.means import require_own_method
from ermlab.metrics.protocol import BoundOptions, Interval, Metric
from ermlab.metrics.summary import Summary, coarse_levels
from ermlab.metrics.within_folds import area_within_folds

_ROUNDING = 1e-12  # So that 9 of 10 rows are a recall of 90%, whatever their weights' sum.
# The top of a noisy parabola is too high by an amount that grows as the noise's variance to the
# power 2/3. Reweighting doubles that variance, so the bias is this many times the one that it adds.
_BIAS_OF_A_MAXIMUM = 1 / (2 ** (2 / 3) - 1)
# For useless scores, the critical value and the bias of KS, in standard deviations of the draws.
_CRITICAL_KS, _BIAS_OF_KS = 3.0, 1.2


@dataclass(frozen=True)
class RankingMetric(Metric):
    """A function of how many negative and positive rows reach each threshold."""

    takes: ClassVar[Output] = Output.RANKING
    higher_is_better: ClassVar[bool | None] = True
    takes_groups: ClassVar[bool] = False
    has_proof: ClassVar[bool] = False
    is_maximum: ClassVar[bool] = False

    def limits(self, n_classes: int) -> tuple[float, float]:
        return 0.0, 1.0

    def has_wide_proof(self, *, paired: bool) -> bool:
        return True

    @abstractmethod
    def by_threshold(self, false: Floats, true: Floats) -> Floats:
        """From the false and true positives at falling thresholds, return each one's part.

        The metric is the sum of the parts or, if it `is_maximum`, the largest.
        """

    def summary(self, rows: EvalSet, near: Floats | None = None) -> Summary:
        levels: Ints = np.unique(-rows.predicted, return_inverse=True)[1]
        # Between two positive rows, the order of the negative ones changes none of these metrics.
        has_positive = np.bincount(levels, rows.truth) > 0
        levels = np.append(0, (has_positive[1:] | has_positive[:-1]).cumsum())[levels]

        def of_levels() -> Summary:
            n_levels = int(levels.max(initial=0)) + 1
            return Summary([(rows.truth * n_levels + levels, 1.0)], 2 * n_levels, self._of_totals)

        if near is not None:
            focus = None
            if self.is_maximum:
                with np.errstate(all="ignore"):
                    parts = self._parts(of_levels().totals(near)[None])
                focus = int(np.nan_to_num(parts).argmax())
            levels = coarse_levels(levels, rows.truth, focus)
        return of_levels()

    def _parts(self, totals: Floats) -> Floats:
        return self.by_threshold(*(part.cumsum(axis=1) for part in np.split(totals, 2, axis=1)))

    def _of_totals(self, totals: Floats) -> Floats:
        parts = self._parts(totals)
        has_both = (totals.reshape(len(totals), 2, -1).sum(axis=2) > 0).all(axis=1)
        values = parts.max(axis=1) if self.is_maximum else parts.sum(axis=1)
        return np.where(has_both, np.minimum(values, 1), math.nan)  # A sum may round above 1.


@dataclass(frozen=True)
class AreaUnderCurve(RankingMetric):
    """The probability that a positive row scores above a negative one. A tie counts half."""

    has_proof: ClassVar[bool] = True
    uses_seed: ClassVar[bool] = True
    name: ClassVar[str] = "AUC"
    scale: ClassVar[int] = 1  # Of the distance from a perfect score.

    def limits(self, n_classes: int) -> tuple[float, float]:
        return 1.0 - self.scale, 1.0

    def by_threshold(self, false: Floats, true: Floats) -> Floats:
        above = (false - _steps(false) / 2) / false[:, -1:]
        return _steps(true) * (1 - self.scale * above) / true[:, -1:]

    def summary(self, rows: EvalSet, near: Floats | None = None) -> Summary:
        if rows.folds is None:
            return super().summary(rows, near)
        return area_within_folds(rows, rows.folds, self.scale, is_coarse=near is not None)

    def bounds(self, rows: EvalSet, how: BoundOptions) -> Interval:
        found = self._bounds([rows], how)
        return found.between(
            *(self.scale * end - (self.scale - 1) for end in (found.lower, found.upper))
        )

    def difference_bounds(self, rows: EvalSet, other: EvalSet, how: BoundOptions) -> Interval:
        found = self._bounds([rows, other], how)
        return found.between(self.scale * found.lower, self.scale * found.upper)

    def baseline(self, rows: EvalSet) -> float:
        return 1 - self.scale / 2

    def _bounds(self, models: list[EvalSet], how: BoundOptions) -> Interval:
        require_own_method(how, self.name)
        seed, n_missing = draw_seed(how.random_state), models[0].n_missing

        def bounds_if(margin: float) -> tuple[float, float]:
            """Each row without a truth joins both classes, with this margin in the first model."""
            scores = [
                _by_class(model, sign * margin)
                for model, sign in zip(models, (1, -1), strict=False)
            ]
            return auc_bounds(scores, how.delta, seed)

        worst = bounds_if(-math.inf)
        return Interval(worst[0], (bounds_if(math.inf) if n_missing else worst)[1], "gaffke", seed)


@dataclass(frozen=True)
class Gini(AreaUnderCurve):
    """2 AUC − 1."""

    name: ClassVar[str] = "Gini coefficient"
    label: ClassVar[str] = "Gini"
    scale: ClassVar[int] = 2


@dataclass(frozen=True)
class AveragePrecision(RankingMetric):
    """The mean over the positive rows of the precision at their score, as in scikit-learn."""

    is_biased: ClassVar[bool] = True  # Each positive row raises the precision at its own score.
    name: ClassVar[str] = "average precision"

    def by_threshold(self, false: Floats, true: Floats) -> Floats:
        return _steps(true) * _precision(false, true) / true[:, -1:]

    def baseline(self, rows: EvalSet) -> float:
        return float(rows.class_shares[1])


@dataclass(frozen=True)
class KolmogorovSmirnov(RankingMetric):
    """The largest lead of the recall over the false positive rate. Inverted scores have none."""

    is_maximum: ClassVar[bool] = True
    is_biased: ClassVar[bool] = True
    name: ClassVar[str] = "Kolmogorov–Smirnov statistic (KS)"
    label: ClassVar[str] = "KS"

    def by_threshold(self, false: Floats, true: Floats) -> Floats:
        return true / true[:, -1:] - false / false[:, -1:]

    def sample_bias(self, measured: float, added: float, deviation: float) -> tuple[float, float]:
        """A lucky top is sharp, so reweighting adds the least bias where the sample has the most.

        So allow also for that of a smooth curve, which falls as the cube root of its height.
        """
        flatness = min(1, _CRITICAL_KS * deviation / abs(measured)) ** (1 / 3) if measured else 1
        return added, max(_BIAS_OF_A_MAXIMUM * added, _BIAS_OF_KS * flatness * deviation)

    def baseline(self, rows: EvalSet) -> float:
        return 0.0


@dataclass(frozen=True)
class RecallAtFalsePositiveRate(RankingMetric):
    """The best recall among the thresholds whose false positive rate is at most `percent`."""

    has_proof: ClassVar[bool] = True
    is_maximum: ClassVar[bool] = True

    percent: float = 1

    @property
    def name(self) -> str:
        return f"recall at a false positive rate of {self.percent:g}%"

    def by_threshold(self, false: Floats, true: Floats) -> Floats:
        is_allowed = false <= (self.percent / 100 + _ROUNDING) * false[:, -1:]
        return is_allowed * true / true[:, -1:]

    def bounds(self, rows: EvalSet, how: BoundOptions) -> Interval:
        """The negative rows bound the threshold, and the positive ones the recall, at δ/2 each."""
        require_own_method(how, f"the {self.name}")
        level, half = 1 - self.percent / 100, how.delta / 2
        positive, negative = _by_class(rows, -math.inf)
        missed = positive <= quantile_bounds(negative, level, half)[1]
        positive, negative = _by_class(rows, math.inf)
        caught = positive >= quantile_bounds(negative, level, half)[0]
        lower, upper = (
            rate_upper(int(which.sum()), len(which), half) if len(which) else 1.0
            for which in (missed, caught)
        )
        return Interval(math.nextafter(1 - lower, -1), upper, "order statistic")


@dataclass(frozen=True)
class PrecisionAtRecall(RankingMetric):
    """The best precision among the thresholds whose recall is at least `percent`."""

    is_maximum: ClassVar[bool] = True
    is_biased: ClassVar[bool] = True

    percent: float = 90

    @property
    def name(self) -> str:
        return f"precision at a recall of {self.percent:g}%"

    def by_threshold(self, false: Floats, true: Floats) -> Floats:
        return (true >= (self.percent / 100 - _ROUNDING) * true[:, -1:]) * _precision(false, true)

    def sample_bias(self, measured: float, added: float, deviation: float) -> tuple[float, float]:
        return 0.0, _BIAS_OF_A_MAXIMUM * added

    def baseline(self, rows: EvalSet) -> float:
        return float(rows.class_shares[1])


def _steps(counts: Floats) -> Floats:
    return np.diff(counts, axis=1, prepend=0)


def _precision(false: Floats, true: Floats) -> Floats:
    return true / np.maximum(true + false, math.ulp(0))


def _by_class(rows: EvalSet, margin: float) -> tuple[Floats, Floats]:
    """Return both classes' scores. A row without a truth joins each, with this margin."""
    extra = np.full(rows.n_missing, margin)
    positive, negative = (rows.predicted[rows.truth == k] for k in (1, 0))
    return np.append(positive, extra), np.append(negative, -extra)
