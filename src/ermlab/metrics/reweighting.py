"""An approximate interval for any metric: its spread under random weights of the independent units.

Each unit gets an exponential weight, as in the Bayesian bootstrap. So does one made-up unit, the
worst that the rows could have missed. For a mean this is Gaffke's bound, and for a rate Clopper and
Pearson's. So unlike the bootstrap it does not collapse on a perfect model or a rare class.

Where errors are many, the made-up unit gets as little as half its weight, as in Jeffreys' interval.
With few groups, the interval widens as Student's t does. The bounds of a metric that is biased on a
sample move by an estimate of that bias. Below δ = 0.005, the tail of the draws is extrapolated. The
ECE is convex, so exact draws prove its upper bound, which is 1 if δ is below 10⁻⁵.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from ermlab.core.arrays import Array, Floats
from ermlab.metrics.draws import weighted_sums
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.protocol import Interval, Metric
from ermlab.metrics.unit_totals import UnitTotals, missing_by_unit

METHOD = "reweighting"
_MOST_DRAWS = 100_000
_LEAST_DRAWN_DELTA = 0.005  # Below it, an approximate bound is extrapolated.
_PILOT_DRAWS = 100
_FULL_HARM = 0.8  # In standard deviations. A rate has it with up to one error.


class _Side:
    """The draws for one bound, which is the lower one of `sign` times the metric or difference."""

    def __init__(
        self, metric: Metric, models: Sequence[UnitTotals], sign: int, missing: float
    ) -> None:
        self.metric, self.models, self.sign = metric, models, sign
        self.signs = (sign, -sign)[: len(models)]
        self.mixes = [m.worst_mix(s, missing) for m, s in zip(models, self.signs, strict=True)]
        totals = [m.measured + missing * mix for m, mix in zip(models, self.mixes, strict=True)]
        effects = [
            model.effects(own_sign, own, model.case_weights)
            for model, own_sign, own in zip(models, self.signs, totals, strict=True)
        ]
        self.cases = _worst_cases(models, effects)[: metric.n_worst_cases]
        self.base = sign * _combined(models, totals).item()
        self.harm = self.base - sum(own[k] for own, k in zip(effects, self.cases[0], strict=True))
        self.plain: list[Floats] = []  # Draws without a made-up unit.
        self.lowest: list[Floats] = []  # Draws with the worst one.

    def add(self, totals: Sequence[Floats], missing: Floats, extra: Floats, exact: bool) -> None:
        """Take draws of each model's totals, and of the missing rows' and made-up unit's weight."""
        if missing.any():
            totals = [t + np.outer(missing, mix) for t, mix in zip(totals, self.mixes, strict=True)]
        if self.metric.is_biased or not self.plain:
            n = len(extra) if self.metric.is_biased else _PILOT_DRAWS
            self.plain.append(self.sign * _combined(self.models, [own[:n] for own in totals]))
        if not exact and (spread := self.plain[0].std()) > 0:
            # Where the unit does little harm, half of it is enough, as in Jeffreys' interval.
            extra = extra * np.clip(self.harm / (_FULL_HARM * spread), 0.5, 1)
        values = np.zeros((len(self.cases), len(extra)))
        for row, case in zip(values, self.cases, strict=True):
            for model, sign, own, k in zip(self.models, self.signs, totals, case, strict=True):
                added = model.of_cases[k] * model.case_weights[k]
                with_case, at = own.copy(), np.flatnonzero(added)
                with_case[:, at] += np.outer(extra, added[at])
                row += sign * model.values(with_case)
        self.lowest.append(np.where(np.isnan(values), -np.inf, values).min(axis=0))

    def bound(self, drawn: float, delta: float, stretch: float) -> float:
        """Return the bound in the metric's own units, allowing for any bias."""
        found, sign = _lower_bound(np.concatenate(self.lowest), drawn, delta), self.sign
        if not self.metric.is_biased:
            return sign * found
        draws = np.concatenate(self.plain)
        centre, deviation = float(draws.mean()), float(draws.std())
        biases = 0.0, (added := sign * (centre - self.base))  # Those of two models mostly cancel.
        if len(self.models) == 1:
            biases = self.metric.sample_bias(sign * self.base, added, deviation)
        return sign * (self.base + stretch * (found - centre) - max(sign * b for b in biases))


