"""Rows in time order: how often the band and the alarm fail, and how soon a rise is caught.

Also progressive validation: how often it fails and, with a folder of CSV files whose last column is
the target, how tight it is for a random forest.

The band is checked after each of the first 100 rows and then after every 20th, against the average
chance of an error given the rows before. A run fails if any check does. The delays of an alarm are
those of the runs with no alarm before the rise.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from harness import print_setup, print_table
from scipy.stats import beta
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from splits import audit_split

import ermlab
from ermlab import bounds

DELTA = 0.05
N_RUNS, N_ROWS = 1000, 2000
CHECKS = np.append(np.arange(1, 100), np.arange(100, N_ROWS + 1, 20))
TABLES = ["banana", "phoneme", "magic_gamma"]
N_SPLITS = 5

Row = dict[str, object]
# The chance of an error in each run, from the row's number, the last loss and the errors so far.
Process = Callable[[int, np.ndarray, np.ndarray], np.ndarray | float]

FOR_THE_BAND: dict[str, Process] = {
    "independent, 0.1": lambda i, last, errors: 0.1,
    "bursts: 0.95 after an error, else 0.005": lambda i, last, errors: np.where(last, 0.95, 0.005),
    "each error makes the next likelier (Pólya's urn)": lambda i, last, errors: (
        (errors + 1) / (i + 2)
    ),
    "0.5 while unlucky, else 0.02": lambda i, last, errors: np.where(errors > 0.1 * i, 0.5, 0.02),
    "seasons from 0.02 to 0.38": lambda i, last, errors: 0.2 + 0.18 * np.sin(i / 100),
}
# In these the chance is never above the limit, so every alarm is false.
FOR_THE_ALARM: dict[str, tuple[float, Process]] = {
    "independent, at the limit": (0.1, lambda i, last, errors: 0.1),
    "at the limit after an error, else 0.05": (
        0.9,
        lambda i, last, errors: np.where(last, 0.9, 0.05),
    ),
    "at the limit while unlucky, else 0.01": (
        0.1,
        lambda i, last, errors: np.where(errors >= 0.08 * i, 0.1, 0.01),
    ),
}


def simulate(process: Process, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the losses of each run, and their expectations given the rows before."""
    rng = np.random.default_rng(0)
    losses, chances = np.zeros((2, n_rows, N_RUNS))
    last, errors = np.zeros((2, N_RUNS))
    for i in range(n_rows):
        chances[i] = process(i, last, errors)
        last = losses[i] = rng.random(N_RUNS) < chances[i]
        errors = errors + last
    return losses.T, chances.T


def band() -> Iterator[Row]:
    for name, process in FOR_THE_BAND.items():
        losses, chances = simulate(process, N_ROWS)
        true = chances.cumsum(axis=1)[:, CHECKS - 1] / CHECKS
        found = np.array([bounds.running_mean_bounds(run, CHECKS, delta=DELTA) for run in losses])
        k = losses.cumsum(axis=1)[:, CHECKS - 1]
        binomial = np.nan_to_num(beta.ppf(1 - DELTA, k + 1, CHECKS - k), nan=1)
        margins = [np.mean(upper[:, -1] - k[:, -1] / N_ROWS) for upper in (found[:, 1], binomial)]
        yield {
            "chance of an error": name,
            "lower fails": f"{(found[:, 0] > true).any(axis=1).mean():.1%}",
            "upper fails": f"{(found[:, 1] < true).any(axis=1).mean():.1%}",
            "binomial upper fails": f"{(binomial < true).any(axis=1).mean():.1%}",
            "last margin over the binomial's": f"{margins[0] / margins[1]:.1f}×",
        }


