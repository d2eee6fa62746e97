"""How often certificates are wrong, on problems whose true risk is known."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from harness import print_setup, print_table
from joblib import Parallel, delayed
from scipy.stats import binom, qmc

import ermlab
from ermlab import bounds

DELTA = 0.05
FITTED_DELTA = 0.2  # A larger one makes so few draws a sharper test.

Draw = Callable[[np.random.Generator, int], np.ndarray]

# How losses are drawn, their mean, and how many there are.
LOSSES: dict[str, tuple[Draw, float, int]] = {
    "coin, n = 5": (lambda rng, n: 1.0 * (rng.random(n) < 0.5), 0.5, 5),
    "coin, n = 300": (lambda rng, n: 1.0 * (rng.random(n) < 0.5), 0.5, 300),
    "rare errors, n = 148": (lambda rng, n: 1.0 * (rng.random(n) < 0.02), 0.02, 148),
    "uniform, n = 30": (lambda rng, n: rng.random(n), 0.5, 30),
    "Beta(0.2, 4), n = 100": (lambda rng, n: rng.beta(0.2, 4, n), 0.2 / 4.2, 100),
    "0.01, rarely 1, n = 100": (lambda rng, n: 0.01 + 0.99 * (rng.random(n) < 0.03), 0.0397, 100),
    "sorted, n = 1,000": (lambda rng, n: np.sort(rng.beta(0.5, 2, n)), 0.2, 1000),
}


class Problem(NamedTuple):
    """Uniform inputs on [−1, 1]^d. A label is ±1, or `level` plus noise, with a known mean."""

    n: int
    d: int
    mean: Callable[[np.ndarray], np.ndarray]
    noise: float | None = None  # The half-width of uniform noise; None for labels of ±1.
    classifies: bool = False


PROBLEMS = {
    "pure noise, n = 100": Problem(100, 2, lambda X: 0 * X[:, 0]),
    "smooth, n = 10": Problem(10, 1, lambda X: 0.6 * np.sin(3 * X[:, 0]), 0.4),
    "smooth, n = 300": Problem(300, 1, lambda X: 0.6 * np.sin(3 * X[:, 0]), 0.4),
    "skewed, n = 150": Problem(150, 1, lambda X: -0.94 + 0.05 * X[:, 0]),
    "classes, pure noise, n = 100": Problem(100, 2, lambda X: 0 * X[:, 0], classifies=True),
    "classes, n = 200": Problem(200, 1, lambda X: 0.9 * np.tanh(9 * X[:, 0]), classifies=True),
}


def most_misses(draws: int, delta: float) -> int:
    """Return the count that a valid bound exceeds with probability below 1 in 1,000."""
    return int(binom.isf(0.001, draws, delta))


def held_out_misses(name: str, upper: Callable[..., float], draws: int) -> tuple[int, int]:
    """Count the upper bounds below the true mean, and the lower bounds above it."""
    (draw, mean, n), rng = LOSSES[name], np.random.default_rng(0)
    samples = [draw(rng, n) for _ in range(draws)]
    return (
        sum(upper(z, delta=DELTA, random_state=rng) < mean for z in samples),
        sum(1 - upper(1 - z, delta=DELTA, random_state=rng) > mean for z in samples),
    )


def paired_misses(grouped: bool, draws: int) -> tuple[int, int]:
    """Two models err on 20% and 22% of the rows, mostly the same. A group repeats one row."""
    rng, misses = np.random.default_rng(0), np.zeros(2, int)
    for _ in range(draws):
        groups = np.arange(150).repeat(rng.integers(1, 30, 150) if grouped else 1)
        chance = rng.random(150)[groups]
        found = ermlab.compare_predictions(
            0 * groups,
            chance < 0.2,
            (chance > 0.01) & (chance < 0.23),
            loss="zero_one",
            groups=groups if grouped else None,
            max_weight=29 if grouped else None,
            random_state=rng,
        )
        misses += [found.upper < -0.02, found.lower > -0.02]
    return tuple(misses)


def fitted_misses(name: str, method: str, draws: int, **options: object) -> tuple[int, float]:
    """Count the training-only bounds below the true risk, and give their least ratio to it."""
    problem, rng = PROBLEMS[name], np.random.default_rng(0)
    family = "Histogram" if method == "occam" else "Tikhonov"
    estimator = getattr(ermlab, family + ("Classifier" if problem.classifies else "Regressor"))
    grid = 2 * qmc.Sobol(problem.d, seed=0).random(4096) - 1
    truth, ratios = problem.mean(grid), []
    variance = 1 - truth**2 if problem.noise is None else problem.noise**2 / 3
    for _ in range(draws):
        X = rng.uniform(-1, 1, (problem.n, problem.d))
        mean, chance = problem.mean(X), rng.uniform(-1, 1, problem.n)
        y = np.sign(mean - chance) if problem.noise is None else mean + problem.noise * chance
        model, certificate = ermlab.certify_training(
            estimator(**options),
            X,
            y,
            domain=(-1, 1),
            y_range=(-1, 1),
            loss="zero_one" if problem.classifies else "squared",
            delta=FITTED_DELTA,
            method=method,
            random_state=rng,
        )
        f = model.predict(grid)
        risk = np.mean((1 - f * truth) / 2 if problem.classifies else (f - truth) ** 2 + variance)
        ratios.append(certificate.upper / risk)
    return sum(ratio < 1 for ratio in ratios), min(ratios)


def by_method(method: str) -> Callable[..., float]:
    return lambda losses, **options: bounds.mean_upper(losses, method=method, **options)


def held_out_row(name: str, draws: int) -> dict[str, object]:
    row: dict[str, object] = {"losses": name}
    for method in bounds.METHODS:
        applies = method != "binomial" or name.startswith(("coin", "rare"))
        row[method] = (
            "{} / {}".format(*held_out_misses(name, by_method(method), draws)) if applies else ""
        )
    return row


def fitted_rows(draws: int) -> Iterator[dict[str, object]]:
    methods = "occam", "pac_bayes", "rademacher", "covering", "stability", "best"
    found = Parallel(-1, return_as="generator")(
        delayed(fitted_misses)(name, method, draws) for name in PROBLEMS for method in methods
    )
    for name in PROBLEMS:
        yield {"problem": name} | {m: "{} ({:.2f})".format(*next(found)) for m in methods}


if __name__ == "__main__":
    print_setup("scipy")
    allowed = f"δ = {DELTA}; chance allows {most_misses(2000, DELTA)}"
    print_table(
        f"Wrong upper / lower bounds in 2,000 draws ({allowed})",
        Parallel(-1)(delayed(held_out_row)(name, 2000) for name in LOSSES),
    )
    units = {"rows": False, "groups": True}
    rows = (
        {"units": k, "wrong": "{} / {}".format(*paired_misses(v, 2000))} for k, v in units.items()
    )
    print_table("The same, for a difference of two risks", rows)
    allowed = f"δ = {FITTED_DELTA}; chance allows {most_misses(200, FITTED_DELTA)}"
    print_table(
        f"Wrong training-only bounds in 200 draws ({allowed}), and the least bound / risk",
        fitted_rows(200),
    )
