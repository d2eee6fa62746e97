"""A forward pass's bits for a network that has other units beside its boxes, as an MLP's twin has.

The output layer adds its terms in the order of the second layer's units. That order is cut into
stages: runs of boxes, of which only the active ones are visited, and runs of other units, which are
all computed. Each stage adds to the sums of the one before.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from ermlab.core.arrays import Bools, Floats
from ermlab.core.blocks import slices
from ermlab.networks.active_boxes import ActiveBoxes, are_plain
from ermlab.networks.layers import Hidden, Layer, dense_units

_LEAST_BOXES = 16  # Fewer boxes in a row are computed like any other unit.
_MAX_ACTIVATIONS = 2**17  # So few stay in the CPU cache.


@dataclass(frozen=True, eq=False)
class _AllUnits:
    """Hidden units, and the matrix that maps the sums so far and their activations to new sums."""

    hidden: Hidden
    output: csr_array

    def add_to(self, sums: Floats, X: Floats, _on_slope: Bools) -> None:
        step = max(16, _MAX_ACTIVATIONS // max(len(bias) + 1 for _, bias in self.hidden))
        for rows in slices(len(X), step):
            columns = X[rows].T
            for weight, bias in self.hidden:
                columns = weight @ columns
                columns += bias[:, None]
                np.maximum(columns, 0, out=columns)
            sums[rows] = (self.output @ np.vstack([sums[rows].T, columns])).T


@dataclass(frozen=True, eq=False)
class Stages:
    """The runs of a network's second-layer units, in order, and its output bias."""

    stages: list[ActiveBoxes | _AllUnits]
    bias: Floats

    @classmethod
    def index(cls, layers: Sequence[Layer]) -> Self | None:
        """Return the stages of these layers, or None if they have no run of boxes."""
        if not are_plain(layers):
            return None
        biases = layers[1][1]
        is_box = ~dense_units(layers)[1] & ((biases == 1) | (biases <= 0))
        edges = np.flatnonzero(np.diff(is_box, prepend=False, append=False)).reshape(-1, 2)
        runs = edges[edges[:, 1] - edges[:, 0] >= _LEAST_BOXES]
        if not len(runs):
            return None
        stages = []
        for k, (start, stop) in enumerate(pairwise([0, *runs.ravel().tolist(), len(biases)])):
            if start < stop:
                first, second, output = _units(layers, slice(start, stop))
                boxes = ActiveBoxes.index((first, second, output)) if k % 2 else None
                stages.append(boxes or _AllUnits((first, second), _carrying(output[0])))
        return cls(stages, layers[2][1])

    def __call__(self, X: Floats) -> tuple[Floats, Bools]:
        """Return the outputs at finite rows, and which rows need the forward pass instead."""
        sums, on_slope = np.zeros((len(X), len(self.bias)), X.dtype), np.zeros(len(X), bool)
        for stage in self.stages:
            stage.add_to(sums, X, on_slope)
        sums += self.bias
        return sums, on_slope


def _units(layers: Sequence[Layer], run: slice) -> tuple[Layer, Layer, Layer]:
    """Return the network of some second-layer units, and the first-layer units they read."""
    (first, first_bias), (second, second_bias), (output, bias) = layers
    second = second[run]
    is_read = np.zeros(len(first_bias), bool)
    is_read[second.indices] = True
    read, places = np.flatnonzero(is_read), np.cumsum(is_read, dtype=np.int32) - 1
    shape = second.shape[0], len(read)
    second = csr_array((second.data, places[second.indices], second.indptr), shape)
    return (first[read], first_bias[read]), (second, second_bias[run]), (output[:, run], bias)


def _carrying(weight: csr_array) -> csr_array:
    """Return `weight` after an identity, through which each sum goes on from where it was."""
    carry = eye_array(weight.shape[0], dtype=weight.dtype, format="csr")
    return hstack([carry, weight], format="csr")
