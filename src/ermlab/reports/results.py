"""What a sign-off or an audit found, as data. A sign-off leaves out what only an audit has."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ermlab.bounds.rounding import ROUND_UP
from ermlab.certificates.certificate import Certificate, Outcome
from ermlab.core.arrays import Floats
from ermlab.core.findings import Finding, Kind
from ermlab.core.version import __version__
from ermlab.evaluation.outcomes import Evaluation
from ermlab.evaluation.standings import Standings
from ermlab.slices.stability import InputShift
from ermlab.slices.weak import SliceSearch

if TYPE_CHECKING:
    from ermlab.plotting.twins_view import TwinsView

N_FOLDS = 5

Role = Literal["model", "incumbent"]


def one_or_all(columns: list[str]) -> str | list[str] | None:
    """Return columns as a `DataSummary` has them: only several are a list."""
    return columns if columns[1:] else next(iter(columns), None)


@dataclass(frozen=True, kw_only=True)
class DataSummary:
    """Which rows and columns were used, and how. From `test_table` on, only an audit has values."""

    table: str
    sha256: str
    joined_sha256: str | None = None
    read_as: str
    target: str | None
    rows: int
    rows_without_target: int
    where: list[str] = field(default_factory=list)
    human: str | None = None
    by: str | list[str] | None
    group: str | None
    weight: str | None
    prevalence: float | None
    time: str | None
    test_table: str | None = None
    test_sha256: str | None = None
    task: str | None = None
    task_reason: str | None = None
    classes: list[Any] | None = None
    folds: int | None = None
    train_rows: int | None = None
    test_rows: int | None = None
    test_groups: int | None = None
    rows_not_sampled: int | None = None
    repeated_inputs: int | None = None
    repeated_rows: int | None = None
    unseen_class_rows: int | None = None
    features: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    y_range: list[float] | None = None
    ranges: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class AuditedModel:
    """The model of an audit. Its kind is "user", or that of one of ermlab's own."""

    kind: str
    name: str


@dataclass(frozen=True)
class Comparison:
    """The `certificate` of the audited model's `metric`, or `label`, minus a `rival`'s."""

    rival: str
    metric: str
    label: str
    certificate: Certificate

    @property
    def outcome(self) -> Outcome | None:
        return self.certificate.outcome


@dataclass(frozen=True)
class Period:
    """Held-out rows in time order: the first and the last time, and how many they are."""

    first: str
    last: str
    rows: int


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """The columns of times and of series, and whether the model was fitted for each period."""

    time: str
    series: str | None
    periods: list[Period]
    refitted: bool


@dataclass(frozen=True)
class Reliance:
    """The model's `error` on held-out rows, and that with one input `column` shuffled.

    `share` is this column's part of the rises in loss that all columns cause.
    """

    column: str
    share: float
    metric: str
    error: float
    error_shuffled: float


@dataclass(frozen=True, eq=False)
class ErrorProfile:
    """The mean held-out `error` in bins of one `input`, which lie at `x`."""

    input: str
    x: Floats
    error: Floats


@dataclass(frozen=True, kw_only=True)
class ModelScore:
    """A row of the twins' table: an RMSE or error rate in `training`, and its `certificate`.

    The properties give these as a mean loss, so an RMSE is squared.
    """

    name: str
    description: str
    training: float
    certificate: Certificate
    is_rmse: bool

    @property
    def train_loss(self) -> float:
        return self.training ** (1 + self.is_rmse)

    @property
    def test_loss(self) -> float:
        return self.certificate.empirical ** (1 + self.is_rmse)

    @property
    def lower(self) -> float:
        lower = self.certificate.lower or 0.0
        return lower**2 / ROUND_UP if self.is_rmse else lower

    @property
    def upper(self) -> float:
        upper = self.certificate.upper
        return upper**2 * ROUND_UP if self.is_rmse else upper


@dataclass(frozen=True, kw_only=True)
class NetworkCheck:
    """The size of a twin's network, and how a real forward pass compared with the twin.

    It has passed if all checked rows agree. It is certified if it has all of the twin's spikes, so
    that the held-out errors and bounds are its own. It has a `file` only if that is saved.
    """

    file: str | None
    passed: bool
    certified: bool
    spikes: int
    twin_spikes: int
    dtype: str
    hidden_widths: list[int]
    parameters: int
    dense_parameters: int
    resolution: float
    tolerance: float
    train_rows_checked: int
    train_rows_exact: int
    test_rows_checked: int
    test_rows_matching: int


@dataclass(frozen=True, kw_only=True, eq=False)
class TwinStudy:
    """The twins' table of `models`, with their networks and picture.

    `gaps` has, under each good twin's key, its bad twin's error minus its own.
    """

    models: dict[str, ModelScore] = field(default_factory=dict)
    gaps: dict[str, Certificate] = field(default_factory=dict)
    training_only: dict[str, Certificate] = field(default_factory=dict)
    networks: dict[str, NetworkCheck] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    view: "TwinsView | None" = None
    findings: Sequence[Finding] = ()


@dataclass(frozen=True, kw_only=True)
class ModelRecord:
    """Which model was tested: by its file's hash, or else by its parameters and fitted state.

    `state` is a hash of an object that came fitted. `predictions` is a hash of what the model
    predicted, which is all that a sign-off knows of it.
    """

    role: Role
    name: str
    file: str | None = None
    sha256: str | None = None
    state: str | None = None
    parameters: str | None = None
    predictions: str = ""


@dataclass(frozen=True, kw_only=True)
class History:
    """The model's number j among those on its test set. Its bounds get delta / (j (j + 1))."""

    file: str
    number: int
    delta: float


@dataclass(frozen=True, kw_only=True)
class Record:
    """When a run was made, and with what. `networks` has the SHA-256 of each saved network."""

    date: str
    models: list[ModelRecord]
    period: Period | None
    seed_source: Literal["given", "table"] | None
    versions: dict[str, str]
    networks: dict[str, str]
    history: History | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Evaluation):
    """An evaluation with its record, and with what an audit or a ranking adds.

    `checks` are the kinds of flaw that were looked for. Saving it must spare its `input_files`.
    """

    data: DataSummary
    record: Record
    input_files: tuple[Path, ...] = ()
    seed: int
    command: str
    title: str | None
    author: str | None
    slices: SliceSearch
    checks: Sequence[Kind]
    version: str = __version__
    model: AuditedModel | None = None
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    training: dict[str, float] = field(default_factory=dict)
    cross_validated: dict[str, float] | None = None
    backtest: Backtest | None = None
    input_shifts: list[InputShift] = field(default_factory=list)
    reliance: list[Reliance] = field(default_factory=list)
    profile: ErrorProfile | None = None
    standings: Standings | None = None
    twins: TwinStudy = field(default_factory=TwinStudy)

    @property
    def date(self) -> str:
        """The day of the run, as in 2025-01-31."""
        return self.record.date

    @property
    def models(self) -> dict[str, ModelScore]:
        return self.twins.models
