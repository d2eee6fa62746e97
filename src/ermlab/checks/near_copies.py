"""Rows that were made from other rows, by adding noise or by interpolating."""

from itertools import islice

import numpy as np

from ermlab.checks import forest
from ermlab.checks.inputs import CheckInput
from ermlab.checks.repeats import Repeats
from ermlab.core import rows
from ermlab.core.arrays import Bools, Floats, Ints

_MIN_QUERIES, _MAX_QUERIES, _MAX_PRODUCTS = 200, 1000, 2e9
# A row's surroundings are its neighbours of these ranks. Closer ones may all be its copies.
_INNER, _OUTER = 12, 36
_CLOSENESS = 0.03, 0.06, 0.1, 0.17, 0.3, 0.5
# Real rows form clusters, so the looser the match, the less it proves.
_DOUBT_PER_CLOSENESS = 0.3
_FEW_NUMBERS, _SMOOTH, _COARSE = 3, 0.35, 32
_IN_LINE, _MAX_COLUMNS_IN_LINE = 1e-8, 30


def close(data: CheckInput, exact: Repeats, among: Ints) -> Repeats | None:
    """Find rows that have, `among` the others, a very close one with a like target.

    Among points scattered in d dimensions, each of those within some distance lies within a share
    t of it with probability t^d. The surroundings give d for each row (Levina and Bickel). Heaped
    values bring rows closer than that, but then close rows also disagree, which copies do not.
    """
    others, y = among[rows.first_of_each(data.hashes[among])], data.truth
    if len(others) < 2 * _OUTER:
        return None
    n_queries = np.clip(
        _MAX_PRODUCTS / len(others) / len(data.compared), _MIN_QUERIES, _MAX_QUERIES
    )
    at = rows.at_most(exact.at, int(n_queries))
    X, is_flag = _coordinates(data, np.concatenate([others, at]))
    distances, neighbours = _nearest(X[: len(others)], X[len(others) :])
    distances = np.maximum(distances, 1e-6)
    spread = np.log(distances[:, -1:] / distances[:, _INNER - 1 : -1]).sum(axis=1)
    spread += (_INNER - 1) * np.log(distances[:, -1] / distances[:, _INNER - 1])
    dimension = ((_OUTER - _INNER) / np.maximum(spread, 1e-9)).clip(max=X.shape[1])
    dimension = (dimension + np.median(dimension)) / 2  # One row's estimate is noisy.
    # Neighbours that share a row's categories can differ from it only in the other columns.
    kinds = rows.row_hashes([np.zeros(len(X)), *X.T[is_flag]])
    is_alike = kinds[neighbours[:, : _INNER - 1]] == kinds[len(others) :, None]
    dimensions = np.minimum(dimension[:, None], np.where(is_alike, (~is_flag).sum(), np.inf))

    gaps = np.abs(y[others[neighbours]] - y[at, None])
    usual_gap = 0 if data.has_classes else np.median(gaps[:, _INNER:], axis=1, keepdims=True)
    # If a few numbers all but decide the target, close rows agree in it as a matter of course.
    is_smooth = (
        not data.has_classes
        and (~is_flag).sum() <= _FEW_NUMBERS
        and np.median(gaps[:, 2:5]) < _SMOOTH * np.ptp(np.quantile(y[others], [0.25, 0.75]))
    )
    # Equal inputs are judged among the exact repeats, which know how often discrete columns repeat.
    has_equal = rows.occurrences(data.input_hashes[at], data.input_hashes[among]) > 0
    judged, candidates = np.searchsorted(exact.at, at), []
    for closeness in _CLOSENESS:
        agrees = gaps <= closeness * usual_gap / 2
        is_close = distances < closeness * distances[:, _INNER - 1, None]
        agreement = agrees[:, 1:].mean(axis=1)
        rates = closeness**dimensions * (1 if is_smooth else agreement[:, None])
        is_repeat = np.where(has_equal, exact.is_repeat[judged], (is_close & agrees).any(axis=1))
        chance = np.where(has_equal, exact.chance[judged], 1 - (1 - rates).prod(axis=1))
        if is_close[:, 0].any():
            usual = 1 - agrees[is_close[:, 0], _INNER:].mean()
            conflicts = 1 - agrees[is_close[:, 0], 0].mean()
            chance = max(chance, is_repeat * min(conflicts / max(usual, 1e-9), 1), key=np.mean)
        candidates.append(Repeats(at, is_repeat, chance, _DOUBT_PER_CLOSENESS * closeness))
    return max(candidates, key=Repeats.excess)


def interpolated(data: CheckInput, at: Ints, among: Ints) -> Repeats | None:
    """Find rows in line with two close others of their class, as SMOTE makes them.

    Real rows do that if their columns are tied to each other, but then in every class.
    """
    if not data.has_classes:
        return None
    others = rows.at_most(among[rows.first_of_each(data.hashes[among])], 20 * _MAX_QUERIES)
    at, y = rows.at_most(at, _MAX_QUERIES), data.truth
    numbers = (data.numbers(name)[np.concatenate([others, at])] for name in data.compared)
    fine = (
        v
        for v in numbers
        if np.isfinite(v).all() and not rows.are_whole(v) and len(np.unique(v)) > _COARSE
    )
    if len(columns := list(islice(fine, _MAX_COLUMNS_IN_LINE))) < 3 or len(others) < 2 * _OUTER:
        return None
    known, queries = np.split(forest.standardized(np.column_stack(columns)), [len(others)])
    neighbours = _nearest(known, queries)[1]
    steps = known[neighbours] - queries[:, None]
    counts = (np.count_nonzero(steps, axis=2) >= 3) & (y[others[neighbours]] == y[at, None])
    steps *= (counts / np.maximum(np.linalg.norm(steps, axis=2), 1e-12))[:, :, None]
    cosines = np.triu(steps @ steps.transpose(0, 2, 1), 1)
    is_in_line = np.abs(cosines).max(axis=(1, 2)) > 1 - _IN_LINE
    chance = min(is_in_line[y[at] == label].mean() for label in np.unique(y[at]))
    return Repeats(at, is_in_line, np.full(len(at), chance))


def _nearest(known: Floats, queries: Floats) -> tuple[Floats, Ints]:
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=_OUTER, algorithm="brute").fit(known)
    distances, neighbours = search.kneighbors(queries)
    return distances, neighbours


def _coordinates(data: CheckInput, at: Ints) -> tuple[Floats, Bools]:
    """Return standardized numbers, and flags for each bit of a category, and which are flags."""
    numbers, flags = [], []
    for name in data.compared:
        values = data.numbers(name)[at]
        if data.columns[name].kind == "text" or (codes := rows.codes_of(values)).max() < 2:
            codes = rows.codes_of(values)
            flags += [codes >> bit & 1 for bit in range(int(codes.max()).bit_length())]
            continue
        flags += [np.isnan(values)] if np.isnan(values).any() else []
        numbers.append(
            forest.standardized(np.nan_to_num(values, nan=float(np.nanmedian(values)))[:, None])[
                :, 0
            ]
        )
    X = np.column_stack([*numbers, *flags, np.zeros(len(at))])
    return X, np.arange(X.shape[1]) >= len(numbers)
