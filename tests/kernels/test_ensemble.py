import datetime
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import log_loss, recall_score

import ermlab
from ermlab import InputError, KernelEnsembleClassifier, KernelEnsembleRegressor
from ermlab.core.task import Task, TaskKind
from ermlab.kernels.copies import without_copies
from ermlab.kernels.ensemble import blend, classification, members, regression
from ermlab.table_models.reference_models import ReferenceModels


@pytest.fixture
def small_cells(monkeypatch):
    """Make a few hundred rows take the path of a large table, in several waves of tasks."""
    for module in (blend, members):
        monkeypatch.setattr(module, "MAX_EXACT_ROWS", 100)
    for name, value in {
        "_TREND_RANK": 32,
        "_BLOCK_ROWS": [64] * 5,
        "_LOCAL_STEPS": [4] * 5,
    }.items():
        monkeypatch.setattr(members, name, value)
    sizes = {"_CELL_ROWS": 32, "_WINDOW_ROWS": 64, "_CELLS_PER_TASK": 2, "_BYTES_PER_WAVE": 1}
    for name, value in sizes.items():
        monkeypatch.setattr(blend, name, value)


def shop(rng, n):
    """Return columns of each kind, and a label that needs every one of them."""
    town, days = rng.choice(["Ulm", "Graz", "Bern"], n), rng.integers(0, 1000, n)
    size, is_missing = rng.random(n), rng.random(n) < 0.2
    columns = {
        "id": rng.permutation(n).tolist(),
        "town": town.tolist(),
        "day": [datetime.datetime(2020, 1, 1) + datetime.timedelta(int(day)) for day in days],
        "size": [
            None if gap else float(value) for gap, value in zip(is_missing, size, strict=True)
        ],
    }
    return columns, (town == "Ulm") + days / 300 + np.where(is_missing, -1, 2 * size)


def test_many_cells_beat_boosted_trees_on_a_smooth_function():
    X, y = make_friedman1(3000, 6, noise=0.5, random_state=0)
    errors = [
        np.std(model.fit(X[:2000], y[:2000]).predict(X[2000:]) - y[2000:])
        for model in (KernelEnsembleRegressor(intervals=False), HistGradientBoostingRegressor())
    ]
    assert 0.5 * 0.9 < errors[0] < min(0.5 * 1.2, errors[1])


@pytest.mark.parametrize("levels", [(8, 5, 4, 4), (10, 8, 6, 5)], ids=["one cell", "many cells"])
def test_a_small_interaction_on_a_designed_grid_is_found(levels, rng):
    X = rng.permutation(np.indices(levels).reshape(len(levels), -1).T)
    a, b, c, d = X.T
    small = 0.05 * rng.normal(size=(levels[0], *levels[2:]))[a, c, d]
    y = np.sin(a) + np.cos(b + a / 5) + small + 0.005 * rng.normal(size=len(X))
    n_test = len(X) // 5
    model = KernelEnsembleRegressor(random_state=0).fit(X[n_test:], y[n_test:])
    # A model that ignores the last two features is left with an error of 0.05.
    assert np.std(model.predict(X[:n_test]) - y[:n_test]) < 0.025


def test_frames_with_text_dates_and_missing_values(rng):
    (columns, y), (new, truth) = shop(rng, 200), shop(rng, 100)
    model = KernelEnsembleRegressor(random_state=0).fit(pd.DataFrame(columns), y)
    assert model.left_out_ == {"id": "an identifier"}
    assert model.score(pd.DataFrame(new), truth) > 0.99
    twin = KernelEnsembleRegressor(random_state=0).fit(pl.DataFrame(columns), pl.Series(y))
    assert np.array_equal(twin.predict(pl.DataFrame(new)), model.predict(pd.DataFrame(new)))

    unknown = {"id": [1], "town": ["Oslo"], "day": [None], "size": [None]}
    for frame in (pd.DataFrame, pl.DataFrame):
        with pytest.warns(UserWarning, match="'town' is none of the values|'day' is empty"):
            assert y.min() < model.predict(frame(unknown))[0] < y.max()
    with pytest.raises(ValueError, match="same order"):
        model.predict(pd.DataFrame(new).iloc[:, ::-1])
    with (
        pytest.raises(InputError, match="must be a data frame"),
        pytest.warns(UserWarning, match="names"),
    ):
        model.predict(np.zeros((1, 4)))


