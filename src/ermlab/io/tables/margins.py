"""Rows below the header that are no data: empty ones, the header again, totals and footnotes."""

import math
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from ermlab.core.arrays import Bools
from ermlab.io.tables.cells import VALUE_GAPS, is_value

MOST_FOOTNOTES = 20
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|totale?|totaal|mean|average)\W*", re.IGNORECASE
)
_LEAST_ADDENDS = 8


def find_margins(columns: Sequence[pl.Series], names: list[str]) -> dict[str, Bools]:
    """Return, for each reason, where it applies. Empty rows at the end need no reason."""
    n_rows = len(columns[0])
    n_filled = np.zeros(n_rows, np.int32)
    is_header = np.full(n_rows, bool(names) and len(columns) > 1)
    for j, cells in enumerate(columns):
        n_filled += (cells != "").to_numpy()
        if is_header.any():
            is_header &= (cells == names[j]).to_numpy()
    footnotes, totals = np.zeros((2, n_rows), bool)
    filled = np.flatnonzero(n_filled)
    end = len(filled)
    used = [cells for cells in columns if (cells != "").any()]
    while end > max(1, len(filled) - MOST_FOOTNOTES) and len(used) > 1:
        last = int(filled[end - 1])
        if n_filled[last] == 1 and _is_footnote(used[0], last):
            footnotes[last] = True
        elif _is_total(used, last):
            totals[last] = True
        else:
            break
        end -= 1
    is_below = np.arange(n_rows) > (filled[end - 1] if end else -1)
    return {
        "": (n_filled == 0) & is_below,
        "empty": (n_filled == 0) & ~is_below & (len(columns) > 1),  # In one column it is a gap.
        "the names again": is_header,
        "totals": totals,
        "a note below the table": footnotes,
    }


def _is_footnote(first: pl.Series, row: int) -> bool:
    cell = first[row]
    return cell.lower() not in VALUE_GAPS and not is_value(cell) and (first == cell).sum() == 1


def _is_total(columns: Sequence[pl.Series], row: int) -> bool:
    """Return whether a row is labelled as totals, or holds nothing but them."""
    filled = [cells for cells in columns if cells[row]]
    if _TOTAL.fullmatch(label := filled[0][row]) and (filled[0] == label).sum() == 1:
        return len(filled) == 1 or any(is_value(cells[row]) for cells in filled)
    sums = [cells for cells in filled if is_value(cells[row])]
    return row >= _LEAST_ADDENDS and bool(sums) and all(_adds_up(c, row) for c in sums)


def _adds_up(cells: pl.Series, row: int) -> bool:
    values = cells[: row + 1].str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    total, addends = values[row], values[:row].drop_nulls().drop_nans()
    # A sum of few terms could equal an ordinary cell by chance.
    stands_out = total is not None and (addends.abs() * 3 < abs(total)).all()
    return stands_out and len(addends) > 0 and math.isclose(addends.sum(), total, rel_tol=1e-6)
