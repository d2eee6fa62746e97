"""How often `diagnose` names a regime that theory knows, on synthetic problems and real tables.

The real tables and their models are each split in two. Only the development half may shape a rule.

They were split before any was run, except that 9 neighbours joined the development half later. The
halves share families of models, but no model. Each table keeps its numeric columns, standardized,
and at most 3,000 rows with distinct inputs. An inconclusive verdict counts as not right. The
manual's figures use the seeds 600 to 603 on the held-out half.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, combinations_with_replacement, count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from harness import print_setup, print_table
from joblib import Parallel, delayed
from sklearn import datasets, ensemble, linear_model, neighbors, tree
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.preprocessing import scale

import ermlab

PROBLEMS = [
    ermlab.RegressionProblem(n_features=2),
    ermlab.RegressionProblem(n_features=3, inputs="skewed", noise=0.2),
    ermlab.RegressionProblem(
        n_features=4, inputs="manifold", manifold_dimension=2, smoothness=0.5, noise=0.2
    ),
    ermlab.ClassificationProblem(n_features=2, flip=0.05),
]

# Each table's task, and its loader or its file among the public tables.
TABLES = {
    "development": {
        "digits": ("classification", datasets.load_digits),
        "wine": ("classification", datasets.load_wine),
        "banknote": ("classification", "clean/banknote.csv"),
        "phoneme": ("classification", "clean/phoneme.csv"),
        "diabetes": ("regression", datasets.load_diabetes),
        "abalone": ("regression", "clean/abalone.csv"),
        "airfoil": ("regression", "clean/airfoil.csv"),
        "california_housing": ("regression", "clean/california_housing.csv"),
        "concrete": ("regression", "clean/concrete.csv"),
        "red wine": ("regression", "clean/wine_quality_red.csv"),
        "yacht": ("regression", "clean/yacht.csv"),
    },
    "held-out": {
        "breast cancer": ("classification", datasets.load_breast_cancer),
        "banana": ("classification", "clean/banana.csv"),
        "magic_gamma": ("classification", "clean/magic_gamma.csv"),
        "penguins": ("classification", "raw/penguins.csv"),
        "diamonds": ("regression", "clean/diamonds.csv"),
        "energy": ("regression", "clean/energy.csv"),
        "kin8nm": ("regression", "clean/kin8nm.csv"),
        "power_plant": ("regression", "clean/power_plant.csv"),
        "white wine": ("regression", "raw/winequality-white.csv"),
    },
}
TABLE_ROWS, MAX_ROWS, MAX_ROWS_IF_CUBIC = 3000, 2000, 400


class Case(NamedTuple):
    """A model, with the regime that theory gives it."""

    regime: str
    model: object
    max_rows: int = MAX_ROWS


class Growing(BaseEstimator):
    """An estimator whose `parameter` is the square root of the number of rows."""

    def __init__(self, estimator: BaseEstimator, parameter: str) -> None:
        self.estimator, self.parameter = estimator, parameter

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Growing":
        root = {self.parameter: round(len(y) ** 0.5)}
        self.model_ = clone(self.estimator).set_params(**root).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X)


class GrowingRegressor(RegressorMixin, Growing):
    pass


class GrowingClassifier(ClassifierMixin, Growing):
    pass


class SquareLeastSquares(RegressorMixin, BaseEstimator):
    """Least squares on as many features as rows: random "cosines", or the lowest "monomials"."""

    def __init__(self, basis: str, random_state: int | None = None) -> None:
        self.basis, self.random_state = basis, random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> "SquareLeastSquares":
        n, d = X.shape
        if self.basis == "cosines":
            rng = np.random.default_rng(self.random_state)
            self.frequencies_ = rng.normal(size=(d, n)) / np.sqrt(d)
            self.phases_ = rng.uniform(0, 2 * np.pi, n)
        else:
            by_degree = (combinations_with_replacement(range(d), degree) for degree in count())
            self.monomials_ = list(islice(chain.from_iterable(by_degree), n))
        self.coef_ = np.linalg.lstsq(self._features(X), y, rcond=None)[0]
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._features(X) @ self.coef_

    def _features(self, X: np.ndarray) -> np.ndarray:
        if self.basis == "cosines":
            return np.cos(X @ self.frequencies_ + self.phases_)
        return np.column_stack([X[:, list(columns)].prod(axis=1) for columns in self.monomials_])


def of_kind(module: object, name: str, classifies: bool) -> type:
    return getattr(module, name + ("Classifier" if classifies else "Regressor"))


def development_models(classifies: bool) -> dict[str, Case]:
    nearest = of_kind(neighbors, "KNeighbors", classifies)
    twin = of_kind(ermlab, "Interpolating", classifies)
    growing = GrowingClassifier if classifies else GrowingRegressor
    linear = linear_model.RidgeClassifier(1e-6) if classifies else linear_model.LinearRegression()
    cases = {
        # A prediction rests on at most k labels, however many rows there are.
        "one neighbour": Case("tempered", nearest(1)),
        "3 neighbours": Case("tempered", nearest(3)),
        "9 neighbours": Case("tempered", nearest(9)),
        "full tree": Case("tempered", of_kind(tree, "DecisionTree", classifies)()),
        # A prediction averages √n labels, so the noise in it has variance 1/√n.
        "√n neighbours": Case("benign", growing(nearest(), "n_neighbors")),
        # The noise in a prediction has variance d/n. Even flips only rescale the fit's limit.
        "least squares": Case("benign", linear),
        # Off the training inputs, the twins are the model and its mirror image.
        "good twin of least squares": Case("benign", twin(linear)),
        "bad twin of least squares": Case("catastrophic", twin(linear, fidelity=-1)),
    }
    if not classifies:  # These results are for the squared loss.
        laplace = ermlab.TikhonovRegressor(
            regularization=0, kernel="laplace", gamma=0.3, rank="full"
        )
        # The kernel's eigenvalues fall like a power (Mallinar et al.).
        cases["ridgeless Laplace"] = Case("tempered", laplace, MAX_ROWS_IF_CUBIC)
        # The peak of double descent: the inverse of a square random matrix has no finite variance.
        cosines = SquareLeastSquares("cosines")
        cases["n random features"] = Case("catastrophic", cosines, MAX_ROWS_IF_CUBIC)
    return cases


def held_out_models(classifies: bool) -> dict[str, Case]:
    nearest = of_kind(neighbors, "KNeighbors", classifies)
    twin = of_kind(ermlab, "Interpolating", classifies)
    growing = GrowingClassifier if classifies else GrowingRegressor
    leafy = growing(of_kind(tree, "DecisionTree", classifies)(), "min_samples_leaf")
    ridge = linear_model.RidgeClassifier(10) if classifies else linear_model.Ridge(10)
    kernel = of_kind(ermlab, "Tikhonov", classifies)(kernel="gaussian", gamma=0.05, rank="full")
    cases = {
        # A prediction rests on at most 4 or 5 labels, however many rows there are.
        "5 neighbours": Case("tempered", nearest(5)),
        "4 neighbours by distance": Case("tempered", nearest(4, weights="distance")),
        "5 full extra trees": Case("tempered", of_kind(ensemble, "ExtraTrees", classifies)(5)),
        # A leaf averages √n labels, and the choice of its splits costs only a factor of ln n.
        "tree with √n rows a leaf": Case("benign", leafy),
        # A fixed penalty fades, which leaves least squares on few features.
        "ridge": Case("benign", ridge),
        # A universal kernel with a cross-validated penalty is consistent at any level of noise.
        "tuned Gaussian kernel": Case("benign", kernel, MAX_ROWS_IF_CUBIC),
        # Off the training inputs, the twins are the model and its mirror image.
        "good twin of that tree": Case("benign", twin(leafy)),
        "bad twin of that tree": Case("catastrophic", twin(leafy, fidelity=-1)),
    }
    if not classifies:
        # Between scattered points, an interpolating polynomial amplifies noise without bound.
        monomials = SquareLeastSquares("monomials")
        cases["interpolating polynomial"] = Case("catastrophic", monomials, MAX_ROWS_IF_CUBIC)
    return cases


MODELS = {"development": development_models, "held-out": held_out_models}


def load(source: object, folder: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a table's numeric columns, standardized, and its labels.

    Rows with a missing value are dropped. So are repeated inputs, which the theory excludes.
    """
    if callable(source):
        X, y = source(return_X_y=True)
    else:
        separator = ";" if "winequality" in source else ","
        options = {"separator": separator, "null_values": "NA", "infer_schema_length": None}
        frame = pl.read_csv(folder / source, **options).drop_nulls()
        target = "species" if "penguins" in source else frame.columns[-1]
        X = frame.drop(target).select(pl.selectors.numeric()).to_numpy()
        y = np.array(frame[target].to_list())
    distinct = np.unique(X, axis=0, return_index=True)[1]
    rows = np.random.default_rng(0).permutation(distinct)[:TABLE_ROWS]
    return scale(X[rows].astype(float)), y[rows]


