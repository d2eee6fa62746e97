"""Copies of an estimator, fitted on more and more rows, and the predictors made of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing  # Despite its name, it is in scikit-learn's public API.

from ermlab.core.arrays import Array, Floats, Ints, as_array, is_tensor
from ermlab.core.class_codes import needs_class_codes
from ermlab.core.errors import InputError
from ermlab.core.frames import is_frame
from ermlab.core.labels import Classes, Labels
from ermlab.core.models import UserModel, blamed_on
from ermlab.core.validation import as_floats, as_numbers


def as_rows(X: Any) -> Any:
    """Return inputs from which rows can be taken. Frames stay frames, and lists stay lists."""
    if issparse(X):
        return X.tocsr()
    if is_tensor(X) or np.ma.isMaskedArray(X):
        return as_array(X, "X")
    if not isinstance(X, list | tuple) and not getattr(X, "shape", ()):
        raise InputError(
            "X must be an array, a list or a data frame in memory, with one entry per row; got "
            f"{type(X).__name__}."
        )
    return X


def as_arrays(X: Any) -> list[Array]:
    """Return arrays with the values of what `as_rows` gives."""
    if issparse(X):
        return [X.data, X.indices, X.indptr]
    if is_frame(X):
        return [as_array(_safe_indexing(X, j, axis=1), "X") for j in range(X.shape[1])]
    return [as_array(X, "X")]


def count_rows(X: Any) -> int:
    return len(X) if isinstance(X, list | tuple) else int(X.shape[0])


def take_rows(X: Any, rows: Ints) -> Any:
    return _safe_indexing(X, rows)


@dataclass(frozen=True, eq=False)
class Refit:
    """A copy of the estimator, fitted on `n_rows` rows. It has none if those are all of one class.

    `classes` are those of its own rows. If `is_coded`, the estimator knows them as 0, 1, and so on.
    Predicted numbers are clipped to any `y_range`.
    """

    estimator: Any
    n_rows: int
    classes: Classes | None = None
    is_coded: bool = False
    y_range: tuple[float, float] | None = None

    @classmethod
    def of_numbers(
        cls, model: UserModel, X: Any, y: Floats, y_range: tuple[float, float] | None
    ) -> Self:
        """Fit a regressor, which must be an unfitted copy."""
        _fit(model, X, y)
        return cls(model.estimator, len(y), y_range=y_range)

    @classmethod
    def of_labels(cls, model: UserModel, X: Any, labels: Labels) -> Self:
        """Fit a classifier, which must be an unfitted copy."""
        if len(labels.classes) == 1:  # Most classifiers refuse this.
            return cls(None, len(labels), labels.classes)
        is_coded = needs_class_codes(model.estimator)
        _fit(model, X, labels.codes if is_coded else labels.to_array())
        return cls(model.estimator, len(labels), labels.classes, is_coded)

    def predict(self, X: Any) -> Array:
        """Return a number or a label for each row."""
        if self.classes is not None:
            return Labels(self.classes, self.predict_codes(X, self.classes)).to_array()
        numbers = as_numbers(self._predict(X), "The model's prediction")
        return numbers if self.y_range is None else numbers.clip(*self.y_range)

    def predict_codes(self, X: Any, classes: Classes) -> Ints:
        """Return the position among `classes` of each row's predicted label."""
        assert self.classes is not None
        codes: Ints = np.zeros(count_rows(X), np.intp)
        if self.estimator is not None:
            codes = Labels.of(self._predict(X), "prediction").codes_in(self._known_classes)
        if (codes < 0).any():
            raise InputError(
                f"A classifier must predict one of the classes that it was fitted on, "
                f"{self._known_classes}; {type(self.estimator).__name__} predicts something else. "
                "Check its predict method."
            )
        return classes.positions(self.classes)[codes]

    def predict_proba(self, X: Any, classes: Classes) -> Floats:
        """Return a column for each of `classes`, which is 0 for a class that it has not seen."""
        assert self.classes is not None
        chances, columns = np.zeros((count_rows(X), len(classes))), classes.positions(self.classes)
        if self.estimator is None:
            chances[:, columns] = 1
            return chances
        model, known = UserModel(self.estimator), self._known_classes
        with blamed_on(f"{model.name}.predict_proba"):
            output = model.estimator.predict_proba(X)
        own = as_floats(output, "predict_proba")
        order = known if model.classes is None else Classes.declared(model.classes)
        is_shaped = own.shape == (len(chances), len(known)) and set(order.keys) == set(known.keys)
        if not is_shaped or (own < 0).any() or not np.allclose(own.sum(axis=1), 1, atol=0.01):
            raise InputError(
                f"predict_proba must give probabilities that sum to 1, with a column for each of "
                f'{known}; that of {model.name} does not. Pass loss="zero_one".'
            )
        chances[:, columns[known.positions(order)]] = own / own.sum(axis=1, keepdims=True)
        return chances

    @property
    def _known_classes(self) -> Classes:
        """Its classes, as the estimator knows them."""
        assert self.classes is not None
        return Classes(tuple(range(len(self.classes)))) if self.is_coded else self.classes

    def _predict(self, X: Any) -> Array:
        name, n_rows = type(self.estimator).__name__, count_rows(X)
        with blamed_on(f"{name}.predict, after a fit on {self.n_rows:,} of the rows"):
            predicted = as_array(self.estimator.predict(X), "prediction")
        if predicted.size != n_rows:
            raise InputError(f"{n_rows:,} rows need as many predictions; got {predicted.size:,}.")
        return predicted.ravel()


