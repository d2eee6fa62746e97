"""A finely measured target that is a sum, a product or a ratio of inputs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ermlab.checks import forest
from ermlab.core.arrays import Floats

_MIN_VALUES = 30
_MAX_COLUMNS = 300
_MAX_MISSING = 0.1
_ALIKE = 0.03


@dataclass(frozen=True)
class Formula:
    """The `terms` that least squares uses, and the share of the variance that it has `left`.

    It `is_plain` if all coefficients have one size, as in a total or a price for each unit.
    """

    terms: tuple[str, ...]
    left: float
    is_plain: bool
    of_logarithms: bool


def formulas(sample: forest.Sample) -> Iterator[Formula]:
    """Yield the fits of the target on the numeric inputs, and of their logarithms."""
    data, y = sample.data, sample.data.truth[sample.at]
    names = [name for name in data.inputs if data.columns[name].kind == "number"][:_MAX_COLUMNS]
    columns = {name: data.numbers(name)[sample.at] for name in names}
    with np.errstate(all="ignore"):
        logarithms, log_y = {name: np.log(values) for name, values in columns.items()}, np.log(y)
    yield from _fit(columns, y, of_logarithms=False)
    yield from _fit(logarithms, log_y, of_logarithms=True)
    yield from _fit(logarithms, y, of_logarithms=True)  # The target may be a logarithm already.


def _fit(columns: dict[str, Floats], y: Floats, *, of_logarithms: bool) -> Iterator[Formula]:
    has_target = np.isfinite(y)
    if has_target.sum() < _MIN_VALUES:
        return
    known = {
        n: v for n, v in columns.items() if np.isfinite(v[has_target]).mean() > 1 - _MAX_MISSING
    }
    table = np.column_stack([*known.values(), y])
    table = table[np.isfinite(table).all(axis=1)]
    spare_rows = len(table) - len(known) - 1
    if not known or min(spare_rows, len(np.unique(table[:, -1]))) < _MIN_VALUES:
        return
    scaled = forest.standardized(table)
    weights = np.linalg.lstsq(scaled[:, :-1], scaled[:, -1], rcond=1e-9)[0]
    left = float(((scaled[:, -1] - scaled[:, :-1] @ weights) ** 2).sum() / spare_rows)
    if (is_used := np.abs(weights) > 2 * left**0.5 + 1e-8).any():
        with np.errstate(all="ignore"):
            units = np.ptp(table, axis=0) / np.ptp(scaled, axis=0)
            coefficients = np.abs(weights * units[-1] / units[:-1])[is_used]
        terms = tuple(np.array(list(known), object)[is_used])
        yield Formula(
            terms, left, bool(np.ptp(coefficients) < _ALIKE * coefficients.min()), of_logarithms
        )
