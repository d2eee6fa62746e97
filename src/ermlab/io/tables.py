"""CSV and Parquet files as tables of numbers and text."""

import csv
import difflib
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import polars as pl

from ermlab.core.arrays import Array, Ints
from ermlab.core.errors import InputError
from ermlab.core.files import write_file
from ermlab.io.delimited import read_grid
from ermlab.preprocessing.encoder import is_gap

Kind = Literal["number", "text"]

_GAPS = ["", "na", "n/a", "#n/a", "nan", "null", "\\n", "?"]
_NUMBER_GAPS = [*_GAPS, "none", "-", "."]  # In a column of text these may well be categories.
# Also with separators, a currency, an accountant's minus, or a unit: 1.234,5 or ($12) or 3.5 kg.
_LIKE_A_NUMBER = (
    r"^[-+−$€£(]{0,3}\s?\d[\d.,'\s]*(?:[eE][-+]?\d+)?\s?[-)%€]?$"
    r"|^[-+−]?\d+[.,]\d+\s?[^\d\s]{1,5}$|^[-+−]?\d+\s(?:[kmcµ]?[gmls]|lbs?|ft|in|°[CF])$"
)
PANDAS_INDEX = r"^__index_level_\d+__$"
PARQUET_SUFFIXES = ".parquet", ".pq"
_WHOLE = r"^-?(?:0|[1-9]\d{0,14})(?:\.0*)?$"
_FORMULA = re.compile(r"[=@\t\r]|[-+](?![\d.]*$)")
_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Table:
    """Cells as they were saved. `row_numbers` are those that a spreadsheet shows."""

    path: Path
    cells: pl.DataFrame
    row_numbers: Ints
    n_unnamed: int = 0

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def names(self) -> list[str]:
        return self.cells.columns

    def take(self, rows: Ints) -> Self:
        """Return the rows at these positions."""
        return replace(self, cells=self.cells[rows], row_numbers=self.row_numbers[rows])

    def find(self, name: str) -> str:
        """Return the name of the column that is called `name`, in any letter case."""
        if name in self.names:
            return name
        alike = [known for known in self.names if known.casefold() == name.strip().casefold()]
        if len(alike) == 1:
            return alike[0]
        shown = ", ".join(map(repr, self.names[:_NAMES_SHOWN]))
        if len(self.names) > _NAMES_SHOWN:
            shown += f" and {len(self.names) - _NAMES_SHOWN:,} more"
        close = alike or difflib.get_close_matches(name, self.names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "Its first row must name the columns."
        raise InputError(f"{self.path} has no column {name!r}; it has {shown}. {hint}")

    def kind(self, name: str, *, labels: bool = False) -> Kind:
        """Return "number" if most cells look like numbers, so that a stray one gets noticed.

        Class `labels` keep their spelling: they are numbers only if all are plain whole ones.
        """
        if labels:
            return "number" if self._text(name, _GAPS).str.contains(_WHOLE).all() else "text"
        if self._cells(name).dtype.is_numeric():
            return "number"
        cells = self._text(name, _NUMBER_GAPS).drop_nulls()
        others = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
        n_words = len(others) - others.str.contains(_LIKE_A_NUMBER).sum()
        return "number" if 2 * n_words <= len(cells) else "text"

    def column(self, name: str, kind: Kind) -> Array:
        """Return floats with NaN for a gap, or an object array of text with None for a gap."""
        if kind == "text":
            return self._text(name, _GAPS).to_numpy()
        cells = self._cells(name)
        if not cells.dtype.is_numeric():
            cells = self._text(name, _NUMBER_GAPS)
        values = cells.cast(pl.Float64, strict=False)
        wrong = (cells.is_not_null() & values.is_null()) | values.is_infinite().fill_null(False)
        if wrong.any():
            rows = wrong.arg_true().to_numpy()
            first = int(rows[self.row_numbers[rows].argmin()])
            raise InputError(
                f"Column {name!r} of {self.path} must hold finite numbers; row "
                f"{self.row_numbers[first]} has {cells[first]!r}. Write numbers like 1234.5, with "
                "a decimal point and no units or separators, and leave unknown cells empty."
            )
        return values.to_numpy()

    def filled(self, name: str, kind: Kind) -> Array:
        """Return a column that must have no gaps."""
        values = self.column(name, kind)
        self._refuse_gaps(name, is_gap(values))
        return values

    def spelled(self, name: str) -> Array:
        """Return a column of names, in which only an empty cell is a gap: NA may be a region."""
        return self._text(name, [""]).to_numpy()

    def groups(self, name: str) -> Array:
        """Return the text that names each row's group."""
        names = self.spelled(name)
        self._refuse_gaps(name, is_gap(names))
        return names.astype(str)

    def _refuse_gaps(self, name: str, gaps: Array) -> None:
        if gaps.any():
            raise InputError(
                f"Column {name!r} of {self.path} must have a value in every row; it lacks one in "
                f"{gaps.sum():,}, first in row {self.row_numbers[gaps].min()}. Fill them in: "
                "leaving such rows out would bias the result."
            )

    def _cells(self, name: str) -> pl.Series:
        return self.cells[name].alias("cells")  # polars would take a name like ^a$ for a pattern.

    def _text(self, name: str, gaps: list[str]) -> pl.Series:
        try:
            cells = self._cells(name).cast(pl.String).str.strip_chars()
        except pl.exceptions.PolarsError:
            raise InputError(
                f"Column {name!r} of {self.path} must hold numbers or text; it holds "
                f"{self._cells(name).dtype}. Leave it out with --drop."
            ) from None
        return cells.set(cells.str.to_lowercase().is_in(gaps).fill_null(False), None)


def read_table(path: Path, *, keep_empty: bool = False) -> Table:
    """Read a Parquet file, or UTF-8 text with a header and commas, semicolons, tabs or bars.

    With `keep_empty`, a row of empty cells above the last filled one is a row of gaps.
    """
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Give the path of a CSV or Parquet file.")
    is_parquet = path.suffix.lower() in PARQUET_SUFFIXES
    try:
        if is_parquet:
            cells = pl.read_parquet(path, glob=False)
            named = cells.select(pl.exclude(PANDAS_INDEX))
            return Table(path, named, np.arange(1, len(cells) + 1), cells.width - named.width)
        return _read_text(path, keep_empty)
    except (pl.exceptions.PolarsError, csv.Error) as error:
        form = "Parquet" if is_parquet else "CSV in UTF-8, with the column names in its first row"
        cause = str(error).splitlines()[0].rstrip(".")
        raise InputError(f"{path} cannot be read: {cause}. Save it as {form}.") from None


def write_column(path: Path, name: str, values: Array) -> None:
    """Write a CSV file of one column. Text that a spreadsheet would run gets a leading '."""
    cells = values.astype(float).tolist() if values.dtype.kind == "f" else values.tolist()
    cells = [
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells
    ]
    write_file(path, pl.DataFrame({name: cells}).write_csv().encode())


def _read_text(path: Path, keep_empty: bool) -> Table:
    grid, n_blank, blank_lines = read_grid(path)
    filled = grid.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    rows = filled.arg_true().to_numpy()
    if not rows.size:
        raise InputError(f"{path} is empty. Give a table with a row of column names.")
    if keep_empty:
        rows = np.arange(rows[0], rows[-1] + 1)
        rows = rows[~np.isin(rows + 1 + n_blank, blank_lines)] if grid.width > 1 else rows
    names = [(name or "").strip() for name in grid.row(int(rows[0]))]
    if twice := [name for name, times in Counter(names).items() if name and times > 1]:
        raise InputError(f"Column names must differ; {path} has {twice[0]!r} twice. Rename one.")
    columns = list(zip(names, grid[rows[1:]].iter_columns(), strict=True))
    n_unnamed = sum(not name and cells.is_not_null().any() for name, cells in columns)
    named = pl.DataFrame({name: cells for name, cells in columns if name})
    return Table(path, named, rows[1:] + 1 + n_blank, n_unnamed)
