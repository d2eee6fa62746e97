"""A score for each item, with no truth: as from evaluating a language model."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.limits import MAX_TARGET
from ermlab.core.options import argument
from ermlab.core.task import Output
from ermlab.core.validation import as_floats
from ermlab.metrics import means
from ermlab.metrics.protocol import BoundOptions, EvalSet, Interval, Metric


@dataclass(frozen=True, kw_only=True)
class MeanScore(Metric):
    """The mean of the scores in `EvalSet.predicted`. Without a range, both bounds are trimmed."""

    takes: ClassVar[Output] = Output.NUMBERS
    higher_is_better: ClassVar[bool] = True
    name: ClassVar[str] = "mean score"

    score_range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.score_range is None:
            return
        ends = as_floats(self.score_range, "score_range")
        if ends.shape != (2,) or not -MAX_TARGET < ends[0] < ends[1] < MAX_TARGET:
            raise InputError(
                f"{argument('score_range')} must be a pair (low, high) with low < high; got "
                f"{self.score_range!r}. Give the worst and the best score that can occur."
            )
        object.__setattr__(self, "score_range", tuple(ends.tolist()))

    def limits(self, n_classes: int) -> tuple[float, float]:
        return self.score_range or (-math.inf, math.inf)

    def value(self, rows: EvalSet) -> float:
        return float(self.scores(rows).mean())

    def bounds(self, rows: EvalSet, how: BoundOptions) -> Interval:
        if self.score_range is None:
            means.require_own_method(how, "mean score without a range")
            return means.bound_unlimited_mean(self.scores(rows), how.delta)
        low, high = self.score_range
        found = means.bound_mean((self.scores(rows) - low) / (high - low), how, unit=high - low)
        lower, upper = (
            math.nextafter(low + found.lower, -math.inf),
            math.nextafter(low + found.upper, math.inf),
        )
        return replace(found, lower=max(lower, low), upper=min(upper, high))

    def difference_bounds(self, rows: EvalSet, other: EvalSet, how: BoundOptions) -> Interval:
        gains = self.scores(rows) - self.scores(other)
        if self.score_range is None:
            means.require_own_method(how, "mean score without a range")
            return means.bound_unlimited_mean(gains, how.delta)
        span = self.score_range[1] - self.score_range[0]
        return means.bound_mean(gains / span, how, low=-1, unit=span)

    def assumptions(self) -> tuple[str, ...]:
        if self.score_range is None:
            return ()
        return (f"Every score that can occur lies in {list(self.score_range)}, known beforehand.",)

    def scores(self, rows: EvalSet) -> Floats:
        """Return the score of each independent unit."""
        low, high = self.score_range or (-MAX_TARGET, MAX_TARGET)
        with np.errstate(over="ignore"):  # The ends take the dtype of the scores.
            outside = rows.predicted[(rows.predicted < low) | (rows.predicted > high)]
        if outside.size:
            raise InputError(
                f"Scores must lie in [{low:g}, {high:g}]; {rows.name} has {outside[0]}. Declare a "
                f"{argument('score_range')} that holds every score that can occur."
            )
        return rows.unit_means(rows.predicted.astype(float).clip(low, high))
