"""Each metric's measured value is scikit-learn's or SciPy's, with and without weights."""

from functools import partial

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit, logit, softmax
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import ermlab

N = 700
_rng = np.random.default_rng(0)
WEIGHTS = _rng.uniform(0, 3, N).round(1)
CHANCES = expit(_rng.normal(-1, 1.5, N)).round(3).clip(0.001, 0.999)
Y = (_rng.random(N) < CHANCES**1.3).astype(int)
SAID = (CHANCES >= 0.4).astype(int)
TABLE = softmax(_rng.normal(0, 2, (N, 5)).round(), axis=1)
CLASS = (TABLE.cumsum(axis=1) < _rng.random((N, 1))).sum(axis=1)
AMOUNT = _rng.gamma(2, 10, N)
FORECAST = AMOUNT + _rng.normal(1, 4, N)
ENDS = FORECAST[:, None] + np.outer(_rng.uniform(3, 9, N), [-1, 1])
COSTS = np.array([[0, 1], [7, -1]])


def cells(y, said, sample_weight):
    return sk.confusion_matrix(y, said, sample_weight=sample_weight)


def roc(y, scores, sample_weight):
    return sk.roc_curve(y, scores, sample_weight=sample_weight, drop_intermediate=False)[:2]


def precision_at_recall(y, scores, sample_weight):
    precision, recall, _ = sk.precision_recall_curve(y, scores, sample_weight=sample_weight)
    return precision[recall >= 0.9].max()


def slope(y, p, sample_weight):
    """Solve the score equations of a logistic regression without a penalty."""
    X = np.column_stack([np.ones(len(y)), logit(p)])
    weights = 1 if sample_weight is None else sample_weight
    return optimize.root(lambda b: X.T @ (weights * (y - expit(X @ b))), [0, 1], tol=1e-12).x[1]


def ece(y, p, sample_weight):
    times = 1 if sample_weight is None else (10 * sample_weight).round().astype(int)
    y, p = y.repeat(times), p.repeat(times)
    observed, predicted = calibration_curve(y, p, n_bins=10, strategy="uniform")
    counts = np.histogram(-p, -np.linspace(0, 1, 11)[::-1])[0][::-1]
    return np.average(abs(observed - predicted), weights=counts[counts > 0])


def mean_of(function):
    return lambda y, p, sample_weight: np.average(function(y, p), weights=sample_weight)


def quantile(y, p, sample_weight):
    method = "linear" if sample_weight is None else "inverted_cdf"
    return np.quantile(abs(y - p), 0.9, weights=sample_weight, method=method)


PEERS = {
    "fpr": (Y, SAID, lambda *a, **k: cells(*a, **k)[0, 1] / cells(*a, **k)[0].sum()),
    "fnr": (Y, SAID, lambda *a, **k: 1 - sk.recall_score(*a, **k)),
    "selection_rate": (Y, SAID, mean_of(lambda y, said: said)),
    "precision": (Y, SAID, sk.precision_score),
    "f1": (Y, SAID, sk.f1_score),
    "cost": (Y, SAID, mean_of(lambda y, said: COSTS[y, said])),
    "balanced_accuracy": (CLASS, TABLE.argmax(1), sk.balanced_accuracy_score),
    "macro_f1": (CLASS, TABLE.argmax(1), partial(sk.f1_score, average="macro")),
    "macro_precision": (CLASS, TABLE.argmax(1), partial(sk.precision_score, average="macro")),
    "mcc": (CLASS, TABLE.argmax(1), sk.matthews_corrcoef),
    "top2": (CLASS, TABLE, partial(sk.top_k_accuracy_score, k=2)),
    "auc": (Y, CHANCES, sk.roc_auc_score),
    "gini": (Y, CHANCES, lambda *a, **k: 2 * sk.roc_auc_score(*a, **k) - 1),
    "average_precision": (Y, CHANCES, sk.average_precision_score),
    "ks": (Y, CHANCES, lambda *a, **k: np.diff(roc(*a, **k), axis=0).max()),
    "recall_at_fpr5": (Y, CHANCES, lambda *a, **k: (r := roc(*a, **k))[1][r[0] <= 0.05].max()),
    "precision_at_recall90": (Y, CHANCES, precision_at_recall),
    "brier": (Y, CHANCES, sk.brier_score_loss),
    "ece": (Y, CHANCES, ece),
    "calibration_bias": (Y, CHANCES, mean_of(lambda y, p: p - y)),
    "calibration_slope": (Y, CHANCES, slope),
    "rmse": (AMOUNT, FORECAST, sk.root_mean_squared_error),
    "r2": (AMOUNT, FORECAST, sk.r2_score),
    "q90": (AMOUNT, FORECAST, quantile),
    "bias": (AMOUNT, FORECAST, mean_of(lambda y, p: p - y)),
    "pinball75": (AMOUNT, FORECAST, partial(sk.mean_pinball_loss, alpha=0.75)),
    "coverage": (AMOUNT, ENDS, mean_of(lambda y, p: (p[:, 0] <= y) & (y <= p[:, 1]))),
    "width": (AMOUNT, ENDS, mean_of(lambda y, p: p[:, 1] - p[:, 0])),
}


def options_of(name):
    return {"metric": name} | ({"cost": COSTS} if name == "cost" else {})


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", PEERS)
def test_the_value_is_the_peers_and_lies_in_its_interval(name, weights):
    truth, predicted, peer = PEERS[name]
    found = ermlab.certify_predictions(truth, predicted, weight=weights, **options_of(name))
    assert found.empirical == pytest.approx(peer(truth, predicted, sample_weight=weights), 1e-7)
    assert found.lower < found.empirical < found.upper
    assert found.upper - found.lower < max(0.3, abs(found.empirical))
    assert weights is None or not found.proved


@pytest.mark.parametrize("name", PEERS)
def test_every_metric_has_a_difference_over_groups(name):
    truth, predicted, peer = PEERS[name]
    other = np.concatenate([predicted[:500], predicted[500:][::-1]])
    options = options_of(name) | {"groups": np.arange(N) ** 0.9 // 2, "approximate": True}
    found = ermlab.compare_predictions(truth, predicted, other, **options)
    ours, theirs = (peer(truth, p, sample_weight=None) for p in (predicted, other))
    assert found.empirical == pytest.approx(ours - theirs, abs=1e-7)
    assert -np.inf < found.lower < found.empirical < found.upper < np.inf
