"""How far each input's distribution moved between two tables: the population stability index.

The bins are the training rows' round deciles or common categories, with one for rare and new
categories and one for missing values. Shares are by weight, and each gets half a row of the smaller
table, so that an empty bin stays finite. The level of chance comes from a χ² approximation.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from ermlab.core.arrays import Floats, Ints
from ermlab.core.privacy import may_show
from ermlab.slices.bins import Bins, Condition
from ermlab.tables.columns import Column

_EXPECTED_ROWS = 5  # In each bin of the smaller table.
_RARE_SHARE = 0.01


@dataclass(frozen=True)
class Weighting:
    """How much each row of a table weighs, and its group if the rows come in groups."""

    weights: Floats
    groups: Ints | None = None

    @property
    def effective_size(self) -> float:
        """Kish's number of independent rows. It takes the rows of a group to be all alike."""
        totals = self.weights if self.groups is None else np.bincount(self.groups, self.weights)
        totals = totals / totals.max()
        return float(totals.sum() ** 2 / (totals**2).sum())


@dataclass(frozen=True, kw_only=True)
class MovedBin:
    """A bin, with its share of the training rows and of the test rows."""

    condition: Condition
    training: float
    test: float


@dataclass(frozen=True, kw_only=True)
class InputShift:
    """The population stability index of one input, over so many `bins`.

    If both tables come from one distribution, then with probability about 1 − δ no input's `psi`
    exceeds its `chance`. `moved_most` is the bin whose share changed most, if it may be shown.
    """

    column: str
    psi: float
    chance: float
    bins: int
    moved_most: MovedBin | None


def input_shifts(
    columns: Iterable[tuple[Column, Column]], training: Weighting, test: Weighting, delta: float
) -> list[InputShift]:
    """Return the shift of each input, given as its training and its test column, largest first.

    PSI = Σ (q − p) ln(q / p) over the bins' shares p and q. With n and m independent rows and no
    shift, it is about (1/n + 1/m) χ² with one degree of freedom fewer than there are bins.
    """
    pairs, sides = list(columns), (training, test)
    sizes = np.array([[side.effective_size] for side in sides])
    least_rows = math.ceil(max(_EXPECTED_ROWS / sizes.min(), _RARE_SHARE) * len(training.weights))
    shifts = []
    for pair in pairs:
        bins = Bins.of(pair[0], least_rows)
        codes = [bins.codes(column.values) for column in pair]
        counts = np.array([np.bincount(own, minlength=len(bins)) for own in codes])
        shares = np.array(
            [np.bincount(c, s.weights, len(bins)) for c, s in zip(codes, sides, strict=True)]
        )
        shares = shares / shares.sum(axis=1, keepdims=True)
        used = shares.any(axis=0)
        # Both sides get the same small share in each bin, so that an empty one stays finite.
        p, q = shares[:, used] + 0.5 / sizes.min()
        psi = float((q - p) @ np.log(q / p) / p.sum())
        chance = chdtri(max(used.sum() - 1, 1), delta / len(pairs)) * (1 / sizes).sum()
        most = int(np.abs(shares[1] - shares[0]).argmax())
        moved = None
        if psi > 0 and all(n == 0 or may_show(n) for n in counts[:, most]):
            before, after = map(float, shares[:, most])
            moved = MovedBin(condition=bins.condition(most, most), training=before, test=after)
        shifts.append(
            InputShift(
                column=pair[0].name,
                psi=psi,
                chance=float(chance),
                bins=int(used.sum()),
                moved_most=moved,
            )
        )
    return sorted(shifts, key=lambda shift: -shift.psi)
