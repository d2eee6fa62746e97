"""Columns for a model's data frame: categories for boosters, and values that ermlab has parsed."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from ermlab.core.arrays import Array, Ints
from ermlab.core.labels import label_key
from ermlab.tables.columns import Column, is_missing

_MICROSECONDS_PER_DAY = 86_400e6


def distinct(column: Any) -> Sequence[Any]:
    """Return the levels of a pandas column. One missing value has made floats of integers."""
    if column.dtype.name == "category":
        return column.cat.categories.tolist()
    known = column.dropna()
    is_whole = known.dtype.kind == "f" and not (known % 1).any()
    return (known.astype(int) if is_whole else known).astype("category").cat.categories.tolist()


def reordered(frame: nw.DataFrame[Any], label: Any, order: Ints) -> nw.DataFrame[Any]:
    """Return a frame with the cells of one column in another order, and in their own dtype."""
    if isinstance(native := frame.to_native(), pl.DataFrame):
        return nw.from_native(native.with_columns(native[label].gather(order)))
    native[label] = native[label].iloc[order].set_axis(native.index)
    return nw.from_native(native, eager_only=True)


def categorical(column: Any, levels: Sequence[Any]) -> Any:
    """Return a pandas column in the category dtype. A value that is no level is missing."""
    import pandas

    positions = {label_key(level): k for k, level in enumerate(levels)}
    exact = {level: k for k, level in enumerate(levels)}
    codes, values = pandas.factorize(column)
    known = [exact.get(value, positions.get(label_key(value), -1)) for value in values]
    return pandas.Categorical.from_codes(np.array([*known, -1])[codes], levels)


def parsed_frame(columns: Sequence[Column]) -> nw.DataFrame[Any]:
    typed = {column.name: typed_values(column) for column in columns}
    if find_spec("pandas") is None:
        lists = {n: v.tolist() if v.dtype == object else v for n, v in typed.items()}
        return nw.from_native(pl.DataFrame(lists))
    import pandas

    return nw.from_native(pandas.DataFrame(typed).fillna(np.nan), eager_only=True)


def typed_values(column: Column) -> Array:
    """Return a column as dates, whole numbers or booleans if it holds those."""
    values = column.values
    if column.kind == "date":
        return (values * _MICROSECONDS_PER_DAY).round().astype("datetime64[us]")
    if is_missing(values).any():
        return values.copy()
    if column.kind == "text":
        words = {word: word.lower() for word in set(values)}
        if set(words.values()) <= {"true", "false"}:
            return np.array([words[word] == "true" for word in values])
    elif not (values % 1).any() and np.abs(values).max() < 2**53:
        return values.astype(np.int64)
    return values.copy()
