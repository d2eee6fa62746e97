import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from ermlab import InputError, IvanovRegressor, TikhonovClassifier, TikhonovRegressor
from ermlab.kernels import radial
from ermlab.kernels.options import check_kernel


def test_values_and_diagonals(kernel, draw):
    options, reference = kernel
    X, rows = draw(200)[0], np.arange(200)
    (ours,) = check_kernel(**options, degree=3, coef0=1, X=X)
    assert_allclose(ours.square(X, rows), reference(X, X), rtol=1e-12, atol=1e-13)
    assert_allclose(ours.diagonal(X, rows), reference(X, X).diagonal())


def test_the_exponential_is_right_to_the_last_digits(rng):
    t = np.concatenate([[0, 1e-300], rng.uniform(0, 2, 200), rng.uniform(0, 299, 200)])
    values = np.append(t, [300, 1e300])
    radial.apply_profile(values, *radial.PROFILES["gaussian"])
    assert_allclose(values, [*(float(mpmath.exp(-x)) for x in t), 0, 0], rtol=5e-16)


@pytest.mark.parametrize("n_features", [4, 40])
def test_near_pairs_far_from_the_origin_keep_their_distance(rng, n_features):
    A = rng.normal(size=(50, n_features)) * 1e3
    B = np.vstack([A, A + 1e-7, -A])
    assert_allclose(radial.squared_distances(A, B), cdist(A, B, "sqeuclidean"), rtol=1e-11)


@pytest.mark.parametrize("rank", ["full", 20])
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_precomputed_kernel_gives_the_same_fit(kernel, draw, rank, loss):
    options, reference = kernel
    (X, y), (X_new, _) = draw(60), draw(9, seed=1)
    weights = np.arange(60) % 3 * 0.7
    model = TikhonovRegressor(regularization=0.01, rank=rank, loss=loss, random_state=0, **options)
    expected = model.fit(X, y, weights).predict(X_new)
    K = reference(X, X)
    model.set_params(kernel="precomputed").fit(K, y, weights)
    assert_allclose(model.predict(reference(X_new, X)), expected, atol=1e-5)
    assert (reference(X, X) == K).all()


def test_a_precomputed_kernel_in_float32(draw):
    X, y = draw(1500)
    K = np.exp(-0.1 * cdist(X, X, "sqeuclidean")).astype(np.float32)
    model = TikhonovRegressor(kernel="precomputed", random_state=0).fit(K, y)
    assert np.std(model.predict(K) - y) < 0.22


def test_one_gamma_per_feature_rescales_the_features(draw):
    X, y = draw(50)
    model = TikhonovRegressor(regularization=0.01)
    for name, factors in {"rbf": [2, 0, 0.5], "laplace": [4, 0, 0.25]}.items():
        expected = model.set_params(kernel=name, gamma=1).fit(X * factors, y).predict(X * factors)
        assert_allclose(model.set_params(gamma=[4, 0, 0.25]).fit(X, y).predict(X), expected)
        assert_allclose(model.gamma_, [4, 0, 0.25])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "sigmoid"}, 'kernel must be one of "auto", "gaussian".*got \'sigmoid\''),
        ({"kernel": "precomputed"}, r"square kernel matrix.*got shape \(30, 3\)"),
        ({"kernel": lambda a, b: 1.0}, r"of shape \(30, 30\); got shape \(\).*pairwise_kernels"),
        ({"kernel": cdist}, "positive semi-definite.*not distances"),
        ({"kernel": cdist, "rank": 5}, "positive semi-definite"),
        ({"kernel": lambda A, B: np.cos(cdist(A, B) ** 2)}, "has the eigenvalue -"),
        ({"kernel": lambda A, B: np.cos(cdist(A, B) ** 2), "rank": 20}, "negative eigenvalue"),
        ({"kernel": lambda A, B: A @ B.T + A[:, :1] / 100}, "not symmetric"),
        ({"kernel": lambda A, B: np.nan * (A @ B.T)}, "must hold finite numbers"),
        ({"kernel": "polynomial", "degree": 2.5}, "degree must be a whole number"),
        ({"kernel": "polynomial", "coef0": -1}, "coef0 must be .* at least 0; got -1"),
        ({"kernel": "polynomial", "gamma": 1e100}, "must stay below.*Rescale"),
        ({"gamma": 0}, "gamma must be a finite number above 0; got 0"),
        ({"gamma": "scale"}, "gamma must be one number.*got 'scale'"),
        ({"gamma": [1, 2]}, r"one per feature \(3\)"),
        ({"regularization": -1}, "regularization must .* at least 0; got -1"),
        ({"regularization": [1, [2, 3]]}, r"got \[2, 3\]"),
        ({"kernel": "linear", "gamma": -5}, "gamma must be"),
        ({"regularization": []}, "a sequence of numbers"),
        ({"regularization": [1, np.nan]}, "finite number of at least 0; got nan"),
        ({"regularization": np.ones(1001)}, "at most 1,000 candidates"),
        ({"regularization": 0, "loss": "absolute"}, "above 0; got 0. Only"),
        ({"loss": "hinge"}, 'one of "squared", "absolute"; got \'hinge\''),
        ({"rank": 0}, "rank must be.*got 0"),
        ({"rank": 2.5}, "rank must be.*got 2.5"),
        ({"fit_intercept": "no"}, "True or False"),
        ({"max_memory": 2**31}, "max_memory, in GiB, must lie in"),
    ],
)
def test_bad_arguments_are_named(draw, options, message):
    model = TikhonovRegressor(**options)
    with pytest.raises(InputError, match=message):
        model.fit(*draw(30))
    assert not hasattr(model, "n_features_in_")


def test_other_refusals(draw):
    X, y = draw(30)
    with pytest.raises(InputError, match="max_norm must be a finite number above 0; got 0"):
        IvanovRegressor(max_norm=0).fit(X, y)
    with pytest.raises(InputError, match="1 class, 'a'"):
        TikhonovClassifier().fit(X, ["a"] * 30)
    with pytest.raises(InputError, match="only a model of one target converts"):
        TikhonovRegressor().fit(X, X).to_ivanov()
    with pytest.raises(InputError, match="not symmetric"):
        TikhonovRegressor(kernel="precomputed").fit(np.tri(30), y)
