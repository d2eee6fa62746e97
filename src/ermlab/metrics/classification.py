"""Losses of predicted labels, probabilities and scores."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.core.findings import Finding
from ermlab.core.task import Output
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.mean_metric import MeanLoss


@dataclass(frozen=True, kw_only=True)
class ErrorRate(MeanLoss):
    takes: ClassVar[Output] = Output.LABELS
    is_zero_or_one: ClassVar[bool] = True
    uncapped_name: ClassVar[str] = "error rate"

    def uncapped_max(self, n_classes: int) -> float:
        return 1.0

    def uncapped_losses(self, rows: EvalSet) -> Floats:
        return (rows.truth != rows.predicted).astype(float)

    def constants(self, rows: EvalSet) -> list[Any]:
        shares = rows.class_shares
        return np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)].tolist()


@dataclass(frozen=True, kw_only=True)
class HingeLoss(MeanLoss):
    takes: ClassVar[Output] = Output.SCORES
    uncapped_name: ClassVar[str] = "hinge loss"
    qualifier: ClassVar[str] = " of scores clipped to [-1, 1]"

    largest: float = 2.0

    def uncapped_max(self, n_classes: int) -> float:
        return self.largest

    def uncapped_losses(self, rows: EvalSet) -> Floats:
        return np.minimum(self.raw_losses(rows), self.largest)

    def unclipped(self, rows: EvalSet) -> Self:
        return replace(self, largest=max(self.largest, float(self.raw_losses(rows).max())))

    def raw_losses(self, rows: EvalSet) -> Floats:
        return np.maximum(1 - (2.0 * rows.truth - 1) * rows.predicted, 0)

    def constants(self, rows: EvalSet) -> list[Any]:
        return [-1.0, 1.0]

    def findings(self, rows: EvalSet) -> list[Finding]:
        if np.unique(rows.predicted).tolist() != [0, 1]:
            return super().findings(rows)
        message = (
            f"{rows.name} holds only 0 and 1, like labels. As a score, 0 means no opinion and "
            "costs a hinge loss of 1. If it means the negative class, write -1."
        )
        labels = Finding("labels_as_scores", message, rows.columns, "serious")
        return [labels, *super().findings(rows)]

    def assumptions(self) -> tuple[str, ...]:
        return "The loss is that of scores clipped to [-1, 1].", *super().assumptions()


@dataclass(frozen=True, kw_only=True)
class _ProbabilityLoss(MeanLoss):
    takes: ClassVar[Output] = Output.PROBABILITIES

    def constants(self, rows: EvalSet) -> list[Any]:
        """Return the classes' shares. Under a cap, giving up on the rarest classes may win."""
        shares = rows.class_shares
        cuts = np.unique(shares) if self.is_capped else [0.0]
        kept = (np.where(shares >= cut, shares, 0.0) for cut in cuts)
        certain = [np.eye(len(shares))[shares.argmax()]] if self.is_capped else []
        return [*(some / some.sum() for some in kept), *certain]


@dataclass(frozen=True, kw_only=True)
class BrierScore(_ProbabilityLoss):
    """For two classes the squared error of the positive one's probability; else the sum of all."""

    uncapped_name: ClassVar[str] = "Brier score"

    def uncapped_max(self, n_classes: int) -> float:
        return 1.0 if n_classes <= 2 else 2.0

    def uncapped_losses(self, rows: EvalSet) -> Floats:
        errors = rows.predicted.copy()
        errors[np.arange(len(rows)), rows.truth] -= 1
        return errors[:, 1] ** 2 if rows.n_classes == 2 else np.minimum((errors**2).sum(axis=1), 2)


@dataclass(frozen=True, kw_only=True)
class LogLoss(_ProbabilityLoss):
    options: ClassVar[tuple[str, ...]] = ("cap",)
    uncapped_name: ClassVar[str] = "log loss"

    def uncapped_max(self, n_classes: int) -> float:
        return math.inf

    def uncapped_losses(self, rows: EvalSet) -> Floats:
        with np.errstate(divide="ignore"):
            return -np.log(rows.predicted[np.arange(len(rows)), rows.truth])

    def raw_losses(self, rows: EvalSet) -> Floats:
        """As in scikit-learn, a probability of 0 counts as the precision of floats."""
        return np.minimum(self.uncapped_losses(rows), max(self.cap, -math.log(math.ulp(1))))
