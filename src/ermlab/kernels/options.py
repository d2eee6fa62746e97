"""Checks of a kernel machine's arguments."""

from numbers import Real
from typing import Any, Literal

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.validation import check_choice, check_number, check_whole, is_auto, per_feature
from ermlab.kernels.functions import (
    Function,
    Kernel,
    Polynomial,
    Precomputed,
    Radial,
    Scaled,
    not_a_kernel,
)
from ermlab.kernels.problem import CandidateGrid, row_blocks
from ermlab.kernels.radial import PROFILES

KERNELS = "auto", *PROFILES, "polynomial", "linear", "precomputed"
_SYNONYMS = {"rbf": "gaussian", "poly": "polynomial"}
_MAX_CANDIDATES = 1000
_MAX_DEGREE = 20
_ROWS_CHECKED = 200


def check_rank(rank: Any) -> int | str:
    if isinstance(rank, Real):
        return check_whole(rank, "rank")
    return check_choice(rank, "rank", ("auto", "full"), "Or pass a whole number of at least 1.")


def check_grid(kind: Literal["regularization", "max_norm"], value: Any, loss: str) -> CandidateGrid:
    """Return the candidates of `regularization` or `max_norm`, in one column."""
    if is_auto(value):
        return CandidateGrid(kind, None)
    items = np.asarray(value, object)
    if value is None or isinstance(value, str) or items.ndim > 1 or not items.size:
        raise InputError(
            f'{kind} must be a number, a sequence of numbers to choose from, or "auto"; '
            f"got {value!r}."
        )
    if items.size > _MAX_CANDIDATES:
        raise InputError(
            f"{kind} can list at most {_MAX_CANDIDATES:,} candidates; got {items.size:,}."
        )
    ends, advice = "(]", ""
    if kind == "regularization":
        ends, advice = ("[]", "") if loss == "squared" else (ends, 'Only loss="squared" takes 0.')
    values = [[check_number(item, kind, 0, ends=ends, advice=advice)] for item in items.ravel()]
    return CandidateGrid(kind, np.array(values))


def check_kernel(kernel: Any, gamma: Any, degree: Any, coef0: Any, X: Floats) -> list[Kernel]:
    """Return the kernels that the arguments allow. With gamma="auto" their scales are still 1."""
    if callable(kernel):
        function = Function(kernel)
        _check_matrix(function.square(X, np.arange(min(len(X), _ROWS_CHECKED))))
        return [function]
    name = _SYNONYMS.get(kernel, kernel) if isinstance(kernel, str) else kernel
    name = check_choice(name, "kernel", KERNELS, "Or pass a function of two arrays of rows.")
    if name == "precomputed":
        if X.shape[0] != X.shape[1]:
            raise InputError(
                'With kernel="precomputed", X must be the square kernel matrix of the training '
                f"rows; got shape {X.shape}."
            )
        _check_matrix(X)
        return [Precomputed(float(np.finfo(X.dtype).eps))]

    shift: Floats = np.zeros(X.shape[1])
    scale: Floats = np.ones(X.shape[1])
    if not is_auto(gamma):
        name = "gaussian" if name == "auto" else name
        scale = _check_gamma(gamma, X.shape[1]) ** (1 / gamma_power(name))
    if name == "linear":
        return [Polynomial(name, shift, np.ones_like(scale))]
    if name == "polynomial":
        degree = check_whole(degree, "degree", 1, _MAX_DEGREE)
        return [Polynomial(name, shift, scale, degree, check_number(coef0, "coef0", 0))]
    shift = X[0].astype(np.float64)  # Distances stay the same, and large offsets cost no digits.
    return [Radial(name, shift, scale) for name in (PROFILES if name == "auto" else [name])]


def gamma_power(name: str) -> int:
    """Return the power of a feature's scale that is its gamma."""
    return 2 if name in {"gaussian", "polynomial"} else 1


def has_gamma(kernel: Kernel) -> bool:
    return isinstance(kernel, Scaled) and kernel.name != "linear"


def _check_gamma(gamma: Any, n_features: int) -> Floats:
    gammas = per_feature(gamma, "gamma", n_features, 'Or pass "auto".')
    check_number(gammas.min(), "gamma", 0, ends="(]" if np.ndim(gamma) == 0 else "[]")
    return gammas


def _check_matrix(K: Floats) -> None:
    """Catch the common ways in which a matrix is no kernel matrix.

    The solvers would notice only the defects in the columns that they happen to pivot on.
    """
    size = max(K.max(), -K.min())
    if size > 1.01 * K.diagonal().max():
        raise not_a_kernel(f"it reaches {size:.3g}, above all of its diagonal")
    for part in row_blocks(len(K), len(K)):
        if np.abs(K[part] - K[:, part].T).max() > 1e-5 * size:
            raise not_a_kernel("it is not symmetric")
