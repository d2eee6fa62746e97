"""Sets of rows, marked by one column, with far purer targets than the other inputs explain.

A set must have significantly few exceptions, and remove at least 4% of the loss. The less it
removes, the purer it must be. A value that only rules out a rare class must remove 30%.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ermlab.checks import forest
from ermlab.checks.echoes import Signs
from ermlab.core import text
from ermlab.core.arrays import Bools, Floats

_LEAST_OF_CLASS, _LEAST_ROWS = 0.05, 10
_MOST_EXCEPTIONS = 0.25  # As a share of those that are expected.
# Shares of the loss that knowing a set must remove. Honest rules often rule out a rare class.
_LEAST_GAIN, _LEAST_GAIN_IF_COMMON = 0.04, 0.3
_SURPRISE = 12.0  # Minus the logarithm of the chance of so few exceptions.
_ON_GAPS = "is filled", "is missing"
_ON_VALUES = "differs from its commonest value", "has a certain value"


@dataclass(frozen=True, eq=False)
class _Set:
    """Rows that nearly all have the class `label`, and `where` they are, in words."""

    name: str
    members: Bools
    label: int
    where: str


def pure_sets(sample: forest.Sample, names: Sequence[str], leaks: Collection[str]) -> Signs:
    """Return the columns that mark such a set, judged against the inputs that mark none.

    A numeric target has two classes here: its commonest value, such as a cost of 0, and the rest.
    """
    classes, y = sample.Y, sample.data.truth[sample.at]
    if not sample.data.has_classes:
        levels, counts = np.unique(y, return_counts=True)
        if counts.max() < 0.1 * len(y):
            return {}
        classes = forest.outcomes(1.0 * (y == levels[counts.argmax()]), has_classes=True)
    sets = [s for n in names for s in _candidates(n, sample.data.numbers(n)[sample.at], classes)]
    far_purer: Signs = {}
    while suspects := {one.name for one in sets}:
        rest = sample.matrix(without=[*leaks, *suspects])
        expected = forest.predict(rest, classes, forest.deal(sample.units), leaf=2)
        purity = {one: _purity(one, classes, expected, sample) for one in sets}
        by_size = sorted(filter(purity.get, sets), key=lambda s: (purity[s], s.members.sum()))
        found = {one.name: ("pure", _in_words(one, classes, expected)) for one in by_size}
        far_purer = found | far_purer
        sets = [one for one in sets if purity[one] > 1]
        if {one.name for one in sets} == suspects:
            return far_purer  # Beside one clear leak, a column that is far purer is named too.
    return far_purer if leaks else {}


def _candidates(name: str, x: Floats, classes: Floats) -> Iterator[_Set]:
    """Yield the nearly pure sets among the rows with one value, or with any but the commonest.

    A tail of a number is no such set: every strong cause has pure tails.
    """
    levels, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    totals = classes.sum(axis=0)
    by_value = np.column_stack([np.bincount(codes, column) for column in classes.T])
    sets = [(k, True) for k in np.flatnonzero(counts >= _LEAST_ROWS).tolist()]
    sets += [(k, False) for k in {int(counts.argmax()), *np.flatnonzero(np.isnan(levels)).tolist()}]
    held = np.array([by_value[k] if has else totals - by_value[k] for k, has in sets])
    label, most, size = held.argmax(axis=1), held.max(axis=1), held.sum(axis=1)
    is_large = most >= np.maximum(_LEAST_OF_CLASS * totals[label], _LEAST_ROWS)
    is_pure = size - most < _MOST_EXCEPTIONS * size * (1 - totals[label] / len(x))
    for j in np.flatnonzero(is_large & is_pure):
        k, has = sets[j]
        where = (_ON_GAPS if np.isnan(levels[k]) else _ON_VALUES)[has]
        yield _Set(name, (codes == k) == has, int(label[j]), where)


def _purity(found: _Set, classes: Floats, expected: Floats, sample: forest.Sample) -> int:
    """Return 1 for a set that is significantly and far purer than expected, and 2 for a clear leak.

    The exceptions are tested as a Poisson count, for as many rows as the groups are worth. In a
    clear leak, the less of the loss it removes, the fewer they are.
    """
    inside, losses = found.members, ((classes - expected) ** 2).sum(axis=1)
    gains = (
        losses[at].sum() - at.sum() * classes[at].var(axis=0).sum() for at in (inside, ~inside)
    )
    gain = sum(max(one, 0) for one in gains) / max(losses.sum(), 1e-12)
    seen, due = ((1 - values[inside, found.label]).sum() for values in (classes, expected))
    if gain < _LEAST_GAIN or seen >= _MOST_EXCEPTIONS * due:
        return 0
    residuals = (classes - expected)[:, found.label]
    inflation = (np.bincount(sample.units, residuals) ** 2).sum() / (residuals**2).sum()
    if due - seen + seen * math.log(max(seen, 1) / due) < _SURPRISE * max(inflation, 1):
        return 0
    is_common = found.where in _ON_VALUES and classes[:, found.label].mean() > 2 / 3
    is_large = gain >= _LEAST_GAIN_IF_COMMON or not is_common
    return 2 if is_large and seen < _MOST_EXCEPTIONS * gain * due else 1


def _in_words(found: _Set, classes: Floats, expected: Floats) -> str:
    seen, due = (text.percent(p[found.members, found.label].mean()) for p in (classes, expected))
    return (
        f"Where {text.quoted(found.name)} {found.where}, {seen} of the rows have the same outcome, "
        f"but by the other inputs only {due} should."
    )
