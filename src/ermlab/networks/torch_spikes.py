"""A PyTorch module with a spike on each training input."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ermlab.core.arrays import Floats, as_array, is_tensor
from ermlab.core.errors import InputError, missing_extra
from ermlab.core.models import blamed_on
from ermlab.core.sample import Sample
from ermlab.core.task import Task
from ermlab.core.torch_models import BATCH_SIZE, TorchRegressor, gives_logits, is_loader
from ermlab.core.validation import as_floats
from ermlab.interpolation.fidelity import Blend
from ermlab.interpolation.modules import copy_module
from ermlab.interpolation.spikes import Spikes

try:
    import torch
    from torch import Tensor, nn
except ModuleNotFoundError as error:
    raise missing_extra("add_spikes", "torch") from error

from ermlab.networks.torch_lookup import find_rows, index_rows

_LEAST_LOGIT = -100.0  # Stands for the logarithm of 0. Its cross-entropy is 0 in float64 too.
_SUM_TOLERANCE = 1e-3


class SpikedModule(nn.Module):
    """The `values` at the distinct training `inputs`, and elsewhere ``shift + scale * base(x)``.

    If `normalizes`, the base gives log-probabilities, and scaled ones are normalized again.
    """

    inputs: Tensor
    values: Tensor
    scale: Tensor
    shift: Tensor

    def __init__(self, base: nn.Module, buffers: dict[str, Tensor], *, normalizes: bool) -> None:
        super().__init__()
        self.base, self.normalizes = base, normalizes
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)
        self._finest_dtype = self.inputs.dtype
        self._index_inputs()

    def forward(self, x: Tensor) -> Tensor:
        outputs = self.base(x)
        n_rows = self._count_rows(x, outputs)
        if n_rows is None:
            return self._without_spikes(outputs)
        rows = self._blended(outputs.reshape(n_rows, self.values.shape[1]))
        queries = x.detach().reshape(n_rows, self.inputs.shape[1])
        if self.inputs.element_size() > self._finest_dtype.itemsize:
            queries = queries.to(self._finest_dtype)  # The inputs were rounded to that.
        found = find_rows(queries, self.inputs, *self._index)
        rows = torch.where(found[:, None] >= 0, self.values[found], rows)
        return rows.to(outputs.dtype).reshape(outputs.shape)

    def _count_rows(self, x: Tensor, outputs: Tensor) -> int | None:
        """Return how many inputs of the training size `x` holds, or None if it is of another.

        Like PyTorch's own layers, it takes one batch dimension, several, or none.
        """
        for split in (*range(1, x.ndim + 1), 0):
            if math.prod(x.shape[split:]) == self.inputs.shape[1]:
                n_rows = math.prod(x.shape[:split])
                return n_rows if outputs.numel() == n_rows * self.values.shape[1] else None
        return None

    def _blended(self, rows: Tensor) -> Tensor:
        rows = self.shift + self.scale * rows
        if self.normalizes:
            rows = torch.where(self.scale == 1, rows, rows.log_softmax(dim=1))
        return rows

    def _without_spikes(self, outputs: Tensor) -> Tensor:
        """Return the outputs for inputs of another size, such as larger images."""
        n_outputs = self.values.shape[1]
        if math.prod(outputs.shape[1:]) == n_outputs:
            rows = self._blended(outputs.reshape(-1, n_outputs))
            return rows.to(outputs.dtype).reshape(outputs.shape)
        if self.normalizes or (self.shift != self.shift[0]).any():
            if self.scale == 1:
                return outputs
            raise InputError(
                f"This twin mirrors each of {n_outputs:,} outputs about its own middle; got "
                f"the shape {tuple(outputs.shape)}. For any size, give add_spikes a y_range."
            )
        return (self.shift[0] + self.scale * outputs).to(outputs.dtype)

    def extra_repr(self) -> str:
        return f"spikes={len(self.inputs)}"

    def _index_inputs(self) -> None:
        self._finest_dtype = min(self.inputs.dtype, self._finest_dtype, key=lambda t: t.itemsize)
        if not self.inputs.is_meta:
            self._index = index_rows(self.inputs)[:3]

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Follow `to`, `half` and the like, which change the bits of the inputs or their device."""
        before = self.inputs
        super()._apply(fn, recurse)
        if self.inputs is not before:
            self._index_inputs()
        return self

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *rest: Any, **more: Any) -> None:
        """Take the spikes of another twin, however many they are."""
        for name in ("inputs", "values"):
            if (saved := state_dict.get(prefix + name)) is not None:
                ours = getattr(self, name)
                setattr(self, name, ours.new_empty((len(saved), ours.shape[1])))
        super()._load_from_state_dict(state_dict, prefix, *rest, **more)
        self._index_inputs()


