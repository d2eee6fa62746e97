"""Which of several models may be the best, and which ranks each may have, from paired tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr

from ermlab.core.arrays import Bools, Floats
from ermlab.core.errors import InputError
from ermlab.core.options import option
from ermlab.evaluation import gate
from ermlab.evaluation.bounding import certify_rows, interval_of, is_reweighted, with_default_seed
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.predictions import Predictions
from ermlab.evaluation.requirements import Requirement
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.mean_metric import MeanMetric
from ermlab.metrics.protocol import BoundOptions, Metric

_Z_ALLOWANCE = 1.15  # An exact test can be this much surer than the normal approximation says.
_ROUNDING = 1e-9  # More than the relative error of a sum of products.
_RETEST = 1.05  # A failed test is repeated only at a level that is so much higher.


@dataclass(frozen=True)
class ModelRank:
    """A model's measured `value`, its possible ranks, and the models that it is shown to beat."""

    name: str
    value: float
    best_rank: int
    worst_rank: int
    may_be_best: bool
    beats: list[str]


@dataclass(frozen=True)
class Standings:
    """The `models`, from the best as measured to the worst.

    `n_needed` is about how many units would separate the first two, if they measured the same. It
    is None if they are separated already, or tie.
    """

    models: list[ModelRank]
    proved: bool
    n_needed: int | None


def rank_models(
    held_out: HeldOut,
    models: Sequence[Predictions],
    metric: Metric,
    how: BoundOptions,
    extremes: tuple[Floats, Floats] | None = None,
) -> Standings:
    """Rank k models by one-sided paired tests.

    A model may be the best unless another beats it at δ/(k − 1). The ranks come from Holm's method
    on all k(k − 1) tests: a rank lies between 1 + the number of models shown to be better, and k −
    the number shown to be worse.

    `extremes` hold the least and the most that each model, in its column, could score on each of
    all items, if it lacks some. A model must then win with its least against the other's most.
    """
    if metric.higher_is_better is None:
        raise InputError(
            f"Neither a high nor a low {metric.name} is better, so it gives no ranks. Choose "
            f"another {option('metric')}."
        )
    if held_out.classes_to_rate(models, metric.takes):
        raise InputError(
            f"There is a {metric.name} for each class. Choose one with {option('positive')}, or a "
            "metric of all classes, such as accuracy or macro_f1."
        )
    rows, sign = held_out.read(models, metric.takes), 1 if metric.higher_is_better else -1
    values = np.array([metric.value(own) for own in rows])
    order = np.argsort(-sign * values, kind="stable")
    rows, names, k = [rows[j] for j in order], [models[j].name for j in order], len(models)
    how = with_default_seed(how, metric, rows[0])
    least = most = rows
    if extremes is not None:
        least, most = ([EvalSet(truth=c, predicted=c) for c in e.T[order]] for e in extremes)
    tests = _PairedTests(metric, least, most, sign * values[order], how)

    beats = tests.holm(how.delta)
    each = how.share(1 / (k - 1))
    is_beaten = [beats[:, j].any() or tests.is_beaten(j, each.delta) for j in range(k)]
    lead, n_needed = certify_rows(metric, rows[0], each, minus=rows[1]), None
    if not is_beaten[1]:
        ahead = Requirement("", sign > 0, is_strict=True, limit=0.0, is_difference=True)
        n_needed = gate.decide(ahead, lead, metric, rows[0], rows[1], each).n_needed
    ranks = [
        ModelRank(
            name=names[j],
            value=float(values[order[j]]),
            best_rank=1 + int(beats[:, j].sum()),
            worst_rank=k - int(beats[j].sum()),
            may_be_best=not is_beaten[j],
            beats=[names[other] for other in np.flatnonzero(beats[j])],
        )
        for j in range(k)
    ]
    return Standings(ranks, lead.proved and tests.are_proved, n_needed)


