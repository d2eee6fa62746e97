"""A default audit of a random forest beside five-fold cross-validation, each as a whole process.

python benchmarks/audit_speed.py FOLDER [ROWS]

The folder holds CSV files with the target last. Those with at least ROWS × 0.95 rows are cut to a
random ROWS of them, 4,500 by default.

The audit's own work is a nearly fixed cost, so the ratio is highest where the forest is quick to
fit, as on tables of classes.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
from harness import best_times, print_setup, print_table

CROSS_VALIDATE = """
import sys
import pandas as pd
from sklearn import ensemble
from sklearn.model_selection import cross_validate

table, kind = pd.read_csv("t.csv"), sys.argv[1]
X, y = pd.get_dummies(table.iloc[:, :-1]), table.iloc[:, -1]
scores = cross_validate(getattr(ensemble, kind)(), X, y, cv=5)["test_score"]
open("score", "w").write(str(scores.mean()))
"""


def compare(table: pl.DataFrame, folder: Path) -> dict[str, object]:
    table.write_csv(folder / "t.csv")
    has_classes = table.to_series(-1).n_unique() <= 10
    kind = f"RandomForest{'Classifier' if has_classes else 'Regressor'}"
    audit = [sys.executable, "-m", "ermlab", "audit", "t.csv", "--target", table.columns[-1]]
    audit += ["--model", f"sklearn.ensemble:{kind}", "--out", "out"]
    commands = {
        "peer": [sys.executable, "-c", CROSS_VALIDATE, kind],
        "bare": [*audit, "--no-rivals", "--no-twins"],
        "audit": audit,
    }
    run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    times = best_times({name: partial(run, command) for name, command in commands.items()}, 25)
    report = json.loads((folder / "out" / "report.json").read_text())
    assert all(network["passed"] for network in report["networks"].values())
    found, theirs = (
        report["metrics"]["accuracy" if has_classes else "r2"],
        (folder / "score").read_text(),
    )
    assert abs(found["empirical"] - float(theirs)) < 0.1
    return {
        "accuracy or R²": f"{found['empirical']:.3f}",
        "cross-validated": f"{float(theirs):.3f}",
        "cross_validate": f"{times['peer']:.1f} s",
        "audit": f"{times['audit']:.1f} s",
        "ratio": f"{times['audit'] / times['peer']:.1f}",
        "without rivals and twins": f"{times['bare'] / times['peer']:.1f}",
    }


def rows(tables: Path, n_rows: int) -> Iterator[dict[str, object]]:
    for path in sorted(tables.glob("*.csv")):
        table = pl.read_csv(path, infer_schema_length=None)
        if len(table) >= 0.95 * n_rows:
            with tempfile.TemporaryDirectory() as folder:
                sample = table.sample(min(n_rows, len(table)), shuffle=True, seed=0)
                yield {"table": path.stem} | compare(sample, Path(folder))


if __name__ == "__main__":
    size = int(sys.argv[2]) if sys.argv[2:] else 4500
    print_setup("scikit-learn")
    print_table(f"An audit of {size:,} rows", rows(Path(sys.argv[1]), size))
