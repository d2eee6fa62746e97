"""The fitted state of a kernel ensemble as plain values and arrays, and back."""

from dataclasses import asdict, replace

import numpy as np

from ermlab.core.arrays import Floats
from ermlab.kernels.ensemble.estimators import KernelEnsemble
from ermlab.kernels.ensemble.inputs import FeatureMap
from ermlab.kernels.ensemble.intervals import Calibration, ErrorScale
from ermlab.kernels.ensemble.models import Classification, Regression
from ermlab.kernels.ensemble.probabilities import Link
from ermlab.kernels.ensemble.rows import FIRST_CATEGORY
from ermlab.kernels.ensemble.targets import ClassTargets, NumberTargets
from ermlab.kernels.ensemble.warps import N_GAPS
from ermlab.model_files.ensemble_machines import (
    Signature,
    describe_machine,
    rebuild_machine,
    rebuild_quantiles,
)
from ermlab.model_files.fields import Saved, flag, floats, names, number, positive, whole
from ermlab.tables.encoding import Encoder, NumberEncoder, TextEncoder
from ermlab.tables.schema import Schema

_FORMATS = "decimal_commas", "percentages", "currencies"
# What format version 1 lacks, with the values that change nothing.
_VERSION_1: Saved = dict.fromkeys(["indicators", "sample", "least", "others"])
_VERSION_1 |= {"n_huge_labels": 0, "kernel_weight": 1.0}


def has_only_kernels(model: KernelEnsemble) -> bool:
    """Return whether the model was fitted by ermlab 0.2.0, so that format version 1 holds it."""
    return model.features_.indicators is None


def describe_ensemble(model: KernelEnsemble) -> Saved:
    fitted, features, schema = model.model_, model.features_, model.features_.schema.to_dict()
    saved = {
        "encoder": {key: schema[key] for key in ("columns", "left_out")},
        "indicators": features.indicators and _describe_indicators(features.indicators),
        **{key: schema[key] for key in _FORMATS},
        "other_names": features.other_names,
        "knots": features.quantiles.knots,
        "targets": asdict(fitted.targets),
        "blend": describe_machine(fitted.blend),
        "sample": fitted.sample,
    }
    if isinstance(fitted, Classification):
        return saved | {
            "link": asdict(fitted.link),
            "class_weights": fitted.class_weights,
            "kernel_weight": fitted.kernel_weight,
            "others": describe_machine(fitted.others),
        }
    return saved | {
        "unseen": None if fitted.unseen is fitted.blend else describe_machine(fitted.unseen),
        "calibration": asdict(fitted.calibration),
        "least": fitted.least,
        "n_huge_labels": fitted.n_huge_labels,
    }


def rebuild_ensemble(model: KernelEnsemble, saved: Saved) -> None:
    saved = saved if "indicators" in saved else _VERSION_1 | saved
    model.features_ = features = _rebuild_features(model, saved)
    codes = [FIRST_CATEGORY + len(column.categories) - 1 for column in features.coded]
    largest = np.array([N_GAPS] * len(features.quantiles.knots) + codes)
    if (sample := saved["sample"]) is not None:
        floats(sample, None, len(largest), dtypes=[np.float32])
        if sample.min() < 0 or (sample > largest).any():
            raise ValueError("the sample holds what is no position")
    if hasattr(model, "classes_"):
        n_classes = len(model.classes_)
        signature = Signature(largest, 1 if n_classes == 2 else n_classes)
        model.model_ = _rebuild_classification(saved, signature, n_classes, sample)
    else:
        model.model_ = _rebuild_regression(saved, Signature(largest, 1), sample)


def _describe_indicators(encoder: Encoder) -> Saved:
    return {c.name: list(c.categories) for c in encoder.columns if isinstance(c, TextEncoder)}


def _rebuild_features(model: KernelEnsemble, saved: Saved) -> FeatureMap:
    formats = {key: saved[key] for key in _FORMATS if saved.get(key)}
    schema = Schema.from_dict({"target": "", **saved["encoder"], **formats})
    encoder, indicators = schema.encoder, None
    if not encoder.columns or not {c.name for c in encoder.columns} <= set(model.column_names()):
        raise ValueError("the encoder's columns are not the model's")
    for column in encoder.columns:
        if isinstance(column, NumberEncoder):
            number(column.fill)
            flag(column.marks_gaps)
        else:
            names(list(column.categories), len(column.categories))
    if (common := saved["indicators"]) is not None:
        columns = (
            _with_categories(c, common[c.name]) if isinstance(c, TextEncoder) else c
            for c in encoder.columns
        )
        indicators = replace(encoder, columns=tuple(columns))
    names(list(schema.percentages), len(schema.percentages))
    other_names = names(saved.get("other_names"), model.n_features_in_)
    return FeatureMap(
        encoder,
        rebuild_quantiles(saved["knots"], len((indicators or encoder).inputs)),
        None if other_names is None else tuple(other_names),
        **{key: getattr(schema, key) for key in _FORMATS},
        indicators=indicators,
    )


def _with_categories(column: TextEncoder, categories: list[str]) -> TextEncoder:
    if not categories or not set(categories) <= set(column.categories):
        raise ValueError(f"the indicators of {column.name!r} are not among its categories")
    return column.with_only(categories)


def _rebuild_regression(saved: Saved, signature: Signature, sample: Floats | None) -> Regression:
    blend = unseen = rebuild_machine(saved["blend"], signature)
    if saved["unseen"] is not None:
        unseen = rebuild_machine(saved["unseen"], signature)
    targets, scale = saved["targets"], saved["calibration"]["scale"]
    sizes, scores = positive(scale["sizes"], None), saved["calibration"]["scores"]
    if scores.ndim != 1 or scores.dtype != np.float64 or not (scores == np.sort(scores)).all():
        raise ValueError("the calibration scores are out of order")
    return Regression(
        NumberTargets(number(targets["origin"]), number(targets["unit"], 0)),
        blend,
        unseen,
        Calibration(ErrorScale(floats(scale["predictions"], len(sizes)), sizes), scores),
        None if saved["least"] is None else number(saved["least"]),
        whole(saved["n_huge_labels"]),
        sample,
    )


def _rebuild_classification(
    saved: Saved, signature: Signature, n_classes: int, sample: Floats | None
) -> Classification:
    link, weights = saved["link"], floats(saved["class_weights"], n_classes)
    positive(weights[weights != 0], None)
    floor = number(link["floor"], 0, 1 / n_classes)
    return Classification(
        ClassTargets(positive(saved["targets"]["shares"], n_classes)),
        rebuild_machine(saved["blend"], signature),
        Link(floats(link["slopes"], 2), floats(link["biases"], n_classes), floor),
        weights,
        number(saved["kernel_weight"], 0, 1),
        None if saved["others"] is None else rebuild_machine(saved["others"], signature),
        sample,
    )
