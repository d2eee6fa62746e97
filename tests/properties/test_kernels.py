"""The kernel machines at every scale and on every form of table."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone, is_classifier

from ermlab import (
    InputError,
    IvanovClassifier,
    IvanovRegressor,
    TikhonovClassifier,
    TikhonovRegressor,
)

TINY, HUGE = 2.0**-997, 2.0**997  # About 1e-300 and 1e300.
X = np.random.default_rng(0).uniform(-1, 1, (30, 2))
Y = np.sin(3 * X[:, 0]) + np.random.default_rng(1).uniform(-0.3, 0.3, 30)
LAPLACE = {"kernel": "laplace", "gamma": 1}
MACHINES = [
    TikhonovRegressor(),
    IvanovRegressor(loss="absolute", rank=10),
    TikhonovClassifier(loss="logistic"),
    IvanovClassifier(rank=10),
]


@pytest.fixture(params=MACHINES, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param).set_params(random_state=0)


def labels_for(model):
    return Y > 0 if is_classifier(model) else Y


def scores(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


def test_the_units_of_features_labels_and_weights_do_not_matter(model):
    y = labels_for(model)
    expected = scores(model.fit(X, y), X)
    for unit, weight in [(TINY, 1e308), (HUGE, 1e-320)]:
        size = 1 if is_classifier(model) else unit
        inputs = X * [unit, 1 / unit]
        model.fit(inputs, y * size, np.full(len(y), weight))
        assert_allclose(scores(model, inputs) / size, expected, atol=1e-6)


def test_a_linear_kernel_takes_any_unit_that_floats_can_square(model):
    y = labels_for(model)
    expected = scores(model.set_params(kernel="linear").fit(X, y), X)
    for unit in (1e-69, 1e69):
        assert_allclose(scores(model.fit(X * unit, y), X * unit), expected, atol=1e-4)
    for unit, rule in [(TINY, "reach 1e-140"), (1e-160, "reach 1e-140"), (HUGE, "stay below")]:
        with pytest.raises(InputError, match=f"values must {rule}.*Rescale the features"):
            model.fit(X * unit, y)


@pytest.mark.parametrize("penalty", [1e-300, 1e-3, 1e100, 1e300])
@pytest.mark.parametrize("unit", [1, HUGE])
def test_any_penalty_gives_the_dense_solution(penalty, unit):
    K = np.exp(-cdist(X, X))
    fitted = K @ np.linalg.solve(K + len(X) * penalty * np.eye(len(X)), Y)
    model = TikhonovRegressor(regularization=penalty, fit_intercept=False, **LAPLACE)
    assert_allclose(model.fit(X, Y * unit).predict(X) / unit, fitted, rtol=1e-8)


@pytest.mark.parametrize(("loss", "slope"), [("hinge", 1), ("absolute", 1), ("logistic", 0.5)])
@pytest.mark.parametrize("penalty", [1e50, 1e300])
def test_under_a_huge_penalty_the_function_is_one_gradient_step(loss, slope, penalty):
    K, signs = np.exp(-cdist(X, X)), np.sign(Y)
    step = slope * signs / (2 * len(X))
    norm = np.sqrt(step @ K @ step) / penalty
    options = {"loss": loss, "fit_intercept": False, "random_state": 0, **LAPLACE}
    for model in (
        TikhonovClassifier(regularization=penalty, **options),
        IvanovClassifier(max_norm=norm, **options),
    ):
        model.fit(X, signs)
        assert_allclose(model.decision_function(X) * penalty, K @ step, rtol=1e-6)
        assert_allclose([model.rkhs_norm_, model.regularization_], [norm, penalty], rtol=1e-6)


def test_a_vanishing_candidate_is_weighed_like_any_other():
    model = TikhonovClassifier(loss="logistic", regularization=[5e-324, 0.01], **LAPLACE)
    assert np.isfinite(model.set_params(random_state=0).fit(X, Y > 0).path_.loo_loss).all()


@pytest.mark.parametrize(
    ("model", "unit", "message"),
    [
        (IvanovRegressor(max_norm=1e-300), HUGE, "with max_norm=1e-300 it is less"),
        (IvanovRegressor(max_norm=1e-300, kernel="poly", gamma=1e20), 1, "this max_norm"),
        (TikhonovRegressor(loss="absolute", regularization=1e300), HUGE, r"regularization=1e\+300"),
        (TikhonovRegressor(regularization=1e-9, gamma=1), 1e306, "coefficients.*overflow"),
    ],
)
def test_a_function_that_floats_cannot_hold_is_refused(model, unit, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, Y * unit)


def test_a_prediction_that_overflows_is_refused():
    model = TikhonovRegressor(kernel="linear").fit(X, X[:, 0] * HUGE)
    with pytest.raises(InputError, match="row 1 overflows"):
        model.predict([[1, 1], [1e20, 1]])


@pytest.mark.parametrize("value", [0, TINY, 3, HUGE])
def test_one_input_gives_the_best_constant(model, value):
    y, inputs = np.arange(30) % 3 > 0, np.full((30, 2), value)
    best = {"squared": 1 / 3 if is_classifier(model) else 2 / 3, "absolute": 1}
    expected = best.get(model.loss, np.log(2))
    assert_allclose(scores(model.fit(inputs, y), inputs), expected, atol=1e-5)


def forms(X, y):
    """Yield whole numbers in [0, 127], and labels of 0 or 1, as people hold them."""
    for kind in (np.int8, np.uint8, np.uint64, np.float16, ">f8"):
        yield X.astype(kind), y.astype(kind)
    frozen = X.astype(float), y.astype(float)
    for array in frozen:
        array.flags.writeable = False
    yield frozen
    yield np.asfortranarray(X, float), y.astype(bool)
    yield X.repeat(2, axis=1).astype(float)[:, ::2], y.repeat(2).astype(float)[::2]
    index = np.random.default_rng(0).permutation(len(y))
    for kind, other in [("Int8", "boolean"), ("Float64", "UInt8"), ("category", "category")]:
        yield pd.DataFrame(X, index, ["a", "b"]).astype(kind), pd.Series(y).astype(other)
    yield pl.DataFrame(X.astype(np.uint8), ["a", "b"]), pl.Series(y.astype(bool))


def test_the_form_of_a_table_does_not_matter(model, rng):
    inputs, y = rng.integers(128, size=(30, 2)), (Y > 0).astype(int)
    tuned = "regularization" if hasattr(model, "regularization") else "max_norm"
    model.set_params(gamma=0.01, kernel="laplace", **{tuned: 1})
    expected = scores(model.fit(inputs * 1.0, y * 1.0, y + 1.0), inputs)
    model.set_params(rank=np.int8(10 if model.rank == 10 else 127), **{tuned: np.uint8(1)})
    for table, labels in forms(inputs, y):
        model.fit(table, labels, pd.Series(y + 1, dtype="UInt8"))
        assert_allclose(scores(model, table), expected, atol=1e-9)


@pytest.mark.parametrize(
    "series",
    [
        lambda names: pd.Series(names, dtype="string"),
        lambda names: pd.Series(pd.Categorical(names, ["unused", "no", "maybe", "yes"])),
        lambda names: pl.Series(names, dtype=pl.Categorical),
        lambda names: pl.Series(names, dtype=pl.Enum(["yes", "no", "maybe"])),
    ],
)
def test_classes_keep_their_names(series):
    names = np.array(["yes", "no", "maybe"])[np.arange(30) % 3].tolist()
    model = TikhonovClassifier(regularization=0, **LAPLACE).fit(X, series(names))
    assert_array_equal(model.predict(X), names)


def test_a_missing_value_is_refused(model):
    y, holed = labels_for(model), [None, *range(29)]
    for table in (pd.DataFrame({"a": holed}, dtype="Int64"), pl.DataFrame({"a": holed})):
        with pytest.raises(InputError, match=r"X\[0, 0\] is NaN"):
            model.fit(table, y)
    names = [None, *["no", "yes"] * 14, "no"]
    for labels in (pd.Series(names, dtype="string"), pl.Series(names)):
        with pytest.raises(InputError, match=r"none missing; y\[0\]"):
            model.fit(X, labels)


@pytest.mark.parametrize("kind", [TikhonovClassifier, IvanovClassifier])
def test_thousands_of_classes_are_refused_before_they_take_memory(kind):
    rows = np.arange(6000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"max_memory=2 GiB; 2,000 classes.*use a regressor"):
            kind().fit(rows[:, None], rows // 3)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_as_many_targets_as_are_accepted_fit_into_the_budget(rng):
    inputs, model = rng.random((300, 2)), TikhonovRegressor(max_memory=0.05, **LAPLACE)
    with pytest.raises(InputError, match="140 classes or targets on 300 rows need"):
        model.fit(inputs, rng.random((300, 140)))
    tracemalloc.start()
    try:
        model.fit(inputs, rng.random((300, 130)))
        assert tracemalloc.get_traced_memory()[1] < 0.05 * 2**30 + 100 * 2**20
    finally:
        tracemalloc.stop()
