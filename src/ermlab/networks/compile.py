"""From a fitted model to the ReLU network that computes the same function."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted

from ermlab.core.arrays import Floats, Ints
from ermlab.core.boxes import Boxes
from ermlab.core.checks import check_number
from ermlab.core.domain import Domain
from ermlab.core.errors import InputError
from ermlab.histograms.estimators import Histogram
from ermlab.interpolation.inflated import InflatedHistogram
from ermlab.interpolation.spikes import Spikes
from ermlab.networks.faces import FaceRule, step_floor
from ermlab.networks.layers import box_layers, check_size
from ermlab.networks.network import ReluNetwork
from ermlab.networks.output_grid import choose_step, snap_scores


def to_network(
    model: Any, *, dtype: DTypeLike = "float32", ramp: float | None = None
) -> ReluNetwork:
    """Return a fitted histogram or inflated histogram as a sparse ReLU network.

    Each occupied cell and each spike becomes a box, so n rows of d features give hidden widths
    of at most (4dn, 2n) (Mücke and Steinwart, Example 3.6). The network of an inflated histogram
    returns ``net.snap(y)`` bit for bit on the training inputs. On other inputs of its dtype it is
    within ``net.resolution`` of `model`; docs/networks.md has the three exceptions.

    Parameters
    ----------
    dtype : "float32" or "float64"
    ramp : float, optional
        By default each face is a step between neighbouring floats. A number gives the paper's
        sloped faces of that length, in the units of `width`. It must be less than the model's
        `spike_radius_`; the paper takes a third of it.
    """
    if not isinstance(model, Histogram | InflatedHistogram):
        raise InputError(
            "to_network takes a fitted ermlab histogram or inflated histogram; "
            f"got {type(model).__name__}."
        )
    check_is_fitted(model)
    steps, domain = model.steps_, model.steps_.partition.domain
    spikes = model.spikes_ if isinstance(model, InflatedHistogram) else None
    radius = 0.0 if spikes is None else model.spike_radius_
    ramp = _check_ramp(ramp, radius)
    dtype = _check_dtype(dtype, domain, spikes)
    check_size(len(steps.index) + len(spikes or ()), model.n_features_in_)

    largest = np.abs(steps.values).max()
    if spikes is not None:
        largest = max(largest, np.abs(spikes.values).max())
    resolution = choose_step(largest, dtype)
    values = snap_scores(steps.values, resolution)
    bias = values[-1]
    boxes, weights = [steps.boxes().cast(dtype)], [values[:-1] - bias]

    points, n_collisions = np.empty((0, model.n_features_in_), dtype), 0
    if spikes is not None:
        cast, sources = spikes.cast(dtype)
        points, n_collisions = cast.points, len(spikes) - len(cast)
        boxes.append(_cast_spike_boxes(spikes, sources, points))
        # Rounding can move a point across a face, so ask the cells about the rounded one.
        below = snap_scores(steps(points, model.n_jobs), resolution)
        weights.append(snap_scores(cast.values, resolution) - below)

    rules = [
        FaceRule(step_floor(magnitude, inputs), ramp * half, radius * half)
        for magnitude, half, inputs in zip(
            domain.magnitude, domain.half_range, points.T, strict=True
        )
    ]
    output = csr_array(np.concatenate(weights).T.astype(dtype)), bias.astype(dtype)
    names = getattr(model, "feature_names_in_", None)
    return ReluNetwork(
        layers=(*box_layers(boxes, rules), output),
        resolution=resolution,
        n_collisions=n_collisions,
        classes=getattr(model, "classes_", None),
        feature_names=None if names is None else tuple(names),
    )


def _cast_spike_boxes(spikes: Spikes, sources: Ints, points: Floats) -> Boxes:
    """Return the spikes' boxes around their rounded `points`, which they always contain."""
    if spikes.radii is None:
        return Boxes(points, points)
    boxes = spikes.boxes().cast(points.dtype)
    lower, upper = boxes.lower[sources], boxes.upper[sources]
    return Boxes(np.minimum(lower, points), np.maximum(upper, points))


def _check_ramp(ramp: Any, radius: float) -> float:
    if ramp is None:
        return 0.0
    if radius == 0:
        raise InputError(
            "A ramp needs a positive spike_radius, since its slopes must fit inside the spikes; "
            "this model's is 0. Fit an inflated histogram with spike_radius > 0, or pass ramp=None."
        )
    advice = "The limit is the fitted spike_radius_; the paper takes ramp=model.spike_radius_ / 3."
    return check_number(ramp, "ramp", 0, radius, ends="()", advice=advice)


def _check_dtype(dtype: Any, domain: Domain, spikes: Spikes | None) -> np.dtype[Any]:
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise InputError(f'dtype must be "float32" or "float64"; got {dtype!r}.')
    largest = float(domain.magnitude.max())
    if spikes is not None:
        largest = max(largest, -float(spikes.points.min()), float(spikes.points.max()))
    if largest > float(np.finfo(dtype).max):
        raise InputError(
            f'Inputs of size {largest:g} do not fit into float32. Pass dtype="float64".'
        )
    return np.dtype(dtype)
