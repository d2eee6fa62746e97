"""The inputs and outputs of the kernel solvers: problem, candidates, path and solution."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.core.blocks import slices
from ermlab.core.errors import InputError

Report = Callable[[str], None]

INSIDE = 1 - 1e-11  # Scales a norm bound down, so that rounding cannot exceed it.
MAX_PENALTY = 1e305
_BLOCK_VALUES = 2**21


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingProblem:
    """The training rows ``X[index]``, and the loss to minimize on them.

    Attributes
    ----------
    Y : array of one row for each of `index`
        Numbers of about 1 in size, or ±1 for each class against the rest.
    weights : array
        Positive, with sum 1.
    shares : array
        The fraction of each row's weight that leave-one-out removes. It is below 1 where a row
        stands for several copies, of which only one is left out.
    joint : bool
        Whether the columns of `Y` are one vector-valued function, with one penalty and one norm.
        Otherwise each column is a target of its own.
    """

    X: Floats
    index: Ints
    Y: Floats
    weights: Floats
    shares: Floats
    loss: str
    fit_intercept: bool
    joint: bool

    def __len__(self) -> int:
        return len(self.index)

    @property
    def n_targets(self) -> int:
        return 1 if self.joint else self.Y.shape[1]

    @property
    def offset(self) -> Floats:
        """The mean of each column of `Y` if there is an intercept, and else 0."""
        if not self.fit_intercept:
            return np.zeros(self.Y.shape[1])
        return np.einsum("i,ik->k", self.weights, self.Y)

    def pool(self, by_column: Floats) -> Floats:
        """Add up the columns of each target, along the last axis."""
        return by_column.sum(axis=-1, keepdims=True) if self.joint else by_column


@dataclass(frozen=True, eq=False)
class CandidateGrid:
    """The penalties or the norm bounds to choose from, in one column for each target.

    With `values` None, the solver makes its own grid of penalties.
    """

    kind: Literal["regularization", "max_norm"]
    values: Floats | None

    @property
    def is_fixed(self) -> bool:
        return self.values is not None and len(self.values) == 1

    def in_units(self, problem: TrainingProblem, units: Floats) -> "CandidateGrid":
        """Return the equivalent candidates for labels that were divided by `units`."""
        if self.values is None:
            return self
        if self.kind == "max_norm":
            power = -1
        elif problem.loss == "absolute":
            power = 1
        else:
            power = 0
        with np.errstate(over="ignore"):
            values = self.values * units[: problem.n_targets] ** power
        too_strict = values < 1 / MAX_PENALTY if self.kind == "max_norm" else values > MAX_PENALTY
        if too_strict.any():
            raise underflow_error(f"{self.kind}={self.values[too_strict.any(axis=1)][0, 0]:g}")
        return CandidateGrid(
            self.kind, np.where(self.values > 0, values.clip(5e-324, MAX_PENALTY), 0)
        )


@dataclass(frozen=True, eq=False)
class RegularizationPath:
    """The candidates that a fit chose from, with a column for each target if there are several.

    Attributes
    ----------
    regularization, rkhs_norm : array
        Each candidate's penalty and norm. The Tikhonov solution with that penalty equals the Ivanov
        solution with that norm as its bound.
    train_loss, loo_loss : array
        The mean loss on the training rows, and the mean leave-one-out loss.
    """

    regularization: Floats
    rkhs_norm: Floats
    train_loss: Floats
    loo_loss: Floats

    def best(self) -> Ints:
        """Return each target's candidate of least leave-one-out loss."""
        return np.nan_to_num(self.loo_loss, nan=np.inf).argmin(axis=0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Solution:
    """The function ``kernel(x, X[centres]) @ coefficients + intercept``, and how it was chosen."""

    centres: Ints
    coefficients: Floats
    intercept: Floats
    chosen: Ints
    regularization: Floats
    norm: Floats
    path: RegularizationPath
    loo_residuals: Floats | None
    converged: bool = True
    error: float = 0.0  # The mean of k(x, x) − k̂(x, x), for the low-rank kernel k̂.
    # Σ w / (w + λ) at the least λ chosen. It is set only for a low rank and squared loss.
    degrees_of_freedom: float = 0.0


def underflow_error(argument: str) -> InputError:
    return InputError(
        f"The function must be at least {1 / MAX_PENALTY:g} times the labels, or floats lose it; "
        f"with {argument} it is less. Allow a larger function, or rescale the labels."
    )


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Cut rows into blocks that are large enough for fast products, and no larger."""
    return slices(n_rows, max(64, _BLOCK_VALUES // max(width, 64)))
