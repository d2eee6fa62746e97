"""One decision tree, in a form that is the same for every library's way to compare thresholds."""

from dataclasses import dataclass

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.core.boxes import Boxes
from ermlab.core.jit import jit
from ermlab.networks.box_sum import Piece


@dataclass(frozen=True, eq=False)
class DecisionTree:
    """Arrays over the nodes, with the root first. A leaf has a negative `left`.

    An input goes left if, as a float64, its `feature` is at most `threshold`. The columns of
    `values` are the model's outputs from `first_output` on.
    """

    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    values: Floats
    first_output: int = 0

    def as_piece(self, n_features: int) -> Piece:
        """Return the leaves as boxes."""
        feature, left, right = (np.array(a, np.intp) for a in (self.feature, self.left, self.right))
        nodes = feature, np.array(self.threshold, np.float64), left, right
        lower = np.full((len(left), n_features), np.inf)  # Nodes out of reach stay empty.
        upper = np.full_like(lower, np.inf)
        lower[0] = -np.inf
        _node_boxes(*nodes, lower, upper)
        boxes = Boxes(lower, upper)
        leaves = np.flatnonzero((left < 0) & boxes.nonempty)
        row_of_node = np.full(len(left), -1)
        row_of_node[leaves] = np.arange(len(leaves))
        values = np.zeros((len(leaves) + 1, self.values.shape[1]))
        values[:-1] = self.values[leaves]
        return Piece(
            boxes[leaves], values, lambda X: row_of_node[_leaves(*nodes, X)], self.first_output
        )


def through_float32(last_left: Floats) -> Floats:
    """Return the largest float64 that rounds to a float32 of at most `last_left`.

    That is the threshold of a library that rounds its inputs to float32 before it compares them.
    """
    floor = Boxes(last_left, last_left).cast(np.dtype(np.float32)).upper
    with np.errstate(over="ignore"):
        tie = (floor.astype(np.float64) + np.nextafter(floor, np.float32(np.inf))) / 2
        return np.where(tie.astype(np.float32) == floor, tie, np.nextafter(tie, -np.inf))


@jit
def _node_boxes(
    feature: Ints, threshold: Floats, left: Ints, right: Ints, lower: Floats, upper: Floats
) -> None:
    """Give each node the box of its parent, cut at the parent's threshold."""
    stack, stack_size = np.zeros(len(left), np.intp), 1
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        if left[node] < 0:
            continue
        for child in (left[node], right[node]):
            for j in range(lower.shape[1]):
                lower[child, j], upper[child, j] = lower[node, j], upper[node, j]
            stack[stack_size] = child
            stack_size += 1
        j = feature[node]
        upper[left[node], j] = min(upper[node, j], threshold[node])
        lower[right[node], j] = max(lower[node, j], np.nextafter(threshold[node], np.inf))


@jit
def _leaves(feature: Ints, threshold: Floats, left: Ints, right: Ints, X: Floats) -> Ints:
    nodes = np.empty(len(X), np.intp)
    for i in range(len(X)):
        node = 0
        while left[node] >= 0:
            node = left[node] if X[i, feature[node]] <= threshold[node] else right[node]
        nodes[i] = node
    return nodes