class _PairedTests:
    """Whether model i of the `rows` is better than model j of the `rivals`, at some level.

    Each answer is the engine's bound on the difference. To spare most of those, a pair is taken to
    pass at any level above `_passes_at`, and to fail at any below `_fails_at`, both as logarithms.
    """

    def __init__(
        self,
        metric: Metric,
        rows: Sequence[EvalSet],
        rivals: Sequence[EvalSet],
        values: Floats,
        how: BoundOptions,
    ) -> None:
        self._rivals = rivals
        self._metric, self._rows, self._how, self.are_proved = metric, rows, how, True
        self._fails_at = np.where(values[:, None] > values, -np.inf, np.inf)
        self._passes_at = np.full(self._fails_at.shape, np.inf)
        self._promise = values[:, None] - values
        is_mean = isinstance(metric, MeanMetric) and metric.pairs_rows
        if is_mean and rows[0].by_class is None:
            self._screen()

    def holm(self, delta: float) -> Bools:
        """Return which tests pass, each at δ over the number of those that have not yet."""
        k = len(self._rows)
        beats, n_open = np.zeros((k, k), bool), k * (k - 1)
        pairs = np.argwhere(self._fails_at < math.log(delta))
        pairs = pairs[np.argsort(-self._promise[tuple(pairs.T)], kind="stable")].tolist()
        while True:
            n_before = n_open
            for i, j in pairs:
                if not beats[i, j] and self._passes(i, j, delta / n_open):
                    beats[i, j], n_open = True, n_open - 1
            if n_open == n_before:
                return beats

    def is_beaten(self, j: int, level: float) -> bool:
        return any(self._passes(i, j, level) for i in np.argsort(-self._promise[:, j]).tolist())

    def _passes(self, i: int, j: int, level: float) -> bool:
        if self._fails_at[i, j] <= math.log(level) < self._passes_at[i, j]:
            how = replace(self._how, delta=level)
            found = interval_of(self._metric, self._rows[i], self._rivals[j], how)
            self.are_proved &= found.approximation is None
            if found.lower > 0 if self._metric.higher_is_better else found.upper < 0:
                self._passes_at[i, j] = math.log(level)
            else:
                self._fails_at[i, j] = math.log(level * _RETEST)
        return bool(math.log(level) >= self._passes_at[i, j])

    def _screen(self) -> None:
        """Settle the clear pairs of a mean at once, from the sums of their differences' powers.

        Gaffke's test takes the units' differences d and one more at the limit −R. Its p-value is
        the chance that Σ E d ≤ 0, for exponential E. With S = Σ d and V = Σ d², Bernstein's
        inequality puts that below exp(−S² / (2V + 2RS)), so a pair that passes here passes there.
        A pair whose z-score is far too low is not tried, which can only widen the ranks.
        """
        metric, first = self._metric, self._rows[0]
        assert isinstance(metric, MeanMetric)
        each = [metric.row_values(own) for own in self._rows]
        each += each if self._rivals is self._rows else map(metric.row_values, self._rivals)
        each = [own if metric.higher_is_better else -own for own in each]
        weights = each[0].counted * first.weights_or_ones
        sums = (lambda values: values) if first.groups is None else first.groups.sums
        heaviest = 1.0 if first.groups is None else first.groups.heaviest
        totals = np.array([sums(weights * own.values) for own in each]) / heaviest
        # Centring leaves the differences as they are, and less to round.
        ours, theirs = np.split(totals - totals.mean(axis=0), 2)
        squares = (ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1)
        S = ours.sum(axis=1)[:, None] - theirs.sum(axis=1)
        V = (1 + _ROUNDING) * squares - 2 * ours @ theirs.T
        sizes = sums(weights) / heaviest
        with np.errstate(all="ignore"):
            spread = np.sqrt(np.maximum(V - S**2 / np.count_nonzero(sizes), 0))
            self._promise = np.nan_to_num(S / spread)
            self._fails_at = np.maximum(self._fails_at, log_ndtr(-_Z_ALLOWANCE * self._promise))
        is_even = bool((sizes[sizes > 0] > 1 - 1e-12).all())
        if is_even and not is_reweighted(metric, first.groups, self._how, paired=True):
            limited = [own.with_finite_limits() for own in each[: len(ours)]]
            R = np.array([own.high for own in limited]) - np.array([[own.low] for own in limited])
            S, V = np.maximum(S - R, 0) * (1 - _ROUNDING), V + R**2
            halved = math.log(2) * metric.lacks_range  # As in any bound without a range.
            passes_at = halved - S**2 / (2 * V + 2 * R * S)
            self._passes_at = np.where(np.isposinf(self._fails_at), np.inf, passes_at)
