"""Occam's bound for a histogram with rounded values.

A function is described by its width, its number of levels, the cells that differ from the
empty-cell value, and their levels. The bound holds for every function so described, so each cell
may be left at the empty-cell value unless it gains more than its description costs.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ermlab import bounds
from ermlab.certificates.training.setting import Finding, Setting
from ermlab.core.arrays import Floats
from ermlab.core.checks import is_auto

_CELLS = (*range(1, 13), 14, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128, 192, 256, 512, 1024)
_LEVELS = 2, 3, 4, 6, 8, 12, 16, 32, 64, 256
_EMPTY_LEVELS = 256


class _Rounding(NamedTuple):
    """A value for each occupied cell, a last one for the rest, and each cell's gain over that."""

    levels: int
    values: Floats
    gains: Floats
    base_loss: float


class _Candidate(NamedTuple):
    promise: float
    width: float
    levels: int
    values: Floats
    n_kept: int
    length: float


def certify(setting: Setting, delta: float) -> Finding:
    model, regression = clone(setting.estimator), setting.classes is None
    if model.domain is None:
        model.set_params(domain=(setting.domain.low, setting.domain.high))
    widths = [model.width]
    if is_auto(model.width) and model.smoothness is None:
        widths = [2 / k for k in _CELLS]
    paid = math.log(len(widths) * (len(_LEVELS) if regression else 1))

    candidates = []
    for width in widths:
        model.set_params(width=width).fit(setting.X, setting.y)
        n_cells = math.prod(model.steps_.partition.shape)
        for rounding in (_round_numbers if regression else _round_classes)(model, setting):
            candidates.append(_prune(rounding, width, n_cells, paid, setting))
        candidates = [min(candidates, key=lambda candidate: candidate.promise)]
        if 2 * model.n_occupied_cells_ > len(setting):
            break

    (best,) = candidates
    model.set_params(width=best.width).fit(setting.given, setting.y)
    model.steps_ = replace(model.steps_, values=setting.middle + setting.unit * best.values)
    predicted, n = model.predict(setting.given), len(setting)
    if regression:
        losses = ((predicted - setting.y) / (2 * setting.unit)).clip(-1, 1) ** 2
        moments = [(losses**j).mean() for j in range(1, 7)]
        upper = bounds.pac_bayes_betting_upper(moments, n, divergence=best.length, delta=delta)
    else:
        errors = np.count_nonzero(predicted != setting.y) / n
        upper = bounds.occam_upper(errors, n, length=best.length, delta=delta)
    terms = {"description length": best.length, "cells": best.n_kept, "levels": best.levels}
    values = "rounded values" if regression else "a class"
    about = f"a histogram with {values} on {best.n_kept:,} of its cells, and constant elsewhere"
    return Finding(model, upper, terms, about)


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
    rounding: _Rounding, width: float, n_cells: int, paid: float, setting: Setting
) -> _Candidate:
    """Keep the cells that gain most, as many as promise the least bound."""
    n, regression = len(setting), setting.classes is None
    order = np.argsort(-rounding.gains, kind="stable")
    losses = (rounding.base_loss - np.append(0, rounding.gains[order].cumsum())).clip(0) / n
    # The empty-cell value has its own levels. Of classes, a cell that differs has one fewer.
    levels = rounding.levels if regression else rounding.levels - 1
    paid += math.log((_EMPTY_LEVELS if regression else rounding.levels) / levels)

    def length(n_kept: int) -> float:
        return paid + bounds.histogram_length(n_cells, n_kept, levels=levels)

    def promise(n_kept: int) -> float:
        loss, cost = losses[n_kept], length(n_kept) / n
        variance = min(3 * loss**2, loss * (1 - loss)) if regression else loss * (1 - loss)
        return loss + math.sqrt(2 * max(variance, 0) * cost) + cost

    useful = np.count_nonzero(rounding.gains > 0)
    n_kept = min(
        set((np.geomspace(1, useful + 1, 24).round().astype(int) - 1).tolist()), key=promise
    )
    values = rounding.values.copy()
    values[order[n_kept:]] = values[-1]
    return _Candidate(promise(n_kept), width, rounding.levels, values, n_kept, length(n_kept))
