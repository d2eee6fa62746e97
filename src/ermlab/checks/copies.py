"""Rows that repeat other rows, exactly or nearly, more often than chance explains.

An exact copy has the same inputs and target, apart from serial numbers and timestamps. A near one
has a similar target, and is much closer than the twelfth-nearest neighbour. An interpolated row
lies on a line with two others of its class. Chance is estimated from the frequencies of the values,
from rows that differ in one column, and from the dimension of the data around a row.

Rows with equal inputs and different targets show that separate cases can be equal. Such a table, or
one of predictions, needs other evidence: a finely measured target that repeats too, or counts that
no independent sample has, such as every row occurring three times.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ermlab.checks import near_copies, repeats
from ermlab.checks.inputs import CheckInput
from ermlab.checks.repeats import Repeats
from ermlab.core import rows, text
from ermlab.core.arrays import Array, Ints
from ermlab.core.findings import Finding, flaw
from ermlab.core.options import option
from ermlab.core.privacy import may_show

_MAX_ROWS, _MIN_DISTINCT = 20_000, 20
_COARSE, _NEGLIGIBLE, _FEW_CONFLICTS, _TYPICAL = 32, 1e-4, 0.03, 12
# Shares of the rows that repeat beyond chance.
_NOTE, _SERIOUS, _SERIOUS_IN_CLASS, _SERIOUS_ACROSS_TABLES = 0.03, 1 / 3, 0.6, 0.1
_NOTE_IF_NEAR = 0.2

_MATCHES = {
    "exact": "repeat",
    "near": "nearly repeat",
    "interpolated": "lie, as after SMOTE, in line with",
}


def check(data: CheckInput) -> Iterator[Finding]:
    """Yield a finding if tested rows are copies of training rows, or of each other."""
    finding = _times_stacked(data.tested) or _between_sides(data)
    if data.n_train and not (finding and finding.is_serious):
        finding = _between_sides(data.tested) or finding
    if finding is not None:
        yield finding


def _between_sides(data: CheckInput) -> Finding | None:
    """Look for copies of the tested rows among the others. Without a split, a fifth is tested."""
    is_tested = np.arange(len(data)) >= (data.n_train or 0)
    if not data.n_train:
        is_tested = np.random.default_rng(0).permutation(data.units.max() + 1)[data.units] % 5 == 0
    at, among = rows.at_most(np.flatnonzero(is_tested), _MAX_ROWS), np.flatnonzero(~is_tested)
    if not len(among):
        return None
    exact, is_overlap = _exact(data, at, among)
    if is_overlap or _is_serious(data, exact):
        return _finding(data, exact, "exact", is_serious=True)
    near = None
    if data.inputs:
        if (in_line := near_copies.interpolated(data, at, among)) and _is_serious(data, in_line):
            return _finding(data, in_line, "interpolated", is_serious=True)
        near = near_copies.close(data, exact, among)
    if near and (_is_serious(data, near) or near.excess() >= exact.excess() + _NOTE_IF_NEAR):
        return _finding(data, near, "near", is_serious=_is_serious(data, near))
    return _finding(data, exact, "exact", is_serious=False) if exact.excess() >= _NOTE else None


def _is_serious(data: CheckInput, copies: Repeats) -> bool:
    """Return whether many rows are copies, or most of one class, as after oversampling."""
    y = data.truth[copies.at] if data.has_classes else np.zeros(len(copies.at))
    by_class = (copies.excess(y == label) for label in np.unique(y[copies.is_repeat]).tolist())
    return copies.excess() >= _SERIOUS or any(share >= _SERIOUS_IN_CLASS for share in by_class)


def _exact(data: CheckInput, at: Ints, among: Ints) -> tuple[Repeats, bool]:
    """Return the exact repeats, and whether they show that two tables overlap."""
    n_equal = rows.occurrences(data.hashes[at], data.hashes[among])
    candidates = [Repeats(at, is_repeat := n_equal > 0, 1.0 * is_repeat)]
    if not is_repeat.any():
        return candidates[0], False
    if data.has_test_table:
        # New rows would repeat training rows as often as those repeat each other (Good–Turing).
        within = 1 - (np.unique(data.hashes[among], return_counts=True)[1] == 1).sum() / len(among)
        across = Repeats(at, is_repeat, np.full(len(at), within))
        if across.excess() >= _SERIOUS_ACROSS_TABLES:
            return across, True
    if data.inputs and not _are_inputs_too_coarse(data, at, among, n_equal):
        columns = list(map(data.numbers, data.compared))
        chance = repeats.chance_of_equal_inputs(columns, at, among)
        chance[n_equal > max(repeats.COMMON * len(among), _TYPICAL)] = 1
        candidates.append(Repeats(at, is_repeat, chance))
    if times := repeats.unnatural_count(np.unique(data.hashes, return_counts=True)[1]):
        is_frequent = rows.occurrences(data.hashes[at], data.hashes) > times
        candidates.append(Repeats(at, is_repeat, 1.0 * is_frequent))
    if data.y is not None and not data.has_classes and data.compared:
        candidates.append(repeats.equal_numbers(data.y, data.input_hashes, at, among))
    return max(candidates, key=Repeats.excess), False


def _are_inputs_too_coarse(data: CheckInput, at: Ints, among: Ints, n_equal: Ints) -> bool:
    """Return whether separate cases can have equal inputs, as they do if their targets differ."""
    n_alike = rows.occurrences(data.input_hashes[at], data.input_hashes[among])
    if (1 - n_equal[n_alike > 0] / n_alike[n_alike > 0]).mean() > _FEW_CONFLICTS:
        return True
    are_coarse = all(len(np.unique(data.numbers(name))) <= _COARSE for name in data.compared)
    return are_coarse and data.repeats_by_chance > _NEGLIGIBLE


def _times_stacked(data: CheckInput) -> Finding | None:
    """Find a table that is several copies of the same rows, even with a row number added."""
    if data.groups is not None or data.inputs:
        return None
    scored = [*([] if data.y is None else [data.y]), *map(data.numbers, data.predictions)]
    n, counts = len(data), np.unique(data.hashes, return_counts=True)[1]
    times = _periods(rows.row_hashes(scored)) if data.predictions else 1
    if times == 1 and len(counts) >= _MIN_DISTINCT:
        times = int(np.gcd.reduce(counts))
    if times == 1:
        return None
    message = f"The {n:,} rows are {times:,} copies of the same {n // times:,}. {_remedy(data)}"
    evidence = {"match": "stacked", "rows_checked": n, "copies": n - n // times}
    return Finding("copies", message, (), "serious", evidence)


def _periods(hashes: Array) -> int:
    """Return how many times the rows repeat their first stretch, if chance cannot explain that."""
    n = len(hashes)
    periods = np.arange(1, n // 2 + 1)
    for period in periods[n % periods == 0].tolist():
        if (hashes[period:] == hashes[:-period]).all():
            changes = np.count_nonzero(hashes[1:period] != hashes[: period - 1])
            return n // period if changes >= _MIN_DISTINCT else 1
    return 1


def _remedy(data: CheckInput) -> str:
    when = ", and oversample or augment only after splitting" * bool(data.inputs)
    group = f"Or pass {option('group')} with a column that names each original."
    return f"Remove the copies{when}. {group if data.takes('group') else data.remedy}"


def _finding(data: CheckInput, copies: Repeats, match: str, *, is_serious: bool) -> Finding:
    n_checked, n_copies = len(copies.at), int(copies.is_repeat.sum())
    tested, others = ("test", "training") if data.n_train else ("sampled", "other")
    message = (
        f"{n_copies:,} of {n_checked:,} {tested} rows {_MATCHES[match]} {others} rows, where "
        f"chance explains about {text.percent(copies.chance.mean())}. "
    )
    evidence: dict[str, Any] = {"match": match, "rows_checked": n_checked, "copies": n_copies}
    evidence["chance_share"] = float(copies.chance.mean())
    if data.inputs and data.losses is not None and np.isnan(data.losses).any():
        is_tested = ~np.isnan(data.losses)
        is_other = is_tested & ~np.isin(data.hashes, data.hashes[~is_tested])
        if match != "exact":
            is_other &= np.isin(np.arange(len(data)), copies.at[~copies.is_repeat])
        metric, power = ("error_rate", 1) if data.has_classes else ("rmse", 0.5)
        on_all, on_others = float(data.losses[is_tested].mean() ** power), None
        if (n_others := int(is_other.sum())) and may_show(n_others):
            on_others = float(data.losses[is_other].mean() ** power)
            message += (
                f"The model's {'error rate' if data.has_classes else 'RMSE'} is {on_all:.4g} on "
                f"all test rows, and {on_others:.4g} on {n_others:,} that are no copies. "
            )
        evidence |= {"metric": metric, "error": on_all, "error_on_other_rows": on_others}
    return flaw("copies", message + _remedy(data), (), is_serious, **evidence)
