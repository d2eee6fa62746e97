import math
from functools import partial

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import binom, norm

from ermlab import HistogramRegressor, InputError, TikhonovRegressor, bounds
from ermlab.bounds.gaussian import clipped_mean, loss_moments

SQUARED = {"lipschitz": 4, "max_loss": 4}
LINES = partial(bounds.log_covering_finite, dimension=1, norm=1)


@pytest.mark.parametrize("n", [50, 10**4, 10**12])
@pytest.mark.parametrize("delta", [0.05, 1e-300])
def test_the_radius_is_the_least_over_r_and_beats_the_lectures_choice(n, delta):
    r = np.geomspace(1e-9, 0.999, 20_000)
    brute = (8 * r + 4 * np.sqrt((np.log1p(2 / r) + math.log(2 / delta)) / (2 * n))).min()
    radius = bounds.uniform_radius(LINES, n, delta=delta, **SQUARED)
    assert radius == pytest.approx(brute, rel=1e-6)
    assert bounds.uniform_probability(LINES, n, epsilon=radius, **SQUARED) >= delta
    assert bounds.uniform_probability(LINES, n, epsilon=2 * radius, **SQUARED) <= delta
    assert bounds.uniform_radius(lambda r: math.inf, n, delta=delta, **SQUARED) == math.inf
    assert bounds.cover_radius_squared(0.16, max_error=2) == pytest.approx(0.01)


def test_the_largest_defect_over_a_ball_stays_below_its_bounds(rng):
    """For f = w·x with x and y both ±1 at random, R − R̂ is 2w·mean(xy)."""
    defect = np.quantile(np.abs(2 * rng.choice([-1, 1], (500, 400)).mean(axis=1)), 0.95)
    rademacher = bounds.rademacher_radius(400, norm=1, delta=0.05, **SQUARED)
    assert rademacher == pytest.approx(0.4 + 4 * math.sqrt(math.log(20) / 800))
    for radius in (rademacher, bounds.uniform_radius(LINES, 400, delta=0.05, **SQUARED)):
        assert defect < radius < 4 * defect


@pytest.mark.parametrize("penalty", [0.01, 1])
def test_stability_bounds_what_removing_a_row_does(rng, penalty):
    X, y, grid = rng.uniform(-1, 1, (30, 1)), rng.choice([-1.0, 1], 30), np.linspace(-1, 1, 50)
    model = TikhonovRegressor(regularization=penalty, gamma=20, fit_intercept=False).fit(X, y)
    assert (
        model.rkhs_norm_
        < bounds.tikhonov_norm(penalty, zero_loss=1)
        == pytest.approx(penalty**-0.5)
    )
    before = model.predict(grid[:, None])
    model.set_params(regularization=penalty * 30 / 29)
    after = [model.fit(X, y, np.arange(30) != i).predict(grid[:, None]) for i in range(30)]
    lipschitz = 2 * (1 + penalty**-0.5)
    beta = bounds.tikhonov_stability(30, regularization=penalty, lipschitz=lipschitz)
    assert beta / lipschitz / 100 < np.abs(after - before).max() < beta / lipschitz
    radius = bounds.stability_radius(30, beta=beta, delta=0.1, max_loss=2)
    assert radius == pytest.approx(2 * beta + (120 * beta + 2) * math.sqrt(math.log(10) / 60))


@pytest.mark.parametrize(("q", "divergence"), [(0, 0), (0.02, 100), (0.4, 5)])
def test_pac_bayes_against_another_solver(q, divergence):
    def solve(budget):
        return brentq(
            lambda p: rel_entr([q, 1 - q], [p, 1 - p]).sum() - budget / 2000, q, 1 - 1e-12
        )

    options = {"divergence": divergence, "delta": 0.05}
    maurer = bounds.pac_bayes_upper(q, 2000, **options)
    assert maurer == pytest.approx(solve(divergence + math.log(40 * math.sqrt(2000))))
    binary = bounds.pac_bayes_betting_upper([q, q, q], 2000, **options)
    assert solve(divergence + math.log(160)) < binary < maurer * 1.01
    steady = bounds.pac_bayes_betting_upper([q, q**2, q**3], 2000, **options)
    assert 1 - (1 - q) * math.exp(-(divergence + math.log(20)) / 2000) < steady <= binary * 1.0001


