"""Boosted twins and histogram ensembles on real tables: CSV files with the target last.

Figures are means over five random 80/20 splits, with the audit's preprocessing. The twin is fitted
on float32 inputs, and compared with its base fitted on float64 ones. A training row is missed if
the network's output is not its snapped label; rows that contradict each other are counted apart.
The single histogram has the best of 40 widths on the test rows. The MLP gets standardized data, and
is timed once, on the first split.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import best_times, print_setup, print_table
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale
from splits import audit_split

import ermlab
from ermlab.workflows.auditing.split import Split

TABLES = ["power_plant", "kin8nm", "california_housing", "concrete"]
SEEDS = range(5)


def splits(path: Path) -> list[Split]:
    return [audit_split(path, seed, "regression") for seed in SEEDS]


def twin_network(split: Split, fit_in: str = "float32") -> ermlab.ReluNetwork:
    twin = ermlab.InterpolatingRegressor(HistGradientBoostingRegressor(random_state=0))
    twin.fit(split.train.X.astype(fit_in), split.train.y)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Rounding to float32")  # Its cost is what is measured.
        return ermlab.to_network(twin, dtype="float32")


def boosted_twin(name: str, parts: list[Split]) -> dict[str, object]:
    errors, wrong, contradicting = [], 0, 0
    for split in parts:
        net = twin_network(split)
        X, y = split.train.X, split.train.y
        groups = np.unique(X.astype(np.float32), axis=0, return_inverse=True)[1]
        first_label = y[np.unique(groups, return_index=True)[1]]
        disputed = np.isin(groups, groups[y != first_label[groups]])
        wrong += np.count_nonzero((net.predict(X) != net.snap(y)) & ~disputed)
        contradicting += np.count_nonzero(disputed)
        base = HistGradientBoostingRegressor(random_state=0).fit(X, y)
        models = base, net, twin_network(split, "float64")
        errors.append([rmse(split.test.y, model.predict(split.X_test)) for model in models])
    base, ours, unrounded = np.transpose(errors)
    return {
        "table": name,
        "training rows missed": wrong,
        "contradicting rows": contradicting,
        "base RMSE": f"{base.mean():.4g}",
        "network RMSE": f"{ours.mean():.4g}",
        "change": f"{ours.mean() / base.mean() - 1:+.2%}",
        "worst split": f"{(ours / base).max() - 1:+.2%}",
        "change if fitted in float64": f"{unrounded.mean() / base.mean() - 1:+.2%}",
    }


def against_gradient_descent(name: str, split: Split) -> dict[str, object]:
    ours = best_times({"twin": partial(twin_network, split)})["twin"]
    X, y = scale(split.train.X), scale(split.train.y)
    mlp = MLPRegressor(hidden_layer_sizes=(256, 256), n_iter_no_change=200, random_state=0)
    start = time.perf_counter()
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        mlp.fit(X, y)
    theirs = time.perf_counter() - start
    return {
        "table": name,
        "fit and compile": f"{ours:.2f} s",
        f"MLP, {mlp.n_iter_} epochs": f"{theirs:.0f} s",
        "ratio": f"{theirs / ours:.0f}×",
        "MLP's training RMSE": f"{rmse(y, mlp.predict(X)) * split.train.y.std():.4g}",
    }


def ensemble(name: str, parts: list[Split]) -> dict[str, object]:
    def error(model: object) -> float:
        fits = ((model.fit(s.train.X, s.train.y), s) for s in parts)
        return np.mean([rmse(s.y_test, fitted.predict(s.X_test)) for fitted, s in fits])

    single = min(error(ermlab.HistogramRegressor(width=2 / k)) for k in range(1, 41))
    start = time.perf_counter()
    averaged = error(ermlab.HistogramEnsembleRegressor(random_state=0))
    return {
        "table": name,
        "best single RMSE": f"{single:.4g}",
        "ensemble RMSE": f"{averaged:.4g}",
        "change": f"{averaged / single - 1:+.1%}",
        "fit": f"{(time.perf_counter() - start) / len(parts):.1f} s",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    arguments = parser.parse_args()
    data = {name: splits(arguments.folder / f"{name}.csv") for name in arguments.tables}
    print_setup("scikit-learn")
    print_table(
        "The good boosted twin as a float32 network", map(boosted_twin, data, data.values())
    )
    print_table("The histogram ensemble", map(ensemble, data, data.values()))
    firsts = (parts[0] for parts in data.values())
    print_table("Against gradient descent", map(against_gradient_descent, data, firsts))
