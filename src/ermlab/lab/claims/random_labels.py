"""One trained network fits true labels and random ones alike."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from ermlab.core.validation import draw_seed
from ermlab.lab.claims.claim import Check, Claim, ExperimentResults
from ermlab.plotting.panels import Panel, Series

_ROWS, _FEATURES, _WIDTH = 200, 10, 100


def _experiment(rng: np.random.Generator, quick: bool) -> ExperimentResults:
    shares, repeats = np.linspace(0, 1, 5), 12 if quick else 60
    results = np.array([[_trial(share, rng) for _ in range(repeats)] for share in shares])
    train, test, steps = results.mean(axis=1).T
    checks = [
        Check("training error in every trial, at worst", "equal to", 0, results[..., 0].max()),
        Check("test error after true labels", "at most", 0.1, test[0]),
        Check("test error after random labels: chance", "equal to", 0.5, test[-1], 0.06),
        Check("in between: least rise of the test error", "at least", 0, np.diff(test).min()),
        Check("steps for random labels / for true labels", "at least", 1.5, steps[-1] / steps[0]),
    ]
    errors = [
        Series("test, on true labels", shares, test),
        Series("training", shares, train),
        Series("chance", shares, 0.5, "theory"),
    ]
    effort, x_label = [Series("L-BFGS", shares, steps)], "share of labels drawn at random"
    return checks, [
        Panel(f"{_WIDTH} ReLUs fit {_ROWS} labels, true or not", x_label, "error rate", errors, ""),
        Panel("Random labels only take longer", x_label, "steps to converge", effort, ""),
    ]


def _trial(share: float, rng: np.random.Generator) -> tuple[float, float, int]:
    """Train on the sign of the first input, with a share of the labels replaced by coin flips."""
    X, X_test = np.split(rng.normal(size=(_ROWS + 2000, _FEATURES)), [_ROWS])
    y = np.where(rng.random(_ROWS) < share, rng.random(_ROWS) < 0.5, X[:, 0] > 0)
    network = MLPClassifier(
        (_WIDTH,), solver="lbfgs", alpha=0, max_iter=500, random_state=draw_seed(rng)
    )
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        network.fit(X, y)  # The training error is checked, and convergence is not needed.
    return 1 - network.score(X, y), 1 - network.score(X_test, X_test[:, 0] > 0), network.n_iter_


RANDOM_LABELS = Claim(
    "random-labels",
    "Zhang, Bengio, Hardt, Recht and Vinyals, Understanding deep learning requires rethinking "
    "generalization",
    "One network, trained in one way, fits true labels and random ones without error. So no bound "
    "on the gap that depends only on the architecture and the inputs can explain why it learns the "
    "true ones.",
    _experiment,
)
