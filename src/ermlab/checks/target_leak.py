"""A column that gives the target away, because it was derived from it or recorded after it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ermlab.checks import forest, formula, rows
from ermlab.checks.trial import Trial, percent
from ermlab.core import text
from ermlab.core.arrays import Floats, Ints
from ermlab.core.findings import Finding, Severity
from ermlab.core.options import option

_MIN_ROWS = 30
_MIN_MINORITY = 10
_FEW_VALUES = 50
_WINDOWS = 2, 8, 32
_MAX_NOISE_TESTS = 2
_NOISY_ROWS = 400

# Shares of a constant prediction's error that one column leaves.
_PERFECT_NUMBER, _PERFECT_CLASS = 0.002, 0.02
_STRONG = 0.05
_NOISY_NUMBER, _NOISY_CLASS = 0.65, 0.3
_NOISY_AMONG_USELESS = 0.015  # If no other column predicts anything, one strong cause is likelier.
_PEER = 0.2  # Two measurements that leave so little show classes that lie far apart.
_BEYOND_TIME = 0.8  # In a backtest, a leak leaves at most this share of what the time leaves.
_RARE_NOTE = 0.1
_VALLEY = 0.5  # The density of the target between two clusters, over that within them.


def check(trial: Trial) -> Iterator[Finding]:
    """Yield a finding for each column that gives the target away."""
    rng = trial.rng("target_leak")
    at = rows.at_most(trial.units, forest.MAX_ROWS, rng)
    Y = forest.outcomes(trial.y[at], is_regression=trial.is_regression)
    if not _has_enough_variation(Y):
        return
    left = {name: _column_error_ratio(trial, name, at, Y) for name in trial.inputs}
    time_like, n_noise_tests = _explained_by_time(trial, at, Y, left), 0
    named: set[str] = set()
    for name in sorted(left, key=left.__getitem__):
        sign, balanced = _missingness_sign(trial, name, at, left[name]), 1.0
        if sign is None and name in time_like:
            continue
        if sign is None and not _looks_legitimate(trial, name, at, left):
            if not trial.is_regression and left[name] <= 0.5:
                balanced = _balanced_error_ratio(trial, name, at, Y)
            sign = _single_column_sign(trial, name, at, Y, left[name])
            if sign is None and balanced <= _PERFECT_CLASS:
                sign = _rare_class_sign(name, balanced)
            if sign is None and n_noise_tests < _MAX_NOISE_TESTS:
                sign = _noisy_target_sign(trial, name, at, Y, left[name], rng)
        n_noise_tests += 1
        if sign is not None:
            named.add(name)
            yield _finding(name, left[name], *sign, "serious")
        elif left[name] <= _STRONG:
            yield _finding(
                name,
                left[name],
                _describe_error_ratio(name, left[name]),
                {"sign": "strong"},
                "note",
            )
        elif balanced <= _RARE_NOTE and Y.mean(axis=0).min() <= _RARE_NOTE:
            yield _finding(name, left[name], *_rare_class_sign(name, balanced), "note")
    yield from formula.check(trial, at, named)


def _explained_by_time(trial: Trial, at: Ints, Y: Floats, left: dict[str, float]) -> set[str]:
    """Return the inputs that predict only as the time does: times, and in a backtest also lags."""
    # A date that only some rows have may be that of the outcome itself.
    times = {
        name
        for name in trial.time_columns
        if not np.isnan(trial.columns[name].values[at]).mean() > 0.05
    }
    if trial.times is None:
        return times
    least = _BEYOND_TIME * _error_ratio(trial.times[at], Y, is_ordered=True)
    return times | {name for name in left if least <= left[name] and least <= 0.5}


def _looks_legitimate(trial: Trial, name: str, at: Ints, left: dict[str, float]) -> bool:
    """Return whether a column is like a cause with a large effect, or a trait of distinct kinds."""
    if trial.is_regression:
        return left[name] <= _NOISY_NUMBER and _splits_target_into_clusters(
            trial.columns[name].values[at], trial.y[at]
        )
    peers = (other for other in left if other != name and left[other] <= _PEER)
    return (
        left[name] <= _PEER
        and _varies_within_classes(trial, name, at)
        and any(_varies_within_classes(trial, other, at) for other in peers)
    )


def _varies_within_classes(trial: Trial, name: str, at: Ints) -> bool:
    """Return whether a column holds numbers that vary within each class."""
    if trial.columns[name].kind != "number" or name in trial.time_columns:
        return False
    values, y = trial.columns[name].values[at], trial.y[at]
    counts = (np.unique(values[y == label], return_counts=True)[1] for label in np.unique(y))
    return all(count.max() <= max(0.6 * count.sum(), 2) for count in counts)


def _splits_target_into_clusters(values: Floats, y: Floats) -> bool:
    """Return whether a column's few values put the target into clusters with gaps between them.

    A cause with a large effect does. Bands that were cut from the target touch each other.
    """
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) > _FEW_VALUES:
        return False
    clusters = [y[codes == code] for code in np.flatnonzero(np.bincount(codes) >= _MIN_MINORITY)]
    clusters.sort(key=np.median)
    step, gaps = np.median(np.diff(np.unique(y))), []
    for low, high in pairwise(clusters):
        # The width for each row: around the border, and in the middle half of the wider cluster.
        k, both = max(5, min(len(low), len(high)) // 10), np.sort(np.concatenate([low, high]))
        between = (both[len(low) + k - 1] - both[len(low) - k] - step) / (2 * k - 1)
        within = max(2 * np.ptp(np.quantile(c, [0.25, 0.75])) / len(c) for c in (low, high))
        gaps.append(0 < within < _VALLEY * between)
    return 3 * sum(gaps) >= max(len(gaps), 1)


def _balanced_error_ratio(trial: Trial, name: str, at: Ints, Y: Floats) -> float:
    """Return the share of a constant's error that a column leaves, if all classes count alike."""
    column, sizes = trial.columns[name], Y.sum(axis=0)
    guesses = _leave_one_out_predictions(column.values[at], Y, is_ordered=column.kind != "text")
    errors = ((forest.losses(Y, guess / sizes) @ Y / sizes).sum() for guess in guesses)
    return float(min(errors) / (len(sizes) - 1))


