"""The JSON of a sign-off and of an audit. The published JSON Schema is made from `Document`."""

from typing import Any, Literal, TypedDict, cast

from ermlab.certificates.certificate import CertificateJson
from ermlab.core.findings import Finding, Kind
from ermlab.core.plain import plain
from ermlab.evaluation.calibration_bins import Bin
from ermlab.evaluation.outcomes import Alarm, Decision, Entry, Gap
from ermlab.evaluation.periods import PeriodValue
from ermlab.evaluation.standings import Standings
from ermlab.reports.results import (
    N_FOLDS,
    AuditedModel,
    Backtest,
    DataSummary,
    ModelScore,
    NetworkCheck,
    Record,
    Reliance,
    Result,
)
from ermlab.reports.verdict import verdict
from ermlab.slices.stability import InputShift
from ermlab.slices.weak import SliceSearch


class RequirementJson(TypedDict):
    """What the rows say of one requirement, for one model, class and segment."""

    requirement: str
    metric: str
    prediction: str
    by: str | None
    segment: str | None
    outcome: Literal["passed", "failed", "undecided"]
    reason: Literal["bound", "raw", "alarm"]
    bound: float | None
    proved: bool
    n_needed: int | None


class EntryJson(CertificateJson):
    """The certificate of one metric and model, on all rows (segment is null) or in a segment."""

    metric: str
    prediction: str
    by: str | None
    segment: str | None
    n_counted: int
    exempt: bool
    gap: Gap | None
    periods: list[PeriodValue]
    requirements: list[RequirementJson]


class ComparisonJson(CertificateJson):
    """The certificate of the audited model's metric minus a reference model's."""

    rival: str
    metric: str


class ModelJson(TypedDict):
    """A row of the twins' table, as mean squared errors or error rates; rmse has their roots."""

    description: str
    train_loss: float | None
    test_loss: float | None
    lower: float | None
    upper: float | None
    proved: bool
    method: str
    rmse: dict[Literal["train", "test", "lower", "upper"], float | None] | None


class CrossValidationJson(TypedDict):
    """Each metric as estimated from folds of the training rows, or of all rows. It is no bound."""

    folds: int
    estimates: dict[str, float]


class Document(TypedDict):
    """An ermlab sign-off, ranking or audit. From `model` on, only audits have values."""

    schema_version: Literal[2]
    version: str
    command: str
    seed: int
    delta: float
    title: str | None
    author: str | None
    record: Record
    headline: str
    passed: bool | None
    data: DataSummary
    against: str | None
    metrics: dict[str, CertificateJson]
    certificates: list[EntryJson]
    added_certificates: list[EntryJson]
    requirements: list[RequirementJson]
    alarm: int | None
    alarms: list[Alarm]
    calibration: list[Bin] | None
    slices: SliceSearch
    checks: list[Kind]
    findings: list[Finding]
    assumptions: list[str]
    ranking: Standings | None
    model: AuditedModel | None
    comparisons: dict[str, ComparisonJson]
    training: dict[str, float]
    cross_validation: CrossValidationJson | None
    backtest: Backtest | None
    input_shifts: list[InputShift]
    reliance: list[Reliance]
    models: dict[str, ModelJson]
    twin_gaps: dict[str, CertificateJson]
    training_only: dict[str, CertificateJson]
    networks: dict[str, NetworkCheck]


def document(result: Result) -> dict[str, Any]:
    """Return a result as plain values, without its figures and the networks' files."""
    twins, estimates = result.twins, result.cross_validated
    calibration = result.figures.calibration
    n_folds = result.data.folds or N_FOLDS
    typed: Document = {
        "schema_version": 2,
        "version": result.version,
        "command": result.command,
        "seed": result.seed,
        "delta": result.delta,
        "title": result.title,
        "author": result.author,
        "record": result.record,
        "headline": verdict(result).headline,
        "passed": result.passed,
        "data": result.data,
        "against": result.against,
        "metrics": {name: found.to_dict() for name, found in result.metrics.items()},
        "certificates": list(map(_entry, result.entries)),
        "added_certificates": list(map(_entry, result.added)),
        "requirements": [_requirement(entry, decision) for entry, decision in result.decisions],
        "alarm": result.alarm,
        "alarms": list(result.alarms),
        "calibration": None if calibration is None else calibration.bins,
        "slices": result.slices,
        "checks": list(result.checks),
        "findings": result.findings,
        "assumptions": result.assumptions,
        "ranking": result.standings,
        "model": result.model,
        "comparisons": {
            kind: {**found.certificate.to_dict(), "rival": found.rival, "metric": found.metric}
            for kind, found in result.comparisons.items()
        },
        "training": result.training,
        "cross_validation": {"folds": n_folds, "estimates": estimates} if estimates else None,
        "backtest": result.backtest,
        "input_shifts": result.input_shifts,
        "reliance": result.reliance,
        "models": {kind: _model(score) for kind, score in twins.models.items()},
        "twin_gaps": {kind: found.to_dict() for kind, found in twins.gaps.items()},
        "training_only": {kind: found.to_dict() for kind, found in twins.training_only.items()},
        "networks": twins.networks,
    }
    return cast(dict[str, Any], plain(typed))


def _entry(entry: Entry) -> EntryJson:
    return {
        "metric": entry.metric,
        "prediction": entry.prediction,
        "by": entry.by,
        "segment": entry.segment,
        **entry.certificate.to_dict(),
        "n_counted": entry.n_counted,
        "exempt": entry.is_exempt,
        "gap": entry.gap,
        "periods": list(entry.periods),
        "requirements": [_requirement(entry, decision) for decision in entry.decisions],
    }


def _requirement(entry: Entry, decision: Decision) -> RequirementJson:
    return {
        "requirement": str(decision.requirement),
        "metric": entry.metric,
        "prediction": entry.prediction,
        "by": entry.by,
        "segment": entry.segment,
        "outcome": decision.outcome,
        "reason": decision.reason,
        "bound": decision.requirement.bound_of(entry.certificate),
        "proved": entry.certificate.proved,
        "n_needed": decision.n_needed,
    }


def _model(score: ModelScore) -> ModelJson:
    found = score.certificate
    return {
        "description": score.description,
        "train_loss": score.train_loss,
        "test_loss": score.test_loss,
        "lower": score.lower,
        "upper": score.upper,
        "proved": found.proved,
        "method": found.method,
        "rmse": None
        if not score.is_rmse
        else {
            "train": score.training,
            "test": found.empirical,
            "lower": found.lower,
            "upper": found.upper,
        },
    }
