import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, binom
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.svm import LinearSVC

from ermlab import (
    Capped,
    HistogramClassifier,
    InputError,
    Loss,
    Tolerance,
    bounds,
    certify,
    certify_predictions,
    to_network,
)

THREE = [[0.5, 0.5, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "mean", "most", "method"),
    [
        ([1, 2], [3, 99], {"loss": "squared", "y_range": (0, 5)}, 6.5, 25, "gaffke"),
        ([1, 2], [[3], [99]], {"loss": "absolute", "y_range": (0, 5)}, 2.5, 5, "gaffke"),
        ([1, 2], [3, 1e200], {"loss": Capped("squared", 10)}, 7, 10, "gaffke"),
        ([1, 2], [3, 9], {"loss": Capped("absolute", 9), "y_range": (0, 5)}, 2.5, 5, "gaffke"),
        ([1, 2], [3, 9], {"loss": Tolerance(2)}, 0.5, 1, "binomial"),
        (["a", "b"], pd.Series(["a", "c"]), {"loss": "zero_one"}, 0.5, 1, "binomial"),
        ([True, False], [1.0, 0.0], {"loss": "zero_one"}, 0, 1, "binomial"),
        ([0, 1], [0.5, 1], {"loss": "brier"}, 0.125, 1, "gaffke"),
        ([0, 1], [1, 1], {"loss": "brier"}, 0.5, 1, "gaffke"),
        (["n", "y"], [[0.5, 0.5], [0, 1]], {"loss": "brier"}, 0.125, 1, "gaffke"),
        (["n", "y"], [0.5, 1], {"loss": "brier", "classes": ["y", "n"]}, 0.625, 1, "gaffke"),
        ([0, 1], THREE, {"loss": "brier"}, 1.25, 2, "gaffke"),
        ([0, 1], THREE, {"loss": Capped("log", 3)}, (np.log(2) + 3) / 2, 3, "gaffke"),
        ([-1, 1], [7, 0.5], {"loss": "hinge"}, 1.25, 2, "gaffke"),
        ([1, 1], [7, 0.5], {"loss": "hinge"}, 0.25, 2, "gaffke"),
        ([1, 2], [3, 9], {"loss": Loss(lambda y, p: y / p, 4)}, 5 / 18, 4, "gaffke"),
    ],
)
def test_losses(y_true, y_pred, options, mean, most, method):
    certificate = certify_predictions(y_true, y_pred, **options)
    assert certificate.empirical == pytest.approx(mean)
    assert (certificate.max_loss, certificate.method, certificate.n) == (most, method, 2)
    assert 0 <= certificate.lower <= mean < certificate.upper <= most


def test_error_rate_gets_the_clopper_pearson_interval():
    certificate = certify_predictions(np.zeros(200), np.arange(200) < 12, loss="zero_one")
    assert certificate.upper == pytest.approx(beta.ppf(0.95, 13, 188), rel=1e-9)
    assert certificate.lower == pytest.approx(beta.ppf(0.05, 12, 189), rel=1e-9)
    assert certificate.seed is None
    assert "at most 0.09541 and at least 0.03498" in str(certificate)
    assert "Each side holds with probability 95%" in str(certificate)


def test_bounds_are_in_the_units_of_the_loss_and_the_seed_repeats_them(rng):
    y, predicted = rng.uniform(10, 30, (2, 300))
    options = {"loss": "squared", "y_range": (10, 30), "delta": 0.01, "method": "betting"}
    first, second = (certify_predictions(y, predicted, **options) for _ in range(2))
    assert first == second
    assert certify_predictions(y, predicted, **options, random_state=1).upper != first.upper
    assert certify_predictions(y, predicted, **options, random_state=first.seed) == first
    scaled = (y - predicted) ** 2 / 400
    share = bounds.mean_upper(scaled, delta=0.01, random_state=first.seed)
    assert 400 * share <= first.upper == pytest.approx(400 * share, rel=1e-12)
    assert json.loads(json.dumps(first.to_dict()))["seed"] == first.seed
    assert any("clipped" in line for line in first.assumptions)
    with pytest.raises(dataclasses.FrozenInstanceError):
        first.upper = 0


def test_coverage_on_rows_sorted_by_their_error(rng):
    certificates = [
        certify_predictions(
            np.sort(rng.uniform(0, 6, 150)),
            np.zeros(150),
            loss="squared",
            y_range=(0, 6),
            delta=0.2,
            method="betting",
            random_state=rng,
        )
        for _ in range(500)
    ]
    for misses in (
        sum(c.upper < 12 for c in certificates),
        sum(c.lower > 12 for c in certificates),
    ):
        assert 0 < misses <= binom.ppf(0.999, 500, 0.2)


def test_a_vacuous_certificate_says_so():
    assert "vacuous" in str(certify_predictions([0], [1], loss="zero_one"))


