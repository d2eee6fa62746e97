import itertools
import math
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import poisson
from sklearn.gaussian_process.kernels import RBF, Matern

from ermlab import InputError, bounds

KERNELS = {
    "gaussian": RBF(1 / math.sqrt(2)),
    "laplace": Matern(nu=0.5),
    "matern32": Matern(nu=1.5),
    "matern52": Matern(nu=2.5),
}


def log_covering(name, **options):
    if name == "gaussian":
        return partial(bounds.log_covering_gaussian, **options)
    return partial(bounds.log_covering_matern, kernel=name, **options)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(("d", "r"), [(1, 0.4), (2, 0.9), (3, 0.15)])
def test_the_formula_by_brute_force(name, d, r):
    candidates = []
    for size in range(1, 3000):
        if name == "gaussian":
            p, eta = math.comb(size - 1 + d, d), math.sqrt(poisson.sf(size - 1, 2 * d))
        else:
            p, eta = (
                size**d,
                math.sqrt(1 - KERNELS[name]([[0]], [[math.sqrt(d) / size]])[0, 0] ** 2),
            )
        if r > 2 * eta:
            candidates.append(p * math.log(1 + 4 / (r - 2 * eta)))
    found = log_covering(name, norm=2, gamma=1, n_features=d)(r)
    assert min(candidates) <= found <= min(candidates) * 1.03


@pytest.mark.parametrize("name", KERNELS)
def test_a_real_packing_of_the_ball_is_smaller(name, rng):
    values, vectors = np.linalg.eigh(KERNELS[name](np.linspace(-1, 1, 40)[:, None]))
    directions = rng.normal(size=(3000, 6))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    functions = directions @ (vectors[:, -6:] * np.sqrt(values[-6:])).T
    covering = log_covering(name, norm=1, gamma=1, n_features=1)
    for r in (0.3, 1.2):
        assert (
            0 < math.log(len(bounds.greedy_packing(functions, r))) < bounds.log_packing(covering, r)
        )


@pytest.mark.parametrize("name", KERNELS)
def test_raw_features_rescale_and_extremes_stay_safe(name):
    cube = log_covering(name, norm=1, gamma=1, n_features=2)
    gamma = np.array([0.1, 0, 5]) ** (2 if name == "gaussian" else 1)
    raw = log_covering(name, norm=1, gamma=gamma, n_features=3, half_range=[10, 7, 0.2])
    assert raw(0.3) == pytest.approx(cube(0.3))
    radii = [1, 0.99, 1e-3, 1e-8, 1e-100, 1e-300]
    assert [cube(r) for r in radii] == sorted(cube(r) for r in radii)
    assert cube(1) == 0 < cube(0.99)
    assert log_covering(name, norm=1, gamma=1e300, n_features=2000)(0.5) == math.inf


@pytest.mark.parametrize("p", [1, 3, 10**100])
def test_finite_dimension_lies_between_volume_and_the_simple_bound(p):
    found = bounds.log_covering_finite(0.01, dimension=p, norm=2, kappa=5)
    assert p * math.log(1000) < found < p * math.log(3000)
    assert bounds.log_covering_finite(10, dimension=p, norm=2, kappa=5) == 0


def test_orders_of_growth():
    shared = {"norm": 2, "n_features": 3, "constant": 5}
    assert bounds.entropy_order_gaussian(0.02, **shared) == pytest.approx(5 * math.log(100) ** 4)
    assert bounds.entropy_order_smooth(0.02, smoothness=12, **shared) == pytest.approx(50)
    assert bounds.entropy_order_sobolev(0.02, order=3, **shared) == pytest.approx(500)
    with pytest.raises(InputError, match="order must exceed"):
        bounds.entropy_order_sobolev(0.02, order=1, **shared)


@pytest.mark.parametrize("seed", range(5))
def test_greedy_sets_against_the_best_ones(seed):
    functions = np.random.default_rng(seed).integers(0, 6, (11, 2))
    near = cdist(functions, functions, "chebyshev") <= 1
    subsets = [list(s) for k in range(1, 12) for s in itertools.combinations(range(11), k)]
    least = min(len(s) for s in subsets if near[s].any(axis=0).all())
    most = max(len(s) for s in subsets if near[np.ix_(s, s)].sum() == len(s))
    cover, packing = bounds.greedy_cover(functions, 1), bounds.greedy_packing(functions, 1)
    assert near[cover].any(axis=0).all()
    assert near[np.ix_(packing, packing)].sum() == len(packing)
    assert least <= len(packing) <= most
    assert len(bounds.greedy_packing(functions, 2)) <= least <= len(cover) <= least + 1


def test_refusals():
    with pytest.raises(InputError, match="at most 20,000 functions"):
        bounds.greedy_cover(np.zeros((20_001, 1)), 1)
    with pytest.raises(InputError, match="a row for each function"):
        bounds.greedy_packing([1, 2], 1)
    with pytest.raises(InputError, match="must not be negative"):
        bounds.log_covering_gaussian(0.1, norm=1, gamma=-1, n_features=1)
