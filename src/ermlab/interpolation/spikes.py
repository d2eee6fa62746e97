"""Spikes: small disjoint boxes around the distinct training inputs, with their mean labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.core.blocks import map_blocks
from ermlab.core.boxes import Boxes
from ermlab.core.domain import Domain
from ermlab.core.errors import InputError
from ermlab.core.jit import jit
from ermlab.core.row_index import RowIndex, as_words, word_type
from ermlab.core.sample import Sample
from ermlab.core.validation import require_finite
from ermlab.interpolation.point_tree import PointTree, build_tree, find_boxes


@dataclass(frozen=True, eq=False)
class Spikes:
    """For each distinct input in `index`, the mean of its labels and the number of its samples.

    A spike is a single point, or reaches `radii` from it along each feature, in the caller's
    units. No two spikes meet.
    """

    index: RowIndex
    values: Floats
    counts: Ints
    radii: Floats | None = None

    @classmethod
    def at_inputs(cls, sample: Sample, n_jobs: int | None) -> Self:
        """Return spikes of radius zero on the inputs of a sample."""
        index, groups = number_points(sample.X, n_jobs)
        counts = np.zeros(len(index), np.int32)
        if sample.has_classes:
            values = np.zeros((len(index), sample.n_outputs))
            _class_frequencies(groups, sample.y, values, counts)
        elif len(index) == len(groups):
            values, counts[:] = sample.y[:, None].astype(np.float64), 1
        else:
            values = np.empty((len(index), 1))
            _exact_means(groups, sample.y[:, None], None, values, counts)
            if not np.isfinite([values.min(), values.max()]).all():
                require_finite(sample.y, "y")
                raise InputError(
                    "The labels at one input must have a sum below 1.8e308; theirs overflows. "
                    "Divide y by a large number."
                )
        return cls(index, values, counts.astype(np.min_scalar_type(counts.max())))

    @classmethod
    def of_targets(cls, X: Floats, targets: Floats) -> Self:
        """Return spikes of radius zero for a matrix of labels, with a column for each target."""
        index, groups = number_points(X, None)
        values, counts = np.empty((len(index), targets.shape[1])), np.zeros(len(index), np.int32)
        _exact_means(groups, targets, None, values, counts)
        return cls(index, values, counts)

    def with_radius(self, radius: float, domain: Domain) -> Self:
        """Return the same spikes with a radius, given with `domain` mapped to [−1, 1]."""
        info = np.finfo(float)
        with np.errstate(over="ignore"):
            radii = np.minimum(radius * domain.half_range, info.max)
        # Subnormal floats are so coarse that rounding up could make two spikes touch.
        return replace(self, radii=np.where(radii < info.tiny, np.nextafter(radii, 0), radii))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tree"}

    def __len__(self) -> int:
        return len(self.index)

    @property
    def points(self) -> Floats:
        """The distinct inputs, in the dtype of the training data."""
        return self.index.rows.view(f"f{self.index.rows.itemsize}")

    @cached_property
    def _tree(self) -> PointTree:
        """The search tree of spikes with a radius. It is built for the first prediction."""
        assert self.radii is not None
        return build_tree(self.points, self.radii)

    def boxes(self) -> Boxes:
        """Return the spikes' boxes, in the order of `values`."""
        if self.radii is None:
            return Boxes(self.points, self.points)
        return Boxes(*_faces(self.points, self.radii))

    def find(self, X: Floats) -> Ints:
        """Return the number of the spike that holds each row, or −1."""
        if self.radii is not None:
            return find_boxes(self._tree, self.radii, X)
        with np.errstate(over="ignore"):
            cast = X.astype(self.points.dtype, copy=False)
        found = self.index.find(as_words(cast))
        if cast.itemsize < X.itemsize:
            found[(cast != X).any(axis=1)] = -1
        return found

    def overwrite(self, scores: Floats, X: Floats, n_jobs: int | None) -> None:
        """Replace the scores of the rows of `X` that lie in a spike by that spike's value."""

        def fill(rows: slice) -> None:
            found = self.find(X[rows])
            hits = np.flatnonzero(found >= 0)
            scores[rows][hits] = self.values[found[hits]]

        map_blocks(fill, X.shape, n_jobs)

    def cast(self, dtype: np.dtype[Any]) -> tuple[Self, Ints]:
        """Return spikes on the points rounded to `dtype`, and the index of each one's original.

        Points that collide become one, with the mean label of all their samples.
        """
        if dtype == self.points.dtype:
            return type(self)(self.index, self.values, self.counts), np.arange(len(self))
        index, groups = number_points(self.points.astype(dtype), None)
        values = np.empty((len(index), self.values.shape[1]))
        counts = np.zeros(len(index), np.int32)
        _exact_means(groups, self.values, self.counts.astype(np.int32), values, counts)
        sources = np.empty(len(index), np.intp)
        sources[groups] = np.arange(len(self))
        return type(self)(index, values, counts), sources


def number_points(X: Floats, n_jobs: int | None) -> tuple[RowIndex, Ints]:
    """Return the distinct rows of `X`, and the number of each row among them."""
    index = RowIndex(X.shape[1], word_type(X.dtype), capacity=len(X))
    groups = np.empty(len(X), np.int32)

    def insert(block: tuple[slice, Ints]) -> None:
        rows, words = block
        groups[rows] = index.insert(words)

    map_blocks(lambda rows: (rows, as_words(X[rows])), X.shape, n_jobs, insert)
    index.trim()
    return index, groups


def _faces(points: Floats, radii: Floats | float) -> tuple[Floats, Floats]:
    """Return points ∓ radii in float64, rounded inward, and so never past the points."""
    points = points.astype(np.float64)
    with np.errstate(over="ignore"):
        lower, upper = points - radii, points + radii
        np.nextafter(lower, points, out=lower, where=points - lower > radii)
        np.nextafter(upper, points, out=upper, where=upper - points > radii)
    return lower, upper


@jit
def _exact_means(
    groups: Ints, y: Floats, repeats: Ints | None, means: Floats, counts: Ints
) -> None:
    """Average the rows of `y` by group. Labels that all agree are kept bit for bit."""
    summed = np.zeros(means.shape, np.bool_)  # Until two labels differ, `means` holds the first.
    for i in range(groups.size):
        group = groups[i]
        weight = 1 if repeats is None else repeats[i]
        for k in range(y.shape[1]):
            label = np.float64(y[i, k])
            if counts[group] == 0:
                means[group, k] = label
            elif summed[group, k]:
                means[group, k] += weight * label
            elif label != means[group, k]:
                means[group, k] = counts[group] * means[group, k] + weight * label
                summed[group, k] = True
        counts[group] += weight
    for group in range(len(means)):
        for k in range(y.shape[1]):
            if summed[group, k]:
                means[group, k] /= counts[group]


@jit
def _class_frequencies(groups: Ints, y: Ints, frequencies: Floats, counts: Ints) -> None:
    for i in range(groups.size):
        frequencies[groups[i], y[i]] += 1
        counts[groups[i]] += 1
    for group in range(len(counts)):
        for k in range(frequencies.shape[1]):
            frequencies[group, k] /= counts[group]
