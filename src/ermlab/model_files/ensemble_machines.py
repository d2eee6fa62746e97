"""The nested machines of a kernel ensemble as plain values and arrays, and back.

Every shape and index is checked on the way in, since the compiled loops check none.
"""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np

from ermlab.core.arrays import Floats, Ints
from ermlab.kernels.ensemble.additive import AdditiveModel
from ermlab.kernels.ensemble.blend import Blend
from ermlab.kernels.ensemble.boosting import Booster
from ermlab.kernels.ensemble.categories import CategoryTable
from ermlab.kernels.ensemble.cells import Tree
from ermlab.kernels.ensemble.composition import (
    Curve,
    Machine,
    OnInputs,
    OnTargetMeans,
    ThroughCurve,
)
from ermlab.kernels.ensemble.machines import LocalMachine
from ermlab.kernels.ensemble.pairs import SHAPES
from ermlab.kernels.ensemble.warps import N_GAPS, Quantiles, WarpedKernel
from ermlab.model_files.fields import Saved, floats, integers, number, positive, whole

_SINGLE = (np.float32,)


@dataclass(frozen=True, eq=False)
class Signature:
    """What a machine is given and must return: each column's largest value, and the outputs."""

    largest: Ints
    n_outputs: int

    @property
    def n_inputs(self) -> int:
        return len(self.largest)

    def with_more(self, n_inputs: int) -> Self:
        return replace(self, largest=np.append(self.largest, np.full(n_inputs, N_GAPS)))


def describe_machine(value: Any) -> Any:
    """Like `asdict`, but with each machine's `kind`, and without copies of the large arrays."""
    if isinstance(value, tuple):
        return [describe_machine(item) for item in value]
    if not is_dataclass(value):
        return value
    kind = {"kind": _KINDS[type(value)][0]} if type(value) in _KINDS else {}
    return kind | {f.name: describe_machine(getattr(value, f.name)) for f in fields(value)}


def rebuild_machine(saved: Saved, signature: Signature) -> Machine:
    # Format version 1 has only a blend of local machines, and names no kinds.
    kind = saved.get("kind", "blend" if "machines" in saved else "local")
    return dict(_KINDS.values())[kind](saved, signature)


def rebuild_quantiles(knots: Floats, n_inputs: int) -> Quantiles:
    if (floats(knots, n_inputs, N_GAPS + 1)[:, 1:] < knots[:, :-1]).any():
        raise ValueError("the quantiles are out of order")
    return Quantiles(knots)


def _blend(saved: Saved, signature: Signature) -> Machine:
    machines = tuple(rebuild_machine(part, signature) for part in saved["machines"])
    return Blend(machines, positive(saved["weights"], len(machines)))


def _local(saved: Saved, signature: Signature) -> Machine:
    kernel, tree, n_inputs = saved["kernel"], saved["tree"], signature.n_inputs
    if kernel["name"] not in SHAPES:
        raise ValueError(f"{kernel['name']!r} is no kernel")
    levels = floats(kernel["levels"], n_inputs, N_GAPS + 1)
    mixing = None if kernel["mixing"] is None else floats(kernel["mixing"], n_inputs, n_inputs)
    thresholds = floats(tree["thresholds"], None)
    centres = floats(saved["centres"], None, n_inputs, dtypes=_SINGLE)
    windows = _indices(saved["windows"], len(centres), len(thresholds) + 1, None)
    if not windows.size:
        raise ValueError("a window is empty")
    shape = len(windows), signature.n_outputs, windows.shape[1]
    return LocalMachine(
        WarpedKernel(kernel["name"], levels, mixing, number(kernel["ridge"], 0)),
        Tree(floats(tree["directions"], len(thresholds), n_inputs), thresholds),
        centres,
        windows,
        floats(saved["coefficients"], *shape, dtypes=_SINGLE),
    )


def _booster(saved: Saved, signature: Signature) -> Machine:
    tables = _tables(saved["tables"], signature, None)
    features = _indices(saved["features"], signature.n_inputs + _width(tables), None, None)
    n_trees, depth = features.shape
    if depth > 16:
        raise ValueError("the trees are too deep")
    return Booster(
        tables,
        floats(saved["start"], signature.n_outputs),
        features,
        floats(saved["thresholds"], n_trees, depth, dtypes=_SINGLE),
        floats(saved["leaves"], n_trees, 2**depth, signature.n_outputs, dtypes=_SINGLE),
    )


def _additive(saved: Saved, signature: Signature) -> Machine:
    inputs, n_outputs = _indices(saved["inputs"], signature.n_inputs, None), signature.n_outputs
    return AdditiveModel(
        floats(saved["constant"], n_outputs),
        inputs,
        floats(saved["levels"], n_outputs, len(inputs), N_GAPS + 1),
        _tables(saved["tables"], signature, n_outputs),
    )


def _through_curve(saved: Saved, signature: Signature) -> Machine:
    scores = floats(saved["curve"]["scores"], None)
    if not scores.size or (scores[1:] < scores[:-1]).any():
        raise ValueError("the points of a curve are out of order")
    curve = Curve(scores, floats(saved["curve"]["values"], len(scores)))
    return ThroughCurve(rebuild_machine(saved["machine"], signature), curve)


def _on_inputs(saved: Saved, signature: Signature) -> Machine:
    inputs = _indices(saved["inputs"], signature.n_inputs, None)
    if (inputs[1:] <= inputs[:-1]).any():
        raise ValueError("the inputs of a machine are out of order")
    inner = replace(signature, largest=signature.largest[inputs])
    return OnInputs(rebuild_machine(saved["machine"], inner), inputs)


def _on_target_means(saved: Saved, signature: Signature) -> Machine:
    if not (tables := _tables(saved["tables"], signature, None)):
        raise ValueError("the target means are missing")
    machine = rebuild_machine(saved["machine"], signature.with_more(_width(tables)))
    quantiles = rebuild_quantiles(saved["quantiles"]["knots"], _width(tables))
    return OnTargetMeans(machine, tables, quantiles)


def _tables(
    saved: list[Saved], signature: Signature, width: int | None
) -> tuple[CategoryTable, ...]:
    def table(column: int, values: Floats) -> CategoryTable:
        n_codes = signature.largest[whole(column)] + 1
        return CategoryTable(column, floats(values, n_codes, width, dtypes=_SINGLE))

    return tuple(table(**part) for part in saved)


def _width(tables: tuple[CategoryTable, ...]) -> int:
    return sum(table.values.shape[1] for table in tables)


def _indices(array: Ints, length: int, *shape: int | None) -> Ints:
    if (integers(array, *shape) >= length).any():
        raise ValueError(f"an index lies beyond the {length} things that it chooses from")
    return array


_KINDS = {
    Blend: ("blend", _blend),
    LocalMachine: ("local", _local),
    Booster: ("booster", _booster),
    AdditiveModel: ("additive", _additive),
    ThroughCurve: ("through_curve", _through_curve),
    OnInputs: ("on_inputs", _on_inputs),
    OnTargetMeans: ("on_target_means", _on_target_means),
}
