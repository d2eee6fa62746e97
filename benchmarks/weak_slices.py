"""How often weak slices are found, how often one is false, and what the search costs.

Half the columns are normal, and half have 3 or 10 categories. A planted slice counts as found if a
reported one lies at least half within it.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_times, print_setup, print_table

import ermlab
from ermlab.slices.search import Runs, search
from ermlab.slices.stability import Weighting, input_shifts
from ermlab.tables.columns import Column

N_ROWS, DELTA = 2000, 0.025
LETTERS = np.array(list("abcdefghij"), object)
SLICES = {
    "category": lambda c: c["c0"] == "a",
    "upper tail": lambda c: c["x0"] > 1.2816,
    "inner range": lambda c: (c["x0"] > 0) & (c["x0"] < 0.2533),
    "pair": lambda c: (c["c1"] == "a") & (c["x0"] > 0.5244),
}


def draw_columns(rng: np.random.Generator, n_columns: int, n: int = N_ROWS) -> dict:
    """Return normal columns, and as many of text, with 10 and 3 categories by turns."""
    columns = {f"x{j}": rng.normal(size=n) for j in range(n_columns // 2)}
    return columns | {
        f"c{j}": rng.choice(LETTERS[: 3 if j % 2 else 10], n) for j in range(n_columns // 2)
    }


def typed(columns: dict) -> list[Column]:
    return [Column(k, "text" if v.dtype == object else "number", v) for k, v in columns.items()]


def power(samples: int) -> Iterator[dict]:
    """A slice counts as found if one that is reported lies at least half within it."""
    for n_columns in (4, 10, 30):
        rng, hits = np.random.default_rng(n_columns), {}
        for _ in range(samples):
            columns = draw_columns(rng, n_columns)
            runs = list(map(Runs.of, typed(columns)))
            for rate in (0.02, 0.05, 0.1, 0.2):
                for name, holds in [*SLICES.items(), ("none: any reported", None)]:
                    weak = np.zeros(N_ROWS, bool) if holds is None else holds(columns)
                    errors = rng.random(N_ROWS) < rate * (1 + 2 * weak)
                    found = search(runs, errors, DELTA, lambda runs: True)
                    is_hit = any(holds is None or weak[s.rows()].mean() >= 0.5 for s in found)
                    hits.setdefault(rate, {}).setdefault(name, []).append(is_hit)
        for rate, by_name in hits.items():
            shares = {name: f"{np.mean(found):.1%}" for name, found in by_name.items()}
            yield {"columns": n_columns, "base rate": f"{rate:.0%}", **shares}


def false_slices(samples: int) -> Iterator[dict]:
    """Run whole sign-offs, on errors that no column says anything about."""
    rng, n = np.random.default_rng(1), N_ROWS
    for case in ("heavy tails", "groups", "weights"):
        n_false = 0
        for _ in range(samples):
            table, options = draw_columns(rng, 6), {"metrics": "accuracy"}
            y, rate = rng.integers(2, size=n), 0.1
            if case == "groups":
                ids = rng.integers(300, size=n)
                table = {name: values[ids] for name, values in table.items()} | {"g": ids}
                rate, options["group"] = rng.beta(0.3, 1.2, 300)[ids], "g"
            if case == "weights":  # Where x0 is high, rows with an error were sampled more often.
                is_high = table["x0"] > 1
                rate, options["weight"] = np.where(is_high, 0.25, 0.1), "w"
            wrong = rng.random(n) < rate
            if case == "weights":
                table["w"] = np.where(is_high & wrong, 1 / 3, 1)
            table |= {"y": y, "p": y ^ wrong}
            if case == "heavy tails":
                table["y"], options["metrics"] = y + rng.standard_t(1.5, n), "q50"
            frame = pl.DataFrame({name: values.tolist() for name, values in table.items()})
            result = ermlab.sign_off(frame, truth="y", prediction="p", delta=DELTA, **options)
            n_false += bool(result.slices.found)
        yield {"case": case, "any reported": f"{n_false / samples:.1%}"}


def false_shifts(samples: int) -> Iterator[dict]:
    rng = np.random.default_rng(2)
    for sizes in ((200, 50), (2000, 100), (2000, 2000)):
        for spread in (0, 1):
            n_false = 0
            for _ in range(samples):
                pairs = zip(*(typed(draw_columns(rng, 6, n)) for n in sizes), strict=True)
                sides = (Weighting(rng.lognormal(0, spread, n)) for n in sizes)
                n_false += any(s.psi > s.chance for s in input_shifts(pairs, *sides, DELTA))
            weights = "lognormal" if spread else "none"
            yield {"rows": sizes, "weights": weights, "beyond chance": f"{n_false / samples:.1%}"}


def cost(folder: Path | None) -> Iterator[dict]:
    rng, runs = np.random.default_rng(3), {}
    for n, n_columns in ((2000, 10), (2000, 200), (100_000, 20), (1_000_000, 10)):
        table, y = draw_columns(rng, n_columns, n), rng.integers(2, size=n)
        table |= {"y": y, "p": y ^ (rng.random(n) < np.where(table["c0"] == "a", 0.3, 0.1))}
        frame = pl.DataFrame({name: values.tolist() for name, values in table.items()})
        options = {"truth": "y", "prediction": "p", "metrics": "accuracy"}
        runs[f"sign-off, {n:,} × {n_columns}"] = partial(ermlab.sign_off, frame, **options)
        if n_columns == 10 and n == N_ROWS:
            runs["audit, 2,000 × 10"] = partial(ermlab.audit, frame, target="y")
    for path in sorted(folder.glob("*.csv"))[:3] if folder else ():
        target = pl.read_csv(path, n_rows=1).columns[-1]
        runs[f"audit, {path.stem}"] = partial(ermlab.audit, path, target=target)
    for name, run in runs.items():
        times = best_times({"with": run, "without": partial(run, slices=False)})
        added = f"{times['with'] / times['without'] - 1:.0%}"
        yield {"run": name, **{k: f"{t:.3f} s" for k, t in times.items()}, "added": added}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["power", "false", "time"])
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--data", type=Path, help="CSV files with the target last, to time audits")
    given = parser.parse_args()
    print_setup()
    if "power" in given.parts:
        print_table("A tenth of 2,000 rows with three times the error rate", power(given.samples))
    if "false" in given.parts:
        print_table("Sign-offs with no weak slice", false_slices(given.samples))
        print_table("Two tables from one distribution", false_shifts(given.samples))
    if "time" in given.parts:
        print_table("Time", cost(given.data))


if __name__ == "__main__":
    main()
