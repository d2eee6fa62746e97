import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import ensemble, tree
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ermlab import (
    HistogramClassifier,
    InputError,
    InterpolatingClassifier,
    InterpolatingRegressor,
    to_network,
)
from ermlab.networks.trees import hist_boosting, sklearn_trees

pytestmark = pytest.mark.filterwarnings(
    "ignore:X does not have valid feature names", "ignore:.*`booster=(dart|gblinear)` is deprecated"
)

FEW = {"n_estimators": 8, "random_state": 0}
MODELS = {
    "tree": (tree, "DecisionTree", {"random_state": 0}),
    "forest": (ensemble, "RandomForest", FEW),
    "extra": (ensemble, "ExtraTrees", FEW),
    "boosting": (ensemble, "GradientBoosting", FEW),
    "hist": (ensemble, "HistGradientBoosting", {"max_iter": 8}),
    "lightgbm": ("lightgbm", "LGBM", {**FEW, "verbose": -1}),
    "lightgbm rf": (
        "lightgbm",
        "LGBM",
        {**FEW, "verbose": -1, "boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
    ),
    "xgboost": ("xgboost", "XGB", FEW),
    "xgboost dart": ("xgboost", "XGB", {**FEW, "booster": "dart", "rate_drop": 0.3}),
}
all_models = pytest.mark.parametrize("name", MODELS)
both_dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])


def make(name, kind="Regressor", **changes):
    module, prefix, options = MODELS[name]
    module = pytest.importorskip(module) if isinstance(module, str) else module
    return getattr(module, prefix + kind)(**options | changes)


@pytest.fixture
def data(rng):
    n = 300
    X = np.column_stack(
        [rng.normal(size=n), rng.random(n).round(1), rng.integers(-1, 2, n), 1e4 + rng.random(n)]
    )
    return X, X[:, 0] + 3 * X[:, 1] + X[:, 2] + 2 * X[:, 3] - 2e4 + rng.normal(0, 0.3, n)


def splits(model):
    """Each library's own list of (feature, threshold), read without ermlab."""
    if hasattr(model, "booster_"):
        nodes = model.booster_.trees_to_dataframe().dropna(subset="split_feature")
        return list(
            zip(nodes["split_feature"].str[7:].astype(int), nodes["threshold"], strict=True)
        )
    if hasattr(model, "get_booster"):
        nodes = model.get_booster().trees_to_dataframe().dropna(subset="Split")
        return list(zip(nodes["Feature"].str[1:].astype(int), nodes["Split"], strict=True))
    if hasattr(model, "_predictors"):
        nodes = np.concatenate([p.nodes for step in model._predictors for p in step])
        return nodes[nodes["is_leaf"] == 0][["feature_idx", "num_threshold"]].tolist()
    trees = [member.tree_ for member in np.ravel(getattr(model, "estimators_", model))]
    return [(j, t) for n in trees for j, t in zip(n.feature, n.threshold, strict=True) if j >= 0]


def near_thresholds(model, X, dtype, rng):
    """Rows on each threshold, on the floats beside it, and where rounding to float32 tips over."""
    features, thresholds = np.array(sorted(set(splits(model)))).T
    single = thresholds.astype(np.float32)
    ties = [(np.nextafter(single, end) + single.astype(float)) / 2 for end in (-np.inf, np.inf)]
    centres = np.array([thresholds, single, *ties]).astype(dtype)
    values = np.concatenate(
        [centres, np.nextafter(centres, np.inf), np.nextafter(centres, -np.inf)]
    )
    values[np.abs(values) < 1e-20] = 0  # Inside the floor of a face next to zero.
    rows = X[rng.integers(len(X), size=values.size)].astype(dtype)
    rows[np.arange(values.size), np.tile(features.astype(int), len(values))] = values.ravel()
    return rows


@all_models
@both_dtypes
def test_regressors_agree_on_every_threshold(rng, data, name, dtype):
    model = make(name).fit(*data)
    net = to_network(model, data[0][:1], dtype=dtype)
    queries = near_thresholds(model, data[0], dtype, rng)
    assert np.abs(net.predict(queries) - model.predict(queries)).max() <= net.tolerance
    assert net.tolerance < (1e-4 if dtype == "float32" or "xgboost" in name else 1e-12)


