"""The twins of any PyTorch module."""

from typing import Any

from ermlab.core.task import Task
from ermlab.core.validation import check_number


def add_spikes(
    module: Any,
    X: Any,
    y: Any,
    *,
    fidelity: float = 1.0,
    task: str | None = None,
    y_range: tuple[float, float] | None = None,
) -> Any:
    """Return a `torch.nn.Module` that fits the training rows exactly, and is `module` elsewhere.

    It holds a copy of `module` in eval mode, and puts a spike on each distinct training input
    (Mücke and Steinwart, Proposition 2.7). A spike is one point: an input must equal the training
    input in every number. There the output is the label or, if rows contradict each other, their
    mean or their class frequencies. A classifier's outputs keep their form: logits,
    log-probabilities or probabilities, with −100 for log 0. They count as probabilities if they are
    such on the first 256 rows, unless the module is a `Sequential` that ends in a `Linear`.

    The result works with ``.to()`` and `certify`. If a lower precision merges training inputs, the
    first keeps its spike. To load its `state_dict`, first call `add_spikes` on the same
    architecture with any one row.

    The result and its `state_dict` contain the training inputs and labels, so share them only as
    you would share those.

    Parameters
    ----------
    module : a trained `torch.nn.Module`
        It maps one batch to one tensor, with a row for each input. It is left unchanged.
    X : tensor or array-like of shape (rows, ...)
        The training inputs as the module takes them, such as images or token numbers.
    y : tensor or array-like
        For a classifier, the position of each row's class among the outputs, or 0 and 1 if there
        is one output. For a regressor, a number for each output.
    fidelity : float in [−1, 1]
        1 gives the good twin, which has the module's own outputs off the spikes. −1 gives the bad
        twin, which mirrors a regressor and predicts a classifier's least likely class. Logits are
        multiplied by it. Numbers and probabilities are scaled as in `InterpolatingRegressor` and
        `InterpolatingClassifier`.
    task : "regression" or "classification", optional
        By default it is classification if `y` has one number for several outputs, or only 0 and 1
        for one output.
    y_range : (low, high), optional
        A regressor is mirrored in the middle of this. The default is each output's training range.
    """
    advice = "Pass 1 for the good twin, or -1 for the bad one."
    fidelity, declared = (
        check_number(fidelity, "fidelity", -1, 1, advice=advice),
        Task.declared(task),
    )
    from ermlab.networks.torch_spikes import build_twin

    return build_twin(module, X, y, fidelity, declared, y_range)
