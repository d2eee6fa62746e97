"""`evaluate`: from predictions, metrics and requirements to certificates, decisions and alarms."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from ermlab.certificates import Certificate
from ermlab.core import text
from ermlab.core.errors import InputError
from ermlab.core.findings import SLIPS, Finding
from ermlab.core.task import Output
from ermlab.evaluation import gaps, gate, over_time
from ermlab.evaluation.bounding import certify_rows, limits, with_default_seed
from ermlab.evaluation.figures import Figures, with_own_scores
from ermlab.evaluation.held_out import HeldOut
from ermlab.evaluation.outcomes import Alarm, Decision, Entry, Evaluation
from ermlab.evaluation.periods import PeriodValue, period_values
from ermlab.evaluation.predictions import Predictions
from ermlab.evaluation.request import Request
from ermlab.evaluation.requirements import DIFFERENCE, Requirement
from ermlab.evaluation.segments import Segment, refuse_exempting_all, similar_segments
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.mean_metric import MeanMetric
from ermlab.metrics.protocol import BoundOptions, Metric
from ermlab.metrics.rates import SelectionRate


@dataclass(frozen=True, kw_only=True, eq=False)
class _Quantity:
    """One thing to bound: a metric of one model, less any incumbent's, in any one segment."""

    key: str
    prediction: str
    metric: Metric
    held_out: HeldOut
    rows: EvalSet
    minus: EvalSet | None
    requirements: Sequence[Requirement]
    of_class: Any
    segment: Segment | None = None


def evaluate(
    held_out: HeldOut,
    models: Sequence[Predictions],
    request: Request,
    how: BoundOptions,
    incumbent: Predictions | None = None,
    draw: Collection[Output] = (),
    *,
    include_rows: bool = False,
) -> Evaluation:
    """Bound each metric of each model, on all rows and in each segment, and test the requirements.

    Each bound holds on its own at δ. Only several `models` share it, since one will be picked. The
    figures show the first model's outputs that the metrics take, and also those to `draw`.
    """
    request.check(
        held_out.groups, how, has_incumbent=incumbent is not None, has_segments=bool(held_out.by)
    )
    if is_required := not all(requirement.is_overall for requirement in request.requirements):
        refuse_exempting_all(held_out.segments)
    overall = list(_quantities(held_out, models, incumbent, request, how))
    shuffled = next((q for q in overall if q.metric.uses_seed), overall[0])
    each = with_default_seed(how, shuffled.metric, shuffled.rows).share(1 / len(models))
    quantities = [part for whole in overall for part in (whole, *_segments(whole))]
    alarms = dict(_alarms(quantities, held_out, how.delta))
    entries = [_entry(quantity, alarms, each) for quantity in quantities]

    on_all_rows = [entry.certificate for entry in entries if entry.segment is None]
    findings = [*held_out.findings, *(f for found in on_all_rows for f in found.findings)]
    if incumbent is not None:  # A slip that harms the incumbent flatters the model.
        harmful = (f for f in findings if f.kind in SLIPS and f.columns == incumbent.columns)
        raised = {finding: replace(finding, severity="serious") for finding in harmful}
        findings = [raised.get(finding, finding) for finding in findings]
    findings += _on_missing_truths(quantities, entries, each)
    findings += _on_one_sided_limits(quantities, entries)
    findings += _on_empty_segments(held_out, is_required=is_required)
    findings += similar_segments(held_out.segments)

    rates = list(_selection_rates(held_out, models, request))
    added = [_entry(quantity, {}, each) for quantity in rates]
    measures = _measures([*quantities, *rates], [*entries, *added])
    asked_gaps, added_gaps, on_gaps = gaps.compare(measures, request, each)
    findings += on_gaps
    drawn = {q.metric.takes: q.rows for q in reversed(overall) if q.of_class is None}
    rates_classes = any(q.of_class is not None and q.metric.takes.is_labels for q in overall)
    first = with_own_scores(models[0])
    implied = [Output.LABELS] * rates_classes + [Output.RANKING] * (first is not models[0])
    for takes in {*draw, *implied} - drawn.keys():
        with suppress(InputError):  # A model may not give it, or for yet other classes.
            drawn[takes] = held_out.read([first], takes)[0]
    return Evaluation(
        entries=[*entries, *asked_gaps],
        added=[*added, *added_gaps],
        alarms=list(alarms.values()),
        findings=list(dict.fromkeys(findings)),
        assumptions=list(dict.fromkeys(a for found in on_all_rows for a in found.assumptions)),
        delta=how.delta,
        against=None if incumbent is None else incumbent.name,
        figures=Figures.of(drawn, how, include_rows) if held_out.has_truth else Figures(),
    )


def certify_one(
    held_out: HeldOut,
    metric: Metric,
    model: Predictions,
    how: BoundOptions,
    minus: Predictions | None = None,
) -> Certificate:
    """Return one certificate on all rows, as `evaluate` would give it."""
    rows, *others = held_out.read([model] if minus is None else [model, minus], metric.takes)
    return certify_rows(metric, rows, how, minus=others[0] if others else None)


