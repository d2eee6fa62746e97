"""Bounds on metrics: how often they miss, how wide they are and how fast, beside their peers.

python benchmarks/metric_bounds.py validity|rmse|auc|threshold|speed [--draws N] [--data FOLDER ...]

In `validity` the rows are sorted, and all draws get the same seed. In `rmse`, the named tables
resample gradient boosting's cross-validated errors. `auc` uses normal scores, and `threshold`
calibrated, uniform ones.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_times, print_setup, print_table
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

import ermlab
from ermlab import bounds
from ermlab.metrics.errors import RootMeanSquaredError
from ermlab.metrics.eval_set import EvalSet
from ermlab.metrics.protocol import BoundOptions
from ermlab.tables.dataset import Roles, read_dataset
from ermlab.tables.readers import read_table
from ermlab.workflows.auditing.split import split_at_random

DELTA = 0.025
# Each table's target, where that is not its last column.
TABLES = {
    "power_plant": None,
    "kin8nm": None,
    "california_housing": None,
    "diamonds": None,
    "insurance": None,
    "credit": "Assets",
}
LAWS = {"normal": stats.norm(), "Student t3": stats.t(3), "lognormal": stats.lognorm(1)}
Row = dict[str, object]
Misses = tuple[bool, bool]  # Of the lower bound, and of the upper.

certify = partial(ermlab.certify_predictions, delta=DELTA, random_state=42)


def missed(found: ermlab.Certificate, for_lower: float, for_upper: float) -> Misses:
    return found.lower > for_lower, found.upper < for_upper


def without_largest(population: np.ndarray, share: float) -> float:
    """Return the mean of a sorted population, apart from a share at its end."""
    return population[: round(len(population) * (1 - share))].mean()


def binormal(rng: np.random.Generator, positives: int, negatives: int, auc: float) -> tuple:
    """Return labels and normal scores of this AUC, sorted by label and then by score."""
    shift = np.sqrt(2) * stats.norm.ppf(auc)
    scores = np.sort(rng.normal(size=negatives)), np.sort(rng.normal(shift, size=positives))
    return np.repeat([0, 1], [negatives, positives]), np.concatenate(scores)


def cases() -> dict[str, Callable[[np.random.Generator], Misses]]:
    """Return trials on sorted rows, which all get the same seed."""
    grid = (np.arange(200_000) + 0.5) / 200_000
    heavy, tied = stats.lognorm.ppf(grid, 1.2), stats.poisson.ppf(grid, 0.5)

    def of_errors(
        population: np.ndarray, metric: str, power: int, rng: np.random.Generator
    ) -> Misses:
        found = certify(np.sort(rng.choice(population, 70)), np.zeros(70), metric=metric)
        means = (without_largest(population**power, share) for share in (0, found.trim))
        return missed(found, *(mean ** (1 / power) for mean in means))

    def percentile(rng: np.random.Generator) -> Misses:
        found = certify(np.sort(rng.choice(tied, 70)), np.zeros(70), metric="q90")
        return missed(found, *[np.quantile(tied, 0.9)] * 2)

    def r2(rng: np.random.Generator) -> Misses:
        errors = np.sort(rng.choice(heavy, 200))
        predicted = rng.normal(0, 20, 200)
        found = certify(predicted + errors, predicted, metric="r2")
        return missed(found, *[1 - np.mean(heavy**2) / (400 + heavy.var())] * 2)

    def difference(rng: np.random.Generator) -> Misses:
        first, second = rng.choice(heavy, (2, 70))  # Equally good.
        found = ermlab.compare_predictions(np.zeros(70), first, second, metric="rmse", delta=DELTA)
        return missed(found, 0, 0)

    def rate(metric: str, truth: float, size: int, rng: np.random.Generator) -> Misses:
        y = np.sort(rng.random(50) < 0.1).repeat(size)  # Five positive rows or groups.
        called = (rng.random(50) < np.where(y[::size], 0.6, 0.1)).repeat(size)
        groups = np.arange(len(y)) // size if size > 1 else None
        return missed(certify(y, called, metric=metric, groups=groups), truth, truth)

    def auc(rng: np.random.Generator) -> Misses:
        return missed(certify(*binormal(rng, 5, 45, 0.8), metric="auc"), 0.8, 0.8)

    def threshold(name: str, rng: np.random.Generator) -> Misses:
        scores = np.sort(rng.integers(1, 21, 600)) / 20  # Tied, and calibrated.
        chosen, found = ermlab.choose_threshold(
            rng.random(600) < scores, scores, delta=DELTA, **{name: 0.7}
        )
        levels = np.arange(1, 21) / 20
        above = levels >= chosen
        truths = {
            "recall": levels[above].sum() / levels.sum(),
            "specificity": (1 - levels[~above]).sum() / (1 - levels).sum(),
            "precision": levels[above].mean(),
        }
        return missed(found, truths[name], truths[name])

    return {
        "RMSE (upper: trimmed), heavy tails": partial(of_errors, heavy, "rmse", 2),
        "MAE (upper: trimmed), ties": partial(of_errors, tied, "mae", 1),
        "q90, ties": percentile,
        "difference in RMSE (approximate), heavy tails": difference,
        "recall, 5 positives": partial(rate, "recall", 0.6, 1),
        "F1, 5 positives": partial(rate, "f1", 0.48, 1),
        "balanced accuracy, 5 positives": partial(rate, "balanced_accuracy", 0.75, 1),
        **{
            f"threshold for {name}, ties": partial(threshold, name)
            for name in ("recall", "specificity", "precision")
        },
        "precision over groups": partial(rate, "precision", 0.4, 3),
        "R² (approximate), heavy tails": r2,
        "AUC, 5 positives": auc,
    }


def validity(draws: int, _: list[Path]) -> Iterator[Row]:
    for name, trial in cases().items():
        rng = np.random.default_rng(0)
        low, high = np.mean([trial(rng) for _ in range(draws)], axis=0)
        yield {
            "bound": name,
            "draws": draws,
            "lower misses": f"{low:.2%}",
            "upper misses": f"{high:.2%}",
        }


def real_errors(path: Path, target: str | None) -> np.ndarray:
    """Return the cross-validated errors of gradient boosting."""
    table = read_table(path)
    data = read_dataset(table, Roles(target or table.names[-1], "regression"), least_rows=10)
    train = split_at_random(data, np.random.default_rng(0), share=0.2).train
    order = np.random.default_rng(0).permutation(len(train.y))
    X, y = train.X[order], train.y[order]
    return cross_val_predict(HistGradientBoostingRegressor(random_state=0), X, y, cv=3) - y


def populations(folders: list[Path]) -> Iterator[tuple[str, Callable[..., np.ndarray], float]]:
    """Yield a name, a way to draw errors, and their true RMSE."""
    rng = np.random.default_rng(0)
    for name, law in LAWS.items():
        yield name, partial(law.rvs, random_state=rng), np.sqrt(law.moment(2))
    for name, target in TABLES.items():
        for path in filter(Path.exists, (folder / f"{name}.csv" for folder in folders)):
            errors = real_errors(path, target)
            label = f"{name} ({target})" if target else name
            yield label, partial(rng.choice, errors), np.sqrt(np.mean(errors**2))


def rmse(draws: int, folders: list[Path]) -> Iterator[Row]:
    """Judge the approximate interval and the percentile bootstrap by the true, untrimmed RMSE."""
    rng = np.random.default_rng(1)
    for name, draw, truth in populations(folders):
        for n in (70, 400, 2000):
            results = []
            for _ in range(n_draws := min(draws, 1_000_000 // n)):
                errors = draw(size=n)
                rows, squares = EvalSet(truth=errors, predicted=np.zeros(n)), errors**2
                ours = RootMeanSquaredError().bounds(rows, BoundOptions(DELTA))
                resampled = squares[rng.integers(n, size=(999, n))].mean(axis=1)
                peer = np.sqrt(np.quantile(resampled, [DELTA, 1 - DELTA]))
                results.append((np.sqrt(squares.mean()), ours.lower, ours.upper, *peer))
            value, lower, upper, peer_lower, peer_upper = np.transpose(results)
            ratio = np.median((upper - value) / (peer_upper - value))
            yield {
                "errors": name,
                "rows": f"{n:,}",
                "draws": f"{n_draws:,}",
                "our upper misses": f"{np.mean(upper < truth):.1%}",
                "the bootstrap's": f"{np.mean(peer_upper < truth):.1%}",
                "our lower misses": f"{np.mean(lower > truth):.1%}",
                "the bootstrap's lower": f"{np.mean(peer_lower > truth):.1%}",
                "upper margin over the bootstrap's (median)": f"{ratio:.2f}",
            }


def delong_lower(y: np.ndarray, scores: np.ndarray) -> float:
    positive, negative = np.sort(scores[y == 1]), np.sort(scores[y == 0])
    wins = negative.searchsorted(positive) / len(negative)
    losses = positive.searchsorted(negative) / len(positive)
    error = np.sqrt(wins.var(ddof=1) / len(wins) + losses.var(ddof=1) / len(losses))
    return wins.mean() - stats.norm.isf(DELTA) * error


def auc(draws: int, _: list[Path]) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for positives, negatives, truth in ((300, 700, 0.78), (500, 9500, 0.8)):
        samples = [binormal(rng, positives, negatives, truth) for _ in range(2000)]
        peers = np.array([delong_lower(*sample) for sample in samples])
        ours = [certify(*sample, metric="auc") for sample in samples[:draws]]
        values, lowers = np.transpose([(found.empirical, found.lower) for found in ours])
        peer = peers[: len(ours)]
        seeds = [certify(*samples[0], metric="auc", random_state=seed).lower for seed in range(10)]
        yield {
            "positives, negatives": f"{positives:,}, {negatives:,}",
            "margin over DeLong's": f"{np.sum(values - lowers) / np.sum(values - peer):.2f}",
            "range over 10 seeds, of the margin": f"{np.ptp(seeds) / (values[0] - lowers[0]):.1%}",
            "our misses": f"{np.sum(lowers > truth)} of {len(ours)}",
            "DeLong's misses": f"{np.mean(peers > truth):.1%} of {len(peers):,}",
        }


def threshold(draws: int, _: list[Path]) -> Iterator[Row]:
    """Guarantee a recall of 0.8, with calibrated scores that are uniform on [0, 1]."""
    from mapie.risk_control import BinaryClassificationController  # Only this part needs it.

    rng = np.random.default_rng(0)
    for n in (200, 2000):
        results = []
        for _ in range(draws):
            scores = rng.random(n)
            y = (rng.random(n) < scores).astype(int)
            peer = BinaryClassificationController(
                lambda X: np.column_stack([1 - X[:, 0], X[:, 0]]), "recall", 0.8, 1 - DELTA
            ).calibrate(scores[:, None], y)
            ours = ermlab.choose_threshold(y, scores, recall=0.8, delta=DELTA)[0]
            results.append((ours, max(peer.valid_predict_params, default=0)))
        means, misses = np.mean(results, axis=0), np.mean(1 - np.square(results) < 0.8, axis=0)
        yield {
            "rows": f"{n:,}",
            "draws": draws,
            "our threshold": f"{means[0]:.3f}",
            "MAPIE's highest": f"{means[1]:.3f}",
            "our misses": f"{misses[0]:.1%}",
            "MAPIE's misses": f"{misses[1]:.1%}",
        }


def speed(_: int, __: list[Path]) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    y, scores = binormal(rng, 300_000, 700_000, 0.8)
    start = time.perf_counter()
    found = certify(y, scores, metric="auc")
    ours = time.perf_counter() - start
    rows = rng.integers(len(y), size=len(y))
    resample = best_times({"one": lambda: roc_auc_score(y[rows], scores[rows])})["one"]
    assert np.isclose(found.empirical, roc_auc_score(y, scores))
    yield {
        "what": "1,000 resamples (one, times 1,000) over AUC's bounds, 10⁶ rows",
        "ratio": f"{1000 * resample / ours:.0f}",
    }

    losses = rng.beta(0.5, 5, 10**6)
    times = best_times(
        {
            "ours": lambda: bounds.mean_upper(losses, method="gaffke"),
            "sort": lambda: np.sort(losses),
        }
    )
    yield {
        "what": "Gaffke's bound over a sort, 10⁶ losses",
        "ratio": f"{times['ours'] / times['sort']:.1f}",
    }

    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame({"y": y[::1000], "p": scores[::1000]}).write_csv(Path(folder, "t.csv"))
        flags = "-m ermlab certify t.csv --truth y --prediction p --threshold 0.6 --metric recall"
        commands = {"ours": flags.split(), "imports": ["-c", "import polars, scipy.special, typer"]}
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        times = best_times(
            {name: partial(run, [sys.executable, *words]) for name, words in commands.items()}
        )
    yield {
        "what": "ermlab certify over importing polars, scipy.special and typer",
        "ratio": f"{times['ours'] / times['imports']:.1f}",
    }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (validity, rmse, auc, threshold, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--data", type=Path, nargs="+", default=[], help="folders of tables")
    arguments = parser.parse_args()
    print_setup("scipy", "scikit-learn", *["mapie"] * ("threshold" in arguments.parts))
    for name in arguments.parts:
        print_table(name, parts[name](arguments.draws, arguments.data))
