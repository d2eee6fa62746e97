"""Certificates from rows that the model has never seen."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ermlab import bounds
from ermlab.bounds.rounding import DUST
from ermlab.certificates.certificate import Certificate
from ermlab.certificates.units import Units, require_summable
from ermlab.core.baseline import constant_loss
from ermlab.core.checks import Seed, check_delta, draw_seed
from ermlab.core.errors import InputError
from ermlab.core.losses import AnyLoss, Measured, measure, takes
from ermlab.networks import ReluNetwork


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
    groups: ArrayLike | None = None,
) -> Certificate:
    """Bound the true risk of whatever made `y_pred`, from its losses on held-out rows.

    Parameters
    ----------
    y_true, y_pred : array
        The labels and the predictions. They are paired by position, whatever their index.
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
    groups : array, optional
        The patient, customer or the like of each row. Groups are then the independent units, and
        the risk is the mean over groups of a group's mean loss.

    Returns
    -------
    Certificate
    """
    losses = measure(loss, y_true, y_pred, y_range=y_range, classes=classes)
    units = Units.of(groups, len(losses.values))
    certificate = _bound(losses, 0.0, units, delta, method, random_state)
    n_classes = max([2, *np.shape(y_pred)[1:]])
    baseline = constant_loss(
        loss, y_true, y_range=y_range, n_classes=n_classes, weights=units.row_weights
    )
    return replace(certificate, baseline=baseline)


def compare_predictions(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    y_other: ArrayLike,
    *,
    loss: AnyLoss,
    delta: float = 0.05,
    y_range: tuple[float, float] | None = None,
    method: str = "auto",
    random_state: Seed = None,
    classes: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Certificate:
    """Bound the true risk of `y_pred` minus that of `y_other`, from their losses on the same rows.

    An upper bound below 0 certifies that `y_pred` is the better one. Pairing the losses is much
    tighter than two certificates where the models err on the same rows.

    Parameters
    ----------
    y_true, y_pred, y_other : array
        The labels, and two models' predictions of them. They are paired by position.
    loss, delta, y_range, method, random_state, classes, groups
        As for `certify_predictions`.

    Returns
    -------
    Certificate
        Its `terms` hold each model's own mean loss.
    """
    ours, theirs = (
        measure(loss, y_true, predicted, y_range=y_range, classes=classes)
        for predicted in (y_pred, y_other)
    )
    if ours.upper != theirs.upper:
        raise InputError(
            "y_pred and y_other must be for the same classes; "
            f"got shapes {np.shape(y_pred)} and {np.shape(y_other)}."
        )
    name, units = f"difference in {ours.name}", Units.of(groups, len(ours.values))
    differences = replace(ours, name=name, values=ours.values - theirs.values, binary=False)
    certificate = _bound(differences, -ours.upper, units, delta, method, random_state)
    terms = ("loss", units.mean(ours.values)), ("other loss", units.mean(theirs.values))
    return replace(certificate, is_difference=True, terms=terms)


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
    groups: ArrayLike | None = None,
) -> Certificate:
    """Bound the true risk of a fitted model, from rows `X`, `y` that it has never seen.

    Parameters
    ----------
    model : anything with `predict`
        A loss of probabilities uses its `predict_proba`, and "hinge" its `decision_function`, if it
        has them.
    X, y : arrays or data frames
        The held-out inputs, as the model takes them, and their labels.
    loss, delta, y_range, method, random_state, groups
        As for `certify_predictions`.
    classes : array, optional
        As for `certify_predictions`. By default the model's own.

    Returns
    -------
    Certificate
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
        groups=groups,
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


def _bound(
    losses: Measured, least: float, units: Units, delta: float, method: str, random_state: Seed
) -> Certificate:
    """Certify the mean of values that lie between `least`, 0 or −upper, and `losses.upper`."""
    require_summable(losses)
    delta, method = check_delta(delta), _choose_method(method, losses, units)
    seed = draw_seed(random_state) if method == "betting" else None
    shares = units.means(losses.values / losses.upper)
    low = least / losses.upper
    scaled = ((shares - low) / (1 - low)).clip(0, 1)
    # Both bounds leave more room than the rounding of these scalings takes, short of underflow.
    upper, lower = (
        (side(scaled, delta=delta, method=method, random_state=seed) * (1 - low) + low)
        * losses.upper
        for side in (bounds.mean_upper, bounds.mean_lower)
    )
    return Certificate(
        loss=losses.name,
        empirical=float(shares.mean()) * losses.upper,
        upper=min(upper + DUST, float(losses.upper)),
        lower=max(lower - DUST, float(least)),
        max_loss=float(losses.upper),
        delta=delta,
        n=len(scaled),
        method=method,
        seed=seed,
        assumptions=units.assumptions + losses.assumptions,
        unit=units.name,
    )


def _choose_method(method: str, losses: Measured, units: Units) -> str:
    is_binary = losses.binary and units.codes is None
    if method == "auto":
        return "binomial" if is_binary else "betting"
    if method == "binomial" and not is_binary:
        raise InputError(
            f'method="binomial" needs a loss that by its definition is 0 or 1; the {losses.name} '
            f'of a {units.name} is not one, whatever its values here. Use method="betting".'
        )
    return method
