"""Hashes by which a history knows rows again, in another file or beside other predictions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from ermlab.core.arrays import Array, Floats
from ermlab.core.limits import MAX_CLASSES
from ermlab.core.rows import row_hashes
from ermlab.tables.screening import is_named_like_an_identifier
from ermlab.tables.table import Table, readable_columns
from ermlab.workflows.recording import as_codes, digest

_START_ROWS = 100
_MIN_CHANGES = 10  # Among the first rows. With fewer, as when sorted by class, many sets start so.
_DISTINCT_SHARE = 0.95
_COLUMNS_TRIED, _COLUMNS_LOGGED = 30, 3
_SKETCH_SIZE, _MIN_MATCHES = 100, 5
_TRUTHS_ALONE = ""
_RUNS_IN_A_PATTERN, _MIN_PATTERNS_IN_COMMON = 20, 0.15


@dataclass(frozen=True, eq=False)
class TestedRows:
    """The rows that models are tested on, or are split from. They are in any order of `time`.

    `truth` is None for scores. `ignored` are the columns that are known to hold predictions.
    """

    table: Table
    truth: str | None
    time: str | None
    ignored: Collection[str] = ()

    def fingerprint(self) -> dict[str, Any]:
        """Return what the history keeps of these rows."""
        sketches = islice(self._keyed_rows.items(), _COLUMNS_LOGGED)
        return {
            "rows": len(self.table),
            "truths": digest(np.sort(self._truth_hashes)),
            "order": digest(self._truth_hashes),
            "start": self._start(_START_ROWS),
            "patterns": _written(self._patterns),
            "sketches": {name: _written(hashes) for name, hashes in sketches},
        }

    def are_like(self, logged: Mapping[str, Any]) -> bool:
        """Return whether these are the rows of a fingerprint, a part of them, or more of them.

        In doubt they are: that only widens the bounds.
        """
        if _share_in_common(_read(logged["patterns"]), self._patterns) >= _MIN_PATTERNS_IN_COMMON:
            return True
        sketches = {name: _read(sketch) for name, sketch in logged["sketches"].items()}
        chance = float(
            ((np.unique(self._truths, return_counts=True)[1] / len(self.table)) ** 2).sum()
        )
        # Row numbers recur in every table, and then chance makes some truths agree too.
        if any(
            _share_in_common(sketch, own) >= (1 + chance) / 2
            for sketch in sketches.values()
            for own in self._keyed_rows.values()
        ):
            return True
        ids = filter(is_named_like_an_identifier, sketches.keys() & self._keyed_rows.keys())
        if any(_share_in_common(sketches[name], self._keyed_rows[name]) == 0 for name in ids):
            return False
        start = self._start(min(logged["rows"], _START_ROWS))
        has_same_start = start is not None and start == logged["start"]
        is_unknown = self.truth is None  # Scores alone cannot tell two test sets apart.
        return (
            is_unknown or has_same_start or logged["truths"] == digest(np.sort(self._truth_hashes))
        )

    def codes(self, names: Sequence[str | None]) -> list[Floats]:
        columns = readable_columns(self.table, filter(None, names))
        return [as_codes(column.values) for column in columns]

    @cached_property
    def _truths(self) -> Floats:
        return next(iter(self.codes([self.truth])), np.zeros(len(self.table)))

    @cached_property
    def _truth_hashes(self) -> Array:
        return row_hashes([self._truths])

    @cached_property
    def _patterns(self) -> Array:
        """Sorted hashes of stretches of rows: of where the class changes, or the number turns.

        Most outlast other names for the classes, rounding, new ids, and the loss of a few rows.
        """
        column = next(iter(readable_columns(self.table, filter(None, [self.truth]))), None)
        values = self._truths
        if column and column.kind == "number" and len(np.unique(values)) > MAX_CLASSES:
            values = (np.diff(column.values) > 0).astype(float)
        runs = np.diff(np.flatnonzero(np.diff(values))).astype(float)
        if (n := len(runs) - _RUNS_IN_A_PATTERN) <= 0:
            return np.empty(0, np.uint64)
        hashes = row_hashes(runs[k : k + n] for k in range(_RUNS_IN_A_PATTERN))
        return np.unique(hashes >> np.uint64(32))

    def _start(self, n_rows: int) -> str | None:
        """Return a hash of the first rows, which stay the same while a log grows."""
        first = row_hashes(codes[:n_rows] for codes in [self._truths, *self.codes([self.time])])
        is_telling = self.time is not None or np.count_nonzero(np.diff(first)) >= _MIN_CHANGES
        return digest(first) if is_telling else None

    @cached_property
    def _keyed_rows(self) -> dict[str, Array]:
        """For each column that tells the rows apart: the sorted hashes of its cells and truths."""
        names = [name for name in self.table.names if name not in (self.truth, *self.ignored)]
        names.sort(key=lambda name: (not is_named_like_an_identifier(name), name))
        columns = {_TRUTHS_ALONE: [self._truths]} | {
            n: self.codes([n]) for n in names[:_COLUMNS_TRIED]
        }
        found = {}
        for name, codes in columns.items():
            if codes and len(np.unique(codes[0])) >= _DISTINCT_SHARE * len(self.table):
                found[name] = np.unique(row_hashes([*codes, self._truths]) >> np.uint64(32))
        return found


def _written(hashes: Array) -> str:
    """Return the sketch of sorted hashes, which is the least few."""
    return hashes[:_SKETCH_SIZE].astype(">u4").tobytes().hex()


def _read(sketch: str) -> Array:
    return np.frombuffer(bytes.fromhex(sketch), ">u4")


def _share_in_common(sketch: Array, hashes: Array) -> float:
    """Estimate the share of the smaller of two sets that is in the other, or NaN if too few tell.

    The sketch holds the least hashes of one set, so up to its last one both sets are known in full.
    """
    if len(sketch) == _SKETCH_SIZE:
        hashes = hashes[: hashes.searchsorted(int(sketch[-1]), "right")]
    least = min(len(sketch), len(hashes))
    return np.isin(sketch, hashes).sum() / least if least >= _MIN_MATCHES else np.nan
