"""The data for a plot of the good and the bad twin along one feature."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import narwhals
import numpy as np
from numpy.typing import ArrayLike

from ermlab.core.arrays import Array, Floats, Ints, as_array
from ermlab.core.columns import require_number_columns
from ermlab.core.errors import InputError
from ermlab.core.frames import column_names, is_frame
from ermlab.core.models import blamed_on
from ermlab.core.torch_models import TorchClassifier, TorchRegressor, gives_logits, is_module
from ermlab.core.validation import as_floats

_MAX_POINTS = 250
_CURVE_POINTS = 2000
_MAX_BINS = 12
_FAR_MORE = 4  # A feature that explains this many times as much says far more.
_LARGEST = 1e300


@dataclass(frozen=True)
class Trace:
    """One twin's predictions at the training inputs shown, and at the new ones."""

    at_training: Floats
    at_new: Floats


@dataclass(frozen=True)
class TwinsView:
    """Training rows `x`, `y` and new inputs `x_new` along one feature, with both twins' traces.

    If `is_curve`, that feature is the only one, and `x_new` is a fine grid. If `is_beside`, the
    new inputs are training inputs that were moved a little, which flatters a model that overfits.
    """

    x: Floats
    y: Floats
    x_new: Floats
    good: Trace
    bad: Trace
    is_curve: bool
    x_label: str
    y_label: str
    is_beside: bool = False


def view_twins(
    good: Any,
    bad: Any,
    X: ArrayLike,
    y: ArrayLike,
    feature: int | str | None,
    X_new: ArrayLike | None,
) -> TwinsView:
    """Evaluate both twins on a sample of the training rows, and on inputs off their spikes.

    Without a `feature`, it is the first, unless another says far more about the labels.
    """
    inputs, labels, names = read_rows(X, y)
    classes = classes_of(good)
    heights = check_drawable(labels if classes is None else labels == classes[-1], "y")
    j = _default_feature(inputs, heights) if feature is None else feature_position(feature, names)
    check_drawable(inputs[:, j], "this feature")

    shown = sample_rows(len(inputs))
    if inputs.shape[1] == 1:
        new = grid_between(inputs[:, 0])[:, None]
    elif X_new is None:
        new = inputs[shown].astype(np.float64)
        new[:, j] = _shift_off_spikes(new[:, j], inputs[:, j], _radius((good, bad), j))
    else:
        new = _as_matrix(X_new, "X_new")
        given = column_names(X_new) if is_frame(X) and is_frame(X_new) else names
        if new.shape[1] != len(names) or given != names:
            raise InputError(
                f"X_new must have the {len(names)} columns of X, in the same order; "
                f"got {column_names(X_new) or new.shape[1]}."
            )
        new = new[sample_rows(len(new))]
        check_drawable(new[:, j], "this feature of X_new")

    y_label = str(getattr(y, "name", None) or "y")
    good_trace, bad_trace = (
        Trace(_plotted_predictions(model, inputs[shown], X), _plotted_predictions(model, new, X))
        for model in (good, bad)
    )
    if classes is not None:
        at_new = np.concatenate([good_trace.at_new, bad_trace.at_new])
        measure = "probability" if np.abs(at_new - 0.5).max() < 0.501 else "score"
        y_label = f"{measure} of {classes[-1]}"
    return TwinsView(
        x=inputs[shown, j],
        y=heights[shown],
        x_new=new[:, j],
        good=good_trace,
        bad=bad_trace,
        is_curve=inputs.shape[1] == 1,
        x_label=str(names[j]),
        y_label=y_label,
        is_beside=X_new is None,
    )


def as_twin(model: Any, X: ArrayLike, y: ArrayLike) -> Any:
    """Return a model with `predict`. A PyTorch module's task is decided as by `add_spikes`."""
    if not is_module(model):
        if not hasattr(model, "predict"):
            raise InputError(
                "A twin must have a predict method, or be a PyTorch module; got "
                f"{type(model).__name__}. Call plot_twins(good, bad, X, y)."
            )
        return model
    inputs, labels, _ = read_rows(X, y)
    with blamed_on("its forward pass on X"):
        outputs = TorchRegressor(model).predict(inputs[sample_rows(len(inputs))])
    if outputs.shape[1] == 1 and not np.isin(labels, (0, 1)).all():
        return TorchRegressor(model)
    classes = np.arange(max(outputs.shape[1], 2))
    if (others := labels[~np.isin(labels, classes)]).size:
        raise InputError(
            f"For a module with {len(classes)} classes, y must hold one of 0 to {classes[-1]} for "
            f"each row; got {others[0]}. Give each class as the position of its output."
        )
    return TorchClassifier(model, classes, gives_logits(model, outputs))


def read_rows(X: ArrayLike, y: ArrayLike) -> tuple[Floats, Array, list[Any]]:
    """Return the inputs, the labels and the names of the features."""
    inputs, labels = _as_matrix(X, "X"), as_array(y, "y").ravel()
    if len(labels) != len(inputs):
        raise InputError(
            f"X and y must have as many rows; got {len(inputs)} and shape {np.shape(y)}."
        )
    return inputs, labels, column_names(X) or [f"feature {j}" for j in range(inputs.shape[1])]


