"""The orders that rows may have come in, and whether neighbours in one are alike."""

from collections.abc import Iterable, Iterator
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
_MIN_CHANGES = 40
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
    dates = [name for name in data.others if is_calendar(data, name)]
    counters = (name for name in data.others if name not in dates and _counts_steps(data, name))
    shuffled = np.random.default_rng(0).permutation(len(data))  # Ties are in random order.
    for name in islice(chain(dates, counters), _MAX_TIME_COLUMNS):
        times = data.numbers(name)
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


def sort_keys(data: CheckInput, names: Iterable[str]) -> list[str]:
    """Return the columns by which the file is sorted, unless they are times or count the rows."""
    keys = []
    for name in names:
        values, is_scored = data.numbers(name), name in data.predictions
        if is_sorted(values, 0.9 if is_scored else 1):
            is_serial = rows.are_whole(values) and np.diff(values).all()
            keys += [name] if is_scored or not (is_serial or holds_times(data, name)) else []
    return keys


def is_arranged(data: CheckInput, keys: list[Floats]) -> bool:
    """Return whether predictions were put in order by their error, or by something with many ties.

    Tied rows may be in any further order, which cannot be told from dependence.
    """
    assert data.losses is not None
    if is_sorted(data.losses) or np.count_nonzero(np.diff(data.losses)) < _MIN_CHANGES:
        return True
    for name, column in data.columns.items():
        n_runs = 1 + np.count_nonzero(np.diff(data.numbers(name)))
        is_category = column.kind == "text" or name in {*data.predictions, *data.named}
        if (
            is_category
            and 1 < n_runs <= len(data) / 10
            and n_runs == len(np.unique(data.numbers(name)))
        ):
            return True
    return any(len(np.unique(key)) < len(key) / 2 for key in keys)
