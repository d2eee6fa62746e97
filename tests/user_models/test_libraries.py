"""The audit and `certify` measure what each library's own `predict` gives."""

import json

import joblib
import numpy as np
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder
from typer.testing import CliRunner

import ermlab
from ermlab import InputError
from ermlab.cli import app

NUMBERS = ["debt", "income"]  # Not in the table's order.
ALL = ["job", "branch", *NUMBERS]
OBJECTIVES = {
    "amount": ({"objective": "regression"}, {"objective": "reg:squarederror"}),
    "paid": ({"objective": "binary"}, {"objective": "binary:logistic"}),
    "grade": ({"objective": "multiclass"}, {"objective": "multi:softprob"}),
}


def categories(rows):
    """The levels are in no sorted order, and a booster must get the same codes."""
    levels = {"job": ["nurse", "baker", "clerk"], "branch": [20, 30, 10]}
    frame = rows[ALL].astype(dict.fromkeys(levels, "category"))
    return frame.assign(**{name: frame[name].cat.set_categories(levels[name]) for name in levels})


def lightgbm_booster(train, target):
    lightgbm = pytest.importorskip("lightgbm")
    options = {"verbose": -1, "min_data_per_group": 5, "num_class": 3 if target == "grade" else 1}
    rows = lightgbm.Dataset(categories(train), train[target])
    trained = lightgbm.train(OBJECTIVES[target][0] | options, rows, 15)
    booster = lightgbm.Booster(model_str=trained.model_to_string())
    return booster, lambda rows: booster.predict(categories(rows)), categories


def xgboost_booster(train, target):
    xgboost = pytest.importorskip("xgboost")
    pytest.importorskip("pyarrow")

    def matrix(rows):
        return xgboost.DMatrix(categories(rows), rows[target], enable_categorical=True)

    options = {"num_class": 3} if target == "grade" else {}
    booster = xgboost.train(OBJECTIVES[target][1] | options, matrix(train), 8)
    return booster, lambda rows: booster.predict(matrix(rows)), categories


def statsmodels_results(train, target):
    sm = pytest.importorskip("statsmodels.api")
    kind = {"amount": sm.OLS, "paid": sm.Logit, "grade": sm.MNLogit}[target]
    model = kind(train[target], sm.add_constant(train[NUMBERS]))
    results = model.fit() if target == "amount" else model.fit(disp=0)
    return results, lambda rows: results.predict(sm.add_constant(rows[NUMBERS])), lambda rows: rows


def statsmodels_formula(train, target):
    smf = pytest.importorskip("statsmodels.formula.api")
    kind = {"amount": smf.ols, "paid": smf.logit, "grade": smf.mnlogit}[target]
    model = kind(f"{target} ~ job + C(branch) + I(income * 2)", train)
    results = model.fit() if target == "amount" else model.fit(disp=0)
    return results, results.predict, lambda rows: rows


def function(train, target):
    model = (Ridge if target == "amount" else LogisticRegression)().fit(
        train[NUMBERS], train[target]
    )

    def predict(rows):
        if target == "amount":
            return model.predict(rows[NUMBERS])
        return model.predict_proba(rows[NUMBERS])[:, 1 if target == "paid" else slice(None)]

    return predict, predict, lambda rows: rows


MODELS = lightgbm_booster, xgboost_booster, statsmodels_results, statsmodels_formula, function


@pytest.mark.parametrize("make", MODELS)
def test_numbers(split, audit, csv, make):
    train, test = split
    model, predict, prepare = make(train, "amount")
    expected = pytest.approx(metrics.root_mean_squared_error(test.amount, predict(test)))
    assert audit(model, train, test, "amount", csv).metrics["rmse"].empirical == expected
    shuffled = prepare(test).iloc[:, ::-1]
    assert ermlab.certify(model, shuffled, test.amount, metric="rmse").empirical == expected


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("labels", [(0, 1), ("repaid", "late")])
def test_two_classes_with_a_threshold(split, audit, csv, make, labels):
    model, predict, prepare = make(split[0], "paid")
    chances = np.asarray(predict(split[1]))
    expected = {
        "recall": metrics.recall_score(split[1].paid, chances >= 0.3),
        "auc": metrics.roc_auc_score(split[1].paid, chances),
    }
    train, test = (part.assign(paid=np.array(labels)[part.paid]) for part in split)
    how = {"threshold": 0.3, "positive": labels[1] if labels[0] else None}
    found = audit(model, train, test, "paid", csv, **how)
    assert {name: found.metrics[name].empirical for name in expected} == pytest.approx(expected)
    recall = ermlab.certify(model, prepare(test), test.paid, metric="recall", **how)
    assert recall.empirical == pytest.approx(expected["recall"])


