"""Whole estimators and networks as plain values and arrays, and back."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ermlab import histograms, interpolation, kernels
from ermlab.core.errors import InputError
from ermlab.core.estimator import Classifier
from ermlab.core.torch_models import is_module
from ermlab.histograms.cells import CellSums
from ermlab.histograms.estimators import Histogram, OnCells
from ermlab.interpolation.base import Interpolator
from ermlab.interpolation.fidelity import Blend
from ermlab.interpolation.wrappers import Wrapper
from ermlab.kernels.ensemble.estimators import KernelEnsemble
from ermlab.kernels.machine import KernelMachine
from ermlab.model_files import ensemble_parts, kernel_parts, parts
from ermlab.model_files.fields import Saved, flag, floats, names, number, whole
from ermlab.networks import ReluNetwork, trees
from ermlab.networks.output_grid import OutputGrid
from ermlab.networks.perceptron_readers import read_perceptron

# The only classes that a file can name.
_ESTIMATORS = {
    name: getattr(package, name)
    for package in (histograms, interpolation, kernels)
    for name in package.__all__
}


def describe(model: Any, *, fitted: bool = True) -> Saved:
    """Return everything that `rebuild` needs."""
    kind = type(model).__name__
    if isinstance(model, ReluNetwork):
        return {"kind": kind, **_describe_network(model)}
    if isinstance(model, FrozenEstimator):
        return {"kind": kind, "estimator": describe(model.estimator)}
    if isinstance(model, str | os.PathLike):
        raise InputError(f"The model comes first, as in save(model, path); got {model!r}.")
    if _ESTIMATORS.get(kind) is not type(model):
        raise InputError(
            f"A model file holds only ermlab's estimators and networks, and no code; got {kind}. "
            + _how_else_to_save(model)
        )
    parameters = {name: _describe_value(v) for name, v in model.get_params(deep=False).items()}
    if parameters.get("class_weight", "") is None:
        del parameters["class_weight"]  # So an ermlab without this argument can open the file.
    state = _describe_state(model) if fitted else None
    return {"kind": kind, "parameters": parameters, "state": state}


def _how_else_to_save(model: Any) -> str:
    try:
        converts = trees.reader_for(model) is not None or read_perceptron(model) is not None
    except NotFittedError:  # It is the argument of a wrapper, which has fitted a copy.
        converts = True
    except InputError:
        converts = False
    if converts:
        return "Save its network instead: save(to_network(model), path)."
    return "Use pickle or joblib.dump instead, and load only files that you trust."


def oldest_format(model: Any) -> int:
    """Return the oldest format version that holds `model`, so that most releases can open it."""
    if isinstance(model, FrozenEstimator):
        return oldest_format(model.estimator)
    if isinstance(model, Wrapper):
        return oldest_format(model.estimator_)
    if isinstance(model, KernelEnsemble):
        return 1 if ensemble_parts.has_only_kernels(model) else 3
    return 2 if isinstance(model, ReluNetwork) and len(model.hidden_widths) != 2 else 1


def rebuild(saved: Saved, *, fitted: bool = True) -> Any:
    """Return the model that `describe` was given."""
    kind = saved["kind"]
    if kind == "ReluNetwork":
        return _rebuild_network(saved)
    if kind == "FrozenEstimator":
        return FrozenEstimator(rebuild(saved["estimator"]))
    if kind not in _ESTIMATORS:
        raise InputError(f"This ermlab knows no model of the kind {kind!r}. Upgrade ermlab.")
    model = _ESTIMATORS[kind](**{k: _rebuild_value(v) for k, v in saved["parameters"].items()})
    if fitted:
        _rebuild_state(model, saved["state"])
    return model


def _describe_value(value: Any) -> Any:
    """Return a constructor's argument in a form that keeps its type."""
    if hasattr(value, "fit") or is_module(value):
        return {"model": describe(value, fitted=False)}
    if callable(value):
        raise InputError(
            f"A model file holds no code, so an argument cannot be a function; got {value!r}. "
            'Use a kernel by name or kernel="precomputed", or pickle the model.'
        )
    if isinstance(value, tuple | list | range):
        items = [_describe_value(item) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, Mapping):
        return {"dict": [list(pair) for pair in value.items()]}
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None  # Its draws are in the fitted state.
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        return np.asarray(value, np.float64)
    return value


def _rebuild_value(saved: Any) -> Any:
    if isinstance(saved, list):
        return [_rebuild_value(item) for item in saved]
    if isinstance(saved, dict):
        if "model" in saved:
            return rebuild(saved["model"], fitted=False)
        if "dict" in saved:
            return dict(saved["dict"])
        return tuple(_rebuild_value(saved["tuple"]))
    return saved


