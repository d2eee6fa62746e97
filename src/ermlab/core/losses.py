"""Losses, each with the largest value that it can take: no certificate exists without one."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ermlab.core import predictions
from ermlab.core.arrays import Array, Bools, Floats
from ermlab.core.checks import check_number, check_y_range, require_within
from ermlab.core.errors import InputError

Takes = Literal["predictions", "labels", "probabilities", "scores"]

_NAMED: dict[str, Takes] = {
    "squared": "predictions",
    "absolute": "predictions",
    "zero_one": "labels",
    "brier": "probabilities",
    "log": "probabilities",
    "log_loss": "probabilities",
    "hinge": "scores",
}


@dataclass(frozen=True)
class Loss:
    """Your own loss, with the largest value that it can take.

    Parameters
    ----------
    function : callable
        ``function(y_true, y_pred)`` of two arrays returns one value in [0, `upper`] per row.
    upper : float
        It must hold for every row that could occur, and is checked on the rows given.
    """

    function: Callable[[Array, Array], ArrayLike]
    upper: float

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"function must be callable; got {self.function!r}.")
        object.__setattr__(self, "upper", check_number(self.upper, "upper", 0, ends="(]"))


@dataclass(frozen=True)
class Tolerance:
    """The loss that is 1 if a prediction is off by more than `t`, and else 0.

    An error that exceeds `t` only by the rounding of floats, as 1.1 - 1.0 exceeds 0.1, is none.

    Parameters
    ----------
    t : float
        The largest error that counts as none, in the units of the labels.
    """

    t: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "t", check_number(self.t, "A tolerance", 0))


@dataclass(frozen=True)
class Capped:
    """The smaller of `loss` and `cap`: for targets with no known range, and for "log" loss.

    Parameters
    ----------
    loss : str, Loss, Tolerance or Capped
        The names are "squared", "absolute", "zero_one", "brier", "hinge", and "log" or "log_loss".
    cap : float
        A positive number, in the units of `loss`.
    """

    loss: "AnyLoss"
    cap: float

    def __post_init__(self) -> None:
        takes(self.loss)
        check_number(self.cap, "cap", 0, ends="(]")


AnyLoss: TypeAlias = str | Loss | Tolerance | Capped


@dataclass(frozen=True)
class Measured:
    """The loss on each row, and what is known of it without looking at the rows."""

    name: str
    values: Floats
    upper: float
    binary: bool = False
    assumptions: tuple[str, ...] = ()


def takes(loss: AnyLoss) -> Takes:
    """Return the kind of a model's output that `loss` is computed from."""
    if isinstance(loss, Capped):
        return takes(loss.loss)
    if isinstance(loss, Loss | Tolerance):
        return "predictions"
    if isinstance(loss, str) and loss in _NAMED:
        return _NAMED[loss]
    raise InputError(
        f"loss must be one of {', '.join(_NAMED)}, or Capped(loss, cap), Tolerance(t) or "
        f"Loss(function, upper); got {loss!r}."
    )


def measure(
    loss: AnyLoss, y_true: ArrayLike, y_pred: ArrayLike, *, y_range: Any = None, classes: Any = None
) -> Measured:
    """Return the loss of each prediction. Refuse a loss that has no upper limit."""
    kind = takes(loss)
    rows = np.shape(y_true)[:1], np.shape(y_pred)[:1]
    if rows[0] != rows[1] or rows[0] in {(), (0,)}:
        raise InputError(
            "y_true and y_pred must have the same number of rows, at least one; "
            f"got shapes {np.shape(y_true)} and {np.shape(y_pred)}."
        )
    measured = _measure(loss, y_true, y_pred, y_range, classes)
    if math.isinf(measured.upper):
        remedy = f'Capped("{loss}", cap)'
        if kind == "predictions":
            remedy = f"y_range=(low, high), known without these rows, or {remedy} or Tolerance(t)"
        raise InputError(
            f"A certificate needs a loss with an upper limit; {measured.name} has none. "
            f"Pass {remedy}."
        )
    return measured


