"""What counts as a data frame: whatever narwhals knows as one.

narwhals is imported on first use, since a command that reads files never needs it.
"""

from typing import Any


def is_frame(value: Any) -> bool:
    """Return whether a value is a data frame in memory, of pandas, polars, pyarrow or the like."""
    if not (hasattr(value, "shape") and hasattr(value, "columns")):
        return False
    from narwhals.dependencies import is_into_dataframe

    return is_into_dataframe(value)


def as_pandas_or_polars(value: Any) -> Any:
    """Return a frame of another library as one of polars, and anything else as it is."""
    if not is_frame(value) or hasattr(value, "iloc"):
        return value
    import narwhals

    return narwhals.from_native(value, eager_only=True).to_polars()


def column_names(value: Any) -> list[Any]:
    """Return the names of a frame's columns. Whatever is no frame has none."""
    return list(as_pandas_or_polars(value).columns) if is_frame(value) else []


def pandas_index(value: Any) -> Any:
    """Return the index of a pandas frame or series, and None for anything else."""
    return value.index if hasattr(value, "iloc") else None
