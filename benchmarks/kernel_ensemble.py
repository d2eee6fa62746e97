"""The kernel ensembles beside CatBoost's defaults: accuracy, time and memory."""

import argparse
import json
import os
import resource
import time
from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_setup, print_table
from scipy.stats import gmean
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss
from sklearn.metrics import root_mean_squared_error as rmse

from ermlab import KernelEnsembleClassifier, KernelEnsembleRegressor

# The tables of each folder and task were sorted by size, and dealt in turn. Only the design half
# shaped the design. energy was dealt to the other, but it showed a flaw that was then mended.
HALVES = {
    ("mixed", "design"): "ames deliveries bike hpc_jobs churn shoppers",
    ("mixed", "unseen"): "insurance computers hotel_rates german_credit credit lending_club adult",
    ("clean", "design"): (
        "yacht energy concrete wine_quality_red kin8nm california_housing banana magic_gamma"
    ),
    ("clean", "unseen"): "mcycle airfoil abalone power_plant diamonds banknote phoneme",
}
FOLDERS = {name: folder for (folder, _), names in HALVES.items() for name in names.split()}
CLASSES = {"banknote", "banana", "phoneme", "magic_gamma", "hpc_jobs", "churn", "shoppers"}
CLASSES |= {"german_credit", "credit", "lending_club", "adult"}
RIVALS = "lightgbm", "pytabkit"  # The latter's model is RealMLP, with its tuned defaults.


def split(data: Path, name: str, seed: int) -> tuple:
    """Return X and y of a random 80% of the rows, and then of the others."""
    table = pd.read_csv(data / FOLDERS[name] / f"{name}.csv", keep_default_na=False, na_values="")
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    y = np.unique(y, return_inverse=True)[1] if name in CLASSES else y
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [int(0.8 * len(y))])
    return X.iloc[train], y[train], X.iloc[test], y[test]


def text_columns(X) -> list[str]:
    return list(X.select_dtypes(exclude="number")) if isinstance(X, pd.DataFrame) else []


def ours(name: str, seed: int, threads: int):
    make = KernelEnsembleClassifier if name in CLASSES else KernelEnsembleRegressor
    return make(random_state=seed, n_jobs=threads)


def rival(package: str, name: str, X, seed: int, threads: int):
    """Return a library's default model, which takes text columns as categories."""
    library, task = import_module(package), "Classifier" if name in CLASSES else "Regressor"
    if package == "catboost":
        options = {"thread_count": threads, "verbose": 0, "allow_writing_files": False}
        make = getattr(library, f"CatBoost{task}")
        return make(cat_features=text_columns(X), random_seed=seed, **options)
    if package == "lightgbm":
        return getattr(library, f"LGBM{task}")(random_state=seed, n_jobs=threads, verbose=-1)
    # Its default for classes aims at accuracy. These are the settings for log loss.
    options = {"val_metric_name": "cross_entropy", "use_ls": False} if name in CLASSES else {}
    make = getattr(library, f"RealMLP_TD_{task}")
    return make(random_state=seed, n_threads=threads, device="cpu", **options)


def for_rival(package: str, X, X_test) -> list:
    """Return both tables with missing text as a category and, for RealMLP, no missing numbers."""
    if not isinstance(X, pd.DataFrame):
        return [X, X_test]
    both = pd.concat([X, X_test], ignore_index=True)
    for column in text_columns(X):
        values = both[column].astype(object).fillna("").astype(str)
        both[column] = values if package == "catboost" else values.astype("category")
    if package == "pytabkit":
        both = both.fillna(X.select_dtypes("number").median())
    return [both[: len(X)], both[len(X) :]]


def error(name: str, model, X, y) -> float:
    return log_loss(y, model.predict_proba(X)) if name in CLASSES else rmse(y, model.predict(X))


def own_results(name: str, seed: int, given: argparse.Namespace) -> tuple[float, float]:
    """Return our error, and the coverage of our 90% intervals."""
    X, y, X_test, y_test = split(given.data, name, seed)
    model, coverage = ours(name, seed, given.threads).fit(X, y), np.nan
    if name not in CLASSES:
        low, high = model.predict_interval(X_test, coverage=0.9)
        coverage = np.mean((low <= y_test) & (y_test <= high))
    return error(name, model, X_test, y_test), coverage


def rival_error(package: str, name: str, seed: int, given: argparse.Namespace) -> float:
    file = given.cache and given.cache / f"{package}-{version(package)}-{name}-{seed}.json"
    if file and file.exists():
        return json.loads(file.read_text())
    X, y, X_test, y_test = split(given.data, name, seed)
    X, X_test = for_rival(package, X, X_test)
    found = error(name, rival(package, name, X, seed, given.threads).fit(X, y), X_test, y_test)
    if file:
        file.write_text(json.dumps(found))
    return found


