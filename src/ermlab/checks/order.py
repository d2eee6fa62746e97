"""Neighbouring rows, in time or in the file, that are related.

That shows in one of two ways. A model that cannot use a row's neighbours makes like errors on them.
One that can has small and unrelated errors, which grow once whole stretches are held out.

Sorting independent rows is no flaw. So errors are compared only among rows that sorting cannot tell
apart, or over short distances if the sorted column has many values, which misses a slow drift. A
file that is sorted by its target, or predictions that are sorted by their error, get no finding.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ermlab.checks import forest, sequences
from ermlab.checks.inputs import CheckInput
from ermlab.checks.sequences import Order, neighbour_correlation
from ermlab.core import rows, text
from ermlab.core.arrays import Floats, Ints
from ermlab.core.findings import Finding, flaw
from ermlab.core.options import option

_N_STRETCHES, _MIN_ROWS, _RUNS_PER_CLASS, _MIN_CHANGES = 24, 96, 4, 40
_MAX_CELLS, _PIECE = 100_000, 25  # A large table is sampled in pieces of so many neighbours.
# The loss on whole stretches over that on scattered rows, and its rise as a share of a constant's.
_NOTE, _SERIOUS_BY_DATE, _SERIOUS, _LEAST_RISE = 1.2, 1.4, 2.0, 0.08
# Of successive losses, where the variance of their mean is 1.5 times what a bound assumes. A random
# split tests few neighbours together, so there it takes more.
_SERIOUS_CORRELATION, _SERIOUS_IN_SPLIT = 0.2, 0.35


def check(data: CheckInput) -> Iterator[Finding]:
    """Yield the first order, by a time or else by position, that is serious or worth a note."""
    notes = []
    for order in sequences.orders(data):
        is_mixed = data.n_train is None or _periods_overlap(data, order)
        finding = _by_forest(data, order) if data.inputs and is_mixed else None
        if data.n_train is not None and not (finding and finding.is_serious):
            finding = _by_losses(data.tested, order.after(data.n_train)) or finding
        if finding is not None and finding.is_serious:
            yield finding
            return
        notes += [finding] if finding else []
    yield from notes[:1]


def _by_forest(data: CheckInput, order: Order) -> Finding | None:
    """Compare held-out stretches with held-out rows."""
    at: Ints = order.at
    if data.has_classes and not order.is_calendar:
        at = _with_classes_interleaved(data, at)
    is_by_target = not order.is_calendar and sequences.is_sorted(data.truth[at])
    are_stretches = np.count_nonzero(np.diff(data.units[order.at])) < 2 * _N_STRETCHES
    if is_by_target or are_stretches or len(at) < _MIN_ROWS:
        return None
    # Rows of one group, or of one time, belong to the stretch in which that starts.
    together = data.units if order.column is None else data.numbers(order.column)
    stretches = rows.firsts(together[at]) * _N_STRETCHES // len(at)
    n_rows = int(np.clip(_MAX_CELLS / len(data.inputs), forest.MAX_ROWS, 4 * forest.MAX_ROWS))
    pieces = np.arange(len(at)) // _PIECE
    chosen = np.isin(pieces, rows.at_most(np.arange(pieces[-1] + 1), n_rows // _PIECE))
    sample, stretches = forest.Sample(data, at[chosen]), rows.codes_of(stretches[chosen])
    others = (data.numbers(name)[sample.at] for name in data.inputs if name != order.column)
    if not any(map(neighbour_correlation, [*sample.Y.T, *(() if order.is_counter else others)])):
        return None

    splits = [stretches % forest.N_FOLDS]
    if order.is_calendar:  # The future is a long way from the past.
        splits.append(stretches * forest.N_FOLDS // (stretches.max() + 1))
    rises = [sample.rise(sample.usual, sample.predict(folds=folds), stretches) for folds in splits]
    rise = max(rises, key=lambda rise: (rise.is_significant, rise.ratio))
    keys = sequences.sort_keys(data) if order.column is None else []
    strata = stretches // 2 * bool(keys or order.is_counter) + 0.0  # A key may be a plain cause.
    strata += len(data) * data.truth[sample.at] * data.has_classes
    correlation = _of_units(sample.units, (sample.Y - sample.usual)[:, 0], strata)
    # By a date, a numeric target may trend so much that any error is small beside a constant's.
    least = 0 if order.is_calendar and not data.has_classes else _LEAST_RISE
    rise = replace(rise, is_significant=not keys and rise.reaches(1, least))
    is_serious = rise.reaches(_SERIOUS_BY_DATE if order.is_calendar else _SERIOUS)
    is_serious |= correlation >= _SERIOUS_IN_SPLIT
    if not (is_serious or rise.reaches(_NOTE) or correlation >= _SERIOUS_CORRELATION):
        return None
    said = f"When whole stretches are held out, {rise}. "
    if keys and not is_serious:
        said += f"That may only be because the file is sorted by {text.quoted(keys[0])}. "
    length, evidence = -(-len(data) // _N_STRETCHES), rise.evidence("error_on_stretches")
    return _finding(data, order, correlation, length, is_serious, said, **evidence)


def _by_losses(data: CheckInput, order: Order) -> Finding | None:
    """Measure how alike successive losses are, as far as sorting does not explain it.

    Sorting independent rows leaves every bound valid, though it brings like errors together. Their
    level then changes slowly along the file, and within short stretches they stay unrelated.
    """
    assert data.losses is not None
    at, losses = order.at, data.losses[order.at]
    strata = np.arange(len(at)) // sequences.NEAR * order.is_counter + 0.0
    if order.column is None:
        if sequences.is_sorted(losses) or np.count_nonzero(np.diff(losses)) < _MIN_CHANGES:
            return None
        strata = sequences.sorted_blocks(data)
    if not (correlation := _of_units(data.units[at], losses, strata)):
        return None
    starts, length, longest = rows.firsts(data.units[at]), 4, -(-len(at) // _N_STRETCHES)
    while length < longest and _of_units(starts // (length // 2), losses, strata):
        length *= 2
    is_serious = correlation >= _SERIOUS_CORRELATION
    return _finding(data, order, correlation, min(length, longest), is_serious)


def _of_units(units: Ints, values: Floats, strata: Floats) -> float:
    """Return the correlation of successive runs of rows, each of one unit, by their means."""
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    means = np.add.reduceat(values, starts) / np.diff(starts, append=len(units))
    return neighbour_correlation(means, strata[starts])


def _periods_overlap(data: CheckInput, order: Order) -> bool:
    """Return whether most tested rows lie within the period of the training rows."""
    is_trained = order.at < (data.n_train or 0)
    if order.column is None or is_trained.all() or not is_trained.any():
        return False
    times = data.numbers(order.column)[order.at]
    first, last = times[is_trained][[0, -1]]
    return bool(((first < times) & (times < last))[~is_trained].mean() > 0.5)


def _with_classes_interleaved(data: CheckInput, at: Ints) -> Ints:
    """Undo a sort by class, and keep the order within each class. Leave other orders alone."""
    _, codes, counts = np.unique(data.truth[at], return_inverse=True, return_counts=True)
    if np.count_nonzero(np.diff(codes)) >= _RUNS_PER_CLASS * len(counts):
        return at
    rank = np.argsort(np.argsort(codes, kind="stable")) - (np.cumsum(counts) - counts)[codes]
    return at[np.argsort((rank * _N_STRETCHES) // counts[codes], kind="stable")]


def _finding(
    data: CheckInput,
    order: Order,
    correlation: float,
    length: int,
    is_serious: bool,
    said: str = "",
    **evidence: Any,
) -> Finding:
    where = "in the file" if order.column is None else f"by {text.quoted(order.column)}"
    message = f"Rows that are neighbours {where} are related. "
    message += f"Their errors have a correlation of {correlation:.2f}. " * bool(correlation) + said
    if order.column is not None and data.takes("time"):
        message += f"If that is their time, pass {option('time', order.column)}."
    elif data.takes("stretch"):
        message += "Sort the file by it. " * (order.column is not None)
        message += f"To treat whole stretches as groups, pass {option('stretch', length)}"
        message += f", and {option('folds', 5)} to test on all of them." if said else "."
        evidence["stretch"] = length
    else:
        message += data.remedy
    evidence |= {"by": "time" if order.column else "position", "correlation": correlation or None}
    return flaw("order", message, filter(None, [order.column]), is_serious, **evidence)
