"""`sign_off`: from a table of truths and predictions to its certificates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ermlab.certificates import over_time
from ermlab.checks import acceptance
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import argument, option, python_call
from ermlab.core.text import number
from ermlab.core.validation import Seed, check_delta, draw_seed
from ermlab.core.version import __version__
from ermlab.metrics.protocol import BoundOptions
from ermlab.metrics.registry import AnyLoss
from ermlab.tables.options import ReadOptions, as_texts, column_name
from ermlab.tables.readers import read_table
from ermlab.workflows.signoff.checking import check_rows
from ermlab.workflows.signoff.entries import Entry, Measure, certify_all, measures
from ermlab.workflows.signoff.figures import Figures, band_figures
from ermlab.workflows.signoff.reading import Evaluation, TableOutputs
from ermlab.workflows.signoff.request import (
    Request,
    check_max_risk,
    distinct_columns,
    find_models,
    names_only,
    refuse_beside_score,
    time_column,
)
from ermlab.workflows.signoff.result import SignOff
from ermlab.workflows.signoff.time_order import Timeline


def sign_off(
    data: Any,
    *,
    truth: str | int | None = None,
    prediction: str | int | Sequence[str] | None = None,
    probabilities: Sequence[str] | None = None,
    score: str | int | Sequence[str] | None = None,
    metrics: AnyLoss | Sequence[AnyLoss] | None = None,
    loss: AnyLoss | None = None,
    require: str | Sequence[str] = (),
    accept: str | Sequence[str] = (),
    score_range: tuple[float, float] | None = None,
    y_range: tuple[float, float] | None = None,
    cap: float | None = None,
    tolerance: float | None = None,
    threshold: float | Mapping[Any, float] | None = None,
    positive: Any = None,
    against: str | int | None = None,
    by: str | int | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
    max_risk: float | None = None,
    delta: float = 0.05,
    method: str = "auto",
    random_state: Seed = None,
    title: str | None = None,
    author: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    na: str | float | Sequence[str | float] | None = None,
    dates: str | None = None,
    text: str | Sequence[str] | None = None,
) -> SignOff:
    """Bound the true metrics of any system, from its predictions on rows that it has never seen.

    This is the command ``ermlab certify``, with the same numbers for the same seed.

    Parameters
    ----------
    data : path, or pandas or polars DataFrame
        The table. A file may be delimited text such as CSV, a workbook, or Parquet.
    truth : str
        The column of true values. Rows that lack one are left out, and counted.
    prediction : str or list of str
        The column of predictions, or several, which are certified jointly and share `delta`.
    probabilities : list of str, optional
        In place of `prediction`: one model's column for each class, named after the class.
    score : str or list of str, optional
        In place of `truth` and `prediction`: a score for each item, where higher is better.
    metrics : str or list of str, optional
        Such as "accuracy", "recall", "auc" or "rmse", as for `certify_predictions`.
    loss : str, Capped, Tolerance or Loss, optional
        "squared", "absolute", "tolerance", "zero_one", "brier", "log" or "hinge".
    require : str or list of str, optional
        Limits such as "recall>=0.8" or "rmse<=600", which every column and segment must meet for
        `passed` to be true. With `against`, they are on the difference.
    accept : str or list of str, optional
        Findings of the checks that are false alarms, such as "order" or "shared_entity:id". They
        stay in the result, as notes.
    score_range : (low, high), optional
        For `score`: the worst and the best that can occur.
    y_range : (low, high), optional
        A range that holds every label that can occur, known without these rows.
    cap : float, optional
        Count a row's loss as at most this.
    tolerance : float, optional
        For the loss "tolerance": the largest harmless error.
    threshold : float, or dict from column to float, optional
        For a metric of labels: a score of this or more predicts the positive class.
    positive : label, optional
        The class that a high prediction stands for. 0 and 1, −1 and 1, or booleans need none.
    against : str, optional
        A column of other predictions. The bounds are then on each value minus this column's.
    by : str, optional
        Also certify each segment that this column names. The segments share half of `delta`.
    group : str, optional
        The column of the patient, customer or the like. Each group is one independent unit.
    time : str, optional
        A column of dates or numbers that puts the rows in order. They then need not be independent,
        and the bounds describe these past rows. A growing log may be checked any number of times.
    max_risk : float, optional
        The limit that every upper bound of `loss` must meet for `passed` to be true. With `time`,
        a stretch of rows that is shown to be above it also raises an `alarm`.
    delta : float
        The probability that any upper bound is wrong, and likewise any lower bound.
    method : str
        As for `certify_predictions`.
    random_state : int or NumPy generator, optional
        Seeds "auc" and "betting". By default a fresh seed is drawn, and recorded.
    title, author : str, optional
        For the page.
    sep, decimal, skip_rows, header, encoding, sheet, na, dates, text : optional
        How a table is read where it leaves a doubt, as the flags of these names.

    Returns
    -------
    SignOff
    """
    given = {
        "y_range": y_range,
        "cap": cap,
        "tolerance": tolerance,
        "threshold": threshold,
        "positive": positive,
    }
    wanted, by_class = as_texts(prediction if score is None else score), as_texts(probabilities)
    if score is not None:
        others = {"truth": truth, "prediction": prediction, "probabilities": by_class or None}
        refuse_beside_score(others | {"metrics": metrics, "loss": loss} | given)
        request = Request.of_scores(score_range, require)
    elif truth is None or bool(wanted) == bool(by_class) or score_range is not None:
        raise InputError(
            f"Name the columns: {option('truth')} with {option('prediction')} or with "
            f"{option('probabilities')}; or else {option('score')}, which alone has "
            f"{option('score_range')}."
        )
    else:
        request = Request.of(loss, metrics, require, given)
    accepted = acceptance.read_accepted(accept)
    max_risk = check_max_risk(max_risk, request, is_difference=against is not None)
    how = BoundOptions(
        check_delta(delta), method, seed := draw_seed(random_state), in_order=time is not None
    )
    if how.in_order:
        for metric in request.metrics.values():
            over_time.require_bound_in_order(metric, paired=against is not None)
    reading = ReadOptions.of(sep, decimal, skip_rows, header, encoding, sheet, na, dates, text)

    table = read_table(data, reading, wanted if truth is None else [column_name(truth), *wanted])
    truth, against, by, group, time = (
        None if x is None else table.choose(x) for x in (truth, against, by, group, time)
    )
    columns: list[tuple[str, ...]]
    columns = [(name,) for name in table.choose_all(wanted)] or [tuple(table.choose_all(by_class))]
    models = find_models(table, columns if against is None else [*columns, (against,)], threshold)
    used = distinct_columns([truth, *(name for model in models for name in model.columns)])
    timeline = None if time is None else Timeline.read(table, time_column(time, used))
    ordered = table if timeline is None else timeline.table
    evaluation = Evaluation.read(ordered, truth, request.takes, by=by, group=group)
    timeline = None if timeline is None else timeline.scoring(evaluation.table)
    measured = list(measures(TableOutputs(evaluation, models), request.metrics, positive))
    names = [model.name for model in models[: len(columns)]]
    entries = certify_all(measured, names, evaluation.segments, request.requirements, how)

    on_all_rows = [entry.certificate for entry in entries if entry.segment is None]
    assumptions = list(dict.fromkeys(line for found in on_all_rows for line in found.assumptions))
    assumptions += _assumptions_of_options(
        threshold,
        by,
        has_log_in_parts=how.in_order and (by is not None or len(measured) > len(request.metrics)),
        lacks_truths=len(evaluation.table) < len(table),
    )
    flaws = check_rows(evaluation, measured[0], [*used, by, time], has_time=time is not None)
    findings = acceptance.accept(flaws, accepted)
    findings += [*evaluation.findings, *(f for found in on_all_rows for f in found.findings)]
    if timeline is not None:
        findings += timeline.findings()
    if random_state is None and all(entry.certificate.seed is None for entry in entries):
        seed = 0  # It has no effect, and every run is to give the same output.

    options: dict[str, Any] = {
        "truth": truth,
        "prediction" if score is None else "score": None if by_class else names,
    }
    options |= {
        "probabilities": by_class,
        "metrics": names_only(metrics),
        "require": as_texts(require),
        "accept": accepted,
        **given,
    }
    options |= {
        "score_range": score_range,
        "against": against,
        "by": by,
        "group": group,
        "time": time,
        "max_risk": max_risk,
    }
    options |= vars(reading) | {"delta": how.delta, "method": method_used(entries, method)}
    options |= {"random_state": seed, "title": title, "author": author}
    objects = {"data": data, "loss": loss, "metrics": None if names_only(metrics) else metrics}
    classes = (
        evaluation.truth.labels.classes
        if evaluation.truth and request.takes.is_about_classes
        else None
    )
    result = SignOff(
        version=__version__,
        table=str(table.origin),
        sha256=table.grid.sha256(filter(None, [*used, by, group, time])),
        is_file=table.origin.source.is_file,
        rows=len(evaluation.table),
        truth=truth,
        against=against,
        by=by,
        group=group,
        time=time,
        definitions=request.metrics,
        loss_name=request.loss_name,
        delta=how.delta,
        seed=seed,
        max_risk=max_risk,
        entries=entries,
        assumptions=assumptions,
        findings=[*dict.fromkeys(findings), *_cannot_fail(max_risk, entries[0])],
        figures=Figures()
        if truth is None
        else Figures.of(measured, classes, positive, how.delta, in_order=how.in_order),
        over_time=[],
        title=title,
        author=author,
        command=python_call("sign_off", objects, options),
    )
    return result if timeline is None else _over_time(result, measured, names, timeline)


def _assumptions_of_options(
    threshold: Any, by: str | None, *, has_log_in_parts: bool, lacks_truths: bool
) -> Iterator[str]:
    if threshold is not None:
        yield "The threshold was chosen without these rows."
    if by is not None:
        yield f"The segments by {by!r} were defined without these rows."
    if has_log_in_parts:
        yield "Every check of this log has the same segments and classes, which share delta."
    if lacks_truths:
        yield "The claim is about rows whose truth is known; others may differ."


def _over_time(
    result: SignOff, measured: Sequence[Measure], names: Sequence[str], timeline: Timeline
) -> SignOff:
    """Return the result with its alarms, and with the figures of its metrics over time."""
    if result.max_risk is not None:
        loss = next(measure for measure in measured if measure.key == result.loss_name)
        alarms = timeline.alarms(loss, names, result.max_risk, result.delta)
        result = replace(result, alarms=list(alarms))
    return replace(result, over_time=list(band_figures(result, measured, timeline)))


def method_used(entries: Sequence[Entry], method: str) -> str:
    """Return the method that repeats these entries, whatever "auto" may come to mean."""
    if method != "auto":
        return method
    if any(entry.certificate.is_in_order for entry in entries):
        return over_time.METHOD
    are_binomial = all(e.certificate.method == "binomial" for e in entries if e.certificate.n)
    return "binomial" if are_binomial else "gaffke"


def _cannot_fail(max_risk: float | None, of_loss: Entry) -> list[Finding]:
    found = of_loss.certificate
    if max_risk is None or max_risk < found.max_loss:
        return []
    message = (
        f"{argument('max_risk')} cannot fail: no {found.loss} is above {number(found.max_loss)}. "
        "Lower it, or raise any cap."
    )
    return [Finding("weak_requirement", message, severity="serious")]
