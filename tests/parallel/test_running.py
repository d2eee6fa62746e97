import importlib
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import ermlab
from ermlab import HistogramClassifier, HistogramRegressor, InputError, RegressionProblem
from ermlab.parallel import Runner
from ermlab.table_models import out_of_core

PROBLEM = RegressionProblem(n_features=2)
MODULE = """
import pathlib
from helper import SHIFT

class Model:
    def fit(self, X, y):
        with pathlib.Path("fits").open("a") as log:
            log.write(".")
        if pathlib.Path("stop").exists() and len(y) > 10:
            raise KeyboardInterrupt
    def predict(self, X):
        return X[:, 0] * 0 + SHIFT + {}
"""


def curve(model=None, **options):
    model = ExtraTreesRegressor(3) if model is None else model
    options = {"sizes": [10, 200], "repeats": 3, "n_test": 200, "random_state": 0} | options
    return ermlab.learning_curve(model, PROBLEM, **options).table


def everything(**where):
    X, y = PROBLEM.sample(300, 0)
    return (
        curve(**where).rows(),
        curve(ermlab.TikhonovRegressor(), **where).rows(),
        ermlab.diagnose(ExtraTreesRegressor(2), X, y, random_state=0, **where).to_dict(),
        [
            found.to_dict()
            for found in ermlab.reproduce(["hoeffding", "network-size"], quick=True, **where)
        ],
    )


def test_results_do_not_depend_on_the_workers():
    assert everything(n_jobs=2) == everything()


