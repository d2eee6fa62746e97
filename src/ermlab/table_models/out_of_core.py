"""A histogram of Parquet files that together are larger than memory."""

import warnings
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import polars as pl
from sklearn.base import clone

from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.files import PathLike
from ermlab.core.text import listed
from ermlab.histograms import parts
from ermlab.histograms.estimators import Histogram
from ermlab.parallel import Runner
from ermlab.tables.readers.parquet import PANDAS_INDEX, Part, find_parts

_VALUES_PER_PART = 2**23


def fit_parquet(
    histogram: Any,
    path: PathLike,
    target: str,
    *,
    features: Sequence[str] | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Any:
    """Return a fitted copy of a plain histogram, reading a Parquet file or folder in parts.

    Parameters
    ----------
    histogram : HistogramRegressor or HistogramClassifier
        It needs a number for `width`, or `smoothness`. Without `domain`, a first pass finds it.
    path : str or path
        A subfolder named like ``year=2020`` gives its files a column `year`, as in Hive and Spark.
        By default that is a feature if it holds numbers, and is left out with a warning if it holds
        text. So is a column that the first file lacks. Names that start with _ or . are skipped.
    target : str
    features : sequence of str, optional
        Columns of numbers without missing values; by default all but `target`.
    n_jobs, scheduler, progress
        As for `learning_curve`. Dask's workers read the files, so they must see the same paths.
    """
    if not isinstance(histogram, Histogram):
        raise InputError(
            f"Only plain histograms merge; got {type(histogram).__name__}. Pass a "
            "HistogramRegressor or HistogramClassifier."
        )
    parts.check_mergeable(histogram)
    path = Path(path).absolute()
    files, others = find_parts(path) if path.is_dir() else ([], [])
    files = [Part(path, str(path))] if path.is_file() else files
    lengths = list(map(len, files))
    if not sum(lengths):
        raise InputError(f"{path} must be a Parquet file or a folder of them, with rows.")
    if others:
        warnings.warn(f"These are not Parquet, and are left out: {listed(others)}.", stacklevel=2)
    types = _partition_types(files)
    features = _features(files, types, target, features)
    _check_types([file for file, n in zip(files, lengths, strict=True) if n], [*features, target])
    step = _VALUES_PER_PART // (len(features) + 1)
    columns = [pl.col(n).cast(types[n]) if n in types else pl.col(n) for n in [*features, target]]
    slices = [
        (file, start, step, columns)
        for file, length in zip(files, lengths, strict=True)
        for start in range(0, length, step)
    ]
    runner = Runner(n_jobs=n_jobs, scheduler=scheduler, progress=progress)
    ranges = list(runner.map(_range, slices, "Finding ranges")) if histogram.domain is None else []
    template = parts.on_fixed_cells(histogram, (sum(lengths), len(features)), ranges)
    fits = runner.map(_fit, [(template, *piece) for piece in slices], "Fitting")
    return clone(histogram)._adopt(reduce(parts.merge_parts, fits))


def _partition_types(files: list[Part]) -> dict[str, Any]:
    """Return the type of each column that only subfolders name. All files together decide it."""
    types, stored = {}, _names(Part(files[0].file, files[0].name))
    for name in {name for file in files for name in file.partition}.difference(stored):
        values = pl.Series([file.partition.get(name) for file in files], dtype=pl.String)
        fitting = (
            t for t in (pl.Int64, pl.Float64) if not values.cast(t, strict=False).has_nulls()
        )
        types[name] = next(fitting, pl.String)
    return types


def _features(
    files: list[Part], types: dict[str, Any], target: str, given: Sequence[str] | None
) -> list[str]:
    file, names = files[0].name, _names(files[0])
    if given is None:
        given = [name for name in names if name != target and types.get(name) != pl.String]
        if others := sorted(set().union(*map(_names, files)) - {target, *given}):
            warnings.warn(
                "A feature must be a number in every file, so these are left out: "
                f"{listed(others)}. Pass features to choose the columns yourself.",
                stacklevel=3,
            )
    features = [given] if isinstance(given, str) else list(given)
    for name in (target, *features):
        if name not in names:
            raise InputError(f"{file} has no column {name!r}; it has {listed(names)}.")
        if name != target and types.get(name) == pl.String:
            raise InputError(f"A feature must be a number in every file; {name!r} is not. Omit it.")
    if len({target, *features}) <= len(features):
        raise InputError(
            f"target and features must name different columns; got {target!r} and {features}."
        )
    return features


def _check_types(files: list[Part], names: list[str]) -> None:
    """Refuse files that disagree on what a column is. Each gives its numbers as float64."""
    first, *others = (file.collect(lambda rows: rows.select(names).head(0)) for file in files)
    for file, frame in zip(files[1:], others, strict=True):
        for name, usual, own in zip(names, first.dtypes, frame.dtypes, strict=True):
            if _meaning(own) != _meaning(usual):
                raise InputError(
                    f"A column must have one type; {name!r} holds {usual} in {files[0].name}, and "
                    f"{own} in {file.name}. Convert one of them."
                )


def _meaning(dtype: pl.DataType) -> object:
    return dtype if dtype.is_temporal() else dtype.is_numeric() or dtype == pl.Boolean


def _names(file: Part) -> list[str]:
    return file.collect(lambda rows: rows.select(pl.exclude(PANDAS_INDEX)).head(0)).columns


def _read(file: Part, start: int, length: int, columns: list[pl.Expr]) -> pl.DataFrame:
    return file.collect(lambda rows: rows.slice(start, length).select(columns))


def _range(*piece: Any) -> Floats | None:
    return parts.part_range(_read(*piece)[:, :-1].to_numpy())


def _fit(template: Any, *piece: Any) -> Any:
    frame = _read(*piece)
    return parts.fit_part(template, frame[:, :-1], frame.to_series(-1).to_numpy())
