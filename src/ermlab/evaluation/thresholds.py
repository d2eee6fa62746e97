"""Thresholds with a guaranteed recall, specificity or precision. The bound pays for the choice."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ermlab.bounds.inversion import rate_upper
from ermlab.bounds.order_statistics import most_exceptions
from ermlab.certificates.certificate import Certificate
from ermlab.core import text
from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.options import argument, option
from ermlab.core.task import Output
from ermlab.core.validation import check_delta, check_number
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.inputs import read_eval_set
from ermlab.metrics.named_arrays import ClassOptions, NamedArray, require_same_order

_PRECISION_CANDIDATES = 16


def choose_threshold(
    y_true: ArrayLike,
    scores: ArrayLike,
    *,
    recall: float | None = None,
    specificity: float | None = None,
    precision: float | None = None,
    positive: Any = None,
    delta: float = 0.05,
) -> tuple[float, Certificate]:
    """Return a threshold that has at least a given recall, specificity or precision on new rows.

    A score of at least the threshold predicts the positive class. The guarantee accounts for the
    choice, so the same rows serve for both. It does not extend to other metrics at this threshold:
    certify those on other rows.

    Parameters
    ----------
    y_true, scores : array
        The labels of held-out rows, and scores that are high for the positive class.
    recall, specificity, precision : float in (0, 1), optional
        The level to guarantee. Give exactly one.
    positive : label, optional
        The positive class. 0 and 1, −1 and 1, or booleans need none.
    delta : float
        The probability with which the guarantee may fail.

    Returns
    -------
    threshold : float
        For recall, the highest that can be guaranteed; for the others, the lowest. If the rows
        guarantee none, `InputError` says why.
    certificate : Certificate
        Its `lower` is at least the level. It has no upper bound but 1.
    """
    require_same_order(y_true=y_true, scores=scores)
    truth, column = NamedArray.of(y_true, "y_true"), NamedArray.of(scores, "scores")
    options = ClassOptions(positive=positive, assume_sorted=False)
    levels = {"recall": recall, "specificity": specificity, "precision": precision}
    return threshold_for(read_eval_set(Output.RANKING, truth, column, options), levels, delta)


def threshold_for(
    rows: EvalSet, levels: dict[str, float | None], delta: float
) -> tuple[float, Certificate]:
    """As `choose_threshold`, on checked rows. Just one of the `levels` is not None."""
    given = {name: level for name, level in levels.items() if level is not None}
    if len(given) != 1:
        raise InputError(
            f"A threshold guarantees one of {text.joined(list(map(option, levels)))}; got "
            f"{len(given)} of them. Give one."
        )
    ((name, level),) = given.items()
    level = check_number(level, argument(name), 0, 1, ends="()", advice="Write 90% as 0.9.")
    choose = {"recall": _for_recall, "specificity": _for_specificity, "precision": _for_precision}
    threshold, lower = choose[name](_at_worst(rows, name), level, delta := check_delta(delta))
    if math.isinf(threshold) and rows.n_missing:
        raise InputError(
            f"No threshold has a certified {name} of {level} if the model errs on the "
            f"{text.count(rows.n_missing, 'row')} without a truth. Fill those in or, if you know "
            "that they are missing at random, remove them."
        )

    is_called = rows.predicted.astype(float) >= threshold
    counted = {"recall": rows.truth == 1, "specificity": rows.truth == 0, "precision": is_called}[
        name
    ]
    return threshold, Certificate(
        loss=name,
        qualifier=f" at the threshold {threshold!r}",
        empirical=float((is_called == rows.truth)[counted].mean()),
        lower=lower,
        upper=1.0,
        max_loss=1.0,
        higher_is_better=True,
        delta=delta,
        n=len(rows),
        method="order statistic",
        seed=None,
        assumptions=(
            "The rows are independent draws from the distribution that the model will meet.",
            "Apart from the threshold, nothing was chosen by looking at them: not the model, the "
            "level or delta.",
        ),
        findings=rows.findings,
    )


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
    return float(scores[k]), _guaranteed(k, len(scores), level, delta)


def _for_specificity(rows: EvalSet, level: float, delta: float) -> tuple[float, float]:
    scores = np.sort(rows.predicted[rows.truth == 0])[::-1]
    k = _most_errors(len(scores), level, delta, "negative rows")
    return _just_above(scores, k), _guaranteed(k, len(scores), level, delta)


def _for_precision(rows: EvalSet, level: float, delta: float) -> tuple[float, float]:
    """Given the (k + 1)-th highest score, the rows above it are independent draws from above it.

    The candidates k depend on the number of rows alone, and share δ.
    """
    order = np.argsort(-rows.predicted)
    scores, n_wrong = rows.predicted[order], np.append(0, np.cumsum(rows.truth[order] == 0))
    share = delta / _PRECISION_CANDIDATES
    if (fewest := _rows_needed(level, share)) < len(rows):
        for k in np.geomspace(len(rows) - 1, fewest, _PRECISION_CANDIDATES).round().astype(int):
            n_above = int(np.count_nonzero(scores > scores[k]))
            if (wrong := int(n_wrong[n_above])) <= most_exceptions(n_above, 1 - level, share):
                return _just_above(scores, k), _guaranteed(wrong, n_above, level, share)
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
