"""Other libraries' trees as sums of boxes. Each library has one reader."""

from collections.abc import Callable
from typing import Any

from ermlab.networks.trees import hist_boosting, lightgbm_trees, sklearn_trees, xgboost_trees
from ermlab.networks.trees.forest import Forest, as_box_sum

__all__ = ["as_box_sum", "reader_for"]


def reader_for(model: Any) -> Callable[[Any], Forest] | None:
    """Return the function that reads the trees of `model`, if there is one."""
    if isinstance(model, sklearn_trees.AVERAGED):
        return sklearn_trees.read_averaged
    if isinstance(model, sklearn_trees.BOOSTED):
        return sklearn_trees.read_boosted
    if isinstance(model, hist_boosting.MODELS):
        return hist_boosting.read
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if "lightgbm" in libraries:
        return lightgbm_trees.read
    if "xgboost" in libraries:
        return xgboost_trees.read
    return None
