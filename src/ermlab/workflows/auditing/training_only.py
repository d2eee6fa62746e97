"""Models of an audit that are certified from the training rows alone, where ranges are declared."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ermlab import histograms, kernels
from ermlab.certificates import Certificate
from ermlab.certificates.training import certify_training
from ermlab.checks import acceptance
from ermlab.core.arrays import Array, Floats
from ermlab.core.errors import InputError
from ermlab.core.options import option, option_like
from ermlab.core.validation import check_number
from ermlab.tables.dataset import Dataset
from ermlab.tables.screening import is_named_like_an_identifier
from ermlab.workflows.auditing.split import Split

KINDS = {
    "certified_kernel": "a kernel machine, fitted to have a low training-only bound",
    "certified_histogram": "a histogram with rounded values, on the cells that pay for themselves",
}

Range = tuple[float, float]


def declared_ranges(data: Dataset, domain: Any, named: Mapping[str, Any]) -> dict[str, Range]:
    """Return the range of each feature that has one. `domain` is for all numbers not `named`.

    Only the options and the columns' names decide this. The screening of columns looks at the
    training rows, which a training-only bound would have to pay for.
    """
    if domain is None and not named:
        return {}
    numbers = [name for name, column in data.features.items() if column.kind == "number"]
    unnamed = {name: domain for name in numbers if not is_named_like_an_identifier(name)}
    chosen = {name: named.get(name, unnamed.get(name)) for name in numbers}
    chosen = {name: _checked(name, ends) for name, ends in chosen.items() if ends is not None}
    if not chosen or named.keys() - chosen.keys():
        got = next((repr(name) for name in named if name not in chosen), "none of them")
        raise InputError(
            f"Ranges are for the features that hold numbers, {numbers}; got {got}. Correct "
            f"{option('domain')} or {option('range')}."
        )
    return chosen


@dataclass(frozen=True, eq=False)
class RangedColumns:
    """The columns of numbers that have a declared range, on the training and the held-out rows.

    The audit's own encoding has seen the training rows, which these bounds would have to pay for.
    So columns of text are not used, and a missing value becomes the middle of its range.
    """

    ranges: dict[str, Range]
    X: Floats
    X_test: Floats

    @classmethod
    def read(cls, split: Split, ranges: dict[str, Range], y_range: Range | None) -> Self:
        _check_covered(split, y_range)
        X, X_test = (
            np.column_stack([_within(data, name, *ends) for name, ends in ranges.items()])
            for data in (split.train.data, split.test)
        )
        return cls(ranges, X, X_test)

    def certify(
        self, split: Split, y_range: Range | None, delta: float, seed: int
    ) -> Iterator[tuple[str, Array, Array, Certificate]]:
        """Yield each kind, its predictions for training and held-out rows, and its certificate."""
        is_regression = split.train.task.is_regression
        estimators = [kernels.TikhonovRegressor(), histograms.HistogramRegressor()]
        if not is_regression:
            estimators = [kernels.TikhonovClassifier(), histograms.HistogramClassifier()]
        for kind, estimator in zip(KINDS, estimators, strict=True):
            model, certificate = certify_training(
                estimator,
                self.X,
                split.train.y,
                domain=tuple(np.transpose(list(self.ranges.values()))),
                y_range=y_range,
                loss="squared" if is_regression else "zero_one",
                delta=delta,
                random_state=seed,
                accept=acceptance.KINDS,  # The audit reports them itself.
            )
            certificate = replace(certificate, findings=())
            yield kind, model.predict(self.X), model.predict(self.X_test), certificate


def _check_covered(split: Split, y_range: Range | None) -> None:
    """Refuse an audit to which no training-only bound applies."""
    without = f"leave out {option('domain')} and {option('range')}"
    if split.test.group is not None or split.is_backtest:
        cause = option("time" if split.is_backtest else "group")
        raise InputError(
            f"Training-only bounds need independent training rows, and {cause} says that "
            f"they are not. So {without}."
        )
    if split.rows_not_sampled:
        raise InputError(
            "Training-only bounds need all training rows, and this table is so large that the "
            f"audit takes a sample. Choose fewer {option('features')}, or {without}."
        )
    if split.train.task.is_regression and y_range is None:
        raise InputError(
            "Training-only bounds need the labels' range too. Pass "
            f"{option_like('y_range', 'low', 'high')}."
        )


def _checked(name: str, ends: Any) -> Range:
    if np.shape(ends) != (2,):
        raise InputError(f"The range of {name!r} must be a pair (low, high); got {ends!r}.")
    low = check_number(ends[0], f"The low end of {name!r}")
    return low, check_number(ends[1], f"The high end of {name!r}", low)


def _within(data: Dataset, name: str, low: float, high: float) -> Floats:
    values = data.features[name].values
    with np.errstate(over="ignore"):  # The ends take the dtype of the values.
        outside = (values < low) | (values > high)
    if outside.any():
        first = data.origin.first(outside)
        raise InputError(
            f"{name!r} must lie in its declared range [{low}, {high}]; {data.origin.place(first)} "
            f"of {data.origin} has {values[first]}. Declare a range that holds every value that "
            "can occur."
        )
    return np.where(np.isnan(values), low / 2 + high / 2, values.astype(float).clip(low, high))
