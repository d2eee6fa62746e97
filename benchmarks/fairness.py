"""Gaps and ratios between segments: their values, and the misses and margins of their bounds.

The exact bounds' misses are the most over a grid of true rates, summed over all outcomes of small
segments. Their margins are for 1,000 to 100,000 rows. The lower margin is the wider one, since both
orders of the pair share δ. The other bounds are simulated, on two segments of 500 rows.
"""

import argparse
import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_table
from scipy import stats

import ermlab
from ermlab.evaluation.bins import round_edges
from ermlab.evaluation.gap_bounds import bound_gap
from ermlab.metrics.eval_set import EvalSet, Groups
from ermlab.metrics.protocol import BoundOptions
from ermlab.metrics.registry import make_metric

DELTA = 0.025
Z = stats.norm.isf(DELTA)
Row = dict[str, object]


def selected(k: int, n: int) -> EvalSet:
    predicted = (np.arange(n) < k).astype(int)
    return EvalSet(truth=predicted, predicted=predicted, n_classes=2)


def rate_bounds(kind: str, ones: tuple[int, ...], sizes: tuple[int, ...]) -> tuple[float, float]:
    segments = list(map(selected, ones, sizes))
    found = bound_gap(kind, make_metric("selection_rate"), segments, BoundOptions(DELTA)).interval
    return found.lower, found.upper


def values(folder: Path) -> Iterator[Row]:
    """Compare with fairlearn on ProPublica's COMPAS table."""
    from fairlearn import metrics as peer
    from sklearn.metrics import accuracy_score, precision_score

    table = pd.read_csv(folder / "compas.csv")
    functions = {
        "selection_rate": peer.selection_rate,
        "recall": peer.true_positive_rate,
        "fpr": peer.false_positive_rate,
        "accuracy": accuracy_score,
        "precision": precision_score,
    }
    names = [f"{name}_{kind}" for name in functions for kind in ("gap", "ratio")]
    columns = {"truth": "two_year_recid", "prediction": "decile_score", "threshold": 5}
    for by, weight in [("race", None), ("sex", None), ("race", "age")]:
        ours = ermlab.sign_off(table, metrics=names, by=by, weight=weight, **columns)
        weights = {name: {"sample_weight": table[weight]} for name in functions} if weight else None
        frame = peer.MetricFrame(
            metrics=functions,
            y_true=table.two_year_recid,
            y_pred=(table.decile_score >= 5).astype(int),
            sensitive_features=table[by],
            sample_params=weights,
        )
        theirs = np.column_stack([frame.difference(), frame.ratio()]).ravel()
        off = np.abs([ours.metrics[name].empirical for name in names] - theirs).max()
        fpr = {e.segment: e.certificate.empirical for e in ours.entries if e.metric == "fpr"}
        rates = (f"{fpr[s]:.2%} {s}" for s in ("African-American", "Caucasian") if s in fpr)
        yield {"by": by, "weight": weight, "off by": f"{off:.1e}", "fpr": ", ".join(rates)}


def enumerated() -> Iterator[Row]:
    """Sum the probability of every outcome at which a bound misses, over a grid of true rates."""
    for sizes, kind in itertools.product([(12, 20), (4, 60), (4, 5, 6)], ["gap", "ratio"]):
        outcomes = np.array(list(itertools.product(*(range(n + 1) for n in sizes))))
        lower, upper = np.array([rate_bounds(kind, tuple(ones), sizes) for ones in outcomes]).T
        grid = np.linspace(0.002, 0.998, 151 if len(sizes) == 2 else 31)
        rates = np.array(list(itertools.product(grid, repeat=len(sizes))))
        chances = math.prod(
            stats.binom.pmf(np.arange(n + 1), n, rates[:, [j]])[:, outcomes[:, j]]
            for j, n in enumerate(sizes)
        )
        true = (np.ptp(rates, axis=1) if kind == "gap" else rates.min(1) / rates.max(1))[:, None]
        misses = [(chances * missed).sum(axis=1).max() for missed in (lower > true, upper < true)]
        yield {"rows": sizes, "of": kind, "lower": f"{misses[0]:.2%}", "upper": f"{misses[1]:.2%}"}


def margins() -> Iterator[Row]:
    """Divide the margins of a gap between two rates by Wald's."""
    for n, share in itertools.product([1000, 10_000, 100_000], [0.5, 0.1]):
        sizes, ratios = (round(n * share), round(n * (1 - share))), []
        for p, q in itertools.permutations([0.1, 0.3, 0.5, 0.7, 0.9], 2):
            lower, upper = rate_bounds("gap", (round(p * sizes[0]), round(q * sizes[1])), sizes)
            wald = Z * math.sqrt(p * (1 - p) / sizes[0] + q * (1 - q) / sizes[1])
            ratios.append([(upper - abs(p - q)) / wald, (abs(p - q) - lower) / wald])
        upper, lower = (f"{side.min():.2f} to {side.max():.2f}" for side in np.array(ratios).T)
        yield {"rows": sizes, "upper margin": upper, "lower margin": lower}


