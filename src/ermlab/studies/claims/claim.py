"""A claim, its experiment, and the verdict that is computed from its numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ermlab.plotting.panels import Panel

PAPER = "Mücke and Steinwart"
LECTURE = "Mukherjee and Rakhlin"


@dataclass(frozen=True)
class Check:
    """The measured value must be at most, at least, or within `tolerance` of the predicted one."""

    what: str
    relation: Literal["at most", "at least", "equal to"]
    predicted: float
    measured: float
    tolerance: float = 0.0

    @property
    def holds(self) -> bool:
        excess = float(self.measured) - float(self.predicted)
        misses = {"at most": excess, "at least": -excess, "equal to": abs(excess)}
        return misses[self.relation] <= float(self.tolerance)

    def to_dict(self) -> dict[str, Any]:
        numbers = {
            name: float(getattr(self, name)) for name in ("predicted", "measured", "tolerance")
        }
        finite = {name: value if math.isfinite(value) else None for name, value in numbers.items()}
        return {"what": self.what, "relation": self.relation, **finite, "holds": self.holds}


Findings = tuple[list[Check], list[Panel]]


@dataclass(frozen=True)
class Claim:
    """`experiment` takes a source of chance, and whether to be quick. It may need a package."""

    name: str
    source: str
    statement: str
    experiment: Callable[[np.random.Generator, bool], Findings]
    needs: str | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the experiment of a claim found, or why it was skipped."""

    name: str
    source: str
    statement: str
    checks: list[Check]
    panels: list[Panel]
    skipped: str | None = None

    @property
    def holds(self) -> bool | None:
        return None if self.skipped else all(check.holds for check in self.checks)

    def to_dict(self) -> dict[str, Any]:
        """`predicted` and `measured` are those of the first check that fails, or else the first."""
        checks = [check.to_dict() for check in self.checks]
        shown = min(checks, key=lambda check: check["holds"], default={})
        return {
            "name": self.name,
            "source": self.source,
            "statement": self.statement,
            "predicted": shown.get("predicted"),
            "measured": shown.get("measured"),
            "holds": self.holds,
            "skipped": self.skipped,
            "checks": checks,
        }
