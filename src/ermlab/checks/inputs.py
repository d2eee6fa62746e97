"""What the checks see of a run."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ermlab.core import rows
from ermlab.core.arrays import Array, Bools, Floats, Ints
from ermlab.tables.columns import Column


@dataclass(frozen=True, kw_only=True, eq=False)
class CheckInput:
    """The rows of a run, in the order of their file. Any test table follows the training table.

    A random split is not part of it, so no finding depends on the seed of the run.

    Attributes
    ----------
    columns : mapping
        All columns but the truth, whether a model reads them or not.
    y : array, optional
        The truths, with classes as 0, 1, 2 and so on. Scores have none.
    inputs : sequence of str
        The columns that a model learns from. There are none in a table of predictions.
    predictions, named : collection of str
        The columns that are scored, and those to which an option gives another role.
    groups, times : array, optional
        Each row's independent unit, and its time. With times, `groups` are the series.
    n_train : int or None
        How many rows come before the tested ones, or None if `tested_share` of all are drawn.
    losses : array, optional
        The model's error on each row, in any unit. It is NaN where a row was not tested.
    unweighted : bool
        Whether the run takes sample weights, and was given none.
    is_positive : array, optional
        Which tested rows are positive, if the user has stated their true share.
    is_labelled : array, optional
        Beside a judge's scores: which rows people have scored too.
    refits : callable, optional
        For a model that came fitted: yields its losses on the test table, then those of refits.
    options : collection of str, optional
        The options that a finding may advise, if the caller lacks some of an audit's.
    remedy : str
        What to do about dependent rows if it has none that helps.
    """

    columns: Mapping[str, Column]
    y: Floats | None = None
    target: str = "the target"
    has_classes: bool = False
    inputs: Sequence[str] = ()
    predictions: Collection[str] = ()
    named: Collection[str] = ()
    groups: Ints | None = None
    times: Floats | None = None
    n_train: int | None = 0
    tested_share: float = 1.0
    losses: Floats | None = None
    unweighted: bool = False
    is_positive: Bools | None = None
    is_labelled: Bools | None = None
    refits: Callable[[], Iterator[tuple[str, Floats]]] | None = None
    options: Collection[str] | None = None
    remedy: str = ""
    _numbers: dict[str, Floats] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.y if self.y is not None else next(iter(self.columns.values())).values)

    @property
    def truth(self) -> Floats:
        assert self.y is not None
        return self.y

    @property
    def has_test_table(self) -> bool:
        """Whether the tested rows are a table of their own, and no later part of a backtest."""
        return bool(self.n_train) and self.times is None

    @property
    def others(self) -> list[str]:
        """The columns to which no option gives a role."""
        return [name for name in self.columns if name not in {*self.named, *self.predictions}]

    def takes(self, option: str) -> bool:
        return self.options is None or option in self.options

    def numbers(self, name: str) -> Floats:
        """Return a column as numbers, with text as its rank among the distinct texts."""
        if name not in self._numbers:
            self._numbers[name] = rows.as_ranks_if_text(self.columns[name].values)
        return self._numbers[name]

    @cached_property
    def tested(self) -> Self:
        """The tested rows alone, as a table of predictions."""
        if not self.n_train:
            return self
        at = slice(self.n_train, None)
        return replace(
            self,
            columns={name: column.take(at) for name, column in self.columns.items()},
            y=self.truth[at],
            inputs=(),
            groups=None if self.groups is None else rows.codes_of(self.groups[at]),
            n_train=0,
            losses=None if self.losses is None else self.losses[at],
        )

    @cached_property
    def compared(self) -> list[str]:
        """The columns in which a copy equals its original: all but row numbers and timestamps."""
        names = list(self.inputs or self.columns)
        kept = [name for name in names if not self._is_serial(name)]
        return kept if len(kept) >= min(2, len(self.inputs)) else names

    @cached_property
    def input_hashes(self) -> Array:
        return rows.row_hashes([np.zeros(len(self)), *map(self.numbers, self.compared)])

    @cached_property
    def hashes(self) -> Array:
        """A hash of each row's `compared` columns and its truth."""
        return self.input_hashes + (0 if self.y is None else rows.cell_hashes(self.y, -2))

    @cached_property
    def units(self) -> Ints:
        """The independent unit of each row, as the user has declared it."""
        return (
            np.arange(len(self)) if self.groups is None or self.times is not None else self.groups
        )

    def distinct(self, at: Ints) -> Ints:
        """Return the rows without copies, unless columns are so coarse that rows must repeat."""
        return at[rows.first_of_each(self.hashes[at])] if self.repeats_by_chance < 0.01 else at

    @cached_property
    def repeats_by_chance(self) -> float:
        """How many other rows would equal a row, on average, if the columns were independent."""
        at = rows.at_most(np.arange(len(self)), 5000)
        columns = [*([] if self.y is None else [self.y]), *map(self.numbers, self.compared)]
        shares = (np.unique(values[at], return_counts=True)[1] / len(at) for values in columns)
        return len(self) * float(np.prod([p @ p for p in shares]))

    def _is_serial(self, name: str) -> bool:
        """Return whether a column holds dates or whole numbers that never repeat."""
        values, kind = self.numbers(name)[: self.n_train or None], self.columns[name].kind
        may_count = kind == "date" or (kind == "number" and rows.are_whole(values))
        return bool(self.inputs) and may_count and len(np.unique(values)) == len(values)
