"""Certificates from rows that the model has never seen."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ermlab.certificates import Certificate
from ermlab.core.arrays import Floats, as_array
from ermlab.core.errors import InputError
from ermlab.core.labels import Classes, Labels, similar_groups
from ermlab.core.options import without_read_options
from ermlab.core.validation import Seed
from ermlab.evaluation.bounding import certify_rows
from ermlab.metrics.class_sampling import at_prevalence
from ermlab.metrics.eval_set import Groups, checked_weights
from ermlab.metrics.inputs import read_eval_sets
from ermlab.metrics.judges import judged_metrics
from ermlab.metrics.named_arrays import ClassOptions, NamedArray, require_same_order
from ermlab.metrics.protocol import BoundOptions, Metric
from ermlab.metrics.registry import AnyLoss, AnyMetric, make_loss, make_metric, refuse_unused
from ermlab.metrics.scores import MeanScore


def certify_predictions(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    loss: AnyLoss | None = None,
    metric: AnyMetric | None = None,
    threshold: float | None = None,
    positive: Any = None,
    delta: float = 0.05,
    y_range: tuple[float, float] | None = None,
    cost: Any = None,
    method: str = "auto",
    random_state: Seed = None,
    classes: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    average: str = "rows",
    weight: ArrayLike | None = None,
    max_weight: float | None = None,
    prevalence: float | None = None,
    approximate: bool = False,
) -> Certificate:
    """Bound the true value of a metric or a loss for whatever made `y_pred`, from held-out rows.

    Parameters
    ----------
    y_true, y_pred : array
        The labels and the predictions: lists, NumPy arrays, PyTorch tensors, or pandas or polars
        objects. They are paired by position. One pandas index in two orders is refused.
    loss : str, Capped, Tolerance or Loss, optional
        "squared" and "absolute" take numbers, "zero_one" labels, "brier" class probabilities,
        and "hinge" scores. "log" takes probabilities, and must be `Capped`.
    metric : str or function, optional
        In place of `loss`: a name such as "recall", "auc", "ece" or "rmse", any loss, or a function
        ``f(y_true, y_pred, sample_weight=)``. For "coverage" and "width", `y_pred` has two columns.
    threshold : float, optional
        For a metric of labels: `y_pred` holds scores, which are positive from this on.
    positive : label, optional
        The positive class; all others count as one. 0 and 1, −1 and 1, or booleans need none.
    delta : float
        The probability with which each side of the certificate may fail.
    y_range : (low, high), optional
        A range that holds every label that can occur, known without these rows. Predictions are
        clipped to it, and labels outside it are refused. Without it, the bounds on a mean error
        are approximate.
    cost : dict or matrix, optional
        For "cost": a number for each pair (true class, predicted class). The classes 0, 1, and so
        on may have a matrix, with a row for each truth.
    method : str
        "auto" is "binomial" for what by its definition is 0 or 1, and "gaffke" otherwise. Neither
        uses chance. A mean with a known range takes any of `bounds.METHODS`.
    random_state : int or NumPy generator, optional
        Seeds the shuffles of "auc" and "betting". By default the seed comes from the values.
    classes : array, optional
        The class of each column of probabilities. For a single column or for scores, the
        negative class and then the positive one. By default, the labels in increasing order.
        Columns of a data frame that are named after the classes are found by their names.
    groups : array, optional
        The patient, customer or the like of each row. Groups are then the independent units.
    average : "rows" or "groups"
        With groups: whether each row counts the same in the metric, or each group.
    weight : array, optional
        Sample weights: how many cases each row stands for.
    max_weight : float, optional
        The most that any row or group can weigh or, without weights, the most rows of a group.
        Without it the bounds are approximate, unless all units weigh the same.
    prevalence : float, optional
        The true share of the positive class, for rows that were sampled by class. The metric is
        then the one at that share, and any `weight` counts only within each class.
    approximate : bool
        Whether to give a narrow approximate interval where the proved one is wide.

    Returns
    -------
    Certificate
    """
    measure = _measure(
        loss, metric, y_range=y_range, cost=cost, threshold=threshold, positive=positive
    )
    return _certify(
        measure,
        y_true,
        {"y_pred": (y_pred, threshold)},
        _class_options(measure, classes, positive),
        (groups, average, weight, max_weight),
        BoundOptions(delta, method, random_state, approximate),
        prevalence,
    )


def compare_predictions(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    y_other: ArrayLike,
    *,
    loss: AnyLoss | None = None,
    metric: AnyMetric | None = None,
    threshold: float | tuple[float | None, float | None] | None = None,
    positive: Any = None,
    delta: float = 0.05,
    y_range: tuple[float, float] | None = None,
    cost: Any = None,
    method: str = "auto",
    random_state: Seed = None,
    classes: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    average: str = "rows",
    weight: ArrayLike | None = None,
    max_weight: float | None = None,
    prevalence: float | None = None,
    approximate: bool = False,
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
    loss, metric, positive, delta, y_range, method, random_state, classes
        As for `certify_predictions`.
    groups, average, weight, max_weight, prevalence, cost, approximate
        Likewise.

    Returns
    -------
    Certificate
        Its `terms` hold each model's own value, and its `outcome` says which is better.
    """
    measure = _measure(
        loss, metric, y_range=y_range, cost=cost, threshold=threshold, positive=positive
    )
    thresholds = threshold if isinstance(threshold, tuple | list) else (threshold, threshold)
    if len(thresholds) != 2:
        raise InputError(f"threshold must be one number, or one for each model; got {threshold}.")
    return _certify(
        measure,
        y_true,
        {"y_pred": (y_pred, thresholds[0]), "y_other": (y_other, thresholds[1])},
        _class_options(measure, classes, positive),
        (groups, average, weight, max_weight),
        BoundOptions(delta, method, random_state, approximate),
        prevalence,
    )


