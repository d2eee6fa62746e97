"""Estimators that wrap others, models that name no columns, and whose class is positive."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import ermlab
from ermlab import InputError

NUMBERS = ["debt", "income"]  # Not in the table's order.


@pytest.fixture
def numbers(split):
    return [part[["income", "debt", "amount", "paid"]] for part in split]


def test_an_unfitted_union(numbers, audit):
    train, test = numbers
    model = make_pipeline(make_union(StandardScaler(), PCA(1)), Ridge())
    predicted = clone(model).fit(train[NUMBERS], train.amount).predict(test[NUMBERS])
    expected = metrics.root_mean_squared_error(test.amount, predicted)
    found = audit(model, train, test, "amount")
    assert found.metrics["rmse"].empirical == pytest.approx(expected, rel=1e-5)


def test_a_frozen_model_is_calibrated_on_its_own_columns(split, audit, csv):
    train, test = split
    frozen = FrozenEstimator(LinearSVC().fit(train[NUMBERS][:40], train.paid[:40]))
    by_hand = CalibratedClassifierCV(frozen).fit(train[NUMBERS], train.paid)
    expected = metrics.roc_auc_score(test.paid, by_hand.predict_proba(test[NUMBERS])[:, 1])
    found = audit(CalibratedClassifierCV(frozen), train, test, "paid", csv)
    assert found.metrics["auc"].empirical == pytest.approx(expected)


class Formula:
    """A model of an array that does not record what it was fitted on."""

    def __init__(self, X, y):
        self.weights = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0]

    def predict(self, X):
        return X @ self.weights[:-1] + self.weights[-1]


def test_a_model_without_names_is_asked_about_only_if_the_order_is_in_doubt(numbers, audit):
    train, test = numbers
    swapped, plain = (Formula(train[order], train.amount) for order in (NUMBERS, NUMBERS[::-1]))
    expected = metrics.root_mean_squared_error(test.amount, swapped.predict(test[NUMBERS]))
    with pytest.raises(InputError, match="features="):
        audit(swapped, train, test, "amount")
    for model, features in (swapped, NUMBERS), (plain, None), (plain, NUMBERS):
        found = audit(model, train, test, "amount", features=features)
        assert found.metrics["rmse"].empirical == pytest.approx(expected)


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def predict(self, X):
        return self.inner.predict(X)


def test_the_names_inside_a_wrapper_give_the_order(numbers, audit):
    train, test = numbers
    model = Wrapper(Ridge().fit(train[NUMBERS], train.amount))
    expected = metrics.root_mean_squared_error(test.amount, model.predict(test[NUMBERS]))
    assert audit(model, train, test, "amount").metrics["rmse"].empirical == pytest.approx(expected)


def test_a_function_of_an_array_that_gives_labels(numbers, audit):
    train, test = numbers
    found = audit(lambda X: X[:, 0] > 5, train, test, "paid")
    assert found.metrics["accuracy"].empirical == ((test.income > 5) == test.paid).mean()


def test_scores_without_a_sign_are_not_cut_at_zero(numbers, audit):
    train, test = numbers
    with pytest.raises(InputError, match="Subtract"):
        audit(lambda rows: rows.income + 600, train, test, "paid")
    found = audit(lambda rows: rows.income - 5.001, train, test, "paid")
    assert found.metrics["recall"].empirical == metrics.recall_score(test.paid, test.income > 5)


def test_codes_of_a_rare_class_that_is_never_predicted_are_not_swapped(split, audit):
    train, test = (part.assign(paid=np.where(part.amount > 3.5, "fraud", "ok")) for part in split)
    model = LogisticRegression(class_weight={True: 1, False: 1e-4}).fit(
        train[NUMBERS], train.paid == "ok"
    )
    assert model.predict(train[NUMBERS]).all()
    assert audit(model, train, test, "paid", positive="fraud").metrics["recall"].empirical == 0


def test_certify_finds_columns_by_name_in_polars(numbers):
    train, test = numbers
    model = Ridge().fit(train[NUMBERS], train.amount)
    found = ermlab.certify(model, pl.DataFrame(test.to_dict("list")), test.amount, metric="mae")
    expected = metrics.mean_absolute_error(test.amount, model.predict(test[NUMBERS]))
    assert found.empirical == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "threshold"), [(LogisticRegression, 0.5), (LinearSVC, 0)])
def test_classes_only_name_the_positive_class(loans, kind, threshold):
    X, y = loans[NUMBERS], np.where(loans.amount > 2, "fraud", "ok")
    model = kind().fit(X, y)
    expected = metrics.recall_score(y, model.predict(X), pos_label="fraud")
    for cut in threshold, None:
        for how in {"classes": ["ok", "fraud"]}, {"positive": "fraud"}:
            found = ermlab.certify(model, X, y, metric="recall", threshold=cut, **how)
            assert found.empirical == expected
        with pytest.raises(InputError, match="positive="):
            ermlab.certify(model, X, y, metric="recall", threshold=cut)
    auc = metrics.roc_auc_score(y, model.decision_function(X))
    for how in {"classes": ["ok", "fraud"]}, {}:
        assert ermlab.certify(model, X, y, metric="auc", **how).empirical == pytest.approx(auc)


def test_classes_do_not_reorder_a_models_probabilities(loans):
    X, y = loans[NUMBERS], np.array(["a", "b", "c"])[loans.grade]
    model = LogisticRegression().fit(X, y)
    found = ermlab.certify(model, X, y, loss=ermlab.Capped("log", 50), classes=["c", "a", "b"])
    assert found.empirical == pytest.approx(metrics.log_loss(y, model.predict_proba(X)))


def test_classes_name_the_codes_that_a_model_was_fitted_on(loans):
    X, is_fraud = loans[NUMBERS], loans.amount > 2
    model, y = LogisticRegression().fit(X, is_fraud * 1), np.where(is_fraud, "fraud", "ok")
    for cut in 0.5, None:
        found = ermlab.certify(model, X, y, metric="recall", threshold=cut, classes=["ok", "fraud"])
        assert found.empirical == metrics.recall_score(is_fraud, model.predict(X))


def test_a_vote_of_frozen_models_gets_their_columns(split, audit):
    train, test = split
    member = Ridge().fit(train[NUMBERS], train.amount)
    found = audit(VotingRegressor([("only", FrozenEstimator(member))]), train, test, "amount")
    expected = metrics.root_mean_squared_error(test.amount, member.predict(test[NUMBERS]))
    assert found.metrics["rmse"].empirical == pytest.approx(expected)


def test_a_functions_columns_of_logits_are_found_by_their_names(numbers, audit):
    train, test = (part.assign(paid=np.where(part.paid, "good", "late")) for part in numbers)

    def logits(rows):
        return rows.assign(late=5.0, good=rows.income)[["late", "good"]]

    expected = metrics.recall_score(test.paid == "late", 1 / (1 + np.exp(test.income - 5)) >= 0.3)
    how = {"threshold": 0.3, "positive": "late"}
    assert audit(logits, train, test, "paid", **how).metrics["recall"].empirical == expected
    assert ermlab.certify(logits, test, test.paid, metric="recall", **how).empirical == expected
