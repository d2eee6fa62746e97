"""A score for each item, with no truth: as from evaluating a language model."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ermlab.core.errors import InputError
from ermlab.core.limits import MAX_TARGET
from ermlab.core.options import argument
from ermlab.core.task import Output
from ermlab.core.validation import as_floats
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.mean_metric import MeanMetric
from ermlab.metrics.means import RowValues


@dataclass(frozen=True, kw_only=True)
class MeanScore(MeanMetric):
    """The mean of the scores in `EvalSet.predicted`."""

    takes: ClassVar[Output] = Output.NUMBERS
    higher_is_better: ClassVar[bool | None] = True
    name: ClassVar[str] = "mean score"
    qualifier: ClassVar[str] = " as given"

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

    def assumptions(self) -> tuple[str, ...]:
        lines = ["The bounds are on the scores as given, with any bias of whoever gave them."]
        if self.score_range is not None:
            ends = list(self.score_range)
            lines.append(f"Every score that can occur lies in {ends}, known beforehand.")
        return tuple(lines)

    def row_values(self, rows: EvalSet) -> RowValues:
        low, high = self.score_range or (-MAX_TARGET, MAX_TARGET)
        with np.errstate(over="ignore"):  # The ends take the dtype of the scores.
            outside = rows.predicted[(rows.predicted < low) | (rows.predicted > high)]
        if outside.size:
            raise InputError(
                f"Scores must lie in [{low:g}, {high:g}]; {rows.name} has {outside[0]}. Declare a "
                f"{argument('score_range')} that holds every score that can occur."
            )
        ends = self.score_range or (-math.inf, math.inf)
        return RowValues.of(rows.predicted.astype(float).clip(low, high), *ends)
