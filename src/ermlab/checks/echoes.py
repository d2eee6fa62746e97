"""Columns that act like the target plus noise.

The other inputs predict such a column only by way of the target, and say nothing of its noise.
They do about a cause of the target: given the target, if another cause is high, it must be low.

A column is `perfect` if it alone leaves at most 0.2% of a constant's loss, or 2% for classes. It
also counts as an echo if it leaves at most 5%, and a third of what the other inputs leave, although
those remove at least a quarter. Noisy measurements of the class are cleared if they make up most of
the inputs, or if there are two and nothing else predicts it: those classes simply lie far apart.
"""

from collections.abc import Collection, Mapping

import numpy as np

from ermlab.checks import forest
from ermlab.core import text
from ermlab.core.arrays import Floats

Signs = dict[str, tuple[str, str]]  # For each column, the name of its sign and that in words.

_FEW_VALUES, _WINDOWS = 50, (2, 8, 32)
# Shares of a constant's loss that a column leaves, and of its own variance that the target leaves.
_PERFECT_NUMBER, _PERFECT_CLASS, _DOMINANT, _NO_NOISE = 0.002, 0.02, 0.05, 0.15
# How well the other inputs may predict a column's noise, and how well beside a clear leak.
_NOISE_CORRELATION, _BESIDE_A_LEAK = 0.15, 0.25
_MAX_ECHOES, _FEW_LEVELS = 3, 6


def echoes(sample: forest.Sample, strong: Mapping[str, Floats], leaks: Collection[str]) -> Signs:
    """Judge the `strong` columns, by their predictions, against the inputs that are no `leaks`.

    A column that is cleared joins those inputs, and the others are judged again.
    """
    Y, data = sample.Y, sample.data
    perfect = _PERFECT_CLASS if data.has_classes else _PERFECT_NUMBER
    left = {name: float(sample.losses(guess).mean()) for name, guess in strong.items()}
    chance, folds = forest.MIN_Z / len(Y) ** 0.5, forest.deal(sample.units)

    def beyond_target(values: Floats) -> Floats:
        y = data.truth[sample.at]
        return values - predict_alone(y, values, is_ordered=not data.has_classes)

    n_values = {name: len(np.unique(data.numbers(name)[sample.at])) for name in strong}
    if not data.has_classes:  # A treatment with a huge effect leaves next to nothing too.
        left = {n: max(left[n], 10 * perfect * (n_values[n] <= _FEW_LEVELS)) for n in left}
    most = max(_BESIDE_A_LEAK if leaks else _NOISE_CORRELATION, 0.7 * chance)
    noise = {name: beyond_target(guess) for name, guess in strong.items()}
    is_derived = {name: noise[name].var() <= _NO_NOISE * strong[name].var() for name in strong}
    while noise:
        X = sample.matrix(without=[*leaks, *noise])
        by_rest = forest.predict(X, Y, folds, leaf=2)
        scaled = np.hstack([one / max(one.std(), 1e-6) for one in noise.values()])
        guessed = forest.predict(np.column_stack([X, by_rest, Y]), scaled, folds, leaf=10)
        rest_beyond, rest_leaves = beyond_target(by_rest), sample.losses(by_rest).mean()
        causes, unrelated = [], []
        for (name, own), guess in zip(noise.items(), np.hsplit(guessed, len(noise)), strict=True):
            # Causes leave room for each other. This one makes good predictors redundant.
            is_dominant = left[name] <= _DOMINANT and 3 * left[name] <= rest_leaves <= 0.75
            if is_dominant or (left[name] <= perfect and rest_leaves > 5 * perfect):
                continue
            dependence = max(_correlation(own, guess), abs(_correlation(own, rest_beyond)))
            if dependence > most and own.std() > 1e-6:
                causes.append(name)
            elif _correlation(strong[name], by_rest) < chance and left[name] > 7 * perfect:
                unrelated.append(name)
        # Noisy readings with little else beside them show classes that lie far apart.
        numbers = (n for n in noise if data.has_classes and data.columns[n].kind == "number")
        readings = [name for name in numbers if n_values[name] >= _FEW_LEVELS]
        is_crowded = len(readings) > (
            max(_MAX_ECHOES, len(data.inputs) / 2) if rest_leaves < 0.9 else 1
        )
        if not (cleared := causes or readings * is_crowded or unrelated[-1:]):
            break
        noise = {name: own for name, own in noise.items() if name not in cleared}
    return {
        name: (
            "perfect" if left[name] <= perfect else "derived" if is_derived[name] else "echo",
            f"{text.quoted(name)} acts like the target{' plus noise' * (not is_derived[name])}: "
            f"alone, it leaves {text.percent(sample.losses(strong[name]).mean())} of a constant "
            "prediction's error.",
        )
        for name in noise
    }


def predict_alone(x: Floats, Y: Floats, *, is_ordered: bool) -> Floats:
    """Predict each row of `Y` from the other rows with a like `x`, with the best of a few windows.

    A rare value among many is predicted from the adjacent values alone. Its own rows may be one
    customer's, and would agree for that reason.
    """
    levels, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(codes, column) for column in Y.T])
    n_others = (counts[codes] - 1)[:, None]
    own = np.where(n_others > 0, (sums[codes] - Y) / np.maximum(n_others, 1), Y.mean(axis=0))
    n_levels = int((~np.isnan(levels)).sum())
    if not is_ordered or n_levels < 2:
        return own
    least = 2 if n_levels <= _FEW_VALUES else max(2, 0.02 * len(x))
    uses_own = ((counts >= least) | np.isnan(levels))[codes, None]
    totals = np.cumsum(np.column_stack([sums, counts]), axis=0)
    totals, level = np.vstack([np.zeros(totals.shape[1]), totals]), np.arange(len(levels))
    guesses = []
    for window in _WINDOWS:
        start, stop = np.maximum(level - window, 0), np.minimum(level + window + 1, n_levels)
        around = totals[stop] - totals[start] - np.diff(totals, axis=0)
        means = around[:, :-1] / np.maximum(around[:, -1:], 1)
        guesses.append(np.where(uses_own, own, means[codes]))
    return min(guesses, key=lambda guess: float(((Y - guess) ** 2).sum()))


def _correlation(first: Floats, second: Floats) -> float:
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    size = max(np.linalg.norm(first) * np.linalg.norm(second), 1e-12)
    return float((first * second).sum() / size)
