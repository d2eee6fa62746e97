"""The kernels: positive semi-definite functions of two inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ermlab.core.algebra import times
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.validation import as_floats
from ermlab.kernels import radial

RowSelection = Ints | slice

_LARGEST = 1e140  # Sums of squares stay finite.
_DIAGONAL_BLOCK = 128


class Kernel:
    """A kernel between input rows and centres.

    Centres are training rows, in the representation that the `centres` method gives them.
    """

    precision = float(np.finfo(np.float64).eps)

    def centres(self, X: Floats, rows: RowSelection) -> Array:
        """Return training rows in the form that `matrix` takes."""
        return X[rows].astype(np.float64)

    def matrix(self, X: Floats, rows: RowSelection, centres: Array) -> Floats:
        """Return a new array with the kernel of each of ``X[rows]`` and each centre."""
        raise NotImplementedError

    def diagonal(self, X: Floats, rows: Ints) -> Floats:
        """Return the kernel of each of these training rows with itself."""
        parts = np.array_split(rows, 1 + len(rows) // _DIAGONAL_BLOCK)
        return np.concatenate([self.square(X, part).diagonal().copy() for part in parts])

    def square(self, X: Floats, rows: Ints) -> Floats:
        """Return the kernel matrix of these training rows."""
        return self.matrix(X, rows, self.centres(X, rows))


@dataclass(frozen=True, eq=False)
class Scaled(Kernel):
    """A named kernel of the features (x − `shift`) · `scale`."""

    name: str
    shift: Floats
    scale: Floats

    def transform(self, X: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return ((X / 2 - self.shift / 2) * self.scale * 2).clip(-_LARGEST, _LARGEST)

    def matrix(self, X: Floats, rows: RowSelection, centres: Array) -> Floats:
        return self.between(self.transform(self.centres(X, rows)), self.transform(centres))

    def between(self, A: Floats, B: Floats) -> Floats:
        """Return the kernel matrix of rows that have already been through `transform`."""
        raise NotImplementedError

    def scale_gradient(self, Z: Floats, values: Floats, outer: Floats) -> Floats:
        """Return the gradient of Σ outer·values in ln `scale`, for ``values = between(Z, Z)``."""
        raise NotImplementedError


class Radial(Scaled):
    """A Gaussian, Matérn or Laplace kernel."""

    def between(self, A: Floats, B: Floats) -> Floats:
        values = radial.squared_distances(A, B)
        radial.apply_profile(values.ravel(), *radial.PROFILES[self.name])
        return values

    def diagonal(self, X: Floats, rows: Ints) -> Floats:
        return np.ones(len(rows))

    def scale_gradient(self, Z: Floats, values: Floats, outer: Floats) -> Floats:
        slopes = np.multiply(outer, values, order="C")
        squares = radial.squared_distances(Z, Z)
        radial.times_log_slope(slopes.ravel(), squares.ravel(), *radial.PROFILES[self.name])
        np.fill_diagonal(slopes, 0)
        return 4 * np.einsum("ij,ij->j", Z, slopes.sum(axis=1)[:, None] * Z - times(slopes, Z))


@dataclass(frozen=True, eq=False)
class Polynomial(Scaled):
    """The kernel (⟨z, z′⟩ + `coef0`) to the power `degree`."""

    degree: int = 1
    coef0: float = 0.0

    def between(self, A: Floats, B: Floats) -> Floats:
        return self._power(times(A, B.T), self.degree)

    def diagonal(self, X: Floats, rows: Ints) -> Floats:
        Z = self.transform(self.centres(X, rows))
        return self._power(np.einsum("ij,ij->i", Z, Z), self.degree)

    def scale_gradient(self, Z: Floats, values: Floats, outer: Floats) -> Floats:
        slopes = outer * self._power(times(Z, Z.T), self.degree - 1)
        return 2 * self.degree * np.einsum("ij,ij->j", Z, times(slopes, Z))

    def _power(self, products: Floats, degree: int) -> Floats:
        products += self.coef0
        with np.errstate(over="ignore"):
            products **= degree
        return _require_no_overflow(products, self.name)


@dataclass(frozen=True)
class Function(Kernel):
    """The user's own kernel."""

    function: Callable[[Floats, Floats], Any]

    def matrix(self, X: Floats, rows: RowSelection, centres: Array) -> Floats:
        inputs = self.centres(X, rows)
        if not len(centres):
            return np.empty((len(inputs), 0))
        values = as_floats(self.function(inputs, centres.copy()), "The kernel function's result")
        if values.shape != (len(inputs), len(centres)):
            raise InputError(
                f"kernel(A, B) must return one value for each row of A and each row of B, of shape "
                f"{len(inputs), len(centres)}; got shape {values.shape}. For a function k of two "
                "single rows, pass functools.partial(sklearn.metrics.pairwise_kernels, metric=k)."
            )
        return _require_no_overflow(values.copy(), "given")


@dataclass(frozen=True)
class Precomputed(Kernel):
    """A kernel whose inputs are kernel values with the training rows; centres index columns."""

    precision: float = Kernel.precision

    def centres(self, X: Floats, rows: RowSelection) -> Array:
        return np.arange(X.shape[1])[rows]

    def matrix(self, X: Floats, rows: RowSelection, centres: Array) -> Floats:
        values = X[np.ix_(np.arange(len(X))[rows], centres)]
        return _require_no_overflow(np.ascontiguousarray(values, np.float64), "precomputed")


def not_a_kernel(reason: str) -> InputError:
    return InputError(
        f"A kernel must be symmetric and positive semi-definite; on these rows {reason}. "
        "Pass similarities such as exp(-distance), and not distances."
    )


def require_no_underflow(kernel: Kernel, X: Floats, rows: Ints) -> None:
    """Raise `InputError` if the kernel underflows on these rows. An exact 0 is allowed."""
    if isinstance(kernel, Radial):
        return
    size = np.abs(kernel.diagonal(X, rows)).max()
    is_zero = not size and not (isinstance(kernel, Scaled) and kernel.transform(X[rows]).any())
    if size < 1 / _LARGEST and not is_zero:
        raise InputError(
            f"A kernel's values must reach {1 / _LARGEST:g}; on these rows the largest is "
            f"{size:g}. Rescale the features."
        )


def _require_no_overflow(values: Floats, name: str) -> Floats:
    if (size := max(values.max(initial=0), -values.min(initial=0))) > _LARGEST:
        raise InputError(
            f"A kernel's values must stay below {_LARGEST:g}; the {name} kernel reaches {size:g}. "
            "Rescale the features."
        )
    return values
