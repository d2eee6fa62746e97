"""Fitted models that only map rows to outputs, and the classifiers that those outputs make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from ermlab.core.arrays import Array, as_array
from ermlab.core.errors import InputError
from ermlab.core.labels import Classes, Labels
from ermlab.core.task import Output

_SUM_TOLERANCE = 0.011  # Of probabilities that were computed in 16 bits.


@dataclass(frozen=True)
class Predictor:
    """A booster, a regression's results, an ONNX graph or a function, as a fitted estimator.

    Attributes
    ----------
    gives : Output
        What `predict` returns: NUMBERS, PROBABILITIES, SCORES, or ANYTHING if that is not known.
    feature_names_in_, n_features_in_
        As in scikit-learn: with a number and no names, the model was fitted on an array.
    class_names : sequence
        The class of each column of outputs, if the model knows more than the codes 0, 1, ….
    label : function, optional
        Gives the labels, if the model has its own rule for them.
    estimator : optional
        The library's own object.
    """

    name: str
    predict: Callable[[Any], Any]
    gives: Output = Output.ANYTHING
    feature_names_in_: Sequence[str] = ()
    n_features_in_: int | None = None
    class_names: Sequence[Any] = ()
    label: Callable[[Any], Any] | None = None
    estimator: Any = None

    @property
    def _estimator_type(self) -> str | None:
        if self.gives is Output.ANYTHING:
            return "classifier" if self.label or self.class_names else None
        return "classifier" if self.gives.is_about_classes else "regressor"

    def as_classifier(self, X: Any, classes: Classes) -> Any:
        """Return the model with scikit-learn's methods for what it gives on `X`.

        `classes` are those of the true labels. Where the model does not name its own, the result
        has the codes 0, 1, …, and the caller must find out what they stand for.
        """
        given = self.predict(X)
        outputs, headers = _columns(given), Classes(tuple(getattr(given, "columns", ())))
        codes = Classes(tuple(range(len(classes))))
        if self.gives is Output.ANYTHING and self.label is None and outputs.shape[1] == 1:
            if outputs.dtype.kind != "f" or not (outputs % 1).any():
                is_coded = not _are_among(outputs, classes) and _are_among(outputs, codes)
                return _Classifier(self, codes.names) if is_coded else self
            if len(classes) > 2 or _are_among(outputs, classes):
                return self  # One column of scores is for two classes.
        is_named = sorted(headers.keys) == sorted(classes.keys)
        names = self.class_names or (headers.names if is_named else range(max(outputs.shape[1], 2)))
        if self.label and len(names) == len(classes) and _are_among(self.label(X), classes):
            names = classes.names  # Converters keep scikit-learn's sorted order.
        own = Classes(tuple(names))
        spelled = classes.extended(own)
        names = [spelled.name_of(key) for key in own.keys]
        if self.gives is Output.PROBABILITIES or (
            self.gives is Output.ANYTHING and are_probabilities(outputs)
        ):
            return _ByProbability(self, names)
        if self.gives is Output.SCORES or self.label is not None:
            return _ByMargin(self, names)
        if outputs.shape[1] > 1:  # Logits, as for a PyTorch module.
            chances = replace(self, predict=lambda X: softmax(_columns(self.predict(X)), axis=1))
            return _ByProbability(chances, names)
        if not outputs.min() < 0 < outputs.max():
            raise InputError(
                "A classifier must give labels, probabilities, or margins whose sign is the "
                f"class; {self.name} gives numbers from {outputs.min():g} to {outputs.max():g}. "
                "Subtract its threshold from them."
            )
        return _ByMargin(self, names)


@dataclass(frozen=True)
class _Classifier:
    predictor: Predictor
    classes_: Sequence[Any]

    def predict(self, X: Any) -> Any:
        return self.predictor.predict(X)

    def _highest(self, X: Any, scores: Callable[[Any], Array]) -> Any:
        if self.predictor.label is not None:
            return self.predictor.label(X)
        found = scores(X)
        if np.isnan(found).any():
            raise InputError("The model's outputs must be numbers; got NaN. Check its inputs.")
        codes = found.argmax(axis=1) if found.ndim == 2 else (found > 0).astype(np.intp)
        return Labels(Classes(tuple(self.classes_)), codes).to_array()


class _ByProbability(_Classifier):
    def predict(self, X: Any) -> Any:
        return self._highest(X, self.predict_proba)

    def predict_proba(self, X: Any) -> Array:
        outputs = _columns(self.predictor.predict(X))
        return np.hstack([1 - outputs, outputs]) if outputs.shape[1] == 1 else outputs


class _ByMargin(_Classifier):
    def predict(self, X: Any) -> Any:
        return self._highest(X, self.decision_function)

    def decision_function(self, X: Any) -> Array:
        outputs = _columns(self.predictor.predict(X))
        if outputs.shape[1] == 2:
            return (outputs[:, 1] - outputs[:, 0]) / 2  # Converters write a margin m as (−m, m).
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs


def are_probabilities(outputs: Array) -> bool:
    """Return whether rows could be the probabilities of all classes, or of the second of two."""
    sum_to_one = outputs.shape[1] == 1 or np.allclose(outputs.sum(axis=1), 1, atol=_SUM_TOLERANCE)
    return bool(sum_to_one and outputs.min() >= 0 and outputs.max() <= 1)


def in_batches(run: Callable[[Any], Array], n_rows: int, least: int, most: int) -> Array:
    """Return what `run` gives for runs of row indices. A short run is filled up with its last."""
    parts = []
    for start in range(0, max(n_rows, 1), most):
        size = min(most, n_rows - start)
        rows = slice(start, start + size)
        filled = np.minimum(np.arange(least), size - 1) + start
        parts.append(run(filled if 0 < size < least else rows)[:size])
    return np.concatenate(parts)


def _columns(outputs: Any) -> Array:
    array = as_array(outputs, "prediction")
    return array.reshape(len(array), -1)


def _are_among(labels: Any, classes: Classes) -> bool:
    return bool((Labels.of(labels, "prediction").codes_in(classes) >= 0).all())
