"""How often the curves' bands, the calibration plot and a threshold's rates miss the truth.

python benchmarks/curves.py one_class|coverage|speed [--draws N]

`one_class` checks the band on one class's rate at all thresholds. A curve's band joins two such
bands, and so is conservative. In `coverage`, a threshold's column is the worst of ten bounds, some
of them exact, so noise lifts it above δ. The calibration plot has one δ for all its bins.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from harness import best_times, print_setup, print_table
from scipy import special, stats

import ermlab
from ermlab.bounds import bands
from ermlab.core.arrays import Floats
from ermlab.evaluation.calibration_bins import Calibration
from ermlab.evaluation.curves import RECALLS, Curves
from ermlab.metrics.eval_set import EvalSet, Groups
from ermlab.metrics.protocol import BoundOptions

DELTA = 0.025


@dataclass(frozen=True)
class Population:
    """Normal scores, `gap` apart, rounded to `n_levels` values. A negative row has the `weight`."""

    n: int
    share: float
    gap: float
    n_levels: int = 2000
    weight: float = 1.0
    has_fixed_counts: bool = False

    def levels(self) -> tuple[Floats, Floats]:
        """Return the calibrated probabilities that occur, and each class's chance of each."""
        edges = np.linspace(-4, 4 + self.gap, self.n_levels + 1)
        middles = (edges[1:] + edges[:-1]) / 2
        chances = stats.norm.pdf(middles, [[0], [self.gap]])
        chances /= chances.sum(axis=1, keepdims=True)
        return special.expit(
            np.log(self.masses[1] * chances[1] / self.masses[0] / chances[0])
        ), chances

    @property
    def masses(self) -> Floats:
        return np.array([self.weight * (1 - self.share), self.share])

    def draw(self, rng: np.random.Generator, scores: Floats, chances: Floats) -> EvalSet:
        n_positive = rng.binomial(self.n, self.share)
        n_positive = round(self.n * self.share) if self.has_fixed_counts else n_positive
        sizes = self.n - n_positive, n_positive
        y = np.repeat([0, 1], sizes)
        p = np.concatenate(
            [rng.choice(scores, n, p=c) for n, c in zip(sizes, chances, strict=True)]
        )
        groups = Groups.of(None, "rows", None, weights=np.where(y, 1, self.weight))
        return EvalSet(truth=y, predicted=p, n_classes=2, groups=groups)


POPULATIONS = {
    "100 rows": Population(100, 0.5, 1.5),
    "2,000 rows": Population(2000, 0.3, 1.5),
    "5,000 rows, 1% positive": Population(5000, 0.01, 2),
    "500 rows, AUC 0.998": Population(500, 0.5, 4),
    "2,000 rows, 10 distinct scores": Population(2000, 0.3, 1.5, n_levels=10),
    "2,000 rows, 1 in 100 negatives kept": Population(2000, 0.2, 2, weight=100),
    "the same, with fixed class sizes": Population(2000, 0.2, 2, weight=100, has_fixed_counts=True),
}


def one_class(draws: int) -> Iterator[dict[str, object]]:
    """The band on one class's rate is cheap to check, so it gets 40 times the draws."""
    rng = np.random.default_rng(0)
    for n in (10, 50, 1000, 10_000):
        upper = bands.band_upper(np.arange(n), n, DELTA)
        missed = [(np.sort(rng.random(n)) > upper).any() for _ in range(40 * draws)]
        yield {"rows": f"{n:,}", "misses": f"{np.mean(missed):.2%}"}


def coverage(draws: int) -> Iterator[dict[str, object]]:
    for name, population in POPULATIONS.items():
        rng, (scores, chances) = np.random.default_rng(0), population.levels()
        samples = (population.draw(rng, scores, chances) for _ in range(draws))
        found = [_misses(rows, population, scores, chances) for rows in samples]
        worst = {key: np.mean([one[key] for one in found], axis=0).max() for key in found[0]}
        yield {"sample": name} | {key: f"{share:.1%}" for key, share in worst.items()}


def _misses(
    rows: EvalSet, population: Population, scores: Floats, chances: Floats
) -> dict[str, list[bool]]:
    """Return, for each thing that is bounded, whether each of its bounds misses anywhere."""
    fpr, recall = chances[:, ::-1].cumsum(axis=1)[:, ::-1].clip(max=1)
    fp, tp = population.masses[:, None] * [fpr, recall]
    tn, fn = population.masses[:, None] - [fp, tp]
    cell = RECALLS[1:-1].searchsorted(recall)
    curves = Curves.of(rows, None, in_order=False)
    assert curves is not None
    misses = {}
    for key, true, (lower, upper) in [
        ("ROC band", fpr, np.array(curves.roc_band(DELTA))[:, cell]),
        ("precision–recall band", tp / (tp + fp), np.array(curves.precision_band(DELTA))[:, cell]),
    ]:
        misses[key] = [(true < lower).any(), (true > upper).any()]

    cut, found = ermlab.choose_threshold(
        rows.truth, rows.predicted, recall=0.7, weight=rows.weights, delta=DELTA
    )
    at = scores.searchsorted(cut)
    tp, fp, fn, tn = tp[at], fp[at], fn[at], tn[at]
    rates = {
        "recall": recall[at],
        "specificity": 1 - fpr[at],
        "precision": tp / (tp + fp),
        "npv": tn / (tn + fn),
        "selection_rate": (tp + fp) / (tp + fp + fn + tn),
    }
    misses["a threshold's worst rate"] = [
        missed
        for key, true in rates.items()
        for missed in (true < found.rates[key].lower, true > found.rates[key].upper)
    ]
    misses["calibration, any bin"] = [_calibration_misses(rows, population, scores, chances)]
    return misses


def _calibration_misses(
    rows: EvalSet, population: Population, scores: Floats, chances: Floats
) -> bool:
    both = replace(rows, predicted=np.column_stack([1 - rows.predicted, rows.predicted]))
    found = Calibration.of(both, BoundOptions(DELTA), include_rows=True)
    assert found is not None
    edges = np.outer(10.0 ** np.arange(-4, 0), [1, 2, 5]).ravel()
    edges = edges if found.is_logarithmic else np.arange(1, 10) / 10
    negative, positive = (
        np.bincount(edges.searchsorted(scores), mass * own)
        for mass, own in zip(population.masses, chances, strict=True)
    )
    at = edges.searchsorted([b.predicted for b in found.bins])
    true = positive[at] / (positive[at] + negative[at])
    return any(not b.lower <= rate <= b.upper for b, rate in zip(found.bins, true, strict=True))


def speed(draws: int) -> Iterator[dict[str, object]]:
    for n in (10**4, 10**5, 10**6):
        population = Population(n, 0.3, 1.5)
        rows = population.draw(np.random.default_rng(0), *population.levels())

        def both_bands(rows: EvalSet = rows) -> object:
            bands._local_level.cache_clear()
            curves = Curves.of(rows, None, in_order=False)
            return curves and (curves.roc_band(DELTA), curves.precision_band(DELTA))

        yield {"rows": f"{n:,}", "both bands": f"{best_times({'': both_bands})['']:.2f} s"}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (one_class, coverage, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--draws", type=int, default=400)
    arguments = parser.parse_args()
    print_setup("scipy")
    for name in arguments.parts:
        print_table(name, parts[name](arguments.draws))
