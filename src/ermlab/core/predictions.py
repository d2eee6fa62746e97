"""Checks that turn truths and predictions into the arrays that a loss compares."""

from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.checks import as_floats
from ermlab.core.errors import InputError

CLASS_NOTE = "The predictions are for the classes"

_SUM_TOLERANCE = 0.011  # Lets probabilities pass that were saved with two decimals.


def as_numbers(values: ArrayLike, name: str) -> Floats:
    """Return one finite number per row."""
    return _as_column(as_floats(values, name), name)


def as_labels(values: ArrayLike, name: str) -> Array:
    """Return one class label per row: all numbers, or all text."""
    labels = _as_column(np.asarray(values), name)
    if labels.dtype.kind in "US" and not isinstance(values, np.ndarray):
        labels = np.asarray(values, dtype=object).ravel()  # NumPy would turn a NaN into "nan".
    if labels.dtype == object:
        is_text = [isinstance(label, str) for label in labels]
        for row, label in enumerate(labels):
            if not is_text[row] and (any(is_text) or not isinstance(label, Number | np.bool_)):
                raise InputError(
                    f"{name} must be all text or all numbers, with none missing; "
                    f"{name}[{row}] is {label!r}. Fill in or remove that row."
                )
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f":
        as_floats(labels, name)
    return labels


def predicted_labels(y_pred: ArrayLike, truth: Array) -> Array:
    """Return predictions that are labels of the same kind as `truth`, and not probabilities."""
    advice = 'Threshold them or take the most likely class, or use loss="brier".'
    shape = np.shape(y_pred)
    if len(shape) == 2 and shape[1] > 1:
        raise InputError(
            f'loss="zero_one" takes labels, not probabilities; y_pred has shape {shape}. {advice}'
        )
    labels = as_labels(y_pred, "y_pred")
    if labels.dtype.kind == "f" and (fractions := labels[labels % 1 != 0]).size:
        raise InputError(
            f'loss="zero_one" takes labels, not probabilities; y_pred holds {fractions[0]}. '
            + advice
        )
    if (labels.dtype.kind in "US") != (truth.dtype.kind in "US"):
        raise InputError(
            f"y_true and y_pred must name classes the same way; got {truth[0].item()!r} and "
            f"{labels[0].item()!r}. Convert one of them."
        )
    return labels


def as_probabilities(y_pred: ArrayLike) -> Floats:
    """Return one column per class. A single column is the second of two classes."""
    values = as_floats(y_pred, "y_pred")
    if values.min() < -1e-6 or values.max() > 1 + 1e-6:
        raise InputError(
            f"y_pred must hold probabilities in [0, 1]; it reaches {values.min():g} and "
            f"{values.max():g}. Pass the result of predict_proba."
        )
    if values.ndim != 2 or values.shape[1] == 1:
        positive = _as_column(values, "y_pred")
        values = np.column_stack([1 - positive, positive])
    sums = values.sum(axis=1)
    row = np.abs(sums - 1).argmax()
    if abs(sums[row] - 1) > _SUM_TOLERANCE:
        raise InputError(
            f"Each row of probabilities must sum to 1; row {row} sums to {sums[row]:g}. "
            "Pass one column for every class."
        )
    return values.clip(0, 1)


def class_positions(y_true: ArrayLike, n_classes: int, classes: Any) -> tuple[Ints, str]:
    """Return the position of each true label in `classes`, and a sentence that names them.

    They default to the sorted labels if all occur. Otherwise they are 0, 1, ... if 0 occurs, or
    a lone label 1 or −1 is the positive or negative one of two. Anything else is ambiguous.
    """
    present, inverse = np.unique(as_labels(y_true, "y_true"), return_inverse=True)
    labels = present.tolist()
    if classes is None:
        guesses = [labels, *[list(range(n_classes))] * (0 in labels), [-1, 1]]
        fitting = [g for g in guesses if len(g) == n_classes and set(labels) <= set(g)]
        if not fitting:
            raise InputError(
                f"The predictions are for {n_classes} classes, but y_true holds {present}. "
                "Pass classes=[...] in the order of the predictions."
            )
        classes = fitting[0]
    position = {label: k for k, label in enumerate(as_labels(classes, "classes").tolist())}
    if len(position) != n_classes or len(classes) != n_classes:
        raise InputError(
            f"classes must list {n_classes} distinct classes, as the predictions do; got {classes}."
        )
    if unknown := [label for label in labels if label not in position]:
        raise InputError(
            f"Every true label must be one of the classes {list(position)}; got {unknown[0]!r}. "
            "List that class too, with a column of its own if there are probabilities."
        )
    note = f"{CLASS_NOTE} {list(position)}, in this order."
    return np.array([position[label] for label in labels])[inverse], note


def _as_column(values: Array, name: str) -> Array:
    if values.ndim == 0 or values.shape[1:] not in {(), (1,)}:
        raise InputError(f"{name} must have one value per row; got shape {values.shape}.")
    return values.ravel()
