"""What regressors and classifiers share: the path from user input to arrays, and back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ermlab.core.arrays import Array, Floats
from ermlab.core.columns import require_distinct_as_floats, require_number_columns
from ermlab.core.errors import InputError
from ermlab.core.labels import as_labels
from ermlab.core.sample import Sample
from ermlab.core.validation import (
    as_floats,
    check_number,
    check_weights,
    refusing_overflow,
    require_finite,
)

# The compiled loops notice NaN and infinity in X and y themselves, which saves a pass.
_X_RULES = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class Estimator(BaseEstimator):
    """A model whose fitted function gives one score per row, or one per row and class."""

    def _validate(self, X: Any, y: Any, **options: Any) -> tuple[Floats, Array]:
        """Return training inputs and labels as arrays. `options` are those of `validate_data`."""
        require_number_columns(X)
        require_distinct_as_floats(X)
        y = None if y is None else self._label_array(y)
        with refusing_overflow("X", "Rescale it."):
            return validate_data(self, X, y, **options, **_X_RULES)

    def _sample(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, *, reset: bool = True
    ) -> Sample:
        """Check the arguments of `fit`, and note the features and classes."""
        with config_context(assume_finite=isinstance(self, Regressor)):
            inputs, labels = self._validate(X, y, reset=reset)
        weights = check_weights(sample_weight, len(inputs))
        encoded, n_outputs = self._encode(labels)
        if weights is not None and not weights.all():  # The loops skip rows of weight zero.
            require_finite(inputs, "X")
            require_finite(encoded, "y")
        return Sample(inputs, encoded, weights, n_outputs)

    def _inputs(self, X: ArrayLike) -> Floats:
        """Check the argument of `predict`."""
        check_is_fitted(self)
        require_number_columns(X)
        with refusing_overflow("X", "Rescale it."):
            return validate_data(self, X, reset=False, **_X_RULES)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Leave the estimator as it was if the enclosed fit fails."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _label_array(self, y: Any) -> Any:
        """Return the labels in a form that `validate_data` keeps intact."""
        if getattr(y, "ndim", 1) == 1 and hasattr(y, "to_numpy") and np.asarray(y).dtype == object:
            as_labels(y, "y")  # scikit-learn fails with a TypeError at a missing one.
        return y

    def _encode(self, y: Array) -> tuple[Array, int]:
        """Return the labels in the form of `Sample.y`, and the number of outputs."""
        raise NotImplementedError

    def _fixed_scores(self, label: Any, name: str) -> Floats | None:
        """Return the scores that stand for the argument `name`, or None if it is "mean"."""
        raise NotImplementedError

    def _scores(self, X: ArrayLike) -> Floats:
        """Return the fitted function's scores, of shape (rows, outputs)."""
        raise NotImplementedError


class Regressor(RegressorMixin, Estimator):
    """An estimator of a number."""

    def predict(self, X: ArrayLike) -> Floats:
        """Return the prediction for each row of `X`, in float64.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        """
        return self._scores(X)[:, 0]

    def _encode(self, y: Array) -> tuple[Array, int]:
        return (y if y.dtype in (np.float64, np.float32) else as_floats(y, "y")), 1

    def _fixed_scores(self, label: Any, name: str) -> Floats | None:
        if isinstance(label, str) and label == "mean":
            return None
        return np.array([check_number(label, name, advice='Pass "mean" for the mean label.')])


class Classifier(ClassifierMixin, Estimator):
    """An estimator of class probabilities."""

    classes_: Array

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each class in `classes_`, for each row of `X`.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        """
        return self._scores(X)

    def predict(self, X: ArrayLike) -> Array:
        """Return the most likely class for each row of `X`; of tied ones, the first.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        """
        winners = self._scores(X).argmax(axis=1)
        return self.classes_[winners]

    def _label_array(self, y: Any) -> Any:
        # scikit-learn would make floats of pandas' nullable integers and booleans.
        labels = np.asarray(y) if hasattr(y, "to_numpy") else y
        if isinstance(labels, list | tuple) or getattr(labels, "dtype", None) == np.dtype(object):
            plain = as_labels(labels, "y")  # This names a missing label.
            return labels if plain.dtype == object else plain.reshape(np.shape(labels))
        return labels

    def _encode(self, y: Array) -> tuple[Array, int]:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return codes, len(self.classes_)

    def _fixed_scores(self, label: Any, name: str) -> Floats | None:
        if isinstance(label, str) and label == "mean":
            return None
        if label not in self.classes_.tolist():
            raise InputError(
                f'{name} must be "mean" or one of the classes {self.classes_}; got {label!r}.'
            )
        return (self.classes_ == label).astype(float)
