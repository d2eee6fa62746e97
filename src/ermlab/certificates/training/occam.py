"""Occam's bound for a histogram with rounded values.

A histogram is encoded by its width, its number of levels, the cells whose value differs from that
of empty cells, and the levels of those cells. The bound holds for all histograms so encoded. So a
cell keeps its own value only if that lowers the training loss by more than its code length adds to
the bound. The code length, in nats, is the `prior_cost`.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ermlab import bounds
from ermlab.certificates.training.setting import Setting, TrainingBound
from ermlab.core.arrays import Floats
from ermlab.core.validation import is_auto

_CELLS = (*range(1, 13), 14, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128, 192, 256, 512, 1024)
_LEVELS = 2, 3, 4, 6, 8, 12, 16, 32, 64, 256
_EMPTY_LEVELS = 256


class _Rounding(NamedTuple):
    """A histogram whose values are rounded to `levels` levels.

    `values` has a row for each occupied cell and a last row for empty cells. `base_loss` is the
    total loss of predicting the empty-cell value everywhere, and `gains` is how much each cell
    lowers it by using its own value.
    """

    levels: int
    values: Floats
    gains: Floats
    base_loss: float


class _PrunedHistogram(NamedTuple):
    estimated_bound: float
    width: float
    levels: int
    values: Floats
    n_kept: int
    prior_cost: float


def certify(setting: Setting, delta: float) -> TrainingBound:
    model, regression = clone(setting.estimator), setting.classes is None
    if model.domain is None:
        model.set_params(domain=(setting.domain.low, setting.domain.high))
    widths = [model.width]
    if is_auto(model.width) and model.smoothness is None:
        widths = [2 / k for k in _CELLS]
    fixed_cost = math.log(len(widths) * (len(_LEVELS) if regression else 1))

    candidates = []
    for width in widths:
        model.set_params(width=width).fit(setting.X, setting.y)
        n_cells = math.prod(model.steps_.partition.shape)
        for rounding in (_round_numbers if regression else _round_classes)(model, setting):
            candidates.append(_prune(rounding, width, n_cells, fixed_cost, setting))
        candidates = [min(candidates, key=lambda candidate: candidate.estimated_bound)]
        if 2 * model.n_occupied_cells_ > len(setting):
            break

    (best,) = candidates
    model.set_params(width=best.width).fit(setting.original_X, setting.y)
    model.steps_ = replace(model.steps_, values=setting.middle + setting.unit * best.values)
    predicted, n = model.predict(setting.original_X), len(setting)
    if regression:
        losses = ((predicted - setting.y) / (2 * setting.unit)).clip(-1, 1) ** 2
        moments = [(losses**j).mean() for j in range(1, 7)]
        upper = bounds.pac_bayes_betting_upper(moments, n, divergence=best.prior_cost, delta=delta)
    else:
        errors = np.count_nonzero(predicted != setting.y) / n
        upper = bounds.occam_upper(errors, n, length=best.prior_cost, delta=delta)
    terms = {"description length": best.prior_cost, "cells": best.n_kept, "levels": best.levels}
    values = "rounded values" if regression else "a class"
    description = (
        f"a histogram with {values} on {best.n_kept:,} of its cells, and constant elsewhere"
    )
    return TrainingBound(model, upper, terms, description)


def _round_numbers(model: Any, setting: Setting) -> Iterator[_Rounding]:
    def rounded(values: Floats, levels: int) -> Floats:
        return (2 * np.floor((values + 1) / 2 * levels).clip(0, levels - 1) + 1) / levels - 1

    values = ((model.steps_.values - setting.middle) / setting.unit).clip(-1, 1)
    empty = rounded(values[-1:], _EMPTY_LEVELS) if model.empty == "mean" else values[-1:]
    means, counts = values[:-1], model.cells_.sums[:, :1]
    base_loss = ((setting.labels - empty[0]) ** 2).sum() / 4
    for levels in _LEVELS:
        near = rounded(means, levels)
        gains = counts * ((means - empty) ** 2 - (means - near) ** 2) / 4
        yield _Rounding(levels, np.vstack([near, empty]), gains[:, 0], base_loss)


def _round_classes(model: Any, setting: Setting) -> Iterator[_Rounding]:
    winners, counts = model.steps_.values.argmax(axis=1), model.cells_.sums[:, 1:]
    at_empty, n_classes = counts[:, winners[-1]], counts.shape[1]
    n_possible = 0 if setting.classes is None else len(setting.classes)
    gains, base_loss = counts.max(axis=1) - at_empty, len(setting) - at_empty.sum()
    values = (winners[:, None] == np.arange(n_classes)).astype(float)
    yield _Rounding(max(n_possible, 2), values, gains, base_loss)


def _prune(
    rounding: _Rounding, width: float, n_cells: int, fixed_cost: float, setting: Setting
) -> _PrunedHistogram:
    """Keep the cells with the largest gains, as many as minimize the estimated bound."""
    n, regression = len(setting), setting.classes is None
    order = np.argsort(-rounding.gains, kind="stable")
    losses = (rounding.base_loss - np.append(0, rounding.gains[order].cumsum())).clip(0) / n
    # The empty-cell value is coded separately. In classification, a cell that differs from it has
    # one class fewer to choose from.
    levels = rounding.levels if regression else rounding.levels - 1
    fixed_cost += math.log((_EMPTY_LEVELS if regression else rounding.levels) / levels)

    def prior_cost(n_kept: int) -> float:
        return fixed_cost + bounds.histogram_length(n_cells, n_kept, levels=levels)

    def estimated_bound(n_kept: int) -> float:
        loss, cost = losses[n_kept], prior_cost(n_kept) / n
        variance = min(3 * loss**2, loss * (1 - loss)) if regression else loss * (1 - loss)
        return loss + math.sqrt(2 * max(variance, 0) * cost) + cost

    useful = np.count_nonzero(rounding.gains > 0)
    n_kept = min(
        set((np.geomspace(1, useful + 1, 24).round().astype(int) - 1).tolist()), key=estimated_bound
    )
    values = rounding.values.copy()
    values[order[n_kept:]] = values[-1]
    return _PrunedHistogram(
        estimated_bound(n_kept), width, rounding.levels, values, n_kept, prior_cost(n_kept)
    )
