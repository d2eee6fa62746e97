"""The audited model and the incumbent: from the options that name them to their predictions."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ermlab.core.arrays import Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.labels import Labels
from ermlab.core.options import argument, option
from ermlab.core.task import Output
from ermlab.core.validation import check_number
from ermlab.evaluation import from_tables
from ermlab.evaluation.engine import measure
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.predictions import Predictions
from ermlab.evaluation.request import Request
from ermlab.metrics.named_arrays import ClassOptions, NamedArray
from ermlab.metrics.thresholds import at_least, holds_scores
from ermlab.table_models.training import TrainingSet
from ermlab.tables.dataset import Dataset
from ermlab.workflows.auditing import folds, resampling
from ermlab.workflows.auditing.models import Model
from ermlab.workflows.auditing.references import References
from ermlab.workflows.auditing.resampling import Learner, TrainingFolds
from ermlab.workflows.auditing.sources import WEIGHT, Setup, names_column
from ermlab.workflows.auditing.split import Split
from ermlab.workflows.options import AuditOptions

FEW_HELD_OUT = 200  # With fewer rows or groups, cross-validation adds an estimate.


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A model with its predictions. `kind` is "user", or that of a reference model.

    Attributes
    ----------
    learner : function or None
        Fits the model on other rows, unless it came fitted.
    out_of_fold : (Dataset, Predictions) or None
        On a small table: training rows, and their predictions by fits on the other folds.
    given_columns : tuple of str or None
        The columns that the model gets as they are, or None if it gets ermlab's encoding.
    with_shuffled : function or None
        Predicts some rows, with the named columns taken from those rows in another order.
    refit : function or None
        For a model that has learned elsewhere: predicts the held-out rows by a copy that knows only
        the training rows, if it can be copied.
    """

    on_held_out: Predictions
    on_training: Predictions
    kind: str = "user"
    description: str = ""
    learner: Learner | None = None
    out_of_fold: tuple[Dataset, Predictions] | None = None
    given_columns: tuple[str, ...] | None = None
    with_shuffled: Callable[[Dataset, Sequence[str], Ints], Predictions] | None = None
    refit: Callable[[], Predictions | None] | None = None
    assumptions: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()


def open_models(options: AuditOptions) -> tuple[Model | None, Model | None]:
    """Return the user's model and the incumbent, where the options give them as models."""
    ours, theirs = (
        None if given is None else _open(given, options)
        for given in (options.model, None if names_column(options.against) else options.against)
    )
    if options.inputs is not None and ours is None and theirs is None:
        raise InputError(
            f"{option('inputs')} is the form in which your model gets the table, and there is "
            f"none. Pass {option('model')}, or leave it out."
        )
    return ours, theirs


def fit_audited(
    model: Model | None, references: References, setup: Setup, options: AuditOptions
) -> Fit:
    """Return the model to audit: the user's, or else the best reference model."""
    split, (threshold, _) = setup.split, _thresholds(setup, options)
    fit = _best_reference(references) if model is None else _fit(model, "model", setup, options)
    groups = split.test.groups
    n_units = len(split.test) if groups is None else len(groups.classes)
    is_small = n_units < FEW_HELD_OUT and len(split.train.data) <= resampling.RANKING_ROWS
    if not is_small or split.is_backtest or split.folds is not None or fit.learner is None:
        fit = replace(fit, out_of_fold=None)
    elif fit.out_of_fold is None and (inner := TrainingFolds.of(split)) is not None:
        with suppress(InputError):  # A model may need rows that a fold lacks, like a category's.
            fit = replace(fit, out_of_fold=(inner.scored, inner.predict(fit.learner)))
    if model is not None or split.folds is None:  # The references come cross-validated.
        fit = _refitted(fit, split)
    return _apply_threshold(fit, threshold, setup.held_out)


def fit_incumbent(
    model: Model | None, audited: Fit, request: Request, setup: Setup, options: AuditOptions
) -> Fit | None:
    """Return the incumbent, from its model or from the column of its predictions."""
    _, threshold = _thresholds(setup, options)
    if (cells := setup.incumbent_cells) is not None:
        (name,), kinds = cells.names, [metric.takes for metric in request.metrics.values()]
        is_number = cells.kind(name) == "number"
        if not (is_number and holds_scores(NamedArray(name, cells.column(name, "number").values))):
            threshold = None  # It holds labels already.
        column = from_tables.read_predictions(cells, [name], kinds, threshold, is_incumbent=True)
        line = f"The incumbent's predictions in {name!r} were made without the held-out rows."
        return Fit(on_held_out=column, on_training=column.take(slice(0)), assumptions=(line,))
    if model is None:
        return None
    fit = _refitted(_fit(model, "incumbent", setup, options), setup.split)
    if model.name == audited.description:
        name = f"the other {model.name.removeprefix('a ')}"
        fit = replace(fit, on_held_out=replace(fit.on_held_out, name=name))
    return _apply_threshold(fit, threshold, setup.held_out)