@all_models
@both_dtypes
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_keep_their_argmax(rng, data, name, dtype, n_classes):
    X, y = data[0], pd.qcut(data[1], n_classes, labels=False)
    model = make(name, "Classifier").fit(X, y)
    net = to_network(model, X[:1], dtype=dtype)
    queries = near_thresholds(model, X, dtype, rng)
    assert net.predict(queries).shape == (len(queries), n_classes)
    assert_array_equal(net.predict_classes(queries), model.predict(queries))


def test_thresholds_on_float64_values_are_warned_of():
    stump = make("hist", min_samples_leaf=1).fit([[0.05, 0], [0.15, 0]], [0, 1])
    threshold = splits(stump)[0][1]
    assert float(np.float32(threshold)) > threshold
    X, y = [[threshold, 0], [threshold, 1], [1, 2], [1, 3]], [5, 6, 7, 8]
    model = InterpolatingRegressor(FrozenEstimator(stump)).fit(X, y)
    with pytest.warns(UserWarning, match="moves 50% of the training inputs"):
        assert to_network(model).predict(X).tolist() == y
    assert to_network(model, dtype="float64").predict(X).tolist() == y
    assert to_network(model.fit(X[1:], y[1:])).predict(X[1:]).tolist() == y[1:]


@all_models
@both_dtypes
@pytest.mark.filterwarnings("ignore:Rounding to float32")
@pytest.mark.parametrize(("fidelity", "radius"), [(1, 0), (-1, 0), (0.5, 0.1)])
def test_wrapped_regressors_interpolate_and_follow_their_source(
    rng, data, name, dtype, fidelity, radius
):
    X, y = data
    model = InterpolatingRegressor(make(name), fidelity=fidelity, spike_radius=radius).fit(X, y)
    net = to_network(model, dtype=dtype)
    assert net.predict(X).tobytes() == net.snap(y).tobytes()

    model.fit(X.astype(dtype), y)
    net = to_network(model, dtype=dtype)
    queries = near_thresholds(model.estimator_, X, dtype, rng)
    assert np.abs(net.predict(queries) - model.predict(queries)).max() <= 2 * net.tolerance


@all_models
@pytest.mark.filterwarnings("ignore:Rounding to float32")
@pytest.mark.parametrize("fidelity", [1, 0, -1])
def test_wrapped_classifiers(rng, data, name, fidelity):
    X, y = data[0], rng.integers(3, size=300)
    base = FrozenEstimator(make(name, "Classifier").fit(X, y))
    model = InterpolatingClassifier(base, fidelity=fidelity).fit(X, y)
    net = to_network(model)
    assert_array_equal(net.predict(X), np.eye(3)[y])
    new = rng.permuted(X, axis=0).astype(np.float32)
    assert_array_equal(net.predict_classes(new), model.predict(new))


def test_a_ramp_slopes_the_spikes_of_a_wrapper():
    X, y = [[-1.0], [0], [1]], [0, 3, 0]
    stump = tree.DecisionTreeRegressor(min_samples_leaf=3)
    net = to_network(InterpolatingRegressor(stump, spike_radius=0.25).fit(X, y), ramp=0.125)
    assert net.predict([[0], [0.125], [0.1875], [0.25], [1]]).tolist() == [3, 3, 2, 1, 0]


@pytest.mark.parametrize("name", ["tree", "forest", "hist", "lightgbm", "xgboost"])
def test_a_model_that_met_nan_agrees_on_numbers_and_its_network_refuses_nan(data, name):
    X, y = data
    gappy = np.where((y > 4)[:, None] & (np.arange(4) == 0), np.nan, X)
    model = make(name).fit(gappy, y)
    net = to_network(model, X, dtype="float64")
    assert np.abs(net.predict(X) - model.predict(X)).max() <= net.tolerance
    with pytest.raises(InputError, match="is NaN"):
        net.predict(gappy)