def _rare_class_sign(name: str, balanced: float) -> tuple[str, dict[str, Any]]:
    said = (
        f"If all classes count alike, {text.quoted(name)} alone leaves {percent(balanced)} of a "
        "constant prediction's error."
    )
    return said, {"sign": "rare", "balanced_error_left": balanced}


def _missingness_sign(
    trial: Trial, name: str, at: Ints, left: float
) -> tuple[str, dict[str, Any]] | None:
    is_missing = np.isnan(trial.columns[name].values[at])
    if left > 0.9 or not _is_determined_by_target(trial.y[at], is_missing.astype(float), trial):
        return None
    said = f"Whether {text.quoted(name)} is missing follows almost perfectly from the target."
    return said, {"sign": "missing", "missing_share": float(is_missing.mean())}


def _column_error_ratio(trial: Trial, name: str, at: Ints, Y: Floats) -> float:
    column = trial.columns[name]
    return _error_ratio(column.values[at], Y, is_ordered=column.kind != "text")


def _single_column_sign(
    trial: Trial, name: str, at: Ints, Y: Floats, left: float
) -> tuple[str, dict[str, Any]] | None:
    """Return a sign of a leak that the column and the target show by themselves, if any."""
    column, y = trial.columns[name], trial.y[at]
    values, quoted = column.values[at], text.quoted(name)
    is_missing, is_ordered = np.isnan(values), column.kind != "text"
    perfect = _PERFECT_NUMBER if trial.is_regression else _PERFECT_CLASS

    if left <= perfect:
        return _describe_error_ratio(name, left), {"sign": "perfect"}
    if left <= 0.6 and _is_derived(trial, name, at):
        said = f"The value of {quoted} follows almost perfectly from the target."
        return said, {"sign": "derived"}
    known = ~is_missing
    is_partly_known = 0.2 <= known.mean() < 1 and _has_enough_variation(Y[known])
    if is_partly_known and _error_ratio(values[known], Y[known], is_ordered=is_ordered) <= perfect:
        said = (
            f"In the {percent(known.mean())} of rows that have it, {quoted} alone predicts the "
            "target almost perfectly."
        )
        return said, {"sign": "partial", "row_share": float(known.mean())}
    if trial.is_regression and is_ordered and (is_equal := values == y).mean() >= 0.25:
        is_rare = rows.occurrences(y, y) <= max(0.05 * len(y), 2)
        if (is_equal & is_rare).mean() >= 0.25:
            said = f"{quoted} equals the target in {percent(is_equal.mean())} of the rows."
            return said, {"sign": "equal", "row_share": float(is_equal.mean())}
    return None