@np.errstate(invalid="ignore")
def reweighted(
    metric: Metric, rows: EvalSet, minus: EvalSet | None, delta: float, *, exact: bool = False
) -> Interval:
    """Return bounds on a metric, or on that less another model's, which get the same weights.

    Rows without a truth count as the worst ones. For a proof, ask for `exact` draws: they take no
    shortcut, and the made-up unit is as heavy as any can be.
    """
    from scipy.sparse import csr_array, hstack  # Only reweighting needs it, and it loads slowly.

    unknown = Interval(-math.inf, math.inf, METHOD, approximation="reweighted")
    drawn = delta if exact else max(delta, _LEAST_DRAWN_DELTA)
    n_draws = math.ceil(min(metric.tail_draws / min(drawn, 0.05), _MOST_DRAWS))
    if drawn * (n_draws + 1) < 1 or not rows.weights_or_ones[: len(rows)].any():
        return unknown
    if rows.n_missing and not metric.has_worst_rows(rows):
        return unknown
    given = [rows] if minus is None else [rows, minus]
    models = [UnitTotals.of(metric, own, exact=exact) for own in given]
    if not math.isfinite(measured := _combined(models, [m.measured for m in models]).item()):
        return unknown
    missing = missing_by_unit(rows)
    sides = [_Side(metric, models, sign, missing.sum()) for sign in (1, -1)]

    units = hstack(
        [*(model.of_units for model in models), csr_array(missing[:, None])], format="csr"
    )
    ends = np.cumsum([model.summary.size for model in models])
    for sums, extra in weighted_sums(units, n_draws, exact=exact):
        *totals, of_missing = np.split(sums, ends, axis=1)
        for side in sides:
            side.add(totals, of_missing[:, 0], extra, exact)
    lower, upper = (side.bound(drawn, delta, metric.stretch(rows)) for side in sides)
    if rows.groups is not None and not exact:
        factor = _student_factor(np.bincount(rows.groups.codes, rows.weights), delta)
        lower, upper = (measured + factor * (end - measured) for end in (lower, upper))
    if math.isnan(lower) or math.isnan(upper):
        return unknown
    lower, upper = min(lower, measured), max(upper, measured)
    if unseen := max(map(metric.unseen_share, given)):  # Of a class without rows, nothing is known.
        least, most = metric.limits(rows.n_classes)
        least, most = (least, most) if minus is None else (least - most, most - least)
        lower, upper = (1 - unseen) * lower + unseen * least, (1 - unseen) * upper + unseen * most
    return unknown.between(lower, upper)


def _student_factor(weights: Array, delta: float) -> float:
    """Return how much wider an interval must be if few units hold most of the weight.

    It is Student's quantile over the normal one, for Kish's effective number of units, n. And the
    draws divide a variance by n + 1, where n − 1 is right.
    """
    n, tail = 1 / ((weights / weights.sum()) ** 2).sum(), min(delta, 0.25)
    if n <= 1:
        return math.inf
    return float(stdtrit(n - 1, tail) / ndtri(tail) * math.sqrt((n + 1) / (n - 1)))


def _lower_bound(draws: Floats, drawn: float, delta: float) -> float:
    """Return the draws' quantile at δ. Beyond the `drawn` one, their tail counts as exponential."""
    ordered = np.sort(draws)
    rank = math.floor(drawn * (len(draws) + 1))
    far = float(ordered[rank - 1])
    if delta == drawn or math.isinf(far):
        return far
    return far - float(ordered[10 * rank - 1] - far) * math.log10(drawn / delta)


def _worst_cases(models: Sequence[UnitTotals], effects: Sequence[Floats]) -> list[tuple[int, ...]]:
    """Return each model's made-up row, first those with the lowest effects.

    For a difference, each is one truth with the worst prediction for one model and the best for the
    other.
    """
    if len(models) == 1:
        return [(case,) for case in np.argsort(effects[0], kind="stable").tolist()]
    pairs = [
        tuple(
            int(np.where(model.truths == truth, effect, np.inf).argmin())
            for model, effect in zip(models, effects, strict=True)
        )
        for truth in np.intersect1d(models[0].truths, models[1].truths)
    ]
    return sorted(pairs, key=lambda pair: effects[0][pair[0]] / 2 + effects[1][pair[1]] / 2)


def _combined(models: Sequence[UnitTotals], totals: Sequence[Floats]) -> Floats:
    """Return one model's values, or the first's less the second's."""
    values = [model.values(own) for model, own in zip(models, totals, strict=True)]
    return values[0] - sum(values[1:])
