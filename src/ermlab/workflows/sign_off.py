"""`sign_off`: read a table of truths and predictions, evaluate them, and check the test."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ermlab.checks import acceptance
from ermlab.checks.registry import applicable, run_checks
from ermlab.core.arrays import Array, Floats, Ints
from ermlab.core.declaring import takes_options
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.core.privacy import showing_rows
from ermlab.core.rows import row_hashes
from ermlab.core.task import Output
from ermlab.core.validation import check_delta, draw_seed
from ermlab.evaluation import from_tables
from ermlab.evaluation.bounding import with_default_seed
from ermlab.evaluation.engine import evaluate
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.predictions import Predictions
from ermlab.evaluation.request import Request, max_risk_as_requirement, read_requirements
from ermlab.evaluation.requirements import split_between
from ermlab.evaluation.segments import read_segments, segment_columns
from ermlab.evaluation.timeline import Timeline, late_truths, read_times
from ermlab.metrics import registry
from ermlab.metrics.eval_set import EvalSet, Groups
from ermlab.metrics.mean_metric import MeanLoss
from ermlab.metrics.named_arrays import NamedArray
from ermlab.metrics.own import of_likeliest_class
from ermlab.metrics.protocol import BoundOptions, Metric
from ermlab.metrics.rates import SelectionRate
from ermlab.metrics.scores import MeanScore
from ermlab.reports.results import DataSummary, ModelRecord, one_or_all
from ermlab.slices.weak import SliceSearch, find_weak_slices
from ermlab.tables import truths
from ermlab.tables.options import as_texts, column_name
from ermlab.tables.readers import read_table
from ermlab.tables.readers.non_data_rows import EMPTY
from ermlab.tables.table import Table
from ermlab.workflows import checking, history, recording, selection
from ermlab.workflows.options import SignOffOptions, input_files
from ermlab.workflows.results import SignOff, recorded_call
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
    wanted, accepted = _wanted_columns(options), acceptance.read_accepted(options.accept)
    seed = None if options.random_state is None else draw_seed(options.random_state)
    how = BoundOptions(
        check_delta(options.delta),
        options.method,
        seed,
        options.approximate,
        options.time is not None,
    )
    request = None if options.truth is None else _request(options)
    if request is not None:
        request.check(
            None,
            how,
            has_incumbent=options.against is not None,
            has_segments=options.by is not None,
        )

    table = selection.rows_where(read_table(options.data, options.reading, wanted), options.where)
    as_given, (table, grouping) = options, selection.with_stretches(table, options)
    options = replace(options, **grouping)
    roles = options.truth, options.against, options.group, options.weight, options.time
    truth, against, group, weight, time = (
        None if name is None else table.choose(name) for name in roles
    )
    by = segment_columns(table, options.by)
    candidates = table.choose_all(wanted[truth is not None :])
    scored = _distinct([truth, *candidates, against], time)
    if request is None:
        request = _request_of_scores(options, are_booleans=all(map(table.holds_booleans, scored)))
    first_metric = next(iter(request.metrics.values()))
    takes = from_tables.main_kind([metric.takes for metric in request.metrics.values()])
    every, held_out = _read_rows(table, truth, takes, by, scored, group, time, options)
    labelled = table.take(rows := every[: len(held_out)])
    is_one_model = options.probabilities or takes is Output.INTERVALS
    columns = [candidates] if is_one_model else [[name] for name in candidates]
    as_spelled = truth in table.as_text
    models = _read_models(labelled, columns, against, request, options, as_spelled)
    is_rate_asked = any(isinstance(metric, SelectionRate) for metric in request.metrics.values())
    has_selection_rates = is_rate_asked or (bool(by) and takes.is_about_classes)
    if has_selection_rates and len(every) > len(rows) and time is None:
        with suppress(InputError):  # A row without a truth needs no prediction.
            longer = _read_models(table.take(every), columns, against, request, options, as_spelled)
            models = [replace(a, on_all_rows=b) for a, b in zip(models, longer, strict=True)]

    incumbent = models.pop() if against is not None else None
    if options.history is not None:
        tested = TestedRows(labelled, truth, time, [*candidates, *filter(None, [against])])
        hashes = [_row_hashes(tested, model) for model in models]
        how = replace(how, delta=log.share(how.delta, tested, hashes, may_grow=time is not None))
    checked = checking.of_predictions(
        labelled,
        held_out,
        _row_errors(held_out, models[0], first_metric),
        [name for name in scored if name != truth],
        [*by, group, weight, time],
        has_classes=takes.is_about_classes,
    )
    flaws = run_checks(checked)
    if any(f.kind == "out_of_fold" and f.is_serious for f in acceptance.accept(flaws, accepted)):
        # As one fold, the rows keep the values of their metrics, and only lose the proofs.
        held_out = replace(held_out, folds=np.zeros(len(held_out), int))
        if options.approximate or not request.requirements:
            flaws = [replace(f, severity="note") if f.kind == "out_of_fold" else f for f in flaws]
    found = evaluate(held_out, models, request, how, incumbent, include_rows=options.include_rows)

    named = list(filter(None, dict.fromkeys([*scored, *by, group, weight, time])))
    slices = SliceSearch(skipped="turned_off")
    if options.slices:
        metrics, roles_taken = request.metrics.values(), [*scored, group, weight]
        slices = find_weak_slices(
            labelled, held_out, models, metrics, how, exclude=roles_taken, parsed=checked.columns
        )
    findings = [*flaws, *table.grid.findings, *found.findings, *slices.findings]
    found = found.in_context(
        acceptance.accept(findings, accepted),
        [*_assumptions(options, held_out), *log.assumptions],
    )
    seed = next((e.certificate.seed for e in found.entries if e.certificate.seed is not None), seed)
    default_seed = (
        seed if how.random_state is None else _default_seed(held_out, models[0], request, how)
    )
    return SignOff(
        **vars(found),
        data=DataSummary(
            table=str(table.origin),
            sha256=table.grid.sha256(named),
            read_as=table.origin.description,
            target=truth,
            rows=len(rows),
            rows_without_target=len(table) - len(rows),
            where=as_texts(options.where),
            by=one_or_all(by),
            group=group,
            weight=weight,
            prevalence=options.prevalence and float(options.prevalence),
            time=time,
        ),
        record=recording.record(
            held_out, list(_records(models, incumbent)), seed, default_seed, history=log.record
        ),
        slices=slices,
        checks=applicable(checked),
        input_files=input_files(vars(options)),
        seed=seed or 0,
        title=options.title,
        author=options.author,
        command=recorded_call("sign_off", as_given, seed),
    )


def _wanted_columns(options: SignOffOptions) -> list[str]:
    """Return the column of truths, if there is one, and then those of the candidates."""
    predictions, by_class = as_texts(options.prediction), as_texts(options.probabilities)
    if options.score is not None:
        others = "truth prediction probabilities loss max_risk y_range cap tolerance cost "
        others += "threshold positive prevalence"
        if extra := [name for name in others.split() if getattr(options, name) is not None]:
            raise InputError(
                f"{option('score')} is for scores that need no truth; {option(extra[0])} does not "
                "go with it. Leave one out."
            )
        return as_texts(options.score)
    if (
        options.truth is None
        or bool(predictions) == bool(by_class)
        or options.score_range is not None
    ):
        raise InputError(
            f"Name the columns: {option('truth')} with {option('prediction')} or with "
            f"{option('probabilities')}; or else {option('score')}, which alone has "
            f"{option('score_range')}."
        )
    return [column_name(options.truth), *predictions, *by_class]


def _request(options: SignOffOptions) -> Request:
    """Return what is asked. `loss` becomes the first metric, and `max_risk` a requirement."""
    names = "y_range", "cap", "tolerance", "cost", "threshold", "positive"
    of_metrics = {name: getattr(options, name) for name in names}
    requirements, loss, first = (
        read_requirements(options.require, options.metrics),
        options.loss,
        {},
    )
    if loss is not None:
        first[registry.loss_name(loss)] = registry.make_loss(loss, **of_metrics)
    if options.max_risk is not None:
        has_incumbent = options.against is not None
        limit = max_risk_as_requirement(options.max_risk, loss, has_incumbent=has_incumbent)
        requirements.insert(0, limit)
    request = Request.of(options.metrics, requirements, of_metrics, first)
    if len(as_texts(options.probabilities)) < 2:
        return request
    return replace(request, metrics={n: of_likeliest_class(m) for n, m in request.metrics.items()})


def _request_of_scores(options: SignOffOptions, *, are_booleans: bool) -> Request:
    requirements = read_requirements(options.require)
    named = (split_between(name)[0] for name in as_texts(options.metrics))
    if others := {*named, *(r.metric for r in requirements)} - {"score"}:
        raise InputError(f'Scores have one metric, as in "score>=0.8"; got {min(others)}.')
    score_range = (0, 1) if options.score_range is None and are_booleans else options.score_range
    return Request.of(
        options.metrics, requirements, {}, {"score": MeanScore(score_range=score_range)}
    )


def _distinct(columns: Sequence[str | None], time: str | None) -> list[str]:
    names = [name for name in columns if name is not None]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"{option('truth')}, {option('prediction')} and {option('against')} must name "
            f"different columns; got {twice[0]!r} twice."
        )
    if time in names:
        raise InputError(
            f"{option('time')} must name a column of its own, since the order of the rows must not "
            f"depend on their outcomes; got {time!r}, which is scored. Name the column of dates."
        )
    return names


def _read_rows(
    table: Table,
    truth: str | None,
    takes: Output,
    by: Sequence[str],
    scored: Sequence[str],
    group: str | None,
    time: str | None,
    options: SignOffOptions,
) -> tuple[Ints, HeldOut]:
    """Return the rows' positions, first those with a truth, in any time order, and those rows.

    The log ends at the last time that has a truth. Among scores, a row of empty cells may be an
    item that was not graded, unless items also have a segment, a group or a time.
    """
    order, times = np.arange(len(table)), None if time is None else read_times(table, time)
    if times is not None:
        order = np.argsort(times.values, kind="stable")
    if truth is None:
        if not len(table):
            raise InputError(f"{table.origin} must have at least one row below the column names.")
        rows, name = order, "The score"
        n_blank = len(table.grid.left_out.get(EMPTY, ())) if {*by, group, time} == {None} else 0
        nothing = NamedArray(name, rows, place=table.origin.take(rows).place)
        held_out = HeldOut(truth=nothing, has_truth=False, n_missing=n_blank)
    else:
        known, held_out = from_tables.read_truths(table.take(order), truth, takes)
        rows = order[known]
    missing, timeline = np.setdiff1d(order, rows), None
    findings: list[Finding] = list(held_out.findings)
    if times is not None:
        timeline = Timeline.of(table, times, rows)
        missing = missing[~(times.values[missing] > timeline.times[-1])]
        findings += late_truths(table, times, missing)
    every, codes = np.append(rows, missing), None
    if group is not None:
        findings += truths.read_groups(table.take(rows), group)[1]
        codes = from_tables.group_codes(table.take(every), group)
    weights = None
    if options.weight is not None:
        weights = from_tables.read_weights(table.take(every), table.choose(options.weight))
    held_out = replace(
        held_out,
        truth=replace(held_out.truth, place=table.origin.take(every).place),
        n_missing=held_out.n_missing + len(missing),
        positive=options.positive,
        groups=Groups.of(codes, options.average, options.max_weight, weights=weights),
        timeline=timeline,
        findings=findings,
        # Edges must not depend on outcomes, nor move as a log grows.
        segments=read_segments(
            table, every, by, options.min_rows, unbinned=scored if time is None else by
        ),
    ).at_prevalence(options.prevalence, takes)
    return every, held_out


def _read_models(
    table: Table,
    columns: Sequence[Sequence[str]],
    against: str | None,
    request: Request,
    options: SignOffOptions,
    as_spelled: bool,
) -> list[Predictions]:
    """Return the candidates in these columns, followed by any incumbent."""
    models = [*columns, *([] if against is None else [[against]])]
    kinds = [metric.takes for metric in request.metrics.values()]
    thresholds = from_tables.thresholds_by_name(options.threshold, [m[0] for m in models], table)
    return [
        from_tables.read_predictions(
            table, names, kinds, cut, as_spelled=as_spelled, is_incumbent=names == [against]
        )
        for names, cut in zip(models, thresholds, strict=True)
    ]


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
