"""The table of all models: one loss, and intervals that hold together."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ermlab.bounds.rounding import root_up
from ermlab.certificates import Certificate
from ermlab.certificates.from_metrics import certify_rows
from ermlab.core.arrays import Array
from ermlab.core.errors import InputError
from ermlab.core.labels import Labels
from ermlab.metrics.classification import ErrorRate
from ermlab.metrics.mean_loss import MeanLoss
from ermlab.metrics.protocol import BoundOptions, EvalSet
from ermlab.metrics.regression import SquaredError
from ermlab.workflows.auditing.records import ModelScore
from ermlab.workflows.auditing.split import Split


@dataclass(frozen=True)
class Scorer:
    """Scores predictions by squared error within `y_range`, or for classes by the error rate."""

    split: Split
    y_range: tuple[float, float] | None
    delta_per_side: float
    seed: int

    @cached_property
    def metric(self) -> MeanLoss:
        is_regression = self.split.train.task.is_regression
        return SquaredError(y_range=self.y_range) if is_regression else ErrorRate()

    @cached_property
    def y_train(self) -> Array:
        """The training labels: numbers, or positions among the split's classes."""
        return self._encoded(self.split.train.y)

    @cached_property
    def y_test(self) -> Array:
        """The held-out labels, likewise."""
        return self._encoded(self.split.test.y)

    def held_out(self, predicted: Array) -> EvalSet:
        """Return the held-out rows with these predictions."""
        return EvalSet(
            truth=self.y_test,
            predicted=self._encoded(predicted),
            n_classes=len(self.split.classes or ()),
            groups=self.split.test_groups,
        )

    def n_clipped(self, values: Array) -> int:
        if self.y_range is None:
            return 0
        return int(np.count_nonzero(values.clip(*self.y_range) != values))

    def score(self, description: str, on_train: Array, on_test: Array) -> ModelScore:
        """Score a model from its predictions for the training and the held-out rows."""
        test = self.held_out(on_test)
        clipped = self._clipped(test)
        certificate = certify_rows(self.metric, clipped, self._how(self.delta_per_side))
        unclipped = type(self.metric)()
        train = EvalSet(truth=self.y_train, predicted=self._encoded(on_train))
        losses = {
            "train_loss": _mean_loss(unclipped, train),
            "test_loss": _mean_loss(unclipped, test),
            "clipped_test_loss": _mean_loss(self.metric, clipped),
            "lower": certificate.lower or 0.0,
            "upper": certificate.upper,
        }
        if not all(map(math.isfinite, losses.values())):
            raise InputError(
                f"The squared error must be a finite number; that of {description} overflows. "
                "Check why its predictions are so large."
            )
        return ModelScore(
            description=description,
            **losses,
            clipped_predictions=self.n_clipped(on_test),
            method=certificate.method,
            rmse=_roots(losses) if self.split.train.task.is_regression else None,
            certificate=certificate,
        )

    def difference(self, first: Array, second: Array, delta: float) -> Certificate:
        """Certify one model's loss minus another's, from their held-out predictions."""
        ours, theirs = (self._clipped(self.held_out(values)) for values in (first, second))
        return certify_rows(self.metric, ours, self._how(delta), minus=theirs)

    def _how(self, delta: float) -> BoundOptions:
        return BoundOptions(delta, "auto", self.seed, in_order=self.split.is_backtest)

    def _clipped(self, rows: EvalSet) -> EvalSet:
        return rows if self.y_range is None else replace(rows, truth=rows.truth.clip(*self.y_range))

    def _encoded(self, values: Array) -> Array:
        if self.split.classes is None:
            return values.astype(float, copy=False)
        return Labels.of(values, "prediction").codes_in(self.split.classes)


def _mean_loss(loss: MeanLoss, rows: EvalSet) -> float:
    with np.errstate(over="ignore"):
        return float(rows.unit_means(loss.losses(rows)).mean())


def _roots(losses: dict[str, float]) -> dict[str, float]:
    """Return the square roots, with those of the two bounds rounded outward."""
    roots = {key.removesuffix("_loss"): math.sqrt(value) for key, value in losses.items()}
    roots["lower"] = math.nextafter(roots["lower"], 0)
    roots["upper"] = root_up(losses["upper"])
    return roots