@pytest.mark.parametrize("make", MODELS[:-1])
def test_a_probability_is_that_of_1_whichever_class_is_positive(split, make):
    train, test = split
    model, predict, prepare = make(train, "paid")
    found = ermlab.certify(model, prepare(test), test.paid, metric="recall", positive=0)
    expected = metrics.recall_score(test.paid, predict(test) > 0.5, pos_label=0)
    assert found.empirical == pytest.approx(expected)


@pytest.mark.parametrize("make", MODELS)
def test_three_classes(split, audit, make):
    train, test = split
    model, predict, prepare = make(train, "grade")
    chances = np.asarray(predict(test))
    expected = metrics.accuracy_score(test.grade, chances.argmax(axis=1))
    assert audit(model, train, test, "grade").metrics["accuracy"].empirical == expected
    found = ermlab.certify(model, prepare(test), test.grade, loss=ermlab.Capped("log", 50))
    assert found.empirical == pytest.approx(metrics.log_loss(test.grade, chances), rel=1e-5)


def test_a_binomial_formula_of_text_fits_the_first_level(split, audit):
    sm = pytest.importorskip("statsmodels.api")
    train, test = (part.assign(paid=np.where(part.paid, "yes", "no")) for part in split)
    results = sm.GLM.from_formula("paid ~ income", train, family=sm.families.Binomial()).fit()
    expected = metrics.recall_score(test.paid == "yes", results.predict(test) < 0.5)
    assert expected > 0.6
    found = ermlab.certify(results, test, test.paid, metric="recall", positive="yes")
    assert found.empirical == expected
    assert (
        audit(results, train, test, "paid", positive="yes").metrics["recall"].empirical == expected
    )


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_pipeline_that_starts_with_passthrough_and_has_categories(split, audit, csv, library):
    train, test = split
    if library == "lightgbm":
        last = pytest.importorskip(library).LGBMRegressor(verbose=-1, min_data_per_group=5)
    else:
        pytest.importorskip("pyarrow")
        last = pytest.importorskip(library).XGBRegressor(enable_categorical=True)
    model = Pipeline([("prepare", "passthrough"), ("boost", last.set_params(n_estimators=9))])
    model.fit(categories(train), train.amount)
    test = test[test.branch != 10].assign(branch=lambda rows: rows.branch.mask(rows.debt < 0.3))
    expected = metrics.root_mean_squared_error(test.amount, model.predict(categories(test)))
    found = audit(model, train, test, "amount", csv)
    assert found.metrics["rmse"].empirical == pytest.approx(expected)


def test_lightgbm_with_ordered_categories_and_blanks_in_names(split, audit, csv):
    lightgbm = pytest.importorskip("lightgbm")
    train, test = (part.rename(columns={"income": "net income"}) for part in split)

    def prepared(rows):
        ordered = categories(rows.assign(income=0)).branch.cat.as_ordered()
        return rows[["debt", "branch", "net income"]].assign(branch=ordered)

    model = lightgbm.LGBMRegressor(n_estimators=9, verbose=-1).fit(prepared(train), train.amount)
    expected = metrics.root_mean_squared_error(test.amount, model.predict(prepared(test)))
    found = audit(model, train, test, "amount", csv)
    assert found.metrics["rmse"].empirical == pytest.approx(expected)


