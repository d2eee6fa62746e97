"""The kernel ensembles on text columns, skewed and huge labels, and weighted rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ermlab
from ermlab import InputError, KernelEnsembleClassifier, KernelEnsembleRegressor
from ermlab.kernels.ensemble import members
from ermlab.kernels.ensemble.huge_labels import Fence, HugeLabelsWarning
from ermlab.workflows.auditing import references


@pytest.fixture(autouse=True)
def little_learning(monkeypatch):
    """These tests need no finely tuned kernels."""
    monkeypatch.setattr(members, "_BLOCK_ROWS", [96] * 5)
    monkeypatch.setattr(members, "_STEPS", [16] * 5)
    monkeypatch.setattr(members, "_FINE_BLOCK_ROWS", 96)


def fitted(X, y, weights=None, **options):
    return KernelEnsembleRegressor(random_state=0, **options).fit(X, y, sample_weight=weights)


def rmse(found, expected):
    return np.sqrt(np.mean((found - expected) ** 2))


def shops(rng, n, effects):
    """Return a table with a category for each effect, and the mean label of each row."""
    shop, x = rng.integers(len(effects), size=n), rng.random(n)
    return pl.DataFrame({"shop": [f"s{k}" for k in shop], "x": x}), effects[shop] + x


# Text


def test_hundreds_of_categories_help_and_a_new_one_is_typical(rng):
    effects = rng.normal(size=200)
    (X, mean), (new, truth) = shops(rng, 1000, effects), shops(rng, 500, effects)
    model = fitted(X, mean + rng.normal(0, 0.2, 1000), intervals=False)
    # Knowing only the 100 most common shops would leave an error above 0.6.
    assert rmse(model.predict(new), truth) < 0.3
    strangers = model.predict(pl.DataFrame({"shop": ["new", None, "s0"], "x": [0.5] * 3}))
    assert strangers[:2] == pytest.approx(0.5, abs=0.4)


def test_categories_without_an_effect_give_no_false_confidence(rng):
    (X, mean), (new, truth) = shops(rng, 600, np.zeros(200)), shops(rng, 500, np.zeros(200))
    model = fitted(X, mean + rng.normal(size=600))
    assert rmse(model.predict(new), truth) < 0.25
    # The scale of the intervals comes from left-out residuals. The noise's mean size is 0.8.
    sizes = model.model_.calibration.scale.sizes * model.model_.targets.unit / 1.1
    assert sizes.mean() == pytest.approx(0.8, abs=0.07)
    classifier = KernelEnsembleClassifier(random_state=0).fit(X, rng.random(600) < 0.5)
    assert classifier.predict_proba(new)[:, 0].std() < 0.1


def test_an_audits_own_ensemble_knows_all_categories(rng, monkeypatch):
    monkeypatch.setattr(references, "LEARNING", ("kernel_ensemble",))
    X, mean = shops(rng, 900, rng.normal(size=150))
    result = ermlab.audit(
        X.with_columns(y=mean), target="y", twins=False, rivals=False, random_state=0
    )
    assert result.to_dict()["model"]["kind"] == "kernel_ensemble"
    assert result.metrics["rmse"].empirical < 0.3


# Labels


def test_skewed_labels_give_the_mean_and_not_the_median(rng):
    X, new = rng.random((800, 2)), rng.random((500, 2))
    y = np.exp(3 * X[:, 0] + rng.normal(size=800))
    predicted, mean = fitted(X, y).predict(new), np.exp(3 * new[:, 0] + 0.5)
    assert predicted.mean() / mean.mean() == pytest.approx(1, abs=0.15)  # The median gives 0.61.
    assert rmse(predicted, mean) < 0.3 * mean.mean()


def test_far_rows_get_ordinary_predictions_and_none_below_zero(rng):
    X = rng.normal(size=(200, 3))
    y = np.exp(X.sum(axis=1)) * (X[:, 0] > -0.5)
    predicted = fitted(X, y).predict(1e6 * rng.normal(size=(100, 3)))
    assert predicted.min() >= 0
    assert predicted.max() < 1.5 * y.max()


def test_a_few_huge_labels_are_left_out_with_a_warning(rng):
    X = rng.random((300, 2))
    y = X[:, 0] + rng.normal(0, 0.1, 300)
    y[:4] = 1e3, -1e9, 50, 1e200
    with pytest.warns(HugeLabelsWarning, match="4 of 300"):
        model = fitted(X, y)
    assert rmse(model.predict(X), X[:, 0]) < 0.04


def test_many_huge_labels_stay_in_the_mean(rng):
    X = rng.random((700, 1))
    y = X[:, 0] + rng.normal(0, 0.1, 700) + 700 * (np.arange(700) < 12)
    assert fitted(X, y, intervals=False).predict(X).mean() == pytest.approx(y.mean(), rel=0.15)


def test_huge_labels_that_a_column_foretells_are_predicted(rng):
    X = np.column_stack([rng.random(400), np.arange(400) < 7])
    y = X @ [1, 500] + rng.normal(0, 0.1, 400)
    assert fitted(X, y).predict([[0.5, 0], [0.5, 1]]) == pytest.approx([0.5, 500], 0.1, 0.5)


def test_the_fence_follows_the_tail(rng):
    assert Fence.of(rng.normal(size=20_000)).radius == pytest.approx(7, abs=0.3)
    for y in rng.lognormal(size=1000), rng.pareto(2, 1000), np.arange(1000.0) < 30:
        assert not Fence.of(y.astype(float)).excludes(y).any()


# Weights


@pytest.mark.parametrize("kind", [KernelEnsembleRegressor, KernelEnsembleClassifier])
def test_a_weight_of_zero_drops_a_row_and_only_ratios_matter(kind, rng):
    X, y = shops(rng, 90, rng.normal(size=9))
    y = y if kind is KernelEnsembleRegressor else np.append(y[:60] > 0.5, [7] * 30)
    weighted = kind(random_state=0).fit(X, y, sample_weight=np.repeat([1e300, 0], [60, 30]))
    plain = kind(random_state=0).fit(X[:60], y[:60])
    method = "predict" if kind is KernelEnsembleRegressor else "predict_proba"
    assert np.array_equal(getattr(weighted, method)(X), getattr(plain, method)(X))


def test_weights_give_the_weighted_mean_and_frequency(rng):
    X, is_heavy = rng.random((400, 1)), np.arange(400) % 2
    weights = pd.Series(1 + 3 * is_heavy)
    predicted = fitted(X, 3 * X[:, 0] + is_heavy, weights).predict(X)
    assert rmse(predicted, 3 * X[:, 0] + 0.8) < 0.1
    for class_weight, share in (None, 0.8), ("balanced", 0.5):
        model = KernelEnsembleClassifier(class_weight=class_weight, random_state=0)
        found = model.fit(X, is_heavy, sample_weight=weights).predict_proba(X)[:, 1]
        assert found.mean() == pytest.approx(share, abs=0.03)


def test_rows_of_little_weight_do_little_harm(rng):
    X, is_junk = rng.random((300, 2)), np.arange(300) % 3 == 0
    y = np.where(is_junk, 10 * X[:, 1], np.sin(4 * X[:, 0]))
    model = fitted(X, y, np.where(is_junk, 1e-6, 1))
    assert rmse(model.predict(X), np.sin(4 * X[:, 0])) < 0.05


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], "negative"), ([0, 0], "all weights are zero"), ([1], "one entry per row")],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(InputError, match=message):
        fitted(np.eye(2), [1, 2], weights)


# Importances


def test_importances_are_each_columns_share_of_the_variance(rng):
    effects = np.linspace(-1, 1, 12)
    X, y = shops(rng, 300, effects / effects.std() / 2)
    X = X.with_columns(id=np.arange(300), noise=rng.random(300), x=X["x"].scatter([0, 1], None))
    model = fitted(X, y)
    assert model.feature_importances_ == pytest.approx([0.75, 0.25, 0, 0], abs=0.06)
    assert model.feature_importances_.sum() == pytest.approx(1)
    classifier = KernelEnsembleClassifier(random_state=0).fit(X, y > 0.5)
    assert classifier.feature_importances_.argsort().tolist() == [2, 3, 1, 0]
    assert not hasattr(KernelEnsembleRegressor(), "feature_importances_")


def test_capping_a_huge_label_is_never_silent(rng):
    X, y = rng.normal(size=(600, 2)), rng.normal(100, 10, 600)
    y[:12], y[:2] = 1000, 1e5
    with pytest.warns(HugeLabelsWarning):
        model = KernelEnsembleRegressor(intervals=False, random_state=0).fit(X, y)
    assert model.model_.n_huge_labels == 2


def test_huge_labels_that_hold_much_weight_stay_in_the_mean(rng):
    X, y, weights = rng.normal(size=(600, 2)), rng.normal(100, 10, 600), np.ones(600)
    y[:8], weights[:8] = 1000, 70
    model = KernelEnsembleRegressor(intervals=False, random_state=0).fit(X, y, weights)
    predicted = np.average(model.predict(X), weights=weights)
    assert predicted == pytest.approx(np.average(y, weights=weights), rel=0.1)


def test_one_common_row_is_no_copy(rng):
    X = rng.gamma(2, 1, (600, 2))
    y = 50 + 10 * X[:, 0] + rng.normal(0, 10, 600)
    X[:300], y[:300] = 0, 0
    assert abs(KernelEnsembleRegressor(random_state=0).fit(X, y).predict(X[:1])[0]) < 1


def test_a_new_category_has_no_effect_of_its_own():
    rng = np.random.default_rng(6)
    codes, effects, x = rng.integers(0, 400, 1500), 2 * rng.normal(size=400), rng.normal(size=1500)
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes], "x": x})
    y = effects[codes] + x + 0.3 * rng.normal(size=1500)
    model = KernelEnsembleRegressor(random_state=0).fit(X, y)
    new = X.assign(shop=X["shop"].where(X.index == 0, "new"))
    assert model.predict(new).mean() == pytest.approx(y.mean(), abs=y.std() / 3)
