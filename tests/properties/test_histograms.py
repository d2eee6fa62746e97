"""Laws that histograms and interpolators keep at any scale, and for any kind of array."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression

from ermlab import (
    HistogramClassifier,
    HistogramEnsembleRegressor,
    HistogramRegressor,
    InflatedHistogramClassifier,
    InflatedHistogramRegressor,
    InputError,
    InterpolatingClassifier,
    InterpolatingRegressor,
)

every_estimator = pytest.mark.parametrize(
    "estimator",
    [
        HistogramRegressor(),
        HistogramClassifier(smoothness=1),
        HistogramEnsembleRegressor(n_estimators=2, random_state=0),
        InflatedHistogramRegressor(fidelity=-1),
        InflatedHistogramRegressor(width=0.5, fidelity=0.5, spike_radius=0.01),
        InflatedHistogramClassifier(fidelity=-1, spike_radius=0.01),
        InterpolatingRegressor(HistogramRegressor(), fidelity=-1, spike_radius=0.01),
        InterpolatingClassifier(HistogramClassifier(), fidelity=-1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)


def scores(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def tied_sample(rng):
    """Whole numbers that every dtype holds, with repeated rows and contradicting labels."""
    X = rng.integers(7, size=(60, 2))
    return X, (X[:, 0] + rng.integers(3, size=60)) // 2


@every_estimator
def test_powers_of_two_change_only_the_units(rng, estimator):
    X, y = tied_sample(rng)
    X = X - 2.3
    queries = np.concatenate([X, X + 1e-3, rng.normal(0, 4, X.shape)])
    expected = scores(clone(estimator).fit(X, y), queries)
    for x_powers, y_power in [([-995, 995], 995), ([995, 0], -995)]:
        y_power *= not is_classifier(estimator)
        model = clone(estimator).fit(np.ldexp(X, x_powers), y * 2.0**y_power)
        assert_array_equal(scores(model, np.ldexp(queries, x_powers)), expected * 2.0**y_power)


def read_only(array):
    array = array.astype(float)
    array.flags.writeable = False
    return array


FORMS = [
    *(lambda a, t=t: a.astype(t) for t in ("i1", "u8", "f2", "g", ">i4", ">f4", ">f8")),
    lambda a: np.asfortranarray(a, float),
    lambda a: a.astype(float)[::-1].repeat(2, axis=-1)[::-1][..., ::2],
    lambda a: a.tolist(),
    read_only,
]


@every_estimator
def test_the_form_of_an_array_changes_nothing(rng, estimator):
    X, y = tied_sample(rng)
    queries = np.indices((9, 9)).reshape(2, -1).T
    expected = scores(clone(estimator).fit(X * 1.0, y * 1.0), queries * 1.0)
    for form in FORMS:
        model = clone(estimator).fit(form(X), form(y))
        assert_array_equal(scores(model, form(queries)), expected)
    flags, truths = X > 2, y > 1
    expected = scores(clone(estimator).fit(flags * 1.0, truths * 1.0), flags * 1.0)
    assert_array_equal(scores(clone(estimator).fit(flags, truths), flags), expected)


def test_ties_get_the_mean_of_their_labels(rng):
    X, y = tied_sample(rng)
    same = (X[:, None] == X).all(axis=2)
    for model in (
        InflatedHistogramRegressor(fidelity=-1, spike_radius=1),
        InterpolatingRegressor(LinearRegression(), fidelity=-1, spike_radius=1),
    ):
        assert_array_equal(model.fit(X, y).predict(X), same @ y / same.sum(axis=1))


@pytest.mark.parametrize("y_power", [-995, -500, 0, 500, 995])
@pytest.mark.parametrize("weight_power", [-995, -500, 0, 500, 995])
def test_weights_of_any_scale_give_the_same_means_or_are_refused(rng, y_power, weight_power):
    (X, y), weights = tied_sample(rng), rng.uniform(0.5, 1, 60)
    scaled = np.ldexp(weights, weight_power)
    expected = HistogramClassifier().fit(X, y, weights).predict_proba(X)
    assert_array_equal(HistogramClassifier().fit(X, y, scaled).predict_proba(X), expected)
    if abs(y_power + weight_power) > 1020:
        with pytest.raises(InputError, match=r"(Multiply|Divide) y or sample_weight"):
            HistogramRegressor().fit(X, y * 2.0**y_power, scaled)
    else:
        model = HistogramRegressor().fit(X, y * 2.0**y_power, scaled)
        expected = HistogramRegressor().fit(X, y, weights).predict(X)
        assert_array_equal(model.predict(X), expected * 2.0**y_power)


def test_the_width_ignores_what_no_row_uses(rng):
    X, y = tied_sample(rng)
    X, y = X[:, :1], y * 1e-10
    width = HistogramRegressor().fit(X, y).width_
    assert width < 1
    assert HistogramRegressor(empty=1e300).fit(X, y).width_ == width
    assert HistogramRegressor().fit([*X, [0]], [*y, 1e300], [1] * 60 + [0]).width_ == width


@every_estimator
@pytest.mark.parametrize(("start", "dtype"), [(-(2**62), np.int64), (2**63, np.uint64)])
def test_huge_integers_stay_distinct_or_are_refused(rng, estimator, start, dtype):
    X, y = tied_sample(rng)
    apart = X.astype(dtype) * 2**58 + dtype(start)
    expected = scores(clone(estimator).fit(apart * 1.0, y), apart * 1.0)
    assert_array_equal(scores(clone(estimator).fit(apart, y), apart), expected)
    with pytest.raises(InputError, match=rf"column 0, {start} and {start + 1} do not.*Subtract"):
        clone(estimator).fit(X.astype(dtype) + dtype(start), y)


@pytest.mark.parametrize("inputs", [[-1.7e308, 1.7e308], [0, 1e-323]])
def test_spikes_stay_disjoint_at_the_ends_of_the_floats(inputs):
    X, between = np.array(inputs)[:, None], [[sum(inputs) / 2]]
    for model in (
        InflatedHistogramRegressor(width=1e6, spike_radius=1e300),
        InterpolatingRegressor(HistogramRegressor(width=2), spike_radius=1e300),
    ):
        assert model.fit(X, [1, 2]).predict(X).tolist() == [1, 2]
        boxes = model.spikes_.boxes()
        assert boxes.upper[0] < between < boxes.lower[1]


def test_huge_arguments(rng):
    X, y = rng.random((20, 1)), rng.random(20).astype(np.float32)
    assert_allclose(HistogramRegressor(width=1e-10, offset=1e308).fit(X, y).predict(X), y)
    assert_array_equal(InflatedHistogramRegressor(y_range=(0, 1e300)).fit(X, y).predict(X), y)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (HistogramRegressor(width=10**400), {}, "width must be a finite number"),
        (HistogramRegressor(n_jobs=0), {}, "n_jobs must be a whole number.*Pass -1"),
        (InflatedHistogramRegressor(n_jobs=1.5), {}, "n_jobs must be.*got 1.5"),
        (HistogramRegressor(), {"X": [[0], [10**400]]}, "X must stay below"),
        (HistogramRegressor(), {"X": np.ma.masked_equal([[0], [1]], 1)}, "masked"),
        (HistogramRegressor(), {"y": np.array([1, "NaT"], "m8[D]")}, "y must hold real numbers"),
        (HistogramRegressor(), {"sample_weight": np.array([1, 1j])}, "must hold real numbers"),
        (HistogramClassifier(), {"y": ["a", None]}, r"y\[1\] is None"),
        (InflatedHistogramRegressor(fidelity=-1, empty=1.7e308), {"y": [-8e307, 0]}, "Rescale y"),
    ],
)
def test_refusals(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.fit(**{"X": [[0], [1]], "y": [0, 1]} | arguments)
