"""Certificates from rows that the model has never seen."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ermlab import bounds
from ermlab.certificates.certificate import Certificate
from ermlab.core.checks import Seed, check_delta, draw_seed
from ermlab.core.errors import InputError
from ermlab.core.losses import AnyLoss, Measured, measure, takes
from ermlab.networks import ReluNetwork

HELD_OUT_ASSUMPTIONS = (
    "The held-out rows are independent draws from the distribution that the model will meet.",
    "Nothing was chosen by looking at the held-out rows: not the model, its preprocessing, "
    "the loss, the method, delta or the seed.",
)


def certify_predictions(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    loss: AnyLoss,
    delta: float = 0.05,
    y_range: tuple[float, float] | None = None,
    method: str = "auto",
    random_state: Seed = None,
    classes: ArrayLike | None = None,
) -> Certificate:
    """Bound the true risk of whatever made `y_pred`, from its losses on held-out rows.

    Parameters
    ----------
    loss : str, Capped, Tolerance or Loss
        "squared" and "absolute" take numbers, "zero_one" labels, "brier" class probabilities,
        and "hinge" scores. "log" takes probabilities, and must be `Capped`.
    delta : float
        The probability with which each side of the certificate may fail.
    y_range : (low, high)
        For "squared" and "absolute" loss: a range that holds every label that can occur, known
        without these rows. Predictions are clipped to it, and labels outside it are refused.
    method : str
        One of `bounds.METHODS`. "auto" is "binomial" for a loss that by its definition is 0 or 1,
        and "betting" otherwise.
    random_state : int or NumPy generator, optional
        Seeds the shuffle of "betting". By default a fresh seed is drawn, and recorded.
    classes : array, optional
        The class of each column of probabilities. For a single column or for scores, the
        negative class and then the positive one. By default, the labels in increasing order.
    """
    delta = check_delta(delta)
    losses = measure(loss, y_true, y_pred, y_range=y_range, classes=classes)
    method = _choose_method(method, losses)
    seed = draw_seed(random_state) if method == "betting" else None
    scaled = losses.values / losses.upper
    upper = bounds.mean_upper(scaled, delta=delta, method=method, random_state=seed)
    lower = bounds.mean_lower(scaled, delta=delta, method=method, random_state=seed)
    return Certificate(
        loss=losses.name,
        empirical=float(scaled.mean()) * losses.upper,
        # Both bounds leave more room than the rounding of these two scalings takes.
        upper=upper * losses.upper,
        lower=lower * losses.upper,
        max_loss=float(losses.upper),
        delta=delta,
        n=len(scaled),
        method=method,
        seed=seed,
        assumptions=HELD_OUT_ASSUMPTIONS + losses.assumptions,
    )


def certify(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    loss: AnyLoss,
    delta: float = 0.05,
    y_range: tuple[float, float] | None = None,
    method: str = "auto",
    random_state: Seed = None,
    classes: ArrayLike | None = None,
) -> Certificate:
    """Bound the true risk of a fitted model, from rows `X`, `y` that it has never seen.

    The options are those of `certify_predictions`. The model needs `predict`. A loss of
    probabilities uses its `predict_proba`, and "hinge" its `decision_function`, if it has them.
    """
    kind = takes(loss)
    if not hasattr(model, "predict"):
        raise InputError(
            f"model must have a predict method; got {type(model).__name__}. "
            "For predictions that you already have, use certify_predictions."
        )
    if classes is None:
        classes = getattr(model, "classes" if isinstance(model, ReluNetwork) else "classes_", None)
    return certify_predictions(
        y,
        _outputs(model, X, kind, classes),
        loss=loss,
        delta=delta,
        y_range=y_range,
        method=method,
        random_state=random_state,
        classes=classes,
    )


def _outputs(model: Any, X: ArrayLike, kind: str, classes: Any) -> ArrayLike:
    """Return the model's output of the given kind."""
    preferred = {"probabilities": "predict_proba", "scores": "decision_function"}.get(kind)
    if preferred is not None and hasattr(model, preferred):
        return getattr(model, preferred)(X)
    is_network = isinstance(model, ReluNetwork) and model.classes is not None
    if kind == "probabilities" and hasattr(model, "classes_"):
        raise InputError(
            f"This loss takes probabilities, but {type(model).__name__} has no predict_proba. "
            'Use loss="zero_one".'
        )
    if is_network and kind != "probabilities":
        outputs = model.predict_classes(X)
    else:
        outputs = model.predict(X)
    if kind == "scores" and (is_network or hasattr(model, "classes_")):
        return np.where(np.asarray(outputs) == np.asarray(classes)[-1], 1.0, -1.0)
    return outputs


def _choose_method(method: str, losses: Measured) -> str:
    if method == "auto":
        return "binomial" if losses.binary else "betting"
    if method == "binomial" and not losses.binary:
        raise InputError(
            f'method="binomial" needs a loss that by its definition is 0 or 1; the {losses.name} '
            'is not one, whatever its values on these rows. Use method="betting".'
        )
    return method
