"""Certificates from rows that the model has never seen."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ermlab.certificates.certificate import Certificate
from ermlab.certificates.from_metrics import certify_rows
from ermlab.core.errors import InputError
from ermlab.core.labels import Classes, similar_groups
from ermlab.core.validation import Seed
from ermlab.metrics.inputs import read_eval_sets, read_groups
from ermlab.metrics.named_arrays import ClassOptions, NamedArray
from ermlab.metrics.protocol import BoundOptions, EvalSet, Metric
from ermlab.metrics.registry import AnyLoss, make_loss, make_metric, refuse_unused
from ermlab.metrics.scores import MeanScore


def certify_predictions(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    loss: AnyLoss | None = None,
    metric: AnyLoss | None = None,
    threshold: float | None = None,
    positive: Any = None,
    delta: float = 0.05,
    y_range: tuple[float, float] | None = None,
    method: str = "auto",
    random_state: Seed = None,
    classes: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Certificate:
    """Bound the true value of a metric or a loss for whatever made `y_pred`, from held-out rows.

    Parameters
    ----------
    y_true, y_pred : array
        The labels and the predictions: lists, NumPy arrays, PyTorch tensors, or pandas or polars
        objects. They are paired by position, whatever their index.
    loss : str, Capped, Tolerance or Loss, optional
        "squared" and "absolute" take numbers, "zero_one" labels, "brier" class probabilities,
        and "hinge" scores. "log" takes probabilities, and must be `Capped`.
    metric : str, optional
        In place of `loss`. "accuracy", "balanced_accuracy", "precision", "recall", "specificity",
        "npv" and "f1" take labels, and "auc" scores. "rmse", "mae", "mape", "r2" and a quantile of
        the absolute error such as "q90" take numbers, and need no range. Any loss will do too.
    threshold : float, optional
        For a metric of labels: `y_pred` holds scores, which are positive from this on.
    positive : label, optional
        The positive class; all others count as one. 0 and 1, −1 and 1, or booleans need none.
    delta : float
        The probability with which each side of the certificate may fail.
    y_range : (low, high), optional
        A range that holds every label that can occur, known without these rows. Predictions are
        clipped to it, and labels outside it are refused. Without it, the bound on the unfavourable
        side leaves out the share `trim` of the worst cases.
    method : str
        "auto" is "binomial" for what by its definition is 0 or 1, and "gaffke" otherwise. Neither
        uses chance. A mean with a known range takes any of `bounds.METHODS`.
    random_state : int or NumPy generator, optional
        Seeds the shuffles of "auc" and "betting". By default a fresh seed is drawn, and recorded.
    classes : array, optional
        The class of each column of probabilities. For a single column or for scores, the
        negative class and then the positive one. By default, the labels in increasing order.
        Columns of a data frame that are named after the classes are found by their names.
    groups : array, optional
        The patient, customer or the like of each row. Groups are then the independent units, and
        each counts the same.

    Returns
    -------
    Certificate
    """
    measure = _measure(loss, metric, y_range, threshold, positive)
    options = ClassOptions(classes=_classes(classes, measure), positive=positive)
    (rows,) = _read(measure, y_true, {"y_pred": (y_pred, threshold)}, options, groups)
    return certify_rows(measure, rows, BoundOptions(delta, method, random_state))


def compare_predictions(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    y_other: ArrayLike,
    *,
    loss: AnyLoss | None = None,
    metric: AnyLoss | None = None,
    threshold: float | tuple[float | None, float | None] | None = None,
    positive: Any = None,
    delta: float = 0.05,
    y_range: tuple[float, float] | None = None,
    method: str = "auto",
    random_state: Seed = None,
    classes: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Certificate:
    """Bound the true metric or loss of `y_pred` minus that of `y_other`, on the same rows.

    For a loss, an upper bound below 0 certifies that `y_pred` is the better one. Pairing the rows
    is much tighter than two certificates where the models err on the same rows.

    Parameters
    ----------
    y_true, y_pred, y_other : array
        The labels, and two models' predictions of them. They are paired by position.
    threshold : float or a pair, optional
        One threshold for both models, or one for each. None is for a model that gives labels.
    loss, metric, positive, delta, y_range, method, random_state, classes, groups
        As for `certify_predictions`.

    Returns
    -------
    Certificate
        Its `terms` hold each model's own value.
    """
    measure = _measure(loss, metric, y_range, threshold, positive)
    options = ClassOptions(classes=_classes(classes, measure), positive=positive)
    thresholds = threshold if isinstance(threshold, tuple | list) else (threshold, threshold)
    if len(thresholds) != 2:
        raise InputError(f"threshold must be one number, or one for each model; got {threshold}.")
    predictions = {"y_pred": (y_pred, thresholds[0]), "y_other": (y_other, thresholds[1])}
    ours, theirs = _read(measure, y_true, predictions, options, groups)
    return certify_rows(measure, ours, BoundOptions(delta, method, random_state), minus=theirs)


def certify(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    loss: AnyLoss | None = None,
    metric: AnyLoss | None = None,
    threshold: float | None = None,
    positive: Any = None,
    delta: float = 0.05,
    y_range: tuple[float, float] | None = None,
    method: str = "auto",
    random_state: Seed = None,
    classes: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Certificate:
    """Bound the true metric or loss of a fitted model, from rows `X`, `y` that it has never seen.

    Parameters
    ----------
    model : anything with `predict`, or a trained PyTorch module
        A loss of probabilities uses its `predict_proba`, and "hinge" its `decision_function`. "auc"
        and a threshold use the first of those that it has. A module runs in batches and in eval
        mode. For classes, its outputs are probabilities or else logits.
    X, y : arrays or data frames
        The held-out inputs, as the model takes them, and their labels. For a module, `X` may be a
        `DataLoader` of (inputs, labels), with no `y`.
    loss, metric, threshold, delta, y_range, method, random_state, groups
        As for `certify_predictions`.
    positive, classes : optional
        As for `certify_predictions`. By default the model's own classes, and of two the second.

    Returns
    -------
    Certificate
    """
    from ermlab.workflows.fitted_model import ask_model  # Only a model needs scikit-learn.

    measure = _measure(loss, metric, y_range, threshold, positive)
    options = ClassOptions(classes=_classes(classes, measure), positive=positive)
    answer = ask_model(model, X, y, measure.takes, options, threshold, groups)
    predictions = {"y_pred": (answer.output, threshold)}
    (rows,) = _read(measure, answer.truth, predictions, answer.options, groups)
    rows = replace(rows, assumptions=(*rows.assumptions, *answer.assumptions))
    return certify_rows(measure, rows, BoundOptions(delta, method, random_state))


def certify_scores(
    scores: ArrayLike,
    *,
    score_range: tuple[float, float] | None = None,
    other: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    delta: float = 0.05,
) -> Certificate:
    """Bound the true mean of a score for each item, such as a judge's grade. Higher is better.

    Parameters
    ----------
    scores : array
        One score for each item.
    score_range : (low, high), optional
        The worst and the best score that can occur. Booleans need none. Without it, each bound
        leaves out the most extreme cases on its side.
    other : array, optional
        Another system's scores on the same items. The bounds are then on the difference.
    groups : array, optional
        The question of each item, if there are several samples of one. Each counts the same.
    delta : float
        The probability with which each side of the certificate may fail.

    Returns
    -------
    Certificate
    """
    given = {"scores": scores} if other is None else {"scores": scores, "other": other}
    columns = {name: NamedArray.of(values, name).values for name, values in given.items()}
    if score_range is None and all(values.dtype == np.bool_ for values in columns.values()):
        score_range = 0, 1
    measure, predictions = (
        MeanScore(score_range=score_range),
        {n: (v, None) for n, v in columns.items()},
    )
    ours, *others = _read(measure, columns["scores"], predictions, ClassOptions(), groups, "scores")
    how = BoundOptions(delta, "auto", None)
    return certify_rows(measure, ours, how, minus=others[0] if others else None)


def _measure(loss: Any, metric: Any, y_range: Any, threshold: Any, positive: Any) -> Metric:
    if (loss is None) == (metric is None):
        raise InputError(
            'Pass one of loss= and metric=, such as metric="accuracy" or metric="rmse".'
        )
    measure = (
        make_loss(loss, y_range=y_range) if metric is None else make_metric(metric, y_range=y_range)
    )
    refuse_unused([measure], threshold=threshold, positive=positive)
    return measure


def _classes(classes: Any, measure: Metric) -> Classes | None:
    is_used = classes is not None and measure.takes.is_about_classes
    return Classes.declared(classes) if is_used else None


def _read(
    measure: Metric,
    y_true: Any,
    predictions: Mapping[str, tuple[Any, float | None]],
    options: ClassOptions,
    groups: Any,
    truth_name: str = "y_true",
) -> list[EvalSet]:
    """Return the rows of each model, from its predictions and its threshold under their name."""
    truth = NamedArray.of(y_true, truth_name)
    units = read_groups(groups, len(truth.values) if truth.values.ndim else 0)
    columns = [(NamedArray.of(values, name), cut) for name, (values, cut) in predictions.items()]
    first, *others = read_eval_sets(
        measure.takes, truth, columns, options, None if units is None else units.codes
    )
    doubts = [] if units is None else similar_groups(units, "groups", "pass numbers for them")
    return [replace(first, findings=(*first.findings, *doubts)), *others]