@pytest.mark.parametrize(("low", "chance"), [(0, 0.1), (0.02, 0.03), (0.5, 0.5)])
def test_the_betting_form_covers_a_two_point_loss_exactly(low, chance):
    def misses(k):
        moments = [(k + (60 - k) * low**j) / 60 for j in (1, 2, 3)]
        upper = bounds.pac_bayes_betting_upper(moments, 60, divergence=0, delta=0.9)
        return upper < low + chance * (1 - low)

    assert sum(binom.pmf(k, 60, chance) for k in range(61) if misses(k)) <= 0.9 / 2


@pytest.mark.parametrize("mean", [-30, -1, 0.2, 1.5])
@pytest.mark.parametrize("std", [1e-9, 0.05, 1, 6, 500])
@pytest.mark.parametrize("y", [-1, 0.3])
def test_clipped_gaussians_against_quadrature(mean, std, y):
    def expected(function):
        low, high = ((end - mean) / std for end in (-1, 1))
        inside = quad(
            lambda t: function(mean + std * t) * norm.pdf(t), *np.clip([low, high], -12, 12)
        )
        return inside[0] + norm.cdf(low) * function(-1) + norm.sf(high) * function(1)

    arrays = [np.array([value], float) for value in (y, mean, std)]
    assert clipped_mean(*arrays[1:])[0] == pytest.approx(expected(lambda f: f), abs=1e-10)
    exact = np.array([expected(lambda f, k=k: ((f - y) / 2) ** k) for k in (2, 4, 6)])
    slack = loss_moments(*arrays) - exact
    assert (
        -1e-15 <= slack.min() <= slack.max() < (1e-8 if abs(mean) + std < 8 else 2 / max(std, 29))
    )


def test_the_oracle_inequality_by_brute_force():
    r, n = np.geomspace(1e-9, 0.999, 20_000), 10**5
    u = np.log((2 + 2 / r) / 0.05)
    for theta in (0, 0.5, 1):
        terms = 12 * r + 4 * (
            (1 - theta / 2) * (32 * u / n) ** (1 / (2 - theta)) + 16 * u / (3 * n)
        )
        found = bounds.oracle_excess(LINES, n, approximation=0.01, delta=0.05, theta=theta)
        assert found == pytest.approx(0.03 + terms.min(), rel=1e-6)


def test_a_histograms_excess_risk_is_within_its_bounds(rng):
    X, grid = rng.uniform(-1, 1, (200_000, 1)), np.linspace(-1, 1, 10_001)
    model = HistogramRegressor(width=0.25, domain=(-1, 1))
    model.fit(X, X[:, 0] / 2 + rng.uniform(-0.5, 0.5, 200_000))
    excess = np.mean((model.predict(grid[:, None]) - grid / 2) ** 2)
    approximation = bounds.holder_approximation(0.25, smoothness=1, constant=0.5)
    assert excess == pytest.approx(approximation / 12, rel=0.02)

    options = {"approximation": approximation, "delta": 0.05}
    bound = partial(bounds.histogram_excess, 200_000, width=0.25, n_features=1, **options)
    generic = bounds.oracle_excess(
        lambda r: 9 * math.log(math.ceil(1 / r)), 200_000, **options | {"delta": 0.05 / 200_001}
    )
    assert excess < bound(aligned=False) < bound() == pytest.approx(generic)
    assert bound(n_features=500) > 4


def test_refusals():
    with pytest.raises(InputError, match="n must be a whole number of at least 8; got 7"):
        bounds.pac_bayes_upper(0.1, 7, divergence=1, delta=0.05)
    with pytest.raises(InputError, match="moments must be"):
        bounds.pac_bayes_betting_upper([2], 70, divergence=1, delta=0.05)
    with pytest.raises(InputError, match=r"log_covering\(r\) must be"):
        bounds.uniform_radius(lambda r: -1, 70, delta=0.05, **SQUARED)