@pytest.fixture
def own_model(tmp_path, monkeypatch):
    """Writes the user's module, and returns its class."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(value=0, shift=0):
        (tmp_path / "own.py").write_text(MODULE.format(value))
        (tmp_path / "helper.py").write_text(f"SHIFT = {shift}")
        for name in ("own", "helper"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        return importlib.import_module("own").Model

    return write


def test_an_interrupted_run_resumes_in_another_process(own_model, tmp_path):
    model = own_model()()
    (tmp_path / "stop").touch()
    with pytest.raises(KeyboardInterrupt):
        curve(model, cache="cache")
    (tmp_path / "stop").unlink()
    assert (tmp_path / "fits").read_text() == "...."
    code = (
        "import ermlab, own; ermlab.learning_curve(own.Model(), "
        "ermlab.RegressionProblem(n_features=2),"
        "sizes=[10, 200], repeats=3, n_test=200, random_state=0, cache='cache')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    resumed = curve(model, cache="cache")
    assert (tmp_path / "fits").read_text() == "." * 7
    assert resumed.equals(curve(model))


def test_a_changed_estimator_is_never_served_old_results(own_model):
    def by_lambda(k):
        return make_pipeline(FunctionTransformer(lambda X: X[:, k:]), ExtraTreesRegressor(3))

    makers = [
        lambda: own_model()(),
        lambda: own_model(value=1)(),
        lambda: own_model(value=1, shift=2)(),
        lambda: ExtraTreesRegressor(3),
        lambda: ExtraTreesRegressor(4),
        lambda: by_lambda(0),
        lambda: by_lambda(1),
    ]
    for constant in (5, 6):  # As a notebook would define it again.
        scope = {"__name__": "__main__"}
        exec(
            f"class M:\n def fit(s, X, y): pass\n def predict(s, X): return X[:, 0] + {constant}",
            scope,
        )
        makers.append(scope["M"])
    for make in makers:
        model = make()
        assert curve(model, cache="cache").equals(curve(model))
    assert not curve(model, cache="cache", random_state=1).equals(curve(model, cache="cache"))


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, silence_logs=50, **options) as started:
        yield started


def test_dask_gives_the_same_results(cluster):
    assert everything(scheduler=cluster.scheduler_address) == everything()


@pytest.mark.parametrize("name", ["ermlab", "sklearn"])
def test_a_worker_with_another_version_is_refused(cluster, name, monkeypatch):
    monkeypatch.setattr(f"{name}.__version__", "0.0.7")
    with pytest.raises(InputError, match=f"{name} .* 0.0.7"):
        list(Runner(scheduler=cluster.scheduler_address).map(abs, [(-1,)]))


def test_a_worker_killed_in_mid_run_changes_nothing(cluster, tmp_path):
    class Slow(ExtraTreesRegressor):
        def fit(self, X, y):
            (tmp_path / f"{os.getpid()} {time.time()}").touch()
            time.sleep(0.2)
            return super().fit(X, y)

    victim = next(iter(cluster.workers.values())).pid
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(curve, Slow(3), repeats=12, scheduler=cluster.scheduler_address)
        while len(list(tmp_path.glob(f"{victim} *"))) < 3:
            assert not running.done(), running.result()
            time.sleep(0.01)
        os.kill(victim, 9)
        assert running.result().equals(curve(repeats=12))
    assert len(list(tmp_path.iterdir())) > 24


@pytest.mark.parametrize(
    "model",
    [
        HistogramRegressor(width=0.3, domain=(-1, 1), empty=7),
        HistogramRegressor(smoothness=1),
        HistogramClassifier(width=0.1, empty=2),
    ],
)
def test_a_histogram_fits_dask_arrays_and_parquet_in_parts(cluster, tmp_path, monkeypatch, model):
    import dask.array

    X, y = PROBLEM.sample(3000, 0)
    if isinstance(model, HistogramClassifier):
        y = np.sort(np.digitize(y, [0, 0.6]))  # Most parts lack a class.
    method = "predict_proba" if isinstance(model, HistogramClassifier) else "predict"
    expected, arguments = getattr(model.fit(X, y), method)(X + 0.05), model.get_params()
    with cluster.get_client():
        model.fit(dask.array.from_array(X, (170, 1)), dask.array.from_array(y, 999))
    assert_allclose(getattr(model, method)(X + 0.05), expected, atol=1e-12)

    frame = pl.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1]})
    for k, part in enumerate([frame[:0], frame[:2000], frame[2000:]]):
        (tmp_path / f"day {k}").mkdir()
        part.write_parquet(tmp_path / f"day {k}" / "0.parquet")
    (tmp_path / "_temporary").mkdir()
    frame.write_parquet(tmp_path / "_temporary" / "0.parquet")
    (tmp_path / "day 2" / "0.parquet").rename(tmp_path / "day 2" / "0.pq")
    monkeypatch.setattr(out_of_core, "_VALUES_PER_PART", 2000)
    for where in ({}, {"scheduler": cluster.scheduler_address}):
        fitted = ermlab.fit_parquet(model, tmp_path, "y", **where)
        assert_allclose(getattr(fitted, method)(frame["a", "b"] + 0.05), expected, atol=1e-12)
        assert fitted.get_params() == model.get_params() == arguments


def test_the_names_of_subfolders_are_columns(tmp_path):
    root = tmp_path / "run=7"
    for year, city, y in [(2020, "New%20York", 1.0), (2021, "Oslo", 5.0)]:
        (folder := root / f"year={year}" / f"city={city}").mkdir(parents=True)
        pl.DataFrame({"a": [0.0, 1.0], "y": y}).write_parquet(folder / "0.parquet")
    with pytest.warns(UserWarning, match="are left out: 'city'"):
        fitted = ermlab.fit_parquet(HistogramRegressor(width=1), root, "y")
    assert fitted.predict(pl.DataFrame({"a": 0, "year": [2020, 2021]})).tolist() == [1, 5]
    fitted = ermlab.fit_parquet(HistogramClassifier(width=1), root, "city", features=["y"])
    assert fitted.predict(pl.DataFrame({"y": [1, 5]})).tolist() == ["New York", "Oslo"]
    with pytest.raises(InputError, match="city"):
        ermlab.fit_parquet(HistogramRegressor(width=1), root, "y", features=["city"])


def test_a_column_that_only_later_files_have_is_named(tmp_path):
    pl.DataFrame({"a": [0.0], "y": [1.0]}).write_parquet(tmp_path / "0.parquet")
    pl.DataFrame({"a": [1.0], "new": [3], "y": [2.0]}).write_parquet(tmp_path / "1.parquet")
    with pytest.warns(UserWarning, match="are left out: 'new'"):
        ermlab.fit_parquet(HistogramRegressor(width=1), tmp_path, "y")


def test_refusals(tmp_path):
    pl.DataFrame({"a": [1.0], "y": [2.0]}).write_parquet(tmp_path / "t.parquet")
    for model, path, target, message in (
        (HistogramRegressor(), tmp_path, "y", "pass a number for width"),
        (HistogramRegressor(width=1), tmp_path / "none", "y", "must be a Parquet file or a folder"),
        (HistogramRegressor(width=1), tmp_path, "z", "has no column 'z'"),
        (ExtraTreesRegressor(), tmp_path, "y", "Only plain histograms"),
    ):
        with pytest.raises(InputError, match=message):
            ermlab.fit_parquet(model, path, target)
    with pytest.raises(InputError, match="must name different columns"):
        ermlab.fit_parquet(HistogramRegressor(width=1), tmp_path, "y", features=["a", "y"])
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="No Dask scheduler answers at 'nonsense://"):
        curve(scheduler="nonsense://address")
