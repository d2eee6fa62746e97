"""The rules of a diagnosis, on models that once misled them and on made-up evidence."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Lasso, LinearRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import ermlab
from ermlab import InputError, diagnose
from ermlab.lab.diagnosis.evidence import _error_from_rows, _error_from_trials
from ermlab.lab.diagnosis.page import render_files
from ermlab.lab.diagnosis.subsets import draw_folds, draw_training_rows
from ermlab.lab.diagnosis.trend import RatioTrend
from ermlab.lab.diagnosis.verdict import NoiseCost

SIZES = [100, 250, 630, 1600]


def trend(ratios, errors):
    return SIZES, np.array(ratios, float), np.broadcast_to(errors, 4)


def verdict(ratios, errors, *, lead=0.5, has_classes=False, **others):
    return NoiseCost(*trend(ratios, errors), lead, 0.01, has_classes, **others).verdict()


def clusters(rng, n_classes=8):
    y = np.arange(800) % n_classes
    return 2 * np.eye(n_classes)[y] + rng.normal(scale=0.5, size=(800, n_classes)), y


@pytest.mark.parametrize(
    ("model", "n_features"),
    [(LinearRegression(), 400), (DummyRegressor(), 3), (Lasso(alpha=100), 3)],
    ids=["too wide", "constant", "too penalized"],
)
def test_a_model_that_learns_nothing_is_not_benign(model, n_features, rng):
    X = rng.normal(size=(100, n_features))
    found = diagnose(model, X, X[:, 0] + rng.normal(size=100), random_state=0)
    assert (found.regime, found.beats_constant) == ("inconclusive", False)
    assert "learns nothing" in str(found)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["beats_constant"] is False


@pytest.mark.parametrize("k", [3, 9])
def test_a_vote_of_k_neighbours_among_many_classes_is_tempered(k, rng):
    found = diagnose(KNeighborsClassifier(k), *clusters(rng), random_state=0)
    assert (found.regime, found.beats_constant) == ("tempered", True)
    assert found.evidence["probability_ratio"].to_numpy() == pytest.approx(1 / k, rel=0.15)
    assert sorted(set(found.trials["level"])) == pytest.approx([0.3 * 7 / 8, 0.5 * 7 / 8])
    assert b"predicted probabilities" in render_files(found, "")["diagnosis.html"]


def test_probabilities_that_fail_are_done_without(rng):
    class Votes:
        classes_ = np.arange(8)

        def fit(self, X, y):
            self.model_ = KNeighborsClassifier(3).fit(X, y)

        def predict(self, X):
            return self.model_.predict(X)

        def predict_proba(self, X):
            raise NotImplementedError

    found = diagnose(Votes(), *clusters(rng), random_state=0)
    assert found.regime == "tempered"
    assert found.evidence.columns == ["n", "ratio", "ratio_se", "risk"]


def test_a_small_but_steady_cost_is_tempered():
    X, y = ermlab.RegressionProblem(n_features=2).sample(2000, 0)
    assert diagnose(KNeighborsRegressor(20), X, y, random_state=0).regime == "tempered"


def test_one_odd_input_does_not_make_least_squares_catastrophic(rng):
    X = rng.normal(size=(400, 3))
    y = X[:, 0] + rng.normal(size=400)
    X[0, 0] = 1000
    found = diagnose(LinearRegression(), X, y, random_state=0)
    assert found.evidence["risk"].max() > 100
    assert found.regime == "inconclusive"
    assert "varies too much" in found.reason


def test_a_bad_twin_among_many_classes_is_worse_than_guessing(rng):
    twin = ermlab.InterpolatingClassifier(RidgeClassifier(), fidelity=-1)
    found = diagnose(twin, *clusters(rng, 16), random_state=0)
    assert found.regime == "catastrophic"
    assert "worse than guessing" in found.reason
    assert "slope" not in str(found)  # Its ratios are negative.


@pytest.mark.parametrize(
    ("ratios", "errors", "regime"),
    [
        ([7, 7, 7, 7], [2, 2, 2, 3], "inconclusive"),
        ([7, 7, 7, 7], 0.2, "catastrophic"),
        ([2, 2, 2, 2], [0.9, 0.9, 0.3, 0.7], "inconclusive"),
        ([2, 2, 2, 2], 0.1, "tempered"),
        ([300, 80, 20, 5], 0.1, "inconclusive"),
        ([0.003, 0.008, 0.02, 0.05], 0.001, "inconclusive"),
        ([0.05, 0.02, 0.008, 0.003], 0.001, "benign"),
        ([0.37, 0.32, 0.26, 0.23], 0.01, "inconclusive"),
        ([0.8, 0.25, 0.24, 0.24], 0.01, "inconclusive"),
        ([0.8, 0.5, 0.3, 0.2], 0.01, "benign"),
    ],
)
def test_a_verdict_needs_evidence_of_where_the_ratio_is_heading(ratios, errors, regime):
    assert verdict(ratios, errors)[0] == regime


def test_only_a_large_ratio_is_tempered_in_a_model_that_does_not_beat_a_constant():
    assert "learns nothing" in verdict([0.04] * 4, 0.002, lead=0)[1]
    assert verdict([1] * 4, 0.02, lead=0)[0] == "tempered"


def test_a_small_ratio_is_tempered_only_in_proportion_to_the_noise():
    assert verdict([0.04] * 4, 0.002)[0] == "tempered"
    assert verdict([0.04] * 4, 0.002, is_proportional=False)[0] == "benign"
    assert verdict([0.12] * 4, 0.002, is_proportional=False)[0] == "inconclusive"


@pytest.mark.parametrize(
    ("shares", "regime"),
    [
        ([0.4, 0.2, 0.1, 0.05], "benign"),
        ([0.2] * 4, "tempered"),
        ([0.04] * 4, "inconclusive"),
        ([0.6] * 4, "inconclusive"),
    ],
)
def test_probabilities_tell_a_fading_cost_from_a_hidden_one(shares, regime):
    probabilities = RatioTrend(*trend(shares, 0.002))
    found = verdict([0.6, 0.3, 0.16, 0.1], 0.01, has_classes=True, probabilities=probabilities)
    assert found[0] == regime


def test_the_slope_of_tiny_ratios_is_their_own():
    assert RatioTrend(*trend(0.1 / np.array(SIZES), 1e-6)).slope == pytest.approx(-1)


def test_standard_errors_match_the_spread_of_repeated_means(rng):
    rows, levels = np.tile(np.arange(50), (4, 1)), np.array([1.0, 4, 1, 4])
    by_row = [rng.normal(size=50)[rows] for _ in range(1000)]
    by_trial = [levels + rng.normal(size=4) for _ in range(1000)]
    for samples, errors in (
        (by_row, [_error_from_rows(values, rows) for values in by_row]),
        (by_trial, [_error_from_trials(means, levels) for means in by_trial]),
    ):
        spread = np.var([sample.mean() for sample in samples])
        assert np.mean(np.square(errors)) == pytest.approx(spread, rel=0.15)


def test_no_row_is_both_held_out_and_trained_on(rng):
    strata = np.repeat([0, 1], [163, 40])
    folds = draw_folds(strata, rng)
    assert len(np.unique(folds)) == folds.size == 200
    assert np.abs(strata[folds].sum(axis=1) - 10).max() <= 1
    rows = draw_training_rows(strata, folds[1], 153, rng)
    assert sorted([*rows, *folds[1]]) == list(range(203))


def test_diagnoses_overlay_on_given_axes():
    X, y = ermlab.RegressionProblem().sample(300, 0)
    first, second = (diagnose(KNeighborsRegressor(k), X, y, random_state=0) for k in (1, 2))
    figure = Figure()
    ax = figure.add_subplot(xlabel="mine")
    assert first.plot(ax=ax) is second.plot(ax=ax, label=r"_$\nothing$") is figure
    figure.draw_without_rendering()
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == ["KNeighborsRegressor: tempered", r"_$\nothing$", "one nearest neighbour"]
    lines = [line for line in ax.lines if line.get_marker() == "o"]
    assert [list(line.get_ydata()) for line in lines] == [
        found.evidence["ratio"].to_list() for found in (first, second)
    ]
    assert lines[0].get_color() != lines[1].get_color()
    assert (len(figure.axes), ax.get_xlabel()) == (1, "mine")
    for options, message in (
        ({"figure": ax}, "Pass ax="),
        ({"figure": figure, "ax": ax}, "got both"),
        ({"ax": [ax] * 3}, "got 3 of type Axes"),
    ):
        with pytest.raises(InputError, match=message):
            first.plot(**options)
    assert ax.get_yscale() == "symlog"
    assert ax.get_ylim()[0] <= 0.1
    pair = Figure().subplots(1, 2, subplot_kw={"yscale": "log"})
    first.plot(ax=pair, label=1)
    assert [axes.get_legend().get_texts()[0].get_text() for axes in pair] == ["1", "1"]
    assert list(pair[1].lines[0].get_ydata()) == first.evidence["risk"].to_list()
    assert pair[0].get_yscale() == "log"


@pytest.mark.parametrize(
    "model",
    [
        DummyRegressor(strategy="constant", constant=0),
        Lasso(alpha=100, fit_intercept=False),
        DummyClassifier(strategy="uniform"),
    ],
    ids=["constant", "no intercept", "guessing"],
)
def test_a_model_that_underfits_is_not_catastrophic(model, rng):
    X = rng.normal(size=(200, 2))
    found = diagnose(model, X, np.where(X[:, 0] > 1, 6, 5), random_state=0)
    assert found.evidence["risk"][-1] > 2 * found.constant_risk
    assert (found.regime, found.beats_constant) == ("inconclusive", False)
    assert "it underfits" in found.reason


def test_underfitting_does_not_excuse_amplified_noise():
    assert verdict([50] * 4, 1, lead=-100, underfits=True)[0] == "catastrophic"
    assert verdict([0.01] * 4, 0.001, lead=-3)[0] == "catastrophic"


def test_a_verdict_at_the_peak_of_double_descent_says_so(rng):
    X = rng.normal(size=(100, 68))
    found = diagnose(LinearRegression(), X, X.sum(axis=1), random_state=0)
    assert found.regime == "catastrophic"
    assert "not far from 75, this may be the peak of double descent" in str(found)