def real_runs(half: str, folder: Path | None) -> Iterator[tuple]:
    """Yield the names of a table and a model, and then the case, the task, X and y."""
    for table, (task, source) in TABLES[half].items():
        if callable(source) or folder is not None:
            X, y = load(source, folder)
            for name, case in MODELS[half](task == "classification").items():
                yield table, name, case, task, X, y


def models(classifies: bool) -> dict[str, tuple[str, object]]:
    """Return the regime and the model of each case for the synthetic problems."""
    twin = of_kind(ermlab, "InflatedHistogram", classifies)
    ridgeless = partial(of_kind(ermlab, "Tikhonov", classifies), regularization=0, rank="full")
    shared = development_models(classifies)
    return {
        "good twin": ("benign", twin()),
        **{name: shared[name][:2] for name in ("√n neighbours", "one neighbour", "full tree")},
        "bad twin": ("catastrophic", twin(fidelity=-1)),
        "ridgeless Laplace": ("tempered", ridgeless(kernel="laplace", gamma=1)),
        "ridgeless Gaussian": ("catastrophic", ridgeless(kernel="gaussian", gamma=50)),
    }


def synthetic_runs(seed: int) -> Iterator[tuple]:
    """Yield what `real_runs` does. A kernel's fits are slow, so a seed gives it one problem."""
    for k, problem in enumerate(PROBLEMS):
        classifies = isinstance(problem, ermlab.ClassificationProblem)
        task = "classification" if classifies else "regression"
        for name, (regime, model) in models(classifies).items():
            if not name.startswith("ridgeless") or k == seed % len(PROBLEMS):
                case = Case(regime, model, 3000)
                yield f"problem {k + 1}", name, case, task, *problem.sample(4000, seed)


