"""Checked truths and predictions, and the groups that their rows come in."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ermlab.core.arrays import Array, Bools, Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.labels import Classes
from ermlab.core.limits import MAX_TARGET
from ermlab.core.options import argument, option
from ermlab.core.task import Output
from ermlab.core.validation import check_choice, check_number

_ROUNDING = 1e-12  # Of a sum of weights.
_ROWS_THAT_SHOW_A_WEIGHT = 5


@dataclass(frozen=True, eq=False)
class Groups:
    """The independent units of some rows, such as patients.

    Attributes
    ----------
    codes : array of int
        The number of each row's group, from 0.
    count_alike : bool
        Whether each group has the weight 1. Otherwise each row has.
    max_weight : float or None
        The most that any group can weigh, seen or not. Without it, a bound is approximate.
    weights : array, optional
        Each row's sample weight.
    are_rows : bool
        Whether each row is a unit of its own, as with weights and no groups.
    by_class : ClassSample, optional
        If the rows were sampled by class. `weights` and `max_weight` are then at the prevalence.
    """

    codes: Ints
    count_alike: bool = False
    max_weight: float | None = None
    weights: Floats | None = None
    are_rows: bool = False
    by_class: "ClassSample | None" = None

    @classmethod
    def of(
        cls,
        codes: Ints | None,
        average: str,
        max_weight: Any,
        sizes: Ints | None = None,
        weights: Floats | None = None,
    ) -> Self | None:
        """Return the units as the options describe them, or None for rows that all count the same.

        `sizes` are those of all known groups, if there are more than these rows show. Groups that
        all have the same number of rows, two or more, have it by design. Weights may just happen
        to be equal, so they need `max_weight`.
        """
        count_alike = check_choice(average, argument("average"), ("rows", "groups")) == "groups"
        if codes is None and (count_alike or (max_weight is not None and weights is None)):
            named = option("average", "groups") if count_alike else option("max_weight")
            about = "groups" if count_alike else "groups or weights"
            raise InputError(f"{named} is about {about}, and none are named. Leave it out.")
        if count_alike and max_weight is not None:
            raise InputError(
                f"With {option('average', 'groups')} each group weighs the same. Leave out "
                f"{option('max_weight')}."
            )
        if are_rows := codes is None:
            if weights is None:
                return None
            codes = np.arange(len(weights))
        assert codes is not None
        totals = np.bincount(codes, weights) if sizes is None or weights is not None else sizes
        largest = float(totals.max())
        if max_weight is not None:
            unit = "row" if are_rows else "group"
            most = (
                f"rows that any {unit} can have"
                if weights is None
                else f"that any {unit} can weigh"
            )
            advice = f"That is the largest {unit} here. Give the most {most}."
            least = largest * (1 - _ROUNDING) if largest % 1 else largest
            max_weight = check_number(max_weight, argument("max_weight"), least, advice=advice)
        elif count_alike:
            max_weight = 1.0
        elif weights is None and totals.min() == largest > 1:
            max_weight = largest
        return cls(codes, count_alike, max_weight, weights, are_rows)

    @property
    def row_weights(self) -> Floats | None:
        """How much each row counts in a metric, or None if all count the same."""
        if not self.count_alike:
            return self.weights
        weights = np.ones(len(self.codes)) if self.weights is None else self.weights
        return weights / np.maximum(self.sums(weights), math.ulp(0))[self.codes]

    @property
    def heaviest(self) -> float:
        """The most that a unit can weigh, as declared or else as seen."""
        return self.max_weight or float(np.bincount(self.codes, self.weights).max())

    def sums(self, values: Floats) -> Floats:
        """Return each group's sum of one value for each row."""
        return np.bincount(self.codes, values).astype(float)

    def take(self, rows: Ints | slice) -> Self:
        codes = np.unique(self.codes[rows], return_inverse=True)[1]
        return replace(
            self,
            codes=codes,
            weights=None if self.weights is None else self.weights[rows],
            by_class=self.by_class and self.by_class.take(rows),
        )

    def repeated(self, times: int) -> Self:
        """Return so many copies of the units, one after another."""
        more = self.take(np.tile(np.arange(len(self.codes)), times))
        offsets = (more.codes.max(initial=-1) + 1) * np.arange(times).repeat(len(self.codes))
        by_class = self.by_class and self.by_class.repeated(times)
        return replace(more, codes=more.codes + offsets, by_class=by_class)


@dataclass(frozen=True, eq=False)
class ClassSample:
    """A whole test set that was sampled by class, and the positions of some `rows` in it.

    `prevalence` is the true share of the positive class, and `design` holds the groups and the
    sample weights that the whole set would have without it.
    """

    prevalence: float
    is_positive: Bools
    design: Groups | None
    rows: Ints
    is_whole: bool = True

    @property
    def percent(self) -> str:
        return f"{100 * self.prevalence:.6g}%"

    def take(self, rows: Ints | slice) -> Self:
        """Return some of the rows. A segment is not the whole, even if it holds every row here."""
        is_all = isinstance(rows, slice) and len(self.rows[rows]) == len(self.rows)
        return replace(self, rows=self.rows[rows], is_whole=self.is_whole and is_all)

    def repeated(self, times: int) -> Self:
        rows = (len(self.is_positive) * np.arange(times)[:, None] + self.rows).ravel()
        design = self.design and self.design.repeated(times)
        return replace(self, is_positive=np.tile(self.is_positive, times), design=design, rows=rows)


