"""Fit a histogram on more rows than fit in memory, by merging the histograms of parts."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.validation import as_floats, is_auto
from ermlab.histograms.width import rate_optimal_width

_PARTS_PER_MERGE = 8


def on_fixed_cells(histogram: Any, shape: tuple[int, int], ranges: list[Floats | None]) -> Any:
    """Return a copy whose cells are the same on every part. `ranges` are from `part_range`."""
    template = clone(histogram).set_params(empty="mean")  # A part may lack the class for `empty`.
    if template.domain is None:
        ends = np.vstack([pair for pair in ranges if pair is not None])
        template.set_params(domain=(ends.min(axis=0), ends.max(axis=0)))
    if is_auto(template.width):
        template.set_params(width=rate_optimal_width(*shape, template.smoothness), smoothness=None)
    return template


def check_mergeable(histogram: Any) -> None:
    """Refuse a histogram that cannot be fitted in parts."""
    if is_auto(histogram.width) and histogram.smoothness is None:
        raise InputError(
            'Leave-one-out needs all rows in memory; got width="auto". For a fit in parts, pass a '
            "number for width, or smoothness."
        )


def part_range(X: Any) -> Floats | None:
    """Return the lowest and the highest value of each feature, or None without rows."""
    values = as_floats(X, "X")
    return np.stack([values.min(axis=0), values.max(axis=0)]) if len(values) else None


def fit_part(template: Any, X: Any, y: Any) -> Any:
    """Return the histogram of one part, or None without rows."""
    return clone(template).fit(X, y) if len(X) else None


def merge_parts(*parts: Any) -> Any:
    """Merge results of `fit_part`, skipping None. Return None if all of them are None."""
    merged = None
    for part in parts:
        if part is not None:
            merged = part if merged is None else merged.merge(part)
    return merged


def fit_dask_array(histogram: Any, X: Any, y: Any) -> Any:
    """Return the merged histogram of a Dask array's blocks, on Dask's current scheduler."""
    import dask
    import dask.array

    from ermlab.parallel.workers import with_same_versions

    check_mergeable(histogram)
    y = dask.array.asarray(y)
    if X.ndim != 2 or not X.shape[0] > 0 or y.shape != X.shape[:1]:
        raise InputError(
            f"X must have rows and columns, and y one label per row; got shapes {X.shape} and "
            f"{y.shape}. If a length is unknown, call compute_chunk_sizes() first."
        )
    blocks = X.rechunk({1: -1}).to_delayed().ravel()
    labels = y.rechunk(X.chunks[:1]).to_delayed()
    ranges = dask.compute(
        *map(dask.delayed(part_range), blocks if histogram.domain is None else ())
    )
    template = on_fixed_cells(histogram, X.shape, list(ranges))
    fit = dask.delayed(with_same_versions(fit_part))
    fits = [fit(template, *pair) for pair in zip(blocks, labels, strict=True)]
    while len(fits) > 1:
        starts = range(0, len(fits), _PARTS_PER_MERGE)
        fits = [dask.delayed(merge_parts)(*fits[i : i + _PARTS_PER_MERGE]) for i in starts]
    return fits[0].compute()
