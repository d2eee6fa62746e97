"""The parts of fitted models as plain values and arrays, and back.

Only what defines a part is saved; hash tables are built again. Whatever a compiled loop will index
with is checked on the way in.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ermlab.core.arrays import Array
from ermlab.core.domain import Domain
from ermlab.core.row_index import RowIndex
from ermlab.histograms.cells import new_index
from ermlab.histograms.partition import LEAST_WIDTH, Partition
from ermlab.interpolation.spikes import Spikes, number_points
from ermlab.networks.layers import Layer

Saved = dict[str, Any]


def shaped(array: Array, *shape: int | None) -> Array:
    """Return the array if it has this shape, in which None is any length."""
    if array.ndim != len(shape) or any(
        n not in (None, m) for n, m in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"an array has shape {array.shape} in place of {shape}")
    return array


def describe_classes(classes: Array | None) -> Saved | None:
    return None if classes is None else {"dtype": classes.dtype.str, "labels": classes.tolist()}


def rebuild_classes(saved: Saved | None) -> Array | None:
    return None if saved is None else np.array(saved["labels"], saved["dtype"])


def describe_domain(domain: Domain) -> Saved:
    return {"low": domain.low, "high": domain.high}


def rebuild_domain(saved: Saved, n_features: int) -> Domain:
    return Domain(shaped(saved["low"], n_features), shaped(saved["high"], n_features))


def describe_cells(partition: Partition, index: RowIndex) -> Saved:
    smallest = np.min_scalar_type(max(partition.shape))
    return {
        "domain": describe_domain(partition.domain),
        "width": partition.width,
        "offset": partition.offset,
        "coordinates": partition.coordinates(index.rows).astype(smallest),
    }


def rebuild_cells(saved: Saved, n_features: int) -> tuple[Partition, RowIndex]:
    if not np.min(saved["width"]) >= LEAST_WIDTH:
        raise ValueError("a width is too small")
    domain = rebuild_domain(saved["domain"], n_features)
    partition = Partition(domain, saved["width"], shaped(saved["offset"], n_features))
    coordinates = shaped(saved["coordinates"], None, n_features)
    if not ((coordinates >= 0) & (coordinates < partition.shape)).all():
        raise ValueError("a cell lies outside its partition")
    index = new_index(partition, len(coordinates))
    index.insert(partition.keys(coordinates))
    index.trim()
    return partition, index


def describe_spikes(spikes: Spikes) -> Saved:
    return {name: getattr(spikes, name) for name in ("points", "values", "counts", "radii")}


def rebuild_spikes(saved: Saved, n_features: int, n_outputs: int) -> Spikes:
    points = shaped(saved["points"], None, n_features)
    index = number_points(points, None)[0]
    values = shaped(saved["values"], len(index), n_outputs)
    radii = None if saved["radii"] is None else shaped(saved["radii"], n_features)
    return Spikes(index, values, shaped(saved["counts"], len(index)), radii)


def describe_layer(layer: Layer) -> Saved:
    weight, bias = layer
    return {"data": weight.data, "indices": weight.indices, "indptr": weight.indptr, "bias": bias}


def rebuild_layer(saved: Saved, n_inputs: int) -> Layer:
    bias = shaped(saved["bias"], None)
    weight = csr_array((saved["data"], saved["indices"], saved["indptr"]), (len(bias), n_inputs))
    weight.check_format(full_check=True)
    return weight, bias
