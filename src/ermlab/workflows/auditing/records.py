"""What an audit found, as values. docs/audit.md explains the keys of its JSON."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from ermlab.certificates import Certificate
from ermlab.core.findings import Finding, messages
from ermlab.core.task import Task
from ermlab.plotting.twins_view import TwinsView
from ermlab.workflows.auditing.verdict import Verdict

SCHEMA_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class DataSummary:
    """Which rows and columns were used, and how."""

    table: str
    test_table: str | None
    sha256: str
    test_sha256: str | None
    read_as: str
    target: str
    task: Task
    rows: int
    train_rows: int
    test_rows: int
    rows_without_target: int
    rows_not_sampled: int
    repeated_rows: int
    repeated_inputs: int
    unseen_class_rows: int
    features: list[str]
    columns: dict[str, str]
    left_out: dict[str, str]
    inputs: list[str]
    y_range: tuple[float, float] | None
    y_range_declared: bool
    clipped_rows: int
    group: str | None
    test_groups: int | None
    ranges: dict[str, tuple[float, float]]

    @property
    def classes(self) -> list[Any] | None:
        return None if self.task.classes is None else list(self.task.classes.names)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "task": self.task.kind.value,
            "task_reason": self.task.reason,
            "classes": self.classes,
            "y_range": None if self.y_range is None else list(self.y_range),
            "ranges": {name: list(ends) for name, ends in self.ranges.items()},
        }


@dataclass(frozen=True, kw_only=True)
class ModelScore:
    """One model's losses, and the interval for its true clipped loss."""

    description: str
    train_loss: float
    test_loss: float
    clipped_test_loss: float
    clipped_predictions: int
    lower: float
    upper: float
    method: str
    rmse: dict[str, float] | None
    certificate: Certificate

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "certificate"}

    def beats(self, other: "ModelScore") -> bool:
        """Return whether this model's true loss is certified to be below the other's."""
        return self.upper < other.lower


@dataclass(frozen=True, kw_only=True)
class NetworkCheck:
    """The size of a twin's network, and how a real forward pass compared with the twin."""

    file: str
    spikes: int
    twin_spikes: int
    dtype: str
    hidden_widths: tuple[int, int]
    parameters: int
    dense_parameters: int
    resolution: float
    tolerance: float
    train_rows_checked: int
    train_rows_exact: int
    test_rows_checked: int
    test_rows_matching: int

    @property
    def certified(self) -> bool:
        """Whether the held-out errors and bounds are the network's, as it has all the spikes."""
        return self.spikes == self.twin_spikes

    @property
    def passed(self) -> bool:
        exact = self.train_rows_exact == self.train_rows_checked
        return exact and self.test_rows_matching == self.test_rows_checked

    def to_dict(self) -> dict[str, Any]:
        derived = {"passed": self.passed, "certified": self.certified}
        return vars(self) | {"hidden_widths": list(self.hidden_widths)} | derived


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AuditRecord:
    """The fields of an `Audit`."""

    version: str
    seed: int
    delta: float
    delta_per_side: float
    loss: str
    max_loss: float
    data: DataSummary
    verdict: Verdict
    models: dict[str, ModelScore]
    training_only: dict[str, Certificate]
    twin_gaps: dict[str, Certificate]
    networks: dict[str, NetworkCheck]
    assumptions: list[str]
    view: TwinsView | None
    network_files: dict[str, bytes]
    command: str

    @property
    def metrics(self) -> dict[str, Certificate]:
        """Each metric's certificate for the audited model, on all held-out rows."""
        return self.verdict.own.metrics

    @property
    def findings(self) -> list[Finding]:
        """What you should know about the test, the table, and how it was read."""
        return self.verdict.own.findings

    @property
    def passed(self) -> bool | None:
        """Whether every requirement is certified and no finding is serious; None without any."""
        return self.verdict.gate.passed

    @property
    def is_in_doubt(self) -> bool:
        """Whether a finding is serious, so that the numbers may not mean what they seem to."""
        return any(finding.is_serious for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        """Return the command's JSON: everything but the figures and the networks' files."""
        plain = "version", "seed", "delta", "delta_per_side", "loss", "max_loss"
        by_name = "models", "training_only", "twin_gaps", "networks"
        return deepcopy(
            {
                "schema_version": SCHEMA_VERSION,
                **{key: getattr(self, key) for key in plain},
                "data": self.data.to_dict(),
                **self.verdict.to_dict(),
                **{key: _dicts(getattr(self, key)) for key in by_name},
                "assumptions": self.assumptions,
                "notes": messages(self.findings),
                "findings": [finding.to_dict() for finding in self.findings],
                "passed": self.passed,
                "command": self.command,
            }
        )


def _dicts(records: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: record.to_dict() for name, record in records.items()}