def test_nan_in_an_array_is_a_missing_value_as_in_a_frame(rng):
    X = np.where(rng.random((80, 2)) < 0.2, np.nan, rng.random((80, 2)))
    y = np.nan_to_num(X, nan=2).sum(axis=1)
    fits = [KernelEnsembleRegressor(random_state=0).fit(rows, y) for rows in (X, pd.DataFrame(X))]
    assert np.array_equal(fits[0].predict(X), fits[1].predict(pd.DataFrame(X)))
    assert fits[0].score(X, y) > 0.99


def test_awkward_inputs_give_finite_predictions(distinct_inputs, rng):
    y = rng.normal(size=len(distinct_inputs))
    predicted = KernelEnsembleRegressor().fit(distinct_inputs, y).predict(distinct_inputs)
    assert (np.abs(predicted) <= 2 * np.abs(y).max()).all()


@pytest.mark.parametrize(("unit", "origin"), [(1e300, 0), (1e-300, 0), (1, 1e9), (0, 7)])
def test_the_units_of_the_data_do_not_matter(unit, origin, rng):
    X = rng.random((60, 1))
    y = origin + unit * np.sin(3 * X[:, 0])
    predicted = KernelEnsembleRegressor().fit(X * (unit or 1), y).predict(X * (unit or 1))
    assert np.abs(predicted - y).max() <= 0.1 * unit


def test_few_distinct_rows_in_many_cells_give_their_means(small_cells, rng):
    X = rng.integers(0, 2, (600, 2)).astype(float)
    y = X @ [1, 2] + rng.normal(0, 0.3, 600)
    predicted = KernelEnsembleRegressor().fit(X, y).predict(X)
    assert np.abs(predicted - X @ [1, 2]).max() < 0.15


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (KernelEnsembleRegressor(), pd.DataFrame({"a": list("wxyz")}), range(4), "usable column"),
        (KernelEnsembleRegressor(), np.eye(4), range(3), "a label for each of 4 rows; got 3"),
        (KernelEnsembleRegressor(), np.eye(2), [1, np.nan], r"y\[1\] is NaN"),
        (KernelEnsembleRegressor(), [[np.inf], [1]], [1, 2], "infinity"),
        (KernelEnsembleRegressor(), pl.DataFrame({"a": [np.inf, 1]}), [1, 2], "inf"),
        (KernelEnsembleRegressor(), pl.DataFrame({"a": [1]}).lazy(), [1], "collect"),
        (KernelEnsembleRegressor(intervals="no"), np.eye(2), [1, 2], "True or False"),
        (KernelEnsembleRegressor(n_jobs=0), np.eye(2), [1, 2], "n_jobs"),
        (KernelEnsembleClassifier(), np.eye(2), [1, 1], "at least 2 classes"),
        (KernelEnsembleClassifier(), np.eye(2), ["a", None], "missing"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_unfitted(model, X, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, list(y))
    assert not hasattr(model, "features_")


@pytest.mark.parametrize(
    "values",
    [
        [np.inf, 1, 2],
        ["01/02/2020", "03/04/2020", "05/06/2020"],
        ["21/02/2020", "23/04/2020", "35/06/2020"],
        ["1,250", "2,500", "3,125"],
    ],
)
def test_a_column_that_cannot_be_parsed_names_no_option_that_estimators_lack(values):
    with pytest.raises(InputError, match="Convert the column to") as caught:
        KernelEnsembleRegressor().fit(pd.DataFrame({"a": values}), [1, 2, 3])
    assert "=" not in str(caught.value)


# New rows


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (pd.Series([1, 2, None]).astype("category"), pd.Categorical([1, 2])),
        (pd.Series([1, 2, None]).astype("category"), [1.0, 2.0]),
        (pd.Series(["1.0", "2.0", None]).astype("category"), [1, 2]),
        (pd.Series([False, True]), [0, 1]),
        (pd.Series([0, 1]).astype("category"), [False, True]),
    ],
)
def test_a_category_stays_known_in_another_type(trained, new):
    rows = np.arange(60) % len(trained)
    model = KernelEnsembleRegressor(random_state=0).fit(trained[rows].to_frame("k"), 10 * rows)
    assert model.predict(pd.DataFrame({"k": new})) == pytest.approx([0, 10], abs=0.5)


