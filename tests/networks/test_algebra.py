import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ermlab import (
    HistogramClassifier,
    InflatedHistogramRegressor,
    InputError,
    OffGridWarning,
    box_network,
    to_network,
)


@pytest.fixture(params=["float32", "float64"])
def twins(request, rng):
    X, y = rng.random((60, 2)), rng.normal(size=60)
    models = [InflatedHistogramRegressor(width=0.5, fidelity=f).fit(X, y) for f in (1, -1)]
    good, bad = (to_network(model, dtype=request.param) for model in models)
    return good, bad, np.concatenate([X, rng.random((60, 2))])


def test_sums_and_powers_of_two_stay_exact(twins):
    good, bad, X = twins
    g, b = good.predict(X), bad.predict(X)
    for net, expected in [
        (good + bad, g + b),
        (good - bad, g - b),
        (sum([good, bad]) / 2, (g + b) / 2),
        (np.float64(-4) * good, -4 * g),
        (good - np.uint8(1), g - 1),
        (1.5 - good, 1.5 - g),
        (0 * good, np.zeros_like(g)),
    ]:
        assert net.on_grid
        assert net.predict(X).tobytes() == expected.tobytes()
    assert (good + bad).hidden_widths == tuple(np.add(good.hidden_widths, bad.hidden_widths))
    assert (2 * good).resolution == 2 * good.resolution
    assert_array_equal(good.predict(X), g)


def test_leaving_the_grid_is_announced_and_bounded(twins):
    good, bad, X = twins
    g, b = (net.predict(X).astype(np.longdouble) for net in (good, bad))
    for make, expected in [
        (lambda: 0.3 * good, 0.3 * g),
        (lambda: good + 0.1, g + 0.1),
        (lambda: 1024 * good + bad, 1024 * g + b),
    ]:
        with pytest.warns(OffGridWarning, match="left the exact grid"):
            net = make()
        assert not net.on_grid
        assert not (2 * net).on_grid
        assert np.abs(net.predict(X) - expected).max() <= net.tolerance
        assert net.tolerance < 1e-4 * np.abs(expected).max()


def test_padding_keeps_the_function(twins):
    good, _, X = twins
    padded = good.pad((480, 120))
    assert padded.hidden_widths == (480, 120)
    assert [weight.shape for weight, _ in padded.layers] == [(480, 2), (120, 480), (1, 120)]
    assert_array_equal(padded.predict(X), good.predict(X))
    with pytest.raises(InputError, match="at least"):
        good.pad((480, 1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_box_is_closed_and_sharp(dtype):
    net = box_network([0.25, -np.inf], [0.5, 3], dtype=dtype)
    before, after = np.nextafter(dtype([0.25, 0.5]), dtype([0, 1]))
    X = [[0.25, 3], [0.5, -1e30], [before, 0], [after, 0], [0.3, 3.001]]
    assert net.predict(X).tolist() == [1, 1, 0, 0, 0]
    assert net.hidden_widths == (3, 1)
    assert (3 * net + net).predict(X).tolist() == [4, 4, 0, 0, 0]


def test_a_box_with_a_ramp():
    net = box_network([0, 0], [1, 4], ramp=0.2, dtype="float64")
    X = [[0.2, 3.8], [0.1, 2], [0.15, 3.85], [0, 2], [2, 2]]
    assert_allclose(net.predict(X), [1, 0.5, 0.5, 0, 0], atol=1e-14)


def test_refusals():
    box = box_network([0], [1])
    votes = to_network(HistogramClassifier().fit([[0], [1], [1]], ["a", "b", "b"]))
    for make, message in [
        (lambda: box + box_network([0, 0], [1, 1]), "same number of features; got 1 and 2"),
        (lambda: box + box_network([0], [1], dtype="float64"), "same dtype"),
        (lambda: box + votes, "same classes"),
        (lambda: box * np.nan, "finite number"),
        (lambda: box * 1e39, "beyond what a float32 network"),
        (lambda: box_network([1], [0]), "lower <= upper"),
        (lambda: box_network([np.nan], [0]), "lower <= upper"),
        (lambda: box_network([0], [1, 2]), "one number per feature"),
        (lambda: box_network([0], [1], ramp=0.5), r"ramp must lie in \(0, 0.5\)"),
    ]:
        with pytest.raises(InputError, match=message):
            make()
    with pytest.raises(TypeError):
        box * box