@pytest.mark.parametrize("is_search", [True, False])
def test_catboost_in_a_search_and_from_its_train_function(split, audit, csv, is_search):
    catboost = pytest.importorskip("catboost")
    (train, test), options = split, {"iterations": 9, "verbose": 0, "allow_writing_files": False}
    if is_search:
        model = GridSearchCV(catboost.CatBoostClassifier(**options), {"depth": [2]}, cv=2)
        labels = model.fit(train[ALL], train.paid, cat_features=ALL[:2]).predict(test[ALL])
    else:
        rows = catboost.Pool(train[ALL], train.paid, cat_features=ALL[:2])
        model = catboost.train(rows, options | {"loss_function": "Logloss"})
        labels = model.predict(test[ALL], prediction_type="Class")
    expected = metrics.accuracy_score(test.paid, labels)
    assert audit(model, train, test, "paid", csv).metrics["accuracy"].empirical == expected
    assert ermlab.certify(model, test, test.paid, metric="accuracy").empirical == expected


@pytest.fixture
def to_onnx(tmp_path):
    pytest.importorskip("onnxruntime")
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)  # It lags scikit-learn.

    def save(model, X, **options):
        graph = skl2onnx.to_onnx(model, X, **options)
        (path := tmp_path / "model.onnx").write_bytes(graph.SerializeToString())
        return path

    return save


@pytest.mark.parametrize("zipmap", [True, False])
def test_an_onnx_classifier_with_an_input_for_each_column(split, audit, csv, to_onnx, zipmap):
    train, test = (part.assign(paid=np.where(part.paid, "yes", "no")) for part in split)
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), ("passthrough", NUMBERS))
    X = train[["job", *NUMBERS]].astype({"job": object} | dict.fromkeys(NUMBERS, np.float32))
    model = make_pipeline(encoder, LogisticRegression()).fit(X, train.paid)
    path = to_onnx(model, X, options={"zipmap": zipmap})
    expected = metrics.recall_score(test.paid == "no", model.predict_proba(test)[:, 0] >= 0.3)
    how = {"threshold": 0.3, "positive": "no"}
    assert audit(path, train, test, "paid", csv, **how).metrics["recall"].empirical == expected
    assert ermlab.certify(path, test, test.paid, metric="recall", **how).empirical == expected
    found = ermlab.certify(path, test, test.paid, metric="accuracy")
    assert found.empirical == model.score(test, test.paid)


def test_an_onnx_graph_of_a_matrix_needs_the_order_of_its_columns(split, audit, to_onnx):
    train, test = (part[["income", "debt", "amount"]] for part in split)
    model = Ridge().fit(X := train[NUMBERS].to_numpy(np.float32), train.amount)
    path = to_onnx(model, X)
    with pytest.raises(InputError, match="features="):
        audit(path, train, test, "amount")
    expected = metrics.root_mean_squared_error(test.amount, model.predict(test[NUMBERS].values))
    found = audit(path, train, test, "amount", features=NUMBERS)
    assert found.metrics["rmse"].empirical == pytest.approx(expected, rel=1e-5)


def test_the_command_takes_a_function_an_onnx_file_and_a_booster(split, to_onnx, monkeypatch):
    train, test = (part.drop(columns=["paid", "grade"]) for part in split)
    X = train[NUMBERS].astype(np.float32)
    columns = make_column_transformer(("passthrough", NUMBERS))
    path = to_onnx(ridge := make_pipeline(columns, Ridge()).fit(X, train.amount), X)
    monkeypatch.chdir(path.parent)
    monkeypatch.syspath_prepend(path.parent)
    booster, predict, _ = xgboost_booster(train, "amount")
    joblib.dump(booster, "booster.joblib")
    path.with_name("house_rule.py").write_text("def rule(rows):\n    return rows.income - 5\n")
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    predictions = {
        "house_rule:rule": test.income - 5,
        "model.onnx": ridge.predict(test),
        "booster.joblib": predict(test),
    }
    for model, other in ("house_rule:rule", "model.onnx"), ("booster.joblib", "house_rule:rule"):
        command = "audit train.csv --test test.csv --target amount --no-twins --out out"
        result = CliRunner().invoke(app, [*command.split(), "--model", model, "--against", other])
        assert result.exit_code == 0, result.output
        found = json.loads(path.with_name("out").joinpath("report.json").read_text())
        expected = metrics.root_mean_squared_error(test.amount, predictions[model])
        assert found["metrics"]["rmse"]["empirical"] == pytest.approx(expected)
