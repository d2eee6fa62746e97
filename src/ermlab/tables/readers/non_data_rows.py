"""Rows below the header that are no data. Totals must add up, and in doubt a row stays."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from ermlab.core.arrays import Bools, Floats, Ints
from ermlab.tables.grid import Source
from ermlab.tables.parsing.cells import MISSING_VALUES, count_named, is_value
from ermlab.tables.parsing.numbers import NumberFormat

_TOTAL = r"(?:grand |sub-?)?totals?|sum|summe|gesamt|insgesamt|totale|totaal"
_STATISTICS: dict[str, Sequence[Callable[[Floats], Any]]] = {
    _TOTAL: [np.sum, np.mean],  # A row of totals gives the mean of a column of rates.
    "mean|average|avg": [np.mean],
    "median": [np.median],
    "sd|std|stdev": [np.std, lambda values: np.std(values, ddof=min(1, len(values) - 1))],
    "min": [np.min],
    "max": [np.max],
    "count": [len],
}
_SUMMARY = rf"(?i)^(?:{'|'.join(_STATISTICS)})\W*$"
_MIN_ADDENDS = 8  # Without a label, a sum of fewer could equal an ordinary cell by chance.
_MAX_ROWS_BELOW = 20
_CREDIT = r"(?i)(?:sources?|notes?|quelle)\b"
_REMARK = re.compile(rf"{_CREDIT}|[#*(`©]|.*:$|(?:\S+ +){{4}}")
EMPTY = "empty"
_RULE = r"^[-+=: ]*-[-+=: ]*$"


class NonDataRows:
    """Finds empty rows, ruled lines, repeated headers, totals and remarks among a table's rows.

    A row with fewer than `least` cells is short, and a blank line has none. Among rows to predict,
    one of missing values is a row too, with or without a key.
    """

    def __init__(
        self, source: Source, columns: list[pl.Series], names: list[str], lengths: Ints, least: int
    ) -> None:
        self._width, self._is_short, self._is_bare = len(columns), lengths < least, lengths == 0
        used = [j for j, cells in enumerate(columns) if (cells != "").any()] or [0]
        self._used, self._keep_empty = [columns[j] for j in used], source.keeps_empty_rows
        self._starts_with_feature = count_named(names[used[0] :][:1], source.wanted) > 0
        self._n_filled = np.zeros(len(lengths), np.int32)
        for cells in self._used:
            self._n_filled += _holds(cells != "")
        self.is_blank, self.is_empty = self._is_bare & (self._width > 1), self._n_filled == 0
        self._is_header, self.is_reordered = np.zeros((2, len(lengths)), bool)
        names = [name.lower() for name in names]
        if self._width > 1 and not all(map(is_value, filter(None, names))):
            rows = np.arange(len(lengths))
            for cells in columns:
                rows = rows[_holds(cells[rows].str.to_lowercase().is_in(names))]
            for row in rows[~self.is_empty[rows]].tolist():
                own = [cells[row].lower() for cells in columns]
                self._is_header[row] = own == names
                self.is_reordered[row] = own != names and sorted(own) == sorted(names)

    def by_reason(self) -> dict[str, Bools]:
        """Return the rows to leave out."""
        is_rule, (summaries, remarks) = self._ruled_lines(), self._below_the_table()
        is_spare, is_footer = self.is_empty & ~self.is_blank, summaries | remarks
        if self._keep_empty or self._width == 1:  # There, only the last empty rows are none.
            is_spare &= np.logical_and.accumulate((self.is_empty | is_footer)[::-1])[::-1]
        if self._keep_empty and not is_footer.any():
            is_spare &= np.logical_and.accumulate(self._is_bare[::-1])[::-1]
        remarks |= self._is_short & _holds(self._used[0].str.starts_with("#"))
        return {
            EMPTY: is_spare,
            "the names again": self._is_header,
            "a ruled line": is_rule,
            "totals or the like": summaries,
            "a remark": remarks & ~is_rule,
        }

    def _ruled_lines(self) -> Bools:
        first, *others = self._used
        found = _holds(first.str.contains(_RULE)) & (self._width > 1)  # Alone, a dash is missing.
        for cells in others if found.any() else ():
            found &= _holds(cells.str.contains(f"{_RULE}|^$"))
        # One or two dashes are classes or missing, unless they come once, right below the names.
        is_short = found & _holds(first.str.len_chars() < 3)
        return found & ~is_short if self._keep_empty or is_short[1:].any() else found

    def like_summaries(self) -> Bools:
        """Return the few rows that are labelled Total, Mean or the like, wherever they are."""
        found = _holds(self._used[0].str.contains(_SUMMARY))
        return found & (5 * found.sum() <= len(found))

    def _below_the_table(self) -> tuple[Bools, Bools]:
        """Return the summaries and the remarks. A label alone makes no summary: Max is a name."""
        summaries, remarks = np.zeros((2, len(self._n_filled)), bool)
        filled, labelled = np.flatnonzero(self._n_filled).tolist(), []
        for row in reversed(filled[1:][-_MAX_ROWS_BELOW:] if len(self._used) > 1 else []):
            if self._is_remark(row):
                remarks[row] = True
            elif self._is_labelled(row):
                labelled.append(row)
            elif _holds_sums(self._used, row):
                summaries[row] = True
            else:
                break
        for row in reversed(labelled):
            is_subtotal = _holds(self._used[0].str.contains(rf"(?i)^(?:{_TOTAL})\b"))
            is_data = ~(summaries | remarks | is_subtotal) & (np.arange(len(summaries)) < row)
            summaries[row] = _is_summary(self._used, row, is_data)
        return summaries, remarks

    def _is_remark(self, row: int) -> bool:
        first = self._used[0]
        cell = first[row]
        if cell.lower() in MISSING_VALUES or is_value(cell) or (first == cell).sum() > 1:
            return False
        is_no_input = self._starts_with_feature and is_value(first[int(self.is_empty.argmin())])
        if self._keep_empty and not (self._is_short[row] or is_no_input):
            return bool(re.match(rf"{_CREDIT}\s*:", cell)) and self._n_filled[row] < len(self._used)
        if self._n_filled[row] == 1 and (self._is_short[row] or self._stands_apart(row)):
            return True
        if self._n_filled[row] == len(self._used) and not self._stands_apart(row):
            return False
        has_values = any(is_value(cells[row]) for cells in self._used)
        is_sparse = self._n_filled[row] == 1 or cell.lower().startswith(("source", "note"))
        return bool(_REMARK.match(cell)) and is_sparse and (":" in cell or not has_values)

    def _stands_apart(self, row: int) -> bool:
        """Return whether a row has an empty one above, or a word where the others have values."""
        first = self._used[0]
        is_word = first[row] != "" and not is_value(first[row])
        return self._n_filled[row - 1] == 0 or (
            is_word and is_value(first[int(self.is_empty.argmin())])
        )

    def _is_labelled(self, row: int) -> bool:
        labels = next(cells for cells in self._used if cells[row])
        return bool(re.fullmatch(_SUMMARY, labels[row])) and (labels == labels[row]).sum() == 1


def _is_summary(columns: Sequence[pl.Series], row: int, is_data: Bools) -> bool:
    """Return whether a row with a label such as Max holds just that statistic of the data."""
    labels, *others = (cells for cells in columns if cells[row].lower() not in MISSING_VALUES)
    name = next(name for name in _STATISTICS if re.fullmatch(rf"(?i)(?:{name})\W*", labels[row]))
    numbers = [cells for cells in others if is_value(cells[row])]
    if name == _TOTAL:
        # One cell beside a word among numbers is no row of data, whatever it adds up to.
        among_values = any(map(is_value, labels.filter(is_data).head(1)))
        stands_alone = among_values and len(others) <= 1 < len(columns) - 1
        if stands_alone or any(_is_clear_sum(cells, row, is_data, 1, 1e-3) for cells in numbers):
            return True
    return len(numbers) == len(others) > 0 and all(
        any(  # The statistic is rounded to the digits that the cell shows.
            math.isclose(statistic(data), shown, abs_tol=min(step / 2, abs(shown) / 20) * 1.001)
            for shown, step, data in _readings(cells, row, is_data)
            for statistic in _STATISTICS[name]
        )
        for cells in numbers
    )


def _holds_sums(columns: Sequence[pl.Series], row: int) -> bool:
    """Return whether every number in a row without a label is the sum of all above it."""
    numbers = [cells for cells in columns if is_value(cells[row])]
    above = np.arange(len(columns[0])) < row
    sums = (_is_clear_sum(cells, row, above, 3, 1e-6) for cells in numbers)
    return row >= _MIN_ADDENDS and bool(numbers) and all(sums)


def _is_clear_sum(cells: pl.Series, row: int, is_data: Bools, factor: int, rtol: float) -> bool:
    """Return whether a cell is the rounded sum of the data, and over `factor` times any of them."""
    return any(
        factor * np.abs(data).max() < abs(shown) and math.isclose(data.sum(), shown, rel_tol=rtol)
        for shown, _, data in _readings(cells, row, is_data)
    )


def _readings(cells: pl.Series, row: int, is_data: Bools) -> Iterator[tuple[float, float, Floats]]:
    """Yield a cell's number, the step of its last digit and the data, under each decimal mark."""
    for mark in ".," if cells.str.contains(",", literal=True).any() else ".":
        written, plain = NumberFormat.of(cells.head(1000), mark), cells.cast(float, strict=False)
        values = plain if mark == "." and not plain.has_nulls() else written.parse(cells)
        data = values.filter(is_data).drop_nulls().drop_nans().to_numpy()
        if values[row] is not None and data.size:
            step = 10.0 ** -len(re.findall(rf"[{mark}](\d*)|$", cells[row])[0])
            yield values[row], step / 100 if written.is_percentage else step, data


def _holds(condition: pl.Series) -> Bools:
    return condition.to_numpy(writable=True)
