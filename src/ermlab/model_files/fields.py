"""Checks of what a file holds. They raise `ValueError`, which `unpack` blames on the file."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ermlab.core.arrays import Array, Floats, Ints

Saved = dict[str, Any]


def floats(array: Array, *shape: int | None, dtypes: Iterable[Any] = (np.float64,)) -> Floats:
    """Return an array of finite floats of this shape, in which None is any length."""
    if _shaped(array, shape).dtype not in dtypes or not np.isfinite(array).all():
        raise ValueError(f"an array of {array.dtype} stands in place of finite floats")
    return array


def positive(array: Floats, length: int | None) -> Floats:
    """Return one or more positive floats."""
    if not floats(array, length).size or array.min() <= 0:
        raise ValueError("an array stands in place of positive numbers")
    return array


def integers(array: Array, *shape: int | None, least: int = 0) -> Ints:
    """Return an array of whole numbers of this shape, in which None is any length."""
    if _shaped(array, shape).dtype.kind not in "iu" or (array < least).any():
        raise ValueError(f"an array of {array.dtype} stands in place of integers from {least} on")
    return array


def number(value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return a finite number between `low` and `high`."""
    if type(value) not in (int, float) or not (math.isfinite(value) and low <= value <= high):
        raise ValueError(f"{value!r} stands in place of a number in [{low}, {high}]")
    return value


def whole(value: Any, least: int = 0) -> int:
    """Return a whole number from `least` on."""
    if type(value) is not int or value < least:
        raise ValueError(f"{value!r} stands in place of a whole number from {least} on")
    return value


def flag(value: Any) -> bool:
    """Return true or false."""
    if not isinstance(value, bool):
        raise ValueError(f"{value!r} stands in place of true or false")
    return value


def names(saved: Any, n_features: int) -> list[str] | None:
    """Return one name for each feature, or None."""
    is_text = isinstance(saved, list) and all(isinstance(name, str) for name in saved)
    if saved is not None and not (is_text and len(saved) == n_features):
        raise ValueError(f"{saved!r} stands in place of {n_features} feature names")
    return saved


def _shaped(array: Array, shape: tuple[int | None, ...]) -> Array:
    if array.ndim != len(shape) or any(
        n not in (None, m) for n, m in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"an array has shape {array.shape} in place of {shape}")
    return array
