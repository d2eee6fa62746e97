"""Time and peak memory of `ermlab audit` on large CSV files, each in a process of its own.

python benchmarks/audit.py [numbers|mixed]...

Each size runs once, with the twins, no model of the user's, and the loops compiled. `numbers` has
20 columns of numbers. `mixed` has ten classes, text, dates and missing values, and its largest size
is sampled by the audit.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_setup, print_table

SIZES = 10**4, 10**5, 10**6
N_FEATURES = 20
NOISE = 0.3

# The command, with a clock around the checks of the test.
TIMED = """
import pathlib, time
from ermlab.__main__ import main
from ermlab.workflows.auditing import workflow

def timed(rows, check=workflow.run_checks):
    start = time.perf_counter()
    found = check(rows)
    pathlib.Path("seconds").write_text(str(time.perf_counter() - start))
    return found

workflow.run_checks = timed
main()
"""


def numbers(n_rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, N_FEATURES))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + NOISE * rng.normal(size=n_rows)
    return pl.DataFrame(X).with_columns(y=y)


def mixed(n_rows: int) -> pl.DataFrame:
    """Four columns of text, one of dates and five with gaps, and ten classes."""
    table = numbers(n_rows)
    words, date, gappy = pl.col(table.columns[3:7]), pl.col("column_7"), pl.col(table.columns[8:13])
    return table.with_columns(
        (words * 3).round().cast(int).cast(str) + "th kind",
        ((date * 1e7 + 1.7e9).cast(int) * 1000).cast(pl.Datetime("ms")),
        pl.when(gappy < 2).then(gappy),
        y="class " + (10 * (pl.col("y").rank("ordinal") - 1) // n_rows).cast(str),
    )


def run(table: pl.DataFrame) -> tuple[float, float, float, dict]:
    """Return the seconds in all and for the checks, GiB, and the report."""
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(Path(folder, "t.csv"))
        flags = ["audit", "t.csv", "--target", "y", "--seed", "0", "--out", "out"]
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-c", TIMED, *flags], cwd=folder, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        assert status == 0
        report = json.loads(Path(folder, "out/report.json").read_text())
        checks = float(Path(folder, "seconds").read_text())
    return seconds, checks, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20), report


def rows() -> Iterator[dict[str, object]]:
    for make in (numbers, mixed):
        if sys.argv[1:] and make.__name__ not in sys.argv:
            continue
        run(make(500))  # Compiles the loops.
        before = None
        for n_rows in SIZES:
            seconds, checks, gib, report = run(make(n_rows))
            models = report["models"]
            assert models["good"]["train_loss"] == models["bad"]["train_loss"] == 0
            assert models["good_boosted"]["upper"] < models["constant"]["lower"]
            assert not any(finding["severity"] == "serious" for finding in report["findings"])
            yield {
                "table": make.__name__,
                "rows": f"{n_rows:,}",
                "inputs": len(report["data"]["inputs"]),
                "rows used": f"{report['data']['rows']:,}",
                "time": f"{seconds:.0f} s",
                "over the row above": "" if before is None else f"{seconds / before:.1f}×",
                "the checks add": f"{checks / (seconds - checks):.1%}",
                "peak memory": f"{gib:.2f} GiB",
            }
            before = seconds


if __name__ == "__main__":
    print_setup("polars")
    print_table("ermlab audit on 20 columns and a target", rows())
