"""From the rows of a text file or a sheet to named columns."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import polars as pl

from ermlab.core.arrays import Ints
from ermlab.core.errors import InputError
from ermlab.core.limits import check_table_size
from ermlab.io.tables.blocks import Block, Shape
from ermlab.io.tables.cells import Row, is_filled
from ermlab.io.tables.grid import Grid, Source, position_name
from ermlab.io.tables.header import Head
from ermlab.io.tables.margins import MOST_FOOTNOTES, find_margins

HEAD_ROWS = 200


def collect(
    source: Source,
    rows: Iterator[Row],
    rest: Callable[[Shape], Iterable[Block]],
    wanted: Sequence[str],
) -> Grid:
    """Return the table in `rows`, or in the first of them and in the `rest` that follows.

    The `wanted` names help to find its header.
    """
    head, filled = _read_head(source, rows)
    looks = Head(filled, source.reading)
    start, has_header = looks.find_start(wanted)
    first_line, first = filled[start]
    left_out = {"above the table; --skip-rows sets its start": [line for line, _ in filled[:start]]}
    if has_header and looks.holds_units(start + 1):
        left_out["units below the names"] = [filled[start + 1][0]]
    if has_header and first[0].strip() == "#" and source.sep == " ":
        first = first[1:]

    before = max([first_line - (not has_header), *chain(*left_out.values())])
    shape = Shape.like(first)
    top = shape.block([row for row in head if row[0] > before])
    columns, lines, ragged = _stack(chain([top], rest(shape)))
    margins = find_margins(columns, [cell.strip() for cell in first] * has_header)
    left_out |= {why: lines[where].tolist() for why, where in margins.items() if why}
    is_row = ~np.any(list(margins.values()), axis=0)
    unfit = [row for row in ragged if len(row[1]) > len(first) or row[0] in lines[is_row]]
    _refuse_ragged(source, unfit, (first_line, first))
    check_table_size(source.path, int(is_row.sum()), len(columns))
    columns = columns if is_row.all() else [cells.filter(is_row) for cells in columns]

    is_used = [bool((cells != "").any()) for cells in columns]
    names = _names(source, first_line, first) if has_header else _positions(is_used)
    return Grid(
        source=source,
        columns={name: cells for name, cells in zip(names, columns, strict=True) if name},
        lines=lines[is_row],
        has_header=has_header,
        header_line=first_line if has_header else None,
        left_out={why: where for why, where in left_out.items() if where},
        n_unnamed=sum(used and not name for used, name in zip(is_used, names, strict=True)),
    )


def _read_head(source: Source, rows: Iterator[Row]) -> tuple[list[Row], list[Row]]:
    """Take the first rows, and return them with and without the empty ones."""
    head, filled = [], []
    for row in rows:
        head.append(row)
        if is_filled(row[1]):
            filled.append(row)
            check_table_size(source.path, 1, len(row[1]))
        if len(filled) == HEAD_ROWS:
            break
    if not filled:
        below = " below the rows that --skip-rows skips" * bool(source.reading.skip_rows)
        raise InputError(f"{source.path} is empty{below}. Give a file that holds a table.")
    return head, filled


def _stack(blocks: Iterable[Block]) -> tuple[list[pl.Series], Ints, list[Row]]:
    """Return the columns, their lines, and enough ragged rows that not all can be footnotes."""
    frames, lines = [], []
    ragged: list[Row] = []
    for block in blocks:
        frames.append(block.cells)
        lines.append(block.lines)
        ragged += block.ragged[: MOST_FOOTNOTES + 1 - len(ragged)]
    columns = [cells.alias("cells") for cells in pl.concat(frames, rechunk=False)]
    return columns, np.concatenate(lines), ragged


def _refuse_ragged(source: Source, ragged: list[Row], first: Row) -> None:
    if not ragged:
        return
    (line, cells), width = ragged[0], len(first[1])
    cause = f"so column {len(cells) + 1} is missing"
    if len(cells) > width:
        cause = f"with {next(filter(str.strip, cells[width:]))!r} beyond column {width}"
    raise InputError(
        f"Every row must have as many cells as line {first[0]} ({width}); line {line} of "
        f"{source.path} has {len(cells)}, {cause}. It was read as {source.form}. Add missing "
        "separators, and quote cells that contain one. Or pass --sep, or --skip-rows for a title."
    )


def _names(source: Source, line: int, cells: list[str]) -> list[str]:
    names = [unicodedata.normalize("NFC", cell.strip()) for cell in cells]
    if names[0].startswith("# ") and not names[0].startswith("# of"):  # As NumPy writes a header.
        names[0] = names[0][2:]
    if twice := [name for name, times in Counter(names).items() if name and times > 1]:
        columns = [j for j, name in enumerate(names, 1) if name == twice[0]]
        raise InputError(
            f"Column names must differ; {source.places([line])} of {source.path} has {twice[0]!r} "
            f"twice, in columns {columns[0]} and {columns[1]}. Rename one. If the names are "
            f"further down, pass --skip-rows {line}, and if there are none, --no-header."
        )
    return names


def _positions(is_used: list[bool]) -> list[str]:
    """Name the columns as they stand in the file, but for empty ones at the end."""
    width = max((j + 1 for j, used in enumerate(is_used) if used), default=0)
    return [position_name(j + 1) if j < width else "" for j in range(len(is_used))]
