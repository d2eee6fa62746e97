import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

from ermlab import IvanovClassifier, IvanovRegressor, TikhonovRegressor


def test_copies_and_whole_weights_do_not_pass_for_an_absence_of_noise(draw, rng):
    (X, y), (X_new, truth) = draw(150, noise=0.6), draw(500, noise=0, seed=1)
    counts = rng.integers(2, 4, 150)
    model = TikhonovRegressor(gamma=0.5)
    expected = model.fit(X, y, counts + 1e-9).loo_residuals_
    assert_allclose(model.fit(X, y, counts).loo_residuals_, expected, atol=1e-6)
    model.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(model.loo_residuals_, expected.repeat(counts), atol=1e-6)
    assert np.std(model.predict(X_new) - truth) < 0.4


def test_at_an_input_with_several_labels_one_repeat_is_left_out(rng):
    X, y = rng.integers(0, 30, (400, 1)), np.arange(400) % 2
    model = TikhonovRegressor(regularization=1e-3, gamma=0.1).fit(X, y)
    residual = model.loo_residuals_[0]
    model.set_params(regularization=0.4 / 399).fit(X[1:], y[1:])
    assert residual == pytest.approx(y[0] - model.predict(X[:1])[0])


@pytest.mark.parametrize(("outlier", "offset"), [(1e6, 0), (0, 1e9)])
def test_absolute_loss_takes_its_scale_from_typical_labels(draw, outlier, offset):
    (X, y), (X_new, truth) = draw(200, noise=0.1), draw(500, noise=0, seed=1)
    y[0] += outlier
    model = TikhonovRegressor(loss="absolute", random_state=0).fit(X, y + offset)
    assert np.abs(model.predict(X_new) - offset - truth).mean() < 0.08


@pytest.mark.parametrize(("n_useful", "least"), [(150, 0.3), (3, 0.8)])
def test_more_features_than_rows(rng, n_useful, least):
    X = rng.normal(size=(900, 150))
    y = X[:, :n_useful] @ rng.choice([-1, 1], n_useful) / n_useful**0.5 + 0.3 * rng.normal(size=900)
    assert TikhonovRegressor().fit(X[:130], y[:130]).score(X[130:], y[130:]) > least


def test_a_code_for_missing_values_leaves_the_scale_alone(draw):
    X, y = draw(900, noise=0.1)
    X[::7, 0] = -9999
    assert TikhonovRegressor().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.8


def test_float32_costs_a_precomputed_kernel_little(draw):
    X, y = draw(600, noise=0.1)
    K, model = rbf_kernel(X, X[:300], gamma=0.05), TikhonovRegressor(kernel="precomputed")
    scores = [model.fit(K[:300].astype(t), y[:300]).score(K[300:], y[300:]) for t in ("f4", "f8")]
    assert scores[0] > scores[1] - 0.02 > 0.9


def test_what_rounding_loses_is_reported(draw):
    X, y = draw(300)
    with pytest.warns(LinAlgWarning, match="singular in floating point") as caught:
        TikhonovRegressor(regularization=0, gamma=0.01).fit(X, y)
    assert caught[0].filename == __file__
    with pytest.warns(LinAlgWarning, match="linear kernel dwarf"):
        TikhonovRegressor(kernel="linear").fit(X * [3e7, 1, 1] + [1.7e9, 0, 0], y)
    X[0, 0] = 1e4
    with pytest.warns(LinAlgWarning, match="polynomial kernel dwarf"):
        TikhonovRegressor(kernel="polynomial").fit(X, y)


@pytest.mark.parametrize("loss", ["squared", "absolute", "hinge", "logistic"])
@pytest.mark.parametrize("bound", [1e-300, 1e-10, 1e6, 1e300])
def test_extreme_bounds(draw, loss, bound):
    X, y = draw(60)
    model = IvanovClassifier(loss=loss, kernel="laplace", gamma=1, max_norm=bound, random_state=0)
    model.fit(X, y > np.median(y))
    assert model.rkhs_norm_ <= bound
    if bound == 1e-10 or (loss, bound) == ("logistic", 1e6):
        assert model.rkhs_norm_ > bound * (1 - 1e-9)
    if bound > 1:
        assert model.score(X, y > np.median(y)) == 1
    assert IvanovRegressor(max_norm=bound, kernel="laplace").fit(X, y).rkhs_norm_ <= bound


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        _ = TikhonovRegressor().kernel_
