"""The margin of held-out bounds over the mean loss, beside other rules, and their speed.

The named tables give gradient boosting's squared errors, resampled. "betting" differs from
Waudby-Smith and Ramdas's usual rule only where the cap on the stake binds.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from harness import best_times, print_setup, print_table
from scipy.optimize import brentq
from sklearn.ensemble import HistGradientBoostingRegressor
from splits import audit_split

from ermlab import bounds

DELTA = 0.05
DRAWS = {30: 400, 100: 400, 1000: 200, 10_000: 40, 100_000: 10}
TABLES = ["power_plant", "california_housing", "kin8nm", "concrete"]

Draw = Callable[[np.random.Generator, int], np.ndarray]

LAWS: dict[str, Draw] = {
    "Beta(1, 1)": lambda rng, n: rng.beta(1, 1, n),
    "Beta(0.5, 20)": lambda rng, n: rng.beta(0.5, 20, n),
    "Beta(10, 30)": lambda rng, n: rng.beta(10, 30, n),
    "Beta(8, 2)": lambda rng, n: rng.beta(8, 2, n),
    "0 or 1, mean 0.5": lambda rng, n: 1.0 * (rng.random(n) < 0.5),
    "0 or 1, mean 0.05": lambda rng, n: 1.0 * (rng.random(n) < 0.05),
    "0.1 or 0.6, mean 0.2": lambda rng, n: 0.1 + 0.5 * (rng.random(n) < 0.2),
}


def usual_betting(z: np.ndarray) -> float:
    """Waudby-Smith and Ramdas's rule with stakes of at most 1, on losses in random order."""
    steps = np.arange(2, len(z) + 2)
    variances = (0.25 + np.cumsum((z - (0.5 + z.cumsum()) / steps) ** 2)) / steps
    stakes = np.sqrt(2 * np.log(1 / DELTA) / (len(z) * np.append(0.25, variances[:-1]))).clip(max=1)

    def surplus(p: float) -> float:
        return np.log1p(stakes * (p - z)).cumsum().max() - np.log(1 / DELTA)

    low = max(z.mean(), 1e-12)
    return 1.0 if surplus(1) < 0 else low if surplus(low) >= 0 else brentq(surplus, low, 1)


def gaffke(z: np.ndarray, rng: np.random.Generator) -> float:
    """The 1 − δ quantile of a Dirichlet mean of the losses and a 1, by simulation."""
    weights = rng.standard_exponential((400 if len(z) > 1000 else 2000, len(z) + 1))
    return np.quantile(weights @ np.append(z, 1) / weights.sum(axis=1), 1 - DELTA)


def margins(draw: Draw, n: int) -> np.ndarray:
    """Return the mean margin of betting, the usual rule, Hoeffding, Bernstein and Gaffke."""
    rng, found = np.random.default_rng(n), []
    for seed in range(DRAWS[n]):
        z = draw(rng, n)
        same_order = np.random.default_rng(seed).permutation(z)
        default = bounds.mean_upper(z, delta=DELTA, random_state=seed)
        classical = (
            bounds.mean_upper(z, delta=DELTA, method=m) for m in ("hoeffding", "bernstein")
        )
        quantile = gaffke(z, rng) if seed < DRAWS[n] / 4 else np.nan
        found.append(
            np.array([default, usual_betting(same_order), *classical, quantile]) - z.mean()
        )
    return np.nanmean(found, axis=0)


def real_losses(path: Path) -> Draw:
    """Resample the held-out squared errors of gradient boosting, as shares of the largest."""
    split = audit_split(path, 0, "regression")
    model = HistGradientBoostingRegressor(random_state=0).fit(split.train.X, split.train.y)
    span = np.ptp(np.append(split.train.y, split.test.y))
    losses = ((model.predict(split.X_test) - split.test.y) / span) ** 2
    return lambda rng, n: rng.choice(losses, n)


def against_usual(results: dict[str, dict[int, np.ndarray]]) -> Iterator[dict[str, object]]:
    for name, by_n in results.items():
        yield {"losses": name} | {f"n = {n:,}": f"{m[0] / m[1]:.3f}" for n, m in by_n.items()}


def beside_others(results: dict[str, dict[int, np.ndarray]]) -> Iterator[dict[str, object]]:
    for n in DRAWS:
        ratios = np.exp(
            np.mean([np.log(by_n[n] / by_n[n][0]) for by_n in results.values()], axis=0)
        )
        names = "usual betting", "Hoeffding", "Bernstein", "Gaffke"
        yield {"n": f"{n:,}"} | {k: f"{r:.2f}" for k, r in zip(names, ratios[1:], strict=True)}


def speed() -> Iterator[dict[str, object]]:
    for name in ("Beta(1, 1)", "Beta(0.5, 20)"):
        z = LAWS[name](np.random.default_rng(0), 10**6)
        times = best_times(
            {"bound": lambda z=z: bounds.mean_upper(z), "sort": lambda z=z: np.sort(z)}
        )
        ratio = times["bound"] / times["sort"]
        yield {"losses": name, "mean_upper": f"{times['bound']:.3f} s", "in sorts": f"{ratio:.1f}"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="holds tables with the target last")
    folder = parser.parse_args().folder
    print_setup("scipy")
    print_table("A million losses", speed())
    laws = LAWS | {name: real_losses(folder / f"{name}.csv") for name in TABLES if folder}
    results = {name: {n: margins(draw, n) for n in DRAWS} for name, draw in laws.items()}
    print_table("Betting's mean margin over that of the usual rule", against_usual(results))
    print_table(
        "Margins over betting's, as geometric means over all losses", beside_others(results)
    )
