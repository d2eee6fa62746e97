"""Arrays and data frames as typed columns, and those as positions among the quantiles."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.blocks import slices
from ermlab.core.errors import InputError
from ermlab.core.frames import as_pandas_or_polars, column_names
from ermlab.core.limits import MAX_INPUTS
from ermlab.kernels.copies import CopiedRowsWarning, without_copies
from ermlab.kernels.ensemble.rows import FEW_CATEGORIES, FIRST_CATEGORY, MISSING, UNKNOWN, Rows
from ermlab.kernels.ensemble.warps import Quantiles
from ermlab.tables.columns import Column, is_missing
from ermlab.tables.encoding import ColumnEncoder, Encoder, TextEncoder, learn_encoder
from ermlab.tables.new_rows import as_in_training, read_features, unknown_values
from ermlab.tables.readers import read_table
from ermlab.tables.schema import Schema, formats_of
from ermlab.tables.screening import why_no_feature

Columns = Mapping[str, Column]

_QUANTILE_ROWS = 20_000
_BLOCK_VALUES = 2**20
_MAX_CATEGORIES = 10_000  # Of one column. Rarer ones are pooled.
_INDICATOR_SHARE, _MAX_INDICATORS = 0.01, 50  # For a column with more than a few categories.


@dataclass(frozen=True, eq=False)
class ParsedColumns:
    """An X that ermlab has read, and whose columns it has chosen. The commands pass this."""

    columns: Columns

    @classmethod
    def of(cls, columns: Columns, encoder: Encoder) -> Self:
        """Return the columns that `encoder` uses."""
        return cls({c.name: columns[c.name] for c in encoder.columns})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).values)


def other_names(X: Any) -> tuple[str, ...] | None:
    """Return a frame's column names if they are not text, since scikit-learn ignores those."""
    names = column_names(X)
    return None if all(isinstance(name, str) for name in names) else tuple(map(str, names))


def frame_columns(X: Any, names: Sequence[str], fitted: "FeatureMap | None") -> Columns:
    """Parse a frame's columns as the commands do or, given what was `fitted`, as in training."""
    before, now = fitted and fitted.other_names, other_names(X)
    if before and now and before != now:
        wanted, found = next(pair for pair in zip(before, now, strict=True) if pair[0] != pair[1])
        raise InputError(
            f"X must have the columns of the fit, in the same order; it has {found} in place of "
            f"{wanted}. Reorder or rename them."
        )
    if column_names(X := as_pandas_or_polars(X)) != list(names):
        if hasattr(X, "set_axis"):
            X = X.set_axis(names, axis=1)
        else:
            X = X.rename(dict(zip(X.columns, names, strict=True)))
    table = read_table(X)
    if fitted is None:
        return {name: table.column(name, table.kind(name)) for name in names}
    columns = read_features(as_in_training(table, fitted.schema), fitted.schema)
    for encoder in fitted.encoder.columns:
        column = columns[encoder.name]
        is_usual_gap = len(table) == 1 and getattr(encoder, "marks_gaps", False)
        if not is_usual_gap and encoder.is_unknown(column.values).all():
            for finding in unknown_values(table.origin, encoder, column):
                warnings.warn(finding.message, stacklevel=5)
    return columns


def array_columns(X: Floats, names: Sequence[str], fitted: "FeatureMap | None") -> Columns:
    """Return an array's columns as numbers, in which NaN is a missing value."""
    for column in () if fitted is None else fitted.encoder.columns:
        if column.kind != "number" or (fitted and column.name in fitted.percentages):
            raise InputError(
                f"X must be a data frame, as in training, since {column.name!r} holds no plain "
                "numbers; got an array. Pass a pandas or polars frame."
            )
    return {name: Column(name, "number", X[:, k]) for k, name in enumerate(names)}


def distinct_rows(columns: Columns, y: Array) -> Ints | None:
    """Return the rows without their copies, if those are many. Identifiers are not compared."""
    used = (c.values for name, c in columns.items() if not why_no_feature(name, c.values))
    return without_copies(used, y)


