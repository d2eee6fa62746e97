"""A metric's bounds on checked rows, with their assumptions attached."""

import math

from ermlab.certificates import over_time
from ermlab.certificates.certificate import Certificate
from ermlab.core.errors import InputError
from ermlab.core.validation import check_delta
from ermlab.metrics.protocol import BoundOptions, EvalSet, Interval, Metric

_FAIR_SEED = (
    "The seed was drawn at random, once. A seed that is always the same, such as 42, may fit the "
    "order of the rows badly, and then the bounds fail more often."
)
_TRIMMED = (
    "Nothing is claimed about the cases that a bound leaves out. With no known range, a rare case "
    "can be arbitrarily bad."
)


def certify_rows(
    metric: Metric, rows: EvalSet, how: BoundOptions, *, minus: EvalSet | None = None
) -> Certificate:
    """Certify a model's true metric or, with `minus`, that less another model's on the same rows.

    With no rows at all, the bounds are the metric's limits, which cannot fail. With
    `how.in_order`, the rows are taken to be in time order, and the bounds describe only them.
    """
    delta = check_delta(how.delta) if len(rows) else 0.0
    low, high = metric.limits(rows.n_classes)
    if minus is not None:
        if metric.limits(minus.n_classes) != (low, high):
            raise InputError(
                f"{rows.name} and {minus.name} must be for the same classes; got shapes "
                f"{rows.predicted.shape} and {minus.predicted.shape}."
            )
        low, high = low - high, high - low
    models = [rows] if minus is None else [rows, minus]

    if how.in_order:
        qualifier, sampling = over_time.QUALIFIER, over_time.assumptions_in_order(metric)
    else:
        qualifier = "" if rows.groups is None else metric.group_qualifier
        sampling = sampling_assumptions(is_grouped=rows.groups is not None)

    baseline, terms = None, {}
    if not len(rows):
        value, interval = math.nan, Interval(low, high, "none")
    elif minus is None:
        value, interval = metric.value(rows), _bounds(metric, rows, how, minus)
        baseline, terms = metric.baseline(rows), metric.terms(rows)
    else:
        terms = {"loss": metric.value(rows), "other loss": metric.value(minus)}
        value = terms["loss"] - terms["other loss"]
        interval = _bounds(metric, rows, how, minus)
    on_inputs = dict.fromkeys(line for model in models for line in model.assumptions)
    trims = interval.upper_trim, interval.lower_trim
    trim, other_trim = trims[::-1] if metric.higher_is_better else trims
    on_method = (
        *(() if interval.seed is None else (_FAIR_SEED,)),
        *((_TRIMMED,) if trim else ()),
    )
    return Certificate(
        loss=metric.name if minus is None else f"difference in {metric.name}",
        qualifier=metric.qualifier + qualifier,
        trim=trim,
        other_trim=other_trim,
        trims_extremes=interval.trims_extremes,
        trimmed=interval.trimmed,
        empirical=value,
        upper=min(interval.upper, high),
        lower=max(interval.lower, low),
        min_value=low,
        max_loss=high,
        higher_is_better=metric.higher_is_better,
        delta=delta,
        n=rows.n_units,
        unit=rows.unit,
        method=interval.method,
        seed=interval.seed,
        assumptions=(
            *sampling,
            *on_inputs,
            *metric.assumptions(),
            *on_method,
        ),
        baseline=baseline,
        is_difference=minus is not None,
        terms=tuple(terms.items()),
        findings=tuple(
            finding
            for model in models
            if len(model)
            for finding in (*model.findings, *metric.findings(model))
        ),
    )


def _bounds(metric: Metric, rows: EvalSet, how: BoundOptions, minus: EvalSet | None) -> Interval:
    if how.in_order:
        return over_time.bounds_in_order(metric, rows, how, minus)
    if minus is None:
        return metric.bounds(rows, how)
    return metric.difference_bounds(rows, minus, how)


def sampling_assumptions(*, is_grouped: bool) -> tuple[str, ...]:
    """Return what every bound from held-out rows rests on."""
    shared = (
        f"The held-out {'groups' if is_grouped else 'rows'} are independent draws from the "
        "distribution that the model will meet.",
        "Nothing was chosen by looking at the held-out rows: not the model, its preprocessing, "
        "the loss, the method, delta or the seed.",
    )
    grouped = (
        "No row of a held-out group was used in training. The metric is over new groups, and "
        "each group counts the same, however many rows it has."
    )
    return (*shared, grouped) if is_grouped else shared