def accuracy(names: list[str], given: argparse.Namespace) -> Iterator[dict]:
    def row(name: str, own: str, theirs: str, ratios: list[float], coverage: float) -> dict:
        titles = "ratio", *(f"{package}'s ratio" for package in given.rival)
        cells = {title: f"{ratio:.3f}" for title, ratio in zip(titles, ratios, strict=True)}
        covered = "" if np.isnan(coverage) else f"{coverage:.1%}"
        return {"table": name, "ours": own, "CatBoost": theirs, **cells, "90% cover": covered}

    seeds, ratios, coverages = range(given.splits), [], []
    for name in names:
        own, coverage = np.mean([own_results(name, seed, given) for seed in seeds], axis=0)
        theirs, *others = (
            np.mean([rival_error(package, name, seed, given) for seed in seeds])
            for package in ("catboost", *given.rival)
        )
        ratios.append(np.array([own, *others]) / theirs)
        coverages.append(coverage)
        yield row(name, f"{own:.5g}", f"{theirs:.5g}", ratios[-1], coverage)
    yield row("**geometric mean**", "", "", gmean(ratios), np.nanmean(coverages))


def seconds(call, *arguments) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def friedman(n_rows: int, seed: int = 0) -> tuple:
    return make_friedman1(n_rows, 8, noise=1, random_state=seed)


def times(data: Path | None, most_rows: int, threads: int) -> Iterator[dict]:
    X, y = friedman(2000)  # These fits load the compiled loops.
    ours("", 0, threads).fit(X, y).predict(X)
    ours("banana", 0, threads).fit(X, y > 14).predict(X)
    sizes = [n for n in (5000, 10**4, 2 * 10**4, 10**5, 10**6) if n <= most_rows]
    cases = [("Friedman 1", *friedman(n), *friedman(20_000, 1)) for n in sizes]
    cases += [(name, *split(data, name, 0)) for name in (FOLDERS if data else ())]
    for name, X, y, X_test, y_test in cases:
        own, theirs = ours(name, 0, threads), rival("catboost", name, X, 0, threads)
        rows, test_rows = for_rival("catboost", X, X_test)
        own_fit, their_fit = seconds(own.fit, X, y), seconds(theirs.fit, rows, y)
        yield {
            "table": name,
            "rows": f"{len(y):,}",
            "fit": f"{own_fit:.2f} s",
            "CatBoost": f"{their_fit:.2f} s",
            "ratio": f"{own_fit / their_fit:.2f}",
            "predict, per row": f"{seconds(own.predict, X_test) / len(y_test) * 1e6:.0f} µs",
            "error against CatBoost": (
                f"{error(name, own, X_test, y_test) / error(name, theirs, test_rows, y_test):.3f}"
            ),
        }


def memory(n_rows: int, threads: int) -> Iterator[dict]:
    model = ours("", 0, threads)
    fit = seconds(model.fit, *friedman(n_rows))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts in KiB.
    yield {
        "rows": f"{n_rows:,}",
        "fit": f"{fit:.0f} s",
        "peak of the process": f"{peak:.2f} GiB",
        "test RMSE (the noise is 1)": f"{error('', model, *friedman(20_000, 1)):.3f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", choices=["accuracy", "time", "memory"])
    parser.add_argument(
        "data", type=Path, nargs="?", help="holds clean/NAME.csv and mixed/NAME.csv, target last"
    )
    parser.add_argument("--folder", choices=["clean", "mixed"], help="run only these tables")
    parser.add_argument("--half", choices=["design", "unseen"], help="run only these tables")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--rival", choices=RIVALS, action="append", default=[], help="add a column")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the rivals' errors")
    parser.add_argument("--rows", type=int, help="the most rows: 10⁶ for time, 10⁷ for memory")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    given = parser.parse_args()
    if given.section == "accuracy" and not given.data:
        parser.error("accuracy needs the folder of tables")
    print_setup("scipy", "catboost", *given.rival)
    if given.section == "accuracy":
        for (folder, half), names in HALVES.items():
            if given.folder in (None, folder) and given.half in (None, half):
                title = f"The {half} half of {folder}/: means over {given.splits} splits"
                print_table(title, accuracy(names.split(), given))
    elif given.section == "time":
        rows = times(given.data, given.rows or 10**6, given.threads)
        print_table(f"One fit on {given.threads} threads", rows)
    else:
        print_table("Friedman 1 with 8 features", memory(given.rows or 10**7, given.threads))