def test_early_stopping_and_boosters(rng, data):
    lightgbm, (X, y) = pytest.importorskip("lightgbm"), data
    other = [(X, rng.permutation(y) + y)]
    stopped = make("xgboost", n_estimators=60, early_stopping_rounds=3)
    stopped.fit(X, y, eval_set=other, verbose=False)
    assert stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y), 5)
    for model, predict in [
        (stopped, stopped.predict),
        (stopped.get_booster(), stopped.get_booster().inplace_predict),
        (booster, booster.predict),
    ]:
        net = to_network(model, X, dtype="float64")
        assert np.abs(net.predict(X) - predict(X)).max() <= net.tolerance


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("hist", {"loss": "poisson"}, "non-identity link of 'poisson'"),
        ("hist", {"categorical_features": [1]}, "categorical splits"),
        ("boosting", {"init": Ridge()}, "init estimator"),
        ("lightgbm", {"objective": "tweedie"}, "non-identity link of 'tweedie"),
        ("lightgbm", {"reg_sqrt": True}, "non-identity link"),
        ("lightgbm", {"linear_tree": True}, "linear leaves"),
        ("lightgbm", {"zero_as_missing": True}, "zeros as missing"),
        ("xgboost", {"objective": "count:poisson"}, "non-identity link of 'count:poisson'"),
        ("xgboost", {"booster": "gblinear"}, "linear booster"),
        ("lightgbm", {"pred_early_stop": True}, "stop early"),
        ("xgboost", {"n_estimators": 0}, "at least one tree"),
        ("xgboost", {"missing": 0}, "0 as the missing value"),
    ],
)
def test_what_is_no_sum_of_boxes_is_refused_by_name(data, name, changes, message):
    model = make(name, **changes).fit(data[0], np.abs(data[1]))
    with pytest.raises(InputError, match=message):
        to_network(model)


@pytest.mark.parametrize(
    ("name", "changes"), [("lightgbm", {}), ("xgboost", {"enable_categorical": True})]
)
def test_categorical_columns_are_refused(rng, name, changes):
    codes = rng.integers(6, size=600)
    model = make(name, **changes).fit(pd.DataFrame({"c": pd.Categorical(codes)}), codes % 2)
    with pytest.raises(InputError, match="categorical splits"):
        to_network(model)


def test_lightgbm_splits_ordered_categories_by_code_so_they_are_refused(rng):
    values = rng.choice([10, 20, 30], 300)
    model = make("lightgbm").fit(pd.DataFrame({"c": pd.Categorical(values, ordered=True)}), values)
    with pytest.raises(InputError, match="categorical splits"):
        to_network(model)


@pytest.mark.parametrize("name", ["forest", "lightgbm", "xgboost"])
def test_a_network_knows_the_columns_of_its_source(data, name):
    X = pd.DataFrame(data[0], columns=["a a", "b", "c", "d"])
    model = make(name).fit(X, data[1])
    net = to_network(model, X, dtype="float64")
    assert np.abs(net.predict(X) - model.predict(X)).max() <= net.tolerance
    with pytest.raises(InputError, match="in that order"):
        net.predict(X.iloc[:, ::-1])
    assert to_network(make(name).fit(*data), data[0][:1]).feature_names is None


def test_other_refusals(data):
    X, y = data
    with pytest.raises(InputError, match="several targets"):
        to_network(make("forest").fit(X, X))
    with pytest.raises(InputError, match=r"got Pipeline\. Convert its last step"):
        to_network(make_pipeline(StandardScaler(), make("tree")).fit(X, y))
    with pytest.raises(InputError, match="got Ridge"):
        to_network(InterpolatingRegressor(Ridge()).fit(X, y))
    with pytest.raises(InputError, match="Use InterpolatingClassifier"):
        to_network(InterpolatingRegressor(make("tree", "Classifier")).fit(X, X[:, 2]))
    with pytest.raises(NotFittedError):
        to_network(make("hist"))


def test_private_attributes_that_change_are_noticed(data, monkeypatch):
    model, read = make("hist").fit(*data), hist_boosting._tree

    def strict_comparison(nodes, output):
        nodes = nodes.copy()
        nodes["num_threshold"] = np.nextafter(nodes["num_threshold"], -np.inf)
        return read(nodes, output)

    monkeypatch.setattr(hist_boosting, "_tree", strict_comparison)
    with pytest.raises(InputError, match="must reproduce its predictions"):
        to_network(model)
    del model._predictors
    with pytest.raises(InputError, match="cannot be read in scikit-learn"):
        to_network(model)


@pytest.mark.parametrize("name", ["tree", "forest", "extra"])
@pytest.mark.parametrize("kind", ["Regressor", "Classifier"])
def test_categorical_trees_of_scikit_learn_are_refused(name, kind, monkeypatch):
    pytest.importorskip("sklearn", minversion="1.10")
    X, y = np.array([[0], [1], [2]] * 9), [10, 0, 10] * 9
    model = make(name, kind, categorical_features=[0]).fit(X, y)
    with pytest.raises(InputError, match="categorical splits"):
        to_network(model)
    monkeypatch.setattr(sklearn_trees, "on_numbers", lambda model: model)
    with pytest.raises(InputError, match="unknown kind of split"):
        to_network(model)


