"""Metrics that are the mean of a loss with an upper limit."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.options import argument
from ermlab.core.validation import check_number
from ermlab.metrics.means import bound_mean
from ermlab.metrics.protocol import BoundOptions, EvalSet, Interval, Metric


@dataclass(frozen=True, kw_only=True)
class MeanLoss(Metric):
    """The mean over rows, or over groups, of a loss that counts as at most `cap`."""

    higher_is_better: ClassVar[bool] = False
    is_zero_or_one: ClassVar[bool] = False  # By the loss's definition, whatever the rows.

    cap: float = math.inf

    def __post_init__(self) -> None:
        if self.cap != math.inf:
            object.__setattr__(self, "cap", check_number(self.cap, argument("cap"), 0, ends="(]"))

    @property
    @abstractmethod
    def uncapped_name(self) -> str: ...

    @abstractmethod
    def uncapped_max(self, n_classes: int) -> float:
        """Return the largest loss that a row can have; infinity if there is none."""

    @abstractmethod
    def uncapped_losses(self, rows: EvalSet) -> Floats: ...

    @property
    def is_capped(self) -> bool:
        """Whether the cap can change a loss. No loss's limit grows beyond three classes."""
        return self.cap < self.uncapped_max(n_classes=3)

    @property
    def is_binary(self) -> bool:
        return self.is_zero_or_one and not self.is_capped

    @property
    def name(self) -> str:
        return (
            f"{self.uncapped_name} capped at {self.cap}" if self.is_capped else self.uncapped_name
        )

    def limits(self, n_classes: int) -> tuple[float, float]:
        return 0.0, float(min(self.cap, self.uncapped_max(n_classes)))

    def losses(self, rows: EvalSet) -> Floats:
        """Return the loss of each row."""
        return np.minimum(self.uncapped_losses(rows), self.cap)

    def value(self, rows: EvalSet) -> float:
        largest = self.check_summable(len(rows), rows.n_classes)
        return float(rows.unit_means(self.losses(rows) / largest).mean()) * largest

    def bounds(self, rows: EvalSet, how: BoundOptions) -> Interval:
        largest = self.check_summable(len(rows), rows.n_classes)
        shares, is_binary = (
            rows.unit_means(self.losses(rows) / largest),
            self.is_binary and rows.groups is None,
        )
        return bound_mean(shares, how, unit=largest, is_binary=is_binary)

    def difference_bounds(self, rows: EvalSet, other: EvalSet, how: BoundOptions) -> Interval:
        largest = self.check_summable(len(rows), rows.n_classes)
        shares = rows.unit_means((self.losses(rows) - self.losses(other)) / largest)
        return bound_mean(shares, how, low=-1, unit=largest)

    def terms(self, rows: EvalSet) -> dict[str, float]:
        if not self.is_capped:
            return {}
        with np.errstate(over="ignore"):
            return {"without the cap": float(rows.unit_means(self.uncapped_losses(rows)).mean())}

    def assumptions(self) -> tuple[str, ...]:
        if not self.is_capped:
            return ()
        return (
            f"The loss of a row counts as at most {self.cap}; nothing is claimed beyond that cap.",
        )

    def findings(self, rows: EvalSet) -> list[Finding]:
        if not self.is_capped or not (n := np.count_nonzero(self.losses(rows) >= self.cap)):
            return []
        message = (
            f"In {text.count(int(n), 'row')} the loss of {rows.name} reaches {argument('cap')}."
        )
        return [Finding("capped", message, rows.columns)]

    def check_summable(self, n_rows: int, n_classes: int) -> float:
        """Return the largest loss, unless its sum over the rows could overflow."""
        largest = self.limits(n_classes)[1]
        if math.isinf(n_rows * largest):
            raise InputError(
                f"The losses of {n_rows:,} rows must have a sum that floats hold; each can reach "
                f"{largest:g}. Rescale the labels and predictions, or lower the cap."
            )
        return largest
