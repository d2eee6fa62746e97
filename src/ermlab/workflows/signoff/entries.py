"""A certificate for each metric, model and segment, and how they share δ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from ermlab.certificates import Certificate
from ermlab.certificates.from_metrics import certify_rows
from ermlab.core.arrays import Ints
from ermlab.core.limits import MAX_CLASSES
from ermlab.core.task import Output
from ermlab.core.validation import check_whole
from ermlab.metrics.protocol import BoundOptions, EvalSet, Metric
from ermlab.workflows.signoff.requirements import Decision, Requirement


@dataclass(frozen=True)
class Entry:
    """The certificate of one metric and model, on all rows or one segment, with its decisions."""

    prediction: str
    segment: str | None
    certificate: Certificate
    metric: str
    decisions: tuple[Decision, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "prediction": self.prediction,
            "segment": self.segment,
            **self.certificate.to_dict(),
            "requirements": [decision.to_dict() for decision in self.decisions],
        }


@dataclass(frozen=True)
class Measure:
    """A metric with each model's rows. Its `key` is its `name`, with any class in brackets."""

    key: str
    name: str
    metric: Metric
    rows: list[EvalSet]


class Outputs(Protocol):
    """What some models predict for the same rows, wherever that comes from."""

    def eval_sets(self, takes: Output, positive: Any) -> list[EvalSet]:
        """Return each model's rows, for a metric that `takes` this output."""

    def classes_for(self, takes: Output) -> Sequence[Any]:
        """Return the classes for each of which the models have this output."""


def measures(outputs: Outputs, metrics: Mapping[str, Metric], positive: Any) -> Iterator[Measure]:
    """Read the models' rows for each metric. Of several classes, each is positive in turn."""
    read: dict[tuple[Output, Any], list[EvalSet]] = {}
    for name, metric in metrics.items():
        positives = {name: positive}
        needs_a_class = positive is None and metric.takes in (Output.DECISIONS, Output.RANKING)
        if needs_a_class and len(classes := outputs.classes_for(metric.takes)) > 2:
            check_whole(len(classes), "For a metric of each class, their number", most=MAX_CLASSES)
            positives = {f"{name}[{label}]": label for label in classes}
        for key, label in positives.items():
            if (metric.takes, label) not in read:
                rows = outputs.eval_sets(metric.takes, label)
                read[metric.takes, label] = rows if key == name else list(map(_of_class, rows))
            yield Measure(key, name, metric, read[metric.takes, label])


def certify_all(
    measured: Sequence[Measure],
    names: Sequence[str],
    segments: Mapping[str, Ints],
    requirements: Sequence[Requirement],
    how: BoundOptions,
) -> list[Entry]:
    """Certify each metric of the models with these `names`, less the rows' last model if unnamed.

    Metrics and models share δ equally. With segments, half of each share is for all rows, and the
    segments that have rows split the other half.

    A requirement is tested at the whole δ, except in time order: there a different one may be the
    false one at each check of a growing log.
    """
    n_segments = sum(len(rows) > 0 for rows in segments.values())
    parts: list[tuple[str | None, Ints | None, float]] = [(None, None, 0.5 if n_segments else 1)]
    parts += [(name, rows, 0.5 / n_segments if len(rows) else 0) for name, rows in segments.items()]
    entries = []
    for measure in measured:
        limits = [limit for limit in requirements if limit.metric == measure.name]
        for name, model in zip(names, measure.rows, strict=False):
            for segment, rows, share in parts:
                models = [model, *measure.rows[len(names) :]]
                models = models if rows is None else [some.take(rows) for some in models]
                shared = replace(how, delta=how.delta * share / len(names) / len(measured))
                shown = tested = _certify(measure, models, shared)
                if limits and shared != how and not how.in_order:
                    tested = _certify(measure, models, how)
                for limit in limits if segment is None else ():
                    limit.check_meaningful(shown)
                decisions = tuple(Decision(limit, tested, shown) for limit in limits)
                entries.append(Entry(name, segment, shown, measure.key, decisions))
    if all(found.outcome == "passed" for entry in entries for found in entry.decisions):
        return entries
    return [
        replace(entry, decisions=tuple(replace(d, tested=d.shown) for d in entry.decisions))
        for entry in entries
    ]


def _certify(measure: Measure, models: Sequence[EvalSet], how: BoundOptions) -> Certificate:
    found = certify_rows(measure.metric, models[0], how, minus=models[1] if models[1:] else None)
    of_class = measure.key.removeprefix(measure.name)
    return (
        replace(found, qualifier=f" for the class {of_class[1:-1]!r}{found.qualifier}")
        if of_class
        else found
    )


def _of_class(rows: EvalSet) -> EvalSet:
    """Drop the finding that names the positive class, since the metric's key does."""
    return replace(rows, findings=tuple(f for f in rows.findings if f.kind != "positive_class"))
