"""The PyTorch modules that get spikes."""

from copy import deepcopy
from typing import Any

from ermlab.core.arrays import is_tensor
from ermlab.core.libraries import is_instance
from ermlab.core.torch_models import is_module


def is_trained_module(model: Any) -> bool:
    """Return whether a model is a PyTorch module, and not also an estimator that can be fitted."""
    return is_module(model) or (is_instance(model, "torch", "Module") and not hasattr(model, "fit"))


def copy_module(module: Any) -> Any:
    """Return a deep copy, also of a module that keeps computed tensors, as a pruned one does.

    `deepcopy` refuses a tensor with a history of gradients, so the copy gets its values alone.
    """
    kept = (value for part in module.modules() for value in (*vars(part).values(), *part.buffers()))
    computed = {id(v): v.detach().clone() for v in kept if is_tensor(v) and not v.is_leaf}
    return deepcopy(module, computed)
