"""What a sign-off found, as values. docs/signing-off.md explains the keys of its JSON."""

from dataclasses import dataclass
from typing import Any

from ermlab.core.findings import messages
from ermlab.workflows.signoff.entries import Entry
from ermlab.workflows.signoff.figures import BandFigure, Figures
from ermlab.workflows.signoff.scorecard import Scorecard

SCHEMA_VERSION = 1
_PLAIN_FIELDS = (
    "version table sha256 rows truth against by group time delta seed max_risk title author"
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SignOffRecord(Scorecard):
    """The fields of a `SignOff`."""

    version: str
    table: str
    sha256: str
    is_file: bool
    rows: int
    truth: str | None
    group: str | None
    time: str | None
    seed: int
    assumptions: list[str]
    figures: Figures
    over_time: list[BandFigure]
    title: str | None
    author: str | None
    command: str

    @property
    def worst(self) -> Entry:
        """The first metric's entry with the least favourable bound: for a loss, the highest."""
        entries = [entry for entry in self.entries if entry.metric == self.entries[0].metric]
        pick = min if entries[0].certificate.higher_is_better else max
        return pick(entries, key=lambda entry: entry.certificate.bound)

    @property
    def alarm(self) -> int | None:
        """The position from 0, in time order, of the row that raised the first alarm, if any."""
        return min((found.position for found in self.alarms), default=None)

    @property
    def uses_seed(self) -> bool:
        return any(entry.certificate.seed is not None for entry in self.entries)

    def to_dict(self) -> dict[str, Any]:
        """Return the command's JSON, with the worst certificate's fields at the top level."""
        return {
            "schema_version": SCHEMA_VERSION,
            **self.worst.to_dict(),
            **{name: getattr(self, name) for name in _PLAIN_FIELDS.split()},
            "assumptions": self.assumptions,
            "calibration": self.figures.calibration and [vars(b) for b in self.figures.calibration],
            "notes": messages(self.findings),
            "findings": [finding.to_dict() for finding in self.findings],
            "metrics": {name: found.to_dict() for name, found in self.metrics.items()},
            "requirements": self.requirements_as_dicts(),
            "passed": self.passed,
            "alarm": self.alarm,
            "alarms": [found.to_dict() for found in self.alarms],
            "certificates": [entry.to_dict() for entry in self.entries],
            "command": self.command,
        }
