"""What a model knows of its input columns: their names, and which of them are categories."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from ermlab.core.labels import label_key
from ermlab.core.libraries import is_instance
from ermlab.core.predictors import Predictor

# Where scikit-learn's meta-estimators keep the models that they pass their rows on to.
_INNER = "calibrated_classifiers_", "estimators_", "regressor_", "estimator_"
_INNER_UNFITTED = "estimators", "regressor", "estimator"


def receivers(model: Any) -> Iterator[Any]:
    """Yield a model, and all inside it that get the rows as they were passed."""
    yield model
    for inner in _delegates(model):
        yield from receivers(inner)


def feature_names(model: Any) -> list[str]:
    """Return the columns that a fitted model reads, in its order, if they had names."""
    names: Any = ()
    if not isinstance(model, Pipeline | FrozenEstimator) and not hasattr(model, "best_estimator_"):
        names = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    names = list(map(str, () if names is None else names))
    made_up = [name.removeprefix("Column_") for name in names]  # LightGBM's, for a matrix.
    if made_up != list(map(str, range(len(names)))):
        return _not_dropped(model, names) if type(model) is ColumnTransformer else names
    return list(dict.fromkeys(name for inner in _delegates(model) for name in feature_names(inner)))


def states_its_inputs(model: Any) -> bool:
    """Return whether a fitted model would have recorded the names of its columns, had they any."""
    marks = "n_features_in_", "feature_names_"
    return any(getattr(part, mark, None) is not None for part in receivers(model) for mark in marks)


def columns_named_in(model: Any, names: Sequence[Any]) -> dict[str, Any]:
    """Return for each name of a fitted model the one of `names` that it stands for, if any.

    LightGBM writes blanks as underscores.
    """
    own = {re.sub(r"\s", "_", str(name)): name for name in names} | {str(n): n for n in names}
    return {name: own.get(name) for name in feature_names(model)}


def needs_category_dtype(model: Any) -> bool:
    """Return whether a model takes text only in pandas' category dtype."""
    libraries = "lightgbm.", "xgboost."
    return any(type(part).__module__.startswith(libraries) for part in receivers(model))


def category_levels(model: Any, values: Sequence[Sequence[Any]]) -> dict[int, Sequence[Any]]:
    """Return the levels of each column that a fitted booster had in pandas' category dtype.

    `values` are the distinct ones of each column in the training table. Keys are positions.
    """
    levels: dict[int, Sequence[Any]] = {}
    for part in receivers(model):
        booster = getattr(part, "booster_", part)
        with suppress(AttributeError):  # So is a NotFittedError.
            booster = part.get_booster()
        if is_instance(booster, "lightgbm", "Booster"):
            levels |= _lightgbm_levels(booster, values)
        elif is_instance(booster, "xgboost", "Booster"):
            levels |= _xgboost_levels(booster, values)
    return levels


def _delegates(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        return [step for _, step in model.steps if hasattr(step, "fit")][:1]
    if isinstance(model, FeatureUnion):
        return [part for _, part in model.transformer_list]
    if isinstance(model, FrozenEstimator | Predictor):
        return [] if model.estimator is None else [model.estimator]
    # What another library's wrapper does to the rows is not known.
    is_known = type(model).__module__.startswith("sklearn.")
    names = "best_estimator_", *(_INNER + _INNER_UNFITTED if is_known else ())
    inner: Any = next((own for n in names if (own := getattr(model, n, None)) is not None), [])
    parts = inner if isinstance(inner, list) else [inner]
    return [part[1] if isinstance(part, tuple) else part for part in parts]


def _not_dropped(transformer: Any, names: list[str]) -> list[str]:
    """A `ColumnTransformer` that was fitted on a frame does without the columns that it drops."""
    used: set[str] = set()
    for _, part, columns in transformer.transformers_:
        if isinstance(columns, slice):
            return names
        if part != "drop" and len(chosen := np.atleast_1d(columns)):
            used.update(np.array(names)[chosen] if chosen.dtype.kind in "biu" else chosen)
    return [name for name in names if name in used] if used <= set(names) else names


def _lightgbm_levels(booster: Any, values: Sequence[Sequence[Any]]) -> dict[int, Sequence[Any]]:
    """LightGBM lists the levels in the order of the columns, but not whose they are."""
    lists = booster.pandas_categorical or []
    marked = booster.params.get("categorical_column", booster.params.get("categorical_feature"))
    positions = [
        j for j, own in enumerate(values) if j in (marked or ()) or str in map(type, own[:1])
    ]
    if len(positions) != len(lists):  # Ordered categories are not marked, and plain codes may be.
        keys, positions = [set(map(label_key, own)) for own in values], []
        for k, known in enumerate({*map(label_key, levels)} for levels in lists):
            free = range(positions[-1] + 1 if positions else 0, len(keys) - len(lists) + k + 1)
            overlap = {j: len(keys[j] & known) / len(keys[j] | known) for j in free}
            positions.append(max(free, key=overlap.__getitem__))
    return dict(zip(positions, lists, strict=True))


def _xgboost_levels(booster: Any, values: Sequence[Sequence[Any]]) -> dict[int, Sequence[Any]]:
    stored: Mapping[int, Any] = {}
    with suppress(AttributeError, ImportError):  # It takes XGBoost 3.1, and pyarrow.
        columns = enumerate(booster.get_categories(export_to_arrow=True).to_arrow())
        stored = {j: own.to_numpy(zero_copy_only=False) for j, (_, own) in columns if own}
    kinds = enumerate(booster.feature_types or ())
    return {j: stored.get(j, values[j]) for j, kind in kinds if kind == "c"}
