"""How often `diagnose` names the known regime of seven models, at 4,000 rows."""

import argparse
from collections import Counter

from harness import print_setup, print_table
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import ermlab

PROBLEMS = [
    ermlab.RegressionProblem(n_features=2),
    ermlab.RegressionProblem(n_features=3, inputs="skewed", noise=0.2),
    ermlab.RegressionProblem(
        n_features=4, inputs="manifold", manifold_dimension=2, smoothness=0.5, noise=0.2
    ),
    ermlab.ClassificationProblem(n_features=2, flip=0.05),
]


class RootNeighbours(BaseEstimator):
    """The √n nearest neighbours."""

    def __init__(self, kind: type) -> None:
        self.kind = kind

    def fit(self, X: object, y: list) -> "RootNeighbours":
        self.model_ = self.kind(round(len(y) ** 0.5)).fit(X, y)
        return self

    def predict(self, X: object) -> object:
        return self.model_.predict(X)


def models(classifies: bool) -> dict[str, tuple[str, object]]:
    """Return each model's regime, and the model."""
    twin = ermlab.InflatedHistogramClassifier if classifies else ermlab.InflatedHistogramRegressor
    kernel = ermlab.TikhonovClassifier if classifies else ermlab.TikhonovRegressor
    neighbours = KNeighborsClassifier if classifies else KNeighborsRegressor
    return {
        "good twin": ("benign", twin()),
        "√n neighbours": ("benign", RootNeighbours(neighbours)),
        "one neighbour": ("tempered", neighbours(1)),
        "full tree": (
            "tempered",
            (DecisionTreeClassifier if classifies else DecisionTreeRegressor)(),
        ),
        "bad twin": ("catastrophic", twin(fidelity=-1)),
        "ridgeless Laplace": (
            "tempered",
            kernel(regularization=0, kernel="laplace", gamma=1, rank="full"),
        ),
        "ridgeless Gaussian": (
            "catastrophic",
            kernel(regularization=0, kernel="gaussian", gamma=50, rank="full"),
        ),
    }


def run(name: str, problem: object, seed: int) -> str:
    regime, model = models(isinstance(problem, ermlab.ClassificationProblem))[name]
    found = ermlab.diagnose(model, *problem.sample(4000, seed), random_state=seed).regime
    return "right" if found == regime else "inconclusive" if found == "inconclusive" else "wrong"


def measure(name: str, seeds: int) -> dict[str, object]:
    """A kernel's fits are slow, so its seeds are shared among the problems."""
    runs = [(k, seed) for k in range(len(PROBLEMS)) for seed in range(seeds)]
    if name.startswith("ridgeless"):
        runs = [(seed % len(PROBLEMS), seed) for seed in range(seeds)]
    results = Parallel(-1)(delayed(run)(name, PROBLEMS[k], 200 + seed) for k, seed in runs)
    counts = Counter(results)
    missed = Counter(
        k + 1 for (k, _), result in zip(runs, results, strict=True) if result != "right"
    )
    return (
        {"model": name, "regime": models(False)[name][0], "runs": len(runs)}
        | {key: counts[key] for key in ("right", "inconclusive", "wrong")}
        | {"misses by problem": ", ".join(f"{k}: {n}" for k, n in sorted(missed.items()))}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = parser.parse_args().seeds
    print_setup("scikit-learn")
    print_table("Verdicts", (measure(name, seeds) for name in models(False)))
