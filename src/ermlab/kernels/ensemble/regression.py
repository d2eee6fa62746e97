"""The whole fit of a regressor, from rows in random order."""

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
from ermlab.kernels.ensemble.powers import Power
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
    targets = NumberTargets.of(y[train][~is_huge[train]])
    with np.errstate(over="ignore"):
        exact = targets.encode(y)
    Y, y_held = exact.clip(-_MAX_TARGET, _MAX_TARGET).astype(np.float32), exact[held, 0].copy()
    del exact

    def ordinary(part: slice) -> tuple[Rows, Floats]:
        kept = ~is_huge[part] if is_huge[part].any() else slice(None)
        return rows.take(part).take(kept), Y[part][kept]

    def with_excess(blend: Blend, part: slice) -> tuple[Blend, int]:
        """Return the blend for all labels, and the number of those that it leaves out."""
        excess = fit_excess(rows.take(part), Y[part], is_huge[part], rng, workers.n_jobs)
        if excess is None:
            return blend, int(is_huge[part].sum())
        return Blend((*blend.machines, excess), np.append(blend.weights, 1)), 0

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
    """The kernels, the trees and the additive model, with their scores on rows they left out."""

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
        is_stacked, power, others, boosting = len(Y) >= stacking.LEAST_ROWS, None, [], None
        if is_stacked and rows.n_columns <= additive.MAX_COLUMNS:
            power, *fitted = _choose_power(rows, Y, zero)
            others.append(fitted)
        inputs = KernelInputs.of(rows, Y if power is None else power.encode(Y), rng)
        members = learn_members(inputs, Y, None, power, rng, workers)
        kernels = fit_blend(members, inputs, Y, workers)
        if is_stacked:
            loss = SQUARED if power is None else POISSON
            boosting = Boosting.of(rows, _tree_labels(Y, power), loss, rng, workers.n_jobs)
            workers.report(f"Grew {boosting.n_trees} trees")
            bag = Blend.mean_of(boosting.boosters)
            if power is None:
                others.insert(0, [bag, boosting.scores])
            else:
                curve = _exponential(power)
                others.insert(0, [ThroughCurve(bag, curve), curve(boosting.scores)])
        machines, scores = map(list, zip(kernels, *others, strict=True))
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
            machines[2] = _fit_additive(AdditiveDesign(rows), Y, rows.weights, self.power)[0]
        return self._with_last_booster(machines, rows, Y, rng)

    def _with_last_booster(
        self, machines: list[Machine], rows: Rows, Y: Floats, rng: np.random.Generator
    ) -> Blend:
        if self.boosting is not None and self.weights[1]:
            last = self.boosting.refit(rows, _tree_labels(Y, self.power), rng)
            trees = Blend.mean_of([Blend.mean_of(self.boosting.boosters), last])
            power = self.power
            machines[1] = trees if power is None else ThroughCurve(trees, _exponential(power))
        return Blend.of(machines, self.weights)


def _choose_power(rows: Rows, Y: Floats, zero: float) -> tuple[Power | None, Machine, Floats]:
    """Return the power at which the additive model predicts the labels best, and that model."""
    design, powers = AdditiveDesign(rows), [None, *Power.candidates(Y, zero)]
    fits = [_fit_additive(design, Y, rows.weights, power) for power in powers]
    first = slice(additive.MAX_ROWS)
    errors = [rows.weights[first] @ (Y[first] - scores)[:, 0] ** 2 for _, scores in fits]
    errors[0] *= 1 - _LEAST_POWER_GAIN
    best = int(np.argmin(errors))
    return powers[best], *fits[best]


def _fit_additive(
    design: AdditiveDesign, Y: Floats, weights: Floats, power: Power | None
) -> tuple[Machine, Floats]:
    if power is None:
        return design.fit_numbers(Y)
    model, scores = design.fit_numbers(power.encode(Y))
    curve = power.to_means(scores, Y[: len(scores)], weights[: len(scores)])
    return ThroughCurve(model, curve), curve(scores)


def _tree_labels(Y: Floats, power: Power | None) -> Floats:
    """Return the labels for the trees. With a power they fit Poisson loss, which needs heights."""
    return Y if power is None else power.heights(Y) / -power.floor


def _exponential(power: Power) -> Curve:
    """Return the label for each score of trees with Poisson loss."""
    heights = _tree_labels(np.array(power.ends), power) * [1, 1.1]
    scores = np.linspace(*np.log(heights), _EXPONENT_GRID)
    return Curve(scores, power.floor * (1 - np.exp(scores)))
