"""The cells of a table, and where they came from."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import polars as pl

from ermlab.core import text
from ermlab.core.arrays import Ints
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.tables.options import ReadOptions

_LINES_SHOWN = 5


@dataclass(frozen=True)
class EvalLog:
    """What the log of an evaluation harness says of its own columns, and of its run.

    `item` names each question, and `filters` the ways in which an answer was extracted. Of the
    `scores`, the `shares` lie between 0 and 1 by their definition.
    """

    item: str
    scores: Sequence[str]
    shares: Sequence[str]
    model: str | None
    task: str | None
    filters: str | None = None


@dataclass(frozen=True)
class Source:
    """A file's path or a frame's name, the options for reading it, and its `form` in words.

    Only delimited text has a `sep`, and a frame has no `sha256`. `wanted` and `keeps_empty_rows`
    are what `read_table` was asked for.
    """

    location: Path | str
    options: ReadOptions
    form: str = ""
    sep: str | None = None
    is_typed: bool = False
    has_lines: bool = False
    findings: Sequence[Finding] = ()
    sha256: str | None = None
    joined_sha256: str | None = None
    wanted: Sequence[str] = ()
    keeps_empty_rows: bool = False
    log: EvalLog | None = None

    def __str__(self) -> str:
        return str(self.location)

    @property
    def is_file(self) -> bool:
        return self.sha256 is not None

    def noting(self, *findings: Finding) -> Self:
        return replace(self, findings=(*self.findings, *findings))

    def places(self, lines: Sequence[int] | Ints) -> str:
        """Return "line 4", or "rows 4, 7 and 9", as an editor or a spreadsheet counts them."""
        shown = list(map(str, sorted(lines)[:_LINES_SHOWN]))
        if len(lines) > len(shown):
            shown.append(f"{len(lines) - len(shown):,} more")
        unit = "line" if self.has_lines else "row"
        return f"{unit}{'s' if len(lines) > 1 else ''} {text.joined(shown)}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Grid:
    """Columns of cells by name, with each row's line in the file.

    `left_out` holds the lines that are no rows, under the reason. Every series is called "cells",
    since polars would take a name like ^a$ for a pattern. The `unnamed` columns are no features
    unless an option names them: an index, or the fields within another column. `aliases` are other
    names of columns.
    """

    source: Source
    columns: Mapping[str, pl.Series]
    lines: Ints
    has_header: bool = True
    header_line: int | None = None
    left_out: Mapping[str, Sequence[int]] = field(default_factory=dict)
    unnamed: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)

    @property
    def n_filled_columns(self) -> int:
        """How many columns there are up to the last that is not empty."""
        filled = (j for j, cells in enumerate(self.columns.values(), 1) if (cells != "").any())
        return max(filled, default=0)

    @property
    def description(self) -> str:
        if self.header_line is not None:
            return f"{self.source.form}, with the names in {self.source.places([self.header_line])}"
        return self.source.form if self.has_header else f"{self.source.form}, with no row of names"

    @property
    def findings(self) -> list[Finding]:
        """What a user should know of the guesses that were made."""
        findings = list(self.source.findings)
        if not self.has_header and self.source.options.header is None:
            message = "The first row looks like data, so columns are named by their position."
            message += f" If it holds names, pass {option('header', True)}."
            findings.append(Finding("file_format", message))
        return findings + [
            Finding("rows_left_out", f"Left out: {self.source.places(lines)} ({why}).")
            for why, lines in self.left_out.items()
        ]

    def sha256(self, names: Iterable[str]) -> str:
        """Return the hash of the file's bytes or, for a frame, of the named columns as CSV."""
        if self.source.sha256 is not None:
            return self.source.sha256
        frame = pl.DataFrame({name: self.columns[name].cast(pl.String) for name in names})
        return hashlib.sha256(frame.write_csv().encode()).hexdigest()


def position_name(position: int) -> str:
    """Return the name of a column in a table without a header, counted from 1."""
    return f"column {position}"
