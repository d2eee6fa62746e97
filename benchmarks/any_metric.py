"""Intervals for any metric: their values, misses, widths and speed, beside the bootstrap's.

python benchmarks/any_metric.py values|proved|misses|widths|speed [--samples N] [--data FOLDER]

The test sets are drawn from simulated populations, whose true metrics are known. To save time in
`misses`, an interval takes 400 draws, and the bootstrap gets half of the test sets. `widths` uses 3
test sets each. Where ours is far wider, the made-up row decides the bound, and the bootstrap is
narrow because it ignores such rows. `speed` gives scipy.stats.bootstrap as many draws. The time of
R² grows faster than its rows, and varies threefold between runs at 10⁶.
"""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from harness import best_times, peak_bytes, print_setup, print_table
from scipy import stats
from scipy.sparse import csr_array
from scipy.special import expit, logit
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

import ermlab
from ermlab.core.labels import Classes
from ermlab.core.task import Output
from ermlab.evaluation.bounding import interval_of
from ermlab.metrics.eval_set import EvalSet, Groups
from ermlab.metrics.protocol import BoundOptions, Metric
from ermlab.metrics.registry import make_metric

DELTA = 0.025
POPULATION = 100_000
# Misses are counted with 400 draws an interval, to save time. Fewer draws only add noise.
FEW_TAIL_DRAWS = 10
Row = dict[str, object]
# From a standard normal number for each row, which the rows of a group share, a model makes the
# truths and two rivals' predictions.
Model = Callable[[np.random.Generator, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


def binary(share: float, auc: float, lost: float = 0.0, slope: float = 1.0) -> Model:
    """Normal scores as probabilities. A share of the positive rows is `lost`, and scores lowest."""

    def model(rng, shared):
        n, shift = len(shared), np.sqrt(2) * stats.norm.ppf(auc)
        truth = (rng.random(n) < share * 2 * expit(shared)).astype(int)
        sign = 2 * truth - 1
        x = shift * (truth - 0.5) + 0.5 * sign * shared + np.sqrt(0.75) * rng.normal(size=n)
        x = np.where(truth & (rng.random(n) < lost), -shift - 2, x)
        rival = 0.9 * x + 0.5 * rng.normal(size=n)
        return truth, *(expit(logit(share) + slope * max(shift, 0.1) * z) for z in (x, rival))

    return model


def classes(shares: Iterable[float], accuracy: float) -> Model:
    """Labels that are right or else random. The rival draws a third of them anew."""
    p = np.array(list(shares)) / sum(shares)

    def model(rng, shared):
        n = len(shared)
        truth = rng.choice(len(p), n, p=p)

        def labels():
            is_right = 0.6 * shared + 0.8 * rng.normal(size=n) < stats.norm.ppf(accuracy)
            return np.where(is_right, truth, (truth + rng.integers(1, len(p), n)) % len(p))

        return truth, (own := labels()), np.where(rng.random(n) < 1 / 3, labels(), own)

    return model


def numbers(law) -> Model:
    def model(rng, shared):
        truth, error = 3 * rng.normal(size=len(shared)), law.rvs(len(shared), random_state=rng)
        error = error * np.exp(shared / 4)
        return truth, truth + error, truth + 0.9 * error + 0.5 * rng.normal(size=len(shared))

    return model


# The weight of each row, from its truth and its probability.
WEIGHTS = {
    "by class": lambda rng, truth, p: np.where(truth, 1.0, 20.0),
    "by score": lambda rng, truth, p: np.where(p > 0.2, 1.0, 30.0),
    "uniform": lambda rng, truth, p: rng.uniform(0.5, 2, len(p)),
    "lognormal": lambda rng, truth, p: rng.lognormal(0, 0.8, len(p)),
}


@dataclass
class Setting:
    """A population, from which `n` rows or groups are drawn. So its true metrics are known."""

    title: str
    model: Model
    n: int
    metrics: str
    group_size: float = 1  # The mean of a geometric distribution.
    weights: str | None = None
    declares_max: bool = False

    def samples(self, n_samples: int, seed: int) -> Iterator[Callable[[Metric], list[EvalSet]]]:
        """Yield the population and then its samples, each as a function from a metric to rows."""
        rng = np.random.default_rng([seed, *self.title.encode()])
        sizes = rng.geometric(1 / self.group_size, int(POPULATION / self.group_size))
        shared = rng.normal(size=len(sizes)).repeat(sizes)
        if self.group_size > 1:  # Large groups differ from small ones.
            shared = 0.9 * shared + np.sqrt(0.19) * stats.zscore(np.log(sizes).repeat(sizes))
        columns = self.model(rng, shared)
        weights = self.weights and WEIGHTS[self.weights](rng, *columns[:2])
        most = weights.max() if self.declares_max else None
        starts = sizes.cumsum() - sizes

        def rows_of(units, metric):
            codes = np.arange(len(units)).repeat(sizes[units])
            rows = (
                np.arange(len(codes))
                + (starts[units] + sizes[units] - sizes[units].cumsum())[codes]
            )
            codes = codes if self.group_size > 1 else None
            groups = Groups.of(codes, "rows", most, weights=self.weights and weights[rows])
            truth = columns[0][rows]
            return [eval_set(metric, truth, column[rows], k, groups) for column in columns[1:]]

        k = int(columns[0].max()) + 1 if columns[0].dtype.kind == "i" else 0
        yield partial(rows_of, np.arange(len(sizes)))
        for _ in range(n_samples):
            yield partial(rows_of, rng.integers(len(sizes), size=self.n))

    def intervals(self, name: str, n_samples: int, seed: int, *, approximate: bool = True):
        """Yield the metric's true value, its interval and the rows, for each sample."""
        metric, n_models = make_metric(name.removesuffix("_diff")), 1 + name.endswith("_diff")
        samples = (rows(metric)[:n_models] for rows in self.samples(n_samples, seed))
        values = [metric.value(rows) for rows in next(samples)]
        how = BoundOptions(DELTA, approximate=approximate)
        for rows in samples:
            found = interval_of(metric, rows[0], rows[1] if rows[1:] else None, how)
            assert approximate or found.approximation is None
            yield values[0] - sum(values[1:]), (found.lower, found.upper), metric, rows


def eval_set(metric: Metric, truth, predicted, n_classes: int, groups: Groups | None) -> EvalSet:
    if metric.takes is Output.PROBABILITIES:
        predicted = np.column_stack([1 - predicted, predicted])
    elif metric.takes.is_labels and predicted.dtype.kind == "f":
        predicted = (predicted > 0.3).astype(int)
    known = Classes(tuple(range(n_classes))) if n_classes else None
    return EvalSet(
        truth=truth, predicted=predicted, n_classes=n_classes, classes=known, groups=groups
    )


def bootstrap(metric: Metric, models: list[EvalSet], n_draws: int, rng) -> tuple[float, float]:
    """Return the percentile interval from resampled units, by way of the metric's totals."""
    first, values = models[0], []
    n, weights = first.n_units, first.weights_or_ones
    units = np.arange(n) if first.groups is None else first.groups.codes
    drawn = rng.integers(n, size=(n_draws, n)) + n * np.arange(n_draws)[:, None]
    counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
    for rows in models:
        summary = metric.summary(rows)
        of_units = sum(
            csr_array((weights * x, (units, np.broadcast_to(at, units.shape))), (n, summary.size))
            for at, x in summary.terms
        )
        values.append(summary.values(np.ascontiguousarray(counts @ of_units)))
    with np.errstate(invalid="ignore"):
        found = values[0] - sum(values[1:])
    if np.isnan(found).all():
        return -np.inf, np.inf
    return tuple(np.nanquantile(found, [DELTA, 1 - DELTA], method="nearest"))


def worse_side(true: float, intervals: list[tuple[float, float]]) -> str:
    lower, upper = np.array(intervals, float).T
    return f"{max(np.mean(lower > true + 1e-12), np.mean(upper < true - 1e-12)):.1%}"


def misses(settings: list[Setting], n_samples: int, seed: int = 0) -> Iterator[Row]:
    """Yield how often the worse side misses. The bootstrap gets half of the samples."""
    rng = np.random.default_rng(seed)
    for setting in settings:
        for name in setting.metrics.split():
            ours, theirs = [], []
            with patch.object(Metric, "tail_draws", FEW_TAIL_DRAWS):
                for true, found, metric, rows in setting.intervals(name, n_samples, seed):  # noqa: B007
                    ours.append(found)
                    if len(ours) % 2:
                        theirs.append(bootstrap(metric, rows, 200, rng))
            rates = {"ermlab": worse_side(true, ours), "bootstrap": worse_side(true, theirs)}
            yield {"test set": setting.title, "metric": f"`{name}`", **rates}


def proved(n_samples: int) -> Iterator[Row]:
    for setting in PROVED:
        for name in setting.metrics.split():
            with patch.object(Metric, "tail_draws", FEW_TAIL_DRAWS):
                results = [r[:2] for r in setting.intervals(name, n_samples, 0, approximate=False)]
            missed = worse_side(results[0][0], [found for _, found in results])
            yield {"test set": setting.title, "metric": f"`{name}`", "misses": missed}


def widths(settings: list[Setting], n_samples: int = 8, seed: int = 0) -> Iterator[Row]:
    """Yield the mean width over the bootstrap's."""
    rng = np.random.default_rng(seed)
    for setting in settings:
        ratios = []
        for name in setting.metrics.split():
            pairs = [
                (np.ptp(found), np.ptp(bootstrap(metric, rows, 1000, rng)))
                for _, found, metric, rows in setting.intervals(name, n_samples, seed)
            ]
            ratios.append(f"`{name}` {np.divide(*np.sum(pairs, axis=0)):.2f}")
        yield {"test set": setting.title, "width over the bootstrap's": ", ".join(ratios)}


# The method was shaped on other settings, except for average precision on useless scores.
APPROXIMATE = [
    Setting("200 rows, AUC 0.75", binary(0.35, 0.75), 200, "auc ks precision_at_recall90 mcc"),
    Setting("120 rows, useless scores", binary(0.3, 0.5), 120, "ks average_precision"),
    Setting("10 positives", binary(0.02, 0.93), 500, "auc average_precision mcc f1_diff"),
    Setting("AUC 0.99, 3% of 60 positives lost", binary(0.3, 0.99, 0.03), 200, "auc auc_diff"),
    Setting("100 rows, too sure", binary(0.4, 0.8, slope=1.5), 100, "calibration_slope"),
    Setting("80 rows, 97% right", classes([3, 2, 1], 0.97), 80, "macro_f1 mcc macro_f1_diff"),
    Setting(
        "20 classes, 300 rows, a long tail",
        classes(np.arange(1, 21) ** -0.8, 0.7),
        300,
        "macro_f1 macro_precision balanced_accuracy",
    ),
    Setting("20 groups of 5 rows", binary(0.35, 0.8), 20, "auc auc_diff recall", group_size=5),
    Setting("40 groups, 93% right", classes([2, 1, 1], 0.93), 40, "accuracy mcc", group_size=6),
    Setting(
        "weights by class",
        binary(0.4, 0.95),
        120,
        "average_precision precision",
        weights="by class",
    ),
    Setting("weights by score", binary(0.15, 0.92), 300, "auc recall", weights="by score"),
    Setting("lognormal weights", binary(0.3, 0.85), 150, "auc f1", weights="lognormal"),
    Setting("50 groups, normal errors", numbers(stats.norm()), 50, "q90 r2", group_size=3),
    Setting("200 rows, Student t3 errors", numbers(stats.t(3)), 200, "r2"),
]
PROVED = [
    Setting("150 rows, calibrated", binary(0.3, 0.8), 150, "ece"),
    Setting("300 rows, too unsure", binary(0.3, 0.9, slope=0.3), 300, "ece recall_at_fpr10"),
    Setting("weights by score", binary(0.3, 0.8), 200, "recall", 1, "by score", True),
    Setting("uniform weights", binary(0.3, 0.9), 200, "precision", 1, "uniform", True),
]
_SCORED = "auc average_precision ks precision_at_recall90 calibration_slope mcc macro_f1"
LARGE = [
    Setting(
        "1,000 rows, 300 positive, AUC 0.8", binary(0.3, 0.8), 1000, _SCORED + " auc_diff f1_diff"
    ),
    Setting(
        "1,000 rows, 110 positive, AUC 0.8", binary(0.11, 0.8), 1000, _SCORED + " auc_diff f1_diff"
    ),
    Setting(
        "1,000 rows, 300 positive, AUC 0.97", binary(0.3, 0.97), 1000, "auc average_precision mcc"
    ),
    Setting(
        "1,000 rows, 5 classes",
        classes([3, 2, 2, 1, 1], 0.85),
        1000,
        "macro_f1 macro_precision balanced_accuracy mcc macro_f1_diff",
    ),
    Setting("400 groups of 3 rows", binary(0.3, 0.8), 400, "auc mcc recall", group_size=3),
    Setting(
        "1,000 rows, uniform weights", binary(0.3, 0.8), 1000, "auc mcc recall", weights="uniform"
    ),
]


def values(folder: Path) -> Iterator[Row]:
    """Yield measured values beside those that the tables' authors published."""
    adnex = pl.read_csv(folder / "adnex.txt", separator=" ")
    two, hpc, compas = (
        pl.read_csv(folder / f"{name}.csv") for name in ("two_class_example", "hpc_cv", "compas")
    )
    tumours = adnex["Outcome1"], adnex["pmalwo"], {}
    labels = two["truth"], two["predicted"], {}
    cases = [
        ("ADNEX", *tumours, "auc", "0.9114"),
        ("ADNEX", *tumours, "average_precision", "0.8953"),
        ("ADNEX", *tumours, "brier", "0.1326"),
        ("ADNEX", *tumours, "calibration_slope", "0.930"),
        ("two classes", *labels, "accuracy", "0.838"),
        ("two classes", *labels, sk.cohen_kappa_score, "0.675"),
        ("two classes", two["truth"], two["Class1"], {"positive": "Class1"}, "auc", "0.939"),
        ("HPC", hpc["obs"], hpc["pred"], {}, "accuracy", "0.709"),
        ("HPC", hpc["obs"], hpc["pred"], {}, "macro_precision", "0.631"),
    ]
    for race, published in (("African-American", "0.4485"), ("Caucasian", "0.2345")):
        rows = compas.filter(race=race).select("two_year_recid", "decile_score")
        cases.append((f"COMPAS, {race}", *rows, {"threshold": 5}, "fpr", published))
    for table, truth, predicted, options, metric, published in cases:
        found = ermlab.certify_predictions(truth, predicted, metric=metric, **options)
        measured = f"{found.empirical:.{len(published) - 2}f}"
        yield {"table": table, "metric": found.loss, "ermlab": measured, "published": published}


def speed(n: int = 100_000) -> Iterator[Row]:
    """Yield times, and SciPy's for as many draws, scaled up from a few."""
    rng, n_draws, few = np.random.default_rng(0), round(Metric.tail_draws / DELTA), 20
    y, p, _ = binary(0.3, 0.8)(rng, rng.normal(size=10 * n))
    labelled, amounts = (
        model(rng, rng.normal(size=10 * n))[:2]
        for model in (classes([1] * 10, 0.8), numbers(stats.norm()))
    )
    weights = rng.uniform(0.5, 2, 10 * n)

    def ks(y, p):
        return np.diff(sk.roc_curve(y, p)[:2], axis=0).max()

    def ece(y, p):
        return np.abs(np.subtract(*calibration_curve(y, p, n_bins=10, strategy="uniform"))).mean()

    def slope(y, p):
        return LogisticRegression(C=1e9).fit(logit(p)[:, None], y).coef_.item()

    def weighted_auc(y, p, w):
        return sk.roc_auc_score(y, p, sample_weight=w)

    for name, columns, peer in [
        ("macro_f1", labelled, partial(sk.f1_score, average="macro")),
        ("mcc", labelled, sk.matthews_corrcoef),
        ("balanced_accuracy", labelled, sk.balanced_accuracy_score),
        ("auc", (y, p), sk.roc_auc_score),
        ("auc", (y, p, weights), weighted_auc),
        ("average_precision", (y, p), sk.average_precision_score),
        ("ks", (y, p), ks),
        ("ece", (y, p), ece),
        ("calibration_slope", (y, p), slope),
        ("r2", amounts, sk.r2_score),
    ]:

        def certify(truth, predicted, weight=None, name=name):
            options = {"metric": name, "weight": weight, "delta": DELTA, "approximate": True}
            return ermlab.certify_predictions(truth, predicted, **options)

        part = [column[:n] for column in columns]
        large = partial(certify, *columns)
        times = best_times({"small": partial(certify, *part), "large": large}, budget=1)
        start = time.perf_counter()
        stats.bootstrap(part, peer, n_resamples=few, paired=True, method="percentile", batch=1)
        theirs = (time.perf_counter() - start) * n_draws / few
        yield {
            "metric": f"`{name}`" + ", with weights" * (len(columns) > 2),
            "10⁵ rows": f"{times['small']:.2f} s",
            "times as fast as SciPy": f"{theirs / times['small']:.0f}",
            "time for 10⁶ over 10⁵": f"{times['large'] / times['small']:.1f}",
            "memory at 10⁶": f"{peak_bytes(large) / 2**20:.0f} MiB",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = "values", "proved", "misses", "widths", "speed"
    parser.add_argument("parts", nargs="+", choices=names)
    parser.add_argument("--samples", type=int, default=1000, help="test sets for each miss rate")
    parser.add_argument("--data", type=Path, help="the folder of published predictions")
    args = parser.parse_args()
    if "values" in args.parts and args.data is None:
        parser.error("values needs --data")
    print_setup("scipy", "scikit-learn")
    parts = {
        "values": lambda: values(args.data),
        "proved": lambda: proved(args.samples),
        "misses": lambda: misses(APPROXIMATE, args.samples),
        "widths": lambda: widths(LARGE),
        "speed": speed,
    }
    for name in args.parts:
        print_table(name, parts[name]())


if __name__ == "__main__":
    main()
