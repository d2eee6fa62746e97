"""Thresholds with a guaranteed recall, specificity or precision. The bound pays for the choice."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ermlab.bounds.inversion import rate_upper
from ermlab.bounds.order_statistics import most_exceptions
from ermlab.certificates.certificate import Certificate
from ermlab.checks.of_arrays import check_scores
from ermlab.core import text
from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.labels import Labels
from ermlab.core.options import argument, option, option_like
from ermlab.core.seeds import seed_from
from ermlab.core.task import Output
from ermlab.core.validation import as_numbers, check_delta, check_number
from ermlab.evaluation.curves import class_weights, weighted_share
from ermlab.evaluation.threshold_rates import ThresholdCertificate, rates_at
from ermlab.metrics.eval_set import EvalSet, Groups, checked_weights
from ermlab.metrics.inputs import read_eval_set
from ermlab.metrics.named_arrays import ClassOptions, NamedArray, require_same_order

_PRECISION_CANDIDATES = 16
_CHOSEN_BY = {"recall": [1], "specificity": [0], "precision": [0, 1]}  # Whose scores count.


def choose_threshold(
    y_true: ArrayLike,
    scores: ArrayLike,
    *,
    recall: float | None = None,
    specificity: float | None = None,
    precision: float | None = None,
    positive: Any = None,
    weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    average: str = "rows",
    max_weight: float | None = None,
    delta: float = 0.05,
    accept: str | Sequence[str] = (),
) -> tuple[float, ThresholdCertificate]:
    """Return a threshold that has at least a given recall, specificity or precision on new rows.

    A score of at least the threshold predicts the positive class. The guarantee accounts for the
    choice, so the same rows serve for both. So do the bounds on the other rates at this threshold.

    Parameters
    ----------
    y_true, scores : array
        The labels of held-out rows, and scores that are high for the positive class.
    recall, specificity, precision : float in (0, 1), optional
        The level to guarantee. Give exactly one.
    positive : label, optional
        The positive class. 0 and 1, −1 and 1, or booleans need none.
    weight : array, optional
        Sample weights that are the same within each class, as after down-sampling one.
    groups, average, max_weight
        As for `certify_predictions`. At most one row of each group is used, drawn so that the
        guarantee is still about all rows.
    delta : float
        The probability with which the guarantee may fail.
    accept : str or list of str
        Findings that are false alarms, as in a sign-off. Otherwise rows that are clearly not
        independent, such as copies, are refused.

    Returns
    -------
    threshold : float
        For recall, the highest that can be guaranteed; for the others, the lowest. If the rows
        guarantee none, `InputError` says why.
    certificate : ThresholdCertificate
        Its `lower` is at least the level. Its `rates` bound the recall, specificity, precision, NPV
        and selection rate from both sides.
    """
    require_same_order(y_true=y_true, scores=scores, weight=weight, groups=groups)
    truth, column = NamedArray.of(y_true, "y_true"), NamedArray.of(scores, "scores")
    options = ClassOptions(positive=positive, assume_sorted=False)
    levels = {"recall": recall, "specificity": specificity, "precision": precision}
    rows, weights = read_eval_set(Output.RANKING, truth, column, options), None
    if weight is not None:
        weights = checked_weights(as_numbers(weight, "weight"), "weight", rows.place)
        if len(weights) != len(rows):
            raise InputError(
                f"weight must have a value for each of the {len(rows):,} rows; got "
                f"{len(weights):,}. Take it from the same rows as y_true."
            )
    codes = None if groups is None else Labels.of(groups, "groups").codes
    if codes is not None and len(codes) != len(rows):
        raise InputError(
            f"groups must have one entry per row; got {len(codes):,} for {len(rows):,}."
        )
    findings = check_scores(rows.truth, rows.predicted, rows.errors(Output.RANKING), codes, accept)
    rows = replace(
        rows, findings=(*rows.findings, *findings), groups=Groups.of(codes, average, max_weight)
    )
    return threshold_for(rows, levels, delta, weights)


def threshold_for(
    rows: EvalSet, levels: dict[str, float | None], delta: float, weights: Floats | None = None
) -> tuple[float, ThresholdCertificate]:
    """As `choose_threshold`, on checked rows. Just one of the `levels` is not None."""
    given = {name: level for name, level in levels.items() if level is not None}
    if len(given) != 1:
        raise InputError(
            f"A threshold guarantees one of {text.joined(list(map(option, levels)))}; got "
            f"{len(given)} of them. Give one."
        )
    ((name, level),) = given.items()
    level = check_number(level, argument(name), 0, 1, ends="()", advice="Write 90% as 0.9.")
    groups, by_class = rows.groups, _by_class(rows, weights)
    rows = _one_of_each_group(rows)
    delta, worst = check_delta(delta), _at_worst(rows, name)
    try:
        if name == "precision":
            threshold, lower = _for_precision(worst, level, delta, by_class)
        else:
            choose = _for_recall if name == "recall" else _for_specificity
            threshold, lower = choose(worst, level, delta)
    except InputError as error:
        few = " Each group gives at most one row, so it takes more groups." * (groups is not None)
        raise InputError(f"{error}{few}") from None
    if math.isinf(threshold) and rows.n_missing:
        raise InputError(
            f"No threshold has a certified {name} of {level} if the model errs on the "
            f"{text.count(rows.n_missing, 'row')} without a truth. Fill those in or, if you know "
            "that they are missing at random, remove them."
        )

    is_called = rows.predicted.astype(float) >= threshold
    source = "from the distribution that the model will meet"
    if weights is not None:
        source = "which, under one weight for each class, stand for the cases that the model meets"
    on_sizes = []
    if groups is not None and not groups.count_alike:
        on_sizes.append(f"No group that can occur has more than {groups.max_weight:,.15g} rows.")
    found = Certificate(
        loss=name,
        qualifier=" averaged over groups" * bool(groups and groups.count_alike)
        + f" at the threshold {threshold!r}",
        empirical=math.nan,
        lower=lower,
        upper=1.0,
        max_loss=1.0,
        higher_is_better=True,
        delta=delta,
        n=len(rows),
        method="order statistic",
        seed=None,
        assumptions=(
            f"The {'rows' if groups is None else 'groups'} are independent draws {source}.",
            *on_sizes,
            "Apart from the threshold, nothing was chosen by looking at them: not the model, the "
            "level or delta.",
        ),
        findings=rows.findings,
    )
    rates = rates_at(rows, is_called, by_class, _CHOSEN_BY[name], found)
    found = replace(found, empirical=rates[name].empirical)
    rates[name] = replace(rates[name], lower=lower)
    return threshold, ThresholdCertificate(**vars(found), rates=rates)


def _one_of_each_group(rows: EvalSet) -> EvalSet:
    """Draw independent rows from groups, such that every row has the same chance.

    Each group has `max_weight` places, of which one is drawn, and it may be empty.
    """
    if (groups := rows.groups) is None:
        return rows
    if groups.max_weight is None:
        raise InputError(
            "No threshold can be guaranteed, since one huge group that these rows missed could "
            f"outweigh all others. Pass {option_like('max_weight', 'n')}, the most rows that a "
            f"group can have, or {option('average', 'groups')} to count each group the same."
        )
    sizes, rng = (
        np.bincount(groups.codes),
        np.random.default_rng(seed_from(rows.truth, rows.predicted)),
    )
    places = rng.integers(sizes if groups.count_alike else int(groups.max_weight), size=len(sizes))
    drawn = np.argsort(groups.codes, kind="stable")[
        (sizes.cumsum() - sizes + places)[places < sizes]
    ]
    return replace(rows, truth=rows.truth[drawn], predicted=rows.predicted[drawn], groups=None)


def _by_class(rows: EvalSet, weights: Floats | None) -> Floats:
    """Return the weight of a negative and of a positive row."""
    groups = Groups.of(None, "rows", None, weights=weights)
    if (by_class := class_weights(replace(rows, groups=groups))) is None:
        raise InputError(
            f"For a guaranteed threshold, {option('weight')} must be the same within each class, "
            "and above 0. With other weights, choose a threshold on some rows, and certify it on "
            f"others with {option('threshold')} and {option('weight')}."
        )
    return by_class


def _at_worst(rows: EvalSet, name: str) -> EvalSet:
    """Add each row without a truth as an error that no threshold avoids."""
    truth, score = (1, -np.inf) if name == "recall" else (0, np.inf)
    return replace(
        rows,
        truth=np.pad(rows.truth, (0, rows.n_missing), constant_values=truth),
        predicted=np.pad(rows.predicted, (0, rows.n_missing), constant_values=score),
    )


def _for_recall(rows: EvalSet, level: float, delta: float) -> tuple[float, float]:
    """The (k + 1)-th lowest of m positive scores misses at most a Beta(k + 1, m − k) share."""
    scores = np.sort(rows.predicted[rows.truth == 1])
    k = _most_errors(len(scores), level, delta, "positive rows")
    is_least = scores[k] == np.finfo(scores.dtype).min  # It stands for minus infinity.
    return -math.inf if is_least else float(scores[k]), _guaranteed(k, len(scores), level, delta)


def _for_specificity(rows: EvalSet, level: float, delta: float) -> tuple[float, float]:
    scores = np.sort(rows.predicted[rows.truth == 0])[::-1]
    k = _most_errors(len(scores), level, delta, "negative rows")
    return _just_above(scores, k), _guaranteed(k, len(scores), level, delta)


def _for_precision(
    rows: EvalSet, level: float, delta: float, weights: Floats
) -> tuple[float, float]:
    """Given the (k + 1)-th highest score, the rows above it are independent draws from above it.

    The candidates k depend on the number of rows alone, and share δ. The classes' `weights` only
    change which share of those rows must be positive.
    """
    of_rows = min(weighted_share(level, weights[::-1]), math.nextafter(1, 0))
    order = np.argsort(-rows.predicted)
    scores, n_wrong = rows.predicted[order], np.append(0, np.cumsum(rows.truth[order] == 0))
    share = delta / _PRECISION_CANDIDATES
    if (fewest := _rows_needed(of_rows, share)) < len(rows):
        for k in np.geomspace(len(rows) - 1, fewest, _PRECISION_CANDIDATES).round().astype(int):
            n_above = int(np.count_nonzero(scores > scores[k]))
            if (wrong := int(n_wrong[n_above])) <= most_exceptions(n_above, 1 - of_rows, share):
                lower = weighted_share(_guaranteed(wrong, n_above, of_rows, share), weights)
                return _just_above(scores, k), max(lower, level)
    raise InputError(
        f"No threshold has a certified precision of {level} on these {len(rows):,} rows. It takes "
        f"at least {fewest:,} rows above the threshold, and more if any is negative or has no "
        "truth. Lower "
        f"{option('precision')}, or add rows."
    )


def _most_errors(n: int, level: float, delta: float, what: str) -> int:
    if (k := most_exceptions(n, 1 - level, delta)) < 0:
        raise InputError(
            f"Too few {what}: a guarantee of {level} with probability {text.confidence(delta)} "
            f"needs at least {_rows_needed(level, delta):,}; there are {n:,}. Add rows, or ask for "
            "less."
        )
    return k


def _rows_needed(level: float, delta: float) -> int:
    return math.floor(math.log(delta) / math.log(level)) + 1


def _guaranteed(n_wrong: int, n: int, level: float, delta: float) -> float:
    """Return the Clopper–Pearson lower bound. The choice of `n_wrong` has shown `level` already."""
    return max(math.nextafter(1 - rate_upper(n_wrong, n, delta), 0), level)


def _just_above(scores: Floats, k: int) -> float:
    """Return the next number in the scores' own precision, so that no comparison rounds it back."""
    return float(np.nextafter(scores[k], scores.dtype.type(np.inf)))
