import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ermlab import (
    HistogramClassifier,
    HistogramRegressor,
    InflatedHistogramClassifier,
    InflatedHistogramRegressor,
    InputError,
)


@pytest.mark.parametrize("fidelity", [1, 0.3, -1])
@pytest.mark.parametrize("radius", [0, 0.1])
def test_returns_every_label_bit_for_bit(rng, distinct_inputs, fidelity, radius):
    X, n = distinct_inputs, len(distinct_inputs)
    y = rng.normal(size=n) * 10.0 ** rng.integers(-20, 20, n)
    options = {"width": 0.5, "fidelity": fidelity, "spike_radius": radius}
    model = InflatedHistogramRegressor(**options).fit(X, y)
    assert model.predict(X).tobytes() == y.tobytes()
    assert model.predict(X.astype(float)).tobytes() == y.tobytes()
    labels = rng.choice(["a", "b", "c"], n)
    assert_array_equal(InflatedHistogramClassifier(**options).fit(X, labels).predict(X), labels)


@pytest.mark.parametrize("radius", [0, 0.1])
@pytest.mark.parametrize("value", [1.0, 0.0, 1e-300, -1e300])
def test_tells_neighbouring_floats_apart(value, radius):
    X = np.array([[np.nextafter(value, -np.inf)], [value], [np.nextafter(value, np.inf)]])
    model = InflatedHistogramRegressor(spike_radius=radius).fit(X, [5, -1, 2])
    assert model.predict(X).tolist() == [5, -1, 2]


@pytest.mark.parametrize("radius", [0, 0.1])
def test_repeated_inputs(radius):
    X = [[0.0], [-0.0], [0.0], [1], [1], [1], [2]]
    model = InflatedHistogramRegressor(fidelity=-1, spike_radius=radius)
    assert model.fit(X, [1, 1, 4, 0.1, 0.1, 0.1, 9]).predict(X).tolist() == [2] * 3 + [0.1] * 3 + [
        9
    ]
    assert model.n_spikes_ == 3
    voter = InflatedHistogramClassifier(fidelity=-1, spike_radius=radius).fit(X, list("bbaaaab"))
    assert voter.predict(X).tolist() == list("bbbaaab")
    assert_allclose(voter.predict_proba([[-0.0]]), [[1 / 3, 2 / 3]])


def test_a_float64_query_does_not_round_onto_a_float32_spike():
    X = np.array([[0.1], [0.9]], np.float32)
    model = InflatedHistogramRegressor(width=2).fit(X, [0, 1])
    assert model.predict([[0.1], [float(X[0, 0])], [1e300]]).tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize("fidelity", [1, 0.5, 0, -1])
def test_between_spikes_it_scales_the_histogram_about_the_middle(rng, fidelity):
    X, y, new = rng.random((60, 2)), rng.uniform(2, 5, 60), rng.random((200, 2))
    plain = HistogramRegressor(width=0.2).fit(X, y).predict(new)
    for y_range, middle in [((0, 20), 10), (None, (y.min() + y.max()) / 2)]:
        model = InflatedHistogramRegressor(width=0.2, fidelity=fidelity, y_range=y_range)
        assert_allclose(model.fit(X, y).predict(new), middle + fidelity * (plain - middle))


def test_the_bad_twin_predicts_the_least_likely_class(rng):
    X, y, new = rng.random((900, 1)), rng.integers(4, size=900), rng.random((50, 1))
    plain = HistogramClassifier(width=0.5).fit(X, y).predict_proba(new)
    for fidelity, factor in [(0.5, 0.5), (-0.6, -0.2), (-1, -1 / 3)]:
        model = InflatedHistogramClassifier(width=0.5, fidelity=fidelity).fit(X, y)
        assert_allclose(model.predict_proba(new), 0.25 + factor * (plain - 0.25))
    assert_array_equal(model.predict(new), plain.argmin(axis=1))


@pytest.mark.parametrize("fidelity", [1, 0, -1])
def test_excess_risk_nears_its_limit(rng, fidelity):
    X, new = rng.uniform(-1, 1, (2, 50_000, 1))
    y = X[:, 0] / 2 + rng.uniform(-0.5, 0.5, len(X))
    model = InflatedHistogramRegressor(smoothness=1, fidelity=fidelity, y_range=(-1, 1)).fit(X, y)
    excess = np.mean((model.predict(new) - new[:, 0] / 2) ** 2)
    assert excess == pytest.approx((1 - fidelity) ** 2 / 12, rel=0.03, abs=5e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fidelity": 1.5}, r"fidelity must lie in \[-1, 1\]; got 1.5"),
        ({"spike_radius": -1}, "spike_radius must be a finite number of at least 0"),
        ({"y_range": (0, 1)}, "1 of 2 do not, such as 3.0"),
        ({"y_range": (4, 0)}, "low < high"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        InflatedHistogramRegressor(**options).fit([[0], [1]], [0, 3])