def test_a_gap_does_not_rename_whole_categories():
    X = pd.Series([None, 1, 10] * 4).astype("category").to_frame("k")
    encoder = KernelEnsembleRegressor().fit(X, np.arange(12)).features_.encoder
    assert encoder.inputs == ["k = 1", "k = 10"]


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("day", ["03/10/2020", "12/25/2020"], "'day'.*month first"),
        ("share", [5, 50], "'share'.*lacks the % signs"),
        ("size", ["5%", "50%"], "'size'.*gained % signs"),
        ("size", ["1.250", "2.500"], "'size'.*ambiguous"),
        ("fee", ["€5", "€7"], "'fee'.*€"),
        ("town", ["ULM", "GRAZ"], "'town'.*'Graz'"),
    ],
)
def test_new_rows_that_are_written_in_another_way_are_refused(
    column, values, message, rng, tmp_path
):
    forms = {"day": "{}/03/2020", "share": "{}%", "size": "{},5", "fee": "${}"}
    X = pd.DataFrame({name: map(form.format, range(10, 30)) for name, form in forms.items()})
    model = KernelEnsembleRegressor().fit(X := X.assign(town=["Ulm", "Graz"] * 10), rng.random(20))
    ermlab.save(model, tmp_path / "model")
    for fitted in (model, ermlab.load(tmp_path / "model")):
        rewritten = X[:2].assign(day=["2020-03-10", "2020-03-11"], fee=[10, 11])
        assert fitted.predict(rewritten).tolist() == fitted.predict(X[:2]).tolist()
        fitted.predict(X[:2].assign(town=["Ulm", "Oslo"]))
        with pytest.warns(UserWarning, match="'town'"):
            fitted.predict(X[:2].assign(town="Oslo"))
        with pytest.raises(InputError, match=message):
            fitted.predict(X[:2].assign(**{column: values}))


def test_reordered_columns_with_numbers_for_names_are_refused(rng, tmp_path):
    X = pd.DataFrame(rng.random((20, 2)), columns=[7, 3])
    model = KernelEnsembleRegressor().fit(X, X[7])
    ermlab.save(model, tmp_path / "model")
    for fitted in (model, ermlab.load(tmp_path / "model")):
        assert np.array_equal(fitted.predict(X), fitted.predict(X.to_numpy()))
        with pytest.raises(InputError, match="same order; it has 3 in place of 7"):
            fitted.predict(X[[3, 7]])


# Copies


@pytest.mark.parametrize("kind", [KernelEnsembleRegressor, KernelEnsembleClassifier])
def test_copied_rows_give_the_fit_of_the_distinct_ones(kind, rng):
    columns, y = shop(rng, 80)
    X, y = pd.DataFrame(columns), y if kind is KernelEnsembleRegressor else y > 2
    rows = np.append(np.arange(80), rng.integers(0, 80, 40))
    with pytest.warns(UserWarning, match="40 of 120 rows are copies"):
        copied = kind(random_state=0).fit(X.iloc[rows].assign(id=range(120)), y[rows])
    method = "predict_interval" if kind is KernelEnsembleRegressor else "predict_proba"
    plain = kind(random_state=0).fit(X, y)
    assert np.array_equal(getattr(copied, method)(X), getattr(plain, method)(X))


def test_the_commands_name_the_copies_and_do_not_warn(rng):
    X = np.repeat(rng.random((30, 1)), 2, axis=0)
    references = ReferenceModels(X, X[:, 0], Task(TaskKind.REGRESSION, ""), 0)
    with warnings.catch_warnings(action="error"):
        references.fit("kernel_ensemble")
    assert "without 30 rows that are copies" in references.describe("kernel_ensemble")


def test_few_copies_and_chance_repeats_are_kept(rng):
    x = rng.random(80)
    assert without_copies([np.append(x, x[:20])], np.append(x, x[:20])) is None
    assert without_copies([np.append(x, x[:21])], np.append(x, x[:21])).tolist() == [*range(80)]
    assert without_copies([np.arange(200.0) % 20], np.arange(200) % 2) is None
    assert without_copies([rng.integers(0, 500, 3000) / 2], rng.random(3000) < 0.03) is None


# Intervals


