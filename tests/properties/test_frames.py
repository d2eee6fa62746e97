"""Frames and series of pandas and polars give the results of arrays."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

import ermlab
from ermlab import InputError, plot_twins, to_network

ESTIMATORS = [
    ermlab.HistogramRegressor(),
    ermlab.HistogramClassifier(),
    ermlab.HistogramEnsembleRegressor(n_estimators=2, width=0.5, random_state=0),
    ermlab.InflatedHistogramRegressor(spike_radius=0.1),
    ermlab.InflatedHistogramClassifier(),
    ermlab.InterpolatingRegressor(ermlab.HistogramRegressor(), spike_radius=0.1),
    ermlab.InterpolatingClassifier(ermlab.HistogramClassifier()),
    ermlab.TikhonovRegressor(gamma=0.1, regularization=0.01),
    ermlab.IvanovClassifier(gamma=0.1, max_norm=2),
]
X = np.random.default_rng(0).integers([9, 5, 2, 3], size=(30, 4))
Y, WEIGHTS = X[:, 0] // 3, X[:, 1] + 1
WORDS = np.array(["z", "a", "m"])[Y]


def in_pandas():
    types = {"a": "Float32", "b": "UInt64", "c": "boolean", "d": "category"}
    index = np.arange(30)[::-1]
    frame = pd.DataFrame(X, index, list(types)).astype(types)
    words = pd.Series(pd.Categorical(WORDS, ["z", "m", "unused", "a"]))
    return frame, pd.Series(Y, dtype="Int8"), words, pd.Series(WEIGHTS, dtype="Float64")


def in_polars():
    types = {"a": pl.Int64, "b": pl.UInt64, "c": pl.Boolean, "d": pl.Decimal(5, 2)}
    frame = pl.DataFrame(X, list(types)).cast(types)
    words = pl.Series(WORDS.tolist(), dtype=pl.Enum(["z", "m", "unused", "a"]))
    return frame, pl.Series(Y, dtype=pl.Int8), words, pl.Series(WEIGHTS, dtype=pl.UInt8)


both_libraries = pytest.mark.parametrize("tables", [in_pandas, in_polars])


def drawn(good, X, y, **options):
    figure = plot_twins(good, good, X, y, axes=Figure().subplots(1, 2), **options)
    return np.concatenate([line.get_xydata() for line in figure.axes[0].lines])


@both_libraries
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_estimators(tables, estimator):
    frame, numbers, words, weights = tables()
    y, labels = (WORDS, words) if is_classifier(estimator) else (Y, numbers)
    n_arguments = 2 + has_fit_parameter(estimator, "sample_weight")
    plain = clone(estimator).fit(*(X, y, WEIGHTS)[:n_arguments])
    model = clone(estimator).fit(*(frame, labels, weights)[:n_arguments])
    assert list(model.feature_names_in_) == list("abcd")
    method = "predict_proba" if is_classifier(estimator) else "predict"
    assert_allclose(getattr(model, method)(frame), getattr(plain, method)(X), atol=1e-10)
    assert model.score(frame, labels, weights) == pytest.approx(plain.score(X, y, WEIGHTS))


@both_libraries
def test_networks_and_pictures(tables):
    frame, numbers, words, _ = tables()
    for kind, y, labels in [
        (ermlab.InflatedHistogramRegressor, Y, numbers),
        (ermlab.InflatedHistogramClassifier, WORDS, words),
    ]:
        plain, model = kind().fit(X, y), kind().fit(frame, labels)
        assert_array_equal(to_network(model).predict(frame), to_network(plain).predict(X))
        for convert in (to_network, lambda model: model):
            expected = drawn(convert(plain), X, y, feature=1, X_new=X)
            assert_array_equal(
                drawn(convert(model), frame, labels, feature="b", X_new=frame), expected
            )
    for other in (frame[list("bacd")], X[:, :3]):
        with pytest.raises(InputError, match="X_new must have the 4 columns of X"):
            drawn(model, frame, labels, X_new=other)


@pytest.mark.parametrize(
    ("labels", "dtype"), [([2**60, 2**60 + 1], "Int64"), ([False, True], "boolean")]
)
def test_nullable_classes_keep_their_type(labels, dtype):
    model = ermlab.InflatedHistogramClassifier().fit([[0], [1]], pd.Series(labels, dtype=dtype))
    assert_array_equal(model.predict([[0], [1]]), np.array(labels), strict=True)


@pytest.mark.parametrize("library", [pd, pl])
def test_missing_values_are_found(library):
    options = {"dtype": "Int64"} if library is pd else {}
    holed, whole = (library.Series(values, **options) for values in ([1, None], [1, 2]))
    model = ermlab.HistogramClassifier()
    with pytest.raises(InputError, match=r"X\[1, 1\] is NaN"):
        model.fit(library.DataFrame({"a": whole, "b": holed}), whole)
    with pytest.raises(InputError, match=r"sample_weight\[1\] is NaN"):
        model.fit([[0], [1]], whole, holed)
    with pytest.raises(InputError, match=r"y\[1\] is"):
        model.fit([[0], [1]], library.Series(["a", None]))


@pytest.mark.parametrize(
    ("library", "column", "remedy"),
    [
        *((library, ["1", "2"], "OneHotEncoder") for library in (pd, pl)),
        *((library, [date(2020, 1, 1)] * 2, "days since") for library in (pd, pl)),
        *((library, [datetime(2020, 1, 1)] * 2, "days since") for library in (pd, pl)),
        *((library, [timedelta(1)] * 2, "Convert it to a number") for library in (pd, pl)),
        (pd, pd.Categorical(["u", "v"]), "OneHotEncoder"),
        (pd, pd.cut([0, 1], 2), "OneHotEncoder"),
        (pl, pl.Series([None, "v"], dtype=pl.Categorical), "OneHotEncoder"),
    ],
)
def test_a_column_of_text_or_dates_is_named(library, column, remedy):
    good, bad = (library.DataFrame({"a": [0.5, 1.5], "b": b}) for b in ([0, 1], column))
    model = ermlab.InflatedHistogramRegressor().fit(good, [0, 1])
    kernel = ermlab.TikhonovRegressor(gamma=1, regularization=1).fit(good, [0, 1])
    for call in (
        lambda X: clone(model).fit(X, [0, 1]),
        lambda X: drawn(model, X, [0, 1]),
        model.predict,
        kernel.predict,
        to_network(model).predict,
    ):
        with pytest.raises(InputError, match=f"its column 'b' holds .*{remedy}"):
            call(bad)


def test_text_in_a_list_and_a_lazy_frame():
    with pytest.raises(InputError, match="its column 1 holds 'u'"):
        ermlab.HistogramRegressor().fit([[0, "u"]], [0])
    with pytest.raises(InputError, match=r"Pass X.collect\(\)"):
        ermlab.HistogramRegressor().fit(pl.LazyFrame({"a": [0]}), [0])
