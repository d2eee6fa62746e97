"""Some rows of a grid, whose columns are parsed when they are asked for."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from ermlab.core import text
from ermlab.core.arrays import Array, Bools, Ints, finite
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import option, pass_or_convert
from ermlab.tables.columns import Column, Origin, is_missing
from ermlab.tables.grid import EvalLog, Grid
from ermlab.tables.options import column_name
from ermlab.tables.parser import ColumnParser
from ermlab.tables.parsing import kinds
from ermlab.tables.parsing.cells import MISSING_TEXT, MISSING_VALUES, plain_name
from ermlab.tables.parsing.kinds import Kind

_FEW_STRAYS = 6
_NO_ROW_IS_SPARE = "leaving such rows out would bias the result"


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a grid that `origin` lists. Columns in `as_text` are text as it is spelled."""

    grid: Grid
    parser: ColumnParser
    origin: Origin
    as_text: frozenset[str] = frozenset()

    @classmethod
    def of(cls, grid: Grid) -> Self:
        n_positions = None if grid.has_header else grid.n_filled_columns
        positions = np.arange(len(grid.lines))
        origin = Origin(grid.source, grid.description, n_positions, positions, grid.lines)
        table = cls(grid, ColumnParser(grid), origin)
        return replace(table, as_text=frozenset(table.choose_all(grid.source.options.text)))

    def __len__(self) -> int:
        return len(self.origin)

    @property
    def names(self) -> list[str]:
        return list(self.grid.columns)

    @property
    def log(self) -> EvalLog | None:
        return self.grid.source.log

    def take(self, rows: Ints | slice) -> Self:
        """Return the rows at these positions."""
        return replace(self, origin=self.origin.take(rows))

    def with_columns(self, columns: Mapping[str, pl.Series]) -> Self:
        """Return the table with more columns, or other cells, for all rows of its grid."""
        added = {name: cells.alias("cells") for name, cells in columns.items()}
        grid = replace(self.grid, columns={**self.grid.columns, **added})
        return replace(self, grid=grid, parser=ColumnParser(grid))

    def noting(self, *findings: Finding) -> Self:
        return replace(self, grid=replace(self.grid, source=self.grid.source.noting(*findings)))

    def only(self, name: str) -> Self:
        """Return just one column, which is parsed as in the whole table."""
        return replace(self, grid=replace(self.grid, columns={name: self.grid.columns[name]}))

    def lookup(self, name: str) -> str | None:
        """Return the column called `name`, in any letter case or by an alias, if there is one."""
        if name in self.grid.columns:
            return name
        alike = self._spelled_like(name)
        return self.grid.aliases.get(name, alike[0] if len(alike) == 1 else None)

    def _spelled_like(self, name: str) -> list[str]:
        return [own for own in self.names if plain_name(own) == plain_name(name)]

    def find(self, name: str, positions: int = 0) -> str:
        """Return the column called `name`, or at one of these `positions`."""
        if (found := self.lookup(name)) is not None:
            return found
        if name.isdecimal() and 0 < int(name) <= positions:
            return self.names[int(name) - 1]
        alike = self._spelled_like(name)
        if not alike and self.grid.has_header:
            alike = difflib.get_close_matches(name, self.names, n=1)
        advice = f"Did you mean {alike[0]!r}?" if alike else self._advice_on_names(positions)
        listed = text.listed(self.names) or "none"
        raise InputError(f"{self.origin} has no column {name!r}; it has {listed}. {advice}")

    def choose(self, name: object) -> str:
        """As `find`, but for an option, which gives a position if the table has no header."""
        return self.find(column_name(name), 0 if self.grid.has_header else len(self.names))

    def choose_all(self, given: Sequence[str]) -> list[str]:
        """As `choose`, for a repeated option. A value may also list names with commas between."""
        if (multi := str(tuple(given))) in self.grid.columns:  # One name in a MultiIndex.
            return [multi]
        names = []
        for value in given:
            try:
                names.append(self.choose(value))
            except InputError:
                names += [self.choose(part.strip()) for part in value.split(",")]
        return list(dict.fromkeys(names))

    def kind(self, name: str, *, labels: bool = False) -> Kind:
        """Return what most cells look like, or with `labels` how classes are to be read."""
        if name in self.as_text or self.grid.columns[name].dtype in (pl.Categorical, pl.Enum):
            return "text"
        if labels:
            return kinds.kind_of_labels(self._text(name, MISSING_TEXT))
        if (cells := self.grid.columns[name]).dtype.is_temporal():
            return "time" if cells.dtype == pl.Time else "date"
        if self.parser.plain(name) is not None:  # Where cells have types, 01234 is a code.
            is_code = self.grid.source.sep is None and cells.dtype == pl.String
            return "text" if is_code and cells.str.contains(r"^0\d+$").any() else "number"
        return kinds.kind_of(self._text(name, MISSING_VALUES))

    def holds_booleans(self, name: str) -> bool:
        """Return whether all cells with a value say true or false."""
        if self.parser.plain(name) is not None:
            return False
        words = self._text(name, MISSING_TEXT).drop_nulls().str.to_lowercase()
        return bool(len(words)) and bool(words.is_in(["true", "false"]).all())

    def holds_codes(self, name: str) -> bool:
        """Return whether a column of mostly numbers holds codes that are partly digits."""
        has_words = self.parser.plain(name) is None
        return has_words and kinds.are_codes(self._text(name, MISSING_VALUES))

    def column(
        self,
        name: str,
        kind: Kind,
        date_order: str | None = None,
        *,
        remedies: Collection[str] = ("text", "na"),
    ) -> Column:
        """Return a column of this kind. `date_order` is used if the cells do not settle it.

        An error advises only those options among the `remedies`, which would help the caller.
        """
        if kind == "text":
            missing = ("",) if name in self.as_text else MISSING_TEXT
            return Column(name, kind, _objects(self._text(name, missing)))
        column, wrong, rule = self.parser.parsed(name, kind, date_order)
        if (wrong := wrong[self.origin.positions]).any():
            raise self._stray_cells(column, rule, wrong, remedies)
        return column.take(self.origin.positions)

    def scores(self, name: str) -> Column:
        """Return values of which only the order counts. They may be infinite, or ordered words."""
        cells = self.grid.columns[name]
        plain = cells.to_physical() if cells.dtype == pl.Enum else self.parser.plain(name)
        if plain is None or (cells.dtype != pl.Enum and not plain.is_infinite().any()):
            return self.column(name, "number", remedies=())
        values = finite(plain.cast(pl.Float64).fill_null(np.nan).to_numpy())
        return Column(name, "number", values[self.origin.positions])

    def spelled(self, name: str) -> Column:
        """Return a column of names, in which only an empty cell is missing: NA may be a region."""
        return Column(name, "text", _objects(self._text(name, ("",))))

    def complete(self, column: Column, why: str = _NO_ROW_IS_SPARE) -> Column:
        """Return one of this table's columns, if it has no missing value."""
        if (missing := is_missing(column.values)).any():
            advice = f"Fill them in: {why}."
            if column.kind == "text" and (words := self.spellings(column.name, missing)):
                advice += f" If {words[0]!r} is a class, pass {option('text', column.name)}."
            raise InputError(
                f"Column {column.name!r} of {self.origin} must have a value in every row; it lacks "
                f"one in {self.origin.places(missing)}. {advice}"
            )
        return column

    def spellings(self, name: str, where: Bools) -> list[str]:
        """Return the different cells in some rows, except empty ones and those declared missing."""
        cells = self.take(np.flatnonzero(where))._text(name, ("",))
        return cells.drop_nulls().unique().sort().to_list()

    def _text(self, name: str, missing: tuple[str, ...]) -> pl.Series:
        cells = self.grid.columns[name].rechunk()[self.origin.positions]
        return self.parser.text(name, cells, missing)

    def _advice_on_names(self, positions: int) -> str:
        """Return how the table was read, and the options that would change its column names."""
        if not self.grid.source.is_file:
            return "Name one of these."
        advice = f"It was read as {self.grid.description}."
        if positions:
            advice += f" Give a position from 1 to {positions:,}."
        if not self.grid.has_header:
            advice += f" If it has names, pass {option('header', True)}, and {option('skip_rows')}"
            return f"{advice} for any rows above them."
        names = ["sheet"] if self.grid.source.sep is None else ["sep", "encoding"]
        flags = f"{', '.join(map(option, [*names, 'skip_rows']))} or {option('header', False)}"
        return advice if self.grid.source.is_typed else f"{advice} If that is wrong, pass {flags}."

    def _stray_cells(
        self, column: Column, rule: str, wrong: Bools, remedies: Collection[str]
    ) -> InputError:
        cells, first = self.grid.columns[column.name], self.origin.first(wrong)
        cell = str(cells[int(self.origin.positions[first])])
        strays = cells[self.origin.positions[wrong]]
        others = f", the first of {len(strays):,} such cells" if len(strays) > 1 else ""
        are_few = 2 * strays.n_unique() <= max(len(strays), _FEW_STRAYS)
        remedy = "Correct it." if are_few else "Write each in that way, without units or words."
        advice = []
        if column.kind == "number" and re.fullmatch(r"[-+\d.,]*[.,][\d.,]*", cell):
            advice.append(f"{option('decimal')} sets the decimal mark.")
        if "text" in remedies:
            advice.append(f"If the column holds categories, pass {option('text', column.name)}.")
        if are_few and "na" in remedies:
            advice.append(f"If this cell means a missing value, pass {option('na', cell)}.")
        wanted = f"{column.kind}s, with null for a missing value, or fit it as a categorical"
        otherwise = pass_or_convert(" ".join(advice), to=wanted)
        return InputError(
            f"Column {column.name!r} of {self.origin} must hold {rule}; {self.origin.place(first)} "
            f"has {text.quoted(cell)}{others}. {remedy} {otherwise}".rstrip()
        )


def readable_columns(table: Table, names: Iterable[str]) -> Iterator[Column]:
    """Yield columns that no option asked for, and that must therefore cause no error.

    One with stray cells is text. One that has no text either, such as lists, is passed over.
    """
    for name in names:
        try:
            yield table.column(name, table.kind(name))
        except InputError:
            with suppress(InputError):
                yield table.spelled(name)


def _objects(cells: pl.Series) -> Array:
    """Return text with one form of each accent and blank, and one string for each distinct cell."""
    distinct = cells.drop_nulls().unique()
    codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    spelled = distinct.str.replace_all(r"\p{Zs}", " ").str.normalize("NFC")
    return np.array([*spelled, None], object)[codes]
