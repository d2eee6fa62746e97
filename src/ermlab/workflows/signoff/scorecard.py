"""A table of certificates with its verdict: what a sign-off and an audit both report."""

import math
from dataclasses import dataclass, field
from typing import Any

from ermlab.certificates import Certificate
from ermlab.core.findings import Finding
from ermlab.metrics.protocol import Metric
from ermlab.workflows.signoff.entries import Entry
from ermlab.workflows.signoff.time_order import Alarm


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Scorecard:
    """The `entries` of some metrics, on all rows and on the segments `by` a column.

    With `against`, each is a difference from the model of that name. `max_risk` is the limit on the
    metric called `loss_name`, and `alarms` say when rows in time order showed it to be exceeded.
    """

    definitions: dict[str, Metric]
    entries: list[Entry]
    findings: list[Finding]
    delta: float
    against: str | None
    by: str | None
    loss_name: str | None = None
    max_risk: float | None = None
    alarms: list[Alarm] = field(default_factory=list)

    @property
    def is_in_order(self) -> bool:
        """Whether the bounds describe past rows in time order, and promise nothing of new ones."""
        return any(entry.certificate.is_in_order for entry in self.entries)

    @property
    def metrics(self) -> dict[str, Certificate]:
        """Each metric's certificate for the first column of predictions, on all rows."""
        first = self.entries[0].prediction, None
        return {e.metric: e.certificate for e in self.entries if (e.prediction, e.segment) == first}

    @property
    def over_max_risk(self) -> list[Entry]:
        """The entries of the loss whose upper bound is above `max_risk`."""
        limit = math.inf if self.max_risk is None else self.max_risk
        return [
            e for e in self.entries if e.metric == self.loss_name and e.certificate.upper > limit
        ]

    @property
    def passed(self) -> bool | None:
        """Whether every requirement is certified, with no alarm and no serious finding.

        It is None if there is no requirement.
        """
        outcomes = [found.outcome for entry in self.entries for found in entry.decisions]
        if self.max_risk is None and not outcomes:
            return None
        is_met = not self.over_max_risk and all(outcome == "passed" for outcome in outcomes)
        return (
            is_met and not self.alarms and not any(finding.is_serious for finding in self.findings)
        )

    def requirements_as_dicts(self) -> list[dict[str, Any]]:
        """Return each decision as values that JSON can hold."""
        return [
            {"prediction": entry.prediction, "segment": entry.segment} | found.to_dict()
            for entry in self.entries
            for found in entry.decisions
        ]