def _noisy_target_sign(
    trial: Trial, name: str, at: Ints, Y: Floats, left: float, rng: np.random.Generator
) -> tuple[str, dict[str, Any]] | None:
    """Return the sign of a column that acts like the target plus noise, if it does.

    Such a column rivals all the others together, and once the target is known, they say nothing
    more about it. They do about a cause of the target: if another cause is high, it must be low.
    """
    # Few rows show no dependence even where there is some, so the column must then be stronger.
    most = (_NOISY_NUMBER if trial.is_regression else _NOISY_CLASS) * min(1, len(at) / _NOISY_ROWS)
    if left > most or len(trial.inputs) < 2:
        return None
    others = trial.matrix(at, without=(name,))
    predicted = forest.out_of_bag(others, Y, rng)
    others_leave = float(forest.losses(Y, predicted).mean() / _constant_loss(Y))
    if left > 1.4 * others_leave or (left > _NOISY_AMONG_USELESS and others_leave > 0.9):
        return None

    column = trial.columns[name]
    values = column.values[at]
    known = ~np.isnan(values)
    if known.sum() < _MIN_ROWS:
        return None
    are_numbers = column.kind != "text"
    V = forest.outcomes(values[known], is_regression=are_numbers)
    from_target = _leave_one_out_predictions(trial.y[at][known], V, is_ordered=trial.is_regression)
    noise = min((V - guess for guess in from_target), key=lambda rest: float((rest**2).sum()))
    if trial.is_regression and are_numbers and (noise**2).mean() > 0.75:
        return None  # As x from sin(x): the column is no noisy function of the target.
    if trial.is_regression and not are_numbers and (noise**2).sum() > 0.5 * V.var(0).sum() * len(V):
        return None  # As shops with levels of their own: the target does not tell which it is.
    guessed = forest.out_of_bag(np.column_stack([others[known], Y[known]]), noise, rng)
    explained = float(np.corrcoef(noise.ravel(), guessed.ravel())[0, 1]) if guessed.std() else 0.0
    if explained > max(0.15, 2.5 / np.sqrt(known.sum())):
        return None
    said = (
        f"{_describe_error_ratio(name, left)} All other columns together leave "
        f"{percent(others_leave)}, and it acts like the target plus noise."
    )
    return said, {"sign": "echo", "error_left_by_others": others_leave}


def _describe_error_ratio(name: str, left: float) -> str:
    return (
        f"{text.quoted(name)} alone predicts the target, leaving {percent(left)} of a constant "
        "prediction's error."
    )


def _finding(
    name: str, left: float, said: str, evidence: dict[str, Any], severity: Severity
) -> Finding:
    message = (
        f"{said} If it is derived from the target, or is not yet known when a prediction is "
        f"needed, pass {option('drop', name)}."
    )
    return Finding("target_leak", message, (name,), severity, evidence | {"error_left": left})


def _is_derived(trial: Trial, name: str, at: Ints) -> bool:
    """Return whether the target determines a column of few values, and the other inputs do not."""
    values = trial.columns[name].values[at]
    if len(np.unique(values)) > _FEW_VALUES or not _is_determined_by_target(
        trial.y[at], values, trial
    ):
        return False
    if len(trial.inputs) < 2:
        return False
    V = forest.outcomes(values, is_regression=False)
    guessed = forest.out_of_bag(trial.matrix(at, without=(name,)), V, trial.rng(name))
    return bool(forest.losses(V, guessed).mean() > _PERFECT_CLASS * _constant_loss(V))


def _is_determined_by_target(y: Floats, values: Floats, trial: Trial) -> bool:
    """Return whether the target all but determines a column with few values."""
    V = forest.outcomes(values, is_regression=False)
    return (
        _has_enough_variation(V)
        and _error_ratio(y, V, is_ordered=trial.is_regression) <= 2 * _PERFECT_CLASS
    )


def _has_enough_variation(Y: Floats) -> bool:
    """Return whether so many rows differ from the usual one that no column fits them by luck."""
    if len(Y) < _MIN_ROWS:
        return False
    usual = np.unique(Y, return_counts=True)[1].max() if Y.shape[1] == 1 else Y.sum(axis=0).max()
    return bool(len(Y) - usual >= _MIN_MINORITY)


def _constant_loss(Y: Floats) -> float:
    return float(forest.losses(Y, np.broadcast_to(Y.mean(axis=0), Y.shape)).mean())


def _error_ratio(x: Floats, Y: Floats, *, is_ordered: bool) -> float:
    """Return the error of predicting `Y` from one column, as a share of a constant's error."""
    guesses = _leave_one_out_predictions(x, Y, is_ordered=is_ordered)
    return float(min(forest.losses(Y, guess).mean() for guess in guesses) / _constant_loss(Y))


def _leave_one_out_predictions(x: Floats, Y: Floats, *, is_ordered: bool) -> Iterator[Floats]:
    """Yield predictions of each row of `Y` from other rows with a like `x`, one for each window.

    A rare value among many is predicted from the adjacent values alone. Its own rows may be one
    customer's, and would agree for that reason.
    """
    levels, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(codes, column) for column in Y.T])
    n_others = (counts[codes] - 1)[:, None]
    own = np.where(n_others > 0, (sums[codes] - Y) / np.maximum(n_others, 1), Y.mean(axis=0))
    n_levels = int((~np.isnan(levels)).sum())
    if not is_ordered or n_levels < 2:
        yield own
        return
    least = 2 if n_levels <= _FEW_VALUES else max(2, 0.02 * len(x))
    uses_own = ((counts >= least) | np.isnan(levels))[codes, None]
    totals = np.cumsum(np.column_stack([sums, counts]), axis=0)
    totals, level = np.vstack([np.zeros(totals.shape[1]), totals]), np.arange(len(levels))
    for window in _WINDOWS:
        start, stop = np.maximum(level - window, 0), np.minimum(level + window + 1, n_levels)
        around = totals[stop] - totals[start] - np.diff(totals, axis=0)
        yield np.where(uses_own, own, (around[:, :-1] / np.maximum(around[:, -1:], 1))[codes])