def with_one_more_field(nodes):
    fields = [(name, nodes.dtype[name]) for name in nodes.dtype.names]
    wider = np.zeros(len(nodes), [*fields, ("slope", float)])
    wider[list(nodes.dtype.names)] = nodes
    return wider


def test_a_new_field_in_scikit_learns_nodes_is_refused(data):
    class NewerTree:
        def __getstate__(self):
            return {"nodes": with_one_more_field(nodes)}

    single, boosted = make("tree").fit(*data), make("hist").fit(*data)
    nodes, single.tree_ = single.tree_.__getstate__()["nodes"], NewerTree()
    for (predictor,) in boosted._predictors:
        predictor.nodes = with_one_more_field(predictor.nodes)
    for model in (single, boosted):
        with pytest.raises(InputError, match="unknown field 'slope'"):
            to_network(model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decision_type": ">"}, "kind of split '>'"),
        ({"missing_type": "Negative"}, "missing type 'Negative'"),
        ({"slope": 1}, "field 'slope'"),
    ],
)
def test_a_new_kind_of_split_in_lightgbm_is_refused(data, monkeypatch, change, message):
    booster = make("lightgbm").fit(*data).booster_
    dump = booster.dump_model()
    dump["tree_info"][-1]["tree_structure"]["left_child"] |= change
    monkeypatch.setattr(booster, "dump_model", lambda *_, **__: dump)
    with pytest.raises(InputError, match=f"unknown {message}"):
        to_network(booster)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"split_type": [2]}, "kind of split 2"), ({"slopes": [1]}, "field 'slopes'")],
)
def test_a_new_kind_of_split_in_xgboost_is_refused(data, monkeypatch, change, message):
    booster = make("xgboost").fit(*data).get_booster()
    dump = json.loads(booster.save_raw("json"))
    dump["learner"]["gradient_booster"]["model"]["trees"][-1] |= change
    monkeypatch.setattr(type(booster), "save_raw", lambda *_, **__: json.dumps(dump))
    with pytest.raises(InputError, match=f"unknown {message}"):
        to_network(booster)


def test_sample_rows_show_that_xgboost_took_zeros_as_missing(rng):
    xgboost, codes = pytest.importorskip("xgboost"), rng.integers(4, size=(200, 1))
    sparse, y = OneHotEncoder().fit_transform(codes), codes[:, 0]
    dense, matrix = sparse.toarray(), xgboost.DMatrix(sparse.toarray(), y, missing=0)
    model = make("xgboost").fit(sparse, y)
    booster, counts = xgboost.train({}, matrix, 8), make("xgboost").fit(3 * sparse, y)
    for source, X in [(model, None), (model, sparse.tocsc()), (counts, None), (booster, None)]:
        with pytest.raises(InputError, match="Fit on a dense array"):
            to_network(source, X)
    with pytest.raises(InputError, match=r"differs on \d+ of 200 rows.*Fit on a dense array"):
        to_network(booster, matrix)
    assert to_network(model.fit(dense, y), dense).predict(dense).round().tolist() == y.tolist()
    for name in ("forest", "lightgbm"):  # These read what is left out as 0.
        model = make(name).fit(sparse, y)
        net = to_network(model, sparse)
        assert np.abs(net.predict(dense) - model.predict(sparse)).max() <= net.tolerance


@all_models
@pytest.mark.parametrize("kind", ["Regressor", "Classifier"])
def test_sample_rows_pass_for_a_right_network(data, name, kind):
    X = pd.DataFrame(data[0].astype(np.float32), columns=["a a", "b", "c", "d"])
    y = data[1] if kind == "Regressor" else (data[1] > 2).astype(int)
    model = make(name, kind).fit(X, y)
    assert to_network(model, X).n_parameters == to_network(model, X[:1]).n_parameters


@pytest.mark.parametrize(
    "model",
    [
        make("hist", max_iter=20),
        InterpolatingClassifier(make("hist", "Classifier"), fidelity=-1),
        HistogramClassifier(width=0.1),
    ],
)
@pytest.mark.filterwarnings("ignore:Rounding to float32")
def test_sample_rows_show_what_float32_merges(rng, model):
    X = 1.7e9 + 60 * rng.random((300, 1))
    model.fit(X[:200], X[:200, 0] > 1.7e9 + 30)
    with pytest.raises(InputError, match='Pass dtype="float64"'):
        to_network(model, X)
    assert to_network(model, X, dtype="float64").dtype == np.float64
    with pytest.raises(InputError, match="at least one row"):
        to_network(model, X[:0])
