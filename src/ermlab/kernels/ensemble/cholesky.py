"""Cholesky factors and inverses in float32, computed in place and without the GIL.

SciPy's Python wrappers of these routines hold the GIL, so threads would take turns. The same
routines are called here through the addresses that SciPy publishes for Cython.

Each matrix is square and in C order, and only its lower triangle is read or written. To Fortran
that is the upper triangle.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
import scipy
from numba.extending import get_cython_function_address

from ermlab.core.arrays import Floats

_SMALL = 48  # LAPACK inverts triangles up to this size; matrix products are faster for larger ones.
_ONE, _MINUS_ONE = ctypes.byref(ctypes.c_float(1)), ctypes.byref(ctypes.c_float(-1))


def factor(matrix: Floats) -> bool:
    """Replace A by L, where A = L·Lᵀ. Return False if A is not positive definite in float32."""
    size, failed = _integer(len(matrix)), _integer_type()()
    _routine("lapack", "spotrf", 5)(b"U", size, _address(matrix), size, ctypes.byref(failed))
    return not failed.value


def solve(lower: Floats, Y: Floats) -> Floats:
    """Return A⁻¹·Y from the factor L of A."""
    solved = np.array(Y.T, np.float32, order="C")
    size, n_columns = _integer(len(lower)), _integer(len(solved))
    _routine("lapack", "spotrs", 8)(
        b"U", size, n_columns, _address(lower), size, _address(solved), size, _integer(0)
    )
    return solved.T


def invert_factor(lower: Floats) -> None:
    """Replace L by L⁻¹."""
    origin, stride = _address(lower), _integer(len(lower))
    invert_small, multiply = _routine("lapack", "strtri", 6), _routine("blas", "strmm", 11)

    def at(row: int, column: int) -> int:
        return origin + lower.itemsize * (row * len(lower) + column)

    def invert(start: int, stop: int) -> None:
        if stop - start <= _SMALL:
            invert_small(b"U", b"N", _integer(stop - start), at(start, start), stride, _integer(0))
            return
        middle = start + (stop - start) // 32 * 16
        invert(start, middle)
        invert(middle, stop)
        shape = _integer(middle - start), _integer(stop - middle)
        corner = at(middle, start), stride
        multiply(b"L", b"U", b"N", b"N", *shape, _MINUS_ONE, at(start, start), stride, *corner)
        multiply(b"R", b"U", b"N", b"N", *shape, _ONE, at(middle, middle), stride, *corner)

    invert(0, len(lower))


def invert(lower: Floats) -> None:
    """Replace the factor L of A by A⁻¹."""
    invert_factor(lower)
    size = _integer(len(lower))
    _routine("lapack", "slauum", 5)(b"U", size, _address(lower), size, _integer(0))


@cache
def _routine(library: str, name: str, n_arguments: int) -> Callable[..., None]:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


@cache
def _integer_type() -> type[ctypes.c_int | ctypes.c_int64]:
    """Return the type of these routines' integers. From SciPy 1.18 on, it may have 64 bits."""
    blas = scipy.show_config(mode="dicts")["Build Dependencies"]["blas"]
    return ctypes.c_int64 if blas.get("cython blas ilp64") else ctypes.c_int


def _integer(value: int) -> object:
    return ctypes.byref(_integer_type()(value))


def _address(matrix: Floats) -> int:
    if matrix.dtype != np.float32 or not matrix.flags.c_contiguous:
        raise TypeError("LAPACK needs a matrix of float32 in C order.")
    return matrix.ctypes.data
