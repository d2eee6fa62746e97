"""scikit-learn's trees, forests and GradientBoosting, which test float32(x) <= threshold."""

import copy
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.validation import check_is_fitted

from ermlab.networks.trees.forest import Forest, refuse, refuse_categories, require_known
from ermlab.networks.trees.tree import DecisionTree, through_float32

AVERAGED = (
    tree.DecisionTreeRegressor,
    tree.DecisionTreeClassifier,
    ensemble.RandomForestRegressor,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.ExtraTreesClassifier,
)
BOOSTED = ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier

_FIELDS = {"left_child", "right_child", "feature", "threshold", "missing_go_to_left", "impurity"}
_FIELDS |= {"n_node_samples", "weighted_n_node_samples", "split_kind", "left_cat_bitset"}
_LEAF, _THRESHOLD = -1, 0  # Values of `split_kind`, which scikit-learn has from version 1.10 on.


def on_numbers(model: Any) -> Any:
    """Return a fitted model as one that takes plain arrays. Refuse it if it has categories."""
    check_is_fitted(model)
    if np.any(getattr(model, "is_categorical_", None)):
        refuse_categories(model)
    unnamed = copy.copy(model)
    vars(unnamed).pop("feature_names_in_", None)
    return unnamed


def read_averaged(model: Any) -> Forest:
    model = on_numbers(model)
    if model.n_outputs_ != 1:
        refuse(model, "several targets", "Fit one model for each.")
    members = getattr(model, "estimators_", [model])
    return Forest(
        trees=[_tree(model, member, 1 / len(members)) for member in members],
        n_features=model.n_features_in_,
        predict=getattr(model, "predict_proba", model.predict),
        classes=getattr(model, "classes_", None),
        boosted=False,
    )


def read_boosted(model: Any) -> Forest:
    model = on_numbers(model)
    if not isinstance(model.init_, str | DummyRegressor | DummyClassifier):
        refuse(model, "an init estimator that is not constant", "Fit with init=None.")
    return Forest(
        trees=[
            _tree(model, member, model.learning_rate, output)
            for (_, output), member in np.ndenumerate(model.estimators_)
        ],
        n_features=model.n_features_in_,
        predict=getattr(model, "decision_function", model.predict),
        classes=getattr(model, "classes_", None),
        boosted=True,
    )


def _tree(model: Any, member: Any, weight: float, first_output: int = 0) -> DecisionTree:
    nodes = member.tree_
    fields = nodes.__getstate__()["nodes"].dtype.names
    require_known(model, "field", fields, _FIELDS)
    if "split_kind" in fields:
        require_known(model, "kind of split", nodes.split_kind.tolist(), (_LEAF, _THRESHOLD))
    return DecisionTree(
        nodes.feature,
        through_float32(nodes.threshold),
        nodes.children_left,
        nodes.children_right,
        weight * nodes.value[:, 0],
        first_output,
    )
