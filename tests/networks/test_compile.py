from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import issparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from ermlab import (
    HistogramClassifier,
    HistogramEnsembleRegressor,
    HistogramRegressor,
    InflatedHistogramClassifier,
    InflatedHistogramRegressor,
    InputError,
    to_network,
)

both_dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])


def dense_forward(net, X, rng):
    """A forward pass by BLAS, with the hidden units in another order."""
    hidden, order = np.asarray(X, net.dtype), slice(None)
    for depth, (weight, bias) in enumerate(net.layers):
        matrix = weight.toarray()[:, order]
        order = rng.permutation(len(bias)) if depth < 2 else slice(None)
        hidden = hidden @ matrix[order].T + bias[order]
        hidden = np.maximum(hidden, 0) if depth < 2 else hidden
    return hidden.squeeze(axis=1)


def near_faces(model, X, dtype, rng):
    """Rows of X with one feature moved onto a face or a float beside it, or far away."""
    groups = [model.steps_.boxes(), *([model.spikes_.boxes()] if hasattr(model, "spikes_") else [])]
    rows = []
    for j in range(min(3, X.shape[1])):
        faces = np.concatenate([ends[:, j] for b in groups for ends in (b.lower, b.upper)])
        faces = faces[np.isfinite(faces)].astype(dtype)
        values = np.concatenate([faces, np.nextafter(faces, np.inf), np.nextafter(faces, -np.inf)])
        scale = np.abs(X[:, j]).max() or 1
        values = np.append(values[np.abs(values) > 1e-15 * scale], [0, -1e6 * scale, 1e6 * scale])
        moved = X[rng.integers(len(X), size=len(values))].astype(dtype)
        moved[:, j] = values
        rows.append(moved)
    return np.concatenate(rows)


@both_dtypes
@pytest.mark.parametrize("fidelity", [1, -1])
@pytest.mark.parametrize("radius", [0, 0.1])
def test_returns_snapped_labels_bit_for_bit(rng, distinct_inputs, dtype, fidelity, radius):
    X, (n, d) = distinct_inputs, distinct_inputs.shape
    y = rng.normal(size=n) * 1000
    model = InflatedHistogramRegressor(width=0.5, fidelity=fidelity, spike_radius=radius).fit(X, y)
    net = to_network(model, dtype=dtype)
    assert net.predict(X).tobytes() == net.snap(y).tobytes()
    assert np.abs(net.snap(y) - y).max() <= net.resolution / 2
    assert net.resolution <= np.abs(y).max() * (2**-19 if dtype == "float32" else 2**-48)
    assert net.hidden_widths[0] <= 4 * d * n
    assert net.hidden_widths[1] <= 2 * n
    assert net.n_collisions == 0
    for weight, bias in net.layers:
        assert issparse(weight)
        assert weight.dtype == bias.dtype == dtype
    with np.errstate(over="ignore"):  # Inputs next to zero take a second layer to −∞.
        assert_array_equal(dense_forward(net, X, rng), net.snap(y))


@both_dtypes
@pytest.mark.parametrize(
    "model",
    [
        HistogramRegressor(width=0.5),
        HistogramRegressor(width=0.31, offset=0.1, empty=-0.2),
        InflatedHistogramRegressor(width=0.2, fidelity=-1),
        InflatedHistogramRegressor(width=0.5, fidelity=0.5, spike_radius=0.1),
    ],
)
def test_matches_its_source_on_faces_and_beside_them(rng, distinct_inputs, dtype, model):
    X = distinct_inputs.astype(dtype)
    net = to_network(model.fit(X, rng.normal(size=len(X))), dtype=dtype)
    queries = near_faces(model, X, dtype, rng)
    assert np.abs(net.predict(queries) - model.predict(queries)).max() <= net.resolution


@both_dtypes
def test_a_face_at_zero_is_sharp_and_nothing_overflows(rng, dtype):
    model = HistogramRegressor(width=1, domain=(-1, 1), empty=100).fit([[-1], [1]], [1, 2])
    net = to_network(model, dtype=dtype)
    X = [[-1e9], [-1e-20], [-0.0], [0.0], [1e-20], [1e9]]
    assert dense_forward(net, X, rng).tolist() == [1, 1, 2, 2, 2, 2]
    assert 1 <= net.predict([[-1e-30]])[0] <= 2
    assert net.predict([[-3e38], [3e38]]).tolist() == [1, 2]


@pytest.mark.parametrize("radius", [0, 0.1])
def test_inputs_that_collide_get_the_mean_of_all_their_samples(radius):
    X = np.array([[1], [1], [1], [1 + 1e-12], [-0.0], [1e-60], [2]])
    model = InflatedHistogramRegressor(width=1, spike_radius=radius).fit(X, [1, 1, 1, 5, 6, 8, 3])
    net = to_network(model)
    assert net.n_collisions == 2
    assert net.predict(X).tolist() == [2, 2, 2, 2, 7, 7, 3]
    assert to_network(model, dtype="float64").predict(X).tolist() == [1, 1, 1, 5, 6, 8, 3]


