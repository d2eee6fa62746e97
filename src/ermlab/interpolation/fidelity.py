"""What an interpolator does between its spikes: follow its base, oppose it, or neither."""

from typing import Any

from ermlab.core.arrays import Floats
from ermlab.core.checks import check_number


def check_fidelity(fidelity: Any) -> float:
    advice = "Pass 1 for the good twin, or -1 for the bad one."
    return check_number(fidelity, "fidelity", -1, 1, advice=advice)


def blend_values(values: Floats, fidelity: float, y_range: tuple[float, float]) -> Floats:
    """Scale each value's distance from the middle of `y_range` by `fidelity`."""
    if fidelity == 1:
        return values
    middle = y_range[0] / 2 + y_range[1] / 2
    return middle + fidelity * (values - middle)


def blend_probabilities(probabilities: Floats, fidelity: float) -> Floats:
    """Scale each row's distance from the uniform distribution on K classes by `fidelity`.

    A negative one is divided by K − 1, which keeps the result a distribution.
    """
    n_classes = probabilities.shape[1]
    if fidelity == 1 or n_classes == 1:
        return probabilities
    factor = fidelity if fidelity >= 0 else fidelity / (n_classes - 1)
    return (1 / n_classes + factor * (probabilities - 1 / n_classes)).clip(0, 1)
