"""Histograms as scikit-learn estimators."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted

from ermlab.core.arrays import Array, Floats
from ermlab.core.domain import Domain
from ermlab.core.errors import InputError
from ermlab.core.estimator import Classifier, Estimator, Regressor
from ermlab.core.sample import Sample
from ermlab.core.validation import is_auto, per_feature
from ermlab.histograms.cells import CellSums, StepFunction
from ermlab.histograms.partition import Partition
from ermlab.histograms.parts import fit_dask_array
from ermlab.histograms.uninformative import warn_if_uninformative
from ermlab.histograms.width import check_width, effective_count, rate_optimal_width, search_width


class _CellsNotFixedError(InputError, AttributeError):
    """Also an AttributeError, since scikit-learn asks `hasattr(model, "partial_fit")`."""


class _needs_fixed_cells:
    """Decorates a method that exists only if the cells do not depend on the data."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, model: "Histogram | None", owner: type) -> Callable[..., Any]:
        if model is not None and (model.domain is None or is_auto(model.width)):
            raise _CellsNotFixedError(
                f"{self._method.__name__} needs cells that are fixed beforehand; got "
                f"domain={model.domain!r} and width={model.width!r}. "
                "Pass domain=(low, high) and a number for width."
            )
        return self._method.__get__(model, owner)


class OnCells(Estimator):
    """An estimator that holds a step function, and exposes its partition as attributes."""

    width: float | str
    smoothness: float | None
    n_jobs: int | None
    steps_: StepFunction

    @property
    def width_(self) -> float:
        """The side of a cell, with the domain mapped to [−1, 1]."""
        return float(self.steps_.partition.width)

    @property
    def offset_(self) -> Floats:
        """The position of one face along each feature, in the units of `width_`."""
        return self.steps_.partition.offset

    @property
    def n_occupied_cells_(self) -> int:
        """The number of cells that hold a training row."""
        return len(self.steps_.index)

    def _width(
        self, sample: Sample, domain: Domain, offset: Floats | None, empty: Floats | None
    ) -> float:
        """Return the width that `width` and `smoothness` ask for."""
        if not is_auto(self.width):
            if self.smoothness is not None:
                raise InputError(
                    "smoothness sets the width, so give only one of them; got "
                    f"width={self.width!r} and smoothness={self.smoothness!r}."
                )
            return check_width(self.width)
        if self.smoothness is None:
            return search_width(sample, domain, offset, empty, self.n_jobs)
        return rate_optimal_width(effective_count(sample)[0], sample.X.shape[1], self.smoothness)

    def _warn_if_uninformative(self, sample: Sample) -> None:
        is_searched = is_auto(self.width) and self.smoothness is None
        warn_if_uninformative(self.steps_, sample, is_searched=is_searched)


class Histogram(OnCells):
    """The base class of `HistogramRegressor` and `HistogramClassifier`."""

    def __init__(
        self,
        *,
        width: float | str = "auto",
        smoothness: float | None = None,
        domain: tuple[ArrayLike, ArrayLike] | None = None,
        offset: ArrayLike | None = None,
        empty: Any = "mean",
        n_jobs: int | None = None,
    ) -> None:
        self.width = width
        self.smoothness = smoothness
        self.domain = domain
        self.offset = offset
        self.empty = empty
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Average the labels in each cell, and return the estimator.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            A float32 or float64 array is not copied. A Dask array is fitted block by block, takes
            no weights, and needs a number for `width`, or `smoothness`.
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
            Non-negative weights. Whole numbers count as repeats of a row. A row of weight zero is
            ignored, even for the default domain.
        """
        if type(X).__module__.startswith("dask.array"):
            if sample_weight is not None:
                raise InputError("A fit on a Dask array takes no sample_weight. Leave it out.")
            return self._adopt(fit_dask_array(self, X, y))
        with self._all_or_nothing():
            sample = self._sample(X, y, sample_weight)
            self._store(self._tally(sample))
        self._warn_if_uninformative(sample)
        return self

    def merge(self, other: Self) -> Self:
        """Return a new histogram, as if fitted on the rows of this one and of `other`.

        Parameters
        ----------
        other : a fitted histogram of the same class
            It must have the same cells: give both the same `domain`, `width` and `offset`.
        """
        if type(other) is not type(self):
            raise InputError(
                f"A {type(self).__name__} merges only with another; got {type(other).__name__}."
            )
        check_is_fitted(self)
        check_is_fitted(other)
        names = [list(getattr(model, "feature_names_in_", ())) for model in (self, other)]
        if all(names) and names[0] != names[1]:
            raise InputError(
                f"Histograms merge only on the same features; got {names[0]} and {names[1]}."
            )
        merged = copy.copy(self)
        merged._absorb(other)
        return merged

    def _adopt(self, fitted: Self) -> Self:
        """Copy the fitted state of another histogram, keep this one's arguments, and return it."""
        with self._all_or_nothing():
            arguments = self.get_params()
            self.__dict__ = vars(fitted) | arguments
            self._store(self.cells_)
        return self

    def _tally(self, sample: Sample) -> CellSums:
        domain = Domain.resolve(self.domain, sample, self.n_jobs)
        offset = None
        if self.offset is not None:
            offset = per_feature(self.offset, "offset", self.n_features_in_)
        # Only leave-one-out needs `empty` here, and a batch of `partial_fit` may lack its class.
        empty = self._fixed_scores(self.empty, "empty") if is_auto(self.width) else None
        width = self._width(sample, domain, offset, empty)
        cells = CellSums.tally(sample, Partition(domain, width, offset), self.n_jobs)
        cells.require_precision(sample)
        return cells

    def _store(self, cells: CellSums) -> None:
        self.cells_ = cells
        self.steps_ = cells.means(self._fixed_scores(self.empty, "empty"))

    def _add_batch(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, classes: Any = None
    ) -> Self:
        first = not hasattr(self, "cells_")
        batch = copy.copy(self)
        batch.cells_ = batch._tally(batch._sample(X, y, sample_weight, reset=first))
        batch._declare(classes)
        with self._all_or_nothing():
            if first:
                self.__dict__.update(vars(batch))
                self._store(batch.cells_)
            else:
                self._absorb(batch)
        return self

    def _absorb(self, other: Self) -> None:
        ours, theirs = self.cells_.partition, other.cells_.partition
        if ours != theirs:
            raise InputError(
                f"Histograms merge only on the same cells; got {ours} and {theirs}. "
                "Give both the same domain=(low, high), width and offset."
            )
        self._store(self._combine(other))

    def _declare(self, classes: Any) -> None:
        """Make room for classes that the rows so far may lack."""

    def _combine(self, other: Self) -> CellSums:
        return self.cells_ + other.cells_

    def _scores(self, X: ArrayLike) -> Floats:
        inputs = self._inputs(X)
        return self.steps_(inputs, self.n_jobs)