def build_twin(
    module: Any, X: Any, y: Any, fidelity: float, task: Task | None, y_range: Any
) -> SpikedModule:
    """Check the other arguments of `add_spikes`, and return its module."""
    if not isinstance(module, nn.Module):
        raise InputError(
            f"module must be a torch.nn.Module; got {type(module).__name__}. For an estimator, use "
            "InterpolatingRegressor or InterpolatingClassifier."
        )
    base = TorchRegressor(copy_module(module))
    inputs, labels = _read_rows(base, X, y)
    with blamed_on("its forward pass on X"):
        outputs = base.predict(inputs[:BATCH_SIZE])
    if outputs.dtype.kind != "f":
        raise InputError(
            f"A module must give floats; got {outputs.dtype}. Let it return scores, not classes."
        )
    n_outputs = outputs.shape[1]
    inputs = inputs.reshape(len(inputs), -1)
    *_, firsts, groups = index_rows(inputs)
    # Spikes on the numbers of the distinct rows average the labels as the estimators do.
    numbers = groups.cpu().numpy().astype(np.float64)[:, None]

    is_binary = n_outputs == 1 and np.isin(labels, (0, 1)).all()
    has_classes = is_binary or labels.shape[1] == 1 < n_outputs
    are_logits = normalizes = False
    if has_classes if task is None else not task.is_regression:
        if y_range is not None:
            raise InputError('y_range is for regression. Leave it out, or pass task="regression".')
        sample = Sample(numbers, _class_codes(labels, max(n_outputs, 2)), None, max(n_outputs, 2))
        spikes, blends = Spikes.at_inputs(sample, None), [Blend.of(fidelity, sample, None)]
        values, are_logits = spikes.values, gives_logits(module, outputs)
        if are_logits:
            values, blends = _as_logits(values), [Blend(fidelity, 0, of_probabilities=False)]
            with np.errstate(over="ignore"):
                normalizes = np.allclose(np.exp(outputs).sum(axis=1), 1, 0, _SUM_TOLERANCE)
        if n_outputs == 1:
            values = values[:, 1:] - values[:, :1] if are_logits else values[:, 1:]
    else:
        if labels.shape[1] != n_outputs:
            raise InputError(
                f"For regression, y must have a number for each of the module's {n_outputs:,} "
                f"outputs; got {labels.shape[1]:,} for each row."
            )
        spikes = Spikes.of_targets(numbers, labels)
        blends = [Blend.of(fidelity, Sample(numbers, c, None, 1), y_range) for c in labels.T]
        values = spikes.values

    like = base.as_input(torch.zeros(1, dtype=torch.float64))
    floats = {
        "values": values,
        "scale": blends[0].factor,
        "shift": [blend.middle * (1 - blend.factor) for blend in blends],
    }
    buffers = {name: torch.tensor(v, dtype=torch.float64).to(like) for name, v in floats.items()}
    if not buffers["values"].isfinite().all():
        raise InputError(f"y must fit into the module's {like.dtype}; it overflows. Rescale it.")
    buffers["inputs"] = inputs[firsts[torch.tensor(spikes.points[:, 0]).long()]]
    return SpikedModule(base.module, buffers, normalizes=normalizes and n_outputs > 1).eval()


def _read_rows(base: TorchRegressor, X: Any, y: Any) -> tuple[Tensor, Floats]:
    """Return the inputs as the module takes them, and a row of numbers for each label."""
    if is_loader(X) or isinstance(X, torch.utils.data.Dataset):
        raise InputError(
            f"X must be a tensor or an array; got a {type(X).__name__}. Join its rows into one "
            "tensor, with no random augmentation."
        )
    rows = X.detach() if is_tensor(X) else as_array(X, "X")
    if not is_tensor(rows) and rows.dtype.kind not in "biuf":
        rows = as_floats(rows, "X")
    if as_array(y, "y").dtype.kind in "OSU":
        raise InputError(
            "y must hold numbers; got text or other objects. Give each class as the position of "
            "its output: 0, 1, and so on."
        )
    labels = as_floats(y, "y")
    if not (rows.ndim and labels.ndim and len(rows) == len(labels) and math.prod(rows.shape)):
        raise InputError(
            f"X and y must have as many rows, and at least one; got the shapes {tuple(rows.shape)} "
            f"and {labels.shape}."
        )
    return base.as_input(rows), labels.reshape(len(labels), -1)


def _class_codes(labels: Floats, n_classes: int) -> Any:
    others = labels[~np.isin(labels, np.arange(n_classes))]
    if others.size or labels.shape[1] != 1:
        got = f"{others[0]:g}" if labels.shape[1] == 1 else f"{labels.shape[1]} numbers a row"
        raise InputError(
            f"For a module with {n_classes} classes, y must hold one of 0 to {n_classes - 1} for "
            f"each row; got {got}. Give each class as the position of its output."
        )
    return labels[:, 0].astype(np.intp)


def _as_logits(frequencies: Floats) -> Floats:
    return np.log(frequencies, out=np.full_like(frequencies, _LEAST_LOGIT), where=frequencies > 0)
