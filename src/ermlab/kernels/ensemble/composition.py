"""Machines that are made of other machines. A machine maps positions to a row of scores each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.kernels.ensemble.categories import CategoryTable
from ermlab.kernels.ensemble.warps import Quantiles

Machine = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Curve:
    """A piecewise linear function, which is constant beyond its ends."""

    scores: Floats
    values: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.scores, self.values)


@dataclass(frozen=True, eq=False)
class ThroughCurve:
    """A machine whose scores are turned into others."""

    machine: Machine
    curve: Curve

    def __call__(self, positions: Floats) -> Floats:
        return self.curve(self.machine(positions))


@dataclass(frozen=True, eq=False)
class OnInputs:
    """A machine that takes only some columns of the positions."""

    machine: Machine
    inputs: Ints

    def __call__(self, positions: Floats) -> Floats:
        return self.machine(select(positions, self.inputs))


@dataclass(frozen=True, eq=False)
class OnTargetMeans:
    """A machine that takes the positions, followed by those of the `tables` among `quantiles`."""

    machine: Machine
    tables: tuple[CategoryTable, ...]
    quantiles: Quantiles

    def __call__(self, positions: Floats) -> Floats:
        means = np.hstack([table(positions) for table in self.tables])
        return self.machine(np.hstack([positions, self.quantiles.positions(means)]))


def select(positions: Floats, inputs: Ints) -> Floats:
    """Return some columns, given in increasing order. If those are all, nothing is copied."""
    return positions if len(inputs) == positions.shape[1] else positions.take(inputs, axis=1)