def measure(
    held_out: HeldOut, metrics: Mapping[str, Metric], model: Predictions
) -> dict[str, float]:
    """Return the metrics as measured, with no bounds, and without those that are undefined."""
    values = {}
    for name, metric in metrics.items():
        for label in held_out.classes_to_rate([model], metric.takes) or [None]:
            with suppress(InputError):
                (rows,) = held_out.read([model], metric.takes, label)
                values[_key(name, label)] = metric.value(rows)
    return {key: value for key, value in values.items() if math.isfinite(value)}


def _quantities(
    held_out: HeldOut,
    models: Sequence[Predictions],
    incumbent: Predictions | None,
    request: Request,
    how: BoundOptions,
) -> Iterator[_Quantity]:
    """Yield each model's own metrics on all rows, and then its differences from the incumbent."""
    compared = _comparable(incumbent, request, how)
    for name, is_difference in [*product(request.metrics, [False]), *product(compared, [True])]:
        metric = request.metrics[name]
        wanted = [
            r
            for r in request.requirements
            if (r.metric, r.is_difference, r.between) == (name, is_difference, None)
        ]
        read = [*models, incumbent] if incumbent is not None and name in compared else models
        on = held_out
        if isinstance(metric, SelectionRate):
            on, read = held_out.whatever_the_truth(read)
        for label in on.classes_to_rate(read, metric.takes) or [None]:
            eval_sets = on.read(read, metric.takes, label)
            minus = eval_sets[-1] if is_difference else None
            for model, rows in zip(models, eval_sets, strict=False):
                for requirement in wanted:
                    if held_out.is_in_percent:
                        requirement.check_is_not_in_points(float(rows.truth.std()))
                    if incumbent is not None and metric.higher_is_better is not None:
                        requirement.check_is_no_difference(metric.chance_level(rows))
                    requirement.check_can_pass_and_fail(*limits(metric, rows, minus))
                yield _Quantity(
                    key=_key(name + DIFFERENCE if is_difference else name, label),
                    prediction=model.name,
                    metric=metric,
                    held_out=on,
                    rows=rows,
                    minus=minus,
                    requirements=wanted,
                    of_class=label,
                )


def _comparable(incumbent: Predictions | None, request: Request, how: BoundOptions) -> list[str]:
    """Return the metrics to compare by: all that are asked for by name, and others that suit."""
    if incumbent is None:
        return []
    names = [
        name
        for name, metric in request.metrics.items()
        if name in request.differences
        or (
            incumbent.gives(metric.takes)
            and not (how.in_order and over_time.obstacle(metric, paired=True))
        )
    ]
    if not names:
        raise InputError(
            f"The incumbent, {incumbent.name}, cannot be compared by "
            f"{', '.join(request.metrics)}. Add a metric such as accuracy or recall."
        )
    return names


def _key(name: str, of_class: Any) -> str:
    return name if of_class is None else f"{name}[{of_class}]"


def _segments(whole: _Quantity) -> Iterator[_Quantity]:
    """Yield the quantity in each segment. One with no rows gets a finding, and no requirement."""
    for segment in whole.held_out.segments:
        at = whole.held_out.with_truth(segment)
        wanted = [r for r in whole.requirements if not (r.is_overall or segment.is_exempt)]
        yield replace(
            whole,
            segment=segment,
            rows=whole.rows.take(at),
            minus=None if whole.minus is None else whole.minus.take(at),
            requirements=wanted if len(at) else (),
        )


def _selection_rates(
    held_out: HeldOut, models: Sequence[Predictions], request: Request
) -> Iterator[_Quantity]:
    """Yield the selection rates that a report adds, on all rows and in each segment."""
    held_out, models = held_out.whatever_the_truth(models)
    for model in models:
        for label, rows in gaps.selections(held_out, model, request):
            whole = _Quantity(
                key=_key(gaps.SELECTION_RATE, label),
                prediction=model.name,
                metric=SelectionRate(),
                held_out=held_out,
                rows=rows,
                minus=None,
                requirements=(),
                of_class=label,
            )
            yield from (whole, *_segments(whole))


def _measures(quantities: Sequence[_Quantity], entries: Sequence[Entry]) -> list[gaps.Measured]:
    """Gather each of the models' own metrics with its segments, which follow it."""
    measures = []
    for of, entry in zip(quantities, entries, strict=True):
        if of.minus is None and of.segment is None:
            measures.append(gaps.Measured(of.metric, of.held_out, of.rows, entry, {}))
        elif of.minus is None and of.segment is not None:
            measures[-1].parts[of.segment] = entry
    return measures


