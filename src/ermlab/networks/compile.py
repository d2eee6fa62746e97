"""From a fitted model to the ReLU network that computes the same function."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import csr_array, hstack, issparse

from ermlab.core.arrays import Floats
from ermlab.core.boxes import Boxes
from ermlab.core.errors import InputError
from ermlab.core.validation import check_number
from ermlab.interpolation.base import Interpolator
from ermlab.interpolation.wrappers import Wrapper
from ermlab.networks.agreement import require_agreement
from ermlab.networks.box_sum import BoxSum
from ermlab.networks.box_units import SpikeUnits, face_rules, hidden_layers
from ermlab.networks.inputs import check_dtype
from ermlab.networks.layers import check_size
from ermlab.networks.network import ReluNetwork
from ermlab.networks.output_grid import OutputGrid, choose_step, snap, snap_scores
from ermlab.networks.perceptron_readers import read_perceptron
from ermlab.networks.perceptron_twins import perceptron_network
from ermlab.networks.ramps import Ramps
from ermlab.networks.round_trip import restored
from ermlab.networks.sources import as_box_sum, unfreeze


def to_network(
    model: Any,
    X: Any = None,
    *,
    dtype: DTypeLike = "float32",
    ramp: float | None = None,
    spike_ramp: float | None = None,
) -> ReluNetwork:
    """Return a fitted model, or its twin, as a sparse ReLU network.

    It takes ermlab's histograms, scikit-learn's trees, forests and gradient boosting, and LightGBM
    and XGBoost models, bare or inside an interpolating wrapper. Each occupied cell, leaf and spike
    becomes a box, in two hidden layers. For an inflated histogram on n rows of d features their
    widths are at most (4dn, 2n) (Mücke and Steinwart, Example 3.6).

    It also takes a ReLU `MLPRegressor`, `MLPClassifier` or PyTorch `Sequential` of any depth, bare
    or inside a wrapper, and puts the spikes' units beside its own (Lemma D.2). The `Sequential` may
    be that of a fitted `TorchNetRegressor` or `TorchNetClassifier`.
    A classifier's network gives logits, with no softmax. For any other module, see `add_spikes`.

    A `Sequential` may be nested, and hold `Linear`, `ReLU`, `BatchNorm1d`, `Dropout`,
    `AlphaDropout`, `Identity` and `Flatten`, all read in eval mode. A classifier's may end in
    `Softmax`, `LogSoftmax` or, for one output, `Sigmoid`. Give images as flat rows. In a pipeline,
    `StandardScaler`, `RobustScaler`, `MinMaxScaler` and `MaxAbsScaler` may come first, without
    `clip`. They compute in the dtype of their input, so pass float32 rows as `X` if the pipeline
    gets such rows. A module from `ReluNetwork.to_torch` converts back; if its weights have changed,
    the tolerance allows for any box to flip. All else is refused, and so is a module that differs
    from its layers on 64 random rows, as one with a hook can.

    The network of an interpolator returns ``net.snap(y)`` bit for bit on the training inputs.
    On other inputs of its dtype a network is within ``net.tolerance`` of `model`, which for one
    histogram or tree is ``net.resolution``. For an MLP that holds on ``net.domain``.
    docs/networks.md has the exceptions.

    The weights of an interpolator's network contain its training inputs and labels.

    Parameters
    ----------
    model : a fitted estimator, a PyTorch `Sequential`, or a LightGBM or XGBoost `Booster`
    X : array-like, sparse matrix or XGBoost `DMatrix`, optional
        Sample rows, in the form in which you give them to `model`. The network is refused if it
        differs from `model` on any of them. XGBoost needs some, since it does not record
        whether it was fitted with zeros as missing values. For an MLP, ``net.domain`` covers them.
    dtype : "float32" or "float64"
        The type of the weights and of all arithmetic.
    ramp : float, optional
        By default each face is a step between neighbouring floats. A number makes each face of a
        histogram's cells a linear ramp of that length, in the units of `width` (Proposition D.6).
        It must be below half the width, and in a twin it must not reach a training input.
        Trees have no such ramps, and the base of a wrapper keeps its steps.
    spike_ramp : float, optional
        The same for the faces of the spikes (Definition 3.5). It defaults to `ramp`, and must be
        below the model's `spike_radius_`; the paper takes a third of that. 0 gives steps.
    """
    model = unfreeze(model)
    ramps, twin = Ramps.of(model, ramp, spike_ramp), model if isinstance(model, Wrapper) else None
    if (perceptron := read_perceptron(model if twin is None else twin.estimator_)) is None:
        build, source = partial(_box_sum_network, model, X), model
    else:
        build = partial(perceptron_network, perceptron, twin, X)
        source = perceptron.estimator if twin is None else twin
    net = build(dtype, ramps)
    if X is not None:
        require_agreement(net, source, X, _with_other_options(build, net.dtype, ramps))
    return restored(net, model)


def _with_other_options(
    build: Callable[[DTypeLike, Ramps], ReluNetwork], dtype: np.dtype[Any], ramps: Ramps
) -> Iterator[tuple[ReluNetwork, str]]:
    """Yield the networks that may be closer to their source, each with the advice to get it."""
    wider = 'Rounding to float32 can merge rows, or move one across a face. Pass dtype="float64".'
    steps = "A ramp differs from the model on its slopes. Leave out X, or the ramps."
    if ramps:
        yield build(dtype, Ramps()), steps
    if dtype == np.float32:
        yield build("float64", Ramps()), f"{wider} {steps}" if ramps else wider


def _box_sum_network(model: Any, X: Any, dtype: DTypeLike, ramps: Ramps) -> ReluNetwork:
    """Return the network of a histogram or of trees, with any spikes."""
    base, n_jobs = as_box_sum(model), getattr(model, "n_jobs", -1) or None
    # A wrapper gives its base dense rows.
    if base.depends_on_sparsity and not isinstance(model, Wrapper) and (X is None or issparse(X)):
        raise InputError(
            "XGBoost takes the zeros of a sparse matrix for missing, which a network cannot, and "
            "does not record what it was fitted on. So X must hold some of its dense training "
            f"rows; got {'None' if X is None else 'a sparse matrix'}. Fit on a dense array, such "
            "as X.toarray(), and call to_network(model, X)."
        )
    spikes = model.spikes_ if isinstance(model, Interpolator) else None
    slopes = ramps.room, ramps.cell_share
    dtype = check_dtype(dtype, base.magnitude, *([] if spikes is None else [spikes.points]))
    check_size(sum(len(piece.boxes) for piece in base.pieces) + len(spikes or ()), base.n_features)

    # A spike's weight is its label minus the base's value, so both add to the bound on the sum.
    reach = base.reach if spikes is None else 2 * base.reach + float(np.abs(spikes.values).max())
    step = choose_step(reach, dtype)
    n_pieces = len(base.pieces)
    tolerance = (n_pieces + 1) * step / 2 + base.source_error
    snapped = base.map_values(partial(snap_scores if n_pieces == 1 else snap, step=step))
    boxes, weights, bias = _base_terms(snapped, dtype)

    if spikes is None:
        points = np.empty((0, base.n_features), dtype)
        hidden = hidden_layers([(boxes, face_rules(base.magnitude, points, *slopes))], n_jobs)
        n_collisions = 0
    else:
        units = SpikeUnits.of(model, base.magnitude, dtype, ramps.spike_share)
        points, n_collisions = units.points, units.n_collisions
        rules = face_rules(base.magnitude, points, *slopes)
        hidden = hidden_layers([(boxes, rules), (units.boxes, units.rules)], n_jobs)
        if isinstance(model, Wrapper):
            _warn_of_crossings(base, spikes.points, dtype)
        # Rounding can move a point across a face, so evaluate the base at the rounded point.
        heights = snap_scores(units.values, step) - snapped(points, n_jobs)
        weights = hstack([weights, csr_array(heights.T.astype(dtype))], format="csr")

    if X is None and dtype == np.float32 and not type(model).__module__.startswith("ermlab."):
        _warn_of_merged_thresholds(base, dtype)
    n_terms = n_pieces + 2
    return ReluNetwork(
        layers=(*hidden, (weights, bias)),
        grid=OutputGrid(step, reach + 2 * n_terms * step, n_terms, exact=not ramps),
        tolerance=tolerance,
        n_collisions=n_collisions,
        classes=base.classes,
        feature_names=base.feature_names or None,
    )


def box_network(
    lower: ArrayLike, upper: ArrayLike, *, dtype: DTypeLike = "float32", ramp: float | None = None
) -> ReluNetwork:
    """Return the network that is 1 where ``lower <= x <= upper``, and 0 elsewhere.

    It has a unit for each finite face, and one second-layer unit (Mücke and Steinwart, Lemma D.3).

    Parameters
    ----------
    lower, upper : array-like of one number per feature
        The faces of the box. They may be infinite.
    dtype : "float32" or "float64"
    ramp : float, optional
        A length ε in the units of x, below half of every side. The network is then 1 on
        [lower + ε, upper − ε], 0 outside (lower, upper), and continuous.
    """
    try:
        low, high = (np.atleast_1d(np.asarray(end, np.float64)) for end in (lower, upper))
    except (TypeError, ValueError, OverflowError):
        low = high = np.empty(0)
    if low.ndim != 1 or low.shape != high.shape or not low.size:
        raise InputError(
            f"lower and upper must have one number per feature; got {lower!r} and {upper!r}."
        )
    ends = np.nan_to_num([low, high], nan=0, posinf=0, neginf=0)
    dtype = check_dtype(dtype, ends)
    box = Boxes(low[None], high[None]).cast(dtype)
    if not box.nonempty.all():
        raise InputError(
            f"The box must hold a point of {dtype}, so lower <= upper; got {low} and {high}."
        )
    corners = np.concatenate([box.lower, box.upper])  # Like training inputs, these must be exact.
    rules = face_rules(np.abs(ends).max(axis=0), corners)
    if ramp is not None:
        half_sides = high / 2 - low / 2
        advice = "The limit is half of the box's shortest side."
        ramp = check_number(ramp, "ramp", 0, half_sides.min(), ends="()", advice=advice)
        radius = float(min(half_sides.min(), np.finfo(float).max))
        rules = [replace(rule, ramp=ramp, radius=radius) for rule in rules]
    output = csr_array(np.ones((1, 1), dtype)), np.zeros(1, dtype)
    grid = OutputGrid(choose_step(1, dtype), 1, 1, exact=ramp is None)
    hidden = hidden_layers([(box, rules)], None, stacklevel=3)
    return ReluNetwork(layers=(*hidden, output), grid=grid, tolerance=0.0)


def _base_terms(base: BoxSum, dtype: np.dtype[Any]) -> tuple[Boxes, csr_array, Floats]:
    """Return the boxes that hold a point of `dtype`, their output weights, and the output bias."""
    lower, upper, weights, bias = [], [], [], np.zeros(base.n_outputs)
    for piece in base.pieces:
        boxes = piece.boxes.cast(dtype)
        kept = boxes.nonempty
        lower.append(boxes.lower[kept])
        upper.append(boxes.upper[kept])
        block = np.zeros((base.n_outputs, np.count_nonzero(kept)), dtype)
        block[piece.outputs] = (piece.values[:-1][kept] - piece.values[-1]).T
        weights.append(csr_array(block))
        bias[piece.outputs] += piece.values[-1]
    boxes = Boxes(np.concatenate(lower), np.concatenate(upper))
    return boxes, hstack(weights, format="csr"), bias.astype(dtype)


def _warn_of_crossings(base: BoxSum, points: Floats, dtype: np.dtype[Any]) -> None:
    """Warn if rounding to `dtype` moves many repeated input values across a split threshold."""
    some = points[:: -(-len(points) // 10_000)]
    rounded = some.copy()
    for column in rounded.T:
        _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
        np.copyto(column, column.astype(dtype), where=counts[level] > 1)
    share = np.mean((base(some) != base(rounded)).any(axis=1))
    if share > 0.02:
        warnings.warn(
            f"Rounding to {dtype} moves {share:.0%} of the training inputs across a threshold. "
            "They stay exact, but new rows will cross too, which costs accuracy. "
            f'Fit on X.astype("{dtype}"), or pass dtype="float64".',
            stacklevel=4,
        )


def _warn_of_merged_thresholds(base: BoxSum, dtype: np.dtype[Any]) -> None:
    """Warn if no number of `dtype` lies between many of one feature's thresholds."""
    for j in range(base.n_features):
        faces = np.unique(np.concatenate([piece.boxes.upper[:, j] for piece in base.pieces]))
        faces = faces[np.isfinite(faces)][:, None]
        n_merged = len(faces) - len(np.unique(Boxes(faces, faces).cast(dtype).upper))
        if n_merged > max(1, len(faces) / 20):
            name = repr(base.feature_names[j]) if base.feature_names else j
            warnings.warn(
                f"{dtype} merges {n_merged:,} of the model's {len(faces):,} thresholds on feature "
                f'{name}, so the network cannot tell such inputs apart. Pass dtype="float64".',
                stacklevel=4,
            )
            return
