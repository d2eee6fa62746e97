"""What counts as a data frame: whatever narwhals knows as one.

narwhals is imported on first use, since a command that reads files never needs it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ermlab.core.arrays import Array, as_array
from ermlab.core.errors import InputError
from ermlab.core.limits import MAX_ROWS


def is_frame(value: Any) -> bool:
    """Return whether a value is a data frame in memory, of pandas, polars, pyarrow or the like."""
    if not (hasattr(value, "shape") and hasattr(value, "columns")):
        return False
    from narwhals.dependencies import is_into_dataframe

    return is_into_dataframe(value)


def as_frame(value: Any) -> Any:
    """Return a lazy frame or a dict of columns as a frame in memory, and anything else as it is."""
    import polars as pl

    if isinstance(value, pl.LazyFrame):
        return value.head(MAX_ROWS + 1).collect()
    if not isinstance(value, Mapping):
        return value
    columns = {str(name): as_array(column, repr(name)) for name, column in value.items()}
    if len({column.shape for column in columns.values()}) != 1 or any(
        c.ndim != 1 for c in columns.values()
    ):
        shapes = {name: column.shape for name, column in columns.items()}
        raise InputError(f"The columns of a dict must be lists of one length; got {shapes}.")
    cells = {name: c.tolist() if c.dtype == object else c for name, c in columns.items()}
    return pl.DataFrame(cells, strict=False, nan_to_null=True)


def as_pandas_or_polars(value: Any) -> Any:
    """Return a frame of another library as one of polars, and anything else as it is."""
    if not is_frame(value) or hasattr(value, "iloc"):
        return value
    import narwhals

    return narwhals.from_native(value, eager_only=True).to_polars()


def column_names(value: Any) -> list[Any]:
    """Return the names of a frame's columns. Whatever is no frame has none."""
    return list(as_pandas_or_polars(value).columns) if is_frame(value) else []


def category_ranks(value: Any) -> Array | None:
    """Return the ranks of ordered categories of pandas or polars, with NaN for what is missing."""
    dtype = getattr(value, "dtype", None)
    if type(dtype).__name__ == "Enum":
        return as_array(value.to_physical(), "ranks").astype(float)
    if not getattr(dtype, "ordered", False):
        return None
    codes = as_array(getattr(value, "cat", value).codes, "ranks")
    return np.where(codes < 0, np.nan, codes)


def pandas_index(value: Any) -> Any:
    """Return the index of a pandas frame or series, and None for anything else."""
    return value.index if hasattr(value, "iloc") else None
