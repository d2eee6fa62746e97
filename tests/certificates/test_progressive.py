import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import beta
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import ermlab
from ermlab import Capped, InputError, Tolerance, bounds, certify_training
from ermlab.certificates.training.progressive import block_edges, choose_stakes

VALUES = np.arange(30)[:, None]
CHANCE_OF_YES = np.where(VALUES[:, 0] % 2, 0.85, 0.15)
NO_YES = np.array(["no", "yes"])


def draw(n, seed=0):
    """One feature with 30 values, so that every risk is a finite sum."""
    rng = np.random.default_rng(seed)
    x = rng.integers(30, size=n)
    return VALUES[x], NO_YES[(rng.random(n) < CHANCE_OF_YES[x]).astype(int)]


def error_rate(predicted):
    return np.abs((predicted == "yes") - CHANCE_OF_YES).mean()


class Spy:
    """A plain class that records its rows, whose one feature is the row's number."""

    def fit(self, X, y):
        self.seen, self.asked = X[:, 0].tolist(), []

    def predict(self, X):
        self.asked += X[:, 0].tolist()
        return np.full(len(X), len(self.seen) / 20)


def test_each_row_is_scored_once_by_a_copy_that_saw_only_earlier_rows(rng):
    X, y = np.arange(300)[:, None], rng.uniform(2, 12, 300)
    model, found = certify_training(Spy(), X, y, y_range=(2, 12), delta=0.1, random_state=1)
    spies = [refit.estimator for refit in model.refits]
    order = spies[-1].seen + spies[-1].asked
    assert sorted(order) == list(range(300)) != order
    edges = [len(spy.seen) for spy in spies] + [300]
    for spy, start, end in zip(spies, edges, edges[1:], strict=False):
        assert (spy.seen, spy.asked) == (order[:start], order[start:end])

    constants = np.clip(np.array(edges[:-1]) / 20, 2, 12)
    losses = (constants.repeat(np.diff(edges)) - y[order[edges[0] :]]) ** 2 / 100
    stakes, guesses = choose_stakes(losses, np.array(edges), 0.1)
    weights = np.array([part.sum() for part in np.split(stakes, np.subtract(edges[1:-1], 75))])
    upper = 100 * bounds.progressive_upper(losses, stakes, guesses, delta=0.1)
    assert upper <= found.upper == pytest.approx(upper)
    assert found.empirical == pytest.approx(100 * np.average(losses, weights=stakes))
    assert_allclose(model.weights, weights / weights.sum())
    assert_allclose(model.predict(X[:2]), np.average(constants, weights=weights))
    assert (found.n, found.lower, found.method, found.seed) == (225, None, "progressive", 1)
    assert "clipped to [2.0, 12.0] is at most" in found.claim


def test_stakes_and_guesses_depend_on_earlier_losses_only(rng):
    edges = block_edges(200)
    losses = rng.random(150)
    chosen = np.array(choose_stakes(losses, edges, 0.05))
    for i in (0, 1, 70, 148):
        other = np.array(choose_stakes(np.append(losses[:i], 1 - losses[i:]), edges, 0.05))
        assert_array_equal(other[:, : i + 1], chosen[:, : i + 1])
        assert (other[:, i + 1] != chosen[:, i + 1]).all()


@pytest.mark.parametrize("rate", [0, 0.01, 0.1, 0.5])
def test_the_margin_is_within_twice_the_binomial_one_on_the_same_rows(rng, rate):
    edges, losses = block_edges(4000), rng.permutation(np.arange(3000) < 3000 * rate) * 1.0
    stakes, guesses = choose_stakes(losses, edges, 0.05)
    margin = bounds.progressive_upper(losses, stakes, guesses) - np.average(losses, weights=stakes)
    assert 1 < margin / (beta.ppf(0.95, losses.sum() + 1, 3000 - losses.sum()) - rate) < 2


class Lookup:
    """A quick learner that overfits: the last label that it saw for each value."""

    def fit(self, X, y):
        self.table = y[:1].repeat(30)
        self.table[X[:, 0]] = y

    def predict(self, X):
        return self.table[X[:, 0]]


def test_the_bound_covers_the_exact_risk_on_rows_sorted_by_class():
    gaps = []
    for seed in range(60):
        X, y = draw(200, seed)
        order, options = np.argsort(y), {"loss": "zero_one", "delta": 0.2, "random_state": seed}
        model, found = certify_training(Lookup(), X[order], y[order], **options)
        risks = [error_rate(refit.predict(VALUES)) for refit in model.refits]
        gaps.append(found.upper - model.weights @ risks)
    assert np.mean(np.less(gaps, 0)) <= 0.2
    assert 0.04 < np.mean(gaps) < 0.1


