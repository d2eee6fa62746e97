"""Fitted models of libraries that do not follow scikit-learn's conventions."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np

from ermlab.core.arrays import as_array
from ermlab.core.errors import InputError
from ermlab.core.frames import is_frame
from ermlab.core.onnx_models import open_onnx, read_session
from ermlab.core.predictors import Predictor
from ermlab.core.task import Output

# The objectives of LightGBM, XGBoost and CatBoost whose predictions are not plain numbers.
_OBJECTIVES = {
    r"binary:logitraw": Output.SCORES,
    r"binary:hinge|multi:softmax|rank.*|lambdarank|custom|none|": Output.ANYTHING,
    r"binary.*|multi(class.*|:.*)|reg:logistic|cross_?entropy|logloss": Output.PROBABILITIES,
}


def is_instance(model: Any, library: str, name: str) -> bool:
    """Return whether a model is of a library's class, without importing the library."""
    kinds = ((kind.__module__.partition(".")[0], kind.__name__) for kind in type(model).__mro__)
    return (library, name) in kinds


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def adapted(model: Any) -> Any:
    """Return a `Predictor` for a model that needs one, and any other model as it is."""
    if isinstance(model, str | os.PathLike) and is_onnx(Path(model)):
        return open_onnx(Path(model).expanduser())
    if is_instance(model, "torch", "ExportedProgram"):
        return model.module()
    for (library, name), read in _READERS.items():
        if is_instance(model, library, name):
            return read(model)
    is_other = isinstance(model, type) or is_instance(model, "torch", "Module")
    if callable(model) and not is_other and not hasattr(model, "predict"):
        return Predictor(f"the function {getattr(model, '__name__', type(model).__name__)}", model)
    return model


def _gives(objective: str) -> Output:
    found = (kind for names, kind in _OBJECTIVES.items() if re.fullmatch(names, objective.lower()))
    return next(found, Output.NUMBERS)


def _lightgbm(booster: Any) -> Predictor:
    gives = _gives(booster.dump_model(num_iteration=1).get("objective", "").partition(" ")[0])
    names, width = booster.feature_name(), booster.num_feature()
    return Predictor("a LightGBM Booster", booster.predict, gives, names, width, estimator=booster)


def _xgboost(booster: Any) -> Predictor:
    import xgboost

    def predict(X: Any) -> Any:
        if not isinstance(X, xgboost.DMatrix):
            names = None if is_frame(X) else booster.feature_names
            X = xgboost.DMatrix(X, feature_names=names, enable_categorical=True)
        return booster.predict(X)

    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    gives, names, width = _gives(objective), booster.feature_names or (), booster.num_features()
    return Predictor("an XGBoost Booster", predict, gives, names, width, estimator=booster)


def _catboost(model: Any) -> Any:
    """The base class, which `catboost.train` returns, predicts raw margins by default."""
    if type(model).__name__ != "CatBoost" or not model.is_fitted() or not len(model.classes_):
        return model
    return Predictor(
        "CatBoost",
        lambda X: model.predict(X, prediction_type="Probability"),
        Output.PROBABILITIES,
        model.feature_names_,
        len(model.feature_names_),
        model.classes_.tolist(),
    )


def _statsmodels(results: Any) -> Predictor:
    model, name = results.model, type(results.model).__name__
    kinds = "BinaryModel", "OrderedModel", "Binomial"
    parts = model, getattr(model, "family", None)
    is_classifier = any(is_instance(part, "statsmodels", kind) for part in parts for kind in kinds)
    gives = Output.PROBABILITIES if is_classifier else Output.NUMBERS
    classes = _statsmodels_classes(model) if is_classifier else ()
    formula = getattr(model, "formula", None)
    if any(getattr(model, part, None) is not None for part in ("exposure", "offset")):
        raise InputError(
            f"This {name} was fitted with an exposure or an offset, which is no part of its "
            "inputs. Pass a function in its place, like lambda X: fit.predict(X, exposure=X.years)."
        )
    outcome = str(formula or "").partition("~")[0].strip()
    if not is_classifier and not re.fullmatch(r"[\w.]*|Q\(.*\)|`.*`", outcome):
        raise InputError(
            f"This {name} predicts {outcome}, which is no column. Pass a function that returns the "
            "target itself in its place, like lambda X: np.exp(fit.predict(X))."
        )
    if formula:
        terms, frame = str(formula).partition("~")[2], getattr(model.data, "frame", None)
        known = () if frame is None or re.search(r"(?<!\w)\.(?!\w)", terms) else map(str, frame)
        names = [n for n in known if re.search(rf"(?<![\w.]){re.escape(n)}(?!\w)", terms)]
        return Predictor(name, lambda X: results.predict(as_pandas(X)), gives, names, None, classes)

    width, position = len(results.params) - getattr(model, "k_extra", 0), model.data.const_idx

    def predict(X: Any) -> Any:
        rows = as_array(X, "X").astype(float)
        rows = rows.reshape(len(rows), -1)
        if position is not None and rows.shape[1] == width - 1:  # As `add_constant` does.
            constant = 1.0 if model.exog is None else model.exog[0, position]
            rows = np.insert(rows, position, constant, axis=1)
        return results.predict(rows)

    if isinstance(getattr(model.data, "orig_exog", None), np.ndarray):
        return Predictor(name, predict, gives, (), width, classes)
    recorded = (model.exog_names or ())[:width]  # They may have gone with `remove_data`.
    names = [str(own) for j, own in enumerate(recorded) if j != position]
    return Predictor(name, predict, gives, names, None, classes)


def _statsmodels_classes(model: Any) -> list[Any]:
    """A formula makes a column such as y[no] for each class, and a binomial GLM fits the first."""
    if is_instance(model, "statsmodels", "OrderedModel"):
        return list(model.labels)
    if is_instance(model, "statsmodels", "MultinomialModel"):
        return [re.sub(r"^.*?\[(.*)\]$", r"\1", str(own)) for own in model._ynames_map.values()]
    levels = [re.fullmatch(r".*?\[(.*)\]", str(own)) for own in np.ravel(model.endog_names)]
    return [level[1] for level in levels[::-1] if level] if len(levels) == 2 else []


def as_pandas(X: Any) -> Any:
    """Return any data frame as one of pandas. The libraries' own converters need pyarrow."""
    import pandas

    if not is_frame(X) or isinstance(X, pandas.DataFrame):
        return X
    frame = nw.from_native(X, eager_only=True)
    return pandas.DataFrame({name: frame[name].to_numpy() for name in frame.columns})


_READERS: dict[tuple[str, str], Callable[[Any], Any]] = {
    ("lightgbm", "Booster"): _lightgbm,
    ("xgboost", "Booster"): _xgboost,
    ("catboost", "CatBoost"): _catboost,
    ("statsmodels", "ResultsWrapper"): _statsmodels,
    ("statsmodels", "Results"): _statsmodels,
    ("onnxruntime", "InferenceSession"): read_session,
}
