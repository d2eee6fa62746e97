"""The validated arguments of `certify_training`, and the result that each method returns."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_X_y

from ermlab.core.arrays import Array, Floats
from ermlab.core.domain import Domain
from ermlab.core.errors import InputError
from ermlab.core.labels import as_labels
from ermlab.core.sample import Sample
from ermlab.core.validation import as_numbers, check_y_range, require_finite, require_within
from ermlab.metrics.classification import ErrorRate
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.mean_metric import MeanLoss
from ermlab.metrics.regression import SquaredError


@dataclass(frozen=True, kw_only=True, eq=False)
class Setting:
    """An unfitted estimator, its training rows, and their declared ranges.

    `original_X` and `y` are as the caller passed them, and `X` is the same inputs as floats.
    `labels` is `y` mapped to [−1, 1] for regression, and the index of each label in `classes` for
    classification.
    """

    estimator: Any
    original_X: Any
    X: Floats
    y: Array
    labels: Array
    domain: Domain
    y_range: tuple[float, float] | None
    classes: Array | None
    classes_declared: bool

    @classmethod
    def check(
        cls,
        estimator: Any,
        original_X: Any,
        y: Any,
        domain: Any,
        y_range: Any,
        loss: Any,
        declared_classes: Any = None,
    ) -> Self:
        wanted = "zero_one" if is_classifier(estimator) else "squared"
        if not isinstance(loss, str) or loss != wanted:
            raise InputError(
                f'By its own methods, a {type(estimator).__name__} is certified for loss="'
                f'{wanted}" only; got {loss!r}. Pass that, or method="progressive".'
            )
        y = as_labels(y, "y") if wanted == "zero_one" else as_numbers(y, "y")
        X, y = check_X_y(original_X, y, dtype=np.float64, ensure_all_finite=False)
        require_finite(X, "X")
        classes = None
        if wanted == "zero_one":
            with np.errstate(invalid="ignore"):  # The check casts even huge labels to integers.
                check_classification_targets(y)
            classes, y_range = np.unique(y if declared_classes is None else declared_classes), None
            labels = _positions(y, classes)
        else:
            low, high = y_range = check_y_range(_declared(y_range, "y_range"))
            metric = SquaredError(y_range=y_range)
            require_within(y, y_range)
            metric.check_summable(len(y), n_classes=0)
            labels = ((y - low) / (high - low) * 2 - 1).clip(-1, 1)
        box = Domain.resolve(_declared(domain, "domain"), Sample(X, labels), None)
        _require_inside(X, box)
        return cls(
            estimator=estimator,
            original_X=original_X,
            X=X,
            y=y,
            labels=labels,
            domain=box,
            y_range=y_range,
            classes=classes,
            classes_declared=declared_classes is not None,
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def metric(self) -> MeanLoss:
        return SquaredError(y_range=self.y_range) if self.classes is None else ErrorRate()

    def eval_set(self, predicted: Array) -> EvalSet:
        """Return the training rows with a model's predictions for them."""
        if self.classes is None:
            return EvalSet(truth=self.y, predicted=predicted)
        codes = _positions(predicted, self.classes)
        return EvalSet(truth=self.labels, predicted=codes, n_classes=len(self.classes))

    @property
    def middle(self) -> float:
        return 0.0 if self.y_range is None else self.y_range[0] / 2 + self.y_range[1] / 2

    @property
    def rounding(self) -> float:
        """The most that rounding a prediction to a float adds to a loss scaled to [0, 1]."""
        if self.y_range is None:
            return 0.0
        return 4 * math.ulp(max(map(abs, self.y_range))) / self.unit

    @property
    def unit(self) -> float:
        """Half the width of `y_range`: the factor from the scale of `labels` to that of `y`."""
        return 1.0 if self.y_range is None else (self.y_range[1] - self.y_range[0]) / 2


@dataclass(frozen=True)
class TrainingBound:
    """A fitted model, and an upper bound on its risk as a fraction of the largest possible loss."""

    model: Any
    upper: float
    terms: dict[str, float]
    model_description: str
    seed: int | None = None


def share_of_delta(delta: float, prior_cost: float) -> float:
    """Return δ·exp(−prior_cost), rounded down: one choice's share of δ in a union bound."""
    return math.nextafter(delta * math.exp(-prior_cost - 1e-12), 0)


def _positions(y: Array, classes: Array) -> Array:
    """Return the position of each label among the sorted classes, as the estimator numbers them."""
    position = {label: k for k, label in enumerate(classes.tolist())}
    present, codes = np.unique(y, return_inverse=True)
    if unknown := [label for label in present.tolist() if label not in position]:
        raise InputError(
            f"Every true label must be one of the classes {list(position)}; got {unknown[0]!r}. "
            "List that class too."
        )
    return np.array([position[label] for label in present.tolist()])[codes]


def _declared(value: Any, name: str) -> Any:
    if value is None:
        other = ' method="progressive" needs none.' if name == "domain" else ""
        raise InputError(
            f"certify_training needs {name}=(low, high), known without these rows; got None. "
            f"A range read off the rows would be a choice that nothing pays for.{other}"
        )
    return value


def _require_inside(X: Floats, domain: Domain) -> None:
    outside = (domain.low > X) | (domain.high < X)
    if outside.any():
        row, feature = np.unravel_index(outside.argmax(), X.shape)
        raise InputError(
            f"Inputs must lie in domain; {outside.any(axis=1).sum():,} of {len(X):,} rows do not. "
            f"X[{row}, {feature}] is {X[row, feature]}, outside [{domain.low[feature]}, "
            f"{domain.high[feature]}]. Declare ranges that hold every input that can occur."
        )