def rows_to_fit(columns: Columns, y: Array) -> Ints:
    """Return all rows or, with a warning, all but the copies."""
    if (kept := distinct_rows(columns, y)) is None:
        return np.arange(len(y))
    message = (
        f"{len(y) - len(kept):,} of {len(y):,} rows are copies of others, label included, and "
        "would pass for data without noise. The kernel ensemble keeps one of each, so copies add "
        "no weight to a row or a class."
    )
    warnings.warn(message, CopiedRowsWarning, stacklevel=3)
    return kept


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """How typed columns become the positions that the machines take.

    `other_names` are the training frame's column names, if those were not text, and the next
    three fields are those of a `Schema`. The `encoder` knows all categories. With `indicators`,
    only those of that encoder get an input, and each column of three or more also gets a code.
    """

    encoder: Encoder
    quantiles: Quantiles
    other_names: tuple[str, ...] | None = None
    decimal_commas: bool = False
    percentages: tuple[str, ...] = ()
    currencies: tuple[tuple[str, str], ...] = ()
    indicators: Encoder | None = None

    @property
    def schema(self) -> Schema:
        formats = self.decimal_commas, self.percentages, self.currencies
        return Schema("", self.encoder, (), None, *formats)

    @classmethod
    def learn(
        cls, columns: Columns, rows: Ints, names: tuple[str, ...] | None, *, screens: bool
    ) -> Self:
        """Learn from some `rows`, in random order, how to use each column that passes `screens`."""
        full, used, left_out, ascending = [], [], {}, np.sort(rows)
        for name, column in columns.items():
            known = column.take(ascending)
            if screens and (why := why_no_feature(name, known.values)):
                left_out[name] = why
            else:
                full.append(learn_encoder(known, _MAX_CATEGORIES))
                used.append(_with_common_categories(full[-1], known))
        encoder = Encoder(tuple(used), left_out)
        _check_inputs(encoder)
        # The extremes are among the rows, so that even a rare value gets a position of its own.
        sample = [rows[:_QUANTILE_ROWS]]
        if len(rows) > _QUANTILE_ROWS:
            for part in _blocks(encoder, rows):
                block = ascending[part]
                X = _encode(encoder, columns, block)
                sample.append(block[np.union1d(X.argmin(axis=0), X.argmax(axis=0))])
        extremes = _encode(encoder, columns, np.concatenate([rows[:1], *sample[1:]]))
        ends = extremes.min(axis=0), extremes.max(axis=0)
        quantiles = Quantiles.of(np.vstack([_encode(encoder, columns, sample[0]), *ends]))
        formats = formats_of(columns.values())
        return cls(Encoder(tuple(full), left_out), quantiles, names, **formats, indicators=encoder)

    @property
    def coded(self) -> list[TextEncoder]:
        """The text columns that have a code."""
        columns = () if self.indicators is None else self.encoder.columns
        return [c for c in columns if isinstance(c, TextEncoder) and len(c.categories) > 2]

    @property
    def sources(self) -> list[str]:
        """The name of the column behind each column of the positions."""
        inputs = [c.name for c in (self.indicators or self.encoder).columns for _ in c.inputs]
        return inputs + [column.name for column in self.coded]

    def positions(self, columns: Columns, rows: Ints) -> Floats:
        encoder, n_inputs = self.indicators or self.encoder, len(self.quantiles.knots)
        positions = np.empty((len(rows), n_inputs + len(self.coded)), np.float32)
        for part in _blocks(encoder, rows):
            X = _encode(encoder, columns, rows[part])
            positions[part, :n_inputs] = self.quantiles.positions(X)
        for k, column in enumerate(self.coded, n_inputs):
            codes = column.codes(values := columns[column.name].values[rows])
            others = np.where(is_missing(values), MISSING, UNKNOWN)
            positions[:, k] = np.where(codes < 0, others, FIRST_CATEGORY + codes)
        return positions

    def training_rows(self, columns: Columns, rows: Ints, weights: Floats) -> Rows:
        places = {column.name: k for k, column in enumerate(self.coded)}
        owners = [places.get(name, -1) for name in self.sources[: len(self.quantiles.knots)]]
        n_categories = np.array([len(column.categories) for column in self.coded], np.int64)
        positions = self.positions(columns, rows)
        return Rows(positions, weights, self.quantiles, n_categories, np.array(owners))


def _with_common_categories(encoder: ColumnEncoder, column: Column) -> ColumnEncoder:
    """Return the encoder of the categories that deserve an indicator, which is one at least."""
    if not isinstance(encoder, TextEncoder) or len(encoder.categories) <= FEW_CATEGORIES:
        return encoder
    counts = np.bincount(encoder.codes(column.values) + 1)[1:]
    count = np.clip(np.sum(counts >= _INDICATOR_SHARE * len(column.values)), 1, _MAX_INDICATORS)
    common = np.sort(np.argsort(-counts, kind="stable")[:count])
    return encoder.with_only([encoder.categories[k] for k in common])


def _blocks(encoder: Encoder, rows: Ints) -> list[slice]:
    return slices(len(rows), max(1, _BLOCK_VALUES // len(encoder.inputs)))


def _encode(encoder: Encoder, columns: Columns, rows: Ints) -> Floats:
    return encoder.encode({c.name: columns[c.name].take(rows) for c in encoder.columns})


def _check_inputs(encoder: Encoder) -> None:
    if not encoder.columns:
        reasons = "".join(
            f" {name!r} is left out: {why}." for name, why in encoder.left_out.items()
        )
        raise InputError(f"X must have a usable column; it has none.{reasons[:1000]}")
    if (n_inputs := len(encoder.inputs)) > MAX_INPUTS:
        raise InputError(
            f"A model can have at most {MAX_INPUTS:,} inputs, with one for each common category; "
            f"X gives {n_inputs:,}. Choose fewer columns."
        )