def test_certify_asks_the_model_for_what_the_loss_takes(rng):
    X = rng.normal(size=(400, 2))
    y = np.where(X[:, 0] + rng.normal(size=400) > 0, "yes", "no")
    model, signs = LogisticRegression().fit(X, y), np.where(y == "yes", 1, -1)
    chances = model.predict_proba(X)
    for loss, expected in [
        ("zero_one", 1 - model.score(X, y)),
        ("brier", brier_score_loss(signs, chances[:, 1])),
        (Capped("log", 50), log_loss(y, chances)),
        ("hinge", np.mean(1 - signs * model.decision_function(X).clip(-1, 1))),
    ]:
        assert certify(model, X, y, loss=loss).empirical == pytest.approx(expected)
    with pytest.raises(InputError, match="has no predict_proba"):
        certify(LinearSVC().fit(X, y), X, y, loss="brier")

    histogram = HistogramClassifier().fit(X, y)
    for loss in ("zero_one", "brier", "hinge"):
        ours, nets = (certify(m, X, y, loss=loss) for m in (histogram, to_network(histogram)))
        assert nets.empirical == pytest.approx(ours.empirical, abs=1e-5)


def test_certify_takes_anything_with_predict():
    class Doubler:
        def predict(self, X):
            return [2 * x for x in X]

    assert certify(Doubler(), [1, 2], [2, 5], loss=Tolerance(0.5)).empirical == 0.5
    with pytest.raises(InputError, match="use certify_predictions"):
        certify([2, 4], [1, 2], [2, 5], loss=Tolerance(0.5))


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "message"),
    [
        ([1], [1], {"loss": "squared"}, "Pass y_range=.* or Capped"),
        ([1], [1], {"loss": "log"}, r'Pass Capped\("log", cap\)'),
        ([1], [1], {"loss": "auc"}, "loss must be one of"),
        ([9], [1], {"loss": "squared", "y_range": (0, 5)}, "such as 9.0"),
        ([1], [1], {"loss": "squared", "y_range": (0, 1e200)}, "Rescale"),
        ([1], [np.nan], {"loss": Tolerance(1)}, r"y_pred\[0\] is NaN"),
        ([1, 2], [1], {"loss": "zero_one"}, "same number of rows"),
        ([], [], {"loss": "zero_one"}, "at least one"),
        ([0, 1], [0.2, 0.9], {"loss": "zero_one"}, "not probabilities.*Threshold"),
        ([0, 1], THREE, {"loss": "zero_one"}, "not probabilities"),
        (["0", "1"], [0, 1], {"loss": "zero_one"}, "same way"),
        (["a", None], ["a", "b"], {"loss": "zero_one"}, r"y_true\[1\] is None"),
        (["a", np.nan], ["a", "b"], {"loss": "zero_one"}, r"y_true\[1\] is nan"),
        ([0, 1], [0.5, 1.5], {"loss": "brier"}, r"probabilities in \[0, 1\]"),
        ([0], [[0.2, 0.2]], {"loss": "brier"}, "sums to 0.4"),
        (["a", "b"], THREE, {"loss": "brier"}, "Pass classes="),
        ([1, 2], THREE, {"loss": "brier"}, "Pass classes="),
        ([7], [0.5], {"loss": "brier", "classes": [0, 1]}, "got 7"),
        ([0, 1], [0, 1], {"loss": "brier", "method": "binomial"}, "by its definition"),
        ([0], [3], {"loss": Loss(lambda y, p: p - y, 2)}, "upper=2"),
        ([0, 1], [3, 1], {"loss": Loss(lambda y, p: np.mean(p), 9)}, "one value per row"),
    ],
)
def test_refusals(y_true, y_pred, options, message):
    with pytest.raises(InputError, match=message):
        certify_predictions(y_true, y_pred, **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Capped("squared", 0),
        lambda: Capped("x", 1),
        lambda: Tolerance(-1),
        lambda: Loss(1, 1),
    ],
)
def test_a_loss_checks_its_arguments(make):
    with pytest.raises(InputError, match="must"):
        make()


@pytest.mark.parametrize("cents", [1, 10, 30, 500])
def test_a_tolerance_agrees_with_exact_decimals(rng, cents):
    y = rng.integers(-(10 ** rng.integers(1, 9, 2000)), 1000)
    errors = rng.choice([-1, 1], 2000) * (cents + rng.integers(-1, 2, 2000))
    found = certify_predictions(y / 100, (y + errors) / 100, loss=Tolerance(cents / 100))
    assert found.empirical == np.mean(abs(errors) > cents)


def test_a_tolerance_forgives_no_real_error_on_large_labels():
    assert certify_predictions([2.0**60], [2.0**60 + 256], loss=Tolerance(1)).empirical == 1
    assert certify_predictions([1], [1 + 2.0**-52], loss=Tolerance(0)).empirical == 1
