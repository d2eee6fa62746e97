import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from ermlab import InputError, IvanovRegressor, TikhonovRegressor


@pytest.mark.parametrize(
    "model",
    [TikhonovRegressor(), TikhonovRegressor(regularization=1e-5), IvanovRegressor(max_norm=5)],
)
def test_an_adaptive_rank_changes_next_to_nothing(draw, model):
    (X, y), (X_new, _) = draw(1500), draw(200, seed=1)
    full = model.set_params(gamma=0.3, rank="full").fit(X, y).predict(X_new)
    penalty, residuals = model.regularization_, model.loo_residuals_
    assert_allclose(model.set_params(rank="auto").fit(X, y).predict(X_new), full, atol=5e-3)
    assert (model.solver_, model.rank_ < 450) == ("low_rank", True)
    assert model.regularization_ == pytest.approx(penalty, rel=1e-2)
    assert 0 < model.approximation_error_ <= penalty
    assert_allclose(model.loo_residuals_, residuals, atol=5e-3)


def test_a_rough_kernel_is_solved_in_full_if_that_fits(draw):
    model = TikhonovRegressor(kernel="laplace", gamma=1, random_state=0)
    assert (model.fit(*draw(1200)).solver_, model.rank_) == ("full", 1200)
    model.set_params(max_memory=0.02).fit(*draw(1200))
    assert (model.solver_, model.rank_) == ("low_rank", 472)
    with pytest.warns(RuntimeWarning, match="its 1,200 rows, but rank 472 is too low"):
        model.set_params(regularization=0).fit(*draw(1200))


@pytest.mark.parametrize(("memory", "solver"), [(2, "low_rank"), (0.005, "blocked")])
def test_a_given_rank_is_ridge_regression_on_nystroem_features(draw, memory, solver):
    X, y = draw(5000)
    weights = np.random.default_rng(1).uniform(0.5, 2, 5000)
    model = TikhonovRegressor(regularization=[1e-2, 1e-4, 1e-6], gamma=1, rank=60)
    model.set_params(max_memory=memory, random_state=0).fit(X, y, weights)
    assert (model.solver_, model.rank_) == (solver, 60)
    features = Nystroem(gamma=1, n_components=60).fit(model.expansion_.centres).transform(X)
    ridge = Ridge(alpha=weights.sum() * model.regularization_).fit(features, y, weights)
    assert_allclose(model.predict(X), ridge.predict(features), atol=1e-8)
    assert model.rkhs_norm_ == pytest.approx(np.linalg.norm(ridge.coef_))
    left = np.average(1 - (features**2).sum(axis=1), weights=weights)
    assert model.approximation_error_ == pytest.approx(left)

    k = model.path_.loo_loss.argmin()
    train = np.average((y - model.predict(X)) ** 2, weights=weights)
    assert model.path_.train_loss[k] == pytest.approx(train)
    assert 1.01 * train < model.path_.loo_loss[k] < 1.04 * train
    known = np.flatnonzero(~np.isnan(model.loo_residuals_))
    assert (len(known) < 5000) == (solver == "blocked")
    ridge.fit(features, y, weights * (np.arange(5000) != known[7]))
    assert model.loo_residuals_[known[7]] == pytest.approx((y - ridge.predict(features))[known[7]])


def test_pivots_beat_uniform_centres_on_clustered_rows(rng):
    X = np.vstack([rng.normal(size=(1900, 2)) * 0.05, rng.uniform(-3, 3, (100, 2))])
    model = TikhonovRegressor(gamma=1, rank=80, random_state=0).fit(X, X[:, 0])
    uniform = Nystroem(gamma=1, n_components=80, random_state=0).fit_transform(X)
    best = np.linalg.eigvalsh(rbf_kernel(X, gamma=1))[:-80].sum() / 2000
    assert best < model.approximation_error_ < (1 - (uniform**2).sum(axis=1)).mean() / 10


def test_blocked_centres_go_where_the_labels_need_them(rng):
    X = rng.uniform(-1, 1, (30_000, 8))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + 0.05 * rng.normal(size=30_000)
    model = TikhonovRegressor(regularization=1e-7, gamma=0.7, rank=200, random_state=0)
    errors = {}
    for memory in (2, 0.1):
        model.set_params(max_memory=memory).fit(X[:25_000], y[:25_000])
        errors[model.solver_] = np.var(model.predict(X[25_000:]) - y[25_000:])
    assert errors["blocked"] < 0.85 * errors["low_rank"]
    assert model.path_.loo_loss[0] == pytest.approx(errors["blocked"], rel=0.1)


def test_fit_and_predict_never_hold_rows_by_rank(draw):
    X, y = draw(150_000)
    model = TikhonovRegressor(kernel="laplace", gamma=1, rank=200, max_memory=0.03)
    model.fit(X[:500], y[:500])
    tracemalloc.start()
    error = np.std(model.fit(X, y).predict(X) - y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150_000 * 200 * 8 / 2.5
    assert error < 0.25


@pytest.mark.parametrize(("rank", "needs"), [("full", "223.52"), (10**6, "223.52"), (9000, "7.25")])
def test_a_rank_beyond_the_budget_is_refused(draw, rank, needs):
    with pytest.raises(InputError, match=f"max_memory=2 GiB.*100,000 rows needs {needs} GiB"):
        TikhonovRegressor(rank=rank).fit(*draw(100_000))


def test_a_seed_repeats_a_fit_and_verbose_tells_of_it(draw, capsys):
    X, y = draw(1100)
    model = TikhonovRegressor(kernel="gaussian", random_state=3)
    first = model.fit(X, y).predict(X)
    assert capsys.readouterr() == ("", "")
    assert (model.set_params(verbose=True).fit(X, y).predict(X) == first).all()
    assert f"Solving at rank {model.rank_} on 1,100 rows" in capsys.readouterr().err
