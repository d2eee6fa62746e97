"""Predicted probabilities and scores, and the class that each of their columns is for."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ermlab.core.arrays import Bools, Floats, Ints, finite
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.labels import Classes, Labels
from ermlab.core.options import option
from ermlab.core.task import Output
from ermlab.core.validation import as_column, as_floats, as_numbers
from ermlab.metrics import class_order
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.labels import refuse_case_variants
from ermlab.metrics.named_arrays import ClassOptions, NamedArray, describe_positive

_SUM_TOLERANCES = 0.011, 0.1  # The least, for arithmetic in 16 bits, and the most for rounding.
_RANGE_TOLERANCE = 1e-6
_MIN_ROWS_FOR_SLIPS, _ROWS_FOR_SLIPS, _REVERSED_Z = 30, 20_000, 4.0


def read_probabilities(truth: NamedArray, prediction: NamedArray, options: ClassOptions) -> EvalSet:
    """Return a column of probabilities for each class, from those or from one for two classes."""
    values = _checked(prediction)
    if values.ndim != 2 or values.shape[1] == 1:
        chances = as_column(values, prediction.name)
        rows = _one_column(truth, prediction, chances, options, "the probability of")
        doubts = winning_class_score(prediction, chances, rows.truth == 1)
        both = np.column_stack([1 - chances, chances])
        return replace(rows, predicted=both, findings=(*rows.findings, *doubts))
    classes, columns = class_order.of_columns(truth, prediction.headers, values.shape[1], options)
    if (named := options.named_class) is not None and named not in classes.keys:
        raise InputError(f"{prediction.name} has no column for the class {named!r}. Add one.")
    return EvalSet(
        truth=_positions(truth, classes),
        predicted=values[:, columns],
        named_class=None if named is None else classes.keys.index(named),
        n_classes=len(classes),
        assumptions=(_order(classes),),
    )


def reduced(
    takes: Output, truth: NamedArray, prediction: NamedArray, options: ClassOptions
) -> tuple[NamedArray, ClassOptions]:
    """Return what a metric needs of a column per class: one of them, or the likeliest class."""
    wants_labels = takes.is_labels and options.threshold is None
    if (
        takes is Output.SCORES
        or (wants_labels and options.assume_sorted)
        or (takes is Output.PROBABILITIES and options.positive is None)
    ):
        return prediction, options
    values = _checked(prediction)
    classes, columns = class_order.of_columns(truth, prediction.headers, values.shape[1], options)
    _positions(truth, classes)
    options = replace(options, classes=classes, lists_positive_last=False)
    if takes is Output.RANKING and options.positive is None and len(classes) == 2:
        options = replace(options, positive=classes.names[1])  # Either gives the same AUC.
    if wants_labels:
        likeliest = Labels(classes, values[:, columns].argmax(axis=1)).to_array()
        return NamedArray(prediction.name, likeliest), options
    positive = options.positive_key(truth)
    if positive not in classes.keys:
        raise InputError(f"{prediction.name} has no column for the class {options.positive!r}.")
    column = prediction.values[:, columns[classes.keys.index(positive)]]
    return NamedArray(prediction.name, column), replace(options, positive=classes.name_of(positive))


def read_ranking(truth: NamedArray, prediction: NamedArray, options: ClassOptions) -> EvalSet:
    """Return scores of which only the order matters, in their own precision."""
    given = finite(prediction.values) if prediction.ranks is None else prediction.ranks
    scores = as_numbers(given, prediction.name)
    scores = given.ravel() if given.dtype.kind == "f" else scores
    rows = _one_column(truth, prediction, scores, options, "a score for")
    if not (is_positive := rows.truth == 1).any():
        return rows
    typical = float(
        np.quantile(scores[is_positive], 0.25, method="lower")
    )  # A useful threshold would be near it.
    doubts = winning_class_score(prediction, scores.astype(float), is_positive, typical)
    doubts += tuple(_slips_in_scores(prediction, scores, is_positive))
    return replace(rows, findings=(*rows.findings, *doubts))


def _slips_in_scores(
    prediction: NamedArray, scores: Floats, is_positive: Bools
) -> Iterator[Finding]:
    """Yield scores that are labels, or that are low for the positive class."""
    step = 1 + len(scores) // _ROWS_FOR_SLIPS
    positive, negative = scores[is_positive][::step], np.sort(scores[~is_positive][::step])
    if len(positive) + len(negative) < _MIN_ROWS_FOR_SLIPS or not len(negative):
        return
    if ((scores == 0) | (scores == 1)).all() and np.ptp(scores):
        message = (
            f"{prediction.name} holds only 0 and 1, like predicted labels, which rank far worse "
            "than the scores behind them. Give those scores or probabilities."
        )
        yield Finding("labels_as_scores", message)
    below = sum(negative.searchsorted(positive, side).mean() for side in ("left", "right"))
    auc, noise = below / 2 / len(negative), math.sqrt((1 / len(positive) + 1 / len(negative)) / 12)
    if auc < 0.5 - _REVERSED_Z * noise:
        message = (
            f"{prediction.name} is lower for the positive class, but a higher score must mean "
            f"positive. Negate it or, if it is for the other class, name that as "
            f"{option('positive')}."
        )
        yield Finding("reversed_scores", message)


def read_scores(truth: NamedArray, prediction: NamedArray, options: ClassOptions) -> EvalSet:
    """Return one score per row, which is high for the positive class."""
    scores = as_numbers(prediction.values, prediction.name)
    says_nothing = options.classes is None and options.positive is None
    if says_nothing and truth.labels.classes.keys == ("1",):  # Margins are for the labels ±1.
        options = replace(options, positive=1)
    rows = _one_column(truth, prediction, scores, options, "a score for")
    doubts = winning_class_score(prediction, scores, rows.truth == 1)
    return replace(rows, findings=(*rows.findings, *doubts))


def winning_class_score(
    prediction: NamedArray, scores: Floats, is_positive: Bools, threshold: float = 0.5
) -> tuple[Finding, ...]:
    """Find scores that are the probability of whichever class won, as PyCaret writes them.

    They are never below 0.5. Nor are a good model's for a dominant class, but those account for the
    number of negative rows. Nor are some similarities, but of those a threshold keeps most negative
    rows out.
    """
    if scores.min() >= 50:  # Percentages.
        scores, threshold = scores / 100, threshold / 100
    if scores.min() < 0.5 or scores.max() > 1 or scores.min() == scores.max():
        return ()
    negative, expected = scores[~is_positive], (1 - scores).sum()
    are_too_many = len(negative) > expected + 2 * math.sqrt((scores * (1 - scores)).sum())
    is_suspect = are_too_many and np.median(negative) >= threshold
    if not is_suspect and prediction.columns != ("prediction_score",):
        return ()
    message = (
        f"{prediction.name} is never below one half, though {len(negative):,} of {len(scores):,} "
        "rows are negative. It looks like the probability of the predicted class, and not of the "
        "positive one. Where the prediction is the negative class, replace it by 1 minus itself."
    )
    return (Finding("winning_class_score", message, severity="serious"),)


def _checked(prediction: NamedArray) -> Floats:
    values = as_floats(prediction.values, prediction.name)
    outside = (values < -_RANGE_TOLERANCE) | (values > 1 + _RANGE_TOLERANCE)
    if outside.any():
        row = int(np.argwhere(outside)[0, 0])
        raise InputError(
            f"{prediction.name} must hold probabilities in [0, 1]; {prediction.place(row)} has "
            f"{values[outside][0]}. Write five percent as 0.05, and turn logits into probabilities."
        )
    if values.ndim == 2 and values.shape[1] > 1:
        _check_sums(values, prediction)
    return values.clip(0, 1)


def _one_column(
    truth: NamedArray, prediction: NamedArray, values: Floats, options: ClassOptions, meaning: str
) -> EvalSet:
    """Return rows of two classes, with the one that the column is for as the second."""
    if options.assume_sorted and options.positive is None:
        classes = class_order.of_one_column(truth, prediction, options)
        codes = _positions(truth, classes)
        return EvalSet(truth=codes, predicted=values, n_classes=2, assumptions=(_order(classes),))
    refuse_case_variants(truth)
    positive = options.positive_key(truth)
    class_order.refuse_other_header(prediction, truth.labels.classes, positive, options)
    message = f"{prediction.name} is {meaning} the class {describe_positive(truth, positive)}."
    codes, found = truth.labels.equal(positive).astype(np.intp), Finding("positive_class", message)
    return EvalSet(
        truth=codes,
        predicted=values,
        n_classes=2,
        findings=(found, *options.absent_positive(truth)),
    )


def _check_sums(values: Floats, prediction: NamedArray) -> None:
    """Refuse rows that do not sum to 1, beyond what rounding to the decimals given explains."""
    half_step = 0.0
    for decimals in (3, 2):
        if np.abs(values - values.round(decimals)).max() < 10.0 ** -(decimals + 1):
            half_step = 10.0**-decimals / 2
    sums = values.sum(axis=1)
    # A 0 can only have been rounded down.
    n_rounded = np.where(sums > 1, np.count_nonzero(values, axis=1), values.shape[1])
    wrong = np.abs(sums - 1) > (n_rounded * half_step * 1.01).clip(*_SUM_TOLERANCES)
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"Each row of probabilities must sum to 1; in {prediction.name}, "
            f"{prediction.place(row)} sums to {sums[row]:g}. Pass one column for every class."
        )


def _positions(truth: NamedArray, classes: Classes) -> Ints:
    positions = classes.positions(truth.labels.classes)
    if (positions < 0).any():
        raise InputError(
            f"Every true label must be one of the classes {list(classes.names)}; got "
            f"{truth.labels.classes.names[positions.argmin()]!r}. List that class too, with a "
            "column of its own if there are probabilities."
        )
    return positions[truth.labels.codes]


def _order(classes: Classes) -> str:
    return f"The predictions are for the classes {list(classes.names)}, in this order."
