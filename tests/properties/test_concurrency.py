"""Threads and worker processes give the results of a serial run."""

import multiprocessing
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import ermlab
from ermlab.core.blocks import count_threads

ESTIMATORS = [
    ermlab.HistogramRegressor(n_jobs=-1),
    ermlab.HistogramClassifier(n_jobs=-1),
    ermlab.HistogramEnsembleRegressor(n_estimators=2, random_state=0, n_jobs=-1),
    ermlab.InflatedHistogramRegressor(spike_radius=0.1, n_jobs=-1),
    ermlab.InflatedHistogramClassifier(fidelity=-1, n_jobs=-1),
    ermlab.InterpolatingRegressor(ermlab.HistogramRegressor(), spike_radius=0.1),
    ermlab.InterpolatingClassifier(ermlab.HistogramClassifier(), spike_radius=0.1),
    ermlab.TikhonovRegressor(kernel="gaussian", random_state=0),
    ermlab.TikhonovClassifier(gamma=1, loss="logistic", regularization=0.01, random_state=0),
    ermlab.IvanovRegressor(gamma=1, rank=10, random_state=0),
    ermlab.IvanovClassifier(gamma=1, random_state=0),
]


@pytest.fixture
def data(rng):
    X = rng.random((60, 2))
    return X, X[:, 0] + rng.normal(0, 0.1, 60), np.concatenate([X, X + 1e-7, X / 2])


def fitted(estimator, X, y):
    return clone(estimator).fit(X, y > 0.5 if is_classifier(estimator) else y)


def scores(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def at_once(work):
    barrier = Barrier(3)

    def start(_):
        barrier.wait()
        return work()

    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(start, range(3)))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_threads(data, estimator):
    X, y, queries = data
    expected = scores(fitted(estimator, X, y), queries)
    shared, *others = at_once(lambda: fitted(estimator, X, y))
    results = at_once(lambda: scores(shared, queries))  # The first lookup builds the caches.
    for result in [*results, *(scores(model, queries) for model in others)]:
        assert_array_equal(result, expected)


def test_threads_share_a_model_and_its_network(data):
    X, y, queries = data
    model = ermlab.InflatedHistogramRegressor(spike_radius=0.1).fit(X, y)
    net, *_ = nets = at_once(lambda: ermlab.to_network(model))
    expected = (2 * ermlab.to_network(model)).predict(queries)
    for result in at_once(lambda: (net + nets[1]).predict(queries)):
        assert_array_equal(result, expected)


def test_worker_processes_with_read_only_memory_maps(data):
    X, y, queries = data
    models = [fitted(estimator, X, y) for estimator in ESTIMATORS]
    net = ermlab.to_network(models[3])
    stream = ermlab.HistogramRegressor(width=0.1, domain=(0, 1)).fit(X, y)

    def work(models, net, stream, X, y, queries):
        assert not X.flags.writeable
        with warnings.catch_warnings(action="error"):
            labels = [y > 0.5 if is_classifier(model) else y for model in models]
            refitted = [clone(m).fit(X, t) for m, t in zip(models, labels, strict=True)]
            others = [net, ermlab.to_network(models[3]), stream.partial_fit(X / 2, y)]
            return [
                getattr(m, "predict_proba", m.predict)(queries) for m in models + refitted + others
            ]

    (results,) = Parallel(2, max_nbytes=0)([delayed(work)(models, net, stream, X, y, queries)])
    serial = [*models, *models, net, net, stream.partial_fit(X / 2, y)]
    for result, model in zip(results, serial, strict=True):
        if hasattr(model, "expansion_"):  # A worker's BLAS may have another number of threads.
            assert_allclose(result, scores(model, queries), atol=1e-6)
        else:
            assert_array_equal(result, scores(model, queries))


def test_a_daemonic_worker_uses_all_cores_without_a_warning(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert count_threads(-1) == cpu_count()
