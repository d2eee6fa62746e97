"""Delimited text as rows of cells. polars does the splitting, by the patterns of a cell here.

Blanks before a quote are skipped. A quote runs on into later lines only if it is closed at the end
of a cell, and otherwise it ends with its line.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import polars as pl

from ermlab.core.arrays import Ints
from ermlab.tables.parsing.cells import Row

LINE_END = r"\r\n?|\n"
_IN_QUOTES, _IN_QUOTES_AND_LINE = r'(?:[^"]|"")*', r'(?:[^"\r\n]|"")*'


@dataclass(frozen=True)
class Rows:
    """All `cells`, row after row, with each row's line and its number of cells."""

    cells: pl.Series
    lines: Ints
    lengths: Ints

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        """Gather rows a few at a time, since Python's strings take more memory than polars'."""
        parts, lines, lengths, rows = [pl.Series(dtype=pl.String)], [], [], iter(rows)
        while some := list(islice(rows, 1000)):
            parts.append(pl.Series([cell for _, cells in some for cell in cells], dtype=pl.String))
            lines += [line for line, _ in some]
            lengths += [len(cells) for _, cells in some]
        return cls(pl.concat(parts, rechunk=True), np.array(lines, int), np.array(lengths, int))

    def __iter__(self) -> Iterator[Row]:
        start = 0
        for line, length in zip(self.lines, self.lengths, strict=True):
            yield int(line), self.cells[start : (start := start + int(length))].to_list()


def split(text: str, sep: str, first_line: int = 1) -> Rows:
    """Return the rows of a text. A blank line has no cells. A space stands for a run of blanks."""
    mark = r" \t" if sep == " " else f"\\x{{{ord(sep):x}}}"
    blanks, rest = r"[ \t]*" if sep == " " else " *", rf"[^{mark}\r\n]*"
    over_lines = rf'"{_IN_QUOTES_AND_LINE}[\r\n]{_IN_QUOTES}"[ \t]*?'
    cell = rf'{blanks}(?:{over_lines}|"{_IN_QUOTES_AND_LINE}(?:"{rest})?|{rest})'
    has_quotes = '"' in text
    whole = pl.Series([text if text.endswith(("\r", "\n")) else text + "\n"])
    if has_quotes:
        rows = whole.str.extract_all(rf"{cell}(?:[{mark}]{cell})*(?:{LINE_END})")[0]
        spans = rows.str.count_matches(LINE_END).to_numpy()
        rows = rows.str.strip_suffix("\n").str.strip_suffix("\r")
    else:
        rows = whole.str.replace_all(r"\r\n?", "\n").str.split("\n")[0][:-1]
        spans = np.ones(len(rows), int)
    if sep == " ":
        rows = rows.str.replace_all("\t", " ").str.strip_chars(" ")
    is_blank = (rows == "").to_numpy()
    rows = rows.filter(~is_blank)
    if has_quotes or sep == " ":
        lists = (rows + sep).str.extract_all(rf"{cell}[{mark}]")
        cells = _unquoted(_flat(lists).str.strip_suffix(sep))
    else:
        cells = _flat(lists := rows.str.split(sep))
    lengths = np.zeros(len(spans), int)
    lengths[~is_blank] = lists.list.len().to_numpy()
    return Rows(cells, first_line + spans.cumsum(dtype=int) - spans, lengths)


def _flat(lists: pl.Series) -> pl.Series:
    return lists.explode() if len(lists) else pl.Series(dtype=pl.String)


def _unquoted(cells: pl.Series) -> pl.Series:
    """Remove the quotes around cells. What follows a closing one is kept."""
    cells = cells.str.strip_chars_start(" ")
    is_quoted = cells.str.starts_with('"')
    inner = cells.str.strip_prefix('"').str.strip_suffix('"').zip_with(is_quoted, cells)
    if len(at := (is_quoted & inner.str.contains('"', literal=True)).arg_true()):
        inside, after = cells[at].str.extract_groups(f'(?s)^"({_IN_QUOTES})"?(.*)').struct.unnest()
        inner = inner.scatter(at, inside.str.replace_all('""', '"', literal=True) + after)
    return inner
