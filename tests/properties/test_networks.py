"""Laws that networks and their algebra keep at any scale."""

from fractions import Fraction
from math import isqrt

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ermlab import (
    HistogramClassifier,
    HistogramEnsembleRegressor,
    HistogramRegressor,
    InflatedHistogramRegressor,
    InputError,
    InterpolatingRegressor,
    box_network,
    measures,
    to_network,
)

dtypes_and_reach = pytest.mark.parametrize(("dtype", "reach"), [("float32", 95), ("float64", 960)])


@dtypes_and_reach
@pytest.mark.parametrize(
    "model",
    [
        HistogramEnsembleRegressor(n_estimators=3, width=0.5, random_state=0),
        InflatedHistogramRegressor(width=0.5, fidelity=-1),
        InflatedHistogramRegressor(width=0.5, spike_radius=0.01),
        InterpolatingRegressor(HistogramRegressor(width=0.5), fidelity=0.5, spike_radius=0.01),
    ],
)
def test_powers_of_two_change_only_the_units(rng, model, dtype, reach):
    X, y = rng.integers(-3, 5, (40, 2)) * 1.0, rng.normal(size=40)
    queries = np.concatenate([X, X + 1e-3, rng.normal(0, 4, X.shape)]).astype(dtype)
    net = to_network(model.fit(X, y), dtype=dtype)
    expected = net.predict(queries)
    assert np.abs(expected - model.predict(queries)).max() <= net.tolerance
    for x_powers, y_power in [([-reach, reach], reach), ([reach, 0], -reach)]:
        net = to_network(model.fit(np.ldexp(X, x_powers), np.ldexp(y, y_power)), dtype=dtype)
        assert_array_equal(net.predict(np.ldexp(queries, x_powers)), np.ldexp(expected, y_power))


@dtypes_and_reach
def test_a_box_of_any_proportions_holds_its_corners_and_no_more(rng, dtype, reach):
    for _ in range(40):
        ends = np.ldexp(rng.normal(size=(2, 2)), rng.integers(-reach, reach, (2, 2)))
        lower, upper = np.sort(ends.astype(dtype), axis=0)
        values = [lower, upper, np.nextafter(lower, -np.inf), np.nextafter(upper, np.inf)]
        X = np.array([[a[0], b[1]] for a in values for b in values])
        inside = ((lower <= X) & (upper >= X)).all(axis=1)
        assert_array_equal(box_network(lower, upper, dtype=dtype).predict(X), inside)


def test_ramps_as_long_as_floats_allow():
    net = box_network([-1.7e308], [1.7e308], dtype="float64", ramp=1e308)
    assert net.predict([[0], [1.2e308]]) == pytest.approx([1, 0.5])
    net = box_network([0], [np.inf], dtype="float64", ramp=1e308)
    assert net.predict([[-1], [5e307]]) == pytest.approx([0, 0.5])


@pytest.mark.filterwarnings("ignore::ermlab.OffGridWarning")
@dtypes_and_reach
def test_combinations_are_within_their_tolerance_of_exact_arithmetic(rng, dtype, reach):
    X = np.arange(6.0)[:, None]
    for _ in range(15):
        scale = 2.0 ** rng.integers(-reach, reach)
        net, exact = 0 * box_network([0], [0], dtype=dtype), [Fraction(0)] * 6
        for _ in range(4):
            low, high = np.sort(rng.integers(6, size=2))
            factor, shift = rng.choice([1, -2, 0.3, 1 / 7], 2) * scale
            divisor = rng.choice([1.0, 2, 3])
            net = (net - factor * box_network([low], [high], dtype=dtype) + shift) / divisor
            exact = [
                (value - Fraction(factor) * int(low <= x <= high) + Fraction(shift))
                / Fraction(divisor)
                for x, value in enumerate(exact)
            ]
        outputs = map(Fraction, net.predict(X).tolist())
        assert max(abs(a - b) for a, b in zip(outputs, exact, strict=True)) <= net.tolerance
        assert net.tolerance < 1e-4 * scale


def test_the_zero_network_takes_any_factor():
    zero = 0 * box_network([0], [1], dtype="float64")
    assert (zero * 1e300 * 1e300 + 1).predict([[0.5]]) == 1


def test_the_form_of_an_array_changes_nothing(rng):
    X, y = rng.integers(7, size=(30, 2)), rng.normal(size=30)
    net = to_network(InflatedHistogramRegressor(width=0.5).fit(X, y))
    expected = net.predict(X * 1.0)
    forms = [X.astype(dtype) for dtype in ("i1", "u8", ">f4", ">f8")]
    forms += [np.asfortranarray(X), np.broadcast_to(X, X.shape), X.repeat(2, axis=1)[:, ::2]]
    for form in forms:
        assert_array_equal(net.predict(form), expected, strict=True)


def test_the_path_norm_survives_a_face_at_zero():
    net = box_network([0], [1], dtype="float64")
    squares = [Fraction(1)]
    for weight, bias in net.layers:
        squares = [
            sum(Fraction(w) ** 2 * s for w, s in zip(row, squares, strict=True)) + Fraction(b) ** 2
            for row, b in zip(weight.toarray(), bias, strict=True)
        ]
    assert measures.path_norm(net, None, None) == pytest.approx(isqrt(int(squares[0])))
    assert measures.norm_product(2.0**900 * net, None, None) == np.inf


def test_refusals():
    box, precise = box_network([0], [1]), box_network([0], [1], dtype="float64")
    votes = to_network(HistogramClassifier().fit([[0], [1]], [0, 1]))
    for make, message in [
        (lambda: box / 0, "divisor must have a finite reciprocal; got 0"),
        (lambda: box / 1e-320, "finite reciprocal"),
        (lambda: box - 10**400, "finite number"),
        (lambda: precise * 2.0**-1000 * 2.0**-1000, "too small"),
        (lambda: box.snap([1e300]), "float32 numbers"),
        (lambda: box.predict(np.array([[1j]])), "real numbers"),
        (lambda: box.pad((10**12, 2)), "at most 2,147,483,647"),
        (lambda: box_network("a", 1), "one number per feature"),
        (lambda: measures.sharpness(box, [[0], [1]], [1]), "as many rows; got 2 and 1"),
        (lambda: measures.inverse_margin(votes, [[0]], [0]), "network of a regressor"),
    ]:
        with pytest.raises(InputError, match=message):
            make()
