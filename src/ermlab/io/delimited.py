"""Delimited text as a grid of strings."""

import csv
from functools import partial
from pathlib import Path

import polars as pl

from ermlab.core.errors import InputError

_SEPARATORS = "\t;|,"  # Of those that fit equally well, the first wins: commas also occur in text.
_LINES_TRIED = 100


def read_grid(path: Path) -> tuple[pl.DataFrame, int, list[int]]:
    """Return the cells from the header on, the number of lines before it, and the blank lines."""
    read = partial(pl.read_csv, path, has_header=False, infer_schema=False, glob=False)

    def lines(n_rows: int | None = None) -> list[str]:
        whole = read(separator="\x1f", quote_char=None, n_rows=n_rows, truncate_ragged_lines=True)
        return whole.to_series().fill_null("").to_list()

    head = lines(_LINES_TRIED)
    if len(head) == 1 and "\r" in head[0]:  # Lines that end in a bare carriage return.
        read = partial(read, eol_char="\r")
        head = lines(_LINES_TRIED)
    n_blank = next((i for i, line in enumerate(head) if line.strip()), 0)
    separator = max(_SEPARATORS, key=lambda candidate: _fit(head, candidate))
    try:
        grid = read(separator=separator, skip_lines=n_blank)
    except pl.exceptions.PolarsError:
        _check_rows(path, lines(), separator)
        raise
    # A gap in the last column may be an empty cell, a blank line, or a short row filled up.
    suspect = grid.to_series(-1).has_nulls()
    return grid, n_blank, _check_rows(path, lines(), separator) if suspect else []


def _is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _fit(lines: list[str], separator: str) -> int:
    """Return how many rows a separator splits like the header; 0 if it does not split that."""
    rows = filter(_is_filled, csv.reader(lines, delimiter=separator))
    lengths = [len(cells) for cells in rows] or [1]
    return lengths.count(lengths[0]) if lengths[0] > 1 else 0


def _check_rows(path: Path, lines: list[str], separator: str) -> list[int]:
    """Refuse a filled row of another length than the first. Return the blank lines' numbers."""
    expected, blank = 0, []
    for number, cells in enumerate(csv.reader(lines, delimiter=separator), start=1):
        if not cells:
            blank.append(number)
        if not _is_filled(cells):
            continue
        expected = expected or len(cells)
        if len(cells) != expected:
            raise InputError(
                f"Every row must have as many cells as the first ({expected}); row {number} of "
                f"{path} has {len(cells)}. Add the missing separators, quote cells that contain "
                "one, and remove any title above the column names."
            )
    return blank