def test_intervals_cover_skewed_noise_at_their_level():
    """With 9 calibration rows, a fit's coverage is Beta(8, 2): its mean is 0.8, and its sd 0.12."""
    covered = []
    for seed in range(50):
        rng = np.random.default_rng(seed)
        X = rng.random((236, 4))
        y = X[:, 0] * rng.lognormal(size=236)
        model = KernelEnsembleRegressor(random_state=seed).fit(X[:36], y[:36])
        low, high = model.predict_interval(X[36:], coverage=0.8)
        covered.append(np.mean((low <= y[36:]) & (y[36:] <= high)))
    assert np.mean(covered) == pytest.approx(0.8, abs=0.05)


def test_the_model_behind_the_intervals_never_sees_the_calibration_rows(small_cells, rng):
    X, y, new = rng.random((300, 2)), rng.normal(size=300), rng.random((50, 2))
    first = KernelEnsembleRegressor(random_state=3).fit(X, y)
    held = np.random.default_rng(3).permutation(300)[-first.n_calibration_rows_ :]
    X[held], y[held] = np.where(rng.random((len(held), 2)) < 0.5, np.nan, 5), 100
    second = KernelEnsembleRegressor(random_state=3).fit(X, y)

    def unseen(model):
        centres = model.model_.unseen(model.features_.quantiles.positions(new))
        return model.model_.targets.decode(centres), model.model_.calibration.scale(centres)

    np.testing.assert_equal(unseen(first), unseen(second))
    assert not np.allclose(first.predict(new), second.predict(new))  # Those rows do help predict.


def test_intervals_nest_hold_the_prediction_and_follow_the_noise(rng):
    X = rng.random((700, 1))
    y = 10 * X[:, 0] + X[:, 0] * rng.normal(size=700)
    model, new = KernelEnsembleRegressor().fit(X, y), np.linspace(0.1, 0.9, 50)[:, None]
    (low, high), (inner_low, inner_high) = (
        model.predict_interval(new, coverage=c) for c in (0.9, 0.01)
    )
    assert (np.diff([low, inner_low, model.predict(new), inner_high, high], axis=0) >= 0).all()
    assert (high - low)[-1] > 2 * (high - low)[0]
    assert (high - low)[25] == pytest.approx(2 * 1.645 * 0.5, rel=0.3)


def test_intervals_that_the_rows_cannot_support(rng):
    X, y = rng.random((40, 1)), rng.random(40)
    model = KernelEnsembleRegressor().fit(X, y)
    with pytest.warns(UserWarning, match="10 calibration rows are too few"):
        low, high = model.predict_interval(X[:1], coverage=0.95)
    assert (low[0], high[0]) == (-np.inf, np.inf)
    with pytest.raises(InputError, match=r"pass coverage=0\.9"):
        model.predict_interval(X, coverage=90)
    with pytest.raises(InputError, match="intervals=True"):
        KernelEnsembleRegressor(intervals=False).fit(X, y).predict_interval(X)


# Classes


def test_probabilities_are_near_the_true_ones(rng):
    X = rng.normal(size=(4000, 2))
    truth = expit(2 * X[:, 0] - 2)
    y = rng.random(4000) < truth
    found = KernelEnsembleClassifier().fit(X[:700], y[:700]).predict_proba(X[700:])[:, 1]
    assert log_loss(y[700:], found) < log_loss(y[700:], truth[700:]) + 0.02
    assert found.mean() == pytest.approx(truth.mean(), abs=0.03)


def test_noise_in_a_wide_table_gives_no_confidence(rng):
    """Guessing has a log loss of 0.69. A link fitted on the kernels' own rows has over 1.3."""
    losses = []
    for seed in range(4):
        X, y = rng.normal(size=(400, 40)), rng.integers(0, 2, 400)
        model = KernelEnsembleClassifier(random_state=seed).fit(X[:100], y[:100])
        losses.append(log_loss(y[100:], model.predict_proba(X[100:])))
    assert np.mean(losses) < 0.8


def test_only_a_wide_table_withholds_rows_and_some_of_each_class():
    codes = np.repeat([0, 1], [90, 9])
    assert np.bincount(codes[classification._withheld_rows(codes, 4)]).tolist() == [30, 3]
    assert not classification._withheld_rows(np.append(codes, 0), 4).any()