def certify(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    loss: AnyLoss | None = None,
    metric: AnyMetric | None = None,
    threshold: float | None = None,
    positive: Any = None,
    delta: float = 0.05,
    y_range: tuple[float, float] | None = None,
    cost: Any = None,
    method: str = "auto",
    random_state: Seed = None,
    classes: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    average: str = "rows",
    weight: ArrayLike | None = None,
    max_weight: float | None = None,
    prevalence: float | None = None,
    approximate: bool = False,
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
    loss, metric, threshold, delta, y_range, method, random_state, groups, average, max_weight
        As for `certify_predictions`.
    positive, classes, weight, prevalence, cost, approximate
        Likewise. The model's own `classes_` say which class each of its outputs is for.

    Returns
    -------
    Certificate
    """
    from ermlab.workflows.fitted_model import ask_model  # Only a model needs scikit-learn.

    measure = _measure(
        loss, metric, y_range=y_range, cost=cost, threshold=threshold, positive=positive
    )
    require_same_order(X=X, y=y, groups=groups)
    options = _class_options(measure, classes, positive)
    answer = ask_model(
        model, X, y, measure.takes, options, threshold, weight if groups is None else groups
    )
    found = _certify(
        measure,
        answer.truth,
        {"y_pred": (answer.output, threshold)},
        answer.options,
        (groups, average, weight, max_weight),
        BoundOptions(delta, method, random_state, approximate),
        prevalence,
    )
    return replace(found, assumptions=(*found.assumptions, *answer.assumptions))


def certify_scores(
    scores: ArrayLike,
    *,
    score_range: tuple[float, float] | None = None,
    other: ArrayLike | None = None,
    human: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    average: str = "rows",
    weight: ArrayLike | None = None,
    max_weight: float | None = None,
    approximate: bool = False,
    delta: float = 0.05,
) -> Certificate:
    """Bound the true mean of a score for each item, such as a judge's grade. Higher is better.

    Parameters
    ----------
    scores : array
        One score for each item.
    score_range : (low, high), optional
        The worst and the best score that can occur. Booleans need none. Without it, the bounds
        are approximate.
    other : array, optional
        Another system's scores on the same items. The bounds are then on the difference.
    human : array, optional
        People's scores on a random part of the items, with NaN or None for the rest. The bounds are
        then on the mean score that people would give. `sign_off` adds the judge's bias.
    approximate : bool
        With `human`: let the judge's scores on the other items narrow the interval.
    groups : array, optional
        The question of each item, if there are several samples of one.
    average, weight, max_weight
        As for `certify_predictions`.
    delta : float
        The probability with which each side of the certificate may fail.

    Returns
    -------
    Certificate
    """
    given = {"scores": scores} if other is None else {"scores": scores, "other": other}
    arrays = (NamedArray.of(values, name).values for name, values in given.items())
    if score_range is None and all(values.dtype == np.bool_ for values in arrays):
        score_range = 0, 1
    metric: Metric = MeanScore(score_range=score_range)
    if human is not None:
        if other is not None:
            raise InputError("human= corrects one judge's scores of one system. Leave out other=.")
        require_same_order(scores=scores, human=human)
        metric = judged_metrics(score_range, corrected=approximate)["score"]
    return _certify(
        metric,
        None,
        {name: (values, None) for name, values in given.items()},
        ClassOptions(has_truth=False),
        (groups, average, weight, max_weight),
        BoundOptions(delta),
        human=human,
    )


def _measure(loss: Any, metric: Any, **options: Any) -> Metric:
    if (loss is None) == (metric is None):
        raise InputError(
            'Pass one of loss= and metric=, such as metric="accuracy" or metric="rmse".'
        )
    measure = make_loss(loss, **options) if metric is None else make_metric(metric, **options)
    refuse_unused([measure], **options | {"y_range": None})
    return measure


def _class_options(measure: Metric, classes: Any, positive: Any) -> ClassOptions:
    if classes is None or not measure.takes.is_about_classes:
        return ClassOptions(positive=positive)
    declared = Classes.declared(classes)
    return ClassOptions(classes=declared, positive=positive, lists_positive_last=True)


def _certify(
    measure: Metric,
    y_true: Any,
    predictions: Mapping[str, tuple[Any, float | None]],
    options: ClassOptions,
    grouping: tuple[Any, str, Any, float | None],
    how: BoundOptions,
    prevalence: float | None = None,
    human: Any = None,
) -> Certificate:
    """Bound one model's metric or two models' difference, from predictions and their thresholds."""
    groups, average, weight, max_weight = grouping
    outputs = {name: values for name, (values, _) in predictions.items()}
    require_same_order(y_true=y_true, **outputs, groups=groups, weight=weight)
    columns = [(NamedArray.of(values, name), cut) for name, (values, cut) in predictions.items()]
    truth = NamedArray.of(y_true, "y_true") if options.has_truth else columns[0][0]
    labels = None if groups is None else Labels.of(groups, "groups")
    if labels is not None and truth.values.shape[:1] != (len(labels),):
        raise InputError(
            f"groups must have one entry per row; got {len(labels)} for {truth.name} of shape "
            f"{truth.values.shape}."
        )
    codes, weights = None if labels is None else labels.codes, None
    if weight is not None:
        weights = as_array(weight, "weight")
        if weights.shape != truth.values.shape[:1] or weights.dtype.kind not in "biuf":
            raise InputError(
                f"weight must have a number per row; got {weights.dtype} of shape {weights.shape} "
                f"for {truth.name} of shape {truth.values.shape}."
            )
        weights = checked_weights(weights, "weight", truth.place)
    units = Groups.of(codes, average, max_weight, weights=weights)
    with without_read_options():
        units = at_prevalence(units, prevalence, truth, options, measure.takes)
        rows, *others = read_eval_sets(measure.takes, truth, columns, options, units)
    doubts = [] if labels is None else similar_groups(labels, "groups", "pass numbers for them")
    rows = replace(rows, findings=(*rows.findings, *doubts))
    if human is not None:
        rows = replace(rows, truth=_peoples_scores(human, len(rows)))
    return certify_rows(measure, rows, how, minus=others[0] if others else None)


def _peoples_scores(human: Any, n_rows: int) -> Floats:
    try:
        values = np.array(as_array(human, "human").tolist(), float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != (n_rows,) or np.isnan(values).all():
        raise InputError(
            f"human must have an entry for each of the {n_rows:,} scores: a number where people "
            "gave one, and NaN or None elsewhere."
        )
    return values
