"""Neighbouring rows, by date or by position, whose errors are related.

That shows in one of two ways. A model that cannot use a row's neighbours makes like errors on them.
One that can has small and unrelated errors, which grow once whole stretches are held out.
"""

from collections.abc import Iterator

import numpy as np

from ermlab.checks import forest, names, sequences
from ermlab.checks.rows import centred_ranks
from ermlab.checks.trial import Trial
from ermlab.core import text
from ermlab.core.arrays import Floats, Ints
from ermlab.core.findings import Finding, Severity
from ermlab.core.options import option

_MAX_TIME_COLUMNS = 3
_BLOCKS = 20
_MIN_BLOCK = 5
_RUNS_PER_CLASS = 4
_SORTED_CORRELATION = 0.25
_MAX_ROWS_SCREENED = 20_000
# How many times larger the mean loss is on stretches that were held out whole.
_NOTE_RATIO, _SERIOUS_RATIO = 1.2, 1.4


def check(trial: Trial) -> Iterator[Finding]:
    """Yield a finding for each time column that shows related errors, or else for the position."""
    if trial.is_backtest:
        return
    rng, is_serious = trial.rng("order"), False
    timed = [name for name, column in trial.columns.items() if sequences.holds_times(column)]
    for name in timed[:_MAX_TIME_COLUMNS]:
        if finding := _check_order(trial, name, trial.columns[name].values, rng):
            is_serious |= finding.is_serious
            yield finding
    positions = np.concatenate([trial.train.origin.positions, trial.test.origin.positions])
    if not is_serious and (finding := _check_order(trial, None, positions.astype(float), rng)):
        yield finding


def _check_order(
    trial: Trial, name: str | None, times: Floats, rng: np.random.Generator
) -> Finding | None:
    """Check the order of the column `name`, or with None that of the file."""
    is_mixed = not trial.has_test_table or (name is not None and _periods_overlap(trial, times))
    at = trial.units if is_mixed else trial.units[trial.units >= trial.n_train]
    at = sequences.in_order_of(times, at, rng)
    if name is None and _is_sorted_by_target(trial, at):
        return None
    correlation = _error_correlation(trial, at[at >= trial.n_train])
    gap = None
    if is_mixed and name is not None:
        gap = _block_gap(trial, at, rng)
    elif is_mixed and not _looks_shuffled(trial, at):
        mixed = at if trial.is_regression else _with_classes_interleaved(trial, at)
        gap = _block_gap(trial, mixed, rng)
    if not correlation and gap is None:
        return None

    where = "in the file" if name is None else f"by {text.quoted(name)}"
    message = f"Rows that are neighbours {where} are related. "
    if correlation:
        message += f"Successive held-out errors have a correlation of {correlation:.2f}. "
    if gap is not None:
        message += (
            "When whole stretches of rows are held out, a small forest's "
            f"{gap.in_words(trial.is_regression)}. "
        )
    is_serious = correlation >= sequences.SERIOUS_CORRELATION or (
        gap is not None and gap.reaches(_SERIOUS_RATIO)
    )
    if name is None and (key := _sort_key(trial, at)):
        is_serious = False
        message += f"That may only be because the file is sorted by {text.quoted(key)}. "
    message += (
        "The intervals assume independent rows. If these follow each other in time, pass "
        f"{option('time', name)} for a backtest; if they come in batches, pass {option('group')}."
    )
    evidence = {
        "by": "position" if name is None else "time",
        "correlation": correlation or None,
        "forest_loss_ratio": None if gap is None else gap.ratio,
    }
    severity: Severity = "serious" if is_serious else "note"
    return Finding("order", message, () if name is None else (name,), severity, evidence)


