import ctypes
import logging
import os
import signal
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import joblib
import numpy as np
import pytest
from sklearn import config_context
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

from ermlab import InputError
from ermlab.parallel import Runner, workers


def test_scikit_learns_settings_reach_the_workers_and_the_cache(tmp_path):
    def container():
        return type(StandardScaler().fit_transform(np.eye(2))).__name__

    runner = Runner(n_jobs=2, cache=tmp_path)
    with config_context(transform_output="pandas"):
        assert list(runner.map(container, [()])) == ["DataFrame"]
    assert list(runner.map(container, [()])) == ["ndarray"]


def test_a_killed_worker_is_named():
    with pytest.raises(InputError, match=r"worker process ended in mid-run.*n_jobs=1"):
        list(Runner(n_jobs=2).map(os._exit, [(1,), (1,)]))
    assert list(Runner(n_jobs=2).map(abs, [(-1,)])) == [1]


@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
def test_each_of_joblibs_backends_runs(backend):
    with joblib.parallel_config(backend):
        assert list(Runner(n_jobs=2).map(lambda k: -k, [(1,), (2,)])) == [-1, -2]


def test_the_users_own_workers_obey_ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert list(Runner(n_jobs=3).map(signal.getsignal, [(signal.SIGINT,)])) == [signal.SIG_IGN]
        calls = [joblib.delayed(signal.getsignal)(signal.SIGINT)] * 6
        assert signal.SIG_IGN not in joblib.Parallel(3)(calls)
    finally:
        signal.signal(signal.SIGINT, before)


def test_lightgbm_has_one_thread_within_a_task():
    library = pytest.importorskip("lightgbm").basic._LIB

    def limit():
        library.LGBM_GetMaxThreads(ctypes.byref(most := ctypes.c_int()))
        return most.value

    assert (list(Runner().map(limit, [()])), limit()) == ([1], -1)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    """Set on threads that end, since a living one would keep the sole right to change it."""
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 2, "blas").result()
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.restore_original_limits).result()


def test_tasks_that_overlap_keep_one_blas_thread_and_then_give_it_back(two_blas_threads):
    def task(started, may_end):
        started.set()
        assert may_end.wait(60)
        return blas_threads()

    if blas_threads() != {2}:
        pytest.skip("This BLAS has no threads that the process shares.")
    events, runs, seen = [(Event(), Event()) for _ in range(2)], [], []
    with ThreadPoolExecutor(2) as pool:
        for started, may_end in events:
            runs.append(pool.submit(list, Runner().map(task, [(started, may_end)])))
            assert started.wait(60)
        for run, (_, may_end) in zip(runs, events, strict=True):  # The first in is the first out.
            may_end.set()
            seen += run.result()
        assert (seen, blas_threads()) == ([{1}, {1}], {2})


@pytest.fixture
def empty_cluster(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_QUIET_WAIT", 0.05)
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=0, threads_per_worker=1, processes=False, silence_logs=50, **options
    ) as cluster:
        yield cluster


def run_until_warned(cluster, then):
    runner = Runner(scheduler=cluster.scheduler_address)
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(1) as pool:
        warnings.simplefilter("always", UserWarning)
        run = pool.submit(list, runner.map(abs, [(-1,), (-2,)]))
        while not (caught or run.done()):
            time.sleep(0.01)
        then()
    assert "has no workers" in str(caught[0].message)
    assert f"`dask worker {runner.scheduler}`" in str(caught[0].message)
    return run.result()


def test_a_scheduler_without_workers_is_named_and_waited_for(empty_cluster):
    assert run_until_warned(empty_cluster, lambda: empty_cluster.scale(1)) == [1, 2]
    with pytest.raises(ZeroDivisionError):
        list(Runner(scheduler=empty_cluster.scheduler_address).map(divmod, [(1, 0)]))


def test_a_module_that_the_cluster_lacks_is_named(empty_cluster):
    class OnlyHere:
        def __reduce__(self):
            return __import__, ("only_here",)

    empty_cluster.scale(1)
    empty_cluster.wait_for_workers(1)
    with pytest.raises(InputError, match="one lacks 'only_here'"):
        list(Runner(scheduler=empty_cluster.scheduler_address).map(id, [(OnlyHere(),)]))


def test_a_scheduler_that_closes_is_named_without_a_traceback(empty_cluster, monkeypatch, caplog):
    monkeypatch.setattr(workers, "_CONNECT_TIMEOUT", 2)
    monkeypatch.setattr(logging.getLogger("distributed.client"), "handlers", [caplog.handler])
    with pytest.raises(InputError, match=r"The Dask scheduler at 'tcp://.*' closed"):
        run_until_warned(empty_cluster, empty_cluster.close)
    assert "CancelledError" not in caplog.text
