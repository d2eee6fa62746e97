"""scikit-learn's HistGradientBoosting, which tests x <= threshold in float64.

It shows its trees only through private attributes, and this is the one place that reads them.
If they change, either reading fails here or the comparison with `predict` does.
"""

from typing import Any

import numpy as np
import sklearn
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from ermlab.core.errors import InputError
from ermlab.networks.trees.forest import Forest, refuse_link, require_known
from ermlab.networks.trees.sklearn_trees import on_numbers
from ermlab.networks.trees.tree import DecisionTree

MODELS = HistGradientBoostingRegressor, HistGradientBoostingClassifier

_FIELDS = {"left", "right", "is_leaf", "value", "feature_idx", "num_threshold", "bin_threshold"}
_FIELDS |= {"missing_go_to_left", "is_categorical", "bitset_idx", "count", "gain", "depth"}


def read(model: Any) -> Forest:
    model = on_numbers(model)
    if model.loss in ("poisson", "gamma"):
        refuse_link(model, model.loss)
    try:
        nodes = np.concatenate([tree.nodes for step in model._predictors for tree in step])
        fields, kinds = nodes.dtype.names or (), nodes["is_categorical"].tolist()
        trees = [
            _tree(predictor.nodes, output)
            for iteration in model._predictors
            for output, predictor in enumerate(iteration)
        ]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The trees of {type(model).__name__} cannot be read in scikit-learn "
            f"{sklearn.__version__} ({error}). Use another version, or GradientBoosting."
        ) from error
    require_known(model, "field", fields, _FIELDS)
    require_known(model, "kind of split", kinds, [0])
    return Forest(
        trees=trees,
        n_features=model.n_features_in_,
        predict=getattr(model, "decision_function", model.predict),
        classes=getattr(model, "classes_", None),
        boosted=True,
    )


def _tree(nodes: Any, output: int) -> DecisionTree:
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp))
    values = nodes["value"][:, None]
    return DecisionTree(
        nodes["feature_idx"], nodes["num_threshold"], left, nodes["right"], values, output
    )
