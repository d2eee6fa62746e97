"""The model that a user brings to an audit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ermlab.core.arrays import Array
from ermlab.core.errors import InputError
from ermlab.core.predictions import as_numbers, predicted_labels
from ermlab.studies.audit.split import Split


def check_unfitted(model: Any) -> None:
    """Refuse what is no estimator, and one that may have seen the held-out rows."""
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise InputError(
            f"The model must be an estimator with fit and predict; got {type(model).__name__}."
        )
    if _is_fitted(model):
        raise InputError(
            f"The model must be unfitted; this {type(model).__name__} is already fitted, and may "
            "have seen the rows that the audit holds out. Pass an unfitted one, or certify it on "
            "rows that it has never seen: ermlab.certify(model, X, y, loss=...)."
        )


def fit_and_predict(model: Any, split: Split, seed: int) -> tuple[Array, Array]:
    """Fit a copy of `model`, and return its predictions for the training and held-out rows."""
    name = type(model).__name__
    model = clone(model, safe=False)
    if isinstance(model, BaseEstimator):
        if is_classifier(model) if split.task == "regression" else is_regressor(model):
            raise InputError(
                f"The task is {split.task}, because {split.task_reason}, but {name} is not made "
                "for that. Pass another --model, or set --task."
            )
        unseeded = [
            key
            for key, value in model.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, seed))

    def predict(X: Array) -> Array:
        predicted = model.predict(X.copy())
        if len(predicted) != len(X):
            raise InputError(f"{len(X):,} rows need as many predictions; got {len(predicted):,}.")
        if split.task == "regression":
            return as_numbers(predicted, "prediction")
        return predicted_labels(predicted, split.y_train)

    with _blamed_on(f"{name}.fit"):
        model.fit(split.X_train.copy(), split.y_train.copy())  # It may work in place.
    with _blamed_on(f"{name}.predict"):
        return predict(split.X_train), predict(split.X_test)


def _is_fitted(model: Any) -> bool:
    if not isinstance(model, BaseEstimator):
        state = getattr(model, "__dict__", {})
        return any(key.endswith("_") and not key.startswith("__") for key in state)
    # A pipeline counts as fitted only if its last step is, yet an earlier one may be frozen.
    for part in (model, *model.get_params().values()):
        if isinstance(part, BaseEstimator) and (part is model or clone(part) is part):
            try:
                check_is_fitted(part)
            except NotFittedError:
                continue
            return True
    return False


@contextmanager
def _blamed_on(call: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(
            f"Your model failed in {call}, where it gets the table as a matrix of numbers. "
            f"{type(error).__name__}: {error}"
        ) from error
