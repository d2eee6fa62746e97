"""What the training rows tell of how a model is to be run, where the model itself does not say."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import combinations, islice

import numpy as np

from ermlab.core import text
from ermlab.core.arrays import Floats
from ermlab.core.errors import InputError
from ermlab.core.labels import Labels
from ermlab.core.model_columns import feature_names
from ermlab.core.models import UserModel
from ermlab.core.options import option
from ermlab.core.predictors import Predictor
from ermlab.evaluation.predictions import Predictions
from ermlab.table_models.model_inputs import Form, ModelInputs
from ermlab.table_models.user_frames import Cells
from ermlab.tables.dataset import Dataset

_SAMPLE_ROWS, _MAX_SWAPS = 1000, 100
_STANDARD_ERRORS = 4  # By which another order must be better. Many are tried.


def sample(train: Dataset) -> Dataset:
    """Return a few rows, with all classes in their task."""
    return replace(train.take(slice(_SAMPLE_ROWS)), task=train.task)


def candidates(
    model: UserModel,
    train: Dataset,
    columns: Sequence[str],
    form: str | None,
    *,
    is_fitted: bool,
    is_opaque: bool,
) -> Iterator[ModelInputs]:
    """Yield what a model is to be given, and then what to try if it fails on that."""
    inputs = ModelInputs.choose(model, form, columns, is_fitted=is_fitted)
    forms, estimator = [inputs.form], model.estimator
    if is_opaque and form is None:
        # A part with names shows that it was fitted on a frame, and perhaps in which order.
        parts = [*model.parts, *getattr(estimator, "__dict__", {}).values()]
        named = list(filter(None, map(feature_names, parts)))
        order = next((names for names in named if sorted(names) == sorted(columns)), columns)
        inputs = replace(inputs, columns=tuple(order))
        likes_frames = named or inputs.form is Form.FRAME or isinstance(estimator, Predictor)
        forms = [Form.FRAME, Form.NUMBERS] if likes_frames else [Form.NUMBERS, Form.FRAME]
    options = train.origin.source.options
    for one in forms:
        found = [replace(inputs, form=one).matched(model, train)]
        has_options = options.na or options.text or found[0].cells is Cells.SKIPPING_BLANKS
        if is_fitted and has_options and train.origin.source.is_file:  # They may be for ermlab.
            found.append(replace(inputs, form=one, cells=Cells.PLAIN).matched(model, train))
        if (parsed := found[0].with_parsed_values(train)) is not found[0]:
            found.append(parsed)
        yield from (own.with_categories(train, model if is_fitted else None) for own in found)


def best_inputs(
    predict: Callable[[ModelInputs], Predictions],
    rows: Dataset,
    inputs: ModelInputs,
    others: Sequence[ModelInputs],
    is_in_doubt: bool,
) -> ModelInputs:
    """Return a fitted model's `inputs`, unless others fit the training `rows` clearly better.

    Its user may have read the file without ermlab's options, or have fitted it on an array in the
    table's order. If the order `is_in_doubt` and any other one is better, the user must say.
    """

    @cache
    def own_losses() -> Floats:
        return _losses(predict(inputs), rows)

    def gains(other: ModelInputs) -> Floats:
        with suppress(InputError):  # The model fails on it.
            return own_losses() - _losses(predict(other), rows)
        return np.full(len(rows), -1.0)

    rivals = [one for one in others if one.form is inputs.form and one.cells is not inputs.cells]
    in_table = tuple(name for name in rows.features if name in inputs.columns)
    if in_table != inputs.columns and not (is_in_doubt or inputs.is_by_name):
        rivals.append(replace(inputs, columns=in_table))
    if better := next((one for one in rivals if _is_clear(gains(one))), None):
        return better
    for k, order in enumerate(_other_orders(inputs.columns) if is_in_doubt else ()):
        if _is_clear(gained := gains(replace(inputs, columns=tuple(order)))):
            raise InputError(
                "The order of the model's columns must be known; it names none, and it fits the "
                f"training rows better with {text.listed(order)} than in the table's order. List "
                f"its columns in order with {option('features')}."
            )
        if k == 0 and not gained.any():  # Reversing them changes nothing: it goes by name.
            break
    return inputs


def _is_clear(gains: Floats) -> bool:
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))


def is_inverted(predicted: Predictions, rows: Dataset) -> bool:
    """Return whether the second of two classes is predicted more for the rows of the first."""
    assert rows.labels is not None
    if predicted.scores is None:
        second = Labels.of(predicted.values, "prediction").codes_in(rows.labels.classes) == 1
    else:
        second = predicted.scores[:, 1]
    return bool(second[rows.labels.codes == 1].mean() < second[rows.labels.codes == 0].mean())


def _other_orders(columns: Sequence[str]) -> Iterator[list[str]]:
    yield from (list(columns[::-1]), sorted(columns))
    pairs = sorted(combinations(range(len(columns)), 2), key=lambda pair: pair[1] - pair[0])
    for i, j in islice(pairs, _MAX_SWAPS):
        order = list(columns)
        order[i], order[j] = order[j], order[i]
        yield order


def _losses(predicted: Predictions, rows: Dataset) -> Floats:
    """Return each row's absolute error, Brier score or miss."""
    if rows.labels is None or rows.task.classes is None:
        return np.abs(predicted.values - rows.y)
    codes = rows.labels.codes_in(rows.task.classes)
    if predicted.scores is not None and predicted.are_probabilities:
        return (predicted.scores**2).sum(axis=1) - 2 * predicted.scores[np.arange(len(rows)), codes]
    return 1.0 * (Labels.of(predicted.values, "prediction").codes_in(rows.task.classes) != codes)
