"""From the losses of the trials to ratios and their standard errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl

from ermlab.core.arrays import Floats, Ints
from ermlab.core.labels import Classes
from ermlab.lab.diagnosis.trend import RatioTrend
from ermlab.lab.diagnosis.trial import NoiseTrial
from ermlab.lab.diagnosis.verdict import NoiseCost

_WILD_RISK, _WILD_RATIO = 11, 8  # The risk is in units of a constant's.
_ENOUGH_TRIALS = 6  # For their spread to be trusted.
_OUTLIERS = 0.005  # The share of held-out rows that cannot make them wild.


@dataclass(frozen=True, eq=False)
class TrialPlan:
    """The plan of one trial: how many rows it trains on, its noise, and the rows it holds out."""

    n: int
    level: float
    held_out: Ints


def summarize(
    steps: Sequence[TrialPlan],
    trials: Sequence[NoiseTrial],
    constant: Floats,
    classes: Classes | None,
) -> tuple[NoiseCost, pl.DataFrame]:
    """Return the evidence, and a table of the trials. `constant` is a constant's loss by row."""
    ns, levels = np.array([step.n for step in steps]), np.array([step.level for step in steps])
    rows = np.array([step.held_out for step in steps])
    clean, noisy = np.array([t.clean for t in trials]), np.array([t.noisy for t in trials])
    groups = [ns == n for n in np.unique(ns)]
    largest, late = groups[-1], groups[-1] | groups[-2]
    added, decline, versus_guessing = levels, 0.0, 1
    if classes is not None:
        chance = 1 - 1 / len(classes)
        risks = np.array([clean[group].mean() for group in groups])
        decline = _decline(risks, chance, rows.shape[1])
        versus_guessing = _versus_guessing(clean[largest], rows[largest], chance)
        # A flip can spoil only a right answer, and may mend a wrong one. So one neighbour gets 1.
        added = levels * np.abs(1 - clean.mean(axis=1) / chance).clip(0.1)
    rises = (noisy - clean) / added[:, None]
    leads = (constant[rows] - clean)[largest] / constant.mean()
    by_trial = _trend(rises.mean(axis=1), ns, levels)
    from_rows = [_error_from_rows(rises[group], rows[group]) for group in groups]
    shares = np.array([trial.probability_ratio for trial in trials])
    evidence = NoiseCost(
        sizes=by_trial.sizes,
        ratios=by_trial.ratios,
        errors=np.hypot(by_trial.errors, from_rows),
        lead=float(leads.mean()),
        lead_error=_error_from_rows(leads, rows[largest]),
        has_classes=classes is not None,
        decline=decline,
        versus_guessing=versus_guessing,
        has_wild_risk=_trimmed_mean(clean[largest]) > _WILD_RISK * constant.mean(),
        has_wild_ratio=classes is None
        and all(_trimmed_mean(rises[group]) > _WILD_RATIO for group in groups[-2:]),
        is_proportional=classes is not None
        or _is_proportional(rises[late].mean(axis=1), levels[late]),
        underfits=all(trial.underfits for trial in compress(trials, largest)),
        probabilities=_trend(shares, ns, levels) if np.isfinite(shares).all() else None,
    )
    table = pl.DataFrame({"n": ns, "level": levels}).with_columns(
        risk=clean.mean(axis=1), noisy_risk=noisy.mean(axis=1), ratio=rises.mean(axis=1)
    )
    return evidence, table.sort("n", "level", maintain_order=True)


def _trend(ratios: Floats, ns: Ints, levels: Floats) -> RatioTrend:
    """Return the mean of the trials' ratios at each size, with its error from their spread.

    A few trials may agree by luck. So their relative spread is taken to be at least that of the
    next smaller size, shrunk like 1/√n.
    """
    sizes, counts = np.unique(ns, return_counts=True)
    means = np.array([ratios[ns == n].mean() for n in sizes])
    errors = np.array([_error_from_trials(ratios[ns == n], levels[ns == n]) for n in sizes])
    for k in range(1, len(sizes)):
        if counts[k] < _ENOUGH_TRIALS:
            fall = min(abs(means[k] / means[k - 1]), 1) if means[k - 1] else 1
            shrinkage = np.sqrt(sizes[k - 1] * counts[k - 1] / (sizes[k] * counts[k]))
            errors[k] = max(errors[k], errors[k - 1] * fall * shrinkage)
    return RatioTrend(sizes.tolist(), means, errors)


def _decline(risks: Floats, chance: float, n_held_out: int) -> float:
    """Return how far more rows took the error from its best value to chance, as a share."""
    best = np.minimum.accumulate(risks)
    had_learned = chance - best > 5 * np.sqrt(chance * (1 - chance) / n_held_out)
    return float(np.max((risks - best)[had_learned] / (chance - best[had_learned]), initial=0))


def _versus_guessing(errors: Floats, rows: Ints, chance: float) -> int:
    """Return 1 or −1 if the error rate is clearly below or far above `chance`, and else 0."""
    excess = errors.mean() - chance
    standard_error = np.sqrt(chance * (1 - chance) / len(np.unique(rows)))
    if excess > max(3 * standard_error, (1 - chance) / 2):
        return -1
    return int(excess < -3 * standard_error)


def _is_proportional(ratios: Floats, levels: Floats) -> bool:
    """Return whether the weaker noise's ratio is at most a little above the stronger's."""
    weak, strong = ratios[levels == levels.min()].mean(), ratios[levels == levels.max()].mean()
    error_of_difference = 2 * _error_from_trials(ratios, levels)
    return bool(weak - strong < 0.2 * strong + error_of_difference)


def _trimmed_mean(values: Floats) -> float:
    """Return the mean without each trial's largest values, which one odd input can give."""
    n_dropped = math.ceil(_OUTLIERS * values.shape[1])
    return float(np.sort(values, axis=1)[:, :-n_dropped].mean())


def _error_from_trials(means: Floats, levels: Floats) -> float:
    """Return the standard error of the mean over trials.

    Every round has each level of noise equally often. So what differs between the levels is not
    chance, and is taken out once each level has several trials.
    """
    distinct, codes = np.unique(levels, return_inverse=True)
    if len(means) == len(distinct):
        return float(means.std(ddof=1) / np.sqrt(len(means)))
    residuals = means - (np.bincount(codes, means) / np.bincount(codes))[codes]
    return float(residuals.std(ddof=len(distinct)) / np.sqrt(len(means)))


def _error_from_rows(values: Floats, rows: Ints) -> float:
    """Return the standard error of the mean, counting a row once however often it is held out."""
    codes = np.unique(rows.ravel(), return_inverse=True)[1]
    totals = np.bincount(codes, (values - values.mean()).ravel())
    return float(np.linalg.norm(totals) / values.size)
