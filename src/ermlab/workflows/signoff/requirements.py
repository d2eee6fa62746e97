"""Requirements such as "recall>=0.8", and what the rows say of each."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from ermlab.certificates import Certificate
from ermlab.core.errors import InputError
from ermlab.core.options import argument, option
from ermlab.metrics.protocol import Metric
from ermlab.metrics.registry import metric_name

_REQUIREMENT = re.compile(r"\s*([\w.²-]+)\s*([<>])(=?)\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*(%?)\s*")

MAX_TRIM = 0.1  # A bound that leaves out a larger share of the cases passes no requirement.

Outcome = Literal["passed", "failed", "undecided"]


@dataclass(frozen=True)
class Requirement:
    """A `limit` on the metric of this name, from below if `is_floor`. It may end in _diff."""

    metric: str
    is_floor: bool
    is_strict: bool
    limit: float
    names_difference: bool = False

    @classmethod
    def parse(cls, written: str) -> Self:
        found = _REQUIREMENT.fullmatch(written.replace("≥", ">=").replace("≤", "<="))
        try:
            limit = float(found[4] + ("e-2" if found[5] else "")) if found else math.nan
        except ValueError:
            limit = math.nan
        if found is None or not math.isfinite(limit):
            raise InputError(
                f'{argument("require")} must be like "recall>=0.8" or "rmse<=600"; got '
                f"{written!r}. In a shell it needs the quotes."
            )
        stem = found[1].lower().removesuffix("_diff")
        name = "score" if stem == "score" else metric_name(stem)
        return cls(name, found[2] == ">", not found[3], limit, stem != found[1].lower())

    def __str__(self) -> str:
        relation = (">" if self.is_floor else "<") + ("" if self.is_strict else "=")
        suffix = "_diff" if self.names_difference else ""
        return f"{self.metric}{suffix}{relation}{self.limit:.15g}"

    def check_direction(self, metric: Metric) -> None:
        if self.is_floor != metric.higher_is_better:
            better, relation = ("higher", ">=") if metric.higher_is_better else ("lower", "<=")
            raise InputError(
                f"A requirement must ask for a good model, and a {better} {metric.name} is better; "
                f"got {self}. Write {self.metric}{relation}{self.limit:.15g}."
            )

    def check_meaningful(self, found: Certificate) -> None:
        """Refuse a limit that every model meets or none does, or that suits no difference."""
        worst, best = (found.min_value, found.max_loss)[:: 1 if self.is_floor else -1]
        if self.is_met_by(worst) or not self.is_met_by(best):
            raise InputError(
                f"A requirement must be able to pass and to fail; the {found.loss} lies between "
                f"{found.min_value:g} and {found.max_loss:g}, but got {self}. Write 80% as 0.8."
            )
        if self.names_difference and not found.is_difference:
            raise InputError(
                f"{self} is on a difference, so it needs {option('against')}. Pass that."
            )
        if found.is_difference and not self.names_difference and self.limit > 0:
            explicit = replace(self, names_difference=True)
            raise InputError(
                f"In a comparison a requirement is on the difference, but {self} could be meant "
                f"for the model's own value. Write {explicit}, or leave out {option('against')}."
            )

    def is_met_by(self, value: float) -> bool:
        if value == self.limit:
            return not self.is_strict
        return value > self.limit if self.is_floor else value < self.limit


@dataclass(frozen=True)
class Decision:
    """What the rows say of one requirement, for one certificate.

    `shown` is the certificate in the table, at its share of δ. If all requirements pass, `tested`
    is that certificate at the whole δ: "all hold" is wrong only if a false one passes, so they need
    not share δ. Otherwise each verdict is a claim of its own, and `tested` is `shown`.
    """

    requirement: Requirement
    tested: Certificate
    shown: Certificate

    @property
    def outcome(self) -> Outcome:
        is_informative = not math.isnan(self.tested.empirical) and self.tested.trim <= MAX_TRIM
        if is_informative and self.requirement.is_met_by(self.tested.bound):
            return "passed"
        return "failed" if self.shown.is_worse_than(self.requirement.limit) else "undecided"

    @property
    def units_needed(self) -> int | None:
        """About how many rows or groups would settle it, if they measured the same.

        It is an estimate: margins shrink about like 1/√n.
        """
        found, measured = self.tested, self.tested.empirical
        other = found.upper if found.higher_is_better else found.lower
        bound = found.bound if self.requirement.is_met_by(measured) else other
        if self.outcome != "undecided" or bound is None or measured == self.requirement.limit:
            return None
        shrink = abs(bound - measured) / abs(self.requirement.limit - measured)
        needed = found.n * max(shrink, 1.05) ** 2 if shrink < 1e6 else math.inf
        needed = max(needed, found.n * math.log1p(-min(found.trim, 0.999)) / math.log1p(-MAX_TRIM))
        return int(float(f"{needed * 1.05:.2g}")) if math.isfinite(needed) else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "requirement": str(self.requirement),
            "outcome": self.outcome,
            "bound": self.tested.bound if math.isfinite(self.tested.bound) else None,
            "trim": self.tested.trim,
            "n_needed": self.units_needed,
        }
