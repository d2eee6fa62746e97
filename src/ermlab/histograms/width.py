"""The three ways to set a histogram's width: a number, a smoothness, or leave-one-out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.core.blocks import map_blocks
from ermlab.core.domain import Domain
from ermlab.core.sample import Sample
from ermlab.core.validation import check_number
from ermlab.histograms.cells import CellSums
from ermlab.histograms.partition import MIN_WIDTH, Partition

_GROWTH = 1.2  # Each candidate has this many times the cells per feature of the one before.
_FINEST = 2**30
_PATIENCE = 16  # The search stops at this many times the best candidate's occupied cells.
_TIE = 1e-9  # A finer grid must win by more than rounding error.
_MAX_EMPTY = 1e100  # With labels scaled below 1, a larger `empty` gives the same choice of width.


def check_width(width: Any) -> float:
    """Return a width that was given as a number."""
    advice = 'Pass 2/k for k cells per feature, or "auto".'
    return check_number(width, "width", MIN_WIDTH, advice=advice)


def rate_optimal_width(n: float, n_features: int, smoothness: float) -> float:
    """Return (ln n / n)^(1/(2α + d)), or the whole domain's width for a single row.

    For an α-Hölder regression function, the excess risk is then O((ln n / n)^(2α/(2α + d))).
    Mücke and Steinwart, Theorem 2.12.
    """
    advice = "It is a Hölder exponent: pass 1 for a Lipschitz or smoother function."
    alpha = check_number(smoothness, "smoothness", 0, 1, ends="(]", advice=advice)
    if n < 2:
        return 2.0
    return max((math.log(n) / n) ** (1 / (2 * alpha + n_features)), MIN_WIDTH)


@dataclass
class LeaveOneOut:
    """The leave-one-out mean squared error of a histogram; for classes, the Brier score."""

    risk: float = 0.0
    singleton_risk: float = 0.0  # The part of it from rows that are alone in their cells.


def leave_one_out(
    sample: Sample, cells: CellSums, empty: Floats | None, n_jobs: int | None
) -> LeaveOneOut:
    """Return the exact leave-one-out risk of a histogram on its own sample.

    Taking weight u out of a cell of weight W scales the row's residual by W / (W − u). A row that
    is alone in its cell gets `empty`, or else the mean of all other rows by the same formula.
    """
    means = cells.means(empty).values
    total = cells.sums[:, 0].sum()
    unit = effective_count(sample)[1]
    result = LeaveOneOut()

    def score(rows: slice) -> tuple[float, float]:
        block = sample.block(rows)
        weights = np.ones(len(block.y)) if block.weights is None else block.weights
        removed = weights if unit is None else unit
        found = cells.index.find(cells.partition.locate(block.X, sample.X))
        cell_weight = cells.sums[found, 0]
        is_singleton = cell_weight - removed <= _TIE * cell_weight
        found[is_singleton], cell_weight[is_singleton] = -1, total
        inflation = 1 / np.maximum((cell_weight - removed) / cell_weight, _TIE)
        if empty is not None:
            inflation[is_singleton] = 1
        losses = weights / total * inflation**2 * block.squared_errors(means.take(found, axis=0))
        return losses.sum(), losses[is_singleton].sum()

    def add(risks: tuple[float, float]) -> None:
        result.risk += risks[0]
        result.singleton_risk += risks[1]

    map_blocks(score, sample.X.shape, n_jobs, add)
    return result


def search_width(
    sample: Sample, domain: Domain, offset: Floats | None, empty: Floats | None, n_jobs: int | None
) -> float:
    """Return the width 2/k of least leave-one-out risk, going from coarse to fine.

    k grows in steps of about 20%. The search stops once the rows that are alone in their cells have
    more error than the best width has in total, once no cell can split further, or once the
    occupied cells far outnumber both √n and those of the best width.
    """
    sample, empty = normalized(sample, empty)
    root_n = math.sqrt(effective_count(sample)[0])
    best_width, best_risk, best_cells = 2.0, math.inf, 1
    n_cells, max_cells = 0, None
    for width in _candidates():
        cells = CellSums.tally(sample, Partition(domain, width, offset), n_jobs)
        score = leave_one_out(sample, cells, empty, n_jobs)
        stalled, n_cells = len(cells.index) == n_cells, len(cells.index)
        if score.risk < best_risk * (1 - _TIE):
            best_width, best_risk, best_cells = width, score.risk, n_cells
        if stalled and max_cells is None:
            # No new cell is occupied. With discrete features none ever will be, but with a far
            # outlier finer grids still split the rows. The finest grid tells which it is.
            finest = Partition(domain, 2 / _FINEST, offset)
            max_cells = len(CellSums.tally(sample, finest, n_jobs).index)
        if (
            score.singleton_risk >= best_risk  # These rows stay singletons in finer grids.
            or n_cells == max_cells
            or n_cells >= _PATIENCE * max(best_cells, root_n)
        ):
            break
    return best_width


def _candidates() -> Iterator[float]:
    k = 1
    while k <= _FINEST:
        yield 2 / k
        k = max(k + 1, round(k * _GROWTH))


def normalized(sample: Sample, empty: Floats | None) -> tuple[Sample, Floats | None]:
    """Scale labels by a power of two, so that their squares neither overflow nor vanish."""
    if sample.has_classes:
        return sample, empty
    exponent = -math.frexp(sample.largest_label())[1]
    with np.errstate(over="ignore"):  # Only `empty` can overflow, and labels of weight zero.
        scaled = replace(sample, y=np.ldexp(sample.y, exponent, dtype=np.float64))
        return scaled, None if empty is None else np.ldexp(empty, exponent).clip(
            -_MAX_EMPTY, _MAX_EMPTY
        )


def effective_count(sample: Sample) -> tuple[float, float | None]:
    """Return the number of observations, and the weight of one (None: each row's own weight).

    Whole-number weights count repeats of a row, as everywhere in scikit-learn, in units of their
    greatest common divisor.
    """
    weights = sample.weights
    if weights is None:
        return len(sample.y), None
    if weights.max() > 2**53 or (weights % 1).any():
        return float(np.count_nonzero(weights)), None
    unit = float(np.gcd.reduce(weights.astype(np.int64)))
    return float(weights.sum()) / unit, unit