def judge(run: tuple, seed: int) -> dict[str, str]:
    table, name, case, task, X, y = run
    options = {"task": task, "max_rows": case.max_rows, "random_state": seed}
    found = ermlab.diagnose(case.model, X, y, **options).regime
    outcome = {case.regime: "right", "inconclusive": "inconclusive"}.get(found, "wrong")
    return {"table": table, "model": name, "regime": case.regime, "outcome": outcome}


def tally(verdicts: list[dict[str, str]]) -> Iterator[dict[str, object]]:
    """Yield the counts for each model, and then for all."""
    for name, regime in dict.fromkeys(
        [*((v["model"], v["regime"]) for v in verdicts), ("all", "")]
    ):
        own = [v for v in verdicts if name in (v["model"], "all")]
        counts = Counter(v["outcome"] for v in own)
        missed = Counter(v["table"] for v in own if v["outcome"] != "right")
        yield (
            {"model": name, "regime": regime, "runs": len(own)}
            | {key: counts[key] for key in ("right", "inconclusive", "wrong")}
            | {"misses": ", ".join(f"{table}: {n}" for table, n in missed.items())}
        )


if __name__ == "__main__":
    parts = ["synthetic", *TABLES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="holds clean/ and raw/, or is clean/")
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[600, 601, 602, 603])
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    folder = arguments.folder
    if folder is not None and folder.name == "clean":
        folder = folder.parent
    print_setup("scikit-learn")
    for part in [arguments.only] if arguments.only else parts:
        calls = (
            delayed(judge)(run, seed)
            for seed in arguments.seeds
            for run in (synthetic_runs(seed) if part == "synthetic" else real_runs(part, folder))
        )
        print_table(f"Verdicts: {part}", tally(Parallel(arguments.jobs)(calls)))
