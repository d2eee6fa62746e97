"""The whole fit of a regressor, from rows in random order."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.kernels.ensemble import additive, stacking
from ermlab.kernels.ensemble.additive import AdditiveDesign
from ermlab.kernels.ensemble.blend import Blend, Workers, fit_blend, learn_members
from ermlab.kernels.ensemble.boosting import Boosting
from ermlab.kernels.ensemble.composition import Curve, Machine, ThroughCurve
from ermlab.kernels.ensemble.huge_labels import Fence, fit_excess
from ermlab.kernels.ensemble.importances import draw_sample
from ermlab.kernels.ensemble.intervals import Calibration, ErrorScale
from ermlab.kernels.ensemble.kernel_inputs import KernelInputs
from ermlab.kernels.ensemble.members import Member
from ermlab.kernels.ensemble.models import Regression
from ermlab.kernels.ensemble.powers import HEADROOM, Power
from ermlab.kernels.ensemble.rows import Rows
from ermlab.kernels.ensemble.targets import NumberTargets
from ermlab.kernels.ensemble.tree_loops import POISSON, SQUARED

_NEGLIGIBLE_SHARE = 0.04  # So few calibration rows are not worth a second fit.
_MAX_TARGET = 1e6  # In standard deviations of the other rows. float32 then never overflows.
_LEAST_POWER_GAIN = 0.01  # As a share of the additive model's squared error.
_EXPONENT_GRID = 4096


def fit_regression(
    rows: Rows, y: Floats, n_train: int, rng: np.random.Generator, workers: Workers
) -> Regression:
    """Make every choice on the first `n_train` rows, and calibrate intervals on the others."""
    train, held = slice(n_train), slice(n_train, None)
    is_huge = Fence.of(y[train]).excludes(y)
    targets = NumberTargets.of(y[train][~is_huge[train]], rows.weights[train][~is_huge[train]])
    with np.errstate(over="ignore"):
        exact = targets.encode(y)
    Y, y_held = exact.clip(-_MAX_TARGET, _MAX_TARGET).astype(np.float32), exact[held, 0].copy()
    del exact

    def ordinary(part: slice) -> tuple[Rows, Floats]:
        kept = ~is_huge[part] if is_huge[part].any() else slice(None)
        return rows.take(part).take(kept), Y[part][kept]

    def with_excess(blend: Blend, part: slice) -> tuple[Blend, int]:
        """Return the blend for all labels, and the number of those that it leaves out or caps."""
        excess, n_short = fit_excess(rows.take(part), Y[part], is_huge[part], rng, workers.n_jobs)
        if excess is None:
            return blend, n_short
        return Blend((*blend.machines, excess), np.append(blend.weights, 1)), n_short

    zero = float(targets.encode(np.zeros(1))[0, 0])
    stack = _Stack.of(*ordinary(train), zero, rng, workers)
    if len(y_held) > _NEGLIGIBLE_SHARE * len(y):
        unseen = with_excess(stack.blend(), train)[0]
        workers.report("Adding the calibration rows")
        blend, n_huge = with_excess(
            stack.with_more_rows(*ordinary(held), rng, workers), slice(None)
        )
    else:
        blend, n_huge = with_excess(stack.finished(rng), train)
        unseen = blend
    left_out = stack.left_out_scores()[:, 0]
    scale = ErrorScale.of(left_out, stack.Y[: len(left_out), 0] - left_out)
    calibration = Calibration.of(scale, unseen(rows.positions[held])[:, 0], y_held)
    least = 0.0 if y.min() >= 0 else None
    return Regression(targets, blend, unseen, calibration, least, n_huge, draw_sample(rows))


@dataclass(frozen=True, eq=False)
class _Stack:
    """The kernels, the trees and the additive model, in this order, with their left-out scores.

    A tiny table has only the first of those, and a very wide one only the first two.
    """

    rows: Rows
    Y: Floats
    power: Power | None
    inputs: KernelInputs
    members: list[Member]
    boosting: Boosting | None
    machines: list[Machine]
    scores: list[Floats]
    weights: Floats

    @classmethod
    def of(
        cls, rows: Rows, Y: Floats, zero: float, rng: np.random.Generator, workers: Workers
    ) -> Self:
        is_stacked, power, boosting = len(Y) >= stacking.LEAST_ROWS, None, None
        fits: list[tuple[Machine, Floats]] = []
        if is_stacked and rows.n_columns <= additive.MAX_COLUMNS:
            fits.append((design := AdditiveDesign(rows)).fit_numbers(Y))
            power = _choose_power(design, fits[0][1], Y, rows.weights, zero)
            del design
        inputs = KernelInputs.of(rows, Y if power is None else power.encode(Y), rng)
        members = learn_members(inputs, Y, None, power, rng, workers)
        fits.insert(0, fit_blend(members, inputs, Y, workers))
        if is_stacked:
            loss = SQUARED if power is None else POISSON
            boosting = Boosting.of(rows, _tree_labels(Y, power), loss, rng, workers.n_jobs)
            workers.report(f"Grew {boosting.n_trees} trees")
            left_out = boosting.scores if power is None else _exponential(power)(boosting.scores)
            fits.insert(1, (_as_labels(Blend.mean_of(boosting.boosters), power), left_out))
        machines, scores = [fit[0] for fit in fits], [fit[1] for fit in fits]
        weights = stacking.weigh_numbers(scores, Y, rows.weights, len(Y) / rows.n_columns)
        return cls(rows, Y, power, inputs, members, boosting, machines, scores, weights)

    def left_out_scores(self) -> Floats:
        count = min(map(len, self.scores))
        return np.stack([own[:count] for own in self.scores], axis=2) @ self.weights

    def blend(self) -> Blend:
        return Blend.of(self.machines, self.weights)

    def finished(self, rng: np.random.Generator) -> Blend:
        """Return the blend, with trees that have seen all these rows."""
        return self._with_last_booster(list(self.machines), self.rows, self.Y, rng)

    def with_more_rows(
        self, more: Rows, labels: Floats, rng: np.random.Generator, workers: Workers
    ) -> Blend:
        """Return the blend after each model has been given more rows. The kernels stay the same."""
        rows, Y = self.rows.followed_by(more), np.vstack([self.Y, labels])
        machines = list(self.machines)
        if self.weights[0]:
            machines[0] = fit_blend(self.members, self.inputs.followed_by(more), Y, workers)[0]
        if self.weights[2:].any():
            machines[2] = AdditiveDesign(rows).fit_numbers(Y)[0]
        return self._with_last_booster(machines, rows, Y, rng)

    def _with_last_booster(
        self, machines: list[Machine], rows: Rows, Y: Floats, rng: np.random.Generator
    ) -> Blend:
        if self.boosting is not None and self.weights[1]:
            last = self.boosting.refit(rows, _tree_labels(Y, self.power), rng)
            trees = Blend.mean_of([Blend.mean_of(self.boosting.boosters), last])
            machines[1] = _as_labels(trees, self.power)
        return Blend.of(machines, self.weights)


def _choose_power(
    design: AdditiveDesign, scores: Floats, Y: Floats, weights: Floats, zero: float
) -> Power | None:
    """Return the power through which the additive model beats its `scores` on `Y` itself, if any.

    That model only picks the power. Far from the data, its exponential would be wild.
    """
    first, weights = Y[: len(scores)], weights[: len(scores)]
    best, least = None, (1 - _LEAST_POWER_GAIN) * weights @ (first - scores)[:, 0] ** 2
    for power in Power.candidates(Y, zero):
        own = design.fit_numbers(power.encode(first))[1]
        means = power.to_means(own, first, weights)(own)
        if (error := weights @ (first - means)[:, 0] ** 2) < least:
            best, least = power, error
    return best


def _tree_labels(Y: Floats, power: Power | None) -> Floats:
    """Return the labels for the trees. With a power they fit Poisson loss, which needs heights."""
    return Y if power is None else power.heights(Y) / -power.floor


def _as_labels(trees: Machine, power: Power | None) -> Machine:
    return trees if power is None else ThroughCurve(trees, _exponential(power))


def _exponential(power: Power) -> Curve:
    """Return the label for each score of trees with Poisson loss."""
    low, high = _tree_labels(np.array(power.ends), power).tolist()
    scores = np.linspace(math.log(low), math.log(HEADROOM * high), _EXPONENT_GRID)
    return Curve(scores, power.floor * (1 - np.exp(scores)))
