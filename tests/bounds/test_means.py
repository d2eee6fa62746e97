import mpmath as mp
import numpy as np
import pytest
from scipy.stats import binom

from ermlab import InputError
from ermlab.bounds import METHODS, mean_lower, mean_upper

mp.mp.dps = 50

ANY_LOSS = [method for method in METHODS if method != "binomial"]


def assert_just_solves(holds, bound):
    """The inequality `holds` at the bound, and fails a hair below it."""
    assert holds(mp.mpf(bound))
    assert not holds(mp.mpf(bound) * (1 - mp.mpf("1e-8")))


@pytest.fixture(params=[0.05, 1e-12])
def delta(request):
    return request.param


@pytest.fixture(params=[(0.3, 3), (40, 1)])
def losses(request, rng):
    return rng.beta(*request.param, 2000) * 0.9


def test_hoeffding_and_bernstein(losses, delta):
    n, mean = len(losses), mp.fsum(losses) / len(losses)
    variance = mp.fsum((z - mean) ** 2 for z in losses) / (n - 1)
    log = mp.log(2 / mp.mpf(delta))
    exact = {
        "hoeffding": mean + mp.sqrt(-mp.log(delta) / (2 * n)),
        "bernstein": mean + mp.sqrt(2 * variance * log / n) + 7 * log / (3 * (n - 1)),
    }
    for method, value in exact.items():
        assert value <= mean_upper(losses, delta=delta, method=method) <= value * (1 + 1e-12)


def test_kl(losses, delta):
    n, q = len(losses), mp.fsum(losses) / len(losses)
    assert_just_solves(
        lambda p: n * (q * mp.log(q / p) + (1 - q) * mp.log((1 - q) / (1 - p))) >= -mp.log(delta),
        mean_upper(losses, delta=delta, method="kl"),
    )


@pytest.mark.parametrize(("k", "n"), [(0, 500), (3, 500), (250, 500), (2, 10**6)])
@pytest.mark.parametrize("delta", [0.05, 1e-12, 1e-100])
def test_binomial(k, n, delta):
    assert_just_solves(
        lambda p: sum(mp.binomial(n, i) * p**i * (1 - p) ** (n - i) for i in range(k + 1)) <= delta,
        mean_upper(np.arange(n) < k, delta=delta, method="binomial"),
    )


def test_betting(losses, delta):
    def reaches(p):
        wealth = best = mp.mpf(1)
        total, squares = mp.mpf(0.5), mp.mpf(0.25)
        for i, z in enumerate(np.random.default_rng(7).permutation(losses), start=1):
            stake = mp.sqrt(-2 * mp.log(delta) / (len(losses) * squares / i))
            wealth *= 1 + min(stake, max(1, 0.75 / (1 - p))) * (p - z)
            best = max(best, wealth)
            total += z
            squares += (z - total / (i + 1)) ** 2
        return best >= 1 / mp.mpf(delta)

    assert_just_solves(reaches, mean_upper(losses, delta=delta, random_state=7))


def test_mixture(losses, delta):
    fractions = [0.99, 0.9, 0.75, *(0.5**k for k in range(1, 8))]

    def reaches(p):
        wealths = [mp.fprod(1 + c * (p - z) / (1 - p) for z in losses) for c in fractions]
        return sum(wealths) / len(wealths) >= 1 / mp.mpf(delta)

    bound = mean_upper(losses, delta=delta, method="mixture")
    assert_just_solves(reaches, bound)
    assert mean_upper(np.sort(losses), delta=delta, method="mixture") == pytest.approx(bound)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [1, 2, 30, 10_000])
@pytest.mark.parametrize("delta", [0.9, 0.05, 1e-300])
def test_constant_losses(method, n, delta):
    options = {"delta": delta, "method": method}
    least_valid = -mp.expm1(mp.log(delta) / n)
    log = -np.log(delta)
    crude = 1.001 * (log / (2 * n)) ** 0.5 if method == "hoeffding" else 5 * (log + 3) / n
    assert least_valid <= mean_upper(np.zeros(n), **options) <= min(1, crude)
    assert mean_lower(np.ones(n), **options) <= 1 - least_valid
    assert mean_lower(np.zeros(n), **options) == 0
    assert mean_upper(np.ones(n), **options) == 1


