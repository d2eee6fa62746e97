import tracemalloc
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binned_statistic_dd
from sklearn.exceptions import NotFittedError

from ermlab import HistogramClassifier, HistogramRegressor, InputError

FIXED = {"width": 0.4, "domain": (0, 1)}


def test_agrees_with_scipy(rng):
    X, y = rng.random((300, 3)), rng.normal(size=300)
    means = binned_statistic_dd(X, y, bins=5, range=[(0, 1)] * 3).statistic
    centres = (np.indices((5, 5, 5)).reshape(3, -1).T + 0.5) / 5
    assert np.isnan(means).any()
    for empty, value in [("mean", y.mean()), (7, 7)]:
        model = HistogramRegressor(**FIXED, empty=empty).fit(X, y)
        assert_allclose(model.predict(centres), np.nan_to_num(means, nan=value).ravel())


@pytest.mark.parametrize(("d", "k"), [(2, 4), (2, 2**30), (64, 2), (40, 64)])
def test_weighted_means_agree_with_a_dict_on_dense_and_hashed_grids(rng, d, k):
    X = rng.random((60, d))[rng.integers(60, size=400)]
    y, weights = rng.normal(size=400), rng.random(400)
    keys = list(map(tuple, np.floor(X * k)))
    members = defaultdict(list)
    for i, key in enumerate(keys):
        members[key].append(i)
    expected = [np.average(y[members[key]], weights=weights[members[key]]) for key in keys]
    model = HistogramRegressor(width=2 / k, domain=(0, 1)).fit(X, y, weights)
    assert_allclose(model.predict(X), expected)
    assert model.n_occupied_cells_ == len(members)


def test_class_frequencies():
    X, y = [[0.1], [0.1], [0.1], [0.9]], ["b", "b", "a", "c"]
    model = HistogramClassifier(**FIXED).fit(X, y, sample_weight=[1, 2, 1, 4])
    expected = [[0.25, 0.75, 0], [0.125, 0.375, 0.5], [0, 0, 1]]
    assert model.predict_proba([[0.1], [0.5], [0.9]]).tolist() == expected
    assert model.predict([[0.1], [0.9]]).tolist() == ["b", "c"]
    assert model.set_params(empty="a").fit(X, y).predict([[0.5]]) == ["a"]


def test_a_row_of_weight_zero_is_not_there(rng):
    X, y = rng.random((50, 2)), rng.random(50)
    model = HistogramRegressor().fit([*X, [99, 99]], [*y, 5], [1] * 50 + [0])
    assert_array_equal(model.predict(X), HistogramRegressor().fit(X, y).predict(X))