def _measure(loss: AnyLoss, y_true: Any, y_pred: Any, y_range: Any, classes: Any) -> Measured:
    match loss:
        case Capped():
            return _capped(_measure(loss.loss, y_true, y_pred, y_range, classes), float(loss.cap))
        case Loss():
            return _custom(loss, np.asarray(y_true), np.asarray(y_pred))
        case Tolerance():
            missed = _beyond(loss.t, y_true, y_pred)
            return Measured(f"rate of errors above {loss.t}", missed.astype(float), 1, binary=True)
        case "zero_one":
            truth = predictions.as_labels(y_true, "y_true")
            wrong = truth != predictions.predicted_labels(y_pred, truth)
            return Measured("error rate", wrong.astype(float), 1, binary=True)
        case "squared" | "absolute":
            return _distance(loss, y_true, y_pred, y_range)
        case "hinge":
            positions, order = predictions.class_positions(y_true, 2, classes)
            scores = predictions.as_numbers(y_pred, "y_pred").clip(-1, 1)
            notes = order, "The loss is that of scores clipped to [-1, 1]."
            return Measured("hinge loss", 1 - (2 * positions - 1) * scores, 2, assumptions=notes)
    return _of_probabilities(loss, y_true, predictions.as_probabilities(y_pred), classes)


def _capped(inner: Measured, cap: float) -> Measured:
    if cap >= inner.upper:
        return inner
    note = f"The loss of a row counts as at most {cap}; nothing is claimed beyond that cap."
    return Measured(
        f"{inner.name} capped at {cap}",
        np.minimum(inner.values, cap),
        cap,
        assumptions=(*inner.assumptions, note),
    )


def _custom(loss: Loss, y_true: Array, y_pred: Array) -> Measured:
    values = predictions.as_numbers(loss.function(y_true, y_pred), "The loss function's result")
    if len(values) != len(y_true):
        raise InputError(
            f"The loss function must return one value per row ({len(y_true)}); got {len(values)}."
        )
    if values.min() < 0 or values.max() > loss.upper:
        raise InputError(
            f"The loss must lie in [0, upper={loss.upper}]; it runs from {values.min()} to "
            f"{values.max()}. Declare an upper limit that holds for every row that could occur."
        )
    note = f"The loss lies in [0, {loss.upper}] on every row that could occur."
    return Measured("loss", values, float(loss.upper), assumptions=(note,))


def _errors(y_true: Any, y_pred: Any, y_range: tuple[float, float] | None) -> Floats:
    truth = predictions.as_numbers(y_true, "y_true")
    predicted = predictions.as_numbers(y_pred, "y_pred")
    if y_range is not None:
        require_within(truth, y_range)
        predicted = predicted.clip(*y_range)
    with np.errstate(over="ignore"):
        return np.abs(predicted - truth)


def _beyond(t: float, y_true: Any, y_pred: Any) -> Bools:
    rounding = 2.0**-51 * np.maximum(np.abs(predictions.as_numbers(y_true, "y_true")), 2 * t)
    return _errors(y_true, y_pred, None) - t > np.minimum(rounding, 1e-6 * t)


def _distance(kind: str, y_true: Any, y_pred: Any, y_range: Any) -> Measured:
    power = 2 if kind == "squared" else 1
    y_range = None if y_range is None else check_y_range(y_range)
    with np.errstate(over="ignore"):
        values = _errors(y_true, y_pred, y_range) ** power
        measured = Measured(f"mean {kind} error", values, math.inf)
        if y_range is None:
            return measured
        low, high = y_range
        upper = float(np.float64(high - low) ** power)
    if not 1e-290 < upper < math.inf:
        raise InputError(
            f"The largest {kind} error must be a number that floats hold in full; for y_range "
            f"[{low}, {high}] it is {upper}. Rescale the labels and predictions."
        )
    notes = (
        f"Every label that can occur lies in [{low}, {high}], a range known without these rows.",
        "The loss is that of predictions clipped to that range.",
    )
    return replace(measured, upper=upper, assumptions=notes)


def _of_probabilities(kind: str, y_true: Any, probabilities: Floats, classes: Any) -> Measured:
    n_rows, n_classes = probabilities.shape
    positions, order = predictions.class_positions(y_true, n_classes, classes)
    truths, measured = (np.arange(n_rows), positions), partial(Measured, assumptions=(order,))
    if kind != "brier":
        with np.errstate(divide="ignore"):
            return measured("log loss", -np.log(probabilities[truths]), math.inf)
    errors = probabilities.copy()
    errors[truths] -= 1
    if n_classes == 2:
        return measured("Brier score", errors[:, 1] ** 2, 1)
    return measured("Brier score", np.minimum((errors**2).sum(axis=1), 2), 2)
