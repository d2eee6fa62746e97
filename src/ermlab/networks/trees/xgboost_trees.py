"""XGBoost, which tests float32(x) < threshold, and adds its trees in float32."""

import json
from typing import Any

import numpy as np

from ermlab.core.arrays import Array
from ermlab.networks.trees.forest import (
    Forest,
    refuse,
    refuse_categories,
    refuse_link,
    refuse_objective,
    require_known,
)
from ermlab.networks.trees.tree import DecisionTree, through_float32

_IDENTITY = {"reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror"}
_IDENTITY |= {"reg:absoluteerror", "reg:quantileerror", "rank:pairwise", "rank:ndcg", "rank:map"}
_CLASSIFYING = {"binary:logistic", "binary:hinge", "multi:softprob", "multi:softmax"}
_FIELDS = {"id", "tree_param", "parents", "left_children", "right_children", "default_left"}
_FIELDS |= {"split_type", "split_indices", "split_conditions", "base_weights", "loss_changes"}
_FIELDS |= {"sum_hessian", "categories", "categories_nodes", "categories_segments"}
_FIELDS |= {"categories_sizes"}
_THRESHOLD, _CATEGORIES = 0, 1  # Values of `split_type`.


def read(model: Any) -> Forest:
    """Read a scikit-learn-style model, up to its best iteration, or a whole `Booster`."""
    import xgboost  # It is installed, since `model` came from it.

    booster = model if isinstance(model, xgboost.Booster) else model.get_booster()
    if json.loads(booster.save_config())["learner"]["gradient_booster"]["name"] == "gblinear":
        refuse(model, "the linear booster", 'Fit with booster="gbtree".')
    names = booster.feature_names
    if model is not booster and booster.attr("best_iteration") is not None:
        booster = booster[: booster.best_iteration + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    sizes, objective = learner["learner_model_param"], learner["objective"]["name"]
    if int(sizes["num_target"]) > 1:
        refuse(model, "several targets", "Fit one model for each.")
    if getattr(model, "missing", None) is not None and not np.isnan(model.missing):
        refuse(model, f"{model.missing} as the missing value", "Fit with missing=numpy.nan.")

    classes = getattr(model, "classes_", None)
    if model is booster and objective in _CLASSIFYING:
        classes = np.arange(max(2, int(sizes["num_class"])))
    if classes is None and objective not in _IDENTITY:
        refuse_link(model, objective)
    if classes is not None and objective not in _CLASSIFYING:
        refuse_objective(model, objective)

    def margins(X: Any) -> Array:
        rows = X if isinstance(X, xgboost.DMatrix) else xgboost.DMatrix(X)
        return booster.predict(rows, output_margin=True, validate_features=False)

    boosting = learner["gradient_booster"]
    stored = boosting.get("gbtree", boosting)["model"]
    weights = boosting.get("weight_drop", stored.get("weight_drop", [1] * len(stored["trees"])))
    return Forest(
        trees=[
            _tree(model, *parts)
            for parts in zip(stored["trees"], weights, stored["tree_info"], strict=True)
        ],
        n_features=int(sizes["num_feature"]),
        predict=margins,
        classes=classes,
        boosted=True,
        feature_names=names,
        precision=np.float32,
        depends_on_sparsity=any(map(_parts_zero_from_missing, stored["trees"])),
    )


def _parts_zero_from_missing(nodes: dict[str, Any]) -> bool:
    """Return whether some split sends 0 one way, and a missing value the other."""
    differs = (np.array(nodes["split_conditions"]) > 0) != np.array(nodes["default_left"], bool)
    return bool(differs[np.array(nodes["left_children"]) >= 0].any())


def _tree(model: Any, nodes: dict[str, Any], weight: float, output: int) -> DecisionTree:
    if _CATEGORIES in nodes["split_type"]:
        refuse_categories(model)
    if int(nodes["tree_param"]["size_leaf_vector"]) > 1:
        refuse(model, "leaves that hold vectors", 'Fit with multi_strategy="one_output_per_tree".')
    require_known(model, "field", nodes, _FIELDS)
    require_known(model, "kind of split", nodes["split_type"], [_THRESHOLD])
    numbers = np.array(nodes["split_conditions"], np.float32)  # A threshold, or a leaf's value.
    return DecisionTree(
        nodes["split_indices"],
        through_float32(np.nextafter(numbers, np.float32(-np.inf))),
        nodes["left_children"],
        nodes["right_children"],
        weight * numbers.astype(np.float64)[:, None],
        output,
    )
