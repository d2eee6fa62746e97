"""The kernel ensembles as scikit-learn estimators."""

import math
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from ermlab.core.arrays import Array, Floats
from ermlab.core.blocks import count_threads, map_threads, slices
from ermlab.core.columns import require_number_columns
from ermlab.core.errors import InputError
from ermlab.core.estimator import Classifier, Estimator, Regressor
from ermlab.core.frames import as_pandas_or_polars, is_frame
from ermlab.core.options import without_read_options
from ermlab.core.validation import (
    Seed,
    as_floats,
    check_number,
    check_weights,
    draw_seed,
    refusing_overflow,
)
from ermlab.kernels.class_weights import check_class_weight
from ermlab.kernels.ensemble import inputs, models
from ermlab.kernels.ensemble.blend import Workers
from ermlab.kernels.ensemble.classification import fit_classification
from ermlab.kernels.ensemble.huge_labels import HugeLabelsWarning
from ermlab.kernels.ensemble.importances import importances
from ermlab.kernels.ensemble.intervals import count_calibration_rows
from ermlab.kernels.ensemble.regression import fit_regression
from ermlab.kernels.ensemble.rows import Rows
from ermlab.kernels.labels import require_two_classes
from ermlab.kernels.machine import reporter
from ermlab.parallel.thread_limit import one_thread
from ermlab.tables.schema import Schema

_PREDICTION_ROWS = 4096, 2**18  # The least and the most rows that a thread takes at a time.
_LEAST_WEIGHT = 1e-6  # As a share of the mean weight. float32 then holds every ridge.


