"""Fit times of histograms beside other libraries' binned means, with the answers compared.

The rows are uniform float64, with width and domain given, n_jobs=-1, and validation included. For
each number of features, the second grid is the rate-optimal one. Peers get contiguous columns,
prepared off the clock. polars uses all cores; boost-histogram's mean storage and fast-histogram
have no threads. Compilation is timed apart.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import boost_histogram
import fast_histogram
import numpy as np
import polars as pl
from harness import best_times, peak_bytes, print_setup, print_table
from scipy.stats import binned_statistic_dd

from ermlab import HistogramRegressor, InflatedHistogramRegressor

# Features and cells per feature: a coarse grid, and the rate-optimal one for n = 10⁷ and α = 1.
GRIDS = [(2, 16), (2, 56), (4, 8), (4, 18), (8, 4), (8, 8)]
THREADS = os.cpu_count() or 1

FIRST_FIT = """
import time, numpy as np
from ermlab import {kind} as Model
X = np.random.default_rng(0).random((1000, 2))
start = time.perf_counter()
Model(width=0.1, domain=(0, 1)).fit(X, X[:, 0].copy())
print(time.perf_counter() - start)
"""


class Problem:
    """Uniform rows. Each peer gets them in the layout it likes best, prepared off the clock."""

    def __init__(self, n: int, d: int, k: int) -> None:
        rng = np.random.default_rng(0)
        self.d, self.k = d, k
        self.X, self.y = rng.random((n, d)), rng.random(n)
        self.columns = [np.ascontiguousarray(column) for column in self.X.T]
        self.frame = pl.DataFrame({"y": self.y, **{f"x{j}": c for j, c in enumerate(self.columns)}})
        self.options = {"width": 2 / k, "domain": (0, 1), "n_jobs": -1}

    def ermlab(self) -> HistogramRegressor:
        return HistogramRegressor(**self.options).fit(self.X, self.y)

    def inflated(self, radius: float) -> InflatedHistogramRegressor:
        return InflatedHistogramRegressor(**self.options, spike_radius=radius).fit(self.X, self.y)

    def boost(self) -> np.ndarray:
        axis = boost_histogram.axis.Regular(self.k, 0, 1, underflow=False, overflow=False)
        means = boost_histogram.Histogram(*[axis] * self.d, storage=boost_histogram.storage.Mean())
        return means.fill(*self.columns, sample=self.y).values()

    def fast(self) -> np.ndarray:
        if self.d == 2:
            count = partial(fast_histogram.histogram2d, *self.columns)
        else:
            count = partial(fast_histogram.histogramdd, self.columns)
        count = partial(count, bins=self.k, range=[(0, 1)] * self.d)
        return count(weights=self.y) / np.maximum(count(), 1)

    def polars(self) -> pl.DataFrame:
        digits = [(pl.col(f"x{j}") * self.k).cast(pl.Int32) for j in range(self.d)]
        cell = sum(digit * self.k**power for power, digit in enumerate(reversed(digits)))
        return self.frame.lazy().group_by(cell=cell).agg(pl.col("y").mean()).collect()

    def scipy(self) -> np.ndarray:
        return binned_statistic_dd(self.X, self.y, bins=self.k, range=[(0, 1)] * self.d).statistic

    def stream(self) -> None:
        """Read X and y once, on all cores."""
        parts = [*np.array_split(self.X.ravel(), THREADS), *np.array_split(self.y, THREADS)]
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(np.max, parts))

    def ours(self) -> dict[str, Callable[[], object]]:
        return {"ours": self.ermlab, "read": self.stream}

    def close_peers(self) -> dict[str, Callable[[], object]]:
        return {"boost-histogram": self.boost, "fast-histogram": self.fast, "polars": self.polars}

    def compare_answers(self, *, quick: bool = False) -> None:
        rows = self.X[:100_000]
        cells = np.ravel_multi_index((rows * self.k).astype(int).T, [self.k] * self.d)
        groups, from_polars = self.polars(), np.zeros(self.k**self.d)
        from_polars[groups["cell"]] = groups["y"]
        ours = self.ermlab().predict(rows)
        for means in (self.boost(), self.fast(), from_polars, *([] if quick else [self.scipy()])):
            np.testing.assert_allclose(ours, means.ravel()[cells], rtol=1e-9)
        for radius in () if quick else (0, 0.1):
            np.testing.assert_array_equal(self.inflated(radius).predict(rows), self.y[:100_000])


def measure(n: int, d: int, k: int) -> tuple[dict[str, object], dict[str, object]]:
    """Return a row on the plain histogram, and one on the inflated histogram."""
    problem = Problem(n, d, k)
    problem.compare_answers()
    inflated: dict[str, Callable[[], object]] = {
        "radius 0": partial(problem.inflated, 0),
        "radius > 0": partial(problem.inflated, 0.1),
    }
    peers = {**problem.close_peers(), "scipy": problem.scipy}
    times = best_times({**problem.ours(), **peers, **inflated})

    spiked: dict[str, object] = {"d": d, "k": k}
    for name, fit in inflated.items():
        spiked[name] = f"{times[name]:.2f} s"
        spiked[f"scipy ({name})"] = f"{times['scipy'] / times[name]:.1f}×"
        spiked[f"memory ({name})"] = (
            f"{peak_bytes(fit) / (problem.X.nbytes + problem.y.nbytes):.2f}"
        )
    return plain_row(problem, times, peers), spiked


def measure_quickly(n: int, d: int, k: int) -> dict[str, object]:
    """Return a row on the plain histogram, beside only the peers that come close."""
    problem = Problem(n, d, k)
    problem.compare_answers(quick=True)
    peers = problem.close_peers()
    return plain_row(problem, best_times({**problem.ours(), **peers}, budget=1), peers)


def plain_row(problem: Problem, times: dict[str, float], peers: Iterable[str]) -> dict[str, object]:
    row: dict[str, object] = {"d": problem.d, "k": problem.k, "fit": f"{times['ours']:.3f} s"}
    row |= {name: f"{times[name] / times['ours']:.1f}×" for name in peers}
    return row | {"streaming reads": f"{times['ours'] / times['read']:.1f}"}


def compilation(kind: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", FIRST_FIT.format(kind=kind)]
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        cold, warm = (float(subprocess.check_output(command, env=environment)) for _ in range(2))
    return {"estimator": kind, "first ever": f"{cold:.1f} s", "from the cache": f"{warm:.1f} s"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**7)
    parser.add_argument("--quick", action="store_true", help="only the first table, without SciPy")
    arguments = parser.parse_args()
    n_rows, title = (
        arguments.rows,
        "HistogramRegressor.fit, and each peer's time as a multiple of it",
    )
    print_setup("scipy", "boost-histogram", "fast-histogram", "polars")
    if arguments.quick:
        print_table(title, (measure_quickly(n_rows, d, k) for d, k in GRIDS))
        sys.exit()
    plain_rows, inflated_rows = zip(*(measure(n_rows, d, k) for d, k in GRIDS), strict=True)
    print_table(title, plain_rows)
    print_table("InflatedHistogramRegressor.fit; memory as a multiple of X and y", inflated_rows)
    kinds = ["HistogramRegressor", "InflatedHistogramRegressor"]
    print_table("Compilation: a first fit of 1,000 rows in a new process", map(compilation, kinds))