def test_the_classifier_draws_a_copy_for_each_row_with_its_weight():
    X, y = draw(120)
    model, found = certify_training(DecisionTreeClassifier(), X, y, random_state=0)
    says_yes = model.weights @ [refit.predict(VALUES) == "yes" for refit in model.refits]
    assert ((says_yes > 0.1) & (says_yes < 0.9)).any()
    drawn = model.predict(VALUES.repeat(4000, axis=0)).reshape(30, -1)
    assert_allclose((drawn == "yes").mean(axis=1), says_yes, atol=0.03)

    doubtful = VALUES[[np.abs(says_yes - 0.5).argmin()]]
    saved = pickle.dumps(model)
    assert {model.predict(doubtful)[0] for _ in range(100)} == {"no", "yes"}
    assert any(pickle.loads(saved).predict(doubtful)[0] == "no" for _ in range(200))
    assert any(pickle.loads(saved).predict(doubtful)[0] == "yes" for _ in range(200))
    assert "on average over the predictor's random draws" in found.claim
    assert not hasattr(model, "predict_proba")


def test_the_default_seed_follows_from_the_rows():
    X, y = draw(80)
    given = X, pd.DataFrame(X), pl.DataFrame(X), X.tolist(), X + 1
    seeds = [certify_training(DummyClassifier(), rows, y)[1].seed for rows in given]
    assert seeds[:4] == [seeds[0]] * 4 != [seeds[4]] * 4
    machine = ermlab.TikhonovClassifier(rank=6)
    options = {"domain": (X.min(), X.max()), "method": "pac_bayes"}
    assert len({certify_training(machine, X, y, **options)[1].seed for _ in range(2)}) == 1


def test_the_recorded_seed_repeats_the_run():
    X, y = draw(80)
    estimator = DummyClassifier(strategy="uniform")
    model, found = certify_training(estimator, X, y)
    again, same = certify_training(estimator, X, y, random_state=found.seed)
    assert same == found != certify_training(estimator, X, y, random_state=1)[1]
    assert_array_equal(model.predict(X), again.predict(X))
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize(
    ("loss", "options", "of_errors", "is_averaged"),
    [
        ("squared", {"y_range": (0, 1)}, np.square, True),
        ("absolute", {"y_range": (0, 1)}, np.abs, True),
        (Capped("absolute", 0.5), {}, lambda errors: np.abs(errors).clip(max=0.5), False),
        (Capped("squared", 0.5), {"y_range": (0, 1)}, lambda e: np.square(e).clip(max=0.5), False),
        (Tolerance(0.3), {}, lambda errors: np.abs(errors) > 0.3, False),
    ],
)
def test_only_a_convex_loss_gets_an_average(loss, options, of_errors, is_averaged):
    (X, y), (X_new, y_new) = draw(400), draw(5000, 1)
    model, found = certify_training(
        DecisionTreeRegressor(), X, y == "yes", loss=loss, random_state=0, **options
    )
    risk = of_errors(model.predict(X_new) - (y_new == "yes")).mean()
    assert risk < found.upper < 1.6 * risk
    assert np.array_equal(model.predict(X), model.predict(X)) == is_averaged


def test_probabilities_are_averaged_with_a_column_for_every_class():
    X, y = draw(300)
    y[7], classes = "may", ["yes", "never", "may", "no"]
    options = {"loss": "brier", "classes": classes, "random_state": 1}
    model, found = certify_training(DecisionTreeClassifier(), X, y, **options)
    assert {len(refit.estimator.classes_) for refit in model.refits} == {2, 3}
    own = [
        pd.DataFrame(r.estimator.predict_proba(X), columns=r.estimator.classes_).reindex(
            columns=classes, fill_value=0
        )
        for r in model.refits
    ]
    assert_allclose(model.predict_proba(X), np.average(own, axis=0, weights=model.weights))
    assert ermlab.certify(model, *draw(5000, 1), loss="brier").upper < found.upper < 0.6
    assert model.classes_.tolist() == classes
    assert (found.max_loss, set(model.predict(X))) == (2, {"yes", "no"})


def by_name():
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), MultinomialNB())


@pytest.mark.parametrize(
    ("make", "inputs"),
    [
        (by_name, lambda words: pd.DataFrame({"kind": words}, index=range(len(words), 0, -1))),
        (by_name, lambda words: pl.DataFrame({"kind": words})),
        (lambda: make_pipeline(CountVectorizer(), MultinomialNB()), list),
        (MultinomialNB, lambda words: sparse.coo_matrix(words[:, None] == ["odd", "even"])),
        (
            lambda: LogisticRegression(class_weight={"yes": 1.1, "no": 1}),
            lambda words: (words[:, None] == "odd") * 1.0,
        ),
        (
            lambda: pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, n_jobs=1),
            lambda words: (words[:, None] == "odd") * 1.0,
        ),
    ],
)
def test_text_labels_with_whatever_the_estimator_takes(make, inputs):
    X, y = draw(300)
    words = np.where(X[:, 0] % 2, "odd", "even")
    labels = pd.Series(y, index=range(300, 0, -1), dtype="category")
    model, found = certify_training(make(), inputs(words), labels, random_state=0)
    assert model.predict(inputs(words[:20])).tolist() == NO_YES[X[:20, 0] % 2].tolist()
    assert 0.15 < found.upper < 0.3
    assert found.beats_constant


