"""How often an interval from cross-validation misses the mean true metric of the folds' models.

Each sample is dealt into folds and bounded as in an audit with `folds`. The truth is measured on
fresh rows. Beside it stand the t interval over the folds' values, and the percentile bootstrap of
the pooled predictions over rows or groups.

Unstable learners miss most, and on noise least squares is one. There it is also near a constant, so
folds with evenly spread classes agree, and the t interval collapses.
"""

import argparse
from dataclasses import replace

import numpy as np
from harness import print_table
from scipy import stats
from scipy.spatial import KDTree
from sklearn.tree import DecisionTreeRegressor

from ermlab.evaluation.bounding import interval_of
from ermlab.metrics.eval_set import EvalSet, Groups
from ermlab.metrics.protocol import BoundOptions
from ermlab.metrics.registry import make_metric
from ermlab.workflows.auditing.folds import deal

DELTA, N_FOLDS, N_ROWS, N_GROUPS, N_FRESH, N_RESAMPLES = 0.025, 5, 200, 60, 3000, 400


def least_squares(X, y):
    weights = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y, rcond=None)[0]
    return lambda X: X @ weights[:-1] + weights[-1]


def nearest_neighbour(X, y):
    tree = KDTree(X)
    return lambda X: y[tree.query(X)[1]]


def full_tree(X, y):
    return DecisionTreeRegressor(random_state=0).fit(X, y).predict


LEARNERS = {"least squares": least_squares, "full tree": full_tree, "1-NN": nearest_neighbour}
EXTREMES = "least squares", "1-NN"  # The most and the least stable.
# The learner, the signal's strength, whether rows come in groups, and the metrics.
CASES = [
    *((name, 1.5, g, ("accuracy", "auc")) for name in EXTREMES for g in (False, True)),
    ("full tree", 1.5, False, ("accuracy",)),
    *((name, 0.0, False, ("accuracy", "auc")) for name in EXTREMES),
    *((name, 1.5, g, ("rmse",)) for name in EXTREMES for g in (False, True)),
]


def sample(rng, n_units, signal, has_groups, is_regression):
    """Return rows with 4 inputs. A group has 1 to 6, which share half of all variance."""
    units = np.arange(n_units).repeat(rng.integers(1, 7, n_units) if has_groups else 1)
    shared, own = rng.normal(size=(n_units, 5))[units], rng.normal(size=(len(units), 5))
    *inputs, noise = ((shared + own) / 2**0.5).T
    y = signal * (inputs[0] + inputs[1] / 2) + 1.5 * noise
    return np.transpose(inputs), y if is_regression else (y > 0.5).astype(int), units


def rows_for(name, y, scores, **more):
    predicted = (scores > 0.5).astype(int) if name == "accuracy" else scores
    return EvalSet(truth=y, predicted=predicted, n_classes=2 * (name != "rmse"), **more)


def intervals(rng, metric, rows, units):
    found = interval_of(metric, rows, None, BoundOptions(DELTA, approximate=True))
    pooled = replace(rows, folds=None, groups=None)
    values = [metric.value(pooled.take(np.flatnonzero(rows.folds == k))) for k in range(N_FOLDS)]
    margin = stats.t.isf(DELTA, N_FOLDS - 1) * np.std(values, ddof=1) / N_FOLDS**0.5
    summary, n = metric.summary(pooled), units.max() + 1
    totals = np.zeros((n, summary.size))
    for at, amounts in summary.terms:
        np.add.at(totals, (units, at), amounts)
    resampled = summary.values(rng.multinomial(n, np.full(n, 1 / n), N_RESAMPLES) @ totals)
    return [
        (found.lower, found.upper),
        (np.mean(values) - margin, np.mean(values) + margin),
        np.quantile(resampled, [DELTA, 1 - DELTA]),
    ]


def trial(rng, learner, signal, has_groups, names):
    """Yield each metric's three intervals, less the truth."""
    kind = signal, has_groups, names == ("rmse",)
    X, y, units = sample(rng, N_GROUPS if has_groups else N_ROWS, *kind)
    X_fresh, y_fresh, _ = sample(rng, N_FRESH, signal, False, kind[2])
    folds = deal(units, np.zeros(len(y)) if kind[2] else y, N_FOLDS)
    scores, on_fresh = np.empty(len(y)), []
    for k in range(N_FOLDS):
        predict = LEARNERS[learner](X[folds != k], y[folds != k].astype(float))
        scores[folds == k] = predict(X[folds == k])
        on_fresh.append(predict(X_fresh))
    for name in names:
        metric, power = make_metric(name), 2 if name == "rmse" else 1
        truths = [metric.value(rows_for(name, y_fresh, fresh)) ** power for fresh in on_fresh]
        rows = rows_for(name, y, scores, folds=folds, groups=Groups(units) if has_groups else None)
        yield np.array(intervals(rng, metric, rows, units)) - np.mean(truths) ** (1 / power)


def table(n_samples):
    for seed, (learner, signal, has_groups, names) in enumerate(CASES):
        rng = np.random.default_rng(seed)
        ends = [list(trial(rng, learner, signal, has_groups, names)) for _ in range(n_samples)]
        for name, (lower, upper) in zip(names, np.transpose(ends, (1, 3, 2, 0)), strict=True):
            misses = (lower > 0).mean(axis=1), (upper < 0).mean(axis=1)
            flattering, harsh = misses[::-1] if name == "rmse" else misses
            cells = (
                f"{100 * a:.1f}, {100 * b:.1f}" for a, b in zip(flattering, harsh, strict=True)
            )
            widths = (upper - lower).mean(axis=1)
            yield {
                "learner": learner + ", on noise" * (signal == 0),
                "units": "groups" if has_groups else "rows",
                "metric": name,
                **dict(zip(("ermlab", "t over folds", "bootstrap"), cells, strict=True)),
                "width over the bootstrap's": f"{widths[0] / widths[2]:.2f}",
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=400, help="for each row of the table")
    print_table("Misses in percent: too good, too bad", table(parser.parse_args().samples))
