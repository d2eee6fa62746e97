"""Certificates with no held-out rows, on real tables: CSV files with the target last.

An illustration only: the whole file's ranges stand in for declared ones.

Figures are shares of the largest loss: MSE/4 with labels in [−1, 1], or the error rate. So 1 is
vacuous.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from harness import print_setup, print_table
from splits import audit_split

import ermlab

TABLES = ["power_plant", "california_housing", "kin8nm", "banana", "phoneme"]
KERNEL_METHODS = "pac_bayes", "rademacher", "covering", "stability", "best"


def measure(path: Path) -> dict[str, object]:
    split = audit_split(path, 0)
    train, X_all = split.train, np.vstack([split.train.X, split.X_test])
    options = {"domain": (X_all.min(axis=0), X_all.max(axis=0)), "loss": "zero_one"}
    kernel, histogram = ermlab.TikhonovClassifier(), ermlab.HistogramClassifier()
    if train.task.is_regression:
        y_all = np.append(train.y, split.test.y)
        options |= {"y_range": (y_all.min(), y_all.max()), "loss": "squared"}
        kernel, histogram = ermlab.TikhonovRegressor(), ermlab.HistogramRegressor()

    row: dict[str, object] = {"table": path.stem, "rows": f"{len(train.y):,}"}
    for method in ("occam", *KERNEL_METHODS):
        start, estimator = time.perf_counter(), histogram if method == "occam" else kernel
        model, certificate = ermlab.certify_training(
            estimator, train.X, train.y, method=method, random_state=0, **options
        )
        row[method] = f"{certificate.upper / certificate.max_loss:.4f}"
    seconds = time.perf_counter() - start
    del options["domain"]
    held_out = ermlab.certify(model, split.X_test, split.test.y, **options)
    return row | {
        "best constant": f"{certificate.baseline / certificate.max_loss:.4f}",
        "test loss of best": f"{held_out.empirical / held_out.max_loss:.4f}",
        "time of best": f"{seconds:.0f} s",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    arguments = parser.parse_args()
    print_setup("scipy")
    paths = (arguments.folder / f"{name}.csv" for name in arguments.tables)
    print_table("Upper bounds at δ = 0.05, as shares of the largest loss", map(measure, paths))
