"""The parser of a table's columns. All rows together decide how numbers and dates are written."""

from functools import cache, cached_property
from typing import NoReturn

import numpy as np
import polars as pl

from ermlab.core.arrays import Bools
from ermlab.core.errors import InputError
from ermlab.core.options import has_read_options, option, pass_or_convert
from ermlab.tables.columns import Column
from ermlab.tables.grid import Grid
from ermlab.tables.options import DATE_ORDERS
from ermlab.tables.parsing.cells import MISSING_VALUES
from ermlab.tables.parsing.dates import date_readings, from_temporal, parse_dates, parse_times
from ermlab.tables.parsing.kinds import Kind
from ermlab.tables.parsing.numbers import LIKE_A_NUMBER, NumberFormat, decimal_votes

_CLEARLY_A_POINT = r"\d\.(?:\d{0,2}|\d{4,})$|^-?0\.|\d{4}\.|\d[eE]"


class ColumnParser:
    """Finds each column's format when it is first needed, so an unused column cannot fail.

    With `doubt_points`, a file like this one had decimal commas, so 1.234 alone settles nothing.
    """

    def __init__(self, grid: Grid, *, doubt_points: bool = False) -> None:
        self._grid, self._source, self._doubt_points = grid, grid.source, doubt_points
        self.parsed, self.plain = cache(self._parse), cache(self._plain_floats)

    def text(self, name: str, cells: pl.Series, missing: tuple[str, ...]) -> pl.Series:
        """Return cells as text, with null for those in `missing` and in the option `na`."""
        if self._source.is_typed or cells.dtype != pl.String:
            try:
                cells = cells.cast(pl.String).str.strip_chars()
            except pl.exceptions.PolarsError:
                raise InputError(
                    f"Column {name!r} of {self._source} must hold numbers, dates or text; it "
                    f"holds {cells.dtype}. Convert it, or leave it out."
                ) from None
        spellings = [*missing, *(cell.strip().lower() for cell in self._source.options.na)]
        return cells.set(cells.str.to_lowercase().is_in(spellings).fill_null(False), None)

    def _dates(self, name: str, usual: str | None) -> tuple[pl.Series, str]:
        """Return days, and the order of day and month. If the cells leave it open, the `usual`."""
        cells = self._whole(name)
        if order := self._source.options.dates:
            return parse_dates(cells, order), order
        (order, first), *others = (readings := date_readings(cells, usual)).items()
        if usual in readings and usual != "ymd":  # 2024-01-31 does not tell what 03-04-24 is.
            return readings[usual], usual
        if rivals := {other: days for other, days in others if not days.equals(first)}:
            differ = first.ne_missing(next(iter(rivals.values())))
            words = " or ".join(DATE_ORDERS[order] for order in (order, *rivals))
            options = " or ".join(option("dates", order) for order in (order, *rivals))
            advice = pass_or_convert(f"Pass {options}.", to="dates")
            self._refuse(name, differ, f"may be {words}. {advice}")
        return first, "ymd" if others else order

    def _times(self, name: str, usual: str | None) -> tuple[pl.Series, str]:
        """Return hours, and their form for `TimeEncoder`. A stopwatch has 59:54, then 1:00:06."""
        hours = parse_times(cells := self._whole(name))
        is_short, is_full = (cells.str.contains(rf"^\d+:\d\d{end}$") for end in ("", r":[\d.]+"))
        is_early = is_full.any() and (hours.filter(is_full) < 4).all()
        late = is_short & (hours > (0 if usual == "stopwatch" else 4 if is_early else 24))
        if late.any() and (is_full.any() or usual in ("stopwatch", "hms")):
            others = "other times" if is_full.any() else "the training times"
            doubt = f"may be minutes and seconds, as {others} have three parts. Give all three."
            self._refuse(name, late, doubt)
        if not is_full.any():
            return hours, "long" if (hours > 24).any() else "hm"
        if usual == "long":
            doubt = "has three parts, but training had two, which may be minutes and seconds."
            self._refuse(name, is_full, f"{doubt} Give the same two.")
        return hours, "stopwatch" if is_early and not is_short.any() else "hms"

    def _whole(self, name: str) -> pl.Series:
        return self.text(name, self._grid.columns[name], MISSING_VALUES)

    def _plain_floats(self, name: str) -> pl.Series | None:
        """Return floats, if every cell is missing or a number as Python writes it."""
        cells = self._grid.columns[name]
        if cells.dtype.is_numeric():
            return cells if cells.dtype == pl.Float32 else cells.cast(pl.Float64)
        if cells.dtype != pl.String:
            return None
        values = cells.cast(pl.Float64, strict=False)
        others = self.text(name, cells.filter(values.is_null()).unique(), MISSING_VALUES)
        return None if others.count() else values

    def _parse(self, name: str, kind: Kind, usual_order: str | None) -> tuple[Column, Bools, str]:
        """Return a whole column, the cells that break a rule and so are NaN, and that rule."""
        written, order, dtype = NumberFormat(), None, self._grid.columns[name].dtype
        if dtype.is_temporal() and kind == ("time" if dtype == pl.Time else "date"):
            values, rule = from_temporal(self._grid.columns[name]), f"{kind}s"
            order = (
                (usual_order or "ymd")
                if kind == "date"
                else "stopwatch"
                if (values < 4).all()
                else "hms"
            )
        elif kind == "time":
            (values, order), rule = self._times(name, usual_order), "times like 18:30"
        elif kind == "date":
            (values, order), rule = self._dates(name, usual_order), "dates like 2024-01-31"
            if order != "ymd":
                rule += f", or with the {DATE_ORDERS[order]}"
                rule += f" ({option('dates')})" if has_read_options() else ""
        else:
            written, plain = self._find_format(name), self.plain(name)
            is_plain = written == NumberFormat()
            values = plain if plain is not None and is_plain else written.parse(self._whole(name))
            example = "12%" if written.is_percentage else f"1234{written.mark}5"
            rule = f"finite numbers like {example}"
        numbers = values.fill_null(np.nan).to_numpy()
        wrong = ~np.isfinite(numbers)
        if wrong.any():
            cells = self._grid.columns[name].filter(wrong)
            wrong[wrong] = self.text(name, cells, MISSING_VALUES).is_not_null()
        if kind == "number" and self._source.options.na:  # -200 is also -200,0.
            codes = pl.Series(list(self._source.options.na)).str.replace(",", ".")
            is_code = np.isin(numbers, codes.cast(values.dtype, strict=False).to_numpy())
            numbers = np.where(is_code, np.nan, numbers)
        return Column(name, kind, numbers, written, order), wrong, rule

    def _find_format(self, name: str) -> NumberFormat:
        cells, chosen = self._grid.columns[name], self._source.options.decimal
        if self.plain(name) is not None:
            if cells.dtype != pl.String or not cells.str.contains(r"\d\.|\.\d").any():
                return NumberFormat()
            may_have_points = chosen != "," or self._source.sep is None  # As a workbook's numbers.
            if may_have_points and cells.head(100).str.contains(_CLEARLY_A_POINT).any():
                return NumberFormat()
        return NumberFormat.of(self._whole(name), chosen or self._decimal_mark(name))

    def _decimal_mark(self, name: str) -> str:
        """Return the mark by the column's own cells, else by other columns or the separator."""
        mark, is_sure, is_open = decimal_votes(cells := self._whole(name))
        grouped = cells.str.contains(r"\." if mark == "," else ",").fill_null(False)
        # One typing error must not rescale a column.
        is_clear = (grouped & is_sure).any() or (grouped & is_open).sum() < max(is_sure.sum(), 2)
        if is_clear if mark else not is_open.any():
            return mark or "."
        elsewhere = {shown for other, shown in self._marks_shown.items() if other != name}
        if len(elsewhere) == 1 and mark in (None, *elsewhere):
            return elsewhere.pop()
        if not (mark or elsewhere or self._doubt_points):
            sep, has_commas = self._source.sep, (grouped & is_open).any()
            # Whoever writes 1.200 for 1.2 writes 950.000 too.
            is_round = sep != "," or cells.filter(is_open).str.ends_with("0").any()
            like_thousands = is_round and cells.str.contains(r"^-?[1-9]\d\d?$").any()
            if sep == "," if has_commas else sep != ";" and not like_thousands:
                return "."
        advice = pass_or_convert(
            f"Pass {option('decimal', 'point')} if one and a half is written 1.5 in this file, and "
            f"{option('decimal', 'comma')} if it is 1,5.",
            to="numbers",
        )
        doubt = f"leaves open what is a decimal mark and what a thousands separator. {advice}"
        self._refuse(name, is_sure if mark else is_open, doubt)

    @cached_property
    def _marks_shown(self) -> dict[str, str]:
        """The decimal mark of each column of numbers that shows one beyond doubt."""
        texts = (name for name, cells in self._grid.columns.items() if cells.dtype == pl.String)
        found = {}
        for name, cells in ((name, self._whole(name).drop_nulls()) for name in texts):
            if 2 * cells.str.contains(LIKE_A_NUMBER).sum() > len(cells):
                mark = decimal_votes(cells)[0]
                if mark == "," or (mark and self._source.sep is not None):
                    found[name] = mark
        return found

    def _refuse(self, name: str, where: pl.Series, doubt: str) -> NoReturn:
        row = where.arg_true()[0]
        cell, place = self._grid.columns[name][row], self._source.places([self._grid.lines[row]])
        cause = f"{cell!r} in {place} {doubt}"
        raise InputError(f"Column {name!r} of {self._source} is ambiguous: {cause}")
