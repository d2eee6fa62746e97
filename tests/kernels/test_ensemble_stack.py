"""The parts beside the kernels: target means, trees, the additive model, and their weights."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from ermlab.kernels.ensemble import boosting, stacking, tree_loops
from ermlab.kernels.ensemble.additive import AdditiveDesign
from ermlab.kernels.ensemble.boosting import Boosting
from ermlab.kernels.ensemble.categories import TargetEncoding
from ermlab.kernels.ensemble.powers import Power
from ermlab.kernels.ensemble.rows import FIRST_CATEGORY, Rows
from ermlab.kernels.ensemble.warps import Quantiles


def rows_of(X, categories):
    """Return rows with the numbers `X` and one coded column."""
    quantiles = Quantiles.of(X)
    positions = np.column_stack([quantiles.positions(X), FIRST_CATEGORY + categories])
    weights, sizes = np.ones(len(X), np.float32), np.array([categories.max() + 1])
    return Rows(positions.astype(np.float32), weights, quantiles, sizes, np.full(X.shape[1], -1))


def test_no_label_enters_its_own_rows_mean(rng):
    categories, Y = rng.integers(0, 10, 60), rng.normal(size=(60, 1))
    rows = rows_of(rng.random((60, 1)), categories)

    def encode(Y):
        return TargetEncoding.of(rows, 0, Y, np.random.default_rng(0))

    for row in range(10):
        changed = encode(Y + 100 * (np.arange(60) == row)[:, None])
        assert changed.training[row] == encode(Y).training[row]
    own = Y[categories == 3] - Y.mean()
    assert encode(Y).table.values[FIRST_CATEGORY + 3] == pytest.approx(own.sum() / (len(own) + 5))
    assert not encode(Y).table.values[:FIRST_CATEGORY].any()


def test_a_booster_sees_no_label_of_its_fold_and_predicts_what_it_scored(rng):
    X, categories = rng.random((200, 2)), rng.integers(0, 3, 200)
    rows, Y, fold = rows_of(X, categories), (X[:, 0] + categories)[:, None], np.arange(40)
    scores = []
    for labels in Y, np.vstack([rng.random((40, 1)), Y[40:]]):
        grower = boosting._Grower(rows, labels, tree_loops.SQUARED, fold, np.random.default_rng(0))
        grower.grow(30)
        scores.append(grower.left_out_scores)
    assert_array_equal(*scores)
    assert_allclose(grower.booster(30)(rows.positions[fold]), scores[0], atol=1e-12)


@pytest.mark.parametrize(
    ("loss", "link", "levels"),
    [
        (tree_loops.SQUARED, np.asarray, [[-1], [2]]),
        (tree_loops.POISSON, np.exp, [[0.2], [2]]),
        (tree_loops.LOGISTIC, expit, [[0.1], [0.7]]),
        (tree_loops.SOFTMAX, lambda s: softmax(s, axis=1), [[0.1, 0.3, 0.6], [0.7, 0.2, 0.1]]),
    ],
)
def test_each_loss_leads_to_the_mean(loss, link, levels, rng):
    X = rng.integers(0, 2, (100, 2)).astype(float)
    rows, Y = rows_of(X, np.zeros(100, int)), np.array(levels)[(X[:, 0] != X[:, 1]).astype(int)]
    fitted = Boosting.of(rows, Y, loss, rng, None)
    assert_allclose(link(fitted.scores), Y, atol=0.03)
    assert_allclose(link(fitted.refit(rows, Y, rng)(rows.positions)), Y, atol=0.03)


def test_noise_gets_few_trees(rng):
    rows = rows_of(rng.random((300, 3)), rng.integers(0, 100, 300))
    assert Boosting.of(rows, rng.normal(size=(300, 1)), tree_loops.SQUARED, rng, 1).n_trees <= 20


def test_the_additive_model_finds_curves_and_effects_and_knows_its_error(rng):
    X, categories = rng.random((1200, 3)), rng.integers(0, 20, 1200)
    mean = (np.sin(5 * X[:, 0]) + X[:, 1] + rng.normal(size=20)[categories])[:, None]
    rows, Y = rows_of(X, categories), mean + rng.normal(0, 0.3, (1200, 1))
    design = AdditiveDesign(rows.take(slice(400)))
    model, left_out = design.fit_numbers(Y[:400])
    assert np.std(model(rows.positions) - mean) < 0.15
    assert np.std(Y[:400] - left_out) > 1.05 * np.std((Y - model(rows.positions))[:400])
    assert np.std(Y[:400] - left_out) == pytest.approx(0.315, abs=0.03)
    model, _ = design.fit_classes(1.0 * (rng.random((400, 1)) < expit(mean[:400])))
    assert np.abs(expit(model(rows.positions)) - expit(mean)).mean() < 0.1

    weights = np.where(np.arange(1200) < 400, 1, 1e-6).astype(np.float32)
    Y[400:] = 0
    model, _ = AdditiveDesign(replace(rows, weights=weights)).fit_numbers(Y)
    assert np.std(model(rows.positions) - mean) < 0.15


def test_smearing_gives_the_mean_of_a_lognormal(rng):
    logs = rng.normal(size=(20_000, 1))
    Y = np.exp(logs + rng.normal(0, 0.8, logs.shape))
    _, logarithm = Power.candidates(Y, 0.0)
    curve = logarithm.to_means(logarithm.encode(np.exp(logs)), Y, np.ones(len(Y)))
    medians = np.array([[0.3], [1], [5]])
    assert_allclose(curve(logarithm.encode(medians)), medians * np.exp(0.32), rtol=0.03)
    assert not Power.candidates(logs, 0.0)


def test_weights_follow_the_errors_and_the_kernels_pay_for_their_columns(rng):
    Y = np.zeros((20_000, 1))
    scores, ones = [rng.normal(0, size, Y.shape) for size in (1, 2, 100)], np.ones(len(Y))
    assert_allclose(stacking.weigh_numbers(scores, Y, ones, 1e6), [0.8, 0.2, 0], atol=0.01)
    assert stacking.weigh_numbers(scores, Y, ones, 3)[0] < 0.77
    logits = np.column_stack([np.zeros(5000), rng.normal(0, 2, 5000)])
    codes = rng.random(5000) < expit(logits[:, 1])
    weights = stacking.weigh_classes([2 * logits, 0 * logits], codes, ones, 1e6)
    assert_allclose(weights, 0.5, atol=0.06)
