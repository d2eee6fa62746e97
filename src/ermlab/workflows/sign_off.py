"""`sign_off`: read a table of truths and predictions, evaluate them, and check the test."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ermlab.checks import acceptance
from ermlab.checks.registry import applicable, run_checks
from ermlab.core.arrays import Array, Floats
from ermlab.core.declaring import takes_options
from ermlab.core.privacy import showing_rows
from ermlab.core.rows import row_hashes
from ermlab.core.validation import check_delta, draw_seed
from ermlab.evaluation import from_tables
from ermlab.evaluation.bounding import with_default_seed
from ermlab.evaluation.engine import evaluate
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.predictions import Predictions
from ermlab.evaluation.request import Request
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.mean_metric import MeanLoss
from ermlab.metrics.protocol import BoundOptions, Metric
from ermlab.reports.results import DataSummary, ModelRecord, one_or_all
from ermlab.slices.weak import SliceSearch, find_weak_slices
from ermlab.tables.options import as_texts
from ermlab.workflows import checking, history, recording, selection
from ermlab.workflows.options import CommonOptions, SignOffOptions, input_files
from ermlab.workflows.results import SignOff, recorded_call
from ermlab.workflows.scored_rows import ScoredRows, read_scored, request_of_truths, scored_names
from ermlab.workflows.tested_rows import TestedRows


@takes_options(SignOffOptions)
def sign_off(options: SignOffOptions) -> SignOff:
    """Bound the true metrics of any system, from its predictions on rows that it has never seen.

    This is the command ``ermlab certify``, with the same numbers. It returns a `SignOff`.
    """
    with showing_rows(options.include_rows), history.opened(options) as log:
        log.add(result := _sign_off(options, log))
    return result


def _sign_off(options: SignOffOptions, log: history.Log) -> SignOff:
    wanted, how = scored_names(options), bound_options(options)
    request = None if options.truth is None else request_of_truths(options)
    if request is not None:
        request.check(
            None,
            how,
            has_incumbent=options.against is not None,
            has_segments=options.by is not None,
        )
    scored = read_scored(selection.open_table(options.data, options, wanted), options, request)
    if options.history is not None:
        time, predictions = scored.roles["time"], scored.columns[scored.truth is not None :]
        tested = TestedRows(scored.labelled, scored.truth, time, predictions)
        hashes = [_row_hashes(tested, model) for model in scored.models]
        how = replace(how, delta=log.share(how.delta, tested, hashes, may_grow=time is not None))
    return signed_off(scored, how, log, "sign_off", options)


def bound_options(options: SignOffOptions) -> BoundOptions:
    """Return how to bound the metrics. It checks those options that need no table."""
    acceptance.read_accepted(options.accept)
    seed = None if options.random_state is None else draw_seed(options.random_state)
    in_order = options.time is not None
    return BoundOptions(
        check_delta(options.delta), options.method, seed, options.approximate, in_order
    )


def signed_off(
    scored: ScoredRows, how: BoundOptions, log: history.Log, function: str, as_given: CommonOptions
) -> SignOff:
    """Evaluate the models and check the test. The record names the `function` that was called."""
    options, request, roles = scored.options, scored.request, scored.roles
    table, labelled, held_out = scored.table, scored.labelled, scored.held_out
    models, incumbent = scored.models, scored.incumbent
    metrics, accepted = list(request.metrics.values()), options.accept
    checked = checking.of_predictions(
        labelled,
        held_out,
        _row_errors(held_out, models[0], metrics[0]),
        scored.columns[scored.truth is not None :],
        [*scored.by, *roles.values()],
        has_classes=from_tables.main_kind([metric.takes for metric in metrics]).is_about_classes,
    )
    flaws = run_checks(checked)
    if any(f.kind == "out_of_fold" and f.is_serious for f in acceptance.accept(flaws, accepted)):
        # As one fold, the rows keep the values of their metrics, and only lose the proofs.
        held_out = replace(held_out, folds=np.zeros(len(held_out), int))
        if options.approximate or not request.requirements:
            flaws = [replace(f, severity="note") if f.kind == "out_of_fold" else f for f in flaws]
    found = evaluate(held_out, models, request, how, incumbent, include_rows=options.include_rows)

    named = list(filter(None, dict.fromkeys([*scored.columns, *scored.by, *roles.values()])))
    slices = SliceSearch(skipped="turned_off")
    if options.slices and held_out.human is None:
        taken = [*scored.columns, roles["group"], roles["weight"]]
        slices = find_weak_slices(
            labelled, held_out, models, metrics, how, exclude=taken, parsed=checked.columns
        )
    findings = [*flaws, *table.grid.findings, *found.findings, *slices.findings]
    found = found.in_context(
        acceptance.accept(findings, accepted),
        [*_assumptions(options, held_out), *log.assumptions],
    )
    seeds = [*(entry.certificate.seed for entry in found.entries), how.random_state]
    seed = next((draw_seed(one) for one in seeds if one is not None), None)
    is_given = how.random_state is not None
    default_seed = _default_seed(held_out, models[0], request, how) if is_given else seed
    return SignOff(
        **vars(found),
        data=DataSummary(
            table=str(table.origin),
            sha256=table.grid.sha256(named),
            joined_sha256=table.grid.source.joined_sha256,
            read_as=table.origin.description,
            target=scored.truth,
            rows=len(labelled),
            rows_without_target=len(table) - len(labelled),
            where=as_texts(options.where),
            by=one_or_all(scored.by),
            prevalence=options.prevalence and float(options.prevalence),
            group=roles["group"],
            weight=roles["weight"],
            time=roles["time"],
            human=roles["human"],
        ),
        record=recording.record(
            held_out, list(_records(models, incumbent)), seed, default_seed, history=log.record
        ),
        slices=slices,
        checks=applicable(checked),
        input_files=input_files(vars(as_given)),
        seed=seed or 0,
        title=options.title,
        author=options.author,
        command=recorded_call(function, as_given, seed),
    )


def _row_hashes(rows: TestedRows, model: Predictions) -> Array:
    """Return a hash of each row's truth and a model's cells, whichever metrics read them."""
    cut = [] if model.threshold is None else [np.full(len(rows.table), float(model.threshold))]
    return row_hashes([*rows.codes([rows.truth, *sorted(model.columns)]), *cut])


def _records(models: Sequence[Predictions], incumbent: Predictions | None) -> Iterator[ModelRecord]:
    for model in filter(None, [*models, incumbent]):
        yield ModelRecord(
            role="incumbent" if model is incumbent else "model",
            name=model.name,
            parameters=None if model.threshold is None else f"threshold={model.threshold}",
            predictions=recording.predictions_hash(model),
        )


def _first_rows(held_out: HeldOut, model: Predictions, metric: Metric) -> EvalSet:
    """Return the rows as a metric reads them, for the first class if it rates each in turn."""
    of_class = next(iter(held_out.classes_to_rate([model], metric.takes)), None)
    return held_out.read([model], metric.takes, of_class)[0]


def _default_seed(
    held_out: HeldOut, model: Predictions, request: Request, how: BoundOptions
) -> object:
    """Return the seed that the engine takes from the rows if it is given none."""
    metric = max(request.metrics.values(), key=lambda metric: metric.uses_seed)
    rows = _first_rows(held_out, model, metric)
    return with_default_seed(replace(how, random_state=None), metric, rows).random_state


def _row_errors(held_out: HeldOut, model: Predictions, metric: Metric) -> Floats:
    """Return how badly a model does on each row, in any unit."""
    rows = _first_rows(held_out, model, metric)
    if isinstance(metric, MeanLoss):
        return metric.losses(rows)
    return rows.errors(metric.takes) if held_out.has_truth else -rows.predicted


def _assumptions(options: SignOffOptions, held_out: HeldOut) -> Iterator[str]:
    if held_out.timeline is not None:
        yield (
            "Each bound holds after every row at once, so the log may be checked again, with the "
            "same options and segments, whenever rows have been added at its end."
        )
    yield from held_out.assumptions(has_threshold=options.threshold is not None)
