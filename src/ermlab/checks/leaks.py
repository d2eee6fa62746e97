"""Columns that give the target away, because they were derived from it or recorded after it.

All suspects are set aside together, so that none can hide another. Each is then judged against the
rest of the inputs.

A sum or a product of inputs is a leak if it leaves a millionth of the target's variance, or 0.2% if
all its coefficients have one size. Beside one clear leak, weaker evidence is enough to name another
column. A column that alone leaves at most 5% of a constant's loss, and shows no sign, gets a note.

A complete column of dates beside a numeric target is left to the check of order. A backtest clears
a column that only grows with time, or that leaves more than half the loss of the best lag of the
target, as such a lag does.
"""

import math
from collections.abc import Iterator

import numpy as np

from ermlab.checks import forest
from ermlab.checks.echoes import Signs, echoes, predict_alone
from ermlab.checks.forest import Sample
from ermlab.checks.formula import formulas
from ermlab.checks.inputs import CheckInput
from ermlab.checks.purity import pure_sets
from ermlab.checks.sequences import is_sorted
from ermlab.core import rows, text
from ermlab.core.arrays import Floats
from ermlab.core.findings import Finding, flaw
from ermlab.core.options import option

_MAX_ROWS, _ROWS_OF_A_CLASS, _MIN_UNUSUAL = 2000, 200, 10
_MAX_SUSPECTS = 12
# Shares of a constant prediction's loss that a column leaves, or a formula.
_STRONG, _NOTE = 0.7, 0.05
_EXACT_FORMULA, _CLOSE_FORMULA = 1e-6, 2e-3
_SERIOUS_RATIO = 1.6  # The loss without the suspects, over that with them.


def check(data: CheckInput) -> Iterator[Finding]:
    """Yield one finding with all columns that give the target away."""
    sample, names = _sample(data), [name for name in data.inputs if name not in data.named]
    n_usual = np.unique(data.truth[sample.at], return_counts=True)[1].max()
    if len(sample.at) - n_usual < _MIN_UNUSUAL:
        return
    alone = {name: _alone(sample, name) for name in names}
    left = {name: float(sample.losses(guess).mean()) for name, guess in alone.items()}
    names.sort(key=left.__getitem__)
    by_last_value = _left_by_last_value(data)
    most = min(_STRONG, by_last_value / 2)
    strong = [n for n in names if left[n] <= most and not _is_trend(data, n)][:_MAX_SUSPECTS]

    signs = _formula(sample, names, by_last_value)
    signs |= pure_sets(sample, [name for name in names if name not in signs], signs)
    is_clear = bool(signs)
    echoed = echoes(sample, {name: alone[name] for name in strong if name not in signs}, signs)
    if echoed and not is_clear:
        are_noisy = all(sign == "echo" for sign, _ in echoed.values())
        is_clear = _rise(sample, echoed, alone).reaches(_SERIOUS_RATIO if are_noisy else 1)
    if is_clear:
        if echoed:  # They may have explained a pure set.
            signs |= echoed
            signs |= pure_sets(sample, [name for name in names if name not in signs], signs)
        rise = _rise(sample, signs, alone)
        ranked = [name for name in names if name in signs]
        suspects = [name for name in data.inputs if name in signs]
        reasons = " ".join(list(dict.fromkeys(signs[name][1] for name in ranked))[:2])
        said = f"{reasons} Without {text.listed(suspects)}, {rise}."
        evidence = {"sign": signs[ranked[0]][0], "error_left": left[ranked[0]]}
        evidence |= {"signs": {n: signs[n][0] for n in suspects}, **rise.evidence("error_without")}
    elif suspects := [name for name in strong if left[name] <= _NOTE]:
        said = f"{text.listed(suspects)} alone can predict the target almost without error."
        evidence = {"sign": "strong", "error_left": left[suspects[0]]}
    else:
        return
    drop = f", as with {option('drop', ','.join(suspects))}" * data.takes("drop")
    message = f"{said} Leave out what follows from the target, or is not known in time{drop}."
    yield flaw("target_leak", message, suspects, is_clear, **evidence)


def _rise(sample: Sample, suspects: Signs, alone: dict[str, Floats]) -> forest.Rise:
    """Compare the forest without the suspects with the best of it and them."""
    guesses = [sample.usual, *(alone[name] for name in suspects)]
    best = min(guesses, key=lambda guess: sample.losses(guess).sum())
    return sample.rise(best, sample.predict(without=suspects))


def _sample(data: CheckInput) -> Sample:
    """Return some distinct rows, with enough of each rare class."""
    every = data.distinct(rows.at_most(np.arange(len(data)), 100 * _MAX_ROWS))
    if not data.has_classes or len(every) <= _MAX_ROWS:
        return Sample(data, rows.at_most(every, _MAX_ROWS))
    _, codes, counts = np.unique(data.truth[every], return_inverse=True, return_counts=True)
    least = min(_ROWS_OF_A_CLASS, _MAX_ROWS / len(counts))
    chance = np.maximum(_MAX_ROWS / len(every), least / counts).clip(max=1)[codes]
    is_drawn = np.random.default_rng(0).random(len(every)) < chance
    return Sample(data, every[is_drawn], 1 / chance[is_drawn])


def _alone(sample: Sample, name: str) -> Floats:
    is_ordered = sample.data.columns[name].kind != "text"
    return predict_alone(sample.data.numbers(name)[sample.at], sample.Y, is_ordered=is_ordered)


def _left_by_last_value(data: CheckInput) -> float:
    """Return the share of a constant's loss that the best lag of the target leaves, as it may."""
    if data.times is None:
        return math.inf
    order = np.lexsort([data.times, *([] if data.groups is None else [data.groups])])
    Y = forest.outcomes(data.truth[order], has_classes=data.has_classes)
    spectrum = np.abs(np.fft.rfft(Y - Y.mean(axis=0), 2 * len(Y), axis=0)) ** 2
    lags = np.arange(1, len(Y) // 4 + 2)  # A season's length has the highest autocorrelation.
    season = lags[np.fft.irfft(spectrum.sum(axis=1))[lags].argmax()]
    left = min((Y[lag:] - Y[:-lag]).var(axis=0).sum() for lag in (1, season))
    return float(left / Y.var(axis=0).sum())


def _is_trend(data: CheckInput, name: str) -> bool:
    """Return whether a column only tells the time of each row, which is a matter of order."""
    values = data.numbers(name)
    if np.isnan(values).mean() > 0.05:  # It may be the date of the outcome itself.
        return False
    if data.times is not None and is_sorted(values[np.argsort(data.times, kind="stable")]):
        return True
    return data.columns[name].kind == "date" and not data.has_classes


def _formula(sample: Sample, names: list[str], by_last_value: float) -> Signs:
    """Return the terms of a formula that leaves no noise, or next to none and is a plain one."""
    for found in () if sample.data.has_classes else formulas(sample):
        most = _CLOSE_FORMULA if found.is_plain and found.terms[1:] else _EXACT_FORMULA
        if found.left <= min(most, by_last_value / 100) and set(found.terms) <= set(names):
            kind = (
                "a product or ratio"
                if found.of_logarithms and found.terms[1:]
                else "a simple function"
            )
            said = f"The target is {kind} of {text.listed(found.terms)}, almost without error."
            sign = "product" if found.of_logarithms else "linear"
            return dict.fromkeys(found.terms, (sign if found.terms[1:] else "perfect", said))
    return {}
