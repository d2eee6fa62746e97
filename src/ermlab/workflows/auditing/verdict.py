"""All that an audit finds about the one model that it is about."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ermlab.certificates import Certificate
from ermlab.certificates.over_time import MAY_CHECK_AGAIN
from ermlab.core.arrays import Floats
from ermlab.core.findings import Finding
from ermlab.core.labels import Labels
from ermlab.plotting.twins_view import local_means
from ermlab.workflows.auditing import resampling, timeline
from ermlab.workflows.auditing.assessment import Assessor, Comparison
from ermlab.workflows.auditing.contenders import Incumbent
from ermlab.workflows.auditing.predictions import Predictions
from ermlab.workflows.auditing.references import References
from ermlab.workflows.auditing.split import Split
from ermlab.workflows.auditing.subject import Subject, describe_constant, rivals
from ermlab.workflows.signoff.figures import BandFigure, Figures
from ermlab.workflows.signoff.scorecard import Scorecard

_IS_ONE_TEST = (
    "The rows need not be independent or alike. A backtest of a longer table holds out other rows, "
    "so it is a new test with a delta of its own."
)


@dataclass(frozen=True, eq=False)
class ErrorProfile:
    """The mean held-out `error` in bins of one input, which lie at `x`."""

    input: str
    x: Floats
    error: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Backtest:
    """The column of `time`, any of `series`, the periods, and the first metric as it ran."""

    time: str
    series: str | None
    periods: list[timeline.Period]
    is_refitted: bool
    band: BandFigure

    def to_dict(self) -> dict[str, Any]:
        return {
            "time": self.time,
            "series": self.series,
            "periods": [vars(period) for period in self.periods],
            "refitted": self.is_refitted,
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class Verdict:
    """The audited model, of this `kind` and `name`, with its certificates and comparisons.

    Attributes
    ----------
    own, against : Scorecard, and Scorecard or None
        Its own metrics, and their differences from an incumbent's.
    comparisons, constant : dict and str
        The paired test against each reference model, and what the constant among those predicts.
    training, cross_validated : dict, and dict or None
        Each metric on the training rows, and on a small table its estimate from their folds.
    positive : label or None
        The class that the figures call positive, if there are two.
    """

    kind: str
    name: str
    own: Scorecard
    against: Scorecard | None
    comparisons: dict[str, Comparison]
    constant: str
    training: dict[str, float]
    cross_validated: dict[str, float] | None
    backtest: Backtest | None
    figures: Figures
    profile: ErrorProfile
    positive: Any

    @classmethod
    def reach(
        cls,
        subject: Subject,
        incumbent: Incumbent | None,
        assessor: Assessor,
        references: References,
    ) -> Self:
        """Certify the subject first, so that a wrong request fails before any rival is fitted."""
        question, split = assessor.question, references.split
        own = assessor.scorecard()
        against = assessor.against(None if incumbent is None else incumbent.on_held_out)
        name, metric = question.for_comparisons(assessor.request)
        names = () if split.classes is None else split.classes.names
        positive = question.rule.positive
        return cls(
            kind=subject.kind,
            name=subject.name if subject.kind == "user" else references.describe(subject.kind),
            own=own,
            against=against,
            comparisons=assessor.compare(rivals(subject, references, metric), name, metric),
            constant=describe_constant(split, metric),
            training=assessor.values_on(split.train.data, subject.on_training),
            cross_validated=subject.out_of_fold and assessor.values_on(*subject.out_of_fold),
            backtest=_backtest(split, subject, assessor.band(own)) if split.is_backtest else None,
            figures=assessor.figures(),
            profile=_profile(split, subject.on_held_out),
            positive=(names[-1] if positive is None else positive) if len(names) == 2 else None,
        )

    @property
    def cards(self) -> list[Scorecard]:
        return [self.own] if self.against is None else [self.own, self.against]

    @property
    def gate(self) -> Scorecard:
        """One scorecard with every requirement, on the model's own values or on differences."""
        return replace(self.own, entries=[entry for card in self.cards for entry in card.entries])

    @property
    def assumptions(self) -> list[str]:
        """What any certificate on all rows rests on."""
        certificates = [found for card in self.cards for found in card.metrics.values()]
        certificates += [comparison.certificate for comparison in self.comparisons.values()]
        return list(dict.fromkeys(line for found in certificates for line in found.assumptions))

    def qualified(self, assumptions: list[str], findings: list[Finding]) -> Self:
        """Return the verdict with these `findings`, and the audit's own `assumptions` too.

        Each certificate gets those and the serious findings, so that it can be read on its own.
        """
        serious = [finding for finding in findings if finding.is_serious]

        def qualify(found: Certificate) -> Certificate:
            own = (_IS_ONE_TEST if line == MAY_CHECK_AGAIN else line for line in found.assumptions)
            found = replace(found, assumptions=(*own, *assumptions))
            return replace(found, findings=tuple(dict.fromkeys([*serious, *found.findings])))

        def qualify_all(card: Scorecard) -> Scorecard:
            entries = [replace(e, certificate=qualify(e.certificate)) for e in card.entries]
            return replace(card, entries=entries, findings=findings)

        return replace(
            self,
            own=qualify_all(self.own),
            against=self.against and qualify_all(self.against),
            comparisons={
                kind: replace(found, certificate=qualify(found.certificate))
                for kind, found in self.comparisons.items()
            },
        )

    def to_dict(self) -> dict[str, Any]:
        folds = {"folds": resampling.N_FOLDS, "estimates": self.cross_validated}
        against = self.against and {
            "name": self.against.against,
            "metrics": {name: found.to_dict() for name, found in self.against.metrics.items()},
            "certificates": [entry.to_dict() for entry in self.against.entries],
        }
        return {
            "model": {"kind": self.kind, "name": self.name},
            "metrics": {name: found.to_dict() for name, found in self.own.metrics.items()},
            "certificates": [entry.to_dict() for entry in self.own.entries],
            "against": against,
            "comparisons": {kind: found.to_dict() for kind, found in self.comparisons.items()},
            "requirements": self.gate.requirements_as_dicts(),
            "training": self.training,
            "cross_validation": folds if self.cross_validated else None,
            "backtest": self.backtest and self.backtest.to_dict(),
        }


def row_errors(split: Split, predicted: Predictions) -> Floats:
    """Return each held-out row's absolute error or, for classes, 1 if it is wrong."""
    if split.classes is None:
        return np.abs(predicted.values - split.test.y)
    truth, guess = (
        Labels.of(values, "label").codes_in(split.classes)
        for values in (split.test.y, predicted.values)
    )
    return (truth != guess).astype(float)


def _profile(split: Split, predicted: Predictions) -> ErrorProfile:
    j = split.telling_input()
    x, error, _ = local_means(split.X_test[:, j].astype(float), row_errors(split, predicted))
    return ErrorProfile(split.train.schema.inputs[j], x, error)


def _backtest(split: Split, subject: Subject, band: BandFigure) -> Backtest:
    extras, periods = split.test.extras, resampling.refit_periods(split)
    return Backtest(
        time=extras[timeline.TIME].name,
        series=extras[timeline.SERIES].name if timeline.SERIES in extras else None,
        periods=[timeline.describe(split.test.take(rows)) for rows in periods],
        is_refitted=subject.learner is not None and len(periods) > 1,
        band=band,
    )