def checked_weights(weights: Floats, name: str, place: Callable[[int], str]) -> Floats:
    """Return sample weights, unless one is negative or missing, or all are 0."""
    if not (is_fine := (weights >= 0) & (weights < MAX_TARGET)).all():
        row = int(is_fine.argmin())
        got = (
            "none"
            if np.isnan(weights[row])
            else "a negative one"
            if weights[row] < 0
            else "a huge one"
        )
        raise InputError(
            f"Every row needs a weight of 0 or more in {name}; {place(row)} has {got}. Write how "
            "many cases the row stands for, or 0 if it stands for none."
        )
    if not weights.any():
        raise InputError(f"Some row must have a weight above 0 in {name}. Check the column.")
    return weights.astype(float)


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
    classes : Classes, optional
        For labels without a positive class: those that can be true. Any further ones among
        `n_classes` are only predicted.
    sides : pair of str
        For labels with a positive class: what 0 and 1 stand for.
    named_class : int, optional
        For probabilities of many classes: the position of the one that the user calls positive.
    groups : Groups, optional
        Without it, each row is independent.
    folds : array of int, optional
        In cross-validation, each row's fold. Each fold is predicted by a model of its own.
    n_missing : int
        How many more rows there are whose truth is unknown. Bounds then hold whatever those truths
        are. The codes of `groups` cover these rows too, at their end.
    name, columns, place
        For messages: what the predictions are called, the table's columns that they came from,
        and a function that says where a row is.
    assumptions, findings : tuple
        What the reading of these rows rests on, and what a user should know of it.
    """

    truth: Array
    predicted: Array
    n_classes: int = 0
    classes: Classes | None = None
    sides: tuple[str, str] = "negative", "positive"
    named_class: int | None = None
    groups: Groups | None = None
    folds: Ints | None = None
    n_missing: int = 0
    name: str = "y_pred"
    columns: tuple[str, ...] = ()
    place: Callable[[int], str] = "row {}".format
    assumptions: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Ints | slice) -> Self:
        """Return some of the rows, such as a segment, without the findings on all of them."""
        positions = np.arange(len(self))[rows]
        return replace(
            self,
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            groups=self.groups and self.groups.take(rows),
            folds=None if self.folds is None else self.folds[rows],
            place=lambda row: self.place(positions[row]),
            findings=(),
        )

    def repeated(self, times: int) -> Self:
        """Return a sample that is so many times as large, and measures the same."""
        more = self.take(np.tile(np.arange(len(self)), times))
        return replace(more, groups=self.groups and self.groups.repeated(times))

    @property
    def by_class(self) -> ClassSample | None:
        return None if self.groups is None else self.groups.by_class

    def as_sampled(self) -> Self:
        """Return the rows without any stated prevalence."""
        if (sample := self.by_class) is None:
            return self
        return replace(self, groups=sample.design and sample.design.take(sample.rows))

    def with_constant(self, prediction: Any) -> Self:
        """Return the rows as a model would have them that always makes this prediction."""
        predicted = np.broadcast_to(prediction, (len(self), *np.shape(prediction)))
        return replace(self, predicted=predicted, findings=())

    @property
    def unit(self) -> str:
        """What is independent."""
        return "row" if self.groups is None or self.groups.are_rows else "group"

    @property
    def n_units(self) -> int:
        return len(self) if self.groups is None else int(self.groups.codes.max(initial=-1)) + 1

    @property
    def weights(self) -> Floats | None:
        """How much each row counts in a metric, or None if all count the same."""
        return None if self.groups is None else self.groups.row_weights

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if (weights := self.weights) is None else weights

    def weight_of_classes(self) -> Floats | None:
        """Return each class's weight, if the class alone decides it, as after down-sampling.

        Otherwise a heavy row of any class may be among those that the sample missed.
        """
        if self.groups is None or self.groups.max_weight or not self.n_classes or self.n_missing:
            return None
        weights, own = self.weights_or_ones, np.zeros(max(self.n_classes, 2))
        own[self.truth] = weights
        is_shown = np.bincount(self.truth, minlength=len(own)) >= _ROWS_THAT_SHOW_A_WEIGHT
        is_by_class = (own[self.truth] == weights).all()
        return np.where(is_shown & (own > 0), own, own.max()) if is_by_class else None

    @property
    def class_shares(self) -> Floats:
        counts = np.bincount(self.truth, self.weights, minlength=self.n_classes)
        return counts / counts.sum()

    def errors(self, takes: Output) -> Floats:
        """Return how badly the model does on each row, in any unit."""
        if takes is Output.NUMBERS:
            return np.abs(self.predicted.astype(float) - self.truth)
        if takes is Output.INTERVALS:
            lower, upper = self.predicted.T
            return ((self.truth < lower) | (self.truth > upper)).astype(float)
        if takes is Output.PROBABILITIES:
            return 1 - self.predicted[np.arange(len(self)), self.truth]
        if takes is not Output.RANKING:
            return (self.predicted != self.truth).astype(float)
        levels = np.unique(self.predicted, return_inverse=True)[1]
        negative, positive = (np.bincount(levels, self.truth == k) for k in (0, 1))
        above = 1 - (negative.cumsum() - negative) / max(negative.sum(), 1)
        below = positive.cumsum() / max(positive.sum(), 1)
        return np.where(self.truth == 1, above[levels], below[levels])  # The share ranked wrongly.
