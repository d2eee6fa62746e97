"""The door: from truths and predictions as users have them to an `EvalSet`.

Every held-out certificate comes through here, from arrays and from tables alike. Where the input
has two readings, it is refused.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ermlab.core.arrays import Array, Floats, as_decimals, as_written, finite
from ermlab.core.errors import InputError
from ermlab.core.findings import Finding
from ermlab.core.labels import as_labels, is_null
from ermlab.core.options import argument
from ermlab.core.task import Output
from ermlab.core.validation import as_floats, as_numbers, check_number
from ermlab.metrics import labels, probabilities, thresholds
from ermlab.metrics.eval_set import EvalSet, Groups
from ermlab.metrics.fill_values import fill_values
from ermlab.metrics.named_arrays import ClassOptions, NamedArray

_SHORT_TEXT = 64  # NumPy's string functions need padded text, which is cheap up to this length.


def read_eval_sets(
    takes: Output,
    truth: NamedArray,
    predictions: Sequence[tuple[NamedArray, float | None]],
    options: ClassOptions,
    groups: Groups | None = None,
) -> list[EvalSet]:
    """Return the rows of several models, each from its predictions and its threshold, if any."""
    predictions = [
        (column, None)
        if cut is None
        else (
            replace(column, values=finite(column.values)),
            check_number(as_written(cut), argument("threshold")),
        )
        for column, cut in predictions
    ]
    scored = [
        column for column, cut in predictions if cut is not None and thresholds.holds_scores(column)
    ]
    thresholds.require_same_scale(predictions)
    if options.positive is not None and _tells_classes_apart(takes, predictions):
        options = replace(options, positive=None, named_class=options.positive_key(truth))
    eval_sets = []
    for column, cut in predictions:
        is_shared = any(other is not column for other in scored)
        own = replace(options, threshold=cut, other_has_scores=is_shared)
        eval_sets.append(read_eval_set(takes, truth, column, own, groups))
    return eval_sets


def _tells_classes_apart(
    takes: Output, predictions: Sequence[tuple[NamedArray, float | None]]
) -> bool:
    """Return whether a metric of all classes can keep them apart, for every one of the models.

    A threshold, or a single column of probabilities, knows only the positive class and the rest.
    """
    if takes is Output.PROBABILITIES:
        return all(column.values[:1].size > 2 for column, _ in predictions)
    return takes is Output.LABELS and all(cut is None for _, cut in predictions)


def read_eval_set(
    takes: Output,
    truth: NamedArray,
    prediction: NamedArray,
    options: ClassOptions,
    groups: Groups | None = None,
) -> EvalSet:
    """Return the rows in the form that a metric `takes`."""
    if takes is Output.INTERVALS and prediction.values.shape == (2, truth.values.size) != (2, 2):
        prediction = replace(prediction, values=prediction.values.T)  # A pair (lower, upper).
    shapes = truth.values.shape, prediction.values.shape
    if shapes[0][:1] != shapes[1][:1] or shapes[0][:1] in {(), (0,)}:
        raise InputError(
            f"{truth.name} and {prediction.name} must have the same number of rows, at least one; "
            f"got shapes {shapes[0]} and {shapes[1]}."
        )
    columns = prediction.columns
    if takes.is_about_classes and prediction.values.ndim == 2 and prediction.values.shape[1] > 1:
        prediction, options = probabilities.reduced(takes, truth, prediction, options)
    if takes is Output.DECISIONS and options.positive is None:
        options = replace(options, positive=options.positive_key(truth))
    match takes:
        case Output.NUMBERS:
            rows = EvalSet(truth=_numbers(truth), predicted=_numbers(prediction))
        case Output.INTERVALS:
            rows = EvalSet(truth=_numbers(truth), predicted=_intervals(prediction))
        case Output.ANYTHING:
            rows = _for_own_loss(truth, prediction)
        case Output.PROBABILITIES:
            rows = probabilities.read_probabilities(truth, prediction, options)
        case Output.SCORES:
            rows = probabilities.read_scores(truth, prediction, options)
        case Output.RANKING:
            rows = probabilities.read_ranking(truth, prediction, options)
        case Output.LABELS | Output.DECISIONS if options.threshold is not None:
            rows = thresholds.read_thresholded(truth, prediction, options, options.threshold)
        case Output.LABELS | Output.DECISIONS:
            rows = labels.read_labels(truth, prediction, options)
    findings = [replace(found, columns=columns) for found in rows.findings]
    if options.has_truth:
        findings += fill_values(takes, truth, prediction, options)
    return replace(
        rows,
        groups=groups,
        name=prediction.name,
        columns=columns,
        place=prediction.place,
        findings=tuple(findings),
    )


def _numbers(column: NamedArray) -> Floats:
    """Return finite floats. float32 stays as it is, since its precision matters at an edge."""
    numbers = as_numbers(column.values, column.name)
    return column.values.ravel() if column.values.dtype in (np.float16, np.float32) else numbers


def _intervals(prediction: NamedArray) -> Floats:
    ends = as_floats(prediction.values, prediction.name)
    if ends.shape[1:] != (2,):
        raise InputError(
            f"A prediction interval is two columns, its lower and its upper end; {prediction.name} "
            f"has shape {ends.shape}. Give both."
        )
    if (is_inverted := ends[:, 0] > ends[:, 1]).any():
        raise InputError(
            f"In {prediction.name}, the lower end must come first; in "
            f"{prediction.place(int(is_inverted.argmax()))} it is the larger. Swap the ends."
        )
    return ends


def _for_own_loss(truth: NamedArray, prediction: NamedArray) -> EvalSet:
    """Return the rows nearly as they came, with a finding if they have missing values."""
    findings = tuple(
        Finding(
            "missing_values",
            f"{column.name} has missing values, which your loss may count as no error. Replace "
            "them by a value that it knows.",
            severity="serious",
        )
        for column in (truth, prediction)
        if (
            any(map(is_null, column.values.flat))
            if column.values.dtype == object
            else is_null(column.values)
        )
    )
    return EvalSet(
        truth=_widened(truth.values), predicted=_widened(prediction.values), findings=findings
    )


def _widened(values: Array) -> Array:
    """Return values on which the arithmetic of a user's own loss does not wrap around."""
    if values.dtype.kind in "iu":
        return values.astype(np.int64 if values.max() <= np.iinfo(np.int64).max else object)
    if values.dtype == np.float16:
        return as_decimals(values)
    if values.dtype.kind in "SO" and all(isinstance(item, str | bytes) for item in values.flat):
        texts = as_labels(values.ravel(), "labels").reshape(values.shape)
        return texts.astype(str) if max(map(len, texts.flat)) <= _SHORT_TEXT else texts
    return values
