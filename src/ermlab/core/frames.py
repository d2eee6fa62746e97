"""What counts as a data frame: whatever narwhals knows as one."""

from typing import Any

from narwhals.dependencies import is_into_dataframe


def is_frame(value: Any) -> bool:
    """Return whether a value is a data frame in memory, of pandas, polars or the like."""
    return is_into_dataframe(value)