def test_an_input_that_rounds_across_a_face_is_still_exact():
    X, y = np.array([[0.7], [0.65], [0.75]]), np.array([1.0, 10, 100])
    assert float(np.float32(0.7)) < 0.7
    net = to_network(InflatedHistogramRegressor(width=0.2, domain=(0, 1)).fit(X, y))
    assert net.predict(X).tolist() == [1, 10, 100]


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_extreme_scales_work_in_float64_and_are_refused_in_float32(rng, scale):
    X, y = rng.normal(size=(50, 2)) * scale, rng.normal(size=50) * scale
    model = InflatedHistogramRegressor(width=0.5).fit(X, y)
    net = to_network(model, dtype="float64")
    assert_array_equal(net.predict(X), net.snap(y))
    assert_allclose(net.snap(y), y, rtol=1e-12)
    with pytest.raises(InputError, match='Pass dtype="float64"'):
        to_network(model)


@both_dtypes
@pytest.mark.parametrize("fidelity", [1, 1e-9, -1])
def test_a_classifier_keeps_its_scores_and_its_argmax(rng, dtype, fidelity):
    X, new = rng.random((2, 200, 2)).astype(dtype)
    y = rng.choice(["a", "b", "c"], 200)
    model = InflatedHistogramClassifier(width=0.5, fidelity=fidelity).fit(X, y)
    net = to_network(model, dtype=dtype)
    assert_array_equal(net.predict(X), y[:, None] == net.classes)
    assert np.abs(net.predict(new) - model.predict_proba(new)).max() <= net.resolution
    assert_array_equal(net.predict_classes(new), model.predict(new))


def test_a_single_cell_and_labels_of_zero():
    assert to_network(HistogramRegressor(width=2).fit([[0], [1]], [1, 2])).predict([[9]]) == 1.5
    net = to_network(InflatedHistogramRegressor().fit([[0], [1]], [0, -0.0]))
    assert net.predict([[0], [1]]).tobytes() == net.snap([0, -0.0]).tobytes()


@both_dtypes
def test_a_ramp_gives_the_function_of_the_paper(rng, dtype):
    X, y = np.array([[20.0, 2], [70, 6], [40, 9]]), np.array([0, 1, 0.3])
    model = InflatedHistogramRegressor(width=1, domain=(0, [100, 10]), spike_radius=0.03).fit(X, y)
    net = to_network(model, dtype=dtype, ramp=0.01)
    assert_array_equal(net.predict(X), net.snap(y))

    def bumps(boxes, queries):
        ramp, x = 0.01 * np.array([50, 5]), queries[:, None]
        outside = np.maximum(boxes.lower + ramp - x, 0) + np.maximum(x - boxes.upper + ramp, 0)
        return np.maximum(1 - (outside / ramp).sum(axis=2), 0)

    near = X.repeat(300, axis=0) + rng.uniform(-1, 1, (900, 2)) * [2, 0.2]
    queries = np.concatenate([near, rng.random((900, 2)) * [100, 10]])
    values = model.steps_.values[:, 0]
    spikes = bumps(model.spikes_.boxes(), queries)
    expected = values[-1] + bumps(model.steps_.boxes(), queries) @ (values[:-1] - values[-1])
    expected += spikes @ (y - model.steps_(X)[:, 0])
    assert ((spikes > 0.1) & (spikes < 0.9)).sum() > 100
    assert_allclose(net.predict(queries), expected, atol=1e-4 if dtype == "float32" else 1e-12)


@pytest.mark.parametrize("share", [1 / 3, 0.999999])
def test_a_ramp_too_short_for_the_dtype_warns_and_stays_exact(rng, share):
    X, y = rng.random((2000, 2)), rng.random(2000)
    model = InflatedHistogramRegressor(width=0.5, spike_radius=1).fit(X, y)
    with pytest.warns(UserWarning, match="too short for float32"):
        net = to_network(model, ramp=model.spike_radius_ * share)
    assert_array_equal(net.predict(X), net.snap(y))


@both_dtypes
def test_an_ensemble_matches_on_the_faces_of_its_members(rng, dtype):
    X, y = rng.random((200, 3)).astype(dtype), rng.normal(size=200)
    model = HistogramEnsembleRegressor(n_estimators=9, width=[0.3, 1, 5], random_state=0).fit(X, y)
    net = to_network(model, dtype=dtype)
    members = [SimpleNamespace(steps_=steps) for steps in model.members_]
    queries = np.concatenate([near_faces(member, X, dtype, rng) for member in members])
    assert np.abs(net.predict(queries) - model.predict(queries)).max() <= net.tolerance < 1e-4


def test_refusals():
    X, y = pd.DataFrame({"a": [0.0, 1], "b": [2.0, 3]}), [0, 1]
    model = InflatedHistogramRegressor().fit(X, y)
    with pytest.raises(InputError, match="positive spike_radius"):
        to_network(model, ramp=0.01)
    with pytest.raises(InputError, match=r"ramp must lie in \(0, 0.01\); got 0.5"):
        to_network(model.set_params(spike_radius=0.01).fit(X, y), ramp=0.5)
    with pytest.raises(InputError, match="got 'float16'"):
        to_network(model, dtype="float16")
    with pytest.raises(InputError, match="got Ridge"):
        to_network(Ridge().fit(X, y))
    with pytest.raises(NotFittedError):
        to_network(HistogramClassifier())
    net = to_network(model)
    assert net.predict(X).tolist() == y
    for inputs, message in [
        (X[["b", "a"]], "in that order"),
        ([0, 2], r"shape \(rows, 2\)"),
        ([[0, np.nan]], r"X\[0, 1\] is NaN"),
        ([[0, 1e300]], "float32 numbers only"),
    ]:
        with pytest.raises(InputError, match=message):
            net.predict(inputs)
