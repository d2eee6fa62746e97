"""Any labels for a classifier that takes only the class codes 0, 1, …, as XGBoost's does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from ermlab.core.arrays import Array
from ermlab.core.libraries import is_instance


def needs_class_codes(estimator: Any) -> bool:
    """Return whether `fit` passes its labels to a classifier that refuses all but class codes."""
    inner = estimator.get_params().values() if isinstance(estimator, BaseEstimator) else ()
    parts = [estimator, *inner]
    frozen = {id(part.estimator) for part in parts if isinstance(part, FrozenEstimator)}
    to_fit = [part for part in parts if id(part) not in frozen]
    return any(is_instance(part, "xgboost", "XGBClassifier") for part in to_fit)


@dataclass(frozen=True)
class _Decoding:
    estimator: Any
    classes_: Array

    def predict(self, X: Any) -> Array:
        return self.classes_[self.estimator.predict(X)]


def fit_on_labels(estimator: Any, X: Any, y: Array) -> Any:
    """Fit `estimator`, and return a model whose `predict` gives labels as they are in `y`."""
    if not needs_class_codes(estimator):
        estimator.fit(X, y)
        return estimator
    classes, codes = np.unique(y, return_inverse=True)
    estimator.fit(X, codes)
    return _Decoding(estimator, classes)