def test_order_of_tightness(rng):
    small = rng.beta(1, 60, 3000)
    order = ["betting", "bernstein", "hoeffding"]
    for bound, sign in [(mean_upper, 1), (mean_lower, -1)]:
        margins = [sign * (bound(small, method=m, random_state=0) - small.mean()) for m in order]
        assert 0 < margins[0] < margins[1] < margins[2]
    flips = rng.random(300) < 0.1
    margins = [mean_upper(flips, method=m) for m in ("binomial", "kl", "hoeffding")]
    assert flips.mean() < margins[0] < margins[1] < margins[2]


DISTRIBUTIONS = {
    "skewed": (lambda rng, n: rng.beta(0.2, 3.8, n), 0.05),
    "two-point": (lambda rng, n: np.where(rng.random(n) < 0.3, 0.95, 0.05), 0.32),
    "rare disaster": (lambda rng, n: np.where(rng.random(n) < 0.03, 1, 0.01), 0.0397),
    "sorted": (lambda rng, n: np.sort(rng.beta(0.5, 0.5, n)), 0.5),
}


def misses_too_often(bound, name, n, delta, draws=400):
    draw, mean = DISTRIBUTIONS[name]
    rng = np.random.default_rng(1)
    samples = [draw(rng, n) for _ in range(draws)]
    misses = (
        sum(bound(z, rng) < mean for z in samples),
        sum(1 - bound(1 - z, rng) > mean for z in samples),
    )
    return max(misses) > binom.ppf(0.999, draws, delta)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
@pytest.mark.parametrize("n", [8, 200])
@pytest.mark.parametrize("method", ANY_LOSS)
def test_simulated_coverage(method, n, name):
    def bound(z, rng):
        return mean_upper(z, delta=0.1, method=method, random_state=rng)

    assert not misses_too_often(bound, name, n, 0.1, draws=100 if method == "mixture" else 400)


def test_the_simulation_catches_the_normal_approximation():
    def normal(z, rng):
        return z.mean() + 1.282 * z.std(ddof=1) / len(z) ** 0.5

    assert misses_too_often(normal, "rare disaster", 8, 0.1)


@pytest.mark.parametrize("method", [m for m in METHODS if m != "betting"])
def test_exact_coverage_on_coin_flips(method):
    n, means = 40, np.linspace(0.001, 0.999, 500)[:, None]
    samples = [np.arange(n) < k for k in range(n + 1)]
    chances = binom.pmf(np.arange(n + 1), n, means)
    above = (chances * (means > [mean_upper(z, method=method) for z in samples])).sum(axis=1)
    below = (chances * (means < [mean_lower(z, method=method) for z in samples])).sum(axis=1)
    assert max(above.max(), below.max()) <= 0.05
    assert method != "binomial" or above.max() > 0.049


def test_the_default_seed_follows_from_the_losses(losses):
    assert len({(mean_upper(losses), mean_lower(losses)) for _ in range(5)}) == 1
    assert mean_upper(losses, random_state=3) != mean_upper(losses, random_state=4)
    assert mean_upper(losses, random_state=3) == mean_upper(losses, random_state=3)


@pytest.mark.parametrize(
    ("losses", "options", "message"),
    [
        ([0.5], {"delta": 95}, r"delta must lie in \(0, 1\); got 95. For 95% confidence"),
        ([0.5, 2], {}, "from 0.5 to 2.0"),
        ([0.5, np.nan], {}, r"losses\[1\] is NaN"),
        ([], {}, "non-empty"),
        ([[0.5]], {}, "flat"),
        ([0.5], {"method": "binomial"}, "losses of 0 or 1; got 0.5"),
        ([0.5], {"method": "normal"}, 'one of "betting", '),
        ([0.5], {"random_state": -1}, "seed must be a whole number"),
    ],
)
@pytest.mark.parametrize("bound", [mean_upper, mean_lower])
def test_bad_input(bound, losses, options, message):
    with pytest.raises(InputError, match=message):
        bound(losses, **options)