def _entry(
    of: _Quantity,
    alarms: Mapping[tuple[_Quantity, Requirement], Alarm],
    how: BoundOptions,
) -> Entry:
    found = certify_rows(of.metric, of.rows, how, minus=of.minus)
    scope = "" if of.of_class is None else f" for the class {str(of.of_class)!r}"
    if isinstance(of.metric, SelectionRate) and of.held_out.n_missing:
        scope += gaps.WITH_A_TRUTH
    found = replace(found, qualifier=scope + found.qualifier)
    decisions = tuple(
        Decision(requirement, "failed", "alarm")
        if (of, requirement) in alarms
        else gate.decide(requirement, found, of.metric, of.rows, of.minus, how)
        for requirement in of.requirements
    )
    counts_groups = of.rows.groups is not None and of.rows.groups.count_alike
    raised = [alarms[of, wanted] for wanted in of.requirements if (of, wanted) in alarms]
    return Entry(
        prediction=of.prediction,
        segment=None if of.segment is None else of.segment.name,
        by=None if of.segment is None else of.segment.by,
        is_exempt=of.segment is not None and of.segment.is_exempt,
        metric=of.key,
        certificate=found,
        decisions=decisions,
        of_class=of.of_class,
        label=of.metric.label + scope + " averaged over groups" * counts_groups,
        n_counted=of.metric.n_counted(of.rows),
        periods=_periods(of, raised),
    )


def _alarms(
    quantities: Sequence[_Quantity], held_out: HeldOut, delta: float
) -> Iterator[tuple[tuple[_Quantity, Requirement], Alarm]]:
    """Watch every requirement through time. Any one alarm will be heeded, so they share δ.

    With segments, half of it is for the requirements on all rows.
    """
    if (timeline := held_out.timeline) is None:
        return
    watched = [(q, requirement) for q in quantities for requirement in q.requirements]
    n_overall = sum(quantity.segment is None for quantity, _ in watched)
    n_segments = len(watched) - n_overall
    for of, requirement in watched:
        assert isinstance(of.metric, MeanMetric)
        share = (0.5 if n_segments else 1) / (n_overall if of.segment is None else n_segments)
        at = held_out.with_truth(of.segment)
        found = over_time.first_alarm(
            of.metric,
            of.rows,
            of.minus,
            timeline.times[at],
            requirement.limit,
            delta * share,
            is_floor=requirement.is_floor,
        )
        if found is not None:
            where = timeline.locate(int(at[found]))
            by, name = (None, None) if of.segment is None else (of.segment.by, of.segment.name)
            alarm = Alarm(of.prediction, name, of.key, str(requirement), *where, by)
            yield (of, requirement), alarm


def _periods(of: _Quantity, raised: Sequence[Alarm]) -> tuple[PeriodValue, ...]:
    if (timeline := of.held_out.timeline) is None or not (of.segment is None or raised):
        return ()
    assert isinstance(of.metric, MeanMetric)
    first = min((timeline.row_at(alarm.position) for alarm in raised), default=None)
    at = of.held_out.with_truth(of.segment)
    return tuple(period_values(of.metric, of.rows, of.minus, timeline, at, first))


def _on_missing_truths(
    quantities: Sequence[_Quantity], entries: Sequence[Entry], how: BoundOptions
) -> list[Finding]:
    """Find a requirement that passes only if the rows without a truth are like the others."""
    for of, entry in zip(quantities, entries, strict=True):
        if not (held_out := of.held_out).n_missing:
            continue
        rows = held_out.with_missing(of.rows, of.segment)
        minus = of.minus and held_out.with_missing(of.minus, of.segment)
        for passed in (d.requirement for d in entry.decisions if d.outcome == "passed"):
            if not gate.holds(passed, of.metric, rows, minus, how):
                return [held_out.missing_truth(passed, rows.n_missing, of.segment)]
    return []


def _on_one_sided_limits(
    quantities: Sequence[_Quantity], entries: Sequence[Entry]
) -> list[Finding]:
    """Find a tolerance, such as on a bias, that is met only by a larger error of the other sign."""
    for of, entry in zip(quantities, entries, strict=True):
        ideal, value = of.metric.ideal, entry.certificate.empirical
        if ideal is None or of.minus is not None or len({r.is_floor for r in of.requirements}) > 1:
            continue
        for passed in (d.requirement for d in entry.decisions if d.outcome == "passed"):
            other = passed.mirrored(ideal)
            if passed.limit != ideal and passed.is_met_by(ideal) and not other.is_met_by(value):
                where = "" if of.segment is None else f" where {entry.by!r} is {entry.segment!r}"
                message = (
                    f"{passed} limits one side only, and the {of.metric.name}{where} is "
                    f"{text.number(value)}. Also require {other}, or whatever limit you mean on "
                    "that side."
                )
                return [Finding("one_sided", message, severity="serious")]
    return []


def _on_empty_segments(held_out: HeldOut, *, is_required: bool) -> Iterator[Finding]:
    for by in held_out.by:
        empty = [s for s in held_out.segments if s.by == by and not len(held_out.with_truth(s))]
        message = (
            f"No held-out row with a truth has {text.listed([s.name for s in empty], most=5)} for "
            f"{by!r}, so nothing is known of the model there. Add such rows."
        )
        is_serious = any(is_required or len(s.rows) for s in empty if not s.is_exempt)
        if empty:
            yield Finding("empty_segment", message, (by,), "serious" if is_serious else "note")
