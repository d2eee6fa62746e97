"""The fitted state of a kernel ensemble as plain values and arrays, and back."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.kernels.ensemble.blend import Blend
from ermlab.kernels.ensemble.cells import Tree
from ermlab.kernels.ensemble.estimators import KernelEnsemble
from ermlab.kernels.ensemble.inputs import FeatureMap
from ermlab.kernels.ensemble.intervals import Calibration, ErrorScale
from ermlab.kernels.ensemble.machines import LocalMachine
from ermlab.kernels.ensemble.models import Classification, Regression
from ermlab.kernels.ensemble.pairs import SHAPES
from ermlab.kernels.ensemble.probabilities import Link
from ermlab.kernels.ensemble.targets import ClassTargets, NumberTargets
from ermlab.kernels.ensemble.warps import N_GAPS, Quantiles, WarpedKernel
from ermlab.model_files.fields import Saved, flag, floats, integers, names, number
from ermlab.tables.encoding import NumberEncoder
from ermlab.tables.schema import Schema

_SINGLE = (np.float32,)
_FORMATS = "decimal_commas", "percentages", "currencies"


def describe_ensemble(model: KernelEnsemble) -> Saved:
    fitted, schema = model.model_, model.features_.schema.to_dict()
    saved = {
        "encoder": {key: schema[key] for key in ("columns", "left_out")},
        **{key: schema[key] for key in _FORMATS},
        "other_names": model.features_.other_names,
        "knots": model.features_.quantiles.knots,
        "targets": asdict(fitted.targets),
        "blend": _describe_blend(fitted.blend),
    }
    if isinstance(fitted, Classification):
        return saved | {"link": asdict(fitted.link), "class_weights": fitted.class_weights}
    unseen = None if fitted.unseen is fitted.blend else _describe_blend(fitted.unseen)
    return saved | {"unseen": unseen, "calibration": asdict(fitted.calibration)}


def rebuild_ensemble(model: KernelEnsemble, saved: Saved) -> None:
    formats = {key: saved[key] for key in _FORMATS if saved.get(key)}
    schema = Schema.from_dict({"target": "", **saved["encoder"], **formats})
    encoder = schema.encoder
    if not encoder.columns or not {c.name for c in encoder.columns} <= set(model.column_names()):
        raise ValueError("the encoder's columns are not the model's")
    for column in encoder.columns:
        if isinstance(column, NumberEncoder):
            number(column.fill)
            flag(column.marks_gaps)
        else:
            names(list(column.categories), len(column.categories))
    knots = floats(saved["knots"], len(encoder.inputs), N_GAPS + 1)
    if (knots[:, 1:] < knots[:, :-1]).any():
        raise ValueError("the quantiles are out of order")
    names(list(schema.percentages), len(schema.percentages))
    other_names = names(saved.get("other_names"), model.n_features_in_)
    model.features_ = FeatureMap(
        encoder,
        Quantiles(knots),
        None if other_names is None else tuple(other_names),
        **{key: getattr(schema, key) for key in _FORMATS},
    )
    if hasattr(model, "classes_"):
        model.model_ = _rebuild_classification(saved, len(knots), len(model.classes_))
    else:
        model.model_ = _rebuild_regression(saved, len(knots))


def _rebuild_regression(saved: Saved, n_inputs: int) -> Regression:
    blend = unseen = _rebuild_blend(saved["blend"], n_inputs, 1)
    if saved["unseen"] is not None:
        unseen = _rebuild_blend(saved["unseen"], n_inputs, 1)
    targets, scale = saved["targets"], saved["calibration"]["scale"]
    sizes, scores = _positive(scale["sizes"], None), saved["calibration"]["scores"]
    if scores.ndim != 1 or scores.dtype != np.float64 or not (scores == np.sort(scores)).all():
        raise ValueError("the calibration scores are out of order")
    return Regression(
        NumberTargets(number(targets["origin"]), number(targets["unit"], 0)),
        blend,
        unseen,
        Calibration(ErrorScale(floats(scale["predictions"], len(sizes)), sizes), scores),
    )


def _rebuild_classification(saved: Saved, n_inputs: int, n_classes: int) -> Classification:
    link, weights = saved["link"], floats(saved["class_weights"], n_classes)
    _positive(weights[weights != 0], None)
    floor = number(link["floor"], 0, 1 / n_classes)
    return Classification(
        ClassTargets(_positive(saved["targets"]["shares"], n_classes)),
        _rebuild_blend(saved["blend"], n_inputs, 1 if n_classes == 2 else n_classes),
        Link(floats(link["slopes"], 2), floats(link["biases"], n_classes), floor),
        weights,
    )


def _describe_blend(blend: Blend) -> Saved:
    machines = [
        _shallow(machine) | {"kernel": _shallow(machine.kernel), "tree": _shallow(machine.tree)}
        for machine in blend.machines
    ]
    return {"machines": machines, "weights": blend.weights}


def _shallow(value: Any) -> Saved:
    """Like `asdict`, but without copies of the arrays, which are as large as the table."""
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _rebuild_blend(saved: Saved, n_inputs: int, n_outputs: int) -> Blend:
    machines = tuple(_rebuild_machine(part, n_inputs, n_outputs) for part in saved["machines"])
    return Blend(machines, _positive(saved["weights"], len(machines)))


def _rebuild_machine(saved: Saved, n_inputs: int, n_outputs: int) -> LocalMachine:
    """Check every shape and index, since the compiled loops do not."""
    kernel, tree = saved["kernel"], saved["tree"]
    if kernel["name"] not in SHAPES:
        raise ValueError(f"{kernel['name']!r} is no kernel")
    levels = floats(kernel["levels"], n_inputs, N_GAPS + 1)
    mixing = None if kernel["mixing"] is None else floats(kernel["mixing"], n_inputs, n_inputs)
    thresholds = floats(tree["thresholds"], None)
    centres = floats(saved["centres"], None, n_inputs, dtypes=_SINGLE)
    windows = integers(saved["windows"], len(thresholds) + 1, None)
    if windows.max() >= len(centres):
        raise ValueError("a window holds a row that is no centre")
    shape = len(windows), n_outputs, windows.shape[1]
    return LocalMachine(
        WarpedKernel(kernel["name"], levels, mixing, number(kernel["ridge"], 0)),
        Tree(floats(tree["directions"], len(thresholds), n_inputs), thresholds),
        centres,
        windows,
        floats(saved["coefficients"], *shape, dtypes=_SINGLE),
    )


def _positive(array: Floats, length: int | None) -> Floats:
    if not floats(array, length).size or array.min() <= 0:
        raise ValueError("an array stands in place of positive numbers")
    return array
