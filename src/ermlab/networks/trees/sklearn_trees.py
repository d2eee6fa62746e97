"""scikit-learn's trees, forests and GradientBoosting, which test float32(x) <= threshold."""

from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.validation import check_is_fitted

from ermlab.networks.trees.forest import Forest, refuse
from ermlab.networks.trees.tree import Tree, through_float32

AVERAGED = (
    tree.DecisionTreeRegressor,
    tree.DecisionTreeClassifier,
    ensemble.RandomForestRegressor,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.ExtraTreesClassifier,
)
BOOSTED = ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier


def read_averaged(model: Any) -> Forest:
    check_is_fitted(model)
    if model.n_outputs_ != 1:
        refuse(model, "several targets", "Fit one model for each.")
    members = getattr(model, "estimators_", [model])
    return Forest(
        trees=[_tree(member, 1 / len(members)) for member in members],
        n_features=model.n_features_in_,
        predict=getattr(model, "predict_proba", model.predict),
        classes=getattr(model, "classes_", None),
        boosted=False,
    )


def read_boosted(model: Any) -> Forest:
    check_is_fitted(model)
    if not isinstance(model.init_, str | DummyRegressor | DummyClassifier):
        refuse(model, "an init estimator that is not constant", "Fit with init=None.")
    return Forest(
        trees=[
            _tree(member, model.learning_rate, output)
            for (_, output), member in np.ndenumerate(model.estimators_)
        ],
        n_features=model.n_features_in_,
        predict=getattr(model, "decision_function", model.predict),
        classes=getattr(model, "classes_", None),
        boosted=True,
    )


def _tree(member: Any, weight: float, first_output: int = 0) -> Tree:
    nodes = member.tree_
    return Tree(
        nodes.feature,
        through_float32(nodes.threshold),
        nodes.children_left,
        nodes.children_right,
        weight * nodes.value[:, 0],
        first_output,
    )
