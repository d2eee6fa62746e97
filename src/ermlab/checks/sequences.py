"""The orders that rows may have come in, and whether neighbours in one are alike.

A column may hold times if it has dates, numbers in the range of spreadsheet days, YYYYMMDD or Unix
time, or a counter with at least 60 evenly spaced values.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Self

import numpy as np

from ermlab.checks.inputs import CheckInput
from ermlab.core import rows
from ermlab.core.arrays import Floats, Ints

MIN_ROWS = 30
_MIN_Z, _LUCKY_PAIRS = 3.5, 3
_MAX_TIME_COLUMNS, _MIN_TIMES, _MIN_PERIODS = 3, 60, 12
NEAR = 20  # Rows within which a sort key, or a counter, hardly changes.
# The years 1982 to 2037 as a spreadsheet's days, as YYYYMMDD, and in Unix time from seconds down.
_EPOCHS = (
    (30_000, 50_500),
    (19_820_101, 20_371_231),
    *((4e8 * k, 2.15e9 * k) for k in (1, 1e3, 1e6, 1e9)),
)


@dataclass(frozen=True, eq=False)
class Order:
    """The rows `at` in the order of a `column`, or with None in that of the file.

    A column `is_calendar` if it surely holds times. One that only counts may be any quantity.
    """

    at: Ints
    column: str | None = None
    is_calendar: bool = False

    @property
    def is_counter(self) -> bool:
        return self.column is not None and not self.is_calendar

    def after(self, n_rows: int) -> Self:
        """Return the order of the rows that are left without the first `n_rows` of the file."""
        return replace(self, at=self.at[self.at >= n_rows] - n_rows)


def orders(data: CheckInput) -> Iterator[Order]:
    """Yield the order of a few columns that may hold times, and then that of the file."""
    dates = [n for n in data.columns if n not in data.predictions and is_calendar(data, n)]
    others = (n for n in data.others if n not in dates and not (np.diff(data.numbers(n)) > 0).all())
    counters = (name for name in others if _counts_steps(data, name))
    for name in islice(chain(dates, counters), _MAX_TIME_COLUMNS):
        times = data.numbers(name)
        shuffled = np.random.default_rng(0).permutation(len(data))  # Ties are in random order.
        at = shuffled[~np.isnan(times[shuffled])]
        at = at[np.argsort(times[at], kind="stable")]
        if name in dates or not np.array_equal(at, np.arange(len(data))):
            yield Order(at, name, name in dates)
    yield Order(np.arange(len(data)))


def holds_times(data: CheckInput, name: str) -> bool:
    """Return whether a column holds dates, or counts up along the file."""
    return is_calendar(data, name) or (
        is_sorted(data.numbers(name)) and _counts_steps(data, name, _MIN_PERIODS)
    )


def is_calendar(data: CheckInput, name: str) -> bool:
    """Return whether most rows have a date in a column, or a number in the range of one."""
    column = data.columns[name]
    if column.kind not in ("date", "number") or np.isnan(column.values).mean() > 0.5:
        return False
    low, high = np.nanmin(column.values), np.nanmax(column.values)
    is_in_range = any(first <= low < high <= last for first, last in _EPOCHS)
    return column.kind == "date" or (is_in_range and len(np.unique(column.values)) >= MIN_ROWS)


def _counts_steps(data: CheckInput, name: str, least: int = _MIN_TIMES) -> bool:
    """Return whether a column takes many evenly spaced values about equally often, as days do."""
    values = data.numbers(name)
    if data.columns[name].kind != "number" or np.isnan(values).any():
        return False
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < least:
        return False
    steps = np.diff(levels)
    is_level = np.abs(counts.cumsum() / len(values) - np.linspace(0, 1, len(levels))).max() < 0.1
    return bool(is_level and np.isclose(steps, np.median(steps), rtol=0.01, atol=0).mean() >= 0.5)


def neighbour_correlation(values: Floats, strata: Floats | None = None) -> float:
    """Return the rank correlation of each value with the next, or 0 if it may be noise.

    With `strata`, the mean of each is removed first, since sorting by them is harmless.
    """
    if len(values) < MIN_ROWS:
        return 0.0
    ranks = rows.centred_ranks(values)
    if strata is not None:
        codes = rows.codes_of(strata)
        ranks -= (np.bincount(codes, ranks) / np.bincount(codes))[codes]
    if (total := ranks @ ranks) < 1e-6:
        return 0.0
    products = ranks[1:] * ranks[:-1] / total
    # Where errors are rare, a few that are adjacent by luck would look like a pattern.
    lucky = np.partition(products, -_LUCKY_PAIRS)[-_LUCKY_PAIRS:].sum()
    return float(products.sum()) if (products.sum() - lucky) * len(values) ** 0.5 > _MIN_Z else 0.0


def is_sorted(values: Floats, share: float = 0.9) -> bool:
    """Return whether this share of the changes from one value to the next go the same way."""
    known = values[~np.isnan(values)]
    up, down = int((known[1:] > known[:-1]).sum()), int((known[1:] < known[:-1]).sum())
    return up + down > 0 and max(up, down) >= share * (up + down)


def sort_keys(data: CheckInput) -> list[str]:
    """Return the inputs by which the file is sorted."""
    return [n for n in data.inputs if is_sorted(data.numbers(n), 1) and _may_sort(data, n)]


def sorted_blocks(data: CheckInput) -> Floats:
    """Number the runs of rows within which no sorting, by one column after another, shows."""
    names = [n for n in data.columns if n in data.predictions or _may_sort(data, n)]
    keys = [*map(data.numbers, names), *([] if data.y is None else [data.y])]
    steps, is_start = [np.nan_to_num(np.diff(key)) for key in keys], np.zeros(len(data) - 1, bool)
    for key, step in [*zip(keys, steps, strict=True)] * 2:
        n_changes, within = np.count_nonzero(step), step[~is_start]
        is_grouped = n_changes < len(data) / 10 and n_changes + 1 == len(np.unique(key))
        if is_grouped or is_sorted(np.append(0, np.sign(within).cumsum())):
            is_start |= step != 0
    if is_start.mean() > 1 / NEAR:  # A key of many values changes smoothly.
        return np.arange(len(data)) // NEAR + 0.0
    return np.append(0.0, is_start.cumsum())


def _may_sort(data: CheckInput, name: str) -> bool:
    """Return whether a column neither holds times nor numbers the rows."""
    values = data.numbers(name)
    is_serial = rows.are_whole(values) and (values[1:] != values[:-1]).all()
    return not (is_serial or holds_times(data, name))
