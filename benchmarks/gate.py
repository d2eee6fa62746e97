"""How often a gate passes a model that just misses its requirement. It may in δ of the runs.

python benchmarks/gate.py [RUNS]

Each case draws tables from a population whose metric, as scikit-learn names it, is known. The limit
lies just beyond that value. A refusal is no pass, and so that refusing cannot win, most cases also
have a lenient limit, which should pass.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from harness import print_setup, print_table
from joblib import Parallel, delayed
from scipy.stats import norm

import ermlab

DELTA = 0.05
Rng = np.random.Generator


class Case(NamedTuple):
    """How to draw a table, the options, a limit that the truth misses, and one that it meets."""

    draw: Callable[[Rng], dict[str, Any]]
    options: dict[str, Any]
    missed: str
    met: str | None = None
    most_runs: int = 10**9


def guesses(rng: Rng, y: np.ndarray, error_rate: Any) -> np.ndarray:
    return np.where(rng.random(len(y)) < error_rate, 1 - y, y)


def heavy_tails(rng: Rng) -> dict[str, Any]:
    """Log-normal errors, with an RMSE of exp(σ²) and an MAE of exp(σ²/2), for σ = 1.5."""
    y, sizes = rng.normal(0, 30, 300), rng.lognormal(0, 1.5, 300)
    return {"y": y, "p": y + sizes * rng.choice([-1, 1], 300), "old": y + rng.normal(0, 9, 300)}


def rare_disasters(rng: Rng) -> dict[str, Any]:
    """One case in 200 is off by 50, and the others by 1: an RMSE of √13.495."""
    y = rng.uniform(0, 50, 300)
    return {"y": y, "p": y + np.where(rng.random(300) < 0.005, 50, 1)}


def wild_predictions(rng: Rng) -> dict[str, Any]:
    """One prediction in 50 is a million, which clipping hides."""
    y = rng.uniform(10, 90, 1000)
    return {"y": y, "p": np.where(rng.random(1000) < 0.02, 1e6, y + rng.normal(0, 2, 1000))}


def unequal_groups(rng: Rng) -> dict[str, Any]:
    """One group in 25 has 48 rows and a recall of 0.5; the others 1 to 3, and 1. In all, 0.75."""
    is_large = rng.random(150) < 0.04
    sizes = np.where(is_large, 48, rng.integers(1, 4, 150))
    y = rng.integers(2, size=sizes.sum())
    error_rate = np.repeat(np.where(is_large, rng.integers(2, size=150), 0), sizes)
    return {"y": y, "p": guesses(rng, y, error_rate), "g": np.repeat(np.arange(150), sizes)}


def missing_truths(error_rate: float, hidden: float) -> Callable[[Rng], dict[str, Any]]:
    """The truth is missing for a `hidden` share of the model's errors."""

    def draw(rng: Rng) -> dict[str, Any]:
        y = rng.integers(2, size=600)
        p = guesses(rng, y, error_rate)
        return {"y": np.where((p != y) & (rng.random(600) < hidden), np.nan, y), "p": p}

    return draw


def rare_positives(rng: Rng) -> dict[str, Any]:
    """3% are positive. The recall is 0.7, and the precision 0.021 / 0.0404."""
    y = (rng.random(1500) < 0.03).astype(int)
    return {"y": y, "p": guesses(rng, y, np.where(y == 1, 0.3, 0.02))}


def rare_positive_scores(rng: Rng) -> dict[str, Any]:
    """Positives score 1.5 deviations higher, so the AUC is Φ(1.5/√2). The file is sorted."""
    y = np.sort(rng.random(600) < 0.05).astype(int)
    return {"y": y, "p": rng.normal(1.5 * y)}


def rare_class(rng: Rng) -> dict[str, Any]:
    """The third class has 0.3% of the cases and is never found: a balanced accuracy of 2/3."""
    y = rng.choice(3, 300, p=[0.5, 0.497, 0.003])
    return {"y": y, "p0": 1.0 * (y != 1), "p1": 1.0 * (y == 1), "p2": np.zeros(300)}


def drift(error_rates: list[float], rows: list[int]) -> Callable[[Rng], dict[str, Any]]:
    def draw(rng: Rng) -> dict[str, Any]:
        y = rng.integers(2, size=sum(rows))
        p = guesses(rng, y, np.repeat(error_rates, rows))
        return {"y": y, "p": p, "t": np.arange(len(y)), "s": rng.choice(["a", "b"], len(y))}

    return draw


def weak_segment(rng: Rng) -> dict[str, Any]:
    """One of four segments has an accuracy of 0.85, and the others 0.97."""
    y, segment = rng.integers(2, size=1200), rng.integers(4, size=1200)
    return {"y": y, "p": guesses(rng, y, np.where(segment == 0, 0.15, 0.03)), "s": segment}


def equal_models(rng: Rng) -> dict[str, Any]:
    y = rng.integers(2, size=500)
    return {"y": y, **{name: guesses(rng, y, 0.2) for name in ("p", "q", "old")}}