def segment(rng: np.random.Generator, name: str, n: int, level: float) -> EvalSet:
    """Return rows whose true metric is `level`."""
    if name == "auc":
        truth = (rng.random(n) < 0.3).astype(int)
        scores = rng.normal(size=n) + truth * math.sqrt(2) * stats.norm.ppf(level)
        return EvalSet(truth=truth, predicted=scores, n_classes=2)
    if name == "mae":
        return EvalSet(truth=np.zeros(n), predicted=rng.beta(1, 1 / level - 1, n))
    groups, chance = None, np.full(n, level)
    if name == "weighted rate":
        groups = Groups.of(None, "rows", 3, weights=rng.uniform(1, 3, n))
    if name == "rate in groups":
        groups = Groups.of(np.arange(n) // 4, "rows", None)
        chance = rng.beta(3 * level, 3 * (1 - level), n // 4).repeat(4)
    predicted = (rng.random(n) < chance).astype(int)
    return EvalSet(truth=predicted, predicted=predicted, n_classes=2, groups=groups)


def simulated(samples: int) -> Iterator[Row]:
    """Count the misses of gaps that are built from the segments' own intervals."""
    rng = np.random.default_rng(0)
    cases = [
        ("mae", 500, (0.3, 0.2), [False, True]),
        ("weighted rate", 500, (0.6, 0.4), [False, True]),
        ("weighted rate", 40, (0.95, 0.95, 0.95), [True]),
        ("rate in groups", 500, (0.6, 0.4), [False, True]),
        ("auc", 150, (0.95, 0.8), [True]),
    ]
    for name, n, levels, approximates in cases:
        metric = make_metric(name if name in ("auc", "mae") else "selection_rate", y_range=(0, 1))
        for approximate in approximates:
            found, how = [], BoundOptions(DELTA, approximate=approximate)
            for _ in range(samples):
                segments = [segment(rng, name, n, level) for level in levels]
                interval = bound_gap("gap", metric, segments, how).interval
                own = list(map(metric.value, segments))
                found.append([interval.lower, interval.upper, np.ptp(own), own[0] - own[1]])
            lower, upper, measured, difference = np.array(found).T
            yield {
                "metric": name,
                "segments": f"{len(levels)} of {n} rows",
                "bound": "approximate" if approximate else "proved",
                "lower misses": f"{np.mean(lower > np.ptp(levels)):.1%}",
                "upper misses": f"{np.mean(upper < np.ptp(levels)):.1%}",
                "upper margin": f"{np.mean(upper - measured) / (Z * difference.std()):.2f}",
            }


def binned(samples: int) -> Iterator[Row]:
    """Count the misses of a rate's bounds in bins that are cut from the same rows."""
    rng = np.random.default_rng(0)
    integrals = {  # Of the rate, over a uniform column. The step lies next to an edge.
        "slope": lambda x: x**2 / 2,
        "step": lambda x: np.maximum(x - 0.47, 0),
    }
    for (name, integral), n in itertools.product(integrals.items(), [60, 1000]):
        found = []
        for _ in range(samples):
            x = rng.random(n)
            y = rng.random(n) < (x if name == "slope" else x > 0.47)
            edges = np.array([0, *round_edges(x), 1])
            counts = np.histogram(x[y], edges)[0], np.histogram(x, edges)[0]
            found += zip(range(4), *counts, np.diff(integral(edges)) / np.diff(edges), strict=False)
        position, k, size, true = np.array(found).T
        true = true.clip(0, 1)
        tails = stats.binom.sf(k - 1, size, true), stats.binom.cdf(k, size, true)
        worst = max((tail[position == j] < DELTA).mean() for tail in tails for j in range(4))
        yield {"rate": name, "rows": n, "most misses of a bin and side": f"{worst:.1%}"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with compas.csv")
    parser.add_argument("--samples", type=int, default=300)
    arguments = parser.parse_args()
    if arguments.data:
        print_table("Ten gaps and ratios beside fairlearn's", values(arguments.data))
    print_table("The most that an exact bound misses", enumerated())
    print_table("Margins over Wald's", margins())
    print_table("Other gaps", simulated(arguments.samples))
    print_table("Bins", binned(40 * arguments.samples))
