"""Limits, classes and codes that could be read as something else than the user meant."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

import ermlab
from ermlab.cli import app
from ermlab.workflows.options import SignOffOptions
from ermlab.workflows.thresholds import threshold_from_table

QUICK = {"twins": False, "rivals": False}
COLUMNS = {"truth": "y", "prediction": "p"}


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def serious(result):
    return {finding.kind for finding in result.findings if finding.is_serious}


@pytest.fixture
def three_classes(rng):
    """The model knows a, and cannot tell b from c. The old labels are right in 90%."""
    y = rng.choice(list("abc"), 600)
    a = np.where(y == "a", 0.96, 0.02)
    old = np.where(rng.random(600) < 0.15, rng.choice(list("abc"), 600), y)
    return pd.DataFrame({"y": y, "a": a, "b": (1 - a) / 2, "c": (1 - a) / 2, "old": old})


def test_a_positive_class_leaves_a_loss_of_all_probabilities_alone(three_classes):
    options = {"truth": "y", "probabilities": list("abc"), "metrics": ["log", "recall"], "cap": 9}
    found = ermlab.sign_off(three_classes, positive="a", **options).metrics["log"]
    expected = metrics.log_loss(three_classes.y, three_classes[list("abc")])
    assert found.empirical == pytest.approx(expected)


@pytest.mark.parametrize("threshold", [0.5, {"a": 0.5}])
def test_both_sides_of_a_difference_have_the_same_classes(three_classes, threshold):
    table = three_classes
    options = {"truth": "y", "prediction": "a", "against": "old", "positive": "a"}
    found = ermlab.sign_off(table, threshold=threshold, metrics="accuracy", **options)
    theirs = metrics.accuracy_score(table.y == "a", table.old == "a")
    assert found.metrics["accuracy_diff"].empirical == pytest.approx(1 - theirs)


def test_a_code_among_the_classes_cannot_hide_missed_positives(rng):
    y = rng.integers(2, size=600)
    p = np.where(rng.random(600) < 0.3, 0, y)
    table = pd.DataFrame({"y": np.where(y > p, -999, y), "p": p})
    result = ermlab.sign_off(table, positive=1, require="recall>=0.9", **COLUMNS)
    assert "fill_value" in serious(result)


def test_the_class_999_of_a_thousand_is_no_code():
    table = pd.DataFrame({"y": np.arange(900, 1000), "p": np.arange(900, 1000)})
    assert not serious(ermlab.sign_off(table, metrics="accuracy", **COLUMNS))


def test_an_incumbent_does_not_lose_by_a_code(rng):
    y = rng.uniform(10, 90, 2000)
    old = np.where(rng.random(2000) < 0.1, -999, y + rng.normal(0, 2, 2000))
    table = pd.DataFrame({"y": y, "p": y + rng.normal(0, 4, 2000), "old": old})
    options = {"against": "old", "y_range": (0, 100), "require": "rmse_diff<=0"}
    assert "fill_value" in serious(ermlab.sign_off(table, **options, **COLUMNS))


@pytest.mark.parametrize("codes", [[97, 98, 99], [-9, -8], [-999, -998]])
def test_one_code_does_not_hide_another(rng, codes):
    is_code, code = rng.random(600) < 0.2, rng.choice(codes, 600)
    table = pd.DataFrame({n: np.where(is_code, code, rng.integers(1, 8, 600)) for n in "yp"})
    assert "fill_value" in serious(ermlab.sign_off(table, metrics="r2", **COLUMNS))
    assert not serious(ermlab.sign_off(table, metrics="r2", na=list(map(str, codes)), **COLUMNS))


def test_rows_of_empty_scores_count_however_many_columns_there_are(rng, tmp_path):
    table = pd.DataFrame({"new": np.ones(500), "old": rng.random(500)})
    table[rng.random(500) < 0.4] = np.nan
    table.to_csv(file := tmp_path / "scores.csv", index=False)
    result = ermlab.sign_off(file, score="new", score_range=(0, 1), require="score>=0.95")
    assert serious(result) == {"missing_truth"}


@pytest.mark.parametrize("references", [QUICK, {}])
def test_an_audit_counts_a_class_that_only_the_model_knows(rng, references):
    y = rng.choice(list("abc"), 900)
    table = pd.DataFrame({"x": (y == "a") + rng.normal(0, 0.3, 900), "y": y})
    model = LogisticRegression().fit(table[["x"]][:300], y[:300])
    train, test = (part[part.y != "c"] for part in (table[:300], table[300:]))
    options = {"target": "y", "model": model, "metrics": "balanced_accuracy"}
    found = ermlab.audit(train, test=test, **options, **references).metrics["balanced_accuracy"]
    alone = ermlab.certify(model, test[["x"]], test.y, metric="balanced_accuracy")
    assert (found.lower, found.upper) == (alone.lower, alone.upper)


@pytest.mark.parametrize("limit", ["q0.9<=2", "mape<=5", "mae_diff<=5%"])
def test_a_limit_that_may_be_in_another_unit_is_refused(rng, limit):
    table = pd.DataFrame(rng.uniform(0.1, 1, (200, 3)), columns=["y", "p", "old"])
    with pytest.raises(ermlab.InputError):
        ermlab.sign_off(table, against="old", require=limit, approximate=True, **COLUMNS)


def test_a_limit_in_points_is_not_taken_for_a_share(rng):
    y = rng.uniform(20, 80, 300)
    table = pd.DataFrame({"y": y, "p": y + rng.normal(0, 3, 300)}).map("{:.1f}%".format)
    with pytest.raises(ermlab.InputError):
        ermlab.sign_off(table, require="q90<=2", **COLUMNS)
    with pytest.raises(ermlab.InputError):
        ermlab.audit(table, target="y", require="q90<=2", **QUICK)
    limits = "q90<=2%", "q90<=0.02", "q90<=8%", "q90<=0.08", "q90<=200%"
    passes = [ermlab.sign_off(table, require=limit, **COLUMNS).passed for limit in limits]
    assert passes == [False, False, True, True, True]


def test_a_level_of_confidence_is_not_taken_for_delta():
    table = pd.DataFrame({"y": [0, 1] * 50, "p": [0, 1] * 50})
    with pytest.raises(ermlab.InputError):
        ermlab.sign_off(table, require="accuracy>=0.99", delta=0.95, **COLUMNS)


@pytest.mark.parametrize("rate", ["recall", "specificity", "precision"])
def test_a_threshold_holds_whatever_the_missing_truths(rng, tmp_path, rate):
    y = rng.integers(2, size=3000)
    whole = pd.DataFrame({"y": y, "p": rng.normal(2 * y)})
    hardest = whole[whole.y == (rate == "recall")].p.sort_values(ascending=rate == "recall").index

    def write(n_missing):
        table = whole.assign(y=whole.y.mask(whole.index.isin(hardest[:n_missing])))
        table.to_csv(tmp_path / "t.csv", index=False)
        return tmp_path / "t.csv"

    levels = {"recall": None, rate: 0.9}
    asked = (SignOffOptions(write(n), truth="y", prediction="p") for n in (0, 20))
    cuts = [threshold_from_table(options, levels)[0] for options in asked]
    assert cuts[0] == cuts[1]
    arguments = ["--truth", "y", "--prediction", "p", f"--{rate}", "0.9"]
    assert CliRunner().invoke(app, ["threshold", str(write(400)), *arguments]).exit_code == 2


def test_a_pass_does_not_rest_on_clipping_rare_wild_predictions(rng):
    y = rng.uniform(10, 90, 1000)
    table = pd.DataFrame({"y": y, "p": y + 500 * (np.arange(1000) % 125 == 0)})
    options = {"y_range": (0, 100), "require": "rmse<=48", **COLUMNS}
    result = ermlab.sign_off(table, **options)
    assert result.metrics["rmse"].raw < 48
    assert [(d.outcome, d.reason) for _, d in result.decisions] == [("undecided", "raw")]
    assert ermlab.sign_off(table.clip(upper=100.5), **options).passed


def test_the_hinge_loss_that_passes_is_the_unclipped_one(rng):
    def passes(limit):
        y = rng.choice([-1, 1], 1000)
        table = pd.DataFrame({"y": y, "p": y * rng.normal(6, 5, 1000)})
        return ermlab.sign_off(table, require=f"hinge<={limit}", **COLUMNS).passed

    assert sum(passes(0.41) for _ in range(40)) <= 4  # The truth is 0.4166.
    assert passes(0.7)


def test_a_retry_draws_the_same_folds_inside_a_search(rng):
    table = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    table["y"] = (table.a + rng.normal(0, 2, 300) > 0).astype(int)
    folds = KFold(3, shuffle=True)
    model = GridSearchCV(DecisionTreeClassifier(), {"max_depth": range(1, 7)}, cv=folds)
    options = {"target": "y", "model": model, "metrics": "auc", **QUICK}
    assert len({ermlab.audit(table, **options).training["auc"] for _ in range(3)}) == 1


@pytest.mark.parametrize("word", ["None", "unknown"])
def test_a_word_for_no_truth_cannot_hide_missed_positives(rng, word):
    y = rng.choice(["bad", "good"], 600)
    p = np.where(rng.random(600) < 0.3, "good", y)
    table = pd.DataFrame({"y": np.where(y != p, word, y), "p": p})
    options = {"positive": "bad", "require": "recall>=0.9", **COLUMNS}
    assert serious(ermlab.sign_off(table, **options)) == {"fill_value"}
    assert serious(ermlab.sign_off(table, na=word, **options)) == {"missing_truth"}
    assert ermlab.sign_off(table.assign(p=table.y), **options).passed  # There it is a class.


def test_a_threshold_must_be_on_the_scale_of_its_scores(rng):
    y = rng.integers(2, size=300)
    p = (0.4 * y + 0.6 * rng.random(300)).round(3)
    table = pd.DataFrame({"y": y, "p": p, "old": 100 * p})
    options = {"against": "old", "metrics": "accuracy", **COLUMNS}
    for threshold in (0.5, 50, {"p": 50, "old": 0.5}):
        with pytest.raises(ermlab.InputError):
            ermlab.sign_off(table, threshold=threshold, **options)
    right = ermlab.sign_off(table, threshold={"p": 0.4995, "old": 49.95}, **options)
    assert right.metrics["accuracy_diff"].empirical == 0


def test_a_statsmodels_fit_that_needs_more_than_its_inputs_is_refused(rng):
    api = pytest.importorskip("statsmodels.formula.api")
    table = pd.DataFrame({"x": rng.normal(size=200), "years": rng.uniform(1, 9, 200)})
    table["y"] = 1 + rng.poisson(table.years * np.exp(table.x))
    counts = api.poisson("y ~ x", table, exposure=table.years).fit(disp=0)
    logs = api.ols("np.log(y) ~ x", table).fit()
    functions = lambda X: counts.predict(X, exposure=X.years), lambda X: np.exp(logs.predict(X))
    for fit, function in zip((counts, logs), functions, strict=True):
        with pytest.raises(ermlab.InputError):
            ermlab.certify(fit, table[["x", "years"]], table.y, metric="mae")
        found = ermlab.certify(function, table[["x", "years"]], table.y, metric="mae")
        assert found.empirical == pytest.approx(
            metrics.mean_absolute_error(table.y, function(table))
        )
