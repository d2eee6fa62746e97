"""Models as people have them."""

import json

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from typer.testing import CliRunner

import ermlab
from ermlab import InputError
from ermlab.cli import app

NUMBERS = ["age", "calls"]


def audit(data, **options):
    return ermlab.audit(data, **{"twins": False, "rivals": False, "random_state": 0} | options)


def pipeline(last):
    columns = make_column_transformer((OneHotEncoder(), ["plan"]), (StandardScaler(), NUMBERS))
    return make_pipeline(columns, last)


def test_a_pipeline_gets_the_columns_that_it_names(churn, tmp_path):
    train, test = churn[:400], churn[400:]
    by_hand = pipeline(LogisticRegression()).fit(train.drop(columns="churn"), train.churn)
    train.to_csv(tmp_path / "train.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    in_polars = [pl.DataFrame(part.to_dict("list")) for part in (train, test)]
    for data, held_out in [train, test], in_polars, [tmp_path / "train.csv", tmp_path / "test.csv"]:
        found = audit(data, target="churn", test=held_out, model=pipeline(LogisticRegression()))
        assert found.metrics["accuracy"].empirical == by_hand.score(test, test.churn)
        auc = roc_auc_score(test.churn, by_hand.predict_proba(test)[:, 1])
        assert found.metrics["auc"].empirical == pytest.approx(auc)
    with pytest.raises(InputError, match=r"(?s)failed in Pipeline\.fit.*inputs= sets the form"):
        audit(churn, target="churn", model=pipeline(LogisticRegression()), inputs="matrix")


def test_a_fitted_model_is_used_as_it_is(amounts):
    train, test = amounts[:400], amounts[400:]
    # Its columns are in another order than the table's, and it has seen only some of the rows.
    model = Ridge().fit(train[NUMBERS[::-1]][:50], train.amount[:50])
    found = audit(train, target="amount", test=test, model=model)
    expected = root_mean_squared_error(test.amount, model.predict(test[NUMBERS[::-1]]))
    assert found.metrics["rmse"].empirical == pytest.approx(expected)
    assert "assumed never to have seen a held-out row" in found._repr_html_()
    assert "never to have seen" in str(found.metrics["rmse"])
    with pytest.raises(InputError, match=r"already fitted.*test="):
        audit(amounts, target="amount", model=model)


def test_a_model_that_was_fitted_on_an_array_gets_no_encoding(amounts):
    train, test = amounts[:400], amounts[400:]
    model = Ridge().fit(train[NUMBERS].to_numpy(), train.amount)
    with pytest.raises(InputError, match="'plan' holds none"):
        audit(train, target="amount", test=test, model=model)
    found = audit(train, target="amount", test=test, model=model, features=NUMBERS)
    expected = root_mean_squared_error(test.amount, model.predict(test[NUMBERS].to_numpy()))
    assert found.metrics["rmse"].empirical == pytest.approx(expected)


def test_saved_models_on_the_command_line(amounts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, test = amounts[:400], amounts[400:]
    train.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    model = pipeline(Ridge()).fit(train.drop(columns="amount"), train.amount)
    joblib.dump(model, "model.joblib")

    def run(command):
        result = CliRunner().invoke(app, command.split())
        assert result.exit_code == 0, result.output
        return result

    run("fit train.csv --target amount --kind histogram --out own.safetensors")
    run("predict own.safetensors test.csv --out own.csv")
    result = run(
        "audit train.csv --target amount --test test.csv --no-twins --no-rivals --out out "
        "--model model.joblib --against own.safetensors"
    )
    assert "Loading model.joblib runs the code in it" in result.stderr
    assert "own.safetensors runs" not in result.stderr
    found = json.loads((tmp_path / "out/report.json").read_text())
    ours = root_mean_squared_error(test.amount, model.predict(test))
    theirs = root_mean_squared_error(test.amount, pl.read_csv("own.csv")["prediction"])
    assert found["metrics"]["rmse"]["empirical"] == pytest.approx(ours)
    assert found["metrics"]["rmse_diff"]["empirical"] == pytest.approx(ours - theirs, 1e-4)
    assert not list((tmp_path / "out").glob("*.safetensors"))


def test_a_file_is_unpickled_only_if_its_name_says_so(amounts, tmp_path):
    joblib.dump(Ridge(), tmp_path / "model.bin")
    with pytest.raises(InputError, match=r"end its name in \.joblib"):
        audit(amounts, target="amount", model=tmp_path / "model.bin")


@pytest.mark.parametrize(
    ("library", "name", "options"),
    [
        ("xgboost", "XGBClassifier", {}),
        ("lightgbm", "LGBMClassifier", {"verbose": -1}),
        ("catboost", "CatBoostClassifier", {"verbose": 0, "allow_writing_files": False}),
    ],
)
def test_boosting_libraries_take_text_labels(churn, library, name, options):
    model = getattr(pytest.importorskip(library), name)(n_estimators=20, max_depth=2, **options)
    found = audit(churn, target="churn", model=model, positive="left", holdout=0.4)
    assert found.metrics["accuracy"].lower > 0.6
    assert found.metrics["auc"].lower > 0.65
    assert found.metrics["recall"].empirical > 0.6


def test_a_fitted_model_of_codes_needs_to_be_told_which_class_is_1(churn):
    train, test = churn[:400], churn[400:]
    model = LogisticRegression().fit(train[NUMBERS], (train.churn == "left").astype(int))
    with pytest.raises(InputError, match="positive"):
        audit(train, target="churn", test=test, model=model)
    found = audit(train, target="churn", test=test, model=model, positive="left")
    assert found.metrics["accuracy"].empirical == model.score(test[NUMBERS], test.churn == "left")


def test_codes_in_sorted_order_are_not_inverted_by_the_positive_class(churn):
    train, test = churn[:400], churn[400:]
    model = LogisticRegression().fit(train[NUMBERS], (train.churn == "stayed").astype(int))
    found = audit(train, target="churn", test=test, model=model, positive="left")
    left = test[test.churn == "left"]
    assert found.metrics["recall"].empirical == (model.predict(left[NUMBERS]) == 0).mean() > 0.6
    assert "stand for 'left' and 'stayed', in this order" in " ".join(found.assumptions)


@pytest.mark.parametrize(
    ("library", "name", "options"),
    [
        ("xgboost", "XGBRegressor", {"enable_categorical": True}),
        ("lightgbm", "LGBMRegressor", {"verbose": -1}),
        (
            "catboost",
            "CatBoostRegressor",
            {"verbose": 0, "allow_writing_files": False, "cat_features": ["plan"]},
        ),
    ],
)
def test_boosting_with_categories_from_files(amounts, tmp_path, library, name, options):
    make = getattr(pytest.importorskip(library), name)
    X = amounts.drop(columns="amount").astype({"plan": "category"})
    model = make(n_estimators=10, **options).fit(X[:200], amounts.amount[:200])
    rows = amounts.index[400:][amounts.plan[400:] != "basic"]  # The first category is missing.
    amounts[:400].to_csv(tmp_path / "train.csv", index=False)
    amounts.loc[rows].to_csv(tmp_path / "test.csv", index=False)
    tables = {"data": tmp_path / "train.csv", "test": tmp_path / "test.csv", "target": "amount"}
    found = audit(model=model, against=make(n_estimators=10, **options), **tables)
    expected = root_mean_squared_error(amounts.amount[rows], model.predict(X.loc[rows]))
    assert found.metrics["rmse"].empirical == pytest.approx(expected)
    assert "came unfitted" in " ".join(found.assumptions)


@pytest.mark.parametrize("by_name", [True, False])
def test_categorical_features_are_the_columns_of_the_table(amounts, by_name):
    X = amounts.drop(columns="amount")
    column = "plan" if by_name else list(X).index("plan")
    model = HistGradientBoostingRegressor(max_iter=10, categorical_features=[column])
    found = audit(amounts[:400], test=amounts[400:], target="amount", model=model)
    predicted = model.fit(X[:400], amounts.amount[:400]).predict(X[400:])
    expected = root_mean_squared_error(amounts.amount[400:], predicted)
    assert found.metrics["rmse"].empirical == pytest.approx(expected)


def test_margins_rank_the_rows_but_are_no_probabilities(churn):
    found = audit(churn, target="churn", model=pipeline(LinearSVC()), positive="left")
    assert found.metrics["auc"].empirical > 0.75
    with pytest.raises(InputError, match="takes probabilities"):
        audit(churn, target="churn", model=pipeline(LinearSVC()), metrics="brier")


def test_a_torch_module_runs_in_eval_mode_and_is_left_as_it_was(amounts):
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Linear(2, 1))
    with torch.no_grad():
        module[1].weight[:], module[1].bias[:] = torch.tensor([1.3, -10]), 88
    train, test = amounts[:400], amounts[400:]
    X, y = torch.tensor(test[NUMBERS].to_numpy(np.float32)), torch.tensor(test.amount.to_numpy())
    expected = root_mean_squared_error(test.amount, 1.3 * test.age - 10 * test.calls + 88)
    loader = torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(X, y), batch_size=32, shuffle=True
    )
    for found in (
        audit(train, target="amount", test=test, model=module, features=NUMBERS).metrics["rmse"],
        ermlab.certify(module, X, y, metric="rmse"),
        ermlab.certify(module, loader, metric="rmse"),
    ):
        assert found.empirical == pytest.approx(expected, rel=1e-5)
    assert module.training


def test_a_torch_classifier_gives_logits(churn):
    torch = pytest.importorskip("torch")
    module = torch.nn.Linear(2, 2)
    with torch.no_grad():
        module.weight[:] = torch.tensor([[1 / 15, -0.5], [0, 0]])
        module.bias[:] = torch.tensor([-0.5, 0])
    train, test = churn[:400], churn[400:]
    found = audit(
        train, target="churn", test=test, model=module, features=NUMBERS, positive="stayed"
    )
    says_left = test.age / 15 - test.calls / 2 - 0.5 > 0
    assert found.metrics["accuracy"].empirical == (says_left == (test.churn == "left")).mean()
