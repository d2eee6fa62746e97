"""The body of a table, a few thousand rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import polars as pl

from ermlab.core.arrays import Ints
from ermlab.io.tables.cells import Row, is_filled

_CELLS_AT_A_TIME = 2**18


@dataclass(frozen=True, eq=False)
class Block:
    """Stripped cells, the line of each row, and the rows that had too many or too few cells."""

    cells: pl.DataFrame
    lines: Ints
    ragged: Sequence[Row] = ()


@dataclass(frozen=True)
class Shape:
    """How many cells a row has, and how many it needs: the others may be empty or absent."""

    width: int
    needed: int

    @classmethod
    def like(cls, first: list[str]) -> Self:
        return cls(len(first), max(j + 1 for j, cell in enumerate(first) if cell.strip()))

    @property
    def rows_at_a_time(self) -> int:
        return max(_CELLS_AT_A_TIME // self.width, 1000)

    @property
    def names(self) -> list[str]:
        return [str(j) for j in range(self.width)]

    def block(self, rows: Sequence[Row]) -> Block:
        """Return the rows, each cut or filled up to this width."""
        width, fitted, ragged = self.width, [], []
        for line, cells in rows:
            if len(cells) != width:
                if is_filled(cells[width:]) or (len(cells) < self.needed and is_filled(cells)):
                    ragged.append((line, cells))
                cells = cells[:width] + [""] * (width - len(cells))
            fitted.append(cells)
        columns = dict(zip(self.names, zip(*fitted, strict=True), strict=False))
        frame = pl.DataFrame(columns or None, schema=dict.fromkeys(self.names, pl.String))
        return Block(stripped(frame), np.array([line for line, _ in rows], np.int32), ragged)

    def blocks(self, rows: Iterator[Row]) -> Iterator[Block]:
        while some := list(islice(rows, self.rows_at_a_time)):
            yield self.block(some)


def stripped(cells: pl.DataFrame) -> pl.DataFrame:
    """Remove blanks around each cell, and the NULs that fixed-width exports leave."""
    return cells.select(pl.all().str.strip_chars("\0").str.strip_chars())
