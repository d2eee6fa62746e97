"""Cubic partitions: where their faces lie, and which cell holds a point.

Faces, the boundaries between cells, are floats in the caller's units. One formula gives them, so
they take no memory however fine the grid is. A point's cell is defined by comparing the point with
the faces.
"""

import math
from functools import cached_property

import numpy as np

from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.boxes import Boxes
from ermlab.core.domain import Domain
from ermlab.core.sample import Sample
from ermlab.core.validation import require_finite
from ermlab.histograms.locating import add_flat, cell_faces, locate_flat, locate_rows

MIN_WIDTH = 1e-12

_EPS = float(np.finfo(float).eps)
_MIN_FLAT_ROWS = 2**14  # Fewer rows are not worth the compilation of more loops.

# The grid on one feature. `start` and `span` are divided by `unit`, a power of two, so nothing
# overflows.
_AXIS = np.dtype(
    [
        ("unit", float),
        ("start", float),  # the domain's low end
        ("span", float),  # its length
        ("count", float),  # that length in cells
        ("lead", float),  # how much of the first cell lies below the domain, in cells
        ("least", float),  # the least face allowed, and
        ("most", float),  # the greatest
        ("doubt", float),  # a bound on the rounding error of a position, in cells
        ("n_cells", np.int64),
        ("word", np.int64),  # which word of a cell's key holds this coordinate, and
        ("stride", np.int64),  # with which factor
    ]
)


class Partition:
    """The cells ``offset + width * k + [0, width)^d`` of a domain mapped to [−1, 1]^d.

    The outermost cells reach to infinity, so the domain's top value lies in the last cell, and
    a point outside the domain in the nearest one. A constant feature has one cell.
    `width` may also be one number per feature.
    A cell is named by a key: its coordinates, packed into as few integer words as hold them.
    """

    def __init__(self, domain: Domain, width: float | Floats, offset: Floats | None = None) -> None:
        self.domain = domain
        self.width = width
        self.offset = np.full(len(domain.low), -1.0) if offset is None else offset
        self._axes = _lay_out(domain, width, self.offset)
        self.n_words = int(self._axes["word"][-1]) + 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partition) and np.array_equal(self._axes, other._axes)

    def __repr__(self) -> str:
        low, high = self.domain.low, self.domain.high
        return f"Partition(domain=({low}, {high}), width={self.width}, offset={self.offset})"

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of cells along each feature."""
        return tuple(self._axes["n_cells"].tolist())

    @property
    def rounding(self) -> float:
        """A bound on how far rounding moves a face, in the units of `width`."""
        return float((self._axes["doubt"] * self.width).max())

    def locate(self, block: Floats, X: Floats) -> Ints:
        """Return the key of each row's cell, for a `block` of rows of `X`.

        NaN or infinity raises an error that gives its position in `X`.
        """
        keys = np.empty((len(block), self.n_words), np.int64)
        if self._reads_flat(block):
            is_finite = locate_flat(block.ravel(), self._axes, keys.ravel())
        else:
            is_finite = locate_rows(block, self._axes, keys)
        if not is_finite:
            require_finite(X, "X")
        return keys

    def add_to(self, sums: Floats, block: Sample, X: Floats) -> None:
        """Add a `block` of the rows of `X` to `sums`, which has a row for each key, in order."""
        if block.has_classes or not self._reads_flat(block.X):
            block.add_to(sums, self.locate(block.X, X).ravel())
        elif not add_flat(block.X.ravel(), self._axes, block.y, block.weights, sums):
            require_finite(X, "X")

    def _reads_flat(self, block: Floats) -> bool:
        """Return whether the loops that read `block` as one run of values apply, and pay."""
        return len(block) >= _MIN_FLAT_ROWS and block.flags.c_contiguous and self._is_moderate

    @cached_property
    def _is_moderate(self) -> bool:
        """Whether keys fit into 31 bits, and cells per unit of each feature into a float."""
        exponents = np.log2(self._axes["unit"])
        return math.prod(self.shape) < 2**31 and bool(np.abs(exponents).max() < 900)

    def coordinates(self, keys: Ints) -> Ints:
        """Return each cell's position along each feature, counted from 0."""
        return keys[:, self._axes["word"]] // self._axes["stride"] % self._axes["n_cells"]

    def keys(self, coordinates: Ints) -> Ints:
        """Return the keys of the cells at these `coordinates`."""
        keys = np.zeros((len(coordinates), self.n_words), np.int64)
        for axis, column in zip(self._axes, coordinates.T, strict=True):
            keys[:, axis["word"]] += column.astype(np.int64) * axis["stride"]
        return keys

    def boxes(self, keys: Ints) -> Boxes:
        """Return the cells with these keys."""
        lower, upper = np.empty((2, len(keys), len(self._axes)))
        cell_faces(keys, self._axes, lower, upper)
        return Boxes(lower, upper)


def _lay_out(domain: Domain, width: float | Floats, offset: Floats) -> Array:
    axes = np.zeros(len(offset), _AXIS)
    varies = domain.low < domain.high
    unit = np.ldexp(1.0, np.clip(np.frexp(domain.magnitude)[1], -1000, 1000))
    span = np.where(varies, domain.high / unit - domain.low / unit, 1.0)
    spacing = np.maximum(_EPS * domain.magnitude, np.finfo(float).smallest_subnormal) / unit

    # Undo the rounding in a width of 2/k, and in an offset that puts a face on the domain's end.
    count = _snap_to_whole(2 / width, 4 * _EPS * 2 / width)
    noise = 4 * _EPS * (count + 1)
    with np.errstate(over="ignore"):
        cells_below = np.nan_to_num((-1 - offset) / width)
    lead = _snap_to_whole(cells_below % 1, noise) % 1
    n_cells = np.maximum(1, np.ceil(_snap_to_whole(count + lead, noise)))

    axes["unit"], axes["start"], axes["span"] = unit, domain.low / unit, span
    axes["count"], axes["lead"] = count, lead
    axes["least"], axes["most"] = np.nextafter(domain.low, domain.high), domain.high
    axes["doubt"] = np.where(varies, 16 * count * spacing / span + 2 * noise, 0)
    axes["n_cells"] = np.where(varies, n_cells, 1)

    word, stride = 0, 1
    for axis in axes:
        if stride * int(axis["n_cells"]) > 2**53:  # Words are added up as floats.
            word, stride = word + 1, 1
        axis["word"], axis["stride"] = word, stride
        stride *= int(axis["n_cells"])
    return axes


def _snap_to_whole(values: Floats | float, tolerance: Floats | float) -> Floats:
    whole = np.round(values)
    return np.where(np.abs(values - whole) <= tolerance, whole, values)
