"""NumPy arrays: names for their types, and the one conversion from what users pass."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ermlab.core.errors import InputError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]


def as_array(values: Any, name: str) -> Array:
    """Return a list, a tensor, or a pandas or polars object as a plain array of the same dtype.

    Text becomes an array of objects, since NumPy would pad each text to the longest.
    """
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        row = np.argwhere(np.ma.getmaskarray(values))[0]
        raise InputError(
            f"{name} must have no masked values, which count as missing; {name}{row.tolist()} is "
            "masked. Fill them in, or remove those rows from every array."
        )
    if is_tensor(values):
        tensor = values.detach().cpu().to_dense()
        try:
            return tensor.numpy()
        except TypeError:  # NumPy lacks bfloat16 and the floats of 8 bits.
            return tensor.float().numpy()
    if str(getattr(values, "dtype", "")) in ("Int128", "UInt128"):  # NumPy lacks these of polars.
        values = values.to_list()
    if isinstance(values, list | tuple):
        return _from_items(values, name)
    array = np.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)
    if array.dtype == object and array.ndim:  # The items may all be numbers, or rows of numbers.
        return _from_items(array.tolist(), name)
    return array


def finite(values: Array) -> Array:
    """Return values in the same order, with the largest floats in place of infinities."""
    if values.dtype.kind != "f" or not np.isinf(values).any():
        return values
    return values.clip(np.finfo(values.dtype).min, np.finfo(values.dtype).max)


def as_decimals(values: Floats) -> Floats:
    """Return float32 or float16 numbers as the float64 of the decimals that they print as.

    The float32 nearest to 0.7 is 0.69999999, but whoever saved it meant 0.7, as a CSV file says.
    """
    exact = values.astype(np.float64)
    if values.itemsize >= 8:
        return exact
    distinct, inverse = np.unique(values, return_inverse=True)
    printed = distinct.astype(np.dtypes.StringDType()).astype(np.float64)[inverse]
    return np.where(exact % 1 == 0, exact, printed)


def as_written(number: Any) -> Any:
    """Return one of NumPy's floats as the decimal that it prints as, and anything else as it is."""
    return float(as_decimals(np.array([number]))[0]) if isinstance(number, np.floating) else number


def is_tensor(value: Any) -> bool:
    return hasattr(value, "detach") and hasattr(value, "cpu")


def _from_items(items: list[Any] | tuple[Any, ...], name: str) -> Array:
    types = set(map(type, items))
    if any(map(is_tensor, types)):
        items = [as_array(item, name) for item in items]
    leaves = items[0] if items and isinstance(items[0], list | tuple) else ()
    has_text = any(issubclass(kind, str | bytes) for kind in types.union(map(type, leaves)))
    try:
        return np.array(items, object if has_text else None)
    except ValueError:  # The rows differ in length.
        return np.fromiter(items, object, len(items))
