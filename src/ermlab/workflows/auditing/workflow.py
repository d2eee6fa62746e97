"""`audit`: split, fit, evaluate, twins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ermlab.checks import acceptance
from ermlab.checks.registry import applicable, run_checks
from ermlab.core.arrays import Array
from ermlab.core.declaring import takes_options
from ermlab.core.errors import InputError
from ermlab.core.installed import versions
from ermlab.core.options import option
from ermlab.core.privacy import showing_rows
from ermlab.core.rows import row_hashes
from ermlab.core.task import Output
from ermlab.core.validation import check_delta
from ermlab.evaluation.engine import evaluate
from ermlab.evaluation.outcomes import in_context
from ermlab.evaluation.request import Request, read_requirements
from ermlab.metrics.named_arrays import signed_classes
from ermlab.metrics.protocol import BoundOptions
from ermlab.reports.results import AuditedModel, ModelRecord, Record, Role
from ermlab.reports.terminal import spinner
from ermlab.workflows import history, recording
from ermlab.workflows.auditing import (
    checking,
    fits,
    folds,
    reliance,
    rivals,
    slicing,
    summary,
    twins,
)
from ermlab.workflows.auditing.models import Model
from ermlab.workflows.auditing.references import references_for
from ermlab.workflows.auditing.sources import Setup, set_up
from ermlab.workflows.options import AuditOptions, input_files
from ermlab.workflows.results import Audit, recorded_call
from ermlab.workflows.tested_rows import TestedRows

_ALL_FIGURES = Output.LABELS, Output.RANKING, Output.PROBABILITIES
_ROLES: tuple[Role, Role] = "model", "incumbent"


@takes_options(AuditOptions)
def audit(options: AuditOptions) -> Audit:
    """Bound how good your model is on a table, compare it with others, and check the test.

    This is the command ``ermlab audit``, with the same numbers. It returns an `Audit`.
    """
    with showing_rows(options.include_rows), history.opened(options) as log:
        log.add(result := _audit(options, log))
    return result


def _audit(options: AuditOptions, log: history.Log) -> Audit:
    delta, accepted = check_delta(options.delta), acceptance.read_accepted(options.accept)
    folds.check_options(options)
    model, incumbent_model = fits.open_models(options)

    with spinner("Reading the table", wanted=options.progress) as show:
        setup = set_up(options, model)
        split, held_out = setup.split, setup.held_out
        approximate = options.approximate or split.folds is not None  # Folds prove nothing.
        how = BoundOptions(delta, "auto", setup.seeds.bounds, approximate, split.is_backtest)
        request = _request(setup, options)
        request.check(
            held_out.groups,
            how,
            has_incumbent=options.against is not None,
            has_segments=bool(held_out.by),
        )

        show("Fitting the model")
        references = references_for(split, setup.seeds.models, options)
        fit = fits.fit_audited(model, references, setup, options)
        incumbent = fits.fit_incumbent(incumbent_model, fit, request, setup, options)

        show("Bounding its metrics")
        if options.history is not None:
            how = replace(how, delta=log.share(delta, *_for_history(setup, fit)))
        if not options.metrics and not fit.on_held_out.gives(Output.RANKING):
            request = request.without("auc")
        drawn = [Output.NUMBERS] if split.task.is_regression else _ALL_FIGURES
        theirs = None if incumbent is None else incumbent.on_held_out
        found = evaluate(
            held_out,
            [fit.on_held_out],
            request,
            how,
            theirs,
            drawn,
            include_rows=options.include_rows,
        )
        show("Fitting its rivals")
        comparisons = rivals.compare(fit, references, held_out, request, how, options)
        show("Checking the test")
        checked = checking.of_audit(setup, fit, references, options)
        flaws = checking.with_limits_in_view(run_checks(checked), found)
        leaned_on = reliance.leaned_on(fit, split)
        slices = slicing.weak_slices(setup, fit, request, how, options)

        show("Building the twins")
        study = twins.study(fit, references, setup, how, options)

    data, notes = summary.describe(setup, fit, options)
    fitted = [fit] if incumbent is None else [fit, incumbent]
    notes += [*study.findings, *(finding for one in fitted for finding in one.findings)]
    assumptions = [line for one in fitted for line in one.assumptions]
    assumptions += [*_assumptions(setup, options), *log.assumptions]
    found = found.in_context(
        acceptance.accept([*flaws, *found.findings, *slices.findings, *notes], accepted),
        assumptions,
    )
    record = _record(setup, [model, incumbent_model], fitted, study.files)
    out_of_fold = fit.out_of_fold if split.folds is None else (split.test, fit.on_held_out)
    return Audit(
        **vars(found),
        data=data,
        record=replace(record, history=log.record),
        input_files=input_files(vars(options)),
        model=AuditedModel(fit.kind, fit.description),
        comparisons={
            kind: replace(c, certificate=in_context(c.certificate, found.findings, assumptions))
            for kind, c in comparisons.items()
        },
        training=fits.measured(request, split.train.data, fit.on_training, held_out),
        slices=slices,
        checks=applicable(checked),
        reliance=leaned_on,
        input_shifts=slicing.shifts(setup, data.features, delta),
        cross_validated=out_of_fold and fits.measured(request, *out_of_fold, held_out),
        backtest=summary.backtest(split, fit),
        profile=summary.error_profile(split, held_out, fit),
        twins=study,
        seed=setup.seeds.run,
        title=options.title,
        author=options.author,
        command=recorded_call("audit", options, setup.seeds.run),
    )


def _for_history(setup: Setup, fit: fits.Fit) -> tuple[TestedRows, list[Array]]:
    """Return the test set and the model. Every split of one table counts as the same test set."""
    test, table = setup.split.test, setup.table
    with_truth = table.take(np.delete(np.arange(len(table)), test.without_target))
    incumbent = () if setup.incumbent_cells is None else setup.incumbent_cells.names
    hashes = row_hashes([recording.as_codes(test.y), *recording.outputs(fit.on_held_out)])
    return TestedRows(with_truth, test.target.name, None, incumbent), [hashes]


def _record(
    setup: Setup,
    given: Sequence[Model | None],
    fitted: Sequence[fits.Fit],
    networks: Mapping[str, bytes],
) -> Record:
    """Return the record of the model and of any incumbent, each `given` as a model or not."""
    models, libraries = [], dict[str, str]()
    for role, model, fit in zip(_ROLES, given, fitted, strict=False):
        known = ModelRecord(role=role, name=fit.description or fit.on_held_out.name)
        if model is not None:
            known = replace(model.record, role=role)
            libraries |= {**model.libraries, **(versions("pandas") if fit.given_columns else {})}
        predictions = recording.predictions_hash(fit.on_held_out, fit.on_training)
        models.append(replace(known, predictions=predictions))
    return recording.record(
        setup.held_out,
        models,
        setup.seeds.run,
        setup.default_seed,
        libraries=libraries,
        networks=networks,
    )


def _request(setup: Setup, options: AuditOptions) -> Request:
    """Return the metrics that the user names, or else those that suit the task, and any limits."""
    task = setup.split.task
    request = Request.of(
        options.metrics or list(_default_metrics(setup)),
        read_requirements(options.require, options.metrics),
        {
            "y_range": options.y_range,
            "cap": options.cap,
            "tolerance": options.tolerance,
            "cost": options.cost,
        },
    )
    for name, metric in request.metrics.items():
        if metric.takes is Output.INTERVALS:
            raise InputError(
                f"The metric {name} is for prediction intervals, which an audit does not make. Put "
                "their two ends in a table, and sign that off."
            )
        is_for_classes = metric.takes.is_about_classes
        if metric.takes is not Output.ANYTHING and is_for_classes == task.is_regression:
            raise InputError(
                f"The metric {name} is for {'classes' if is_for_classes else 'numbers'}, but the "
                f"task is {task}. Choose another {option('metrics')}, or set {option('task')}."
            )
    return request


def _default_metrics(setup: Setup) -> Iterator[str]:
    held_out, classes = setup.held_out, setup.split.classes
    are_unordered = held_out.timeline is None
    if classes is None:
        yield from ("rmse", "mae", "r2") if are_unordered else ("rmse", "mae")
        return
    yield "accuracy"
    if are_unordered:
        yield "balanced_accuracy"
    if len(classes) == 2 and are_unordered:
        yield "auc"
    if len(classes) == 2 and (held_out.positive is not None or signed_classes(classes)):
        yield from ("precision", "recall")


def _assumptions(setup: Setup, options: AuditOptions) -> Iterator[str]:
    if setup.split.is_backtest:
        yield "A backtest of a longer table holds out other rows, so it is a new test."
    if options.weight is not None:
        yield "The weights count in the metrics. Every model is fitted without them."
    if options.prevalence is not None:
        yield "The prevalence counts in the metrics. Every model is fitted to the rows as they are."
    yield from setup.held_out.assumptions(has_threshold=options.threshold is not None)