class HistogramRegressor(Regressor, Histogram):
    """Predict the mean label of the training rows in the same cell of a cubic grid.

    This minimizes the empirical squared loss among functions that are constant on each cell
    (Mücke and Steinwart, section 2.1). Only occupied cells are stored.

    Parameters
    ----------
    width : float or "auto"
        The side of a cell, with `domain` mapped to [−1, 1]: 2/k gives k cells per feature.
        "auto" picks it by leave-one-out cross-validation, or from `smoothness` if that is given.
    smoothness : float in (0, 1], optional
        The Hölder exponent α of the true function. Sets the width to (ln n / n)^(1/(2α + d)).
    domain : (low, high), optional
        Each end is one number, or one per feature. Defaults to the training range. The outermost
        cells also take the inputs beyond it.
    offset : float or array of one per feature, optional
        The position of one cell boundary (a face), in the units of `width`. By default cells start
        at `low`.
    empty : float or "mean"
        The prediction in a cell without training rows.
    n_jobs : int, optional
        The number of threads; −1 for all cores. Results do not depend on it.

    Attributes
    ----------
    width_ : float
        The side of a cell, as given or chosen.
    offset_ : array of one float per feature
        Faces lie at ``offset_ + k * width_``.
    n_occupied_cells_ : int
    n_features_in_ : int
    feature_names_in_ : array of str
        Only after a fit on a data frame whose column names are all text.
    """

    @_needs_fixed_cells
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows to those seen so far. Needs `domain` and a number for `width`.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
        """
        return self._add_batch(X, y, sample_weight)


class HistogramClassifier(Classifier, Histogram):
    """Predict the class frequencies of the training rows in the same cell of a cubic grid.

    Parameters
    ----------
    width, smoothness, domain, offset, n_jobs
        As for `HistogramRegressor`. Leave-one-out minimizes the Brier score.
    empty : "mean" or a class
        What a cell without training rows predicts: the overall frequencies, or this class.

    Attributes
    ----------
    classes_ : array
        The classes, sorted, in the order of the columns of `predict_proba`.
    width_, offset_, n_occupied_cells_, n_features_in_, feature_names_in_
        As for `HistogramRegressor`.
    """

    @_needs_fixed_cells
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows to those seen so far. Needs `domain` and a number for `width`.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows,)
        classes : array-like, optional
            All classes that will occur. By default, classes are added as they appear.
        sample_weight : array-like of shape (rows,), optional
        """
        return self._add_batch(X, y, sample_weight, classes)

    def _declare(self, classes: Any) -> None:
        if classes is None:
            return
        declared = unique_labels(classes)
        if unknown := set(self.classes_.tolist()) - set(declared.tolist()):
            raise InputError(f"classes must list every label in y; it lacks {sorted(unknown)}.")
        self.cells_, self.classes_ = self._cells_among(declared), declared

    def _combine(self, other: Self) -> CellSums:
        classes = unique_labels(self.classes_, other.classes_)
        cells = self._cells_among(classes) + other._cells_among(classes)
        self.classes_ = classes
        return cells

    def _cells_among(self, classes: Array) -> CellSums:
        return self.cells_.with_outputs(np.searchsorted(classes, self.classes_), len(classes))
