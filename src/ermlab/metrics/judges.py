"""A model judge's scores, beside people's scores on a random part of the rows.

`EvalSet.predicted` holds the judge's scores, and `truth` the people's or else NaN.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ermlab.core.arrays import Array, Floats
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.means import RowValues
from ermlab.metrics.protocol import BoundOptions, Interval, Metric
from ermlab.metrics.scores import MeanScore
from ermlab.metrics.summary import Summary


@dataclass(frozen=True, kw_only=True)
class HumanScore(MeanScore):
    """The mean score that people would give, from the labelled rows alone."""

    name: ClassVar[str] = "mean score by people"
    qualifier: ClassVar[str] = ""

    def assumptions(self) -> tuple[str, ...]:
        sample = "The rows that people scored were chosen at random, and not by the judge's score."
        return sample, *super().assumptions()[1:]

    def row_values(self, rows: EvalSet) -> RowValues:
        counted = ~np.isnan(rows.truth)
        judged = super().row_values(rows).values
        named = replace(rows, name="the people's column")
        people = super().row_values(replace(named, predicted=np.where(counted, rows.truth, judged)))
        return replace(self.compared(people, judged), counted=counted)

    def compared(self, people: RowValues, judged: Floats) -> RowValues:
        return people

    def n_counted(self, rows: EvalSet) -> int:
        return rows.take(np.flatnonzero(~np.isnan(rows.truth))).n_units

    def bounds(self, rows: EvalSet, how: BoundOptions) -> Interval:
        labelled = np.flatnonzero(~np.isnan(rows.truth))
        is_by_size = rows.groups is not None and not rows.groups.count_alike
        # A group then weighs as much as its labelled rows, and not as all that the judge scored.
        is_cut = is_by_size and len(labelled) and not rows.n_missing
        return super().bounds(rows.take(labelled) if is_cut else rows, how)


@dataclass(frozen=True, kw_only=True)
class CorrectedScore(HumanScore):
    """The same quantity, with the judge's help on the other rows.

    It is mean(y − λf) on the labelled rows plus λ mean(f) on all, for people's y and the judge's f:
    Angelopoulos, Duchi and Zrnic, "PPI++: Efficient Prediction-Powered Inference". λ is the slope
    of y on f, within [0, 1], so a useless judge costs nothing. As λ is fitted, nothing is proved.
    """

    has_proof: ClassVar[bool] = False
    n_worst_cases: ClassVar[int] = 1

    def value(self, rows: EvalSet) -> float:
        return float(np.clip(Metric.value(self, rows), *self.limits(0))) if len(rows) else math.nan

    def raw_value(self, rows: EvalSet) -> float:
        return self.value(rows)

    def summary(self, rows: EvalSet, near: Floats | None = None) -> Summary:
        is_labelled, judged = ~np.isnan(rows.truth), rows.predicted.astype(float)
        if near is None:
            self.row_values(rows)  # This checks the range. Made-up rows may lie beyond it.
        weights = (rows.weights_or_ones if near is None else near) * is_labelled
        people, slope = np.nan_to_num(rows.truth), 0.0
        if weights.any() and np.ptp(judged[weights > 0]):
            centred = judged - np.average(judged, weights=weights)
            slope = np.clip((weights * centred) @ people / (weights @ centred**2), 0, 1)
        amounts = [is_labelled * (people - slope * judged), 1.0 * is_labelled, slope * judged, 1.0]
        return Summary(list(enumerate(amounts)), 4, lambda t: t[:, 0] / t[:, 1] + t[:, 2] / t[:, 3])

    def extreme_rows(self, rows: EvalSet) -> tuple[Array, Array]:
        """People give the best or the worst score where the judge gives its average one."""
        labelled = rows.truth[~np.isnan(rows.truth)]
        seen = RowValues.of(labelled if len(labelled) else rows.predicted, *self.limits(0))
        ends = seen.with_finite_limits()
        return np.array([ends.low, ends.high]), np.full(2, rows.predicted.mean())


@dataclass(frozen=True, kw_only=True)
class JudgeBias(HumanScore):
    """The judge's score less the people's."""

    name: ClassVar[str] = "judge's bias"
    higher_is_better: ClassVar[bool | None] = None
    ideal: ClassVar[float | None] = 0.0

    def limits(self, n_classes: int) -> tuple[float, float]:
        low, high = super().limits(n_classes)
        return low - high, high - low

    def compared(self, people: RowValues, judged: Floats) -> RowValues:
        return replace(people, values=judged).minus(people)


@dataclass(frozen=True, kw_only=True)
class JudgeAgreement(HumanScore):
    """The share of rows to which the judge and people give the same score."""

    name: ClassVar[str] = "judge's agreement with people"

    def limits(self, n_classes: int) -> tuple[float, float]:
        return 0.0, 1.0

    def compared(self, people: RowValues, judged: Floats) -> RowValues:
        return RowValues.of(1.0 * (people.values == judged), 0.0, 1.0, is_binary=True)


@dataclass(frozen=True, kw_only=True)
class JudgeScore(MeanScore):
    """The judge's own mean, on all rows."""

    name: ClassVar[str] = "judge's mean score"

    def assumptions(self) -> tuple[str, ...]:
        return super().assumptions()[1:]


def judged_metrics(
    score_range: tuple[float, float] | None, *, corrected: bool
) -> dict[str, Metric]:
    """Return the metrics of a run with people's labels, by name."""
    return {
        "score": (CorrectedScore if corrected else HumanScore)(score_range=score_range),
        "judge_score": JudgeScore(score_range=score_range),
        "judge_bias": JudgeBias(score_range=score_range),
        "judge_agreement": JudgeAgreement(score_range=score_range),
    }
