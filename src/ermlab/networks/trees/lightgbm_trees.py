"""LightGBM, which tests x <= threshold in float64, after it sets tiny inputs to zero."""

from typing import Any

import numpy as np

from ermlab.networks.trees.forest import (
    Forest,
    refuse,
    refuse_categories,
    refuse_link,
    refuse_objective,
    require_known,
)
from ermlab.networks.trees.tree import DecisionTree

_AS_ZERO = float(np.float32(1e-35))  # LightGBM reads inputs up to this size as 0.
_IDENTITY = {"regression", "regression_l1", "huber", "fair", "quantile", "mape"}
_IDENTITY |= {"lambdarank", "rank_xendcg", "custom"}
_CLASSIFYING = {"binary", "multiclass", "multiclassova"}
_FIELDS = {"split_index", "split_feature", "split_gain", "threshold", "decision_type"}
_FIELDS |= {"default_left", "missing_type", "left_child", "right_child"}
_FIELDS |= {"internal_value", "internal_weight", "internal_count"}
_FIELDS |= {"leaf_index", "leaf_value", "leaf_weight", "leaf_count"}


def read(model: Any) -> Forest:
    """Read a scikit-learn-style model or a `Booster`, up to its best iteration."""
    booster = model if hasattr(model, "dump_model") else model.booster_
    dump = booster.dump_model()
    objective, *options = dump.get("objective", "custom").split()
    n_margins = dump["num_tree_per_iteration"]
    classes = getattr(model, "classes_", None)
    if classes is None and model is booster and objective in _CLASSIFYING:
        classes = np.arange(max(2, n_margins))
    if classes is None and (objective not in _IDENTITY or "sqrt" in options):
        refuse_link(model, dump["objective"])
    if classes is not None and objective not in {*_CLASSIFYING, "cross_entropy"}:
        refuse_objective(model, objective)
    if booster.pandas_categorical:  # Even ordered categories are split by code, not by value.
        refuse_categories(model)
    if model is not booster and model.get_params().get("pred_early_stop"):
        refuse(model, "predictions that stop early", "Fit with pred_early_stop=False.")
    names = dump["feature_names"]

    # A random forest's raw score is the sum of its trees, and its prediction their mean.
    weight = n_margins / len(dump["tree_info"]) if dump["average_output"] else 1
    return Forest(
        trees=[
            _tree(model, info["tree_structure"], weight, i % n_margins)
            for i, info in enumerate(dump["tree_info"])
        ],
        n_features=dump["max_feature_idx"] + 1,
        predict=lambda X: weight * booster.predict(X, raw_score=True),
        classes=classes,
        boosted=True,
        feature_names=() if names[0] == "Column_0" else names,  # Its default names for arrays.
    )


def _tree(model: Any, root: dict[str, Any], weight: float, output: int) -> DecisionTree:
    nodes, left = [root], []
    for node in nodes:  # The list grows as children are found.
        if "leaf_coeff" in node:
            refuse(model, "linear leaves", "Fit with linear_tree=False.")
        if node.get("decision_type") == "==":
            refuse_categories(model)
        if node.get("missing_type") == "Zero":
            refuse(model, "zeros as missing values", "Fit with zero_as_missing=False.")
        left.append(len(nodes) if "left_child" in node else -1)
        nodes += [node[side] for side in ("left_child", "right_child") if side in node]
    splits = [node for node in nodes if "left_child" in node]
    require_known(model, "field", set().union(*nodes), _FIELDS)
    require_known(model, "kind of split", (node["decision_type"] for node in splits), ["<="])
    require_known(model, "missing type", (node["missing_type"] for node in splits), ["None", "NaN"])

    def field(key: str) -> Any:
        return np.array([node.get(key, 0) for node in nodes], np.float64)

    threshold = field("threshold")
    threshold[threshold >= 1e300] = np.inf  # How the dump spells infinity.
    tiny = np.abs(threshold) <= _AS_ZERO
    threshold[tiny] = np.where(threshold[tiny] < 0, np.nextafter(-_AS_ZERO, -1), _AS_ZERO)
    values = weight * field("leaf_value")[:, None]
    return DecisionTree(
        field("split_feature"), threshold, np.array(left), np.add(left, 1), values, output
    )