def _describe_state(model: Any) -> Saved:
    check_is_fitted(model)
    columns = getattr(model, "feature_names_in_", None)
    state = {
        "n_features": model.n_features_in_,
        "feature_names": None if columns is None else list(columns),
        "classes": parts.describe_classes(getattr(model, "classes_", None)),
    }
    if isinstance(model, KernelMachine):
        return state | kernel_parts.describe_machine(model)
    if isinstance(model, KernelEnsemble):
        return state | ensemble_parts.describe_ensemble(model)
    if isinstance(model, Interpolator):
        state["spikes"] = parts.describe_spikes(model.spikes_)
        state["spike_radius"] = model.spike_radius_
    if isinstance(model, Wrapper):
        state["estimator"] = describe(model.estimator_)
        state["domain"] = asdict(model.domain_)
        state["blend"], state["feet"] = asdict(model.blend_), model.feet_
    else:
        members = model.members_ if hasattr(model, "members_") else [model.steps_]
        state["histograms"] = [parts.describe_steps(steps) for steps in members]
    if isinstance(model, Histogram):
        state["sums"] = model.cells_.sums
    return state


def _rebuild_state(model: Any, state: Saved) -> None:
    n_features = model.n_features_in_ = whole(state["n_features"], 1)
    n_outputs = 1
    if (columns := names(state["feature_names"], n_features)) is not None:
        model.feature_names_in_ = np.array(columns, object)
    classes = parts.rebuild_classes(state["classes"])
    if (classes is not None) != isinstance(model, Classifier):
        raise ValueError("only a classifier has classes, and it must")
    if classes is not None:
        model.classes_, n_outputs = classes, len(classes)
    if isinstance(model, KernelMachine):
        kernel_parts.rebuild_machine(model, state)
        return
    if isinstance(model, KernelEnsemble):
        ensemble_parts.rebuild_ensemble(model, state)
        return
    if isinstance(model, Interpolator):
        model.spikes_ = parts.rebuild_spikes(state["spikes"], n_features, n_outputs)
        model.spike_radius_ = number(state["spike_radius"], 0)
    if isinstance(model, Wrapper):
        _rebuild_wrapper(model, state)
        return

    cubic = isinstance(model, OnCells)
    members = [
        parts.rebuild_steps(h, n_features, n_outputs, cubic=cubic) for h in state["histograms"]
    ]
    if not members:
        raise ValueError("it holds no histogram")
    if cubic:
        (model.steps_,) = members
    else:
        model.members_ = members
    if isinstance(model, Histogram):
        steps = model.steps_
        sums = floats(state["sums"], len(steps.index), 1 + n_outputs)
        if not sums[:, 0].min() > 0:
            raise ValueError("a cell has no weight")
        model.cells_ = CellSums(steps.partition, steps.index, sums)


def _rebuild_wrapper(model: Wrapper, state: Saved) -> None:
    model.estimator_ = rebuild(state["estimator"])
    model.domain_ = parts.rebuild_domain(state["domain"], model.n_features_in_)
    blend, spikes = state["blend"], model.spikes_
    model.blend_ = Blend(
        number(blend["factor"], -1, 1), number(blend["middle"]), flag(blend["of_probabilities"])
    )
    if (spikes.radii is None) != (state["feet"] is None):
        raise ValueError("only spikes with a radius have feet, and they must")
    model.feet_ = None if spikes.radii is None else floats(state["feet"], *spikes.values.shape)


def _describe_network(net: ReluNetwork) -> Saved:
    optional = {} if net.domain is None else {"domain": asdict(net.domain)}
    return {
        "n_features": net.n_features,
        "feature_names": net.feature_names,
        "classes": parts.describe_classes(net.classes),
        "layers": [parts.describe_layer(layer) for layer in net.layers],
        "grid": asdict(net.grid),
        "tolerance": net.tolerance,
        "n_collisions": net.n_collisions,
        **optional,
    }


def _rebuild_network(saved: Saved) -> ReluNetwork:
    n_features, grid = whole(saved["n_features"], 1), saved["grid"]
    layers = parts.rebuild_layers(saved["layers"], n_features)
    classes = parts.rebuild_classes(saved["classes"])
    if len(layers[-1][1]) != (1 if classes is None else len(classes)):
        raise ValueError("a network must have one output, or one for each class")
    columns = names(saved["feature_names"], n_features)
    return ReluNetwork(
        layers=layers,
        grid=OutputGrid(
            number(grid["step"], math.ulp(0)),
            number(grid["reach"], 0),
            whole(grid["n_terms"], 1),
            flag(grid["exact"]),
        ),
        tolerance=number(saved["tolerance"], 0),
        n_collisions=whole(saved["n_collisions"]),
        classes=classes,
        feature_names=None if columns is None else tuple(columns),
        domain=parts.rebuild_domain(saved["domain"], n_features) if "domain" in saved else None,
    )