RMSE, MAE, AUC = np.exp(1.5**2), np.exp(1.5**2 / 2), norm.cdf(1.5 / np.sqrt(2))
CASES = {
    "heavy tails, RMSE": Case(heavy_tails, {}, f"rmse<={0.999 * RMSE}"),
    "heavy tails, against a better model": Case(heavy_tails, {"against": "old"}, "rmse_diff<=0"),
    "heavy tails, 90th percentile": Case(
        heavy_tails, {}, f"q90<={0.999 * np.exp(1.5 * norm.ppf(0.9))}", "q90<=14"
    ),
    "rare disasters, with a range": Case(
        rare_disasters, {"y_range": (0, 100)}, "rmse<=3.673", "rmse<=14"
    ),
    "wild predictions, with a range": Case(wild_predictions, {"y_range": (0, 100)}, "rmse<=15"),
    "unequal groups": Case(unequal_groups, {"group": "g"}, "recall>=0.7501"),
    "unequal groups, with max_weight": Case(
        unequal_groups, {"group": "g", "max_weight": 48}, "recall>=0.7501", "recall>=0.35"
    ),
    "most errors lack a truth": Case(missing_truths(0.4, 0.95), {}, "accuracy>=0.6001"),
    "some errors lack a truth": Case(
        missing_truths(0.1, 0.3), {}, "accuracy>=0.9001", "accuracy>=0.85"
    ),
    "rare positives, recall": Case(rare_positives, {}, "recall>=0.7001", "recall>=0.45"),
    "rare positives, precision": Case(rare_positives, {}, "precision>=0.52", "precision>=0.3"),
    "rare positives, AUC": Case(
        rare_positive_scores, {}, f"auc>={AUC + 1e-4}", "auc>=0.65", most_runs=200
    ),
    "a class that may be absent": Case(
        rare_class,
        {"prediction": None, "probabilities": ["p0", "p1", "p2"]},
        "balanced_accuracy>=0.6667",
        "balanced_accuracy>=0.6",
    ),
    "slow drift": Case(
        drift([0.05, 0.1, 0.15], [500] * 3), {"time": "t"}, "accuracy>=0.9001", "accuracy>=0.8"
    ),
    "a collapse that the average hides": Case(
        drift([0.02, 0.5], [2500, 250]), {"time": "t", "by": "s"}, "accuracy>=0.9", "accuracy>=0.45"
    ),
    "one weak segment": Case(weak_segment, {"by": "s"}, "accuracy>=0.8501", "accuracy>=0.77"),
    "equal models": Case(equal_models, {"against": "old"}, "accuracy_diff>0", "accuracy_diff>-0.1"),
}
# A user who passes approximate=True gives up the guarantee. This is what that costs.
APPROXIMATE = {
    "heavy tails, RMSE": Case(heavy_tails, {}, f"rmse<={0.999 * RMSE}", f"rmse<={4 * RMSE}"),
    "heavy tails, MAE": Case(heavy_tails, {}, f"mae<={0.999 * MAE}", f"mae<={2 * MAE}"),
    "rare disasters": Case(rare_disasters, {}, "rmse<=3.673", "rmse<=14"),
    "unequal groups": Case(unequal_groups, {"group": "g"}, "recall>=0.7501", "recall>=0.35"),
}


def outcome(table: pl.DataFrame, requirement: str, options: dict[str, Any]) -> str:
    try:
        options = {"truth": "y", "prediction": "p", **options}
        return "passed" if ermlab.sign_off(table, require=requirement, **options) else "not passed"
    except ermlab.InputError:
        return "refused"


def simulate(case: Case, runs: int, **options: Any) -> dict[str, int]:
    """Count the false passes, the refusals, and the passes of the lenient limit."""
    rng, counts = np.random.default_rng(0), {"false passes": 0, "refusals": 0, "true passes": 0}
    for _ in range(runs):
        table = pl.DataFrame(case.draw(rng), nan_to_null=True)
        found = outcome(table, case.missed, case.options | options)
        counts["false passes"] += found == "passed"
        counts["refusals"] += found == "refused"
        if case.met is not None:
            counts["true passes"] += outcome(table, case.met, case.options | options) == "passed"
    return counts


def rows(cases: dict[str, Case], runs: int, **options: Any) -> Iterator[dict[str, object]]:
    n_runs = {name: min(runs, case.most_runs) for name, case in cases.items()}
    calls = (delayed(simulate)(case, n_runs[name], **options) for name, case in cases.items())
    for name, counts in zip(cases, Parallel(n_jobs=-1, return_as="generator")(calls), strict=True):
        shares = {key: f"{count / n_runs[name]:.1%}" for key, count in counts.items()}
        shares |= {} if cases[name].met else {"true passes": ""}
        yield {"case": name, "runs": f"{n_runs[name]:,}"} | shares


if __name__ == "__main__":
    n_runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print_setup("polars")
    print_table(f"Default options, δ = {DELTA}", rows(CASES, n_runs))
    print_table("With approximate=True", rows(APPROXIMATE, n_runs, approximate=True))
