"""The rows of one sheet of a workbook."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from typing import IO, Any, NamedTuple
from zipfile import ZipFile, is_zipfile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from ermlab.core import limits, text
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.tables.grid import Grid, Source
from ermlab.tables.parsing.cells import Row, count_named
from ermlab.tables.readers.rows import HEAD_ROWS, collect
from ermlab.tables.readers.splitting import Rows

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DIMENSION = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


class _Sheet(NamedTuple):
    """A sheet's cells, and the first and last (row, column) of each merged range."""

    cells: CalamineSheet
    merged: list[tuple[tuple[int, int], tuple[int, int]]]


def read_workbook(file: IO[bytes], source: Source) -> Grid:
    choice = source.options.sheet
    if is_zipfile(file):
        _check_spans(ZipFile(file), source)
    file.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheet = _chosen_sheet(book, source, choice) if choice else _first_table(book, source.wanted)
    except CalamineError as error:
        raise InputError(
            f"{source} cannot be read as a workbook: {error}. Save it as xlsx or CSV, without a "
            "password."
        ) from None
    name = sheet.cells.name
    if choice is None and len(book.sheet_names) > 1:
        sheets = text.count(len(book.sheet_names), "sheet")
        message = f"Of {sheets}, only {name!r} is read; {option('sheet')} chooses another."
        source = source.noting(Finding("file_format", message))
    rows = islice(_rows(sheet), source.options.skip_rows, None)
    return collect(replace(source, form=f"sheet {name!r}"), Rows.of(rows))


def _check_spans(archive: ZipFile, source: Source) -> None:
    """A sheet takes memory for the whole rectangle that its cells span, so look at that first."""
    for name in filter(lambda name: name.startswith("xl/worksheets/"), archive.namelist()):
        with archive.open(name) as part:
            if not (corner := _DIMENSION.search(part.read(4096))):
                continue
        width = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(corner[1])))
        if width * int(corner[2]) > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"A sheet can span at most {limits.MAX_SHEET_CELLS:,} cells; one in {source} "
                f"reaches to {(corner[1] + corner[2]).decode()}. Delete the rows and columns "
                "beyond the table, or save it as CSV."
            )


def _chosen_sheet(book: CalamineWorkbook, source: Source, choice: str) -> _Sheet:
    names = book.sheet_names
    known = {str(k): name for k, name in enumerate(names, 1)}
    known |= {name.strip().casefold(): name for name in names}
    if (name := known.get(choice.strip().casefold())) is None:
        raise InputError(
            f"{source} has no sheet {choice!r}; it has {text.listed(names)}. Give "
            f"{option('sheet')} one of these, or its position."
        )
    return _load_sheet(book, name)


def _first_table(book: CalamineWorkbook, wanted: Sequence[str]) -> _Sheet:
    """Return the first visible sheet that names the wanted columns and is not a short summary."""
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    heights, with_names = {}, {}
    for name in visible or book.sheet_names:
        sheet = _load_sheet(book, name)
        if len(book.sheet_names) == 1:
            return sheet
        heights[name], head = sheet.cells.height, islice(_rows(sheet), HEAD_ROWS)
        if any(count_named(cells, wanted) >= len(set(wanted)) for _, cells in head):
            with_names[name] = heights[name]
    heights = with_names or heights
    enough = max(heights.values()) / 2
    return _load_sheet(book, next(name for name in heights if heights[name] >= enough))


def _load_sheet(book: CalamineWorkbook, name: str) -> _Sheet:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # The library reads none from an ods file.
        return _Sheet(book.get_sheet_by_name(name, load_merged_cells=False), merged=[])
    return _Sheet(sheet, sheet.merged_cell_ranges)


def _rows(sheet: _Sheet) -> Iterator[Row]:
    """Yield rows in which a cell that is merged downwards stands in each row that it spans."""
    start, end = sheet.cells.start, sheet.cells.end
    if start is None or end is None:  # The sheet is empty.
        return
    repeats: dict[int, list[int]] = {}
    for (top, left), (bottom, _) in sheet.merged:
        for row in range(top + 1, min(bottom, end[0]) + 1):
            repeats.setdefault(row, []).append(left - start[1])
    above: list[str] = []
    for row, values in enumerate(sheet.cells.iter_rows()):
        cells = list(map(_as_text, values))
        for j in repeats.get(row, ()):
            if 0 <= j < len(cells):
                cells[j] = above[j]
        yield row + 1, (above := cells)


def _as_text(value: Any) -> str:
    """Spell a cell as a spreadsheet would in a CSV file, but a number in full and beyond doubt."""
    if isinstance(value, float):
        digits = repr(value).removesuffix(".0")
        return digits + "0" if digits[-4:-3] == "." and _LIKE_THOUSANDS.match(digits) else digits
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
        sign = "-" * (value < timedelta(0))
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(
            ".000"
        )
    return str(value).upper() if isinstance(value, bool) else str(value)