@pytest.mark.parametrize("width", [0.1, 1e-4, "auto"])
def test_threads_and_memory_layout_change_no_bit(rng, width):
    X = rng.random((300_000, 2))
    y = X[:, 0] + rng.normal(size=len(X))
    one = HistogramRegressor(width=width).fit(X, y)
    many = HistogramRegressor(width=width, n_jobs=3).fit(np.asfortranarray(X), y)
    assert_array_equal(one.predict(X), many.predict(X[::-1])[::-1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fit_does_not_copy_the_inputs(rng, dtype):
    X, y = rng.random((500_000, 16), dtype), rng.random(500_000)
    model = HistogramRegressor(width=1.0).fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize("width", [0.4, 1e-3])
def test_batches_and_merges_equal_one_fit(rng, width):
    X, y, weights = rng.random((300, 2)).round(1), rng.normal(size=300), rng.random(300)
    options = {"width": width, "domain": (0, 1)}
    whole = HistogramRegressor(**options).fit(X, y, weights)
    streamed = HistogramRegressor(**options)
    for rows in np.array_split(np.arange(300), 7):
        streamed.partial_fit(X[rows], y[rows], weights[rows])
    left = HistogramRegressor(**options).fit(X[:100], y[:100], weights[:100])
    right = HistogramRegressor(**options).fit(X[100:], y[100:], weights[100:])
    queries = np.concatenate([X, rng.random((50, 2))])
    before = left.predict(queries)
    assert_allclose(streamed.predict(queries), whole.predict(queries))
    assert_allclose(left.merge(right).predict(queries), whole.predict(queries))
    assert_array_equal(left.predict(queries), before)


def test_batches_and_merges_may_bring_new_classes(rng):
    X, y = rng.random((90, 1)), np.repeat(["m", "a", "z"], 30)
    whole = HistogramClassifier(**FIXED).fit(X, y)
    left = HistogramClassifier(**FIXED).partial_fit(X[:30], y[:30])
    merged = left.merge(HistogramClassifier(**FIXED).fit(X[30:], y[30:]))
    assert left.classes_.tolist() == ["m"]
    for model in (merged, left.partial_fit(X[30:], y[30:])):
        assert model.classes_.tolist() == ["a", "m", "z"]
        assert_allclose(model.predict_proba(X), whole.predict_proba(X))


def test_declared_classes():
    model = HistogramClassifier(**FIXED, empty=2).partial_fit([[0.1]], [1], classes=[2, 1, 0])
    assert model.predict_proba([[0.1], [0.9]]).tolist() == [[0, 1, 0], [0, 0, 1]]
    with pytest.raises(InputError, match=r"lacks \[5\]"):
        model.partial_fit([[0.1]], [5], classes=[0, 1, 2])


def test_batches_and_merges_need_the_same_fixed_cells(rng):
    X, y = rng.random((20, 2)), rng.random(20)
    assert not hasattr(HistogramRegressor(), "partial_fit")
    with pytest.raises(InputError, match=r"Pass domain=\(low, high\) and a number for width"):
        HistogramRegressor(width=0.5).partial_fit(X, y)
    fixed = HistogramRegressor(**FIXED).fit(X, y)
    with pytest.raises(InputError, match="same cells"):
        fixed.merge(HistogramRegressor(width=0.4).fit(X, y))
    with pytest.raises(InputError, match="merges only with another"):
        fixed.merge(HistogramClassifier(**FIXED).fit(X, y > 0.5))
    ab, ba = (fixed.fit(pd.DataFrame(X, columns=list(c)), y).merge(fixed) for c in ("ab", "ba"))
    with pytest.raises(InputError, match="same features"):
        ab.merge(ba)


@pytest.mark.parametrize("options", [{}, FIXED])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_failed_fit_names_the_cell_and_loses_nothing(rng, options, value, word):
    X, y = rng.random((200_000, 2)), rng.random(200_000)
    model = HistogramRegressor(**options, n_jobs=2).fit(X[:50], y[:50])
    before = model.predict(X[:50])
    X[150_000, 1] = value
    message = rf"X\[150000, 1\] is {word}"
    for call in (model.fit, getattr(model, "partial_fit", model.fit)):
        with pytest.raises(InputError, match=message):
            call(X, y)
    with pytest.raises(InputError, match=message):
        model.predict(X)
    assert_array_equal(model.predict(X[:50]), before)
    fresh = HistogramRegressor(**options)
    with pytest.raises(InputError):
        fresh.fit(X, y)
    with pytest.raises(NotFittedError):
        fresh.predict(X[:1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 0}, "width must be a finite number of at least 1e-12; got 0"),
        ({"width": "fine"}, "got 'fine'"),
        ({"width": 0.1, "smoothness": 1}, "only one of them"),
        ({"smoothness": 2}, r"smoothness must lie in \(0, 1\]; got 2"),
        ({"domain": (1, 0)}, "low < high"),
        ({"domain": (0, [1, 2, 3])}, r"one per feature \(2\)"),
        ({"domain": 5}, "pair"),
        ({"domain": (0, np.inf)}, "infinity"),
        ({"offset": [0, 0, 0]}, "offset must be one number"),
        ({"empty": "median"}, "empty must be a finite number; got 'median'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        HistogramRegressor(**options).fit([[0, 1], [1, 0]], [0, 1])


@pytest.mark.parametrize("options", [{}, FIXED, {"smoothness": 1}])
@pytest.mark.parametrize("weights", [None, [1, 0, 1]])
def test_a_label_that_is_no_number_is_named(options, weights):
    for label, word in [(np.nan, "NaN"), (np.inf, "infinity"), (None, "NaN")]:
        with pytest.raises(ValueError, match=word):
            HistogramRegressor(**options).fit([[0], [1], [1]], [0, label, 1], weights)


def test_bad_weights_and_overflow():
    with pytest.raises(InputError, match="not be negative"):
        HistogramRegressor().fit([[0], [1]], [0, 1], [1, -1])
    with pytest.raises(InputError, match="overflows"):
        HistogramRegressor(width=2).fit([[0], [1], [1]], [1e308, -1e308, 1e308], [9, 1, 9])


def test_a_domain_without_width_suits_only_a_constant_feature():
    X, y = [[0, 7], [1, 7]], [3, 4]
    assert HistogramRegressor(width=1, domain=([0, 7], [1, 7])).fit(X, y).predict(X).tolist() == y
    with pytest.raises(InputError, match=r"feature 0 has low=0.0 and high=0.0"):
        HistogramRegressor(domain=[(0, 1), (0, 1)]).fit(X, y)