class KernelEnsemble(Estimator):
    """What the regressor and the classifier share: reading X, and running a fit."""

    features_: inputs.FeatureMap
    model_: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model, and return it.

        If over a fifth of the rows are copies of others, it keeps one of each, with a warning.

        Parameters
        ----------
        X : array, or pandas or polars frame
            A frame may hold numbers, text, dates and missing values. An array holds numbers, with
            NaN for a missing one.
        y : array of one label for each row
        sample_weight : array of one weight for each row, optional
            How much each row's loss counts. Only the ratios matter, and a row of weight 0 is left
            out. The coverage of `predict_interval` is over rows, and is not weighted.
        """
        with self._all_or_nothing(), one_thread():
            count_threads(self.n_jobs)
            workers = Workers(self.n_jobs, self.scheduler, reporter(self))
            rng = np.random.default_rng(draw_seed(self.random_state))
            columns, n_rows = self._columns(X, None)
            labels, weights = self._labels(y, n_rows), check_weights(sample_weight, n_rows)
            if weights is not None and not weights.all():
                kept = np.flatnonzero(weights)
                columns = {name: column.take(kept) for name, column in columns.items()}
                labels, weights = labels[kept], weights[kept]
            labels = self._encode(labels)[0]
            order = rng.permutation(inputs.rows_to_fit(columns, labels))
            n_train = self._count_training_rows(len(order))
            is_parsed = isinstance(X, inputs.ParsedColumns)
            names = None if is_parsed else inputs.other_names(X)
            self.features_ = inputs.FeatureMap.learn(
                columns, order[:n_train], names, screens=not is_parsed
            )
            weights = np.ones(len(order)) if weights is None else weights[order]
            rows = self.features_.training_rows(columns, order, _scaled(weights, n_train))
            labels = labels[order]
            del columns, order, weights
            self._fit(rows, labels, rng, workers)
            workers.report("Done")
        return self

    @property
    def left_out_(self) -> dict[str, str]:
        """The columns that the model does not use, each with the reason."""
        check_is_fitted(self)
        return dict(self.features_.encoder.left_out)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of how much the predictions change when columns are shuffled.

        The shares add up to 1, and are computed from a sample of training rows on each access. They
        describe the model: columns that carry the same information divide their share.
        """
        check_is_fitted(self)
        if self.model_.sample is None:
            raise AttributeError(
                "feature_importances_ needs rows that ermlab 0.2.0 did not keep. Fit again."
            )
        places = {name: k for k, name in enumerate(self.column_names())}
        owners = np.array([places[name] for name in self.features_.sources])
        output = self.model_.blend if isinstance(self, Regressor) else self.model_.probabilities
        return importances(output, self.model_.sample, owners, len(places), self.n_jobs)

    def column_names(self) -> list[str]:
        """Return the names of the columns of X; x0, x1 and so on if it had none."""
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{k}" for k in range(self.n_features_in_)]

    def _count_training_rows(self, n_rows: int) -> int:
        return n_rows

    def _fit(self, rows: Rows, y: Array, rng: np.random.Generator, workers: Workers) -> None:
        raise NotImplementedError

    def _labels(self, y: Any, n_rows: int) -> Array:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        labels = column_or_1d(self._label_array(y), warn=True)
        if len(labels) != n_rows:
            raise InputError(
                f"y must have a label for each of {n_rows:,} rows; got {len(labels):,}."
            )
        if labels.dtype.kind == "f" or isinstance(self, Regressor):
            labels = as_floats(labels, "y")
        return labels

    def _columns(self, X: Any, fitted: inputs.FeatureMap | None) -> tuple[inputs.Columns, int]:
        """Return the typed columns and the number of rows. Without `fitted`, this is a fit."""
        if isinstance(X, inputs.ParsedColumns):
            if fitted is None:
                self.feature_names_in_ = np.array(list(X.columns), object)
                self.n_features_in_ = len(X.columns)
            return X.columns, len(X)
        if is_frame(X := as_pandas_or_polars(X)):
            if not all(X.shape):
                raise InputError(f"X must have a row and a column; got shape {X.shape}.")
        else:
            require_number_columns(X)
            rules = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}
            with refusing_overflow("X", "Rescale it."):
                X = check_array(X, input_name="X", estimator=self, **rules)
        validate_data(self, X, reset=fitted is None, skip_check_array=True)
        read = inputs.frame_columns if is_frame(X) else inputs.array_columns
        with without_read_options():
            return read(X, self.column_names(), fitted), len(X)

    def _map_rows(self, function: Callable[[Floats], Floats], X: Any) -> Floats:
        """Return `function` of the rows' positions, computed in blocks on threads."""
        columns, n_rows = self._columns(X, self.features_)
        step = int(np.clip(-(-n_rows // count_threads(self.n_jobs)), *_PREDICTION_ROWS))

        def work(rows: slice) -> Floats:
            return function(self.features_.positions(columns, np.arange(rows.start, rows.stop)))

        return np.concatenate(map_threads(work, slices(n_rows, step), self.n_jobs))


class KernelEnsembleRegressor(Regressor, KernelEnsemble):
    """A blend of local kernel machines and trees for tables, with conformal prediction intervals.

    It needs no tuning, and its time grows linearly with the rows. It estimates the conditional
    mean, but leaves out up to ten huge labels with a warning. docs/kernels.md explains it.

    Parameters
    ----------
    intervals : bool
        Whether to set rows aside for `predict_interval`. Without that, a small table fits faster.
    random_state : int or NumPy generator, optional
        Seeds the rows that are set aside, and those that the kernels and trees are learned from.
    n_jobs : int, optional
        The number of threads; −1 for all cores. The result does not depend on it.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then fit the cells.
    verbose : bool
        Whether to report progress on standard error.

    Attributes
    ----------
    n_calibration_rows_ : int
        The number of rows that calibrate the intervals.
    left_out_ : dict
        The columns that the model does not use, such as identifiers, each with the reason.
    feature_importances_ : array
        Each column's share of how much the predictions change when columns are shuffled.
    features_, model_
        How columns are encoded, and the fitted machines.
    n_features_in_, feature_names_in_
        The number of columns and, for a data frame, their names.
    """

    model_: models.Regression

    def __init__(
        self,
        *,
        intervals: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = None,
        scheduler: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.intervals = intervals
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.verbose = verbose

    @property
    def n_calibration_rows_(self) -> int:
        """The number of rows that calibrate the intervals."""
        check_is_fitted(self)
        return len(self.model_.calibration.scores)

    def predict(self, X: Any) -> Floats:
        """Return the prediction for each row of `X`.

        Parameters
        ----------
        X : array, or pandas or polars frame
        """
        check_is_fitted(self)
        return self._map_rows(self.model_.predict, X)

    def predict_interval(self, X: Any, *, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """Return the lower and upper ends of a conformal interval for each row's label.

        If the training rows and a new row are exchangeable, as independent draws from one
        distribution are, its label lies in its interval with probability at least `coverage`. The
        probability is over all those rows and the seed. It is not a promise for one fitted model,
        one input or one segment. Each interval holds the value of `predict`.

        This assumes that the columns' types and formats do not depend on which rows were drawn. If
        `fit` removed copies, it is the rows that it kept that must be exchangeable with a new one.

        Parameters
        ----------
        X : array, or pandas or polars frame
        coverage : float
            Above m / (m + 1), for m calibration rows, the ends are infinite, with a warning.
        """
        check_is_fitted(self)
        advice = "For 90% intervals, pass coverage=0.9."
        coverage = check_number(coverage, "coverage", 0, 1, ends="()", advice=advice)
        if not (self.intervals or self.n_calibration_rows_):
            raise InputError(
                "Intervals need calibration rows; this fit has none. Set intervals=True."
            )
        quantile = self.model_.calibration.quantile(coverage)
        if quantile == math.inf:
            warnings.warn(
                f"The intervals are infinite: {self.n_calibration_rows_} calibration rows are too "
                f"few for a coverage of {coverage}. Ask for less, or fit on more rows.",
                stacklevel=2,
            )
        low, high = self._map_rows(lambda rows: self.model_.interval(rows, quantile), X).T
        return low, high

    def _count_training_rows(self, n_rows: int) -> int:
        if not isinstance(self.intervals, bool | np.bool_):
            raise InputError(f"intervals must be True or False; got {self.intervals!r}.")
        return n_rows - count_calibration_rows(n_rows) if self.intervals else n_rows

    def _fit(self, rows: Rows, y: Array, rng: np.random.Generator, workers: Workers) -> None:
        self.model_ = fit_regression(rows, y, self._count_training_rows(len(y)), rng, workers)
        if count := self.model_.n_huge_labels:
            message = (
                f"The kernel ensemble leaves out or caps {count} of {len(y):,} labels, which lie "
                "far beyond all others. If those labels are right, the predictions lack their "
                "share of the mean. Check the least and largest labels."
            )
            warnings.warn(message, HugeLabelsWarning, stacklevel=3)


class KernelEnsembleClassifier(Classifier, KernelEnsemble):
    """`KernelEnsembleRegressor` for classes, with probabilities that are never 0.

    A logistic model adjusts the probabilities. Their calibration is not guaranteed, least of all on
    a small table, so check it on held-out rows.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        How much a row of each class counts; "balanced" makes all classes count the same in total.
        Each probability is multiplied by its class's weight, and they are scaled to add up to 1.
        They then stand for classes in those proportions, and not for the table's own.
    random_state, n_jobs, scheduler, verbose
        As for `KernelEnsembleRegressor`.

    Attributes
    ----------
    classes_ : array
        The classes, in increasing order.
    left_out_, feature_importances_, features_, model_, n_features_in_, feature_names_in_
        As for `KernelEnsembleRegressor`.
    """

    model_: models.Classification

    def __init__(
        self,
        *,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        scheduler: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.scheduler = scheduler
        self.verbose = verbose

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._map_rows(self.model_.probabilities, X)

    def _fit(self, rows: Rows, y: Array, rng: np.random.Generator, workers: Workers) -> None:
        require_two_classes(self.classes_)
        weights = check_class_weight(self.class_weight, self.classes_, np.bincount(y, rows.weights))
        self.model_ = fit_classification(rows, y, weights, rng, workers)


def takes_columns(model: Any, schema: Schema | None) -> bool:
    """Return whether a saved model is given `ParsedColumns`, and not the matrix of its schema."""
    if not (isinstance(model, KernelEnsemble) and hasattr(model, "feature_names_in_")):
        return False
    if schema is None:
        return True
    kinds = [(column.name, column.kind) for column in schema.encoder.columns]
    return kinds == [(column.name, column.kind) for column in model.features_.encoder.columns]


def _scaled(weights: Floats, n_train: int) -> Floats:
    """Return float32 weights, of which the first `n_train` have a mean of 1."""
    shares = (weights / weights.max()).clip(1e-300)
    return (
        (shares / shares[:n_train].mean()).clip(_LEAST_WEIGHT, 1 / _LEAST_WEIGHT).astype(np.float32)
    )
