import numpy as np
import pytest
from numpy.testing import assert_allclose

from ermlab import HistogramRegressor, InflatedHistogramRegressor


@pytest.mark.parametrize("width", [2, 0.5, 0.123])
def test_spikes_are_disjoint_and_each_lies_in_one_cell(rng, distinct_inputs, width):
    X = distinct_inputs
    model = InflatedHistogramRegressor(width=width, spike_radius=1).fit(X, rng.random(len(X)))
    boxes, grid = model.spikes_.boxes(), model.steps_.partition
    assert ((boxes.lower <= X) & (boxes.upper >= X)).all()
    meet = ((boxes.lower[:, None] <= boxes.upper) & (boxes.lower <= boxes.upper[:, None])).all(2)
    assert (meet == np.eye(len(X))).all()
    assert (grid.locate(boxes.lower, X) == grid.locate(boxes.upper, X)).all()


@pytest.mark.parametrize("seed", range(20))
def test_radius_and_offset_are_those_of_the_theorem(seed):
    rng = np.random.default_rng(seed)
    m, k = rng.integers(2, 40), rng.integers(1, 9)
    X = np.unique(rng.uniform(-1, 1, (m, 2)).round(rng.integers(1, 6)), axis=0)
    model = InflatedHistogramRegressor(width=2 / k, domain=(-1, 1), spike_radius=0.004)
    model.fit(X, X[:, 0])
    slot = 2 / k / (len(X) + 1)
    gap = min(np.diff(np.unique(column)).min(initial=np.inf) for column in X.T)
    assert model.spike_radius_ == pytest.approx(min(0.004, gap / 3, slot / 3))
    place = (X - model.offset_) % model.width_
    assert np.minimum(place, model.width_ - place).min() >= slot / 2 * (1 - 1e-9)
    assert model.steps_.partition.shape == (k + 1, k + 1)


def test_a_spike_reaches_its_radius_and_no_further():
    X, y = np.array([[20.0, 2], [70, 6]]), [0, 1]
    model = InflatedHistogramRegressor(
        width=2, domain=(0, [100, 10]), spike_radius=0.02, fidelity=0
    ).fit(X, y)
    assert model.spike_radius_ == 0.02
    corners = np.array([[1, 0.1], [-1, 0.1], [1, -0.1], [-1, -0.1]])
    assert model.predict(X[1] + 0.999 * corners).tolist() == [1] * 4
    assert model.predict(X[1] + [0.999, 1.001] * corners).tolist() == [0.5] * 4
    assert model.predict([[20, 6]]) == 0.5


def test_the_offset_names_the_partition(rng):
    X, y, new = rng.random((50, 2)), rng.random(50), rng.random((500, 2))
    model = InflatedHistogramRegressor(width=0.5, spike_radius=1e-9).fit(X, y)
    plain = HistogramRegressor(width=0.5, offset=model.offset_).fit(X, y)
    assert_allclose(model.predict(new), plain.predict(new))
