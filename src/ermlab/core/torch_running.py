"""What it takes to run a PyTorch module so that each held-out row counts once, and on its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ermlab.core.errors import InputError

BATCH_SIZE = 256
# The position of the argument that says "training" in these operators of TorchScript.
_TRAINING_FLAGS = {"aten::batch_norm": 5, "aten::dropout": 2}


@contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """Switch off dropout, the updates of batch norm and gradients, and then restore each mode.

    Modes are restored through `train`, from the outside in, since a layer may override it.
    """
    import torch

    _refuse_training_behaviour(module)
    modes = {part: getattr(part, "training", False) for part in module.modules()}  # Frozen: none.
    try:
        _set_mode(module, False)
        with torch.no_grad():
            yield
    finally:
        for part, was_training in modes.items():
            if getattr(part, "training", False) != was_training:
                _set_mode(part, was_training)


def batch_limits(module: Any) -> tuple[int, int]:
    """Return the fewest and the most rows to pass at a time. `torch.export` may have fixed them."""
    for part in filter(_is_exported, module.modules()):
        size = next(n for n in part.graph.nodes if n.op == "placeholder").meta["val"].shape[0]
        if isinstance(size, int):
            return size, size
        if (sizes := part.range_constraints.get(size.node.expr)) is not None:
            least = max(int(sizes.lower), 1)
            return least, max(least, int(min(sizes.upper, BATCH_SIZE)))
    return 1, BATCH_SIZE


def check_loader(loader: Any) -> None:
    """Refuse a `DataLoader` that repeats, favours or loses rows, as one for training does."""
    from torch.utils import data

    batches = loader.batch_sampler
    sampler = getattr(batches, "sampler", loader.sampler if batches is None else batches)
    loses_rows = getattr(batches, "drop_last", False)
    repeats = getattr(sampler, "replacement", False)
    repeats = repeats or isinstance(sampler, data.WeightedRandomSampler)
    # A stream has no indices, and an iterator would be used up.
    if not isinstance(loader.dataset, data.IterableDataset) and not isinstance(sampler, Iterator):
        indices = [index for drawn in sampler for index in np.ravel(drawn).tolist()]
        repeats = repeats or len(set(indices)) < len(indices)
        loses_rows = loses_rows and len(indices) % getattr(batches, "batch_size", np.inf)
    if repeats or loses_rows:
        cause = f"its {type(sampler).__name__}" if repeats else "drop_last=True"
        raise InputError(
            f"A DataLoader must give each held-out row once; with {cause} it does not. Make one "
            "without a sampler, and with drop_last=False."
        )


def check_workers(loader: Any, first: Any, second: Any) -> None:
    """Refuse a stream whose first two batches of inputs show that each worker reads all of it."""
    import torch

    is_stream = isinstance(loader.dataset, torch.utils.data.IterableDataset)
    if is_stream and loader.num_workers > 1 and all(map(np.array_equal, first, second)):
        raise InputError(
            f"A DataLoader must give each held-out row once; its {loader.num_workers} workers give "
            "the same rows of an IterableDataset. Make one with num_workers=0."
        )


def _set_mode(module: Any, training: bool) -> None:
    try:
        module.train() if training else module.eval()
    except NotImplementedError:  # It is, or holds, an exported module, whose mode is fixed.
        module.training = training
        for part in module.children():
            _set_mode(part, training)


def _is_exported(module: Any) -> bool:
    return hasattr(module, "range_constraints") and hasattr(module, "graph")


def _refuse_training_behaviour(module: Any) -> None:
    """Refuse what eval mode cannot switch off. Batch statistics make rows depend on each other."""
    for part in module.modules():
        kinds = [getattr(part, "original_name", ""), *(c.__name__ for c in type(part).__mro__)]
        is_batch_norm = any("BatchNorm" in kind for kind in kinds)
        if is_batch_norm and getattr(part, "running_mean", 0) is None:
            raise InputError(
                f"A prediction must not depend on the other rows of its batch; the module's "
                f"{kinds[0] or kinds[1]} has no running statistics. Train it with "
                "track_running_stats=True."
            )
        if operator := next(_operators_in_training(part), None):
            raise InputError(
                f"A module must run in eval mode; its graph has {operator} fixed in training mode. "
                "Call eval() before you export or trace it, and let batch norm track running "
                "statistics."
            )


def _operators_in_training(module: Any) -> Iterator[str]:
    for node in module.graph.nodes if _is_exported(module) else ():
        declared = getattr(getattr(node.target, "_schema", None), "arguments", ())
        given = dict(zip((a.name for a in declared), node.args, strict=False)) | dict(node.kwargs)
        is_idle = 0 in (given.get("p"), given.get("dropout"))
        if (given.get("train") or given.get("training")) and not is_idle:
            yield str(node.target)
    if hasattr(module, "original_name") and (graph := getattr(module, "inlined_graph", None)):
        for name, position in _TRAINING_FLAGS.items():
            flags = (node.inputsAt(position).toIValue() for node in graph.findAllNodes(name))
            yield from (name for flag in flags if flag is True)
