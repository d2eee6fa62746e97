"""The members of the ensemble: which there are, and how each learns its kernel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.kernels.ensemble import cells, objectives
from ermlab.kernels.ensemble.composition import select
from ermlab.kernels.ensemble.kernel_inputs import KernelInputs
from ermlab.kernels.ensemble.learning import KernelLearner
from ermlab.kernels.ensemble.machines import LocalMachine, fit_trend
from ermlab.kernels.ensemble.powers import Power
from ermlab.kernels.ensemble.targets import ClassTargets
from ermlab.kernels.ensemble.warps import Quantiles, WarpedKernel

MAX_EXACT_ROWS = 1500  # Up to here, one cell holds all rows.
_SCALING_ROWS = 5000
_TREND_RANK = 384
_LOCAL_ROUNDS, _LOCAL_PACE = 2, 0.35
# How the effort of learning a kernel grows with the rows. It is interpolated between these.
_ROWS = 400, 1000, 5000, 20_000, 100_000
_BLOCK_ROWS = 128, 256, 256, 320, 384
_STEPS = 24, 56, 80, 160, 240
_LOCAL_STEPS = 0, 16, 28, 40, 64
_FINE_BLOCK_ROWS, _FINE_STEPS = 640, 24  # For the fine member of a table with one cell.
_TEXT_COLUMNS = 4  # With so many encoded text columns, a large table takes twice the steps.


class Recipe(NamedTuple):
    """A kind of member. `KernelLearner` explains the first three fields.

    A member that mixes takes the narrow inputs. One that is not chosen by likelihood fits skewed
    labels as their root or logarithm, while the others keep to the labels themselves.
    """

    name: str
    power: float
    mixes: bool
    by_likelihood: bool  # For numbers. Classes are not Gaussian, and always use leave-one-out.
    has_trend: bool
    is_fine: bool = False  # Whether it learns from blocks of neighbours alone.


RECIPES = (
    Recipe("matern52", power=1.0, mixes=True, by_likelihood=False, has_trend=True),
    Recipe("manhattan", power=0.0, mixes=False, by_likelihood=True, has_trend=True),
    Recipe("manhattan", power=0.5, mixes=False, by_likelihood=False, has_trend=False, is_fine=True),
    Recipe("laplace", power=0.5, mixes=True, by_likelihood=True, has_trend=False),
)


@dataclass(frozen=True, eq=False)
class Member:
    """A kernel for the cells, and perhaps a trend with what it leaves of the training targets.

    Both take the columns `inputs`, and fit the labels' `power` if there is one.
    """

    kernel: WarpedKernel
    trend: LocalMachine | None
    residuals: Floats
    inputs: Ints
    power: Power | None

    def labels(self, positions: Floats, Y: Floats) -> Floats:
        """Return what the cells are to fit, for the training rows followed by any others."""
        Y = Y if self.power is None else self.power.encode(Y)
        if self.trend is None:
            return Y
        new = slice(len(self.residuals), None)
        return np.vstack([self.residuals, Y[new] - self.trend(positions[new])], dtype=np.float32)


def learn_member(
    recipe: Recipe,
    inputs: KernelInputs,
    Y: Floats,
    classes: ClassTargets | None,
    power: Power | None,
    rng: np.random.Generator,
) -> Member:
    """Learn a kernel from rows in random order.

    Blocks of random rows show the coarse shape of the function. On a large table that kernel gives
    the trend, and is then refined on blocks of neighbours, which are as dense as the cells.

    Random rows lie too far apart to show a small interaction, so a kernel learned from them drops
    its features for good. The fine member keeps them, because it starts on neighbours too.
    """
    columns, weights = inputs.narrow if recipe.mixes else inputs.wide, inputs.weights
    positions, quantiles = select(inputs.positions, columns), Quantiles(inputs.knots[columns])
    power = None if recipe.by_likelihood else power
    Y = Y if power is None else power.encode(Y)
    n_rows, sample = len(Y), positions[:_SCALING_ROWS]
    learner = KernelLearner(recipe.name, quantiles, sample, power=recipe.power, mixes=recipe.mixes)
    size, n_steps, n_local_steps = (
        int(np.interp(n_rows, _ROWS, effort)) for effort in (_BLOCK_ROWS, _STEPS, _LOCAL_STEPS)
    )
    if n_rows > MAX_EXACT_ROWS:
        factor = 1 + min(1, len(inputs.tables) / _TEXT_COLUMNS)
        n_steps, n_local_steps = int(factor * n_steps), int(factor * n_local_steps)
    elif recipe.is_fine:
        size, n_steps = _FINE_BLOCK_ROWS, _FINE_STEPS
    size = min(n_rows, size // 32 * 32)

    def draw_neighbours(count: int) -> list[Ints]:
        return cells.draw_blocks(learner.kernel().embed(positions), size, count, rng)

    if recipe.is_fine:
        blocks = draw_neighbours(n_steps)
    else:
        blocks = [rng.choice(n_rows, size, replace=False) for _ in range(n_steps)]
    learner.learn(_objective(recipe, classes), (positions, Y, Y, weights), blocks)

    trend, residuals = None, Y
    if n_rows > MAX_EXACT_ROWS:
        if recipe.has_trend:
            trend, residuals = fit_trend(learner.kernel(), positions, Y, _TREND_RANK, weights)
        objective = _objective(recipe, classes)
        for _ in range(_LOCAL_ROUNDS):
            blocks = draw_neighbours(n_local_steps)
            learner.learn(objective, (positions, residuals, Y, weights), blocks, _LOCAL_PACE)
    return Member(learner.kernel(), trend, residuals, columns, power)


def _objective(recipe: Recipe, classes: ClassTargets | None) -> objectives.Objective:
    if classes is not None:
        return objectives.LeaveOneOutLogLoss(classes)
    if recipe.by_likelihood:
        return objectives.MarginalLikelihood()
    return objectives.LeaveOneOutError()