def false_alarms() -> Iterator[Row]:
    for name, (limit, process) in FOR_THE_ALARM.items():
        losses, _ = simulate(process, 10_000)
        row: Row = {"chance of an error": name, "limit": limit}
        for rows_a_time in (1, 50):
            times = np.arange(10_000) // rows_a_time
            raised = [bounds.first_alarm(z, limit, times=times, delta=DELTA) for z in losses]
            row[f"{rows_a_time} at a time"] = f"{np.mean([at is not None for at in raised]):.1%}"
        yield row


def delays() -> Iterator[Row]:
    for rise, rows_a_time in ((0.2, 1), (0.2, 50), (0.15, 1), (0.3, 1)):
        losses, _ = simulate(lambda i, last, errors, rise=rise: rise if i >= 5000 else 0.1, 10_000)
        times = np.arange(10_000) // rows_a_time
        raised = [bounds.first_alarm(z, 0.1, times=times, delta=DELTA) for z in losses]
        waited = np.array([np.inf if at is None else at - 4999 for at in raised])
        median, most = np.quantile(waited[waited > 0], [0.5, 0.9], method="higher")
        yield {
            "rise to": rise,
            "rows at a time": rows_a_time,
            "alarm before the rise": f"{np.mean(waited <= 0):.1%}",
            "median rows after it": f"{median:,.0f}",
            "90% within": f"{most:,.0f}",
        }


def progressive_validity() -> Iterator[Row]:
    """A full tree on one feature with 50 values, where the risk is a finite sum."""
    values = np.arange(50)[:, None]
    chance_of_1 = np.where(values[:, 0] % 2, 0.85, 0.15)
    for n in (60, 600):
        found = []
        for seed in range(N_RUNS // 2):
            rng = np.random.default_rng(seed)
            x = rng.integers(50, size=n)
            y = (rng.random(n) < chance_of_1[x]).astype(int)
            model, certificate = ermlab.certify_training(
                DecisionTreeClassifier(), values[x], y, delta=DELTA, random_state=seed
            )
            risks = [np.abs(refit.predict(values) - chance_of_1).mean() for refit in model.refits]
            found.append((certificate.upper, model.weights @ risks))
        upper, risk = np.transpose(found)
        yield {
            "rows": n,
            "fails": f"{np.mean(upper < risk):.1%}",
            "mean bound": f"{upper.mean():.3f}",
            "mean risk": f"{risk.mean():.3f}",
        }


def forest(path: Path, most_rows: int | None) -> Row:
    found = []
    for seed in range(N_SPLITS):
        split = audit_split(path, seed)
        rows = np.random.default_rng(seed).permutation(len(split.train.y))[:most_rows]
        X, y, learner = split.train.X[rows], split.train.y[rows], RandomForestClassifier()
        model, certificate = ermlab.certify_training(learner, X, y, delta=DELTA, random_state=seed)
        plain = learner.set_params(random_state=seed).fit(X, y)
        errors = [np.mean(m.predict(split.X_test) != split.test.y) for m in (model, plain)]
        found.append((certificate.upper, *errors))
    upper, returned, on_all_rows = np.transpose(found)
    return {
        "table": path.stem,
        "rows": f"{len(y):,}",
        "bound": f"{upper.mean():.4f}",
        "test error of the predictor": f"{returned.mean():.4f}",
        "of one forest on all rows": f"{on_all_rows.mean():.4f}",
        "bound over that": f"{upper.mean() / on_all_rows.mean():.2f}",
        "by split": f"{min(upper / on_all_rows):.2f} to {max(upper / on_all_rows):.2f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    arguments = parser.parse_args()
    print_setup("scikit-learn")
    print_table("Runs in which a side of the band is ever wrong", band())
    print_table("Runs of 10,000 rows with a false alarm", false_alarms())
    print_table("A rise after 5,000 rows at the limit of 0.1", delays())
    print_table("Progressive validation of a tree", progressive_validity())
    if arguments.folder:
        paths = [arguments.folder / f"{name}.csv" for name in TABLES]
        rows = (forest(path, most_rows) for most_rows in (None, 2000) for path in paths)
        print_table("Progressive validation of a random forest", rows)
