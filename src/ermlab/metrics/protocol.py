"""What a metric is, and what it is computed from."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol, Self

import numpy as np

from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.task import Output
from ermlab.core.validation import Seed


@dataclass(frozen=True, kw_only=True, eq=False)
class EvalSet:
    """Checked truths and predictions of one model, row by row. `inputs.read_eval_set` makes one.

    Attributes
    ----------
    truth, predicted : array
        What these hold depends on the output that the metric takes. For numbers, both are floats.
        Otherwise `truth` is the position of each row's class among `n_classes`, and of two classes
        the second is the positive one. `predicted` then holds such positions too, a column of
        probabilities for each class, or a score for the positive class.
    groups : array of int, optional
        The number of each row's group, from 0. Without it, each row is independent.
    name, columns : str, tuple of str
        What messages call the predictions, and the table's columns that they came from.
    assumptions, findings : tuple
        What the reading of these rows rests on, and what a user should know of it.
    """

    truth: Array
    predicted: Array
    n_classes: int = 0
    groups: Ints | None = None
    name: str = "y_pred"
    columns: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Ints | slice) -> Self:
        """Return some of the rows, such as a segment, without the findings on all of them."""
        groups = (
            None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        )
        truth, predicted = self.truth[rows], self.predicted[rows]
        return replace(self, truth=truth, predicted=predicted, groups=groups, findings=())

    @property
    def unit(self) -> str:
        """What is independent."""
        return "row" if self.groups is None else "group"

    @property
    def n_units(self) -> int:
        return len(self) if self.groups is None else int(self.groups.max(initial=-1)) + 1

    @property
    def row_weights(self) -> Floats | None:
        """The weights under which each group counts the same."""
        return None if self.groups is None else 1 / np.bincount(self.groups)[self.groups]

    def refuse_groups(self, name: str, why: str) -> None:
        if self.groups is not None:
            raise InputError(
                f"The {name} has no bound with groups, since it {why}. Keep one row of each group, "
                "chosen at random, or use a metric that is a mean over rows."
            )

    def unit_means(self, values: Array) -> Floats:
        """Return the mean of each independent unit's values, from one value per row."""
        if self.groups is None:
            return values
        return np.bincount(self.groups, values) / np.bincount(self.groups)


@dataclass(frozen=True)
class BoundOptions:
    """The probability with which each side may fail, the bound's name, and any seed.

    With `in_order`, the rows are in time order and need not be independent. `certify_rows` then
    bounds the metric on these past rows, and does not call the metric's own `bounds`.
    """

    delta: float
    method: str
    random_state: Seed
    in_order: bool = False


@dataclass(frozen=True)
class Interval:
    """Bounds on a true value, the method that gave them, and its seed if it used one.

    Attributes
    ----------
    lower_trim, upper_trim : float
        The share of cases that each bound leaves out: those that would push the value beyond it or,
        with `trims_extremes`, the most extreme in either direction.
    trimmed : (bound, share), optional
        Beside untrimmed bounds, the trimmed one on the unfavourable side. It holds on its own.
    """

    lower: float
    upper: float
    method: str
    seed: int | None = None
    lower_trim: float = 0.0
    upper_trim: float = 0.0
    trims_extremes: bool = False
    trimmed: tuple[float, float] | None = None


class Metric(Protocol):
    """A measure of how good a model is, with bounds on its true value.

    A metric is a frozen dataclass that inherits from this one. It must give `takes`,
    `higher_is_better`, `name`, `limits`, `value` and `bounds`; the rest have defaults.
    """

    takes: ClassVar[Output]
    higher_is_better: ClassVar[bool]
    group_qualifier: ClassVar[str] = ""  # What must follow the name where rows come in groups.
    options: ClassVar[tuple[str, ...]] = ()  # The fields that users may set, such as `y_range`.

    @property
    def name(self) -> str:
        """What is measured, in words that can follow "the true"."""

    @property
    def qualifier(self) -> str:
        """What must follow the name wherever a bound is stated, such as a clipping."""
        return ""

    def limits(self, n_classes: int) -> tuple[float, float]:
        """Return the least and the largest value that the metric can take on any rows."""

    def value(self, rows: EvalSet) -> float:
        """Return the metric on these rows."""

    def bounds(self, rows: EvalSet, how: BoundOptions) -> Interval:
        """Return bounds on the true value. Each may fail with probability `how.delta`."""

    def difference_bounds(self, rows: EvalSet, other: EvalSet, how: BoundOptions) -> Interval:
        """Return bounds on one model's true value minus another's, on the same rows.

        The default subtracts two intervals at δ/2 each. Pairing the rows is usually much tighter.
        """
        half = replace(how, delta=how.delta / 2)
        ours, theirs = self.bounds(rows, half), self.bounds(other, half)
        lower = math.nextafter(ours.lower - theirs.upper, -math.inf)
        upper = math.nextafter(ours.upper - theirs.lower, math.inf)
        return replace(ours, lower=lower, upper=upper)

    def baseline(self, rows: EvalSet) -> float | None:
        """Return the metric of the best constant prediction on these rows, if that is known."""
        return None

    def terms(self, rows: EvalSet) -> dict[str, float]:
        """Return other measured values that a reader needs beside this one, by their names."""
        return {}

    def assumptions(self) -> tuple[str, ...]:
        """Return what the bounds rest on, apart from independent rows."""
        return ()

    def findings(self, rows: EvalSet) -> list[Finding]:
        """Return what a user should know of the metric on these rows."""
        return []
