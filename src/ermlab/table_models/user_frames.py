"""A table as its user has it: the frame that they passed, or what pandas reads from their file.

ermlab's own reading only says where the table is in the file, so that the rows are the same. No
cell is cleaned.

The user's `na` and `text` reach pandas as `na_values` and `dtype=str`, and blanks before the file's
names as `skipinitialspace`. An audit falls back on a plain reading if a fitted model fails with
those, or fits the training rows clearly better without. A pipe's cells come trimmed.
"""

import io
import re
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

import polars as pl
from bs4 import UnicodeDammit

from ermlab.tables.grid import Grid, position_name
from ermlab.tables.parsing.cells import plain_name
from ermlab.tables.readers import files, parquet


class Cells(Enum):
    """How pandas is told to read the cells of a file."""

    AS_OPTIONS_SAY = auto()  # With the user's `na` and `text`.
    SKIPPING_BLANKS = auto()  # With those, and with `skipinitialspace`.
    PLAIN = auto()


@dataclass(frozen=True, eq=False)
class FileFrame:
    """A file that pandas reads when a model first needs it, with a row for each of the `grid`."""

    grid: Grid
    decimal: str
    text: frozenset[str]
    _frames: dict[Cells, Any] = field(default_factory=dict)

    @property
    def is_piped(self) -> bool:
        """Whether the bytes are gone, and with them any blanks around the cells."""
        path = self.grid.source.location
        return not (isinstance(path, Path) and (path.is_file() or path.is_dir()))

    def read(self, cells: Cells) -> Any:
        """Return the pandas frame, or None if pandas is missing or does not find the same rows."""
        if cells not in self._frames:
            self._frames[cells] = None
            # Blanks before a quote split a cell in two, unless they are skipped.
            for skips in sorted({cells is Cells.SKIPPING_BLANKS, True}):
                with suppress(Exception), ExitStack() as stack:  # Each engine has its own errors.
                    if len(frame := self._read(stack, cells, skips)) == len(self.grid.lines):
                        self._frames[cells] = frame
                        break
        return self._frames[cells]

    def _read(self, stack: ExitStack, cells: Cells, skip_blanks: bool) -> Any:
        import pandas

        grid, source = self.grid, self.grid.source
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        warnings.simplefilter("error", pandas.errors.ParserWarning)  # It has cut off cells.
        if self.is_piped:
            trimmed = pl.DataFrame(dict(grid.columns))
            if source.is_typed:
                return trimmed.to_pandas()
            written = trimmed.write_csv(include_header=grid.has_header)
            return self._with_options(
                cells, lambda **how: pandas.read_csv(io.StringIO(written), **how)
            )
        if (path := Path(source.location)).is_dir():
            parts = [str(part.file) for part in parquet.find_parts(path)[0]]
            return _with_index(pandas.read_parquet(parts))
        file, form = files.unpack(stack.enter_context(path.open("rb")), source, stack)
        if not source.has_lines:
            file = files.on_disk(file, source, stack)
            if form != "workbook":
                read = pandas.read_feather if form == "Feather" else pandas.read_parquet
                return _with_index(read(file))
            book = stack.enter_context(pandas.ExcelFile(file, engine="calamine"))
            sheet = next(name for name in book.sheet_names if source.form.endswith(repr(name)))
            kept = {grid.header_line, *grid.lines.tolist()}
            frame = self._with_options(
                cells, lambda **how: book.parse(sheet, skiprows=lambda k: k + 1 not in kept, **how)
            )
            return frame.loc[:, frame.notna().any().cummax()]  # Without the sheet's left margin.
        encodings = [source.options.encoding or "utf-8", "cp1252", "latin-1"]
        text = UnicodeDammit(file.read(), user_encodings=encodings).unicode_markup or ""
        lines = io.StringIO(text.replace("\ufeff", ""), newline="")
        if form == "JSON Lines":
            as_text = {} if cells is Cells.PLAIN else dict.fromkeys(self.text, str)
            return pandas.read_json(lines, lines=True, dtype=as_text or True)
        first = grid.header_line or grid.lines[0]
        spare = {line for some in grid.left_out.values() for line in some}
        table = "".join(line for k, line in enumerate(lines, 1) if k >= first and k not in spare)
        layout = {
            "sep": r"\s+" if source.sep == " " else source.sep,
            "skipinitialspace": skip_blanks,
            "index_col": None if position_name(1) in grid.unnamed else False,  # R's row names.
        }
        return self._with_options(
            cells, lambda **how: pandas.read_csv(io.StringIO(table), **layout, **how)
        )

    def _with_options(self, cells: Cells, read: Any) -> Any:
        """Call one of pandas' readers with the options that the user gave for the cells."""
        how = {"header": 0 if self.grid.has_header else None, "decimal": self.decimal}
        if cells is Cells.PLAIN:
            return read(**how)
        labels = list(read(nrows=1, **how).columns) if self.text else []
        as_text = {labels[j]: str for name in self.text if (j := find(name, labels)) is not None}
        missing = list(self.grid.source.options.na)
        return read(na_values=missing, dtype=as_text or None, **how)


def find(name: str, labels: Sequence[Any]) -> int | None:
    """Return the position among a frame's `labels` of the column that ermlab calls `name`."""
    for spell in (str, plain_name):
        if len(found := [j for j, own in enumerate(labels) if spell(str(own)) == spell(name)]) == 1:
            return found[0]
    if (place := re.search(r"(?:^| \()column (\d+)\)?$", name)) and int(place[1]) <= len(labels):
        return int(place[1]) - 1
    return found[0] if found else None


def _with_index(frame: Any) -> Any:
    """Make columns of a stored index that has names, as ermlab does."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(named) if named else frame
