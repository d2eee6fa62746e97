"""What is independent in a held-out sample: each row, or each group of rows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ermlab.core.arrays import Floats, Ints
from ermlab.core.errors import InputError
from ermlab.core.losses import Measured
from ermlab.core.predictions import as_labels


def require_summable(losses: Measured) -> None:
    """Refuse a loss so large that its sum over the rows could overflow."""
    if math.isinf(len(losses.values) * float(losses.upper)):
        raise InputError(
            f"The losses of {len(losses.values):,} rows must have a sum that floats hold; each can "
            f"reach {losses.upper:g}. Rescale the labels and predictions, or lower the cap."
        )


@dataclass(frozen=True, eq=False)
class Units:
    """The number of each row's group, or None if rows stand alone."""

    codes: Ints | None

    @classmethod
    def of(cls, groups: ArrayLike | None, n_rows: int) -> Self:
        if groups is None:
            return cls(None)
        labels = as_labels(groups, "groups")
        if len(labels) != n_rows:
            raise InputError(f"groups must have one entry per row ({n_rows}); got {len(labels)}.")
        return cls(np.unique(labels, return_inverse=True)[1])

    @property
    def name(self) -> str:
        return "row" if self.codes is None else "group"

    @property
    def row_weights(self) -> Floats | None:
        return None if self.codes is None else 1 / np.bincount(self.codes)[self.codes]

    @property
    def assumptions(self) -> tuple[str, ...]:
        shared = (
            f"The held-out {self.name}s are independent draws from the distribution that the model "
            "will meet.",
            "Nothing was chosen by looking at the held-out rows: not the model, its preprocessing, "
            "the loss, the method, delta or the seed.",
        )
        grouped = (
            "No row of a held-out group was used in training. The risk is the mean loss within a "
            "new group, so each group counts the same, however many rows it has."
        )
        return shared if self.codes is None else (*shared, grouped)

    def means(self, values: Floats) -> Floats:
        """Return the mean of each unit's values."""
        if self.codes is None:
            return values
        return np.bincount(self.codes, values) / np.bincount(self.codes)

    def mean(self, values: Floats) -> float:
        """Return the mean of those means."""
        return float(self.means(values).mean())