class ProgressivePredictor(ABC):
    """What `certify_training` returns for "progressive": several fitted copies of the estimator.

    It has `predict`, and for the Brier score `predict_proba`, but no `fit`. Save it with pickle or
    joblib.

    Attributes
    ----------
    refits : tuple
        Each copy, as an `estimator` and the number `n_rows` of rows that it was fitted on.
    weights : array
        Each copy's weight in the average, or its chance of being drawn. They sum to 1.
    classes_ : array
        A classifier's classes.
    """

    def __init__(self, refits: Sequence[Refit], weights: Floats, classes: Classes | None) -> None:
        self.refits, self.weights, self._classes = tuple(refits), weights, classes
        if classes is not None:
            self.classes_ = Labels(classes, np.arange(len(classes))).to_array()

    @abstractmethod
    def predict(self, X: Any) -> Array:
        """Return a number or a label for each row of `X`, which is of the kind that was fitted."""

    def __repr__(self) -> str:
        first, last = self.refits[0].n_rows, self.refits[-1].n_rows
        return f"<{type(self).__name__} of {len(self.refits)} fits, on {first:,} to {last:,} rows>"


class AveragedRegressor(ProgressivePredictor):
    """The weighted average of the copies' clipped predictions."""

    def predict(self, X: Any) -> Floats:
        """Return a number for each row."""
        X, total = as_rows(X), np.zeros(1)
        for refit, weight in zip(self.refits, self.weights, strict=True):
            total = total + weight * refit.predict(X)
        return total.clip(*self.refits[0].y_range or (-np.inf, np.inf))


class AveragedClassifier(ProgressivePredictor):
    """The weighted average of the copies' probabilities."""

    def predict_proba(self, X: Any) -> Floats:
        """Return a column of probabilities for each of `classes_`."""
        assert self._classes is not None
        X, total = as_rows(X), np.zeros(1)
        for refit, weight in zip(self.refits, self.weights, strict=True):
            total = total + weight * refit.predict_proba(X, self._classes)
        return total.clip(0, 1)

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest class. The certificate is about the probabilities only."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class RandomizedPredictor(ProgressivePredictor):
    """For each row, the prediction of one copy that is drawn anew.

    The draws of a run follow from its seed. A pickled predictor draws afresh once it is loaded, or
    a server that loads it for each request would always ask the same copy.
    """

    def __init__(
        self, refits: Sequence[Refit], weights: Floats, classes: Classes | None, seed: int
    ) -> None:
        super().__init__(refits, weights, classes)
        self._generator = np.random.default_rng([seed, *b"draws"])

    def predict(self, X: Any) -> Array:
        """Return a number or a label for each row. Two calls may differ where the copies do."""
        X, classes = as_rows(X), self._classes
        drawn = self._generator.choice(len(self.refits), count_rows(X), p=self.weights)
        predicted = np.empty(len(drawn), float if classes is None else np.intp)
        for k in np.unique(drawn):
            refit, rows = self.refits[k], np.flatnonzero(drawn == k)
            some = take_rows(X, rows)
            predicted[rows] = (
                refit.predict(some) if classes is None else refit.predict_codes(some, classes)
            )
        return predicted if classes is None else self.classes_[predicted]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _generator=np.random.default_rng())


def _fit(model: UserModel, X: Any, y: Array) -> None:
    with blamed_on(f"{model.name}.fit, on {len(y):,} of the rows"):
        model.estimator.fit(X, y)