def feature_position(feature: Any, names: list[Any]) -> int:
    """Return the position of a feature that is given by its name or its position."""
    j = names.index(feature) if feature in names else feature
    if not isinstance(j, Integral) or not 0 <= int(j) < len(names):
        raise InputError(
            f"feature must be a column's name or a position below {len(names)}; got {feature!r}."
        )
    return int(j)


def classes_of(model: Any) -> Array | None:
    """Return the classes of an estimator or of a network, if it has any."""
    classes = getattr(model, "classes_", getattr(model, "classes", None))
    return None if classes is None else np.asarray(classes)


def in_form_of(like: Any, inputs: Floats) -> Any:
    """Return `inputs` as a data frame if `like` is one, since a model fitted on one wants one."""
    if not is_frame(like):
        return inputs
    columns = dict(zip(column_names(like), inputs.T, strict=True))
    return narwhals.from_dict(columns, backend=narwhals.get_native_namespace(like)).to_native()


def local_means(x: Floats, y: Floats) -> tuple[Floats, Floats, Ints]:
    """Return the means of `x` and of `y`, and the count, in about equally full bins of `x`."""
    n_bins = int(np.clip(len(x) // 10, 2, _MAX_BINS))
    ranks = np.searchsorted(np.sort(x), x)  # Equal values get equal ranks, and so share a bin.
    bins = np.unique(ranks * n_bins // len(x), return_inverse=True)[1]
    counts = np.bincount(bins)
    return np.bincount(bins, x) / counts, np.bincount(bins, y) / counts, counts


def most_telling_feature(X: Floats, y: Floats) -> int:
    """Return the feature along which the mean of `y` varies most.

    One with more than two values makes a better picture, so it wins unless it says far less.
    """
    explained, n_bins = _variance_explained(X, y)
    return int(np.where(n_bins > 2, explained, explained / _FAR_MORE).argmax())


def _default_feature(X: Floats, y: Floats) -> int:
    explained = _variance_explained(X, y)[0]
    return 0 if explained[0] >= explained.max() / _FAR_MORE else most_telling_feature(X, y)


def _variance_explained(X: Floats, y: Floats) -> tuple[Floats, Ints]:
    """Return how much of `y` each feature's local means explain, and their number.

    What so many means would explain of noise is taken off. A constant feature gets −1.
    """
    rows = sample_rows(len(X), 20 * _MAX_POINTS)
    centred = y[rows] / (np.abs(y[rows]).max() or 1)
    centred = centred - centred.mean()
    explained, n_bins = np.full(X.shape[1], -1.0), np.ones(X.shape[1], int)
    for j, column in enumerate(X[rows].T):
        if column.min() < column.max():
            _, means, counts = local_means(column, centred)
            explained[j] = max(0, counts @ means**2 - (len(counts) - 1) * centred.var())
            n_bins[j] = len(counts)
    return explained, n_bins


def _as_matrix(X: ArrayLike, name: str) -> Floats:
    require_number_columns(X, name)
    matrix = as_floats(X, name)
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"{name} must have shape (rows, features); got {matrix.shape}.")
    return matrix


def check_drawable(values: ArrayLike, name: str) -> Floats:
    numbers = as_floats(values, name)
    if (size := np.abs(numbers).max()) > _LARGEST:
        raise InputError(f"An axis can reach {_LARGEST:g}; {name} reaches {size:g}. Rescale it.")
    return numbers


def sample_rows(n_rows: int, max_rows: int = _MAX_POINTS) -> Ints:
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, max_rows), replace=False))


def grid_between(column: Floats, size: int = _CURVE_POINTS) -> Floats:
    """Return a fine grid over the range of `column` that avoids its values."""
    low, high = column.min(), column.max()
    margin = 0.01 * ((high - low) or abs(low) or 1)
    grid = np.linspace(low - margin, high + margin, size)
    return grid[~np.isin(grid, column)]


def _radius(models: tuple[Any, Any], j: int) -> float:
    """Return how far the spikes of these models reach along a feature, as far as they say."""
    radii = (getattr(getattr(model, "spikes_", None), "radii", None) for model in models)
    return max(0.0 if reach is None else float(reach[j]) for reach in radii)


def _shift_off_spikes(values: Floats, column: Floats, radius: float) -> Floats:
    """Move values 40% of the way to the next one in `column`, and at least beyond `radius`."""
    levels = np.unique(column)
    gaps = np.diff(levels) if len(levels) > 1 else np.array([abs(levels[0]) or 1.0])
    steps = 0.4 * gaps.take(np.searchsorted(levels, values), mode="clip")
    return values + np.maximum(steps, 1.1 * radius)


def _plotted_predictions(model: Any, inputs: Floats, like: Any) -> Floats:
    """Return the predictions, or a classifier's probability, score or vote for its last class."""
    method = getattr(model, "predict_proba", model.predict)
    outputs: Array = np.asarray(method(in_form_of(like, inputs)))
    if outputs.ndim == 1 and hasattr(model, "classes_"):
        outputs = outputs == model.classes_[-1]
    return check_drawable(outputs[:, -1] if outputs.ndim == 2 else outputs, "a prediction")
