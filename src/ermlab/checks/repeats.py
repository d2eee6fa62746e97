"""Rows that repeat other rows exactly, and how many of them chance would explain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ermlab.core import rows
from ermlab.core.arrays import Array, Bools, Floats, Ints

_MAX_COLUMNS_TRIED = 30
COMMON = 0.03  # A value or row with this share of the table is typical of it, and no copy.
_MIN_ROWS_OF_A_COUNT = 30
# Columns depend on each other more than any estimate of chance allows for.
_ALLOWANCE = 1.5


@dataclass(frozen=True)
class Repeats:
    """Which of the rows `at` repeat another, and the probability of that by chance for each.

    `doubt` is a further share of the rows that is not held against the test.
    """

    at: Ints
    is_repeat: Bools
    chance: Floats
    doubt: float = 0.0

    def excess(self, among: Bools | slice = slice(None)) -> float:
        """Return the share of rows that repeat beyond chance, or 0 if it may be noise."""
        is_repeat, chance = self.is_repeat[among], self.chance[among]
        if not (n := len(is_repeat)):
            return 0.0
        expected = chance.mean()
        # Chance is stretched as the rate of a Poisson count, so that it stays below 1.
        allowed = min(_ALLOWANCE * expected, 1 - (1 - expected) ** (2 * _ALLOWANCE))
        beyond = is_repeat.mean() - allowed - self.doubt
        return float(beyond) if beyond * n > 3 + 3 * np.sqrt(n * expected * (1 - expected)) else 0.0


def chance_of_equal_inputs(columns: Sequence[Floats], at: Ints, among: Ints) -> Floats:
    """Estimate for the rows `at` the probability that one `among` others has their inputs.

    One estimate takes the columns to be independent. The others count near misses: if rows often
    agree on all columns but one, some will agree on that one too. The largest estimate counts.
    """
    hashes, log_rate, estimates = rows.row_hashes(columns), np.full(len(at), np.log(len(among))), []
    all_misses, all_odds = np.zeros(len(at)), np.zeros(len(at))
    n_equal = rows.occurrences(hashes[at], hashes[among])
    for j, values in enumerate(columns):
        cells = rows.cell_hashes(values, j)
        share = (rows.occurrences(cells[at], cells[among]) / len(among)).clip(1e-12, 1 - 1e-12)
        log_rate += np.log(share)
        if j < _MAX_COLUMNS_TRIED:
            rest = hashes - cells
            misses = rows.occurrences(rest[at], rest[among]) - n_equal
            estimates.append(_any_hit(misses, (1 - share) / share))
            all_misses, all_odds = all_misses + misses, all_odds + (1 - share) / share
    estimates += [_any_hit(all_misses, all_odds), -np.expm1(-np.exp(log_rate))]
    return max(estimates, key=np.mean)


def _any_hit(misses: Array, misses_per_hit: Floats) -> Floats:
    """Return the unbiased estimate of the chance of a hit, for Poisson counts of both."""
    return 1 - (1 - 1 / np.maximum(misses_per_hit, 1)) ** misses


def unnatural_count(counts: Ints) -> int | None:
    """Return a number of times that too many rows occur for any independent sample, if any.

    If f(k) distinct rows occur k times, then (k + 1) f(k − 1) f(k + 1) >= k f(k)² in expectation,
    by the Cauchy–Schwarz inequality for a mixture of Poisson counts. Stacking breaks that by far.
    """
    f = np.append(np.bincount(counts), 0).astype(float)
    for k in np.flatnonzero(f >= _MIN_ROWS_OF_A_COUNT).tolist():
        if k > 1 and 4 * (k + 1) * (f[k - 1] + 3) * (f[k + 1] + 3) < k * f[k] ** 2:
            return k
    return None


def equal_numbers(y: Floats, rest: Array, at: Ints, among: Ints) -> Repeats:
    """Find the rows `at` that share the hash `rest` and a rare value of `y` with another row.

    Chance is how often the next higher or lower value of `y` occurs with the same `rest` or, for
    a heaped value, how often it would meet that `rest` if the two were independent.
    """
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    keys = rest + rows.cell_hashes(codes.astype(float), -1)
    is_rare = counts[codes[at]] <= COMMON * len(y)
    equal, lower, higher = (
        rows.occurrences(rest[at] + rows.cell_hashes(codes[at] + step, -1), keys[among])
        for step in (0.0, -1.0, 1.0)
    )
    rate = (counts[codes[at]] - 1) * rows.occurrences(rest[at], rest[among]) / len(y)
    chance = np.maximum((lower > 0) / 2 + (higher > 0) / 2, -np.expm1(-rate))
    return Repeats(at, is_rare & (equal > 0), np.where(is_rare, chance, 0.0))