def test_separate_classes_get_confident_probabilities_that_are_never_zero(small_cells, rng):
    codes = np.append(np.arange(299) % 3, 3)  # The last class has one row.
    X, y = rng.normal(size=(300, 2)) + 10 * codes[:, None], np.array(list("abcd"))[codes]
    model = KernelEnsembleClassifier().fit(X, y)
    found = model.predict_proba(np.vstack([X[:-1], [[1e300, -1e300]]]))
    assert found.min() > 1e-5
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert np.median(found[np.arange(299), codes[:-1]]) > 0.98


@pytest.mark.parametrize(
    "kind", [KernelEnsembleClassifier, ermlab.TikhonovClassifier, ermlab.IvanovClassifier]
)
def test_balanced_weights_find_a_minority(kind, rng):
    y = np.where(rng.random(2300) < 0.1, "rare", "common")
    X = rng.normal(size=(2300, 1)) + (y == "rare")[:, None]
    plain, balanced = (
        recall_score(y[300:], model.fit(X[:300], y[:300]).predict(X[300:]), average=None)
        for model in (kind(), kind(class_weight="balanced"))
    )
    assert plain[1] < 0.3
    assert balanced.min() > 0.55


def test_a_class_weight_multiplies_the_odds(rng):
    X, y = rng.random((60, 1)), np.arange(60) % 2
    plain, weighted, without = (
        KernelEnsembleClassifier(class_weight=weight, random_state=0).fit(X, y).predict_proba(X)
        for weight in (None, {1: 3}, {1: 0})
    )
    odds = weighted[:, 1] / weighted[:, 0], plain[:, 1] / plain[:, 0]
    np.testing.assert_allclose(odds[0], 3 * odds[1], rtol=0.02)
    assert 0 < without[:, 1].min() <= without[:, 1].max() < 0.001


# Where it runs


def test_threads_and_batches_change_no_bit(small_cells, rng, capsys):
    X, y = make_friedman1(600, 5, random_state=0)
    one = KernelEnsembleRegressor(random_state=0).fit(X, y)
    assert not capsys.readouterr().err
    three = KernelEnsembleRegressor(random_state=0, n_jobs=3, verbose=True).fit(X, y)
    assert "Fitted 19 of 19 laplace cells" in capsys.readouterr().err
    new = rng.random((9000, 5))
    assert np.array_equal(one.predict_interval(new), three.predict_interval(new))
    assert np.array_equal(one.predict(new)[:9], [one.predict([row])[0] for row in new[:9]])


def test_dask_changes_no_bit(small_cells, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(blend, "_BYTES_PER_WAVE", 2**20)
    X, y = make_friedman1(300, 5, random_state=0)
    options = {"host": "127.0.0.1", "protocol": "tcp://", "silence_logs": 50}
    options |= dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with distributed.LocalCluster(n_workers=2, processes=False, **options) as cluster:
        model = KernelEnsembleClassifier(random_state=0, scheduler=cluster.scheduler_address)
        model.fit(X, y > 14)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 20
    local = KernelEnsembleClassifier(random_state=0).fit(X, y > 14)
    assert np.array_equal(model.predict_proba(X), local.predict_proba(X))


def test_a_large_table_is_fitted_once_and_far_below_the_memory_of_its_kernel_matrix(
    small_cells, monkeypatch
):
    monkeypatch.setattr(regression, "_NEGLIGIBLE_SHARE", 0.2)
    monkeypatch.setattr(members, "_STEPS", [2] * 5)
    X, y = make_friedman1(4000, 5, random_state=0)
    KernelEnsembleRegressor().fit(X[:200], y[:200])  # Loading the compiled loops takes memory.
    tracemalloc.start()
    model = KernelEnsembleRegressor().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 4000**2 / 10
    assert model.model_.blend is model.model_.unseen


# Files


@pytest.mark.parametrize("is_regression", [True, False])
def test_a_saved_model_is_the_same_model(is_regression, small_cells, rng, tmp_path):
    columns, y = shop(rng, 200)
    X, file = pd.DataFrame(columns), tmp_path / "model.safetensors"
    if is_regression:
        model, methods = KernelEnsembleRegressor().fit(X, y), ["predict", "predict_interval"]
    else:
        model = KernelEnsembleClassifier(class_weight={0: 2.5}).fit(X, (y // 2).clip(0).astype(int))
        methods = ["predict", "predict_proba"]
    ermlab.save(model, file)
    loaded = ermlab.load(file)
    assert (loaded.get_params(), loaded.left_out_) == (model.get_params(), model.left_out_)
    for method in methods:
        assert np.array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