def test_first_rows_of_one_class_give_a_constant():
    X, y = np.arange(40.0)[:, None], np.arange(40) == 39
    model, found = certify_training(LogisticRegression(), X, y, random_state=0)
    assert model.refits[0].estimator is None
    assert model.predict(X[:3]).tolist() == [False] * 3
    assert found.upper < 0.4


@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(),
        ermlab.InflatedHistogramRegressor(),
        ermlab.TikhonovRegressor(kernel="laplace", gamma=1, regularization=0),
        ermlab.TikhonovRegressor(kernel=np.inner, regularization=1),
    ],
)
def test_best_is_progressive_where_no_other_method_applies(rng, estimator):
    X, y = rng.random((8, 1)), rng.random(8)
    found = certify_training(estimator, X, y, domain=(0, 1), y_range=(0, 1))[1]
    assert found.method == "progressive"


def test_an_estimator_with_its_own_methods_can_ask_for_progressive():
    X, y = draw(40)
    estimator = ermlab.HistogramClassifier()
    assert certify_training(estimator, X, y, domain=(0, 30))[1].method == "occam"
    assert certify_training(estimator, X, y, method="progressive")[1].method == "progressive"
    with pytest.raises(InputError, match=r'needs domain.*method="progressive" needs none'):
        certify_training(estimator, X, y)


def test_an_average_that_floats_cannot_hold_is_paid_for(rng):
    X, y = rng.random((500, 1)), 1e16 + 2 * (rng.random(500) < 0.99)
    assert certify_training(DummyRegressor(), X, y, y_range=(1e16, 1e16 + 2))[1].vacuous


def test_two_rows_give_a_vacuous_bound():
    assert certify_training(DummyClassifier(), [[0], [1]], ["a", "b"])[1].vacuous


class Odd(Lookup):
    def __init__(self, output):
        self.output = output

    def predict(self, X):
        return np.resize(self.output, (len(X), *np.shape(self.output)))

    predict_proba = predict


X, WORDS = draw(40)
NUMBERS = {"y": X[:, 0] / 30, "y_range": (0, 1)}


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (Ridge, {}, r"Pass Ridge\(\)"),
        (Ridge(), {"y": X[:, 0]}, r"needs y_range.*Capped"),
        (Ridge(), NUMBERS | {"y_range": (0, 0.5)}, "Labels must lie in y_range"),
        (Ridge(), {"loss": "zero_one"}, 'is a regressor.*loss="squared"'),
        (SVC(), NUMBERS | {"loss": "squared"}, 'is a classifier.*loss="zero_one"'),
        (SVC(), {"loss": "brier"}, "no predict_proba"),
        (SVC(), {"loss": "hinge"}, "takes the losses"),
        (SVC(), {"loss": Capped("brier", 0.5)}, "takes the losses"),
        (SVC(kernel="precomputed"), {}, "each row's own features"),
        (SVC(), {"y": WORDS[1:]}, "same number of rows.*40 and 39"),
        (SVC(), {"X": X[:1], "y": WORDS[:1]}, "at least 2"),
        (SVC(), {"X": pl.LazyFrame({"a": X[:, 0]})}, "in memory"),
        (SVC(), {"classes": ["yes", "never"]}, "got 'no'"),
        (MultinomialNB(), {"y": ["a"] * 40, "loss": "brier"}, "at least two classes"),
        (FrozenEstimator(LinearRegression().fit(X, X[:, 0])), NUMBERS, "must start unfitted"),
        (KNeighborsClassifier(20), {}, "predict, after a fit on 10 of the rows"),
        (SVC(C=-1), {}, r"SVC.fit, on 10 of the rows"),
        (Odd(0.5), {"loss": "zero_one"}, "one of the classes that it was fitted on"),
        (Odd([0.5, 0.9]), {"loss": "brier"}, "sum to 1"),
        (Odd([0.5, 0.5]), NUMBERS, "as many predictions"),
        (Odd(math.nan), NUMBERS, "finite numbers"),
    ],
)
def test_refusals(estimator, options, message):
    with pytest.raises(InputError, match=message):
        certify_training(estimator, **{"X": X, "y": WORDS, "random_state": 0} | options)
