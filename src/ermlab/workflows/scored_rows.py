"""From a table of truths and predictions, or of scores, to what the engine evaluates."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import option
from ermlab.core.task import Output
from ermlab.evaluation import from_tables
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.predictions import Predictions
from ermlab.evaluation.request import Request, max_risk_as_requirement, read_requirements
from ermlab.evaluation.requirements import Requirement, split_between
from ermlab.evaluation.segments import read_segments, segment_columns
from ermlab.evaluation.timeline import Timeline, late_truths, read_times
from ermlab.metrics import registry
from ermlab.metrics.eval_set import Groups
from ermlab.metrics.judges import judged_metrics
from ermlab.metrics.named_arrays import NamedArray
from ermlab.metrics.own import of_likeliest_class
from ermlab.metrics.protocol import Metric
from ermlab.metrics.rates import SelectionRate
from ermlab.metrics.scores import MeanScore
from ermlab.tables import truths
from ermlab.tables.options import as_texts, column_name
from ermlab.tables.readers.non_data_rows import EMPTY
from ermlab.tables.table import Table
from ermlab.workflows import logs, selection
from ermlab.workflows.options import SignOffOptions


@dataclass(frozen=True, kw_only=True, eq=False)
class ScoredRows:
    """A `table`, its `labelled` rows, and the models' predictions on those.

    `options` include those that the table implies. `columns` are the `truth`, the candidates' and
    any incumbent's, and `roles` the column that each option such as `group` has named.
    """

    options: SignOffOptions
    table: Table
    labelled: Table
    held_out: HeldOut
    request: Request
    models: list[Predictions]
    incumbent: Predictions | None
    truth: str | None
    columns: list[str]
    by: list[str]
    roles: dict[str, str | None]


def scored_names(options: SignOffOptions) -> list[str]:
    """Return the column of any truths, and then those of the candidates. A log needs none."""
    predictions, by_class = as_texts(options.prediction), as_texts(options.probabilities)
    if options.score is not None or not (options.truth is not None or predictions or by_class):
        others = "truth prediction probabilities loss max_risk y_range cap tolerance cost "
        others += "threshold positive prevalence"
        extra = [name for name in others.split() if getattr(options, name) is not None]
        if extra and options.score is not None:
            raise InputError(
                f"{option('score')} is for scores that need no truth; {option(extra[0])} does not "
                "go with it. Leave one out."
            )
        if not extra:
            return as_texts(options.score)
    is_for_scores = options.score_range is not None or options.human is not None
    if options.truth is None or bool(predictions) == bool(by_class) or is_for_scores:
        raise _no_columns()
    return [column_name(options.truth), *predictions, *by_class]


def _no_columns() -> InputError:
    return InputError(
        f"Name the columns: {option('truth')} with {option('prediction')} or with "
        f"{option('probabilities')}; or else {option('score')}, which alone has "
        f"{option('score_range')} and {option('human')}."
    )


def score_columns(table: Table, given: Any) -> list[str]:
    """Return the columns that `score` names or, without it, the only score of a log."""
    if names := as_texts(logs.only_score(table) if given is None else given):
        return table.choose_all(names)
    raise _no_columns()


def read_scored(table: Table, options: SignOffOptions, request: Request | None) -> ScoredRows:
    """Give each column its role. Without a `request`, the table holds scores."""
    against, human = (
        None if n is None else table.choose(n) for n in (options.against, options.human)
    )
    if request is None:
        truth, candidates = None, score_columns(table, options.score)
        scores = [*candidates, *filter(None, [against])]
        logs.require_one_filter(table, options.by)
        table, are_shares = logs.with_grades_as_numbers(table, [*scores, *filter(None, [human])])
        options = replace(options, **logs.item_grouping(table, scores, options))
        request = _request_of_scores(options, len(scores), are_shares=are_shares)
    else:
        first, *others = scored_names(options)
        are_classes = all(metric.takes.is_about_classes for metric in request.metrics.values())
        table, truth, candidates = selection.truth_and_predictions(
            table, first, others, are_classes=are_classes
        )
    table, grouping = selection.with_stretches(table, options)
    options = replace(options, **grouping)
    given = {name: getattr(options, name) for name in ("group", "weight", "time", "human")}
    roles = {role: None if n is None else table.choose(n) for role, n in given.items()}
    by, time = segment_columns(table, options.by), roles["time"]
    scored = _distinct([truth, *candidates, against], time)
    takes = from_tables.main_kind([metric.takes for metric in request.metrics.values()])
    every, held_out = _read_rows(table, truth, takes, by, scored, roles["group"], time, options)
    labelled = table.take(rows := every[: len(held_out)])
    if human is not None:
        held_out = replace(held_out, human=_read_human(labelled, human, scored))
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
    return ScoredRows(
        options=options,
        table=table,
        labelled=labelled,
        held_out=held_out,
        request=request,
        incumbent=models.pop() if against is not None else None,
        models=models,
        truth=truth,
        columns=scored,
        by=by,
        roles=roles,
    )


def request_of_truths(options: SignOffOptions) -> Request:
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


def _request_of_scores(options: SignOffOptions, n_columns: int, *, are_shares: bool) -> Request:
    score_range = (0, 1) if options.score_range is None and are_shares else options.score_range
    metrics: dict[str, Metric] = {"score": MeanScore(score_range=score_range)}
    if options.human is not None:
        if n_columns > 1:
            raise InputError(
                f"{option('human')} corrects one judge's scores of one system. Give one "
                f"{option('score')}, and no {option('against')}."
            )
        corrected = options.approximate and options.time is None and options.method == "auto"
        metrics = judged_metrics(score_range, corrected=corrected)
    judges = list(judged_metrics(None, corrected=False))
    requirements = [Requirement.parse(one, judges) for one in as_texts(options.require)]
    named = (split_between(name)[0] for name in as_texts(options.metrics))
    if others := {*named, *(r.metric for r in requirements)} - metrics.keys():
        raise InputError(
            f'Scores have the metric "score", and with {option("human")} also '
            f"{text.joined(judges[1:])}; got {min(others)}."
        )
    return Request.of(options.metrics, requirements, {}, metrics)


def _read_human(table: Table, name: str, scored: Sequence[str]) -> Floats:
    values = table.column(name, "number", remedies=()).values.astype(float)
    if name in scored or np.isnan(values).all():
        raise InputError(
            f"{option('human')} must name a column of its own, with people's scores in some rows "
            f"and empty cells in the others; got {name!r}."
        )
    return values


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
        if table.log is not None:  # A sample that ended in an error has none.
            for column in scored:
                rows = rows[
                    truths.labelled_rows(cut := table.take(rows), cut.spelled(column), least=1)
                ]
        n_blank = len(table.grid.left_out.get(EMPTY, ())) if {*by, group, time} == {None} else 0
        nothing = NamedArray(name, rows, place=table.origin.take(rows).place)
        held_out = HeldOut(truth=nothing, has_truth=False, n_missing=n_blank)
    else:
        known, held_out = from_tables.read_truths(table.take(order), truth, takes)
        rows = order[known]
    missing, timeline = np.delete(np.arange(len(table)), rows), None
    findings: list[Finding] = list(held_out.findings)
    if truth is None and len(missing):
        places = table.origin.places(np.isin(np.arange(len(table)), missing))
        message = f"Left out: {text.count(len(missing), 'sample')} with no score ({places})."
        findings.append(Finding("missing_truth", message))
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
