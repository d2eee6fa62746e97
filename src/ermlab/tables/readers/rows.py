"""From the rows of a text file or a sheet to a grid."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from ermlab.core.arrays import Bools, Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.limits import check_table_size
from ermlab.core.options import option
from ermlab.tables.grid import Grid, Source, position_name
from ermlab.tables.parsing.cells import Row, is_filled
from ermlab.tables.readers.header import Head, check_repeats, name_columns
from ermlab.tables.readers.non_data_rows import NonDataRows
from ermlab.tables.readers.splitting import Rows

HEAD_ROWS = 200


def collect(source: Source, rows: Rows, *, quotes_first_cells: bool = False) -> Grid:
    """Return the table in `rows`. R marks row names by `quotes_first_cells`."""
    filled = _read_head(source, rows)
    head = Head(filled, source)
    start, has_header = head.find_start(source.wanted)
    first_line, header, units = filled[start][0], list[str](), []
    if has_header:
        header = head.names(start, quotes_first_cells)
        units = [filled[i][0] for i in head.rows_of_units(start)]
        check_repeats(source, first_line, header)
    above = max([first_line - (not has_header), *units]) if has_header or start else 0
    # All rows may end in a separator. But if only one does, its cells have shifted.
    first = header or filled[start][1]
    width, least = len(first), max(j + 1 for j, cell in enumerate(first) if cell.strip())
    most = head.usual_width if head.usual_width >= least else width
    columns, lines, lengths = _to_columns(source, rows, above, width, most)

    non_data = NonDataRows(source, columns, header, lengths, least)
    reasons = non_data.by_reason()
    is_row = ~np.any([non_data.is_blank, *reasons.values()], axis=0)
    is_misfit = (lengths > 0) & (lengths < least) | (lengths > min(width, most))
    for row in np.flatnonzero(is_misfit & (is_row | non_data.is_empty))[:1]:
        cause = f"column {min(width, most) + 1} is one too many"
        if lengths[row] < least:
            cause = f"column {lengths[row] + 1} is missing"
        raise InputError(
            f"Every row must have as many cells as line {first_line} ({width}); line {lines[row]} "
            f"of {source} has {lengths[row]}, so {cause}. It was read as {source.form}. Add "
            f"missing separators, and quote cells that contain one. Or pass {option('sep')}, or "
            f"{option('skip_rows')} for a title."
        )
    if non_data.is_reordered.any():
        raise InputError(
            f"{source} has its names again in {source.places(lines[non_data.is_reordered])}, but "
            "in another order. Give all parts of the table the same order of columns."
        )
    check_table_size(source, int(is_row.sum()), width)
    titles = [line for line, _ in filled[:start]]
    left_out = {f"above the table; {option('skip_rows')} sets its start": titles}
    left_out |= {"units below the names": units}
    left_out |= {why: lines[where].tolist() for why, where in reasons.items()}
    doubtful = _doubtful_rows(source, columns, lines, non_data.like_summaries() & is_row)
    source = source.noting(*doubtful)

    columns = columns if is_row.all() else [cells.filter(is_row) for cells in columns]
    is_used = [bool((cells != "").any()) for cells in columns]
    positions = [position_name(j + 1) for j in range(width)]
    names = name_columns(header, is_used) if has_header else positions
    return Grid(
        source=source,
        columns={name: cells for name, cells in zip(names, columns, strict=True) if name},
        lines=lines[is_row],
        has_header=has_header,
        header_line=first_line if has_header else None,
        left_out={why: where for why, where in left_out.items() if where},
        unnamed=[positions[j] for j, name in enumerate(names) if is_used[j] and not name],
    )


def _to_columns(
    source: Source, rows: Rows, above: int, width: int, most: int
) -> tuple[list[pl.Series], Ints, Ints]:
    """Return the rows below a line: stripped cells, lines, and numbers of cells, 0 if blank."""
    body, ends = rows.lines > above, rows.lengths.cumsum()
    starts, lengths = (ends - rows.lengths)[body], rows.lengths[body]
    check_table_size(source, len(lengths) - HEAD_ROWS, width)
    cells = rows.cells.str.strip_chars("\0").str.strip_chars().append(pl.Series([""]))
    columns = [
        cells.gather(np.where(j < lengths, starts + j, len(cells) - 1)).alias("cells")
        for j in range(width)
    ]
    if len(at := np.flatnonzero((lengths != width) | (width != most))):
        n_filled = np.append(0, (cells != "").to_numpy().cumsum())
        first, n = starts[at], lengths[at]
        is_empty = n_filled[first + n] == n_filled[first]
        ends_empty = n_filled[first + n] == n_filled[first + n.clip(max=width)]
        padded = np.where((width < n) & (n <= most) & ends_empty, width, n)
        lengths[at] = np.where(is_empty, min(width, most) * (n > 1), padded)
    return columns, rows.lines[body], lengths


def _read_head(source: Source, rows: Rows) -> list[Row]:
    """Return the first rows that are not empty."""
    filled = list(islice((row for row in rows if is_filled(row[1])), HEAD_ROWS))
    if not filled:
        below = source.options.skip_rows and f" below the rows that {option('skip_rows')} skips"
        raise InputError(f"{source} is empty{below or ''}. Give a file that holds a table.")
    check_table_size(source, 1, max(len(cells) for _, cells in filled))
    return filled


def _doubtful_rows(
    source: Source, columns: Sequence[pl.Series], lines: Ints, like_summaries: Bools
) -> Iterator[Finding]:
    """Yield the lines that are used as one row, but may be none, or several."""
    if like_summaries.any():
        places = source.places(lines[like_summaries])
        message = f"Used as data, though labelled like totals or averages: {places}."
        yield Finding("doubtful_rows", f"{message} Delete any that are none.")
    spans = np.diff(lines, append=lines[-1:] + 1) - 1
    if len(rows := np.flatnonzero(spans)) and source.sep is not None:
        inside = sum(cells[rows].str.count_matches(source.sep, literal=True) for cells in columns)
        joined = rows[np.asarray(inside) >= spans[rows] * max(len(columns) - 1, 1)]
        if joined.size:
            message = (
                f"A quote in {source.places(lines[joined])} is closed only in a later line, so "
                f"{spans[joined].sum() + joined.size:,} lines that look like rows count as "
                f"{joined.size:,}. If they are rows, remove the quotes."
            )
            yield Finding("joined_lines", message, severity="serious")