def measured(
    request: Request, data: Dataset, predicted: Predictions, like: HeldOut
) -> dict[str, float]:
    """Return the metrics on rows that are not held out, read and weighted `like` those that are."""
    sample = None if like.groups is None else like.groups.by_class
    if (groups := like.groups if sample is None else sample.design) is not None:
        if groups.weights is not None and WEIGHT not in data.extras:
            return {}
        codes = np.arange(len(data)) if data.groups is None else data.groups.codes
        weights = data.extras[WEIGHT].values if WEIGHT in data.extras else None
        groups = replace(groups, codes=codes, weights=weights)
    truth = NamedArray(like.truth.name, data.y)
    rows = HeldOut(truth=truth, classes=like.classes, positive=like.positive, groups=groups)
    try:
        rows = rows.at_prevalence(sample and sample.prevalence, Output.LABELS)
    except InputError:  # These rows lack a class.
        return {}
    return measure(replace(rows, folds=folds.of_rows(data)), request.metrics, predicted)


def _open(given: Any, options: AuditOptions) -> Model:
    """Return a user's model. One that is fitted, wholly or in part, needs a test table."""
    model = Model.open(given)
    if model.has_learned and options.test is None:
        remedy = f"Pass {option('test')} with rows that it has never seen"
        remedy += f" in place of {option('folds')}" * (options.folds is not None)
        raise InputError(
            f"The model ({model.name}) is already fitted, so it may have seen any rows that the "
            f"audit holds out. {remedy}, or an unfitted model, or use "
            "ermlab.certify(model, X, y, metric=...)."
        )
    return model


def _fit(model: Model, role: str, setup: Setup, options: AuditOptions) -> Fit:
    """Fit a user's model, unless it came fitted. Its assumptions call it by its `role`."""
    split, seed = setup.split, setup.seeds.models
    model = model.prepared(split.train.data, setup.columns, options.inputs, options.positive)

    def learner(train: TrainingSet, test: Dataset) -> Predictions:
        return model.fit(train, seed).predict(test, split.task, with_scores=True)

    def with_shuffled(rows: Dataset, names: Sequence[str], order: Ints) -> Predictions:
        return fitted.predict(rows, split.task, with_scores=True, shuffled=(names, order))

    def refit() -> Predictions | None:
        if (fresh := fitted.unfitted()) is None:
            return None
        return fresh.fit(split.train, seed).predict(split.test, split.task, with_scores=True)

    fitted = model.fit(split.train, seed)
    return Fit(
        description=model.name,
        on_training=fitted.predict(split.train.data, split.task, with_scores=True),
        on_held_out=fitted.predict(split.test, split.task, with_scores=True),
        learner=None if model.came_fitted else learner,
        given_columns=fitted.given_columns,
        with_shuffled=with_shuffled,
        refit=refit if model.has_learned else None,
        assumptions=(fitted.assumptions(role),),
        findings=fitted.findings,
    )


def _best_reference(references: References) -> Fit:
    """Return the reference model that the training rows choose."""
    (kind, description), (first, out_of_fold) = references.audited(), references.best
    return Fit(
        kind=kind,
        description=description,
        on_training=references.on_training(first, with_scores=True),
        on_held_out=references.on_held_out(kind, with_scores=True),
        learner=references.learner(first),
        with_shuffled=partial(references.with_shuffled, first),
        out_of_fold=out_of_fold,
    )


def _refitted(fit: Fit, split: Split) -> Fit:
    """Return a model as it predicts if it is fitted again for each fold, or each period."""
    if fit.learner is None:
        return fit
    found = resampling.refitted(split, {fit.kind: fit.learner}, {fit.kind: fit.on_held_out})
    return replace(fit, on_held_out=found[fit.kind])


def _thresholds(setup: Setup, options: AuditOptions) -> tuple[Any, Any]:
    """Return the model's threshold and the incumbent's, which its column's name may name too."""
    given, cells = options.threshold, setup.incumbent_cells
    if not isinstance(given, Mapping):
        return given, given
    names = ["model", "against", *(() if cells is None else cells.names)]
    ours, theirs, *_ = from_tables.thresholds_by_name(given, names, None)
    return ours, given.get(names[-1], theirs)


def _apply_threshold(fit: Fit, threshold: Any, held_out: HeldOut) -> Fit:
    """Return a model whose labels come from its scores and the threshold, if there is one."""
    if threshold is None or (classes := held_out.classes) is None:
        return fit
    if len(classes) != 2 or fit.on_held_out.scores is None:
        got = f"the target has {classes}" if len(classes) != 2 else f"{fit.description} has none"
        raise InputError(
            f"{option('threshold')} is for two classes and their scores; {got}. Leave it out."
        )
    cut = check_number(threshold, argument("threshold"))
    options = ClassOptions(classes=classes, positive=held_out.positive)
    k = classes.keys.index(options.positive_key(held_out.truth))

    def apply(predicted: Predictions) -> Predictions:
        assert predicted.scores is not None
        codes = np.where(at_least(predicted.scores[:, k], cut), k, 1 - k)
        return replace(predicted, values=Labels(classes, codes).to_array())

    learner = fit.learner
    return replace(
        fit,
        on_training=apply(fit.on_training),
        on_held_out=apply(fit.on_held_out),
        out_of_fold=fit.out_of_fold and (fit.out_of_fold[0], apply(fit.out_of_fold[1])),
        learner=None if learner is None else lambda train, test: apply(learner(train, test)),
    )
