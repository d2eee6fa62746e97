"""A model as a sum of weighted boxes: the common form from which every network is built."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.blocks import map_blocks
from ermlab.core.boxes import Boxes


@dataclass(frozen=True, eq=False)
class Piece:
    """Disjoint boxes with values: one histogram, or the leaves of one tree.

    `values` has a row for each box, and a last row that holds outside them all. Its columns are
    the model's outputs from `first_output` on. `find` gives each input's row, or −1.
    """

    boxes: Boxes
    values: Floats
    find: Callable[[Floats], Ints]
    first_output: int = 0

    @classmethod
    def constant(cls, values: Floats, n_features: int) -> Self:
        no_faces = np.empty((0, n_features))
        return cls(Boxes(no_faces, no_faces), values[None], lambda X: np.full(len(X), -1))

    @property
    def outputs(self) -> slice:
        return slice(self.first_output, self.first_output + self.values.shape[1])


@dataclass(frozen=True, eq=False)
class BoxSum:
    """A function that is the sum of some pieces.

    `magnitude` is the size of each feature's values. `are_margins` is true for a classifier whose
    scores are not probabilities but rank the classes in the same order. `source_eps` is the machine
    epsilon of the type in which the original model adds its pieces. With `depends_on_sparsity`,
    that model takes the zeros of a sparse matrix for missing, and so predicts something else.
    """

    pieces: list[Piece]
    magnitude: Floats
    classes: Array | None = None
    feature_names: tuple[str, ...] | None = None
    are_margins: bool = False
    depends_on_sparsity: bool = False
    source_eps: float = float(np.finfo(np.float64).eps)

    @property
    def n_features(self) -> int:
        return len(self.magnitude)

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def reach(self) -> float:
        """An upper bound on the sum of the absolute values of the weights active at one input."""
        reach = np.zeros(self.n_outputs)
        with np.errstate(over="ignore"):
            for piece in self.pieces:
                outside = piece.values[-1]
                reach[piece.outputs] += np.abs(outside) + np.abs(piece.values - outside).max(axis=0)
        return float(reach.max())

    @property
    def source_error(self) -> float:
        """A bound on the rounding error of the original model's sum and of the intercept read."""
        return 0.0 if len(self.pieces) == 1 else len(self.pieces) * self.source_eps * self.reach

    def __call__(self, X: Floats, n_jobs: int | None = None) -> Floats:
        scores = np.zeros((len(X), self.n_outputs))

        def fill(rows: slice) -> None:
            for piece in self.pieces:
                scores[rows, piece.outputs] += piece.values.take(piece.find(X[rows]), axis=0)

        map_blocks(fill, X.shape, n_jobs)
        return scores

    def map_values(self, function: Callable[[Floats], Floats]) -> Self:
        return replace(self, pieces=[replace(p, values=function(p.values)) for p in self.pieces])

    def plus(self, constants: Floats) -> Self:
        return replace(self, pieces=[*self.pieces, Piece.constant(constants, self.n_features)])
