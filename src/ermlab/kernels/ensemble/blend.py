"""Fit the members' cells, on threads or a cluster, and weigh the members."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls

from ermlab.core.arrays import Floats, Ints
from ermlab.core.blocks import count_threads, map_threads, slices
from ermlab.kernels.ensemble import cells
from ermlab.kernels.ensemble.composition import Machine, OnInputs, ThroughCurve, select
from ermlab.kernels.ensemble.kernel_inputs import KernelInputs
from ermlab.kernels.ensemble.machines import LocalMachine, fit_windows
from ermlab.kernels.ensemble.members import MAX_EXACT_ROWS, RECIPES, Member, learn_member
from ermlab.kernels.ensemble.powers import Power
from ermlab.kernels.ensemble.targets import ClassTargets
from ermlab.kernels.problem import Report
from ermlab.parallel import Runner

_CELL_ROWS, _WINDOW_ROWS = 384, 768
_CELLS_PER_TASK = 8
_BYTES_PER_WAVE = 2**26  # The windows that are gathered and handed out at one time.
WEIGHING_ROWS = 100_000
_SHRINKAGE, _SHRINKAGE_ROWS = 0.01, 30

# The embedded rows, followed by what `cells.cut` returns for them.
_Layout = tuple[Floats, cells.Tree, Ints, Ints]


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted sum of machines."""

    machines: tuple[Machine, ...]
    weights: Floats

    @classmethod
    def of(cls, machines: Sequence[Machine], weights: Floats) -> Self:
        """Return the sum without the machines of weight 0."""
        return cls(tuple(compress(machines, weights)), weights[weights != 0])

    @classmethod
    def mean_of(cls, machines: Sequence[Machine]) -> Self:
        return cls(tuple(machines), np.full(len(machines), 1 / len(machines)))

    def __call__(self, positions: Floats) -> Floats:
        terms = zip(self.weights, self.machines, strict=True)
        return np.sum([weight * machine(positions) for weight, machine in terms], axis=0)


@dataclass(frozen=True)
class Workers:
    """Where the work runs, and who hears of its progress. Neither changes a result."""

    n_jobs: int | None
    scheduler: str | None
    report: Report

    def fit_windows(self, tasks: Sequence[tuple[Any, ...]]) -> list[tuple[Floats, Floats]]:
        if self.scheduler is None:
            return map_threads(lambda task: fit_windows(*task), tasks, self.n_jobs)
        return list(Runner(scheduler=self.scheduler).map(fit_windows, tasks))


def learn_members(
    inputs: KernelInputs,
    Y: Floats,
    classes: ClassTargets | None,
    power: Power | None,
    rng: np.random.Generator,
    workers: Workers,
) -> list[Member]:
    """Return a member for each recipe."""
    streams = rng.spawn(len(RECIPES))

    def learn(k: int) -> Member:
        member = learn_member(RECIPES[k], inputs, Y, classes, power, streams[k])
        workers.report(f"Learned kernel {k + 1} of {len(RECIPES)}, {RECIPES[k].name}")
        return member

    return map_threads(learn, range(len(RECIPES)), workers.n_jobs)


def fit_blend(
    members: Sequence[Member], inputs: KernelInputs, Y: Floats, workers: Workers
) -> tuple[Machine, Floats]:
    """Return the blend, and its leave-one-out scores on the first rows.

    Those scores are optimistic, since the kernels and weights were chosen on the same rows.
    """
    n_cells, window = -(-len(Y) // _CELL_ROWS), _WINDOW_ROWS
    if len(Y) <= MAX_EXACT_ROWS:
        n_cells, window = 1, len(Y)

    def place(member: Member) -> _Layout:
        points = member.kernel.embed(select(inputs.positions, member.inputs))
        return points, *cells.cut(points, n_cells, window)

    row_weights = inputs.weights[:WEIGHING_ROWS]

    def fit(k: int) -> tuple[Machine, Floats]:
        """Return a member as an estimate of `Y`, and its leave-one-out residuals."""
        member, first = members[k], Y[:WEIGHING_ROWS]
        labels = member.labels(select(inputs.positions, member.inputs), Y)
        local, residuals = _fit_cells(member, layouts[k], labels, inputs.weights, workers)
        parts = (local,) if member.trend is None else (member.trend, local)
        machine = OnInputs(Blend(parts, np.ones(len(parts))), member.inputs)
        if member.power is None:
            return machine, residuals
        scores = member.power.encode(first) - residuals
        curve = member.power.to_means(scores, first, row_weights)
        return ThroughCurve(machine, curve), first - curve(scores)

    layouts = map_threads(place, members, workers.n_jobs)
    # If a member's cells are too few to fill the threads, the members run side by side.
    are_few = n_cells < 4 * _CELLS_PER_TASK * count_threads(workers.n_jobs)
    n_jobs = workers.n_jobs if are_few and workers.scheduler is None else 1
    machines, residuals = zip(*map_threads(fit, range(len(members)), n_jobs), strict=True)
    errors = np.stack(residuals, axis=-1)
    weights = blend_weights(errors * np.sqrt(row_weights)[:, None, None])
    return inputs.for_new_rows(Blend.of(machines, weights)), Y[: len(errors)] - errors @ weights


def blend_weights(errors: Floats) -> Floats:
    """Return weights that are not negative, add up to 1, and make ``errors @ weights`` small.

    A penalty on their squares pulls them together, because flexible members flatter themselves.
    """
    columns = errors.reshape(-1, errors.shape[-1]).astype(np.float64)
    gram = columns.T @ columns + 1e-30 * np.eye(columns.shape[1])
    gram /= gram.diagonal().min()
    gram += (_SHRINKAGE + _SHRINKAGE_ROWS / len(errors) + 1e-12 * gram.max()) * np.eye(len(gram))
    # Up to a factor, the best weights minimize wᵀGw − 2·Σw among those that are not negative.
    lower = np.linalg.cholesky(gram)
    weights = nnls(lower.T, np.linalg.solve(lower, np.ones(len(gram))))[0]
    return weights / weights.sum()


def _fit_cells(
    member: Member,
    layout: _Layout,
    Y: Floats,
    weights: Floats,
    workers: Workers,
) -> tuple[LocalMachine, Floats]:
    """Return a member's machine in the cells, and the first rows' leave-one-out residuals."""
    points, tree, windows, counts = layout
    kernel, (n_cells, window) = member.kernel, windows.shape
    coefficients = np.empty((n_cells, Y.shape[1], window), np.float32)
    residuals = np.empty_like(Y)
    for wave in _waves(n_cells, 4 * window * (points.shape[1] + Y.shape[1])):
        tasks = [
            (points[near], Y[near], counts[part], kernel.shape, kernel.ridge, weights[near])
            for part in wave
            for near in [windows[part]]
        ]
        for part, (solved, left_out) in zip(wave, workers.fit_windows(tasks), strict=True):
            coefficients[part] = solved
            residuals[windows[part][np.arange(window) < counts[part, None]]] = left_out
        workers.report(f"Fitted {wave[-1].stop:,} of {n_cells:,} {kernel.name} cells")
    machine = LocalMachine(kernel, tree, points, windows, coefficients)
    return machine, residuals[:WEIGHING_ROWS].copy()


def _waves(n_cells: int, bytes_per_cell: int) -> list[list[slice]]:
    """Return lists of tasks, each some cells, whose windows fit in memory together."""
    parts = slices(n_cells, _CELLS_PER_TASK)
    size = max(4, _BYTES_PER_WAVE // (_CELLS_PER_TASK * bytes_per_cell))
    return [parts[wave] for wave in slices(len(parts), size)]