def _is_sorted_by_target(trial: Trial, at: Ints) -> bool:
    """Return whether the rows are sorted by a numeric target, or by what the classes were cut from.

    In that case the inputs move, within each class, the same way as from one class to the next.
    """
    if trial.is_regression:
        return sequences.is_sorted(trial.y[at])
    at = at[:: 1 + len(at) // forest.MAX_ROWS]
    run = np.append(0, np.diff(trial.y[at]) != 0).cumsum()
    if not 0 < run[-1] < len(np.unique(trial.y[at])):
        return False
    X = np.column_stack([centred_ranks(column) for column in trial.matrix(at).T])
    progress = X @ np.linalg.lstsq(X, run - run.mean(), rcond=None)[0]
    runs = (progress[run == k] for k in range(run[-1] + 1))
    return all(
        np.corrcoef(np.arange(len(some)), some)[0, 1] > _SORTED_CORRELATION
        for some in runs
        if len(some) >= _MIN_BLOCK and np.ptp(some)
    )


def _periods_overlap(trial: Trial, times: Floats) -> bool:
    """Return whether most rows of the test table lie within the period of the training rows."""
    trained, held_out = times[: trial.n_train], times[trial.n_train :]
    return bool(
        ((np.fmin.reduce(trained) < held_out) & (held_out < np.fmax.reduce(trained))).mean() > 0.5
    )


def _error_correlation(trial: Trial, held_out: Ints) -> float:
    at = held_out - trial.n_train
    if not trial.is_regression:
        return sequences.neighbour_correlation(trial.losses[at], trial.y[held_out])
    residuals = trial.y[held_out] - np.asarray(trial.predicted, float).ravel()[at]
    return max(map(sequences.neighbour_correlation, (residuals, trial.losses[at])))


def _looks_shuffled(trial: Trial, at: Ints) -> bool:
    first = at[:_MAX_ROWS_SCREENED]
    columns = (trial.y, *(trial.columns[name].values for name in trial.inputs))
    return not any(sequences.neighbour_correlation(values[first]) for values in columns)


def _with_classes_interleaved(trial: Trial, at: Ints) -> Ints:
    """Undo a sort by class, and keep the order within each class. Leave other orders alone."""
    _, codes, counts = np.unique(trial.y[at], return_inverse=True, return_counts=True)
    if np.count_nonzero(np.diff(codes)) >= _RUNS_PER_CLASS * len(counts):
        return at
    rank = np.argsort(np.argsort(codes, kind="stable")) - (np.cumsum(counts) - counts)[codes]
    return at[np.argsort((rank + 0.5) / counts[codes], kind="stable")]


def _block_gap(trial: Trial, at: Ints, rng: np.random.Generator) -> forest.Gap | None:
    """Compare held-out stretches with held-out rows, and return the gap if it is worth a note.

    The two halves show a slow drift. Alternate short stretches show a quick one more clearly.
    """
    if len(at) < _BLOCKS * _MIN_BLOCK:
        return None
    blocks = [block[: forest.MAX_ROWS // _BLOCKS] for block in np.array_split(at, _BLOCKS)]
    at, clusters = np.concatenate(blocks), np.repeat(np.arange(_BLOCKS), list(map(len, blocks)))
    X, Y = trial.matrix(at), forest.outcomes(trial.y[at], is_regression=trial.is_regression)
    noted_gap = None
    for is_first in (clusters < _BLOCKS // 2, clusters % 2 == 0):
        gap = forest.cluster_gap(X, Y, clusters, is_first, rng)
        if gap.reaches(_SERIOUS_RATIO):
            return gap
        if gap.reaches(_NOTE_RATIO):
            noted_gap = gap
    return noted_gap


def _sort_key(trial: Trial, at: Ints) -> str | None:
    """Return an input by which the rows are sorted, unless it is a time or only counts them."""
    for name in trial.inputs:
        column = trial.columns[name]
        values = column.values[at]
        is_time = column.kind == "date" or names.suggests_time(name)
        if not is_time and sequences.is_sorted(values, share=1):
            steps = np.diff(values)
            if not np.isclose(steps, steps[0]).mean() > 0.9 or not steps[0]:
                return name
    return None
