"""Delimited text as a grid of strings."""

import csv
from collections.abc import Iterable, Iterator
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
        _require_full_rows(path, lines(), separator)
        raise
    if not grid.to_series(-1).has_nulls():
        return grid, n_blank, []
    every = lines()  # Is it an empty last cell, a blank line, or a short row that was filled up?
    _require_full_rows(path, every, separator)
    rows = enumerate(csv.reader(every, delimiter=separator), start=1)
    return grid, n_blank, [number for number, cells in rows if not cells]


def _lengths(lines: Iterable[str], separator: str) -> Iterator[tuple[int, int]]:
    """Yield the number and the length of each row that is not blank."""
    for number, cells in enumerate(csv.reader(lines, delimiter=separator), start=1):
        if any(map(str.strip, cells)):
            yield number, len(cells)


def _fit(lines: list[str], separator: str) -> int:
    """Return how many rows a separator splits like the header; 0 if it does not split that."""
    lengths = [length for _, length in _lengths(lines, separator)] or [1]
    return lengths.count(lengths[0]) if lengths[0] > 1 else 0


def _require_full_rows(path: Path, lines: list[str], separator: str) -> None:
    rows = _lengths(lines, separator)
    _, expected = next(rows, (0, 0))
    for number, length in rows:
        if length != expected:
            raise InputError(
                f"Every row must have as many cells as the first ({expected}); row {number} of "
                f"{path} has {length}. Add the missing separators, quote cells that contain one, "
                "and remove any title above the column names."
            )
