"""The `class_weight` argument of the kernel classifiers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ermlab.core.arrays import Array, Floats
from ermlab.core.errors import InputError
from ermlab.core.validation import check_number


def check_class_weight(class_weight: Any, classes: Array, totals: Array) -> Floats:
    """Return a weight for each class. `totals` is the number of its rows, or their total weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / len(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise InputError(
            'class_weight must be None, "balanced", or a dict from class to weight; got '
            f"{class_weight!r}."
        )
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class. But if a class also lacks its weight, a key is likely misspelled.
    if unknown and any(label not in class_weight for label in labels):
        raise InputError(
            f"The keys of class_weight must be among the classes {labels}; got {unknown[0]!r}. "
            "Write it as y does."
        )
    weights = [check_number(class_weight.get(k, 1), f"class_weight[{k!r}]", 0) for k in labels]
    if not any(weights):
        raise InputError("class_weight must be positive for some class; all weights are zero.")
    return np.array(weights)
