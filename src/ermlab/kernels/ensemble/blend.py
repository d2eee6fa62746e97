"""Fit the members' cells, on threads or a cluster, and weigh the members."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls

from ermlab.core.arrays import Floats, Ints
from ermlab.core.blocks import count_threads, map_threads, slices
from ermlab.kernels.ensemble import cells
from ermlab.kernels.ensemble.machines import LocalMachine, fit_windows
from ermlab.kernels.ensemble.members import MAX_EXACT_ROWS, RECIPES, Member, learn_member
from ermlab.kernels.ensemble.targets import ClassTargets
from ermlab.kernels.ensemble.warps import Quantiles
from ermlab.kernels.problem import Report
from ermlab.parallel import Runner

_CELL_ROWS, _WINDOW_ROWS = 384, 768
_CELLS_PER_TASK = 8
_BYTES_PER_WAVE = 2**26  # The windows that are gathered and handed out at one time.
WEIGHING_ROWS = 100_000
_SHRINKAGE, _SHRINKAGE_ROWS = 0.01, 30


@dataclass(frozen=True, eq=False)
class Blend:
    """A weighted sum of machines. A member's trend and its cells have the same weight."""

    machines: tuple[LocalMachine, ...]
    weights: Floats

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
    quantiles: Quantiles,
    positions: Floats,
    Y: Floats,
    classes: ClassTargets | None,
    rng: np.random.Generator,
    workers: Workers,
) -> list[Member]:
    """Return a member for each recipe."""
    streams = rng.spawn(len(RECIPES))

    def learn(k: int) -> Member:
        member = learn_member(RECIPES[k], quantiles, positions, Y, classes, streams[k])
        workers.report(f"Learned kernel {k + 1} of {len(RECIPES)}, {RECIPES[k].name}")
        return member

    return map_threads(learn, range(len(RECIPES)), workers.n_jobs)


def fit_blend(
    members: Sequence[Member], positions: Floats, Y: Floats, workers: Workers
) -> tuple[Blend, Floats]:
    """Return the blend, and its leave-one-out scores on the first rows.

    Those scores are optimistic, since the kernels and weights were chosen on the same rows.
    """
    n_cells, window = -(-len(Y) // _CELL_ROWS), _WINDOW_ROWS
    if len(Y) <= MAX_EXACT_ROWS:
        n_cells, window = 1, len(Y)

    def place(member: Member) -> tuple[Floats, cells.Tree, Ints, Ints]:
        points = member.kernel.embed(positions)
        return points, *cells.cut(points, n_cells, window)

    def fit(k: int) -> tuple[LocalMachine, Floats]:
        return _fit_cells(members[k], *layouts[k], members[k].labels(positions, Y), workers)

    layouts = map_threads(place, members, workers.n_jobs)
    # If a member's cells are too few to fill the threads, the members run side by side.
    are_few = n_cells < 4 * _CELLS_PER_TASK * count_threads(workers.n_jobs)
    n_jobs = workers.n_jobs if are_few and workers.scheduler is None else 1
    local, residuals = zip(*map_threads(fit, range(len(members)), n_jobs), strict=True)
    errors = np.stack(residuals, axis=-1)
    weights = blend_weights(errors)
    terms = [
        (machine, weight)
        for member, in_cells, weight in zip(members, local, weights, strict=True)
        for machine in (member.trend, in_cells)
        if machine is not None and weight > 0
    ]
    machines, shares = zip(*terms, strict=True)
    return Blend(machines, np.array(shares)), Y[: len(errors)] - errors @ weights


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
    points: Floats,
    tree: cells.Tree,
    windows: Ints,
    counts: Ints,
    Y: Floats,
    workers: Workers,
) -> tuple[LocalMachine, Floats]:
    """Return a member's machine in the cells, and the first rows' leave-one-out residuals."""
    kernel, (n_cells, window) = member.kernel, windows.shape
    coefficients = np.empty((n_cells, Y.shape[1], window), np.float32)
    residuals = np.empty_like(Y)
    for wave in _waves(n_cells, 4 * window * (points.shape[1] + Y.shape[1])):
        tasks = [
            (points[windows[part]], Y[windows[part]], counts[part], kernel.shape, kernel.ridge)
            for part in wave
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
