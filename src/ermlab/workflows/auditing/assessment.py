"""How good the audited model is: its certificates, and paired tests against its rivals."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ermlab.certificates import Certificate
from ermlab.certificates.from_metrics import certify_rows
from ermlab.certificates.over_time import running_risk
from ermlab.core.arrays import Ints
from ermlab.core.errors import InputError
from ermlab.core.options import option
from ermlab.core.task import Output
from ermlab.metrics.protocol import BoundOptions, Metric
from ermlab.metrics.registry import make_metric
from ermlab.tables.dataset import Dataset
from ermlab.workflows.auditing import sources, timeline
from ermlab.workflows.auditing.predictions import HeldOut, Predictions
from ermlab.workflows.auditing.question import Question
from ermlab.workflows.signoff.entries import Measure, certify_all, measures
from ermlab.workflows.signoff.figures import BandFigure, Figures
from ermlab.workflows.signoff.reading import read_segments
from ermlab.workflows.signoff.request import Request
from ermlab.workflows.signoff.requirements import MAX_TRIM, Requirement
from ermlab.workflows.signoff.scorecard import Scorecard
from ermlab.workflows.signoff.time_order import as_axis

Outcome = Literal["better", "worse", "undecided"]


@dataclass(frozen=True)
class Comparison:
    """The `certificate` of the audited model's `metric` minus that of a rival."""

    rival: str
    metric: str
    certificate: Certificate

    @property
    def outcome(self) -> Outcome:
        """How the audited model does. A bound that leaves out many cases decides nothing."""
        found = self.certificate
        if found.is_better_than(0) and found.trim <= MAX_TRIM:
            return "better"
        return "worse" if found.is_worse_than(0) and found.other_trim <= MAX_TRIM else "undecided"

    def to_dict(self) -> dict[str, Any]:
        named = {"rival": self.rival, "metric": self.metric, "outcome": self.outcome}
        return named | self.certificate.to_dict()


@dataclass(frozen=True)
class Assessor:
    """Certifies the `predicted` held-out rows, as a sign-off of them would."""

    question: Question
    request: Request
    predicted: Predictions
    how: BoundOptions

    def scorecard(self) -> Scorecard:
        """Return the model's own certificates, which share δ with no other model."""
        limits = [limit for limit in self.request.requirements if not limit.names_difference]
        return self._card(self.request.metrics, limits, None)

    def against(self, incumbent: Predictions | None) -> Scorecard | None:
        """Return the certificates of the differences from an incumbent, if there is one."""
        limits = [limit for limit in self.request.requirements if limit.names_difference]
        if incumbent is None:
            if limits:
                raise InputError(
                    f"{limits[0]} is on a difference, so it needs {option('against')}. Pass that."
                )
            return None
        metrics = {
            name: metric
            for name, metric in self.request.metrics.items()
            if self.question.suits_difference(metric, incumbent)
            or any(limit.metric == name for limit in limits)
        }
        if not metrics:
            raise InputError(
                f"The incumbent, {incumbent.name}, cannot be compared by "
                f"{', '.join(self.request.metrics)}. Add a metric of labels, such as accuracy."
            )
        return self._card(metrics, limits, incumbent)

    def compare(
        self, rivals: Mapping[str, Predictions], name: str, metric: Metric
    ) -> dict[str, Comparison]:
        """Return a paired test against each rival. All their bounds hold together."""
        able = {kind: rival for kind, rival in rivals.items() if rival.gives(metric.takes)}
        how = replace(self.how, delta=self.how.delta / (2 * len(able)))
        positive = self.question.rule.positive
        ours, *theirs = self._outputs(*able.values()).eval_sets(metric.takes, positive)
        return {
            kind: Comparison(rival.name, name, certify_rows(metric, ours, how, minus=rows))
            for (kind, rival), rows in zip(able.items(), theirs, strict=True)
        }

    def values_on(self, rows: Dataset, predicted: Predictions) -> dict[str, float]:
        """Return the metrics as measured on other rows, without those that are undefined there."""
        groups = None if rows.groups is None else rows.groups.codes
        outputs, values = HeldOut(rows.y, groups, self.question.rule, [predicted]), {}
        for name, metric in self.request.metrics.items():
            with suppress(InputError):
                for measure in measures(outputs, {name: metric}, self.question.rule.positive):
                    values[measure.key] = measure.metric.value(measure.rows[0])
        return {key: value for key, value in values.items() if math.isfinite(value)}

    def figures(self) -> Figures:
        """Return the data of the figures that the predictions allow, whatever the metrics."""
        split, rule = self.question.split, self.question.rule
        names = ["mae"] if split.task.is_regression else ["accuracy"]
        if len(split.classes or ()) == 2 and self.predicted.gives(Output.RANKING):
            names.append("auc")
        if self.predicted.gives(Output.PROBABILITIES):
            names.append("brier")
        measured: list[Measure] = []
        for name in names:
            positive = None if name == "accuracy" else rule.positive
            with suppress(InputError):  # A model may have probabilities for yet other classes.
                measured += measures(self._outputs(), {name: make_metric(name)}, positive)
        return Figures.of(measured, split.classes, None, self.how.delta, in_order=self.how.in_order)

    def band(self, card: Scorecard) -> BandFigure:
        """Return the first metric through time. Its band ends in the scorecard's bounds."""
        first = next(measures(self._outputs(), card.definitions, self.question.rule.positive))
        entry, times = card.entries[0], self.question.split.test.extras[timeline.TIME]
        delta = entry.certificate.delta
        risk = running_risk(first.metric, first.rows[0], delta, times=times.values)
        return BandFigure(
            risk=replace(risk, name=risk.name + first.key.removeprefix(first.name)),
            times=as_axis(times),
            time_name=times.name,
            limit=next((found.requirement.limit for found in entry.decisions), None),
            alarm=None,
        )

    def _card(
        self, metrics: dict[str, Metric], limits: Sequence[Requirement], other: Predictions | None
    ) -> Scorecard:
        outputs = self._outputs() if other is None else self._outputs(other)
        measured = list(measures(outputs, metrics, self.question.rule.positive))
        how = replace(self.how, delta=self.how.delta * self._share_of_delta())
        entries = certify_all(measured, [self.predicted.name], self._segments(), limits, how)
        on_all_rows = [entry for entry in entries if entry.segment is None]
        by = self.question.split.test.extras.get(sources.BY)
        return Scorecard(
            definitions=metrics,
            entries=entries,
            findings=list(dict.fromkeys(f for e in on_all_rows for f in e.certificate.findings)),
            delta=self.how.delta,
            against=None if other is None else other.name,
            by=None if by is None else by.name,
        )

    def _share_of_delta(self) -> float:
        """Return how much of δ a scorecard may spend.

        In time order the bounded values are random, and so is which requirement is false. So if
        both scorecards have requirements, they share δ.
        """
        has_both = len({limit.names_difference for limit in self.request.requirements}) == 2
        return self.question.share_of_delta / (2 if self.how.in_order and has_both else 1)

    def _outputs(self, *others: Predictions) -> HeldOut:
        split = self.question.split
        return HeldOut(
            split.test.y, split.test_groups, self.question.rule, [self.predicted, *others]
        )

    def _segments(self) -> dict[str, Ints]:
        """Return each segment's held-out rows. One that a random split missed is there, empty."""
        split = self.question.split
        if (by := split.test.extras.get(sources.BY)) is None:
            return {}
        if not (split.has_test_table or split.is_backtest):
            trained = split.train.data.extras[sources.BY].values
            by = replace(by, values=np.concatenate([by.values, trained]))
        return read_segments(by, np.arange(len(split.test)))
